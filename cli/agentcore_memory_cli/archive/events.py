"""Importing events: many sessions at once, each in its order, and none that the memory has already."""

import json
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import as_completed, wait
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain
from typing import NamedTuple

from agentcore_memory import Memory, NotFound, Rejected
from agentcore_memory.conversation.history import MAIN
from agentcore_memory.service import threads
from agentcore_memory.service.wire import Json, event_metadata
from agentcore_memory_cli.archive import format
from agentcore_memory_cli.archive.exporting import event_pages
from agentcore_memory_cli.archive.jobs import Advance, Problems, digest
from agentcore_memory_cli.archive.people import Whose
from agentcore_memory_cli.archive.storage import Database, Journal

_SESSIONS_AT_ONCE = 48  # At 5 events a second each, they fill the account's 200.
_MILLISECOND = timedelta(milliseconds=1)


@dataclass
class EventCounts:
    """What became of a file's events."""

    written: int = 0
    present: int = 0
    """Already in the memory."""
    retimed: int = 0
    """Moved on by a millisecond or so: the service orders a tie by id, and the new ids are random."""
    rootless: int = 0
    """On a branch whose root is not in the export, or that the memory still ties to a deleted event."""


class _StagedEvent(NamedTuple):
    number: int
    whose: Whose
    actor: str
    session: str
    id: str
    timestamp: str
    branch: str
    root: str | None


class EventImport:
    def __init__(
        self,
        memory: Memory,
        database: Database,
        journal: Journal,
        failures: Problems,
        is_erased: Callable[[Whose], bool],
        dry_run: bool,
    ) -> None:
        self._memory, self._database, self._journal = memory, database, journal
        self._failures, self._is_erased, self._dry_run = failures, is_erased, dry_run
        self._counts = EventCounts()
        self._lock = threading.Lock()
        self._stopping = False

    def run(self, advance: Advance) -> EventCounts:
        # The longest first, since each is held to its own quota.
        sessions = self._database.stream(
            "SELECT actor, session FROM events GROUP BY actor, session ORDER BY count(*) DESC"
        )

        def work() -> None:
            while not self._stopping:
                with self._lock:
                    session = next(sessions, None)
                if session is None:
                    return
                self._session(session[0], session[1], advance)

        workers = [threads.start(work) for _ in range(_SESSIONS_AT_ONCE)]
        try:
            for worker in as_completed(workers):
                worker.result()
        finally:
            self._stopping = True
            wait(workers)
        return self._counts

    def take_back(self, is_erased: Callable[[Whose], bool]) -> int:
        """Delete the events that this run or an earlier one wrote for these people, and say how many."""

        def delete(row: tuple[str, str, str, str]) -> bool:
            if event_id := self._journal.get("written", key := digest(*row)):
                with suppress(NotFound):
                    address = {"actorId": row[0], "sessionId": row[1], "eventId": event_id}
                    self._memory.transport.delete("DeleteEvent", paced=True, **address)
                self._journal.remove("written", key)
            return bool(event_id)

        rows = self._database.stream("SELECT whose, actor, session, id, line FROM events")
        return sum(threads.overlapped(delete, (row[1:] for row in rows if is_erased(row[0]))))

    def _session(self, actor: str, session: str, advance: Advance) -> None:
        rows = self._database.run(
            "SELECT number, whose, actor, session, id, timestamp, branch, root FROM events "
            "WHERE actor = ? AND session = ? ORDER BY timestamp, id",
            *(actor, session),
        )
        events = list(map(_StagedEvent._make, rows))
        times = dict(_untied(events))
        existing = self._existing(actor, session)
        new_ids: dict[str | None, str] = {}
        refused = False
        for done, event in enumerate(_roots_first(events)):
            if self._stopping or self._is_erased(event.whose):
                advance(len(events) - done)
                return
            ((line,),) = self._database.run("SELECT line FROM events WHERE number = ?", event.number)
            content, time = json.loads(line), times[event.id]
            key = digest(actor, session, event.id, line)
            same = (existing.get(digest(t, event.branch, *content)) for t in (event.timestamp, time))
            if found := next(filter(None, same), None):
                new_ids[event.id] = found.pop()
                self._count(present=1)
            elif refused:  # Written now, it could lose its branch's root for good.
                self._fail(event, "Not sent, because an earlier event of its session was refused.")
            else:
                try:
                    new_ids[event.id] = self._create(event, key, time, new_ids.get(event.root), *content)
                except Rejected as error:
                    refused = True
                    self._fail(event, str(error))
            if not self._dry_run:
                self._journal.remove("event", key)
            advance(1)

    def _existing(self, actor: str, session: str) -> dict[str, list[str]]:
        """The ids of the events that the session has, by content."""
        found = defaultdict(list)
        for line in map(format.event_line, chain.from_iterable(event_pages(self._memory, actor, session))):
            found[digest(line["timestamp"], line["branch"], line["metadata"], line["payload"])].append(
                line["id"]
            )
        return {content: sorted(event_ids, reverse=True) for content, event_ids in found.items()}

    def _create(
        self,
        event: _StagedEvent,
        key: str,
        time: str,
        root: str | None,
        metadata: dict[str, str],
        payload: object,
    ) -> str:
        """Only a request that was cut off keeps its token: another would be ignored after an erasure."""
        branch = {"name": event.branch} | ({"rootEventId": root} if root else {})
        stored: Json = {"eventId": event.id}
        if not self._dry_run:
            request: Json = {
                "actorId": event.actor,
                "sessionId": event.session,
                "eventTimestamp": format.parse_time(time),
                "payload": payload,
                "metadata": event_metadata(metadata),
                "branch": None if event.branch == MAIN else branch,
                "extractionMode": "SKIP",
                "clientToken": self._journal.setdefault("event", key, uuid.uuid4().hex),
            }
            stored = self._memory.transport.call("CreateEvent", paced=True, **request)["event"]
            self._journal.put("written", key, stored["eventId"])
        rooted = root and (stored.get("branch") or {}).get("rootEventId") in (None, root)
        self._count(written=1, retimed=time != event.timestamp, rootless=bool(event.root and not rooted))
        return str(stored["eventId"])

    def _count(self, **more: int) -> None:
        with self._lock:
            for name, number in more.items():
                setattr(self._counts, name, getattr(self._counts, name) + number)

    def _fail(self, event: _StagedEvent, reason: str) -> None:
        with self._lock:
            self._failures.add(event.number, reason)


def _untied(events: Iterable[_StagedEvent]) -> Iterator[tuple[str, str]]:
    """Times that keep the events in the order in which they were read."""
    previous = None
    for event in events:
        time = format.parse_time(event.timestamp)
        previous = time if previous is None else max(time, previous + _MILLISECOND)
        yield event.id, format.write_time(previous)


def _roots_first(events: list[_StagedEvent]) -> list[_StagedEvent]:
    """Branch by branch, each after the one that it forks from, and led by an event that names its root.

    Times cannot settle this: they are the writer's to choose, and may tie.
    """
    branch_of = {event.id: event.branch for event in events}
    parents = {event.branch: branch_of[event.root] for event in events if event.root in branch_of}

    def depth(branch: str) -> int:
        ancestry = {branch}
        while (branch := parents.get(branch, branch)) not in ancestry:
            ancestry.add(branch)
        return len(ancestry)

    depths = {branch: depth(branch) for branch in set(branch_of.values())}
    return sorted(events, key=lambda event: (depths[event.branch], event.root is None))
