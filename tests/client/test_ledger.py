"""The ledger of erasures: hidden from everything else, and heeded by redrive."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from agentcore_memory import MemorySpec, Message, NewRecord, RecordDeleted, Semantic
from agentcore_memory.erasure import ledger
from agentcore_memory.spec import ids
from agentcore_memory.spec.ids import ledger_namespaces_over
from tests.client.support import FACTS, NO_WAIT, boto, elsewhere, erased, texts, write_raw

TENANTS = MemorySpec(name="saas", multi_tenant=True, strategies=[Semantic()])
PINNED = "/enc--_erasures/acme/d468e985dbd5ffd6e8b1c9e7e9de4182/043a718774c572bd8a25adbeb1bfcd5c/"


def test_it_adds_no_readable_id_and_shows_nowhere(service):
    kinesis = service.session().client("kinesis")
    kinesis.create_stream(StreamName="feed", ShardCount=1)
    stream = kinesis.describe_stream(StreamName="feed")["StreamDescription"]["StreamARN"]
    memory = service.memory(FACTS, stream_arn=stream)
    (id,) = memory.actor("wilhelmina").remember("Likes tea").ids
    memory.actor("bo").remember("Likes erasure")
    for _ in range(2):
        assert erased(service, memory.actor("wilhelmina")).status == "complete"
    stored = boto(service).list_memory_records(memoryId=memory.id, namespacePath="/")["memoryRecordSummaries"]
    assert len(stored) == 2
    assert "wilhelmina" not in json.dumps(stored, default=str)
    assert list(memory.actors()) == memory.actor("wilhelmina").sessions() == []
    assert texts(memory.records(subtree="/")) == ["Likes erasure"]
    assert texts(memory.search("erasure began complete", subtree="/", top_k=1)) == ["Likes erasure"]
    changes = list(memory.changes(from_start=True, follow=False))
    assert [change.record_id for change in changes if isinstance(change, RecordDeleted)] == [id]
    assert ids.LEDGER not in repr(changes)


def test_its_format_is_pinned(service):
    memory = service.memory(TENANTS)
    assert ids.ledger_namespace("acme", "acme/ana", "s") == PINNED
    entry = (
        '{"erasure":1,"began":1800000000,"through":1800000001,"complete":true,'
        '"doubted":[],"swept":1800000300}'
    )
    memory.write_records([NewRecord(entry, namespace=PINNED)])
    ((namespace, [read]),) = ledger.entries(memory.transport).items()
    assert read.swept == datetime.fromtimestamp(1800000300, UTC)
    assert namespace in ledger_namespaces_over("acme/ana", "s", multi_tenant=True)
    assert namespace not in ledger_namespaces_over("acme/ana", None, multi_tenant=True)


def test_an_entry_that_cannot_be_read_counts_as_an_erasure_and_stops_nobody(service):
    memory = service.memory(TENANTS)
    memory.write_records([NewRecord('{"erasure":2}', namespace=PINNED)])
    assert [entry.complete for entry in ledger.entries(memory.transport)[PINNED]] == [True]
    assert ledger.entries(memory.transport, "globex") == {}


FAILURES = {
    "turn": lambda service, chat: chat.add_turn(user="I like tea."),
    "ingest": lambda service, chat: chat.actor.ingest([Message("user", "I like tea.")], session=chat.id),
    "deleted": lambda service, chat: chat.delete_event(
        chat.add_turn(user="I like tea.", timestamp=datetime.now(UTC) + timedelta(minutes=6)).id
    ),
    "ahead": lambda service, chat: write_raw(
        service, chat, ("USER", "I like tea."), eventTimestamp=datetime.now(UTC) + timedelta(hours=9)
    ),
}


@pytest.mark.parametrize("write", FAILURES)
@pytest.mark.parametrize(
    ("subject", "may_read"), [("session", True), ("actor", True), ("actor", False), ("tenant", False)]
)
def test_redrive_skips_what_was_erased_and_nothing_else(service, write, subject, may_read):
    memory = service.memory(TENANTS)
    ana, other = memory.actor("ana", tenant="acme"), memory.actor("ana", tenant="globex")
    service.fail_next_extraction(times=2)
    for actor in (ana, other):
        FAILURES[write](service, actor.session("s"))
    erased(service, {"session": ana.session("s"), "actor": ana, "tenant": memory.tenant("acme")}[subject])
    service.advance(days=2)
    service.fail_next_extraction()
    ana.session("s").turns()
    ana.session("s").add_turn(user="I am back.")
    if not may_read:
        service.fail_next("GetEvent", "AccessDeniedException", times=None)
    redriver = elsewhere(service, memory)
    result = redriver.redrive(per_second=1000)
    assert (len(result.restarted), [job.tenant for job in result.erased]) == (2, ["acme"])
    assert redriver.redrive(result.erased).erased == result.erased
    assert (texts(ana.records()), texts(other.records())) == (["I am back."], ["I like tea."])


def test_redrive_skips_an_erasure_that_the_ledger_does_not_list_yet(service):
    memory = service.memory(FACTS)
    service.fail_next_extraction()
    memory.actor("ana").session("s").add_turn(user="I like tea.")
    service.set_lag(listings=100)
    memory.actor("ana").erase(settle=NO_WAIT)
    assert len(memory.redrive().erased) == 1


def test_the_window_outlasts_an_ingest_that_was_redriven_before_the_ledger_was_listed(service):
    ana = service.memory(FACTS).actor("ana")
    service.fail_next_extraction()
    ana.ingest([Message("user", "I like tea.")])
    service.set_lag(listings=119)
    first = ana.erase()
    service.advance(seconds=110)
    service.hold_extraction()
    assert ana.memory.redrive().restarted
    service.advance(minutes=3)
    service.release_extraction()
    service.set_lag()
    service.advance(seconds=(first.rerun_at - service.now()).total_seconds())
    last = ana.erase()
    assert (last.status, last.records) == ("complete", 1)
