"""The change feed and self-managed strategies, from the side of the code that consumes them."""

import json
from base64 import b64encode
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from agentcore_memory import (
    ConfigurationError,
    InvalidInput,
    MemorySpec,
    NewRecord,
    RecordUpdate,
    SelfManaged,
)
from agentcore_memory.handlers import (
    Change,
    RecordCreated,
    RecordDeleted,
    RecordUpdated,
    StreamingEnabled,
    on_change,
    on_conversation,
    parse_change,
)
from agentcore_memory.spec.environment import to_environment
from tests.client.support import FACTS, texts

CUSTOM = MemorySpec(name="m", multi_tenant=True, strategies=[SelfManaged(name="orders", after_messages=2)])


def test_the_feed_is_typed_on_all_shards_and_holds_only_this_memory(service):
    kinesis = service.session().client("kinesis")
    kinesis.create_stream(StreamName="feed", ShardCount=3)
    arn = kinesis.describe_stream(StreamName="feed")["StreamDescription"]["StreamARN"]
    memory = service.memory(FACTS, stream_arn=arn, full_content=True)
    service.memory(replace(FACTS, name="other"), stream_arn=arn).actor("bo").remember("not ours")
    kinesis.put_record(StreamARN=arn, PartitionKey="k", Data=b"\xff from another program")
    memory.actor("ana").remember(NewRecord("tea", metadata={"rank": 1}))
    (record,) = memory.actor("ana").records()
    memory.update_records([RecordUpdate(record, text="mate")])
    memory.delete_records([record])
    changes = list(memory.changes(from_start=True, follow=False))
    by_type = {type(change): change for change in changes}
    assert len(changes) == 4
    assert by_type.keys() == {StreamingEnabled, RecordCreated, RecordUpdated, RecordDeleted}
    created = by_type[RecordCreated]
    assert (created.text, created.namespace, created.metadata) == ("tea", record.namespace, {"rank": 1})
    assert (by_type[RecordUpdated].text, by_type[RecordDeleted].record_id) == ("mate", record.id)
    with closing(memory.changes("", from_start=True)) as following:
        assert next(following) in changes
    with pytest.raises(ConfigurationError, match="has no stream"):
        service.memory(replace(FACTS, name="plain")).changes()


def stream_event(kind, **members):
    event = {"eventType": kind, "eventTime": "2026-11-02T09:15:04.123456789Z", "memoryId": "m", **members}
    return json.dumps({"memoryStreamEvent": event}).encode()


def test_unknown_types_and_fields_are_tolerated():
    change = parse_change(stream_event("MemoryRecordExpired", novel=1))
    assert (type(change), change.type, change.raw["novel"]) == (Change, "MemoryRecordExpired", 1)
    assert change.time == datetime(2026, 11, 2, 9, 15, 4, 123456, UTC)


def test_a_consumer_stops_at_the_first_failure_and_logs_no_content(caplog):
    seen = []

    @on_change
    def handler(change):
        if change.record_id == "b":
            raise ValueError(change.text)
        seen.append(change.record_id)

    events = [
        stream_event("MemoryRecordCreated", memoryRecordId=id, memoryRecordText="private") for id in "abc"
    ]
    records = [
        {"kinesis": {"sequenceNumber": str(n), "data": b64encode(e).decode()}} for n, e in enumerate(events)
    ]
    assert handler({"Records": records}, None) == {"batchItemFailures": [{"itemIdentifier": "1"}]}
    assert (seen, "ValueError" in caplog.text, "private" in caplog.text) == (["a"], True, False)


@pytest.mark.parametrize("raw", [True, False])
def test_a_self_managed_job_writes_its_records_once(service, monkeypatch, raw):
    memory, sqs, sns = service.memory(CUSTOM), *map(service.session().client, ("sqs", "sns"))
    for name, value in to_environment(CUSTOM, memory.transport.address).items():
        monkeypatch.setenv(name, value)
    queue = sqs.create_queue(QueueName="jobs")["QueueUrl"]
    sns.subscribe(
        TopicArn=sns.list_topics()["Topics"][0]["TopicArn"],
        Protocol="sqs",
        Endpoint="arn:aws:sqs:us-east-1:123456789012:jobs",
        Attributes={"RawMessageDelivery": str(raw).lower()},
    )
    ana, runs = memory.actor("ana@example.com", tenant="acme"), []
    ana.session("order:1").add_turn(user="Skis, please.", assistant="Ordered.")

    @on_conversation(ttl_days=45)
    def handler(conversation):
        runs.append((conversation.actor.id, conversation.actor.tenant, conversation.session_id))
        return [
            f"Run {len(runs)}: {message.text}" for message in conversation.messages if message.role == "user"
        ]

    job = {"messageId": "good", "body": sqs.receive_message(QueueUrl=queue)["Messages"][0]["Body"]}
    batch = {"Records": [job, {"messageId": "bad", "body": "{}"}, job]}
    assert handler(batch, None) == {"batchItemFailures": [{"itemIdentifier": "bad"}]}
    assert runs == [("ana@example.com", "acme", "order:1")] * 2
    (record,) = ana.records(strategy="orders")
    assert texts(ana.records()) == ["Run 1: Skis, please."]
    assert memory.record(record.id, namespace=record.namespace).expires_at


@pytest.mark.parametrize("decorator", [on_change, on_conversation])
def test_a_function_that_would_never_be_awaited_is_refused(decorator):
    async def consume(change):
        pass

    with pytest.raises(ConfigurationError, match="await"):
        decorator(consume)


@pytest.mark.parametrize("arn", ["feed", "arn::stream/", "arn:aws:sqs:us-east-1:123456789012:stream/feed"])
def test_what_is_not_a_streams_arn_is_refused(service, arn):
    with pytest.raises(InvalidInput, match="not the ARN of a Kinesis stream"):
        service.memory(FACTS).changes(arn)
