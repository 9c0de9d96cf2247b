"""Failed extraction jobs, by reason."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from agentcore_memory import InvalidInput, Memory
from agentcore_memory.erasure import ledger
from agentcore_memory.erasure.redrive import is_erased
from agentcore_memory.records.jobs import OVERRIDE_PREFIX, FailedJob
from agentcore_memory.service.threads import overlapped


class Cause(NamedTuple):
    reason: str
    retryable: bool
    remedy: str
    jobs: int


def without_erased(memory: Memory, jobs: Iterable[FailedJob]) -> tuple[list[FailedJob], list[FailedJob]]:
    """The jobs that can be redriven, and those whose words were erased, which stay listed for ever."""
    if not (listed := list(jobs)):
        return [], []
    entries = ledger.entries(memory.transport)
    kept: list[FailedJob] = []
    erased: list[FailedJob] = []
    verdicts = overlapped(lambda job: is_erased(memory.transport, job, entries), listed)
    for job, gone in zip(listed, verdicts, strict=True):
        (erased if gone else kept).append(job)
    return kept, erased


def by_reason(jobs: Iterable[FailedJob]) -> list[Cause]:
    """The commonest first."""
    counts = Counter((job.reason, job.retryable, job.remedy) for job in jobs)
    return [Cause(*cause, count) for cause, count in counts.most_common()]


def to_restart(jobs: Sequence[FailedJob], reasons: Sequence[str] = ()) -> list[FailedJob]:
    """The retryable jobs; or those with one of `reasons`, whose remedy has been applied."""
    if not reasons:
        return [job for job in jobs if job.retryable]
    wanted = {_short(reason) for reason in reasons}
    if jobs and (absent := wanted - {_short(job.reason) for job in jobs}):
        present = ", ".join(cause.reason for cause in by_reason(jobs))
        raise InvalidInput(f"No job failed with {', '.join(sorted(absent))}. The reasons are: {present}.")
    return [job for job in jobs if _short(job.reason) in wanted]


def _short(reason: str) -> str:
    return reason.upper().removeprefix(OVERRIDE_PREFIX)
