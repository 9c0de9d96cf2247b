"""The request policy as a caller sees it: attempts, deadlines, cancellation, bursts and connections."""

import asyncio
import threading
from collections import Counter
from datetime import UTC, datetime

import pytest
from botocore.config import Config

from agentcore_memory import (
    AsyncMemory,
    DeadlineExceeded,
    Memory,
    PartialFailure,
    Throttled,
    Unavailable,
)
from agentcore_memory.service.policy import deadline
from tests.client.programs import PATIENCE
from tests.client.relay import relaying
from tests.client.support import FACTS, operations, said, texts

SEARCH = "RetrieveMemoryRecords"
ONE_ATTEMPT = Config(retries={"total_max_attempts": 1})


def client(service, **options):
    return Memory(service.create(FACTS), spec=FACTS, session=service.session(), **options)


def known_chat(memory):
    """A conversation of one turn, whose actor has one record."""
    memory.actor("ana").remember("Likes tea")
    chat = memory.actor("ana").session("s")
    chat.add_turn(user="Hello?")
    return chat


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.02)


@pytest.mark.parametrize("code", ["ServiceException", "ThrottledException"])
@pytest.mark.parametrize(("config", "attempts"), [(None, 5), (Config(retries={"max_attempts": 2}), 3)])
def test_a_failing_call_sends_one_request_for_each_attempt(service, code, config, attempts):
    ana = client(service, config=config).actor("ana")
    calls = {
        "BatchCreateMemoryRecords": lambda: ana.remember("Likes tea"),
        "CreateEvent": lambda: ana.session("s").add_turn(user="Hello?"),
        SEARCH: lambda: ana.search("tea"),
    }
    service.clear_requests()
    service.fail_next("*", code, times=None)
    for operation, call in calls.items():
        with pytest.raises((Throttled, Unavailable, PartialFailure)):
            call()
        assert operations(service) == [operation] * attempts


def test_failed_requests_and_failed_records_share_the_five_attempts(service):
    ana = client(service).actor("ana")
    service.fail_next_records("BatchCreateMemoryRecords", 500, times=None)
    for _ in range(10):
        service.fail_next("BatchCreateMemoryRecords", "ServiceException", after=1)
    with pytest.raises(PartialFailure):
        ana.remember("Likes tea")
    assert len(service.requests("BatchCreateMemoryRecords")) == 5


def test_throttled_searches_cost_a_later_write_none_of_its_attempts(service):
    ana = service.memory(FACTS).actor("ana")
    service.fail_next(SEARCH, "ThrottledException", times=None)
    for _ in range(60):
        with pytest.raises(Throttled):
            ana.search("tea")
    service.fail_next("CreateEvent", "ThrottledException", times=4)
    ana.session("s").add_turn(user="Hello?")
    assert said(ana.session("s").turns()) == [["Hello?"]]


def test_context_raises_at_its_deadline_or_gives_what_arrived(server):
    chat = known_chat(client(server))
    server.set_latency(PATIENCE, SEARCH)
    with pytest.raises(DeadlineExceeded):
        chat.context("tea", timeout=0.2)
    context = chat.context("tea", timeout=1.5, partial=True, fresh=False)
    assert (said(context.turns), context.records, context.missing) == ([["Hello?"]], [], ("records",))
    assert len(server.requests(SEARCH)) <= 2


def test_partial_context_names_the_history_when_that_is_what_failed(service):
    chat = known_chat(client(service))
    assert chat.context("tea", partial=True).missing == ()
    service.fail_next("ListEvents", "ServiceException", times=None)
    with pytest.raises(Unavailable):
        chat.context("tea")
    context = chat.context("tea", partial=True, fresh=False)
    assert (context.turns, texts(context.records), context.missing) == ([], ["Likes tea"], ("turns",))


@pytest.mark.slow
def test_context_has_a_deadline_by_default(server):
    chat = known_chat(client(server))
    server.set_latency(PATIENCE, SEARCH)
    with pytest.raises(DeadlineExceeded):
        chat.context("tea")
    assert len(server.requests(SEARCH)) == 1


def test_a_deadline_ends_any_call_and_its_retries(server):
    chat = known_chat(client(server))
    server.clear_requests()
    server.set_latency(PATIENCE)
    for call in (chat.turns, lambda: chat.add_turn(user="Anyone there?")):
        with pytest.raises(DeadlineExceeded), deadline(0.2):
            call()
    assert max(Counter(operations(server)).values()) == 1


@pytest.mark.parametrize("stuck", ["searches", "waits"])
def test_three_hundred_stuck_calls_leave_room_for_a_write(local_service, stuck):
    ana = AsyncMemory.of(local_service.memory(FACTS)).actor("ana")
    operation, call = {
        "searches": (SEARCH, lambda: ana.search("tea")),
        "waits": ("ListMemoryRecords", lambda: ana.wait_for_records(datetime.now(UTC))),
    }[stuck]
    local_service.set_latency(2 * PATIENCE, operation)

    async def write_behind_them():
        tasks = [asyncio.ensure_future(call()) for _ in range(300)]
        await until(lambda: len(local_service.requests(operation)) == 300)
        await asyncio.wait_for(ana.session("s").add_turn(user="Hello?"), PATIENCE)
        return sum(task.cancel() for task in tasks)

    assert asyncio.run(write_behind_them()) == 300
    assert said(ana.sync.session("s").turns()) == [["Hello?"]]


