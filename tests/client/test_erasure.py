"""An erasure is complete only after a clean sweep, one full window after it began."""

import json
import runpy
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from agentcore_memory import (
    InvalidInput,
    MemorySpec,
    Message,
    NewRecord,
    SelfManaged,
    Unavailable,
)
from tests.client.support import ALL, EVENTS_ONLY, FACTS, NO_WAIT, boto, elsewhere, erased, texts

MINUTE = timedelta(minutes=1)


def events_left(service, actor):
    address = {"memoryId": actor.memory.id, "actorId": actor.wire_id}
    sessions = boto(service).list_sessions(**address)["sessionSummaries"]
    return sum(
        len(boto(service).list_events(**address, sessionId=s["sessionId"])["events"]) for s in sessions
    )


def test_an_actor_is_erased_on_all_branches_and_nobody_else_is(any_weather):
    memory = any_weather.memory(ALL)
    ana, bo = memory.actor("ana"), memory.actor("ana-b")
    for actor in (ana, bo):
        root = actor.session("s1").add_turn(user="I like tea.", assistant="Noted.")
        actor.session("s1").fork("alt", at=root).add_turn(user="I like mate.")
        actor.session("s2").add_turn(user="Hello?")
        actor.remember([NewRecord(str(n), namespace="notes/") for n in range(120)])
    kept, counted = texts(bo.records()), []
    plan = ana.erase(dry_run=True)
    receipt = ana.erase(progress=counted.append)
    assert (plan.status, plan.events, plan.records) == ("dry-run", 3, len(kept))
    assert (receipt.status, receipt.events, receipt.records) == ("pending", 3, len(kept))
    assert sum(counted) == 3 + len(kept)
    assert (events_left(any_weather, ana), events_left(any_weather, bo)) == (0, 3)
    assert texts(memory.records(subtree="/")) == kept
    any_weather.advance(minutes=35)
    assert ana.erase().status == "complete"


def test_a_session_takes_its_own_records_and_says_what_stays(service):
    ana = service.memory(ALL).actor("ana")
    ana.session("s1").add_turn(user="I like tea.", assistant="Noted.")
    ana.session("s10").add_turn(user="I like mate.", assistant="Noted.")
    before = {record.namespace for record in ana.records()}
    receipt = erased(service, ana.session("s1"))
    gone = before - {record.namespace for record in ana.records()}
    assert gone == {"/actors/ana/summaries/s1/", "/actors/ana/episodes/s1/"}
    assert ([session.id for session in ana.sessions()], receipt.status) == (["s10"], "complete")
    assert "drawn from this session" in receipt.caveats[-1]


WRITES = {
    "turn": lambda chat: chat.add_turn(user="I like tea."),
    "deleted": lambda chat: chat.delete_event(chat.add_turn(user="I like tea.").id),
    "backdated": lambda chat: chat.add_turn(user="I like tea.", timestamp=datetime(2020, 1, 1, tzinfo=UTC)),
    "ingest": lambda chat: chat.actor.ingest([Message("user", "I like tea.")], session=chat.id),
    "remember": lambda chat: chat.actor.remember(NewRecord("tea", namespace="summaries/s/")),
}


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("whole_actor", [True, False])
def test_what_another_process_just_wrote_is_caught_by_the_rerun(service, write, whole_actor):
    def erase():
        actor = elsewhere(service, memory).actor("ana")
        return (actor if whole_actor else actor.session("s")).erase()

    memory = service.memory(ALL)
    service.hold_extraction()
    service.set_lag(listings=100)
    WRITES[write](memory.actor("ana").session("s"))
    service.set_lag()
    first = erase()
    assert first.pending
    assert 33 * MINUTE < first.rerun_at - service.now() < 35 * MINUTE
    service.advance(minutes=29)
    service.release_extraction()
    assert erase().rerun_at == first.rerun_at
    service.advance(seconds=(first.rerun_at - service.now()).total_seconds())
    assert erase().status == "complete"
    assert not [r for r in memory.actor("ana").records() if whole_actor or r.namespace.endswith("/s/")]


@pytest.mark.parametrize("minutes", [6, -6])
def test_the_erasers_own_clock_does_not_count(service, monkeypatch, minutes):
    memory = service.memory(FACTS)
    memory.actor("ana").erase()
    monkeypatch.setattr("agentcore_memory.service.wire.now", lambda: datetime.now(UTC) + minutes * MINUTE)
    receipt = elsewhere(service, memory).actor("ana").erase()
    assert 6 * MINUTE < receipt.rerun_at - service.now() < 8 * MINUTE
    service.advance(minutes=7, seconds=3)
    assert elsewhere(service, memory).actor("ana").erase().status == "complete"


def test_a_write_during_the_window_starts_it_again(service):
    ana = service.memory(FACTS).actor("ana")
    ana.erase()
    service.advance(minutes=8)
    service.hold_extraction()
    ana.session("s").add_turn(user="I like tea.", timestamp=datetime(2020, 1, 1, tzinfo=UTC))
    assert ana.erase().rerun_at - service.now() > 4 * MINUTE


