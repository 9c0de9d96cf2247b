"""Erasing with a word before the wait, and telling a finished erasure from a misspelt id."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from agentcore_memory import AccessDenied, Actor, Receipt, ServiceError, Session, Tenant
from agentcore_memory.conversation.sessions import listed_sessions
from agentcore_memory.erasure.ledger import LedgerSlot
from agentcore_memory.erasure.subject import subject_of
from agentcore_memory.spec import ids

Subject = Tenant | Actor | Session


def erase(
    subject: Subject,
    *,
    wait: bool = False,
    settle: timedelta | None = None,
    progress: Callable[[int], object] | None = None,
    on_wait: Callable[[datetime], object] = lambda until: None,
) -> Receipt:
    """As the subject's own `erase`. `on_wait` is told until when it waits, after the first sweep."""
    first = subject.erase(settle=settle, progress=progress)
    if not (wait and first.rerun_at):
        return first
    on_wait(first.rerun_at)
    last = subject.erase(wait=True, settle=settle, progress=progress)
    return replace(last, events=first.events + last.events, records=first.records + last.records)


def is_known(subject: Subject) -> bool:
    """An id stays listed once it has had an event. One that had only records shows only in the ledger."""
    with suppress(AccessDenied):
        if _has_session(subject) or _is_listed(subject):
            return True
    return _was_erased(subject)


def failed_jobs(subject: Subject) -> int | None:
    """How many failed extractions hold the subject's words. None if they cannot be listed."""
    holder = holder_of(subject)
    try:
        if isinstance(holder, Tenant):
            return len(list(holder.memory.failed_jobs(tenant=holder.id)))
        jobs = holder.memory.failed_jobs(actor_id=holder.wire_id)
        return sum(subject is holder or str(job.session_id) == str(subject.id) for job in jobs)
    except ServiceError:
        return None


def holder_of(subject: Subject) -> Tenant | Actor:
    """A session's actor, or else the subject itself."""
    return subject.actor if isinstance(subject, Session) else subject


def _has_session(subject: Subject) -> bool:
    holder = holder_of(subject)
    if isinstance(holder, Tenant):
        return False
    sessions = listed_sessions(holder.memory.transport, holder.wire_id)
    return any(subject is holder or session["sessionId"] == subject.wire_id for session in sessions)


def _was_erased(subject: Subject) -> bool:
    """Erasing a misspelt id leaves an entry too, but a vacant one."""
    holder = holder_of(subject)
    memory = holder.memory
    if isinstance(holder, Tenant):
        namespace = ids.ledger_namespace(holder.wire_id)
    else:
        session_id = None if subject is holder else subject.wire_id
        namespace = ids.ledger_namespace(*subject_of(memory.spec, holder.namespace_values, session_id))
    entry = LedgerSlot(memory.transport, namespace).entry
    return entry is not None and not entry.vacant


def _is_listed(subject: Subject) -> bool:
    if isinstance(subject, Actor):
        return any(actor.wire_id == subject.wire_id for actor in subject.memory.actors())
    return isinstance(subject, Tenant) and any(subject.actors())
