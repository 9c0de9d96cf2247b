import json
import os
import subprocess
import sys

import pytest
from aws_cdk import Environment, Validations
from cdk_nag import AwsSolutionsChecks

from stacks.reader import ReaderStack
from stacks.support import SupportStack
from tests.cdk.synthesis import FLAGS, OTHER_ACCOUNT, POLICY, ROOT, Deployed, lint, new_app, synth


@pytest.fixture(scope="module")
def support():
    app = new_app()
    stack = SupportStack(app, "SupportMemory", reader_account=OTHER_ACCOUNT, traces=True)
    ReaderStack(app, "SupportMemoryReader", env=Environment(account=OTHER_ACCOUNT))
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    return synth(stack)


def test_both_stacks_pass_cdk_nag_and_cdks_validator_without_a_warning(support):
    reports = json.loads((support.folder / "validation-report.json").read_bytes())["pluginReports"]
    assert [violation for report in reports for violation in report["violations"]] == []


def test_cdk_nag_objects_without_the_explanations(monkeypatch):
    monkeypatch.setattr("stacks.support.explain_wildcards", lambda stack: None)
    app = new_app()
    SupportStack(app, "SupportMemory")
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    with pytest.raises(RuntimeError, match="AwsSolutions-IAM5"):
        app.synth()


def test_logical_ids_of_stateful_resources_never_change(support):
    stateful = ("::Memory", "::Key", "::Stream", "::Bucket", "::Topic", "::Queue", "::LogGroup", "::Harness")
    kept = {
        id
        for id, resource in support.resources.items()
        if resource["Type"].endswith((*stateful, POLICY)) or "Retain" in resource.get("DeletionPolicy", "")
    }
    assert kept == {
        "Agent255F68E9",
        "ApiLogs3D05D88B",
        "AuditLogsB945E340",
        "Memory22710B9E",
        "MemoryAuditDeadLettersA5BC581C",
        "MemoryKeyF4C9EDAD",
        "MemoryMonitoringAlarms50963E63",
        "MemoryMonitoringLogGroup1135F369",
        "MemoryMonitoringRedriveLogsBC396C91",
        "MemoryPipelineordersDeadLettersBF510F0D",
        "MemoryPipelineordersPayloadsB686326F",
        "MemoryPipelineordersQueue4F46CE38",
        "MemoryPipelineordersTopic12F9BFC3",
        "MemoryPolicyC35848F4",
        "MemoryRoleD438E1EF",
        "MemoryStreamD8550EC4",
        "OrdersLogs18C7443B",
    }


def test_the_app_needs_no_context_and_no_credentials(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    environment |= {"CDK_OUTDIR": str(tmp_path), "CDK_CONTEXT_JSON": json.dumps(FLAGS)}
    subprocess.run([sys.executable, "app.py"], cwd=ROOT, env=environment, check=True)
    [file] = tmp_path.glob("*.template.json")
    lint(file.read_text())
    template = Deployed(json.loads(file.read_bytes()))
    kinds = {resource["Type"] for resource in template.resources.values()}
    assert not [
        kind for kind in kinds if kind == POLICY or kind.startswith(("Custom::", "AWS::CloudFormation::"))
    ]
    assert "missing" not in json.loads((tmp_path / "manifest.json").read_bytes())
    described = {output.get("Description") for output in template.outputs.values()}
    assert described >= {"AGENTCORE_MEMORY_ARN", "AGENTCORE_MEMORY_SPEC", "AGENTCORE_MEMORY_STREAM_ARN"}
