"""Memories that other tools made: their namespaces, and their ids."""

import pytest

from agentcore_memory import (
    InvalidInput,
    Memory,
    MemorySpec,
    NewRecord,
    Preference,
    RawId,
    RecordUpdate,
    Semantic,
    Summary,
    UserPreference,
)
from agentcore_memory.spec.environment import to_environment
from tests.client.support import NO_WAIT, boto, elsewhere, erased, texts, write_raw


@pytest.mark.parametrize("as_written", [True, False])
@pytest.mark.parametrize(
    "template",
    [
        "/strategies/{memoryStrategyId}/actors/{actorId}",
        "/users/{actorId}",
        "/users/{actorId}/facts",
        "users/{actorId}/facts",
        "/users/{actorId}/{sessionId}",
    ],
)
def test_records_are_found_in_either_spelling_and_u1_never_reaches_u10(service, template, as_written):
    service.store_namespaces(as_written=as_written)
    memory = service.memory(MemorySpec(name="m", strategies=[Semantic(namespace=template)]))
    u1, u10 = memory.actor("u1"), memory.actor("u10")
    u1.session("s").add_turn(user="I like tea.")
    u10.session("s").add_turn(user="I like green tea.")
    (record,) = u1.records()
    assert record.namespace.endswith("/") != as_written
    for found in (
        u1.search("tea"),
        u1.records(strategy="facts"),
        u1.records_page().items,
        u1.session("new").context("tea").records,
        memory.records(namespace=record.namespace),
        memory.records(namespace=f"/{record.namespace.strip('/')}/"),
        memory.search("tea", subtree=record.namespace),
        [u1.record(record.id, namespace=record.namespace)],
    ):
        assert [each.id for each in found] == [record.id]
    assert len(list(memory.records(strategy="facts"))) == 2
    assert memory.transport.layout.owner(record.namespace, record.strategy_id) == "u1"
    memory.update_records([RecordUpdate(record, text="I like mate.")])
    u1.update_record(record.id, "I like cocoa.", namespace=record.namespace)
    assert [(r.text, r.namespace) for r in u1.records()] == [("I like cocoa.", record.namespace)]
    assert u1.erase(settle=NO_WAIT).records == 1
    assert texts(memory.records(subtree="/")) == texts(u10.records()) == ["I like green tea."]


def test_all_in_the_actors_folder_is_theirs(service):
    memory = service.memory(MemorySpec(name="m", strategies=[Semantic(namespace="/users/{actorId}/facts")]))
    folders = ["/users/bob/notes/", "/users/bob/", "/users/bobby/notes/", "/users/"]
    memory.write_records([NewRecord(f"tea {folder}", namespace=folder) for folder in folders])
    bob = memory.actor("bob")
    assert texts(bob.records()) == texts(bob.search("tea")) == ["tea /users/bob/", "tea /users/bob/notes/"]
    assert erased(service, bob).status == "complete"
    assert texts(memory.records(subtree="/")) == ["tea /users/", "tea /users/bobby/notes/"]


def test_below_a_template_that_ends_in_the_actor_a_written_record_is_left_and_counted(service):
    memory = service.memory(MemorySpec(name="m", strategies=[Semantic(namespace="/users/{actorId}")]))
    memory.actor(RawId("bob/x")).session("s").add_turn(user="I am another.")
    assert memory.actor("bob").erase(settle=NO_WAIT).status == "complete"
    memory.write_records([NewRecord("Whose?", namespace="/users/bob/notes/")])
    receipt = memory.actor("bob").erase(settle=NO_WAIT)
    assert (receipt.status, receipt.left) == ("pending", 1)
    assert texts(memory.records(subtree="/")) == ["I am another.", "Whose?"]


def test_an_actor_named_like_another_folder_owns_nothing_in_it(service):
    strategies = [Semantic(namespace="/{actorId}/facts/"), Summary(namespace="/sums/{actorId}/{sessionId}/")]
    memory = service.memory(MemorySpec(name="m", strategies=strategies))
    memory.actor("ana").remember(NewRecord("Mine", namespace="notes/"))
    memory.actor("ana").remember(NewRecord("Mine too", namespace="/sums/ana/"))
    memory.actor("bo").erase(settle=NO_WAIT)
    for name in ("actors", "sums", "enc--_erasures"):
        assert memory.actor(name).erase(settle=NO_WAIT).records == 0
    assert texts(memory.actor("ana").records()) == ["Mine", "Mine too"]


@pytest.fixture
def by_session(service):
    spec = MemorySpec(name="m", strategies=[Summary(namespace="/summaries/{sessionId}")])
    memory = service.memory(spec)
    memory.actor("bob").session("bobs").add_turn(user="I like tea.")
    memory.actor("ana").session("anas").add_turn(user="I like mate.")
    return memory


def sessions_summarised(memory):
    return {record.namespace.split("/")[2] for record in memory.records(subtree="/")}


def test_summaries_of_a_session_that_only_the_actor_has_are_erased(service, by_session):
    assert erased(service, by_session.actor("bob")).status == "complete"
    assert sessions_summarised(by_session) == {"anas"}


def test_summaries_of_a_session_id_that_two_actors_use_are_left_and_counted(service, by_session):
    for actor in ("bob", "ana"):
        by_session.actor(actor).session("both").add_turn(user="Hello there.")
    receipt = erased(service, by_session.actor("bob"))
    assert (receipt.status, receipt.left, sessions_summarised(by_session)) == ("pending", 2, {"anas", "both"})
    assert "/summaries/{sessionId}" in receipt.obstacles[0]
    service.advance(days=2)
    assert by_session.actor("bob").erase().left == 2
    by_session.delete_records(by_session.records(namespace="/summaries/both/"))
    assert by_session.actor("bob").erase().status == "complete"


