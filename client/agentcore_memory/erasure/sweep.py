"""Deleting a subject's data. It is complete after a clean sweep one full window after it began."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from operator import call

from agentcore_memory.erasure.ledger import Entry, LedgerSlot
from agentcore_memory.erasure.receipt import Receipt, caveats
from agentcore_memory.erasure.subject import ListedEvent, Subject, Survey
from agentcore_memory.errors import NotFound
from agentcore_memory.records import bulk, writes
from agentcore_memory.service import policy, threads
from agentcore_memory.service.transport import Transport
from agentcore_memory.spec import ids
from agentcore_memory.spec.memory import MemorySpec
from agentcore_memory.spec.strategies import LISTING_LAG

_PAUSES = (0, 0, 0.25, 0.5, 1, 2)
"""Seconds before each sweep, while listings still show what was deleted."""
_LAGGING = timedelta(seconds=15)
_ABANDONED_AFTER = timedelta(days=7)
"""A call that comes this late is taken as a new erasure: the person may have come back since."""
_RECORDS_AT_ONCE = 20_000

_EPOCH = datetime.fromtimestamp(0, UTC)
_NEVER = Entry(_EPOCH, True, _EPOCH, _EPOCH)
"""Stands for a subject with no entry: no erasure is under way."""

_UNRECORDED = (
    "The caller may not use the ledger of erasures, so no rerun, redrive or import would know of this one. "
    "Deploy memory.grants.erase for this subject, or erase with request_erasure()."
)


def window_of(spec: MemorySpec) -> timedelta:
    """How long records can still appear. Until the ledger's entry is listed, other jobs may write more."""
    return max((strategy.delay for strategy in spec.strategies), default=LISTING_LAG) + LISTING_LAG


def count(transport: Transport, subject: Subject) -> Receipt:
    """What an erasure would remove now."""
    survey = Survey(transport, subject)
    events, records = threads.each(lambda found: sum(1 for _ in found), [survey.events(), survey.records()])
    limits = caveats(transport, subject)
    return Receipt("dry-run", events, records, None, limits, survey.left, tuple(survey.obstacles))


class Erasure:
    """One call's work. It goes on from the ledger's entry, if that is not complete."""

    def __init__(
        self,
        transport: Transport,
        subject: Subject,
        settle: timedelta | None = None,
        progress: Callable[[int], object] | None = None,
    ) -> None:
        self._transport, self._subject = transport, subject
        self._window = window_of(transport.layout.spec) if settle is None else settle
        self._progress = progress or (lambda removed: None)
        self._gone_events: set[ListedEvent] = set()
        self._gone_records: set[str] = set()
        self._lock = threading.Lock()
        self._slot = LedgerSlot(transport, ids.ledger_namespace(*subject))
        self._restarted = False

    def completed_since(self, moment: datetime) -> bool:
        """Whether the ledger has an erasure that became complete after this time."""
        return self._entry.complete and self._entry.swept > moment

    def run(self, *, wait: bool = False) -> Receipt:
        """With `wait`, stay for the rerun; but with someone still writing, that would never end."""
        receipt = self._attempt()
        give_up_at = self._transport.now() + self._window + 2 * LISTING_LAG
        while wait and receipt.rerun_at and receipt.rerun_at <= give_up_at:
            policy.pause((receipt.rerun_at - self._transport.now()).total_seconds())
            if (receipt := self._attempt()).obstacles:
                break
        return replace(receipt, caveats=caveats(self._transport, self._subject))

    def _attempt(self) -> Receipt:
        """Sweep, and once the window is over, sweep until nothing is listed."""
        for seconds in _PAUSES:
            policy.pause(seconds)
            self._restarted, started = False, self._transport.now()
            vacant = self._entry is _NEVER or self._entry.vacant
            if self._entry.complete or started > self._due + _ABANDONED_AFTER:
                self._restart()
            survey = Survey(self._transport, self._subject, self._entry.doubted)
            found = threads.each(call, [partial(self._events, survey), partial(self._records, survey)])
            doubted = tuple(sorted(survey.doubted.union(self._entry.doubted)))
            learnt = self._entry._replace(doubted=doubted, vacant=vacant and not any(found))
            if learnt != self._entry:
                self._slot.write(learnt)
            if started < self._due and self._window:
                return self._pending(survey, self._due)
            if not any(found):
                return self._finish(survey)
        return self._pending(survey, self._transport.now() + _LAGGING)

    @property
    def _entry(self) -> Entry:
        return self._slot.entry or _NEVER

    @property
    def _due(self) -> datetime:
        """In whole seconds, which is how exactly the service's clock can be read."""
        return (self._entry.began + self._window + timedelta(seconds=2)).replace(microsecond=0)

    def _finish(self, survey: Survey) -> Receipt:
        if not survey.obstacles:
            self._slot.write(self._entry._replace(complete=True, doubted=()))
            if not (self._slot.denied and self._window):
                return Receipt("complete", len(self._gone_events), len(self._gone_records), None, ())
        return self._pending(survey, self._transport.now() + max(self._window, _LAGGING))

    def _pending(self, survey: Survey, rerun_at: datetime) -> Receipt:
        obstacles = (*survey.obstacles, *([_UNRECORDED] if self._slot.denied else []))
        gone = len(self._gone_events), len(self._gone_records)
        return Receipt("pending", *gone, rerun_at, (), survey.left, obstacles)

    def _restart(self) -> None:
        """Start the window now. A sweep does so once, before it deletes the first sign of a new write."""
        with self._lock:
            if not self._restarted:
                now, old = self._transport.now(), self._entry
                self._slot.write(old._replace(began=now, complete=False, through=max(now, old.through)))
                self._restarted = True

    def _events(self, survey: Survey) -> bool:
        """Delete the events, and say whether any was listed."""
        dates = [self._entry.through]

        def undeleted() -> Iterator[ListedEvent]:
            for event in survey.events():
                dates.append(event.time)
                if event not in self._gone_events:
                    self._restart()
                    yield event

        for event in filter(None, threads.overlapped(self._delete_event, undeleted())):
            self._gone_events.add(event)
            self._progress(1)
        if max(dates) > self._entry.through:  # It was written during the sweep, or dated ahead.
            self._slot.write(self._entry._replace(began=self._transport.now(), through=max(dates)))
        return len(dates) > 1

    def _delete_event(self, event: ListedEvent) -> ListedEvent | None:
        address = {"actorId": event.actor_id, "sessionId": event.session_id, "eventId": event.id}
        with suppress(NotFound):
            self._transport.delete("DeleteEvent", paced=True, **address)
            return event
        return None

    def _records(self, survey: Survey) -> bool:
        """Delete the records, and say whether any was listed."""
        listed, found = survey.records(), False
        while records := list(islice(listed, _RECORDS_AT_ONCE)):
            found = True
            if any(record.created_at > self._due for record in records):
                self._restart()
            # A new record can be "not found" for a minute, so whatever is listed is deleted again.
            deleting = bulk.Bulk(self._transport, bulk.DELETE)
            result = deleting.run(records, lambda record: writes.deletion(record)._replace(on_missing="done"))
            removed = set(result.ids or ()) - self._gone_records
            self._gone_records |= removed
            self._progress(len(removed))
        return found
