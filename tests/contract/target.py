"""The service under test, reached with plain boto3, and everything that the tests create in it."""

import json
import os
import uuid
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from unittest.mock import patch

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

PATIENT = Config(retries={"mode": "standard", "max_attempts": 10})
POLL_SECONDS = 10


class Target:
    """`wait(seconds)` lets time pass. `close()` deletes what was created, even if one deletion fails."""

    def __init__(self, session, wait):
        self.session, self.wait = session, wait
        self.data = self.client("bedrock-agentcore")
        self.control = self.client("bedrock-agentcore-control")
        self.account = self.client("sts").get_caller_identity()["Account"]
        self.cleanup = ExitStack()

    def client(self, service, **credentials):
        return self.session.client(service, config=PATIENT, **credentials)

    def close(self):
        self.cleanup.close()

    def eventually(self, check, minutes=5):
        """What `check` returns once it is true, or stops being refused, as new IAM roles are at first."""
        last = None
        for _ in range(minutes * 60 // POLL_SECONDS):
            try:
                if last := check():
                    return last
            except ClientError as error:
                last = error
            self.wait(POLL_SECONDS)
        pytest.fail(f"Still {last!r} after {minutes} minutes")

    def memory(self, **parameters):
        request = {"name": unique(), "eventExpiryDuration": 7, "clientToken": unique(), **parameters}
        created = self.eventually(lambda: self.control.create_memory(**request), minutes=2)["memory"]
        self.cleanup.callback(self.delete_memory, created["id"])
        return self.active(created["id"])

    def active(self, memory_id):
        def settled():
            memory = self.control.get_memory(memoryId=memory_id)["memory"]
            statuses = {part["status"] for part in (memory, *memory.get("strategies", ()))}
            return statuses == {"ACTIVE"} and memory

        return self.eventually(settled, minutes=10)

    def delete_memory(self, memory_id):
        def gone():
            try:
                status = self.control.get_memory(memoryId=memory_id)["memory"]["status"]
            except self.control.exceptions.ResourceNotFoundException:
                return True
            if status != "DELETING":
                self.control.delete_memory(memoryId=memory_id)
            return False

        self.eventually(gone, minutes=10)

    def role(self, *statements, trusting=None):
        iam, name = self.client("iam"), unique()
        principal = trusting or {"AWS": self.account}
        trust = policy({"Principal": principal, "Action": ["sts:AssumeRole", "sts:TagSession"]})
        arn = iam.create_role(RoleName=name, AssumeRolePolicyDocument=json.dumps(trust))["Role"]["Arn"]
        self.cleanup.callback(iam.delete_role, RoleName=name)
        iam.put_role_policy(RoleName=name, PolicyName="only", PolicyDocument=json.dumps(policy(*statements)))
        self.cleanup.callback(iam.delete_role_policy, RoleName=name, PolicyName="only")
        return arn

    def data_as(self, role_arn, **options):
        sts = self.client("sts")
        assumed = self.eventually(
            lambda: sts.assume_role(RoleArn=role_arn, RoleSessionName="test", **options)
        )
        return self.client("bedrock-agentcore", **credentials(assumed))


@contextmanager
def session_from(settings):
    """A session on these AWS_ variables, in place of the dummy ones that every other test has."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    with patch.dict(os.environ, others | settings, clear=True):
        yield boto3.Session(region_name=settings.get("AWS_REGION"))


@contextmanager
def refused(code):
    with pytest.raises(ClientError) as caught:
        yield caught
    assert caught.value.response["Error"]["Code"] == code, caught.value


def unique():
    return f"acmemcontract{uuid.uuid4().hex[:12]}"


def policy(*statements):
    return {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **s} for s in statements]}


def credentials(assumed):
    keys = assumed["Credentials"]
    return {
        "aws_access_key_id": keys["AccessKeyId"],
        "aws_secret_access_key": keys["SecretAccessKey"],
        "aws_session_token": keys["SessionToken"],
    }


def message(text, role="USER"):
    return {"conversational": {"role": role, "content": {"text": text}}}


def say(data, where, text="Hello.", **options):
    request = {"eventTimestamp": datetime.now(UTC), "payload": [message(text)], **where, **options}
    return data.create_event(**request)["event"]


def texts(events):
    return [event["payload"][0]["conversational"]["content"]["text"] for event in events]


def record(text, namespace, **members):
    return {
        "requestIdentifier": unique(),
        "namespaces": [namespace],
        "content": {"text": text},
        "timestamp": datetime.now(UTC),
        **members,
    }


def write(data, memory_id, *records, **options):
    """The new records' ids."""
    reply = data.batch_create_memory_records(memoryId=memory_id, records=list(records), **options)
    assert reply["failedRecords"] == []
    ids = {item["requestIdentifier"]: item["memoryRecordId"] for item in reply["successfulRecords"]}
    return [ids[item["requestIdentifier"]] for item in records]


def listed(data, memory_id, **query):
    pages = data.get_paginator("list_memory_records").paginate(memoryId=memory_id, **query)
    return [summary for page in pages for summary in page["memoryRecordSummaries"]]


def contents(records):
    return sorted(summary["content"]["text"] for summary in records)


def where(key, operator, **value):
    right = {"right": {"metadataValue": value}} if value else {}
    return {"left": {"metadataKey": key}, "operator": operator, **right}
