"""Moving records after a namespace has changed, against the local service in this process."""

from datetime import timedelta

import pytest

from agentcore_memory import (
    AccessDenied,
    Episodic,
    InvalidInput,
    Memory,
    MemorySpec,
    NewRecord,
    RawId,
    Semantic,
    UserPreference,
)
from agentcore_memory_cli.archive import jobs
from agentcore_memory_cli.archive.exporting import export
from agentcore_memory_cli.archive.importing import import_file
from agentcore_memory_cli.moving.job import move
from tests.cli.archive_data import UNPACED, days_left, maker, texts

pytestmark = pytest.mark.slow

OLD, NEW = "/users/{actorId}/", "/people/{actorId}/facts/"


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(jobs, "HIDDEN_WHEN_NEW", timedelta(0))


@pytest.fixture
def new(local_service):
    def new(*strategies, **options):
        return maker(local_service)(MemorySpec(name="m", strategies=strategies, **options))

    return new


@pytest.fixture
def changed(local_service):
    def changed(memory, template, strategy="facts", **more):
        """The memory, after a strategy's template was changed on the service."""
        change = {
            "memoryStrategyId": memory.transport.live().strategy(strategy).id,
            "namespaceTemplates": [template],
        }
        control = local_service.session().client("bedrock-agentcore-control")
        control.update_memory(
            memoryId=memory.id, memoryStrategies={"modifyMemoryStrategies": [change | more]}
        )
        return Memory(memory.id, session=local_service.session(), quotas=UNPACED)

    return changed


def everything(memory):
    return sorted((r.id, r.text, r.strategy_id, r.metadata, r.timestamp) for r in memory.records(subtree="/"))


@pytest.mark.parametrize(
    ("old", "template", "tenant"),
    [
        (OLD, NEW, None),
        (OLD, "/users/{actorId}/facts/", None),
        (OLD, "/users/{actorId}/facts/", "acme"),
        ("/users/{actorId}/facts/", OLD, None),
        ("/users/{actorId}/{sessionId}/", OLD, "acme"),
        ("/s/{memoryStrategyId}/{actorId}", NEW, None),
        ("users/{actorId}", NEW, None),
    ],
)
def test_each_fact_is_recalled_once_and_a_second_run_moves_nothing(
    new, changed, local_service, old, template, tenant
):
    local_service.store_namespaces(as_written=True)
    memory = new(Semantic(namespace=old), multi_tenant=bool(tenant))
    for name in ("ana@example.com", "u1", "u10", "facts"):
        memory.actor(name, tenant=tenant).session("s").add_turn(user=f"I live in {name}.")
    before, memory = everything(memory), changed(memory, template)
    local_service.advance(days=1)

    assert move(memory, old, strategy="facts", dry_run=True).records == 4
    assert [move(memory, old, strategy="facts").records for _ in range(2)] == [4, 0]
    assert everything(memory) == before
    for name in ("ana@example.com", "u1", "u10", "facts"):
        prompt = memory.actor(name, tenant=tenant).session("next").context("Where do I live?").prompt()
        assert prompt.count("I live in") == prompt.count(f"I live in {name}.") == 1


def test_only_the_strategys_records_move_and_stranded_ones_are_named(new, changed):
    memory = new(Semantic(namespace="/u/{actorId}/all/"), UserPreference(namespace="/u/{actorId}/all/"))
    ana = memory.actor(RawId("org/ana"))
    ana.session("s").add_turn(user="I prefer aisle seats.")
    memory.actor("bo").remember("By hand.")
    memory = changed(memory, NEW)
    memory.write_records([NewRecord("Stray.", namespace="/u/")])

    moved = move(memory, "/u/{actorId}/all/", strategy="facts")
    assert sorted((r.namespace, r.kind) for r in memory.records(subtree="/")) == [
        ("/people/bo/facts/", "fact"),
        ("/people/org/ana/facts/", "fact"),
        ("/u/", "other"),
        ("/u/org/ana/all/", "preference"),
    ]
    assert (moved.stranded, moved.stranded_in) == (1, ["/u/"])


def test_episodes_and_reflections_each_go_to_their_own_template(new, changed):
    memory = new(Episodic(namespace="/e/{actorId}/{sessionId}/"))
    memory.actor("ana").session("s").add_turn(user="Book a flight.", assistant="Booked.")
    reflection = {
        "modifyReflectionConfiguration": {
            "episodicReflectionConfiguration": {"namespaceTemplates": ["/n/{actorId}/"]}
        }
    }
    memory = changed(
        memory,
        "/n/{actorId}/{sessionId}/",
        "episodes",
        configuration={"reflection": reflection["modifyReflectionConfiguration"]},
    )
    for old in ("/e/{actorId}/", "/e/{actorId}/{sessionId}/"):
        assert move(memory, old, strategy="episodes").records == 1
    assert {r.kind: r.namespace for r in memory.records(subtree="/")} == {
        "episode": "/n/ana/s/",
        "reflection": "/n/ana/",
    }


