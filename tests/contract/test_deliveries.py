import json
import re
from datetime import UTC, datetime

import pytest

from tests.contract.target import message, policy, record, say, unique, write

SERVICE = {"Service": "bedrock-agentcore.amazonaws.com"}


@pytest.fixture(scope="module")
def stream(target):
    kinesis, name = target.client("kinesis"), unique()
    kinesis.create_stream(StreamName=name, ShardCount=1)
    target.cleanup.callback(kinesis.delete_stream, StreamName=name)

    def active():
        description = kinesis.describe_stream(StreamName=name)["StreamDescription"]
        return description["StreamStatus"] == "ACTIVE" and description

    return target.eventually(active)


def streaming_memory(target, stream, level):
    allowed = {"Action": ["kinesis:PutRecords", "kinesis:DescribeStream"], "Resource": stream["StreamARN"]}
    content = [{"type": "MEMORY_RECORDS", "level": level}]
    kinesis = {"dataStreamArn": stream["StreamARN"], "contentConfigurations": content}
    return target.memory(
        memoryExecutionRoleArn=target.role(allowed, trusting=SERVICE),
        streamDeliveryResources={"resources": [{"kinesis": kinesis}]},
    )


def stream_event(target, stream, memory, event_type):
    kinesis = target.client("kinesis")
    shard = {"StreamName": stream["StreamName"], "ShardId": stream["Shards"][0]["ShardId"]}
    position = kinesis.get_shard_iterator(**shard, ShardIteratorType="TRIM_HORIZON")["ShardIterator"]

    def read_on():
        nonlocal position
        reply = kinesis.get_records(ShardIterator=position)
        position = reply["NextShardIterator"]
        events = (json.loads(item["Data"])["memoryStreamEvent"] for item in reply["Records"])
        return next(
            (e for e in events if (e["memoryId"], e["eventType"]) == (memory["id"], event_type)), None
        )

    return target.eventually(read_on)


def test_a_records_life_reaches_the_stream(target, stream):
    memory = streaming_memory(target, stream, "FULL_CONTENT")
    assert stream_event(target, stream, memory, "StreamingEnabled")["message"]

    (record_id,) = write(target.data, memory["id"], record("first", "/u/a/"))
    created = stream_event(target, stream, memory, "MemoryRecordCreated")
    assert (created["memoryRecordId"], created["memoryRecordText"]) == (record_id, "first")
    assert created["namespaces"] == ["/u/a/"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.(\d{3}|\d{9})Z", created["eventTime"])
    assert abs(created["createdAt"] / 1000 - datetime.fromisoformat(created["eventTime"]).timestamp()) < 120

    change = [{"memoryRecordId": record_id, "timestamp": datetime.now(UTC), "content": {"text": "second"}}]
    target.eventually(
        lambda: target.data.batch_update_memory_records(memoryId=memory["id"], records=change)[
            "successfulRecords"
        ]
    )
    assert stream_event(target, stream, memory, "MemoryRecordUpdated")["memoryRecordText"] == "second"

    target.data.delete_memory_record(memoryId=memory["id"], memoryRecordId=record_id)
    deleted = stream_event(target, stream, memory, "MemoryRecordDeleted")
    assert deleted.keys() == {"eventType", "eventTime", "memoryId", "memoryRecordId"}


def test_metadata_only_leaves_the_text_out(target, stream):
    memory = streaming_memory(target, stream, "METADATA_ONLY")
    write(target.data, memory["id"], record("secret", "/u/a/"))
    assert "memoryRecordText" not in stream_event(target, stream, memory, "MemoryRecordCreated")


@pytest.fixture
def bucket(target):
    s3, name, region = target.client("s3"), unique(), target.session.region_name
    location = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
    s3.create_bucket(Bucket=name, **location)

    def empty_and_delete():
        for key in filter(
            None, s3.get_paginator("list_objects_v2").paginate(Bucket=name).search("Contents[].Key")
        ):
            s3.delete_object(Bucket=name, Key=key)
        s3.delete_bucket(Bucket=name)

    target.cleanup.callback(empty_and_delete)
    return name


@pytest.fixture
def topic(target):
    """A topic's ARN, and the URL of a queue that receives its messages."""
    sns, sqs = target.client("sns"), target.client("sqs")
    arn = sns.create_topic(Name=unique())["TopicArn"]
    target.cleanup.callback(sns.delete_topic, TopicArn=arn)
    url = sqs.create_queue(QueueName=unique())["QueueUrl"]
    target.cleanup.callback(sqs.delete_queue, QueueUrl=url)
    queue_arn = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
    from_topic = {
        "Principal": {"Service": "sns.amazonaws.com"},
        "Action": "sqs:SendMessage",
        "Resource": queue_arn,
        "Condition": {"ArnEquals": {"aws:SourceArn": arn}},
    }
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"Policy": json.dumps(policy(from_topic))})
    subscription = sns.subscribe(TopicArn=arn, Protocol="sqs", Endpoint=queue_arn)["SubscriptionArn"]
    target.cleanup.callback(sns.unsubscribe, SubscriptionArn=subscription)
    return arn, url


def test_a_self_managed_strategy_gets_a_notice_and_a_payload(target, bucket, topic):
    topic_arn, queue_url = topic
    bucket_arn = f"arn:{topic_arn.split(':')[1]}:s3:::{bucket}"
    role = target.role(
        {"Action": ["s3:GetBucketLocation", "s3:PutObject"], "Resource": [bucket_arn, f"{bucket_arn}/*"]},
        {"Action": ["sns:GetTopicAttributes", "sns:Publish"], "Resource": topic_arn},
        trusting=SERVICE,
    )
    configuration = {
        "triggerConditions": [{"messageBasedTrigger": {"messageCount": 2}}],
        "invocationConfiguration": {"topicArn": topic_arn, "payloadDeliveryBucketName": bucket},
    }
    strategy = {"name": "own", "configuration": {"selfManagedConfiguration": configuration}}
    memory = target.memory(memoryExecutionRoleArn=role, memoryStrategies=[{"customMemoryStrategy": strategy}])
    chat = {"memoryId": memory["id"], "actorId": "ana", "sessionId": "one"}
    say(target.data, chat, payload=[message("Hi."), message("Hello.", "ASSISTANT")])

    sqs = target.client("sqs")
    received = target.eventually(lambda: sqs.receive_message(QueueUrl=queue_url).get("Messages"))
    notice = json.loads(json.loads(received[0]["Body"])["Message"])
    assert notice.keys() == {"jobId", "s3PayloadLocation", "memoryId", "strategyId"}
    key = notice["s3PayloadLocation"].removeprefix(f"s3://{bucket}/")
    payload = json.load(target.client("s3").get_object(Bucket=bucket, Key=key)["Body"])
    assert (
        chat | {"accountId": target.account, "strategyId": notice["strategyId"]}
    ).items() <= payload.items()
    assert payload["currentContext"] == [
        {"role": "USER", "content": {"text": "Hi."}},
        {"role": "ASSISTANT", "content": {"text": "Hello."}},
    ]
    assert payload["startingTimestamp"] <= payload["endingTimestamp"]
