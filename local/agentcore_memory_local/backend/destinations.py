"""moto's Kinesis, S3 and SNS, reached with no more rights than the memory's execution role has."""

from collections.abc import Sequence

from moto.kinesis.models import Stream, kinesis_backends
from moto.s3.models import FakeBucket, s3_backends
from moto.sns.models import Topic, sns_backends

from agentcore_memory_local.errors import ApiError, denied, invalid
from agentcore_memory_local.iam import execution_role
from agentcore_memory_local.iam.conditions import Values
from agentcore_memory_local.iam.evaluator import RequestedResource
from agentcore_memory_local.iam.gate import require
from agentcore_memory_local.iam.kms import require_key
from agentcore_memory_local.iam.principals import document
from agentcore_memory_local.state.memory import StoredMemory

_KEY_USE = ("GenerateDataKey", "Decrypt")


def check(memory: StoredMemory) -> None:
    """What the service tries out when a memory is created or updated."""
    try:
        if "memoryExecutionRoleArn" in memory.settings:
            execution_role.assume(memory)
        if memory.stream:
            _stream(memory, memory.stream["dataStreamArn"], ["DescribeStream", "PutRecords"])
        for configuration in filter(None, (strategy.self_managed for strategy in memory.strategies.values())):
            target = configuration["invocationConfiguration"]
            _bucket(memory, target["payloadDeliveryBucketName"], f"{memory.id}/")
            _topic(memory, target["topicArn"], ["GetTopicAttributes", "Publish"])
    except ApiError as error:
        if error.code != "AccessDeniedException":
            raise
        raise invalid(f"The memory's execution role cannot be used. {error}") from error


def put_record(memory: StoredMemory, stream_arn: str, partition_key: str, data: bytes) -> None:
    _stream(memory, stream_arn, ["PutRecords"]).put_record(partition_key, "", data)


def put_object(memory: StoredMemory, bucket_name: str, key: str, data: bytes) -> None:
    bucket = _bucket(memory, bucket_name, key)
    s3_backends[bucket.account_id][bucket.partition].put_object(bucket_name, key, data)


def publish(memory: StoredMemory, topic_arn: str, message: str) -> None:
    _topic(memory, topic_arn, ["Publish"]).publish(message)


def _stream(memory: StoredMemory, arn: str, actions: Sequence[str]) -> Stream:
    region, account = arn.split(":")[3:5]
    if region not in kinesis_backends[account]:
        raise denied(f"Stream {arn} is in an unknown region")
    backend = kinesis_backends[account][region]
    stream = backend.streams.get(arn.rpartition("/")[2])
    if stream is None or stream.arn != arn:
        raise denied(f"Stream {arn} does not exist")
    for action in actions:
        _require(memory, f"kinesis:{action}", arn, account, backend.resource_policies.get(arn))
    context = {"kms:EncryptionContext:aws:kinesis:arn": arn}
    _require_key(memory, ["GenerateDataKey"], stream.key_id, "kinesis", account, region, context)
    return stream


def _bucket(memory: StoredMemory, name: str, key: str) -> FakeBucket:
    if name not in s3_backends.bucket_accounts:
        raise denied(f"Bucket {name} does not exist")
    partition, account = s3_backends.bucket_accounts[name]
    bucket = s3_backends[account][partition].buckets.get(name)
    if bucket is None:
        raise denied(f"Bucket {name} does not exist")
    _require(memory, "s3:GetBucketLocation", bucket.arn, account, bucket.policy)
    _require(memory, "s3:PutObject", f"{bucket.arn}/{key}", account, bucket.policy)
    default = (bucket.encryption or {}).get("Rule", {}).get("ApplyServerSideEncryptionByDefault", {})
    context = {"kms:EncryptionContext:aws:s3:arn": f"{bucket.arn}/{key}"}
    _require_key(memory, _KEY_USE, default.get("KMSMasterKeyID"), "s3", account, bucket.region_name, context)
    return bucket


def _topic(memory: StoredMemory, arn: str, actions: Sequence[str]) -> Topic:
    region, account = arn.split(":")[3:5]
    topic = sns_backends[account][region].topics.get(arn) if region in sns_backends[account] else None
    if topic is None:
        raise denied(f"Topic {arn} does not exist")
    # A topic's default policy lets its whole account in, which would hide a permission that the role lacks.
    policy = topic.policy if account != memory.account else None
    for action in actions:
        _require(memory, f"sns:{action}", arn, account, policy, {"aws:SourceOwner": memory.account})
    context = {"kms:EncryptionContext:aws:sns:topicArn": arn}
    _require_key(memory, _KEY_USE, topic.kms_master_key_id, "sns", account, region, context)
    return topic


def _require(
    memory: StoredMemory,
    action: str,
    arn: str,
    account: str,
    policy: str | bytes | None,
    keys: Values | None = None,
) -> None:
    resource = RequestedResource(arn, account, document(policy) if policy else None)
    require(
        execution_role.assume(memory),
        action,
        resource,
        memory.region,
        {"s3:TlsVersion": "1.3", **(keys or {})},
    )


def _require_key(
    memory: StoredMemory,
    actions: Sequence[str],
    key_id: str | None,
    via: str,
    account: str,
    region: str,
    keys: Values,
) -> None:
    if key_id:
        require_key(execution_role.assume(memory), actions, key_id, via, account, region, keys)
