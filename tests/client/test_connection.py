"""Settings, errors, roles and tracing."""

import json
import logging
import pickle
import socket
import traceback
from datetime import UTC, datetime, timedelta

import pytest
from botocore.config import Config
from opentelemetry.instrumentation.botocore import BotocoreInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from agentcore_memory import (
    AccessDenied,
    ConfigurationError,
    InvalidInput,
    Memory,
    MemorySpec,
    NotFound,
    Rejected,
    Throttled,
    Unavailable,
)
from agentcore_memory.service.wire import without_values
from agentcore_memory.spec.environment import to_environment
from tests.client.support import ALL, FACTS, operations, said, texts

ID = "support-a1b2c3d4e5"


def test_from_env_needs_no_control_plane_call(service, monkeypatch):
    spec = MemorySpec(name="n" * 48, strategies=ALL.strategies, multi_tenant=True)
    for name, value in to_environment(spec, service.create(spec)).items():
        monkeypatch.setenv(name, value)
    service.fail_next("GetMemory", "AccessDeniedException", times=None)
    ana = Memory.from_env().actor("ana", tenant="acme")
    ana.remember(["a", "b"])
    assert texts(ana.search("a")) == ["a", "b"]
    with pytest.raises(AccessDenied, match="GetMemory"):
        Memory(ana.memory.id).actor("ana")
    monkeypatch.delenv("AGENTCORE_MEMORY_ARN")
    with pytest.raises(ConfigurationError, match="AGENTCORE_MEMORY_ARN is not set"):
        Memory.from_env()


def test_the_region_is_never_guessed(monkeypatch):
    arn = f"arn:aws:bedrock-agentcore:ap-south-1:123456789012:memory/{ID}"
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    assert (Memory(ID).region, Memory(arn).region) == ("eu-west-1", "ap-south-1")
    monkeypatch.delenv("AWS_REGION")
    with pytest.raises(ConfigurationError, match="AWS_REGION"):
        Memory(ID)
    with pytest.raises(ConfigurationError, match="is in ap-south-1"):
        Memory(arn, region="us-east-1")
    with pytest.raises(ConfigurationError, match="not a memory id"):
        Memory("support")


def test_a_deleted_memory_is_not_found_and_a_new_actor_is_empty(service):
    memory = service.memory(FACTS)
    assert memory.actor("new").search("tea") == []
    service.session().client("bedrock-agentcore-control").delete_memory(memoryId=memory.id)
    with pytest.raises(NotFound, match=f"RetrieveMemoryRecords on memory {memory.id} in us-east-1"):
        memory.actor("new").search("tea")


@pytest.mark.parametrize(
    ("code", "kind", "fix"),
    [
        ("AccessDeniedException", AccessDenied, "memory.grants.read"),
        ("ThrottledException", Throttled, "quota"),
        ("ServiceException", Unavailable, "Try again"),
        ("ValidationException", Rejected, "Change the request"),
    ],
)
def test_a_failed_search_raises_with_a_fix_and_without_content(service, caplog, code, kind, fix):
    ana, query = service.memory(FACTS).actor("ana"), "my " + "diagnosis"
    service.fail_next("RetrieveMemoryRecords", code, times=None)
    with caplog.at_level(logging.INFO), pytest.raises(kind, match=fix) as caught:
        ana.search(query)
    assert query not in "".join(traceback.format_exception(caught.value)) + caplog.text
    assert pickle.loads(pickle.dumps(caught.value)).code == code


def test_values_that_the_service_quotes_are_withheld():
    message = "1 validation error detected: Value 'it's\nprivate' at 'payload.1' failed to satisfy constraint"
    assert without_values(message) == (
        "1 validation error detected: Value (withheld) at 'payload.1' failed to satisfy constraint"
    )


def test_a_silent_server_times_out(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        memory = Memory(ID, spec=FACTS, config=Config(read_timeout=0.05, retries={"total_max_attempts": 1}))
        with pytest.raises(Unavailable, match="no usable reply"):
            memory.actor("ana").search("tea")


def policy(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


@pytest.fixture
def tagged_role(service):
    iam = service.session().client("iam")
    trust = policy(
        Principal={"AWS": "arn:aws:iam::123456789012:root"}, Action=["sts:AssumeRole", "sts:TagSession"]
    )
    arn = iam.create_role(RoleName="users", AssumeRolePolicyDocument=trust)["Role"]["Arn"]
    own = {"bedrock-agentcore:actorId": "${aws:PrincipalTag/tenant}/${aws:PrincipalTag/actor}"}
    allowed = policy(Action="bedrock-agentcore:*", Resource="*", Condition={"StringEquals": own})
    iam.put_role_policy(RoleName="users", PolicyName="own", PolicyDocument=allowed)
    return arn


def test_an_assumed_role_is_confined_to_its_actor(service, tagged_role):
    memory = service.memory(MemorySpec(name="m", multi_tenant=True))
    for _ in range(2):
        confined = memory.assume(tagged_role, actor="ana@example.com", tenant="acme/eu")
        confined.actor("ana@example.com", tenant="acme/eu").session("s").add_turn(user="hi")
    with pytest.raises(AccessDenied):
        confined.actor("bo", tenant="acme/eu").session("s").turns()
    assert memory.actor("bo", tenant="acme/eu").session("s").turns() == []
    assert said(confined.actor("ana@example.com", tenant="acme/eu").session("s").turns()) == [["hi"], ["hi"]]
    assert operations(service).count("AssumeRole") == 1
    with pytest.raises(InvalidInput, match="everyone's"):
        confined.changes()


def test_assumed_credentials_are_refreshed_and_never_fall_back(service, tagged_role):
    memory = service.memory(MemorySpec(name="m", multi_tenant=True))
    confined = memory.assume(tagged_role, actor="ana", tenant="acme")
    chat = confined.actor("ana", tenant="acme").session("s")
    chat.turns()
    later = datetime.now(UTC) + timedelta(minutes=46)
    credentials = confined.transport.clients._roles()(confined.transport.role)
    credentials._time_fetcher = lambda: later
    chat.turns()
    assert len(service.requests("AssumeRole")) == 2
    with pytest.raises(AccessDenied, match="sts:TagSession"):
        memory.assume(tagged_role + "-missing", tenant="acme").actor("ana", tenant="acme").session(
            "s"
        ).turns()


def test_spans_stay_under_the_callers_across_threads(service):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    ana = service.memory(FACTS).actor("ana")
    service.set_latency(0.01)
    BotocoreInstrumentor().instrument(tracer_provider=provider)
    try:
        with provider.get_tracer("app").start_as_current_span("turn") as turn:
            ana.session("s").context("tea")
            ana.remember([str(n) for n in range(250)])
    finally:
        BotocoreInstrumentor().uninstrument()
    parents = [span.parent.span_id for span in exporter.get_finished_spans() if span.name != "turn"]
    assert parents == [turn.get_span_context().span_id] * 6


def test_making_a_memory_or_assuming_a_role_sends_nothing(service):
    arn = service.create(FACTS)
    service.clear_requests()
    Memory(arn, session=service.session()).assume("arn:aws:iam::123456789012:role/Reader")
    assert operations(service) == []
