"""Pages for a web API."""

import random
from datetime import UTC, datetime

import pytest

from agentcore_memory import InvalidInput, MemorySpec, NewRecord, Semantic
from agentcore_memory.service.policy import deadline
from tests.client.support import EVENTS_ONLY, FACTS, elsewhere, operations, said, texts, write_raw


def every_page(fetch, **options):
    pages = [fetch(**options)]
    while pages[-1].cursor:
        pages.append(fetch(cursor=pages[-1].cursor, **options))
    return [page.items for page in pages]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_a_turn_is_never_split_or_repeated_however_it_was_written(service, seed):
    dice, chat = random.Random(seed), service.memory(EVENTS_ONLY).actor("ana").session("s")
    tie = {"eventTimestamp": datetime(2027, 1, 1, tzinfo=UTC)} if seed == 0 else {}
    for n in range(40):
        roles = dice.choices(["USER", "ASSISTANT", "ASSISTANT"], k=dice.choice([1, 1, 2, 9]))
        items = [(role, f"{n}.{at}") for at, role in enumerate(roles)]
        write_raw(service, chat, *(items if dice.random() < 0.9 else [{"blob": "state"}]), **tie)
    for size in (1, 3, 100):
        pages = every_page(chat.turns_page, size=size)
        assert [turn for page in reversed(pages) for turn in page] == chat.turns()
        assert {len(page) for page in pages[:-1]} <= {size}


@pytest.mark.slow
def test_a_late_page_costs_what_an_early_one_does_in_any_process(service):
    memory = service.memory(EVENTS_ONLY)
    chat = memory.actor("ana").session("s")
    for n in range(120):
        chat.add_turn(user=str(n), metadata={"n": str(n)})
    page, other = chat.turns_page(size=2), elsewhere(service, memory, spec=EVENTS_ONLY)
    chat.add_turn(user="Written meanwhile")
    for n in range(116, 0, -2):
        operations(service)
        page = other.actor("ana").session("s").turns_page(cursor=page.cursor, size=2)
        assert [turn.metadata for turn in page.items] == [{"n": str(n)}, {"n": str(n + 1)}]
        assert len(operations(service)) <= 2


def test_a_branchs_pages_include_its_ancestry(service):
    chat = service.memory(EVENTS_ONLY).actor("ana").session("s")
    events = [chat.add_turn(user=str(n)) for n in range(4)]
    fork = chat.fork("alt", at=events[1])
    assert list(map(said, every_page(fork.turns_page, size=1))) == [[["1"]], [["0"]]]
    fork.add_turn(user="Other")
    assert list(map(said, every_page(fork.turns_page, size=2))) == [[["1"], ["Other"]], [["0"]]]


def test_records_and_sessions_come_once_each(service):
    memory = service.memory(MemorySpec(name="m", strategies=[Semantic(namespace="/facts/{actorId}")]))
    ana = memory.actor("ana")
    ana.remember(
        [NewRecord(f"{n}{folder}", namespace=folder) for n in range(11) for folder in (None, "notes/")]
    )
    memory.write_records([NewRecord("Not hers", namespace="/facts/ana/x/") for _ in range(9)])
    pages = every_page(ana.records_page, size=5)
    assert list(map(len, pages)) == [5, 5, 5, 5, 2]
    assert texts(record for page in pages for record in page) == texts(ana.records())
    assert every_page(ana.sessions_page) == [[]]
    for n in range(7):
        ana.session(f"chat {n}").add_turn(user="Hi", extract=False)
    sessions = [session.id for page in every_page(ana.sessions_page, size=3) for session in page]
    assert sorted(sessions) == [f"chat {n}" for n in range(7)]


def test_a_cursor_that_is_damaged_or_anothers_is_refused(service):
    memory = service.memory(FACTS)
    ana, bo = memory.actor("ana"), memory.actor("bo")
    for session in ("s", "s", "t"):
        ana.session(session).add_turn(user=f"Fact {random.random()}")
    ana.remember(["a", "b"])
    listings = [
        fetch for a in (ana, bo) for fetch in (a.records_page, a.sessions_page, a.session("s").turns_page)
    ]
    for own in listings[:3]:
        cursor = own(size=1).cursor
        assert own(cursor=cursor, size=1).items
        damaged = [cursor[:-3], cursor + "A", cursor.swapcase(), "", "é", "e30", 7, "W1tb" * 100_000]
        attempts = [(own, bad) for bad in damaged] + [
            (other, cursor) for other in listings if other is not own
        ]
        for fetch, bad in attempts:
            with pytest.raises(InvalidInput, match="cursor"):
                fetch(cursor=bad)


def test_one_users_next_page_does_not_queue_behind_anothers(service):
    memory = service.memory(FACTS)
    for name in "abc":
        memory.actor("ana").session(name).add_turn(user=f"I like {name}.")
    ana = elsewhere(service, memory, quotas={"ListMemoryRecords": 0.01, "ListSessions": 0.01}).actor("ana")
    for page in (ana.records_page, ana.sessions_page):
        with deadline(30):  # A turn under those quotas would come later, and so raise at once.
            second = page(cursor=page(size=1).cursor, size=1)
            assert len(page(cursor=second.cursor, size=1).items) == 1
