"""A conversation's events as the service lists them, and the order that they keep."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from operator import attrgetter
from typing import Any

from agentcore_memory.conversation import payloads
from agentcore_memory.conversation.messages import Event
from agentcore_memory.service import threads, wire
from agentcore_memory.service.transport import Transport
from agentcore_memory.spec import ids

MAIN = "main"
SKIPPED = "acmem:skipped"
"""Metadata on events that skipped extraction, which the service does not report."""
MILLISECOND = timedelta(milliseconds=1)

position = attrgetter("position", "id")
"""Sorts events, oldest first."""

_lock = threads.per_process(threading.Lock)


@dataclass(frozen=True, slots=True)
class Branch:
    """One line of a conversation."""

    name: ids.Id
    root_id: str | None
    """The event that it forks from; None for `main`."""
    events: int


@dataclass(frozen=True)
class Timeline:
    """The events of one branch of one conversation. Actor and session ids are as on the wire."""

    transport: Transport
    actor_id: str
    session_id: str
    branch: ids.Id = MAIN
    root: Event | None = None
    """The event that the branch forks from, until it has one of its own."""
    checked: bool = True
    """False for a branch that a caller has named, until it is known to be the one that they mean."""

    @property
    def address(self) -> wire.Json:
        """The parameters that name the conversation."""
        return {"actorId": self.actor_id, "sessionId": self.session_id}

    def saw(self, position: datetime) -> None:
        """Note an event that later ones must follow."""
        with _lock():
            latest = _latest(self.transport.memory_id, self.actor_id, self.session_id)
            latest[0] = max(latest[0], position)

    def next_position(self, now: datetime) -> datetime:
        """`now`, or the millisecond after all that was seen: the service leaves ties unordered."""
        with _lock():
            latest = _latest(self.transport.memory_id, self.actor_id, self.session_id)
            position = max(now, latest[0] + MILLISECOND)
            latest[0] = position.replace(microsecond=position.microsecond // 1000 * 1000)
            return latest[0]

    def event(self, event_id: str) -> Event:
        """One event, on any branch."""
        event = read_event(self.transport.call("GetEvent", **self.address, eventId=event_id)["event"])
        self.saw(event.position)
        return event

    def events(
        self, branches: str, filters: list[wire.Json] | None = None, payloads: bool = True
    ) -> Iterator[Event]:
        """The branch's `own` events, those of its `ancestry` too, or `all`; newest first, as you go."""
        token = None
        while True:
            events, token = self.page(branches, 100, token, filters, payloads)
            yield from sorted(events, key=position, reverse=True)
            if not token:
                return

    def branches(self) -> list[Branch]:
        """Every branch of the conversation that has events, oldest first."""
        by_name: dict[ids.Id, list[Event]] = {}
        for event in sorted(self.events("all", payloads=False), key=position):
            by_name.setdefault(event.branch, []).append(event)
        return [
            Branch(name, next((event.root_id for event in events if event.root_id), None), len(events))
            for name, events in by_name.items()
        ]

    def page(
        self,
        branches: str,
        size: int,
        token: str | None,
        filters: list[wire.Json] | None = None,
        payloads: bool = True,
    ) -> tuple[list[Event], str | None]:
        """One request's events, and the token for the next."""
        if branches == "ancestry" and (root := self.root):
            parent = replace(self, branch=root.branch, root=None)
            events, token = parent.page(branches, size, token, filters, payloads)
            return [event for event in events if position(event) <= position(root)], token
        wire_filter: wire.Json = {"eventMetadata": filters} if filters else {}
        # Filtered reads can lag, so the main branch is picked out here instead.
        if branches != "all" and self.branch != MAIN:
            name = ids.encode(self.branch, ids.SESSION_LIMIT)
            wire_filter["branch"] = {"name": name, "includeParentBranches": branches == "ancestry"}
        request = self.address | {"includePayloads": payloads, "filter": wire_filter or None}
        request |= {"maxResults": size, "nextToken": token}
        listed, token = self.transport.page("ListEvents", paced=token is not None, **request)
        if events := list(map(read_event, listed)):
            self.saw(max([event.position for event in events]))
        everything = branches == "all" or (branches == "ancestry" and self.branch != MAIN)
        return events if everything else [event for event in events if event.branch == self.branch], token


@lru_cache(16_384)
def _latest(memory_id: str, actor_id: str, session_id: str) -> list[datetime]:
    """A cell for the latest position that this process has seen in one conversation."""
    return [datetime.min.replace(tzinfo=UTC)]


def read_event(stored: Mapping[str, Any]) -> Event:
    """An event as the service returns it."""
    payload = stored.get("payload") or []
    branch = stored.get("branch") or {}
    labels = stored.get("metadata")
    metadata = {key: value["stringValue"] for key, value in labels.items()} if labels else {}
    messages, notes = payloads.decode(payload)
    listed, name = wire.read_time(stored["eventTimestamp"]), branch.get("name") or MAIN
    return Event(
        stored["eventId"],
        wire.read_time(notes["at"]) if "at" in notes else listed,
        messages,
        metadata,
        MAIN if name == MAIN else ids.decode(name, ids.SESSION_LIMIT),
        branch.get("rootEventId"),
        metadata.pop(SKIPPED, None) is None and "skipped" not in notes,
        payload,
        listed,
    )
