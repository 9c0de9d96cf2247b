"""Fetching history, records and recent turns at once, within a deadline."""

from concurrent.futures import Future
from typing import Any

from agentcore_memory.conversation.history import Timeline
from agentcore_memory.conversation.messages import Turn
from agentcore_memory.conversation.turns import last_turns, latest
from agentcore_memory.errors import DeadlineExceeded, Throttled, Unavailable
from agentcore_memory.recall import freshness, selection
from agentcore_memory.recall.prompt import Context
from agentcore_memory.records.search import Search
from agentcore_memory.service import policy, threads
from agentcore_memory.spec.ownership import Values

_FRESHNESS_SECONDS = 2
"""How long `recent` is waited for once the rest has arrived, counted from the start."""


def gather(
    timeline: Timeline,
    search: Search,
    values: Values,
    *,
    last: int,
    limits: selection.Limits,
    fresh: bool | None,
    timeout: float,
    partial: bool,
) -> Context:
    """See `Session.context`."""
    if fresh is None:  # Other conversations cannot be held to a filter.
        fresh = search.layout.spec.records_span_sessions and not search.filters

    def read_history() -> tuple[list[Turn], bool]:
        """The turns, and whether the conversation is new. One page must show that: it is not worth more."""
        if not fresh:
            return last_turns(timeline, last), False
        turns, is_all = latest(timeline, last, least_events=freshness.FIRST_EVENTS)
        return turns[-last:] if last else [], is_all and len(turns) < freshness.NEW_TURNS

    def look_elsewhere() -> tuple[list[Turn], bool | None]:
        return freshness.recent_turns(timeline) if fresh and history.result()[1] else ([], None)

    with policy.deadline(timeout):
        history = threads.start(read_history)
        records = threads.start(lambda: selection.select(search, values, limits))
        elsewhere = threads.start(look_elsewhere)
        with policy.deadline(_FRESHNESS_SECONDS):
            threads.wait_for(elsewhere)
        threads.wait_for(history, records)

    parts: dict[str, Future[Any]] = {"turns": history, "records": records}
    missing = [name for name, part in parts.items() if not _arrived(part)]
    if missing and not partial:
        raise _why_missing(missing[0], parts[missing[0]], timeline.transport.memory_id, timeout)
    if fresh and not _arrived(elsewhere):
        missing.append("recent")
    turns = [] if "turns" in missing else history.result()[0]
    recent, complete = ([], False) if "recent" in missing else elsewhere.result()
    found = [] if "records" in missing else records.result()
    return Context(turns, found, recent, complete, tuple(missing))


def _arrived(part: Future[Any]) -> bool:
    """A slow or failing service leaves a part missing. Anything else is the caller's to fix, and raises."""
    if not part.done() or isinstance(part.exception(), Throttled | Unavailable):
        return False
    part.result()
    return True


def _why_missing(name: str, part: Future[Any], memory_id: str, timeout: float) -> BaseException:
    if part.done() and (error := part.exception()) and not isinstance(error, DeadlineExceeded):
        return error
    return DeadlineExceeded(
        f"context() got no {name} from memory {memory_id} within {timeout:g} s. Allow a longer timeout=, "
        "or pass partial=True to go on with what arrived."
    )
