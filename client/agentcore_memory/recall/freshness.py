"""What an actor said in other conversations so lately that extraction may not have caught up."""

import threading
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import chain, islice

from agentcore_memory.conversation.history import MAIN, Timeline
from agentcore_memory.conversation.messages import Event, Message, Turn
from agentcore_memory.conversation.sessions import WITH_EVENTS
from agentcore_memory.conversation.turns import group
from agentcore_memory.errors import NotFound, ServiceError
from agentcore_memory.service import threads, wire

NEW_TURNS = 3
"""A conversation is new while it has fewer turns than this."""
SESSIONS = 8
"""The most other conversations that are read."""
FIRST_EVENTS = 5
"""How many events are read of each, unless all of those are recent. Every event that is read is billed."""

_FURTHER_EVENTS = 25
_SESSION_PAGES = 3
_WINDOW = timedelta(minutes=5)

_lock = threads.per_process(threading.Lock)


def note_write(timeline: Timeline, dated: datetime | None) -> None:
    """Remember a conversation that was just spoken in: the service lists only when each one began.

    `dated` is the time that we gave the event, unless the caller chose it. A slow clock makes it early.
    """
    now = timeline.transport.now()
    with _lock():
        written = _written(timeline.transport.memory_id, timeline.actor_id)
        written.pop(timeline.session_id, None)
        written[timeline.session_id] = now, dated or now
        if len(written) > SESSIONS + 1:
            del written[next(iter(written))]


def recent_turns(here: Timeline) -> tuple[list[Turn], bool]:
    """The turns in the actor's other conversations, oldest first, and whether that is all of them."""
    listed, listed_all = _listed(here)
    since = here.transport.now() - _WINDOW
    with _lock():
        written = reversed(_written(here.transport.memory_id, here.actor_id).items())
        active = {session: min(dated, since) for session, (made, dated) in written if made >= since}
    others = [session for session in dict.fromkeys([*active, *listed]) if session != here.session_id]

    def read(session: str) -> tuple[list[Turn], bool]:
        return _read(Timeline(here.transport, here.actor_id, session), active.get(session, since))

    found = threads.each(read, others[:SESSIONS])
    turns = sorted((turn for turns, _ in reversed(found) for turn in turns), key=lambda turn: turn.timestamp)
    return turns, listed_all and len(others) <= SESSIONS and all(whole for _, whole in found)


@lru_cache(16_384)
def _written(memory_id: str, actor_id: str) -> dict[str, tuple[datetime, datetime]]:
    """When this process last wrote to each of an actor's last few conversations, and with what date."""
    return {}


def _listed(here: Timeline) -> tuple[list[str], bool]:
    """The actor's conversations, most recently begun first, and whether that is all of them."""
    pages = here.transport.pages("ListSessions", actorId=here.actor_id, filter=WITH_EVENTS)
    try:
        listed = list(islice(pages, _SESSION_PAGES))
    except ServiceError as error:
        return [], isinstance(error, NotFound)  # An actor without events is "not found".
    sessions = sorted(chain(*listed), key=lambda s: wire.read_time(s["createdAt"]), reverse=True)
    return [session["sessionId"] for session in sessions], len(listed) < _SESSION_PAGES


def _read(other: Timeline, since: datetime) -> tuple[list[Turn], bool]:
    """One conversation's turns since a time, and whether that is all of them."""
    events: list[Event] = []
    token, whole = None, False
    with suppress(ServiceError):
        for size in (FIRST_EVENTS, _FURTHER_EVENTS):
            page, token = other.page("all", size, token)
            events += page
            if whole := not token or any(event.position < since for event in page):
                break
    # Another machine's clock may be a little ahead, but an event dated hours ahead was not said just now.
    until = other.transport.now() + _WINDOW
    recent = (e for e in events if since <= e.timestamp <= until and e.extracted and e.branch == MAIN)
    turns = (
        replace(turn, messages=tuple(filter(_is_spoken, turn.messages)), unpaired=())
        for turn in group(recent)
    )
    return [turn for turn in turns if turn.messages], whole


def _is_spoken(message: Message) -> bool:
    """Whether it is words that extraction would have seen."""
    return message.role in ("user", "assistant") and isinstance(message.content, str) and message.extract
