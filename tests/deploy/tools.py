import json
import os
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

import pytest

from agentcore_memory_local import sessions

ROOT = Path(__file__).parents[2]
ACMEM = str(Path(sys.executable).with_name("acmem"))


def shell_environment(**more):
    """A user's shell with no virtual environment active, where the checkout's CDK CLI is on PATH."""
    environment = {name: value for name, value in os.environ.items() if name != "VIRTUAL_ENV"}
    folders = [f for f in os.environ["PATH"].split(os.pathsep) if f != str(Path(sys.executable).parent)]
    return {**environment, "PATH": os.pathsep.join([str(ROOT / "node_modules/.bin"), *folders]), **more}


def run(*command, cwd=None, env=None):
    return subprocess.run(
        command,
        cwd=cwd,
        env=env or shell_environment(),
        capture_output=True,
        text=True,
        timeout=900,
        check=False,
    )


def succeed(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def write_app(folder, code, **settings):
    (folder / "app.py").write_text(dedent(code))
    (folder / "cdk.json").write_text(json.dumps({"app": "python app.py", **settings}))


def session_in(environment):
    """A boto3 session with the settings that `acmem local` gives to a command."""
    credentials = {name: environment[name.upper()] for name in ("aws_access_key_id", "aws_secret_access_key")}
    return sessions.over_http(environment["AWS_ENDPOINT_URL"], credentials, environment["AWS_REGION"])


def eventually(probe, seconds=120):
    """The first true result of `probe`."""
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        if time.monotonic() > deadline:
            pytest.fail(f"Still {result!r} after {seconds} seconds")
        time.sleep(0.1)
    return result


def is_running(pid):
    state = run("ps", "-o", "stat=", "-p", str(pid)).stdout.strip()
    return bool(state) and not state.startswith("Z")


def resource(kind, **properties):
    return {"Type": f"AWS::{kind}", "Properties": properties}


def memory(name="notes", days=30, **properties):
    return resource("BedrockAgentCore::Memory", Name=name, EventExpiryDuration=days, **properties)


def policy(*actions, **statement):
    return {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": list(actions), **statement}]}


def ref(name):
    return {"Ref": name}


def arn(name):
    return {"Fn::GetAtt": [name, "Arn"]}


class Stacks:
    """CloudFormation through boto3."""

    def __init__(self, session):
        self.client = session.client("cloudformation")

    def deploy(self, resources, *, name="app", expect=None, request=None, **sections):
        exists = name in [stack["StackName"] for stack in self.client.describe_stacks()["Stacks"]]
        operation = self.client.update_stack if exists else self.client.create_stack
        operation(
            StackName=name, TemplateBody=json.dumps({"Resources": resources, **sections}), **(request or {})
        )
        stack = self.describe(name)
        success = "UPDATE_COMPLETE" if exists else "CREATE_COMPLETE"
        assert stack["StackStatus"] == (expect or success), stack.get("StackStatusReason")
        return self.ids(name)

    def destroy(self, name="app"):
        stack_id = self.describe(name)["StackId"]
        self.client.delete_stack(StackName=name)
        return self.describe(stack_id)

    def describe(self, name="app"):
        return self.client.describe_stacks(StackName=name)["Stacks"][0]

    def outputs(self, name="app"):
        return {output["OutputKey"]: output["OutputValue"] for output in self.describe(name)["Outputs"]}

    def ids(self, name="app"):
        listed = self.client.list_stack_resources(StackName=name)["StackResourceSummaries"]
        return {each["LogicalResourceId"]: each["PhysicalResourceId"] for each in listed}


def memory_names(session):
    listed = session.client("bedrock-agentcore-control").list_memories()["memories"]
    return sorted(each["id"].rpartition("-")[0] for each in listed)


def invoke(session, function, event):
    reply = session.client("lambda").invoke(FunctionName=function, Payload=json.dumps(event))
    return json.load(reply["Payload"])


def logged(session, group):
    logs = session.client("logs")
    if not logs.describe_log_groups(logGroupNamePrefix=group)["logGroups"]:
        return []
    return [event["message"] for event in logs.filter_log_events(logGroupName=group)["events"]]