def test_nobody_recalls_the_summary_of_anothers_session_with_the_same_id(by_session):
    assert by_session.actor("bob").session("anas").context("mate").records == []


def test_summaries_whose_session_has_expired_may_be_anyones(service, by_session):
    service.advance(days=40)
    assert by_session.actor("bob").erase(settle=NO_WAIT).status == "pending"


def test_a_caller_who_may_not_list_actors_cannot_attribute_them(service, by_session):
    service.fail_next("ListActors", "AccessDeniedException", times=None)
    assert by_session.actor("bob").erase(settle=NO_WAIT).status == "pending"
    assert sessions_summarised(by_session) == {"anas", "bobs"}


@pytest.fixture
def foreign(service):
    """A memory whose description says nothing of ids, with data under both spellings of `user:123`."""
    memory = service.memory(MemorySpec(name="m", strategies=[Semantic()], ids=None))
    write_raw(service, memory.actor(RawId("user:123")).session("s"), ("USER", "I am raw."))
    write_raw(service, memory.actor(RawId("enc--user_3a123")).session("s"), ("USER", "I am encoded."))
    return memory


def test_an_id_that_could_be_either_is_refused_until_something_says(service, foreign):
    memory = elsewhere(service, foreign)
    with pytest.raises(InvalidInput, match=r'ids="raw".*ids="encoded"'):
        memory.actor("user:123")
    assert memory.actor("ana@example.com").wire_id == "enc--ana_40example_2ecom"
    assert memory.actor("plain").wire_id == "plain"
    for style in ("raw", "encoded"):
        actor = elsewhere(service, foreign, ids=style).actor("user:123")
        assert texts(actor.records()) == [f"I am {style}."]


@pytest.mark.parametrize("style", [None, "raw", "encoded"])
def test_listed_actors_can_be_passed_back_in_every_style(service, foreign, style):
    memory = elsewhere(service, foreign, ids=style)
    found = [texts(memory.actor(actor.id).records()) for actor in memory.actors()]
    assert sorted(found) == [["I am encoded."], ["I am raw."]]


def test_the_choice_travels_with_the_memory(service, monkeypatch):
    spec = MemorySpec(name="m", strategies=[Semantic()], ids="raw", multi_tenant=True)
    arn = service.create(spec)
    for name, value in to_environment(spec, arn).items():
        monkeypatch.setenv(name, value)
    for memory in (Memory(arn), Memory.from_env()):
        memory.actor("user:123", tenant="org:1").session("s").add_turn(user="Hello")
        with pytest.raises(InvalidInput, match="ids are raw"):
            memory.actor("ana@example.com", tenant="acme")
        with pytest.raises(InvalidInput, match="tenant="):
            memory.actor("acme/ana")
        with pytest.raises(InvalidInput, match="slash"):
            memory.actor("x", tenant="acme/ana")
    assert boto(service).list_actors(memoryId=arn)["actorSummaries"] == [{"actorId": "org:1/user:123"}]


def test_a_raw_id_with_a_slash_reaches_nothing_in_anothers_folder(service):
    memory = service.memory(MemorySpec(name="m", strategies=[Semantic()], ids="raw"))
    ana, impostor = memory.actor("ana"), memory.actor("ana/notes")
    ana.remember(NewRecord("Mine", namespace="notes/"))
    impostor.session("s").add_turn(user="I am another.")
    assert (texts(ana.records()), texts(impostor.records())) == (["Mine"], ["I am another."])
    receipt = impostor.erase(settle=0)
    assert (receipt.records, receipt.left, texts(ana.records())) == (1, 1, ["Mine"])


@pytest.mark.parametrize(
    "template", ["/strategies/{memoryStrategyId}/actors/{actorId}/", "/users/{actorId}/"]
)
def test_an_edit_keeps_each_kinds_format_where_strategies_have_one_template(service, template):
    strategies = [Semantic(namespace=template), UserPreference(namespace=template)]
    ana = service.memory(MemorySpec(name="m", strategies=strategies)).actor("ana")
    ana.session("s").add_turn(user="I prefer email.")
    for record in list(ana.records()):
        ana.update_record(record.id, "Post", namespace=record.namespace)
    edited = {record.kind: record.value or record.text for record in ana.records()}
    assert edited == {"fact": "Post", "preference": Preference("Post")}


def test_a_given_spec_holds_where_another_tool_has_added_what_no_spec_may_say(service):
    facts = Semantic(namespace="/strategies/{memoryStrategyId}/actors/{actorId}/")
    memory = service.memory(MemorySpec(name="m", strategies=[facts], shared_namespaces=["/kb/"]))
    overlapping = {"userPreferenceMemoryStrategy": {"name": "p", "namespaceTemplates": ["/kb/{actorId}/"]}}
    control = service.session().client("bedrock-agentcore-control")
    control.update_memory(memoryId=memory.id, memoryStrategies={"addMemoryStrategies": [overlapping]})
    ana = elsewhere(service, memory, spec=memory.spec).actor("ana")
    ana.remember("Likes tea")
    assert texts(ana.search("tea")) == ["Likes tea"]
    assert not any("stream" in caveat for caveat in ana.erase(dry_run=True).caveats)


def test_a_receipt_names_copies_in_a_stream_of_a_kind_that_is_new_to_us(service):
    def add_stream(parsed, **_):
        parsed["memory"]["streamDeliveryResources"] = {"resources": [{"SDK_UNKNOWN_MEMBER": {"name": "new"}}]}

    session = service.session()
    session.events.register("after-call.*.GetMemory", add_stream)
    ana = Memory(service.create(MemorySpec(name="m")), session=session).actor("ana")
    assert any("stream" in caveat for caveat in ana.erase(dry_run=True).caveats)