@pytest.mark.parametrize("expiry", [True, False])
def test_an_interrupted_move_resumes_while_listings_lag(new, changed, local_service, expiry):
    memory = new(Semantic(namespace=OLD))
    for n in range(6):
        memory.actor(f"u{n}").remember([f"Fact {n}.{at}" for at in range(5)])
    before, memory = everything(memory), changed(memory, NEW)
    local_service.advance(days=1)
    local_service.set_lag(listings=100)
    local_service.fail_next("BatchUpdateMemoryRecords", "AccessDeniedException", after=2, times=None)
    with pytest.raises(AccessDenied):
        move(memory, OLD, strategy="facts", expiry=expiry)
    local_service.clear_faults()
    moved = move(memory, OLD, strategy="facts", expiry=expiry)
    assert (moved.records, moved.gone, moved.failures.count) == (20, 10, 0)
    local_service.advance(seconds=101)
    assert everything(memory) == before
    assert not list(memory.records(subtree="/users/"))


def test_a_move_does_not_lengthen_retention(new, changed, local_service):
    memory = new(Semantic(namespace=OLD, ttl_days=90))
    memory.actor("ana").remember(["Usual.", NewRecord("Lasting.", ttl_days=None)])
    local_service.advance(days=40)
    move(memory := changed(memory, NEW), OLD, strategy="facts")
    assert days_left(memory) == {"Usual.": 90, "Lasting.": None}  # Counted from before the 40 days.


def test_a_shared_namespace_moves_with_all_below_it(new):
    memory = new(Semantic(), shared_namespaces=["/kb/v2/"])
    memory.write_records([NewRecord(path, namespace=path) for path in ("/kb/", "/kb/faq/", "/kb2/")])
    assert [move(memory, "/kb/", to="/kb/v2/").records for _ in range(2)] == [2, 0]
    assert {r.text: r.namespace for r in memory.records(subtree="/")} == {
        "/kb/": "/kb/v2/",
        "/kb/faq/": "/kb/v2/faq/",
        "/kb2/": "/kb2/",
    }


@pytest.mark.parametrize(
    ("old", "options", "said"),
    [
        (OLD, {"strategy": "facts"}, "Deploy the change first"),
        (OLD, {"to": "/kb/"}, "mixed with others"),
        ("/everyone/", {"strategy": "facts"}, "no namespace"),
        (OLD, {}, "--strategy NAME or --to"),
        ("/users/{actorId/", {"strategy": "facts"}, "A namespace is"),
    ],
)
def test_a_move_that_cannot_be_right_is_refused(new, old, options, said):
    with pytest.raises(InvalidInput, match=said):
        move(new(Semantic(namespace=OLD)), old, **options)


def test_a_record_stays_if_moving_could_hand_it_to_others(new, changed):
    memory = new(Semantic(namespace=OLD), shared_namespaces=["/kb/"])
    memory.actor("facts").remember("Whose?")
    assert "no longer be theirs" in str(move(memory, "/users/", to="/kb/").failures)
    assert "fits both" in str(move(memory, OLD, to="/{actorId}/facts/").failures)
    assert [record.namespace for record in memory.records(subtree="/")] == ["/users/facts/"]


def test_a_template_that_is_typed_too_short_invents_no_actor(new, changed):
    memory = new(Semantic(namespace="/users/{actorId}/facts/"))
    memory.actor("ana").session("s").add_turn(user="I live in Oslo.")
    moved = move(changed(memory, NEW), OLD, strategy="facts")
    assert (moved.records, "Check --from" in str(moved.failures)) == (0, True)


def test_import_sends_unmoved_records_to_move_rather_than_copy_them(new, changed, tmp_path):
    memory, file = new(Semantic(namespace=OLD)), tmp_path / "backup"
    memory.actor("ana").session("s").add_turn(user="I live in Oslo.")
    export(memory, file)
    memory = changed(memory, NEW)
    with pytest.raises(InvalidInput, match=r"acmem move --strategy facts --from '/users/\{actorId\}/'"):
        import_file(memory, file)
    move(memory, OLD, strategy="facts")
    assert import_file(memory, file).records.present == 1
    assert texts(memory.records(subtree="/")) == ["I live in Oslo."]
