"""What makes the client fast must not change what botocore would do."""

import json
import subprocess
import sys
from datetime import UTC, datetime

import boto3
import botocore.session
import pytest
from botocore.awsrequest import AWSResponse
from botocore.config import Config
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcore_memory import Memory, MemorySpec
from agentcore_memory.service.loader import lean_session
from agentcore_memory.service.pacing import DEFAULT_QUOTAS

ID = "support-a1b2c3d4e5"
STOCK = botocore.session.Session()
MODEL = STOCK.get_service_model("bedrock-agentcore")
OPERATIONS = [name for name in DEFAULT_QUOTAS if "/" not in name]
REGIONAL = {"us_east_1_regional_endpoint": "regional"}
CALLS = {
    "bedrock-agentcore": lambda client: client.list_actors(memoryId=ID),
    "bedrock-agentcore-control": lambda client: client.get_memory(memoryId=ID),
    "sts": lambda client: client.get_caller_identity(),
    "s3": lambda client: client.get_object(Bucket="bucket", Key="key"),
    "kinesis": lambda client: client.list_shards(StreamName="stream"),
    "sso": lambda client: client.get_role_credentials(roleName="r", accountId="1", accessToken="t"),
    "sso-oidc": lambda client: client.create_token(clientId="c", clientSecret="s", grantType="g"),
}


class Intercepted(BaseException):
    pass


def destination(session, service, region, config):
    """The URL and signing scope of a request, which is stopped before it leaves."""

    def stop(request, **_):
        raise Intercepted(request.url, request.headers.get("Authorization", b"").split(b",")[0])

    client = session.create_client(service, region_name=region, config=Config(**config, s3=REGIONAL))
    client.meta.events.register("before-send", stop)
    with pytest.raises(Intercepted) as caught:
        CALLS[service](client)
    return caught.value.args


@pytest.mark.parametrize("service", CALLS)
def test_the_lean_session_sends_and_signs_as_botocores_does(service):
    lean = lean_session()
    cases = [
        (region, {}) for region in ("us-east-1", "eu-west-1", "cn-north-1", "us-gov-west-1", "eusc-de-east-1")
    ]
    cases += [("us-west-2", {"use_fips_endpoint": True}), ("us-west-2", {"use_dualstack_endpoint": True})]
    for region, config in cases:
        assert destination(lean, service, region, config) == destination(STOCK, service, region, config)


def test_the_client_covers_every_memory_operation_of_the_model():
    assert sorted(lean_session().get_service_model("bedrock-agentcore").operation_names) == sorted(OPERATIONS)
    assert len(OPERATIONS) == 16


PATH = {"actorId": "a", "sessionId": "s", "eventId": "1#a", "memoryRecordId": "mem-1"}
ASKED = PATH | {"namespaces": ["/n/"]}


def wire(shape):
    """Replies of a shape, as JSON."""
    if shape.type_name == "structure":
        if shape.is_document_type:
            return st.text() | st.dictionaries(st.text(), st.integers() | st.none(), max_size=2)
        members = {name: wire(member) for name, member in shape.members.items()}
        members |= {name: st.just(value) for name, value in ASKED.items() if name in members}
        if shape.is_tagged_union:
            return st.one_of(st.fixed_dictionaries({name: member}) for name, member in members.items())
        return st.fixed_dictionaries(
            {name: members.pop(name) for name in shape.required_members}, optional=members
        )
    if shape.type_name == "list":
        return st.lists(wire(shape.member), max_size=2)
    if shape.type_name == "map":
        return st.dictionaries(st.text(min_size=1), wire(shape.value), max_size=2)
    times = st.integers(10**12, 4 * 10**12).map(lambda ms: ms / 1000)
    numbers = st.floats(allow_nan=False, allow_infinity=False)
    return {"timestamp": times, "integer": st.integers(), "double": numbers}.get(shape.type_name, st.text())


class Canned:
    """A session whose requests are answered with `reply` before they leave."""

    def __init__(self):
        self.session, self.reply = boto3.Session(), {}
        self.session.events.register("before-send", self.answer)
        self.config = Config(parameter_validation=False)
        self.boto = self.session.client("bedrock-agentcore", config=self.config)
        self.memory = Memory(ID, spec=MemorySpec(name="m"), session=self.session, config=self.config)

    def answer(self, request, **_):
        return AWSResponse(request.url, 200, {}, self)

    def stream(self):
        yield json.dumps(self.reply).encode()


CANNED = Canned()


def as_json(parsed):
    parsed.pop("ResponseMetadata")
    return json.loads(json.dumps(parsed, default=datetime.timestamp))


@pytest.mark.parametrize("operation", OPERATIONS)
@settings(max_examples=10)
@given(data=st.data())
def test_plain_json_replies_equal_botocores_parse(operation, data):
    model = MODEL.operation_model(operation)
    CANNED.reply = data.draw(wire(model.output_shape))
    parameters = {name: value for name, value in PATH.items() if name in model.input_shape.members}
    theirs = getattr(CANNED.boto, botocore.xform_name(operation))(memoryId=ID, **parameters)
    assert as_json(CANNED.memory.transport.call(operation, **parameters)) == as_json(theirs)


@settings(max_examples=50)
@given(wire(MODEL.operation_model("GetMemoryRecord").output_shape))
def test_a_typed_record_equals_botocores_parse(reply):
    CANNED.reply = reply
    theirs = CANNED.boto.get_memory_record(memoryId=ID, memoryRecordId="m")["memoryRecord"]
    ours = CANNED.memory.record("mem-1", namespace="/n/")
    assert (ours.id, ours.text, ours.created_at, ours.expires_at) == (
        theirs["memoryRecordId"],
        theirs["content"]["text"],
        theirs["createdAt"],
        theirs.get("expiresAt"),
    )
    assert ours.metadata == {
        key: next(iter(value.values())) for key, value in theirs.get("metadata", {}).items()
    }
    assert ours.created_at.tzinfo is UTC


def test_using_the_client_loads_neither_the_cdk_nor_the_sdk_nor_the_rules():
    code = (
        "import sys, agentcore_memory as m\n"
        "[getattr(m, name) for name in m.__all__]\n"
        "m.AsyncMemory('support-a1B2c3D4e5', region='us-east-1')\n"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "agentcore_memory" in loaded
    assert not loaded & {
        "aws_cdk",
        "jsii",
        "bedrock_agentcore",
        "agentcore_memory_checks",
        "strands",
        "botocore",
    }
