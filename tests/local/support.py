import json

from botocore.config import Config

from agentcore_memory import MemorySpec, Semantic
from tests.contract.target import policy, unique

FACTS = MemorySpec(name="facts", strategies=[Semantic()])
ONE_ATTEMPT = Config(retries={"total_max_attempts": 1})
SERVICE = {"Service": "bedrock-agentcore.amazonaws.com"}


def data_plane(service, **identity):
    return service.session(**identity).client("bedrock-agentcore", config=ONE_ATTEMPT)


def control_plane(service, **identity):
    return service.session(**identity).client("bedrock-agentcore-control", config=ONE_ATTEMPT)


def new_chat(service, spec=FACTS, **options):
    """The parameters that name a session of a new memory."""
    return {
        "memoryId": service.create(spec, **options).rpartition("/")[2],
        "actorId": "ana",
        "sessionId": "one",
    }


def new_role(service, *statements, trust=None, account="123456789012", **options):
    iam, name = service.session(account=account).client("iam"), unique()
    trusted = policy({"Principal": {"AWS": account}, "Action": "sts:AssumeRole", **(trust or {})})
    role = iam.create_role(RoleName=name, AssumeRolePolicyDocument=json.dumps(trusted), **options)["Role"]
    if statements:
        iam.put_role_policy(RoleName=name, PolicyName="only", PolicyDocument=json.dumps(policy(*statements)))
    return role["Arn"]


def new_stream(service, account="123456789012"):
    kinesis, name = service.session(account=account).client("kinesis"), unique()
    kinesis.create_stream(StreamName=name, ShardCount=1)
    return kinesis.describe_stream(StreamName=name)["StreamDescription"]["StreamARN"]


def stream_events(service, arn):
    kinesis = service.session(account=arn.split(":")[4]).client("kinesis")
    shard = {"StreamName": arn.rpartition("/")[2], "ShardId": "shardId-000000000000"}
    start = kinesis.get_shard_iterator(**shard, ShardIteratorType="TRIM_HORIZON")["ShardIterator"]
    records = kinesis.get_records(ShardIterator=start)["Records"]
    return [json.loads(record["Data"])["memoryStreamEvent"] for record in records]