def test_a_cancelled_write_is_not_tried_again(local_service):
    session, failed, cancelled = local_service.session(), threading.Event(), threading.Event()

    def hold_the_failure(**_):
        failed.set()
        cancelled.wait(PATIENCE)

    session.events.register("after-call.bedrock-agentcore.CreateEvent", hold_the_failure)
    chat = AsyncMemory(local_service.create(FACTS), spec=FACTS, session=session).actor("ana").session("s")
    local_service.fail_next("CreateEvent", "ServiceException")

    async def cancel_after_the_first_attempt():
        write = asyncio.ensure_future(chat.add_turn(user="Never mind."))
        await until(failed.is_set)
        write.cancel()
        await asyncio.wait([write])
        cancelled.set()
        await asyncio.sleep(1)  # Five times the longest wait before a second attempt.

    asyncio.run(cancel_after_the_first_attempt())
    assert len(local_service.requests("CreateEvent")) == 1
    assert chat.sync.turns() == []


def test_cancelled_writes_give_up_their_places_in_the_queue(local_service):
    memory = AsyncMemory.of(client(local_service, quotas={"CreateEvent": 1}))
    local_service.fail_next("CreateEvent", "ThrottledException", times=201)

    async def write_after_two_hundred_gave_up():
        writes = [
            asyncio.ensure_future(memory.actor(f"user{number}").session("s").add_turn(user="Hello?"))
            for number in range(200)
        ]
        await until(lambda: len(local_service.requests("CreateEvent")) >= 200)
        await asyncio.sleep(0.5)
        for write in writes:
            write.cancel()
        await asyncio.wait_for(memory.actor("ana").session("s").add_turn(user="Still here?"), 30)

    local_service.fail_next("CreateEvent", "ThrottledException", times=2)
    asyncio.run(write_after_two_hundred_gave_up())
    assert said(memory.sync.actor("ana").session("s").turns()) == [["Still here?"]]


@pytest.mark.slow
def test_two_hundred_first_turns_at_once_all_succeed_under_the_default_quotas(local_service):
    local_service.enforce_quotas()
    memory = AsyncMemory.of(local_service.memory(FACTS))

    async def first_turn(name):
        chat = memory.actor(name).session("s")
        await chat.context("Hello?", timeout=PATIENCE)
        await chat.add_turn(user="Hello?", assistant="Hello!", extract=False)

    async def burst():
        await asyncio.gather(*(first_turn(f"user{number}") for number in range(200)))

    asyncio.run(burst())
    stored = [request for request in local_service.requests("CreateEvent") if not request.error]
    assert len({request.parameters["actorId"] for request in stored}) == len(stored) == 200
    assert 200 < len(local_service.requests(SEARCH)) < 500


@pytest.fixture
def relay(server, monkeypatch):
    """Clients that are given no session go through it."""
    with relaying(server.endpoint_url) as relay:
        monkeypatch.setenv("AWS_ENDPOINT_URL", relay.url)
        monkeypatch.setenv("no_proxy", "*")
        yield relay


def test_a_request_with_one_attempt_survives_a_pool_of_stale_connections(server, relay):
    chat = known_chat(Memory(server.create(FACTS), spec=FACTS, config=ONE_ATTEMPT))
    server.set_latency(0.2, "BatchCreateMemoryRecords")
    chat.actor.remember([f"Fact {number}" for number in range(400)])
    assert len(relay.connections) > 1
    relay.forget_connections()
    chat.add_turn(user="Still there?")
    assert said(chat.turns()) == [["Hello?"], ["Still there?"]]


def test_freshness_survives_stale_connections(server, relay):
    ana = known_chat(Memory(server.create(FACTS), spec=FACTS)).actor
    server.set_latency(0.05)
    for _ in range(2):
        context = ana.session("new").context("tea")
        assert (said(context.recent), context.missing) == ([["Hello?"]], ())
        relay.forget_connections()


def test_leaving_a_with_block_closes_the_connections(server, relay):
    arn = server.create(FACTS)

    async def use_async():
        async with AsyncMemory(arn) as memory:
            await memory.actor("ana").session("s").context("tea")
        return memory

    with Memory(arn) as memory:
        known_chat(memory).context("tea")
        assert not any(connection.closed.is_set() for connection in relay.connections)
    closed = [memory, asyncio.run(use_async())]
    assert all(connection.closed.wait(10) for connection in relay.connections), closed


def test_work_whose_turn_would_come_after_its_deadline_ends_without_backing_off(service):
    ana = client(service, paced=True, quotas={SEARCH: 0.01}).actor("ana")
    ana.search("tea")
    with pytest.raises(DeadlineExceeded) as caught, deadline(30):
        ana.search("tea")
    assert not caught.value.retried
    assert operations(service).count(SEARCH) == 1
