import re

import botocore.session
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from agentcore_memory import InvalidInput, RawId
from agentcore_memory.spec import ids

MODEL = botocore.session.get_session().get_service_model("bedrock-agentcore")
TEXT = st.text(st.characters(), min_size=1, max_size=300) | st.text("enc-_h/:40a", min_size=1, max_size=20)


def accepted(wire, shape):
    limits = MODEL.shape_for(shape).metadata
    return len(wire) <= limits["max"] and re.fullmatch(limits["pattern"], wire)


@pytest.mark.parametrize(
    ("value", "wire"),
    [
        ("ana", "ana"),
        ("Order_42-b", "Order_42-b"),
        ("ana@example.com", "enc--ana_40example_2ecom"),
        ("auth0|7", "enc--auth0_7c7"),
        ("ana/x", "enc--ana_2fx"),
        ("_a", "enc--_5fa"),
        ("é", "enc--_c3_a9"),
        ("enc--x", "enc--enc--x"),
        ("a" * 101, "enc--_htudzgolzsg2xvgnaprxgwsusxk3i3p3aknc42c4h6oc2isfhe26a"),
    ],
)
def test_the_stored_encoding_is_pinned(value, wire):
    assert ids.encode(value, ids.SESSION_LIMIT) == wire


@given(TEXT, TEXT)
@example("\ud800", "ana\n")
def test_any_string_gives_ids_that_the_service_accepts(actor, tenant):
    wire = ids.encode_actor(actor, tenant, multi_tenant=True)
    assert accepted(wire, "ActorId")
    assert wire.count("/") == 1
    assert ":" not in wire
    assert accepted(ids.encode(actor, ids.SESSION_LIMIT), "SessionId")


@given(TEXT)
def test_an_id_decodes_to_itself_unless_it_was_hashed(value):
    wire = ids.encode(value, ids.SESSION_LIMIT)
    assert ids.decode(wire, ids.SESSION_LIMIT) == (RawId(wire) if wire.startswith("enc--_h") else value)


@given(TEXT)
def test_nobody_reaches_an_actor_by_registering_their_encoded_id(value):
    wire = ids.encode(value, ids.ACTOR_LIMIT)
    assert wire == value or ids.encode(wire, ids.ACTOR_LIMIT) != wire


@given(st.from_regex(r"[ae][a-c0-9_/:-]{0,12}|enc--[a-f0-9_]{0,8}", fullmatch=True), st.booleans())
def test_every_listed_actor_can_be_reached_again(wire, multi_tenant):
    if accepted(wire, "ActorId"):
        actor, tenant = ids.decode_actor(wire, multi_tenant=multi_tenant)
        assert ids.encode_actor(actor, tenant, multi_tenant=multi_tenant) == wire


def test_look_alike_sessions_stay_distinct():
    assert len({ids.encode(value, ids.SESSION_LIMIT) for value in ("t:1", "t-1", "t|1", "t_1")}) == 4


@pytest.mark.parametrize("value", ["", None, 7, b"ana", RawId("a.b"), RawId("")])
def test_what_is_not_an_id_is_refused(value):
    with pytest.raises(InvalidInput):
        ids.encode(value, ids.ACTOR_LIMIT)


def test_a_tenant_is_required_if_and_only_if_the_memory_has_tenants():
    with pytest.raises(InvalidInput, match="pass tenant="):
        ids.encode_actor("ana", None, multi_tenant=True)
    with pytest.raises(InvalidInput, match="no tenants"):
        ids.encode_actor("ana", "acme", multi_tenant=False)
