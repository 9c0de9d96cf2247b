import re

import botocore.session
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentcore_memory_checks.shapes import violations

DATA_PLANE = botocore.session.Session().get_service_model("bedrock-agentcore")
EVENT = {"memoryId": "support-0123456789", "actorId": "ana", "eventTimestamp": 1.5, "payload": []}


def problems(**changes):
    return [
        str(v) for v in violations(EVENT | changes, DATA_PLANE.operation_model("CreateEvent").input_shape)
    ]


def test_a_valid_request_passes_with_documents_and_nulls():
    assert problems(payload=[{"blob": {"any": [1, None]}}], sessionId=None) == []


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"actorId": None}, "actorId is required"),
        ({"actorId": 7}, "actorId must be a string"),
        ({"actorId": "ana@example.com"}, "actorId is 'ana@example.com', but must match"),
        ({"actorId": "a" * 256}, "actorId has 256 characters, but must have from 1 to 255"),
        ({"eventTimestamp": True}, "eventTimestamp must be a timestamp"),
        ({"payload": [{}]}, "payload[0] must have exactly one of"),
        ({"metadata": {"a!": {"stringValue": "b"}}}, "metadata.a! is 'a!', but must match"),
        ({"extractionMode": "NEVER"}, "extractionMode is 'NEVER', but must be one of"),
        ({"actor": "ana"}, "actor is unknown here"),
    ],
)
def test_each_kind_of_violation(changes, problem):
    [found] = problems(**changes)
    assert found.startswith(problem)


def test_conversation_text_is_never_quoted():
    [found] = problems(payload=[{"conversational": {"role": "USER", "content": {"text": "secret" * 20_000}}}])
    assert "secret" not in found


@given(st.text("a:/-*.", min_size=1, max_size=12), st.sampled_from(["ActorId", "Namespace"]))
def test_the_faster_patterns_accept_what_the_models_do(value, name):
    shape = DATA_PLANE.shape_for(name)
    assert (violations(value, shape) == []) == bool(re.fullmatch(shape.metadata["pattern"], value))
