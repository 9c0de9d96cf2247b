"""Extraction jobs: waiting for their records, and those that failed, which AWS never retries by itself."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from agentcore_memory.errors import ServiceError, WaitTimeout
from agentcore_memory.records.filters import Where
from agentcore_memory.records.model import Record
from agentcore_memory.service import policy
from agentcore_memory.service.transport import Transport
from agentcore_memory.service.wire import Json
from agentcore_memory.spec import ids
from agentcore_memory.spec.homes import strategy_name
from agentcore_memory.spec.memory import MemorySpec

OVERRIDE_PREFIX = "CUSTOM_MODEL_BEDROCK_"
"""Starts the reason when an override's model failed."""

_LATER = True, "Bedrock failed for a moment: redrive it."
_MODEL = False, "Correct the override's model id, then redrive."
# By reason: whether waiting is enough, and the remedy.
_REASONS = {
    "LTM_RATE_EXCEEDED": (True, "Redrive slowly, or raise the quota of extraction tokens a minute."),
    "THROTTLING": (True, "Redrive at a quiet time, or raise the model's Bedrock quota."),
    "INTERNAL_ERROR": _LATER,
    "MODEL_ERROR": _LATER,
    "SERVICE_UNAVAILABLE": _LATER,
    "MODEL_NOT_READY": _LATER,
    "ACCESS_DENIED": (False, "Let the memory's execution role invoke the model, then redrive."),
    "MODEL_TIMEOUT": (False, "Give the override a faster model, then redrive."),
    "RESOURCE_NOT_FOUND": _MODEL,
    "VALIDATION_EXCEPTION": _MODEL,
}
_UNKNOWN = False, "This reason is new to us: read the memory's logs before you redrive."


@dataclass(frozen=True, slots=True)
class FailedJob:
    """An extraction that failed, so that what was said has not become records."""

    id: str
    reason: str
    """AWS's code for the failure."""
    retryable: bool
    """Whether it can succeed with nothing changed."""
    remedy: str
    """What to do, in a sentence."""
    strategy: str | None
    actor_id: ids.Id | None
    tenant: ids.Id | None
    session_id: ids.Id | None
    event_ids: tuple[str, ...]


def failed_jobs(transport: Transport, actor_id: str | None = None) -> Iterator[FailedJob]:
    """Those of everyone, or of the actor with this wire id."""
    wanted = {"status": "FAILED"} | ({"actorId": actor_id} if actor_id else {})
    listed = transport.items("ListMemoryExtractionJobs", maxResults=50, filter=wanted)
    return (_read_job(job, transport.layout.spec) for job in listed)


def wait_for_records(
    transport: Transport,
    actor_id: str,
    find: Callable[[Where], Iterable[Record]],
    since: datetime,
    timeout: float,
) -> list[Record]:
    """Ask `find` for the records created since a time, less and less often, until there are some."""
    started = time.monotonic()
    while True:
        since = min(since, transport.now())  # A time in the future comes from a wrong clock.
        if found := list(find(Where.created_after(since - timedelta(milliseconds=1)))):
            return found
        if (waited := time.monotonic() - started) >= timeout:
            raise WaitTimeout(
                f"No new record appeared in memory {transport.memory_id} within {timeout:g} s. "
                f"{_failures(transport, actor_id)} Extraction takes up to 3 minutes, and episodes 30. "
                "It may also have found nothing new."
            )
        policy.pause(min(0.25 + waited / 4, 10, timeout - waited))


def _failures(transport: Transport, actor_id: str) -> str:
    try:
        reasons = {f"{job.reason} ({job.remedy})" for job in failed_jobs(transport, actor_id)}
    except ServiceError as error:
        return f"Failed jobs, which take the operate grant, could not be listed ({error.code})."
    if reasons:
        return f"Extraction failed for this actor: {'; '.join(sorted(reasons))}"
    return "No extraction job has failed for this actor."


def _read_job(wire: Json, spec: MemorySpec) -> FailedJob:
    reason = wire.get("failureReason") or "UNKNOWN"
    retryable, remedy = _REASONS.get(reason.removeprefix(OVERRIDE_PREFIX), _UNKNOWN)
    messages = (wire.get("messages") or {}).get("messagesList") or ()
    actor_id, session_id = wire.get("actorId"), wire.get("sessionId")
    actor, tenant = spec.actor_of(actor_id) if actor_id else (None, None)
    return FailedJob(
        wire["jobID"],
        reason,
        retryable,
        remedy,
        strategy_name(wire.get("strategyId")),
        actor,
        tenant,
        ids.decode(session_id, ids.SESSION_LIMIT) if session_id else None,
        tuple(dict.fromkeys(message["eventId"] for message in messages)),
    )
