"""Writes that can be tried again, unless that would undo an erasure."""

import logging
import threading
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from uuid import uuid4

from agentcore_memory.conversation.messages import Message
from agentcore_memory.erasure import ledger, sweep
from agentcore_memory.errors import InvalidInput, Rejected
from agentcore_memory.session import Session
from agentcore_memory.spec.ids import ledger_namespaces_over

log = logging.getLogger(__package__)

_MOST_EVENTS = 100


@dataclass(eq=False)
class PendingEvent:
    """One event. It has a key, so sending it again is safe."""

    session: Session
    messages: list[Message]
    metadata: Mapping[str, str] | None
    extract: bool
    key: str = field(default_factory=lambda: uuid4().hex)
    waiting_since: datetime | None = None


class Outbox:
    """Events that are not stored yet, oldest first."""

    def __init__(self) -> None:
        self._unsent: list[PendingEvent] = []
        self._lock = threading.Lock()

    def send(self, session: Session | None = None, *new: PendingEvent) -> None:
        """Send one conversation's events, or all. Those that fail stay, unless no retry could succeed."""
        with self._lock:
            self._unsent += new
            due = [w for w in self._unsent if session is None or _address(w.session) == _address(session)]
        try:
            for write in due:
                self._send(write)
        except BaseException:
            self._keep(due)
            raise

    def discard(self) -> None:
        with self._lock:
            self._unsent.clear()

    def _send(self, write: PendingEvent) -> None:
        if write.waiting_since and (reason := _objection(write.session, write.waiting_since)):
            log.error("A turn that waited to be stored is dropped: %s.", reason)
        else:
            try:
                write.session.add_turn(
                    *write.messages, metadata=write.metadata, extract=write.extract, idempotency_key=write.key
                )
            except (InvalidInput, Rejected):
                self._remove(write)
                raise
        self._remove(write)

    def _remove(self, write: PendingEvent) -> None:
        with self._lock, suppress(ValueError):  # Another thread sent it too.
            self._unsent.remove(write)

    def _keep(self, writes: list[PendingEvent]) -> None:
        with self._lock:
            for write in writes:
                write.waiting_since = write.waiting_since or write.session.actor.memory.transport.now()
            while len(self._unsent) > _MOST_EVENTS:
                del self._unsent[0]
                log.error("A turn is lost: more than %d events were waiting to be retried.", _MOST_EVENTS)


def _address(session: Session) -> Hashable:
    return session.actor.memory.id, session.actor.wire_id, session.wire_id


def _objection(session: Session, since: datetime) -> str | None:
    """Why what has waited `since` then must not be stored now."""
    transport, spec = session.actor.memory.transport, session.actor.memory.spec
    places = ledger_namespaces_over(session.actor.wire_id, session.wire_id, multi_tenant=spec.multi_tenant)
    slots = [ledger.LedgerSlot(transport, place) for place in places]
    if any(slot.entry and slot.entry.began >= since for slot in slots):
        return "its user or conversation has been erased"
    # Without the ledger, a retry is safe only while any erasure since is pending: its rerun will delete it.
    if any(slot.denied for slot in slots) and transport.now() - since > sweep.window_of(spec):
        return "it waited so long that its user may have been erased"
    return None
