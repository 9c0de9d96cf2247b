"""Restarting failed extractions, but never one that would bring an erased person's words back."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache

from agentcore_memory.conversation.sessions import WITH_EVENTS, listed_sessions
from agentcore_memory.erasure import ledger
from agentcore_memory.errors import AccessDenied, NotFound
from agentcore_memory.records.jobs import FailedJob
from agentcore_memory.service import wire
from agentcore_memory.service.pacing import Pacer
from agentcore_memory.service.transport import Transport
from agentcore_memory.spec import ids

_LEDGER_FRESH_SECONDS = 5
_CLOCK_ERROR = timedelta(seconds=2)


@dataclass(frozen=True, slots=True)
class Redrive:
    """What `Memory.redrive` did."""

    restarted: list[FailedJob]
    skipped: list[FailedJob]
    """Jobs that need their remedy first."""
    erased: list[FailedJob]
    """Jobs that were left alone because what they would extract has been erased."""


def redrive(
    transport: Transport,
    jobs: Iterable[FailedJob],
    *,
    only_retryable: bool,
    per_second: float,
    progress: Callable[[int], object] | None,
) -> Redrive:
    """See `Memory.redrive`."""
    entries = lru_cache(1)(lambda period: ledger.entries(transport))
    pacer, result = Pacer(per_second), Redrive([], [], [])
    for job in jobs:
        if only_retryable and not job.retryable:
            result.skipped.append(job)
            continue
        if is_erased(transport, job, entries(time.monotonic() // _LEDGER_FRESH_SECONDS)):
            result.erased.append(job)
        else:
            pacer.wait()
            result.restarted.extend([job] if _start(transport, job) else [])
        if progress:
            progress(1)
    return result


def _start(transport: Transport, job: FailedJob) -> bool:
    try:
        transport.call("StartMemoryExtractionJob", paced=True, extractionJob={"jobId": job.id})
    except NotFound:  # Someone else restarted it, unless the memory is gone, which this raises.
        transport.call("ListMemoryExtractionJobs", maxResults=1)
        return False
    return True


def is_erased(transport: Transport, job: FailedJob, entries: Mapping[str, list[ledger.Entry]]) -> bool:
    """After an erasure, a job must show that it came later: its events are still there."""
    if job.actor_id is None:
        return False
    spec = transport.layout.spec
    actor_id = spec.actor_id(job.actor_id, job.tenant)
    session_id = None if job.session_id is None else ids.encode(job.session_id, ids.SESSION_LIMIT)

    def is_listed(**parameters: object) -> bool:
        sessions = listed_sessions(transport, actor_id, paced=True, **parameters)
        return any(session["sessionId"] == session_id for session in sessions)

    places = ids.ledger_namespaces_over(actor_id, session_id, multi_tenant=spec.multi_tenant)
    if not (erasures := [entry for place in places for entry in entries.get(place, ())]):
        # The ledger takes a while to be listed, but a session that was just emptied shows at once.
        return bool(job.event_ids) and not is_listed(filter=WITH_EVENTS) and is_listed()
    try:
        for event_id in job.event_ids:
            transport.call("GetEvent", paced=True, actorId=actor_id, sessionId=session_id, eventId=event_id)
    except NotFound:
        return True
    except AccessDenied:  # A caller who may not read conversations goes by the dates in the events' ids.
        earliest = min(wire.read_time(int(id.partition("#")[0]) / 1000) for id in job.event_ids)
        ended = max(max(entry.through, entry.swept - _CLOCK_ERROR) for entry in erasures)
        return earliest <= ended or not is_listed(filter=WITH_EVENTS)
    return not job.event_ids