def test_someone_who_came_back_gets_a_new_window_even_while_the_ledger_lags(service):
    ana = service.memory(FACTS).actor("ana")
    ana.erase()
    service.advance(minutes=8)
    service.set_lag(listings=100)
    assert ana.erase().status == "complete"
    ana.ingest([Message("user", "I like tea.")])
    assert ana.erase().pending


def test_an_erasure_that_was_abandoned_long_ago_does_not_count_for_a_new_one(service):
    ana = service.memory(FACTS).actor("ana")
    ana.erase()
    service.advance(days=20)
    assert ana.erase().pending


def test_a_second_request_for_the_same_erasure_spares_someone_who_came_back(service):
    memory = service.memory(FACTS)
    ana = memory.actor("ana")
    message = {
        "messageId": "second",
        "body": json.dumps({"erase": 1, "memory": memory.id, "subject": [None, "ana", None]}),
        "attributes": {"SentTimestamp": str(int(service.now().timestamp() * 1000))},
    }
    erased(service, ana)
    ana.session("s").add_turn(user="I am back.")
    worker = Path(__file__).parents[2] / "constructs/agentcore_memory_cdk/function_code/erase.py"
    assert runpy.run_path(str(worker))["work_on"](memory.transport, message, 60)
    assert texts(ana.records()) == ["I am back."]


def test_the_window_is_a_time_that_is_not_negative(service):
    ana = service.memory(FACTS).actor("ana")
    assert ana.erase(settle=0).status == "complete"
    for settle in (-MINUTE, 60, "1m"):
        with pytest.raises(InvalidInput, match="settle"):
            ana.erase(settle=settle)


def test_erasure_sweeps_until_lagging_listings_are_clean(service):
    ana = service.memory(FACTS).actor("ana")
    ana.remember(["a", "b"])
    service.set_lag(listings=0.2)
    receipt = ana.erase(settle=NO_WAIT)
    assert (receipt.status, receipt.records, list(ana.records())) == ("complete", 2, [])


def test_waiting_catches_what_extraction_adds_afterwards(service):
    ana = service.memory(FACTS).actor("ana")
    service.set_lag(listings=0.3)
    ana.session("s").add_turn(user="I like tea.")
    service.set_lag()
    receipt = ana.erase(wait=True, settle=timedelta(seconds=0.4))
    assert (receipt.status, receipt.events, receipt.records) == ("complete", 1, 1)


def test_a_failed_erasure_raises_and_can_be_run_again(service):
    ana = service.memory(FACTS).actor("ana")
    for n in range(3):
        ana.session(f"s{n}").add_turn(user=f"Fact {n}.")
    service.fail_next("DeleteEvent", "ServiceException", after=1, times=None)
    with pytest.raises(Unavailable):
        ana.erase(settle=NO_WAIT)
    service.clear_faults()
    assert ana.erase(settle=NO_WAIT).events == 2
    assert (events_left(service, ana), list(ana.records())) == (0, [])


@pytest.mark.parametrize(
    ("control", "code"), [("fail_next", "AccessDeniedException"), ("fail_next_records", 403)]
)
def test_a_caller_without_the_ledger_deletes_everything_and_stays_pending(service, control, code):
    ana = service.memory(FACTS).actor("ana")
    ana.session("s").add_turn(user="I like tea.")
    getattr(service, control)("BatchCreateMemoryRecords", code, times=None)
    receipt = erased(service, ana)
    assert (receipt.status, ana.sessions(), list(ana.records())) == ("pending", [], [])
    assert "ledger" in receipt.obstacles[0]
    assert ana.erase(settle=NO_WAIT).status == "complete"


def test_the_receipt_lists_only_the_limits_of_this_memory(service):
    def caveats(spec, **options):
        return " ".join(service.memory(spec, **options).actor("ana").erase(dry_run=True).caveats)

    kinesis = service.session().client("kinesis")
    kinesis.create_stream(StreamName="feed", ShardCount=1)
    stream = kinesis.describe_stream(StreamName="feed")["StreamDescription"]["StreamARN"]
    rich = MemorySpec(name="rich", strategies=[*FACTS.strategies, SelfManaged()], shared_namespaces=["/kb/"])
    few, all_of_them = caveats(EVENTS_ONLY), caveats(rich, stream_arn=stream)
    for word in ("Kinesis", "bucket", "shared", "jobs"):
        assert word in all_of_them
        assert word not in few


def test_a_branch_does_not_erase_the_whole_conversation(service):
    chat = service.memory(EVENTS_ONLY).actor("ana").session("s")
    retry = chat.fork("retry", at=chat.add_turn(user="hi"))
    with pytest.raises(InvalidInput, match="whole conversation"):
        retry.erase()
    assert len(chat.turns()) == 1
