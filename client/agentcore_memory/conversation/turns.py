"""The turns that a conversation's events add up to: the last few, or a page at a time going back."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from agentcore_memory.conversation.history import Timeline, position
from agentcore_memory.conversation.messages import Event, Message, ToolCall, ToolResult, Turn
from agentcore_memory.service.cursors import Page, read_cursor, write_cursor

_PAGE = 100


def last_turns(timeline: Timeline, last: int | None) -> list[Turn]:
    """The `last` turns of the branch and its ancestry, or all, oldest first."""
    if last is None:
        return group(timeline.events("ancestry"))
    return latest(timeline, last)[0][-last:] if last else []


def latest(timeline: Timeline, wanted: int, least_events: int = 2) -> tuple[list[Turn], bool]:
    """Turns, oldest first, of which the last `wanted` are whole; and whether there are no earlier ones.

    Every event that is read is billed, so this begins with one for each turn, as we write them.
    """
    events: list[Event] = []
    token, size, listed = None, max(wanted, least_events), 0
    newest_first, openings = True, 0  # AWS does not promise the order. If it fails, all must be read.
    for request in count(1):
        page, token = timeline.page("ancestry", min(size, _PAGE), token)
        times = [event.position for event in (*events[-1:], *page)]
        newest_first = newest_first and times == sorted(times, reverse=True)
        events += page
        listed += min(size, _PAGE)
        openings += sum(opens for event in page for opens, _ in _openings(event))
        if not token or (newest_first and openings >= wanted):
            break
        # Go by the length of the turns so far. Once that has proved wrong, grow fast.
        size = math.ceil((wanted - openings) * listed / openings) if openings else 10 * listed
        if request > 1 or not newest_first:
            size = max(size, 2 * listed)
    return group(events), not token


class _Mark(NamedTuple):
    """Where a page ended: at the last event of the newest turn that has not been shown."""

    token: str | None = None
    """The service's, for the first of its pages that holds anything not shown."""
    seconds: float = math.inf
    event_id: str = ""
    shown: int = 0
    """Turns that also begin in that event, and have been shown."""

    def leaves(self, event: Event) -> bool:
        return (event.position.timestamp(), event.id) <= (self.seconds, self.event_id)


def turns_page(timeline: Timeline, cursor: str | None, size: int) -> Page[Turn]:
    """The `size` turns before the cursor, oldest first."""
    scope = "turns", timeline.transport.memory_id, timeline.address, timeline.branch
    mark = _Mark() if cursor is None else _Mark(*read_cursor(scope, cursor, str | None, float, str, int))
    tokens, events, turns = _read_back(timeline, mark, size)
    if len(turns) <= size:
        return Page(turns, None)
    last = events[turns[-size - 1].event_ids[-1]]
    shown = sum(turn.event_ids[0] == last.id for turn in turns[-size:])
    shown += mark.shown if last.id == mark.event_id else 0
    token = next(tokens[id] for id, event in events.items() if position(event) <= position(last))
    return Page(turns[-size:], write_cursor(scope, token, last.position.timestamp(), last.id, shown))


def _read_back(
    timeline: Timeline, mark: _Mark, size: int
) -> tuple[dict[str, str | None], dict[str, Event], list[Turn]]:
    """Read until one more turn than `size` shows that the oldest of those is whole, or to the beginning."""
    tokens: dict[str, str | None] = {}
    events: dict[str, Event] = {}
    token = mark.token
    while True:
        page, next_token = timeline.page("ancestry", min(2 * size + 2, _PAGE), token)
        for event in filter(mark.leaves, page):
            tokens[event.id], events[event.id] = token, event
        turns = group(events.values())
        turns = turns[: len(turns) - mark.shown] if mark.event_id in events else turns
        dates = [event.position for event in events.values()]
        newest_first = dates == sorted(dates, reverse=True)  # AWS does not promise it.
        # Events of one millisecond come in any order, so read past all that tie with the last not shown.
        enough = len(turns) > size and dates[-1] < events[turns[-size - 1].event_ids[-1]].position
        if not (token := next_token) or (newest_first and enough):
            return tokens, events, turns


def group(events: Iterable[Event]) -> list[Turn]:
    """Turns, oldest first, however the writer spread messages over events."""
    runs: list[list[tuple[Event, Message]]] = []
    for event in sorted(events, key=position):
        for opens, message in _openings(event):
            if opens or not runs:
                runs.append([])
            runs[-1].append((event, message))
    return [_turn(run) for run in runs]


def _openings(event: Event) -> Iterator[tuple[bool, Message]]:
    """Each message, and whether it opens a turn. A user's adjacent messages in one event share a turn."""
    user_spoke = False
    for message in event.messages:
        user_speaks = message.role == "user" and not isinstance(message.content, ToolResult)
        yield user_speaks and not (user_spoke or message.continues), message
        user_spoke = user_speaks


def _turn(run: Sequence[tuple[Event, Message]]) -> Turn:
    waiting: dict[str, list[int]] = {}  # Some providers give all the calls of one message the same id.
    unpaired: set[int] = set()
    for at, (_, message) in enumerate(run):
        content = message.content
        if isinstance(content, ToolCall):
            unpaired.add(at)
            if not isinstance(run[at - 1][1].content, ToolCall):
                waiting.pop(content.id, None)
            waiting.setdefault(content.id, []).append(at)
        elif isinstance(content, ToolResult):
            if calls := waiting.get(content.id):
                unpaired.remove(calls.pop(0))
            else:
                unpaired.add(at)
        elif message.role == "tool" and len(unpaired) == at:  # What asked for it has expired.
            unpaired.add(at)
    return Turn(
        tuple(message for at, (_, message) in enumerate(run) if at not in unpaired),
        run[-1][0].timestamp,
        tuple(dict.fromkeys(event.id for event, _ in run)),
        tuple(run[at][1] for at in sorted(unpaired)),
        {key: value for event, _ in run for key, value in event.metadata.items()},
    )
