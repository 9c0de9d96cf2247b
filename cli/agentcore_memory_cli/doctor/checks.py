"""The checks of a memory as a whole. One that is refused says so, and the rest go on."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from agentcore_memory import (
    AccessDenied,
    Actor,
    ConfigurationError,
    FailedJob,
    Memory,
    MemorySpec,
    NotFound,
    RawId,
)
from agentcore_memory.errors import ServiceError
from agentcore_memory.service import threads
from agentcore_memory.service.wire import Json
from agentcore_memory.spec.live import LiveMemory
from agentcore_memory_checks import check_memory
from agentcore_memory_cli.doctor.actor import ActorChecks
from agentcore_memory_cli.doctor.drift import differences
from agentcore_memory_cli.doctor.results import Result
from agentcore_memory_cli.redrive import by_reason, without_erased
from agentcore_memory_cli.text import count

_NOBODY = RawId("acmem/doctor")


def diagnose(
    connect: Callable[[MemorySpec | None], Memory],
    *,
    spec: MemorySpec | None = None,
    whole_spec: bool = True,
    actor_in: Callable[[Memory], Actor] | None = None,
    multi_tenant: bool = False,
    waived: Collection[str] = (),
) -> list[Result]:
    """`connect` gives the memory as seen through a spec, and `spec` is the one that the agent has.

    `multi_tenant` is what to assume when there is no spec and GetMemory fails.
    """
    memory = connect(None)
    live: LiveMemory | None = None
    try:
        live = LiveMemory.parse(memory.transport.describe())
        results = [*_status(live), *_rules(live, waived), *_drift(live, spec, whole_spec)]
    except NotFound as error:
        return [Result("status", "problem", str(error))]
    except ServiceError as error:
        results = [Result("status", "unchecked", str(error))]
        results += (Result(name, "unchecked", "It needs GetMemory.") for name in ("rules", "drift"))

    known = live.spec if live else spec
    if known and spec and not known.ids:
        known = replace(known, ids=spec.ids)
    memory = connect(known or MemorySpec(name="unknown", multi_tenant=multi_tenant, ids=None))
    actor = actor_in(memory) if actor_in else None
    permissions = threads.start(lambda: _attempt("permissions", _permissions(memory, actor)))
    jobs = threads.start(lambda: _attempt("jobs", _jobs(memory, actor)))
    personal = [Result("actor", "skipped", "Pass --actor to check one actor's events and records.")]
    if actor:
        about = ActorChecks(actor, live, connect(spec) if spec and live else None, known is not None)
        personal = _attempt("ids", about.spelling())
        personal += _attempt("events", about.events()) + _attempt("records", about.records())
    return results + permissions.result() + jobs.result() + personal


def _attempt(name: str, check: Iterator[Result]) -> list[Result]:
    results = []
    try:
        for result in check:
            results.append(result)
    except (ServiceError, ConfigurationError) as error:
        results.append(Result(name, "unchecked", str(error)))
    return results


def _status(live: LiveMemory) -> Iterator[Result]:
    status, strategies = live.status, live.strategies
    if status == "ACTIVE":
        yield Result("status", "ok", "The memory is ACTIVE.")
    else:
        message = f"The memory is {status}. {live.failure_reason or ''}".rstrip()
        fix = "Wait: a change takes about three minutes." if status in ("CREATING", "UPDATING") else ""
        yield Result("status", "warning" if status == "UPDATING" else "problem", message, fix)
    for name, strategy in strategies.items():
        if strategy.status not in (None, "ACTIVE"):
            message = f"Strategy {name!r} is {strategy.status}."
            yield Result("status", "problem", message, "It extracts only events written once it is ACTIVE.")
    if not strategies:
        message = "The memory has no strategy, so it keeps events and extracts no records from them."
        yield Result("status", "warning", message, "Add one, such as Semantic().")


def _rules(live: LiveMemory, waived: Collection[str]) -> Iterator[Result]:
    properties = live.properties()
    # The service took this configuration, whatever the rules would have predicted.
    findings = [f for f in check_memory(properties) if f.consequence != "rejected" and f.rule not in waived]
    for finding in findings:
        message = f"[{finding.rule}] {finding.message}"
        yield Result("rules", "problem" if finding.severity == "error" else "warning", message, finding.fix)
    for message in live.omitted:
        yield Result("rules", "warning", message, "Upgrade agentcore-memory-kit.")
    if not findings:
        yield Result("rules", "ok", "The live configuration breaks no rule.")


def _drift(live: LiveMemory, spec: MemorySpec | None, whole: bool) -> Iterator[Result]:
    if spec is None:
        yield Result("drift", "skipped", "Pass --spec to compare the memory with its declaration.")
    elif found := list(differences(spec, live.spec, whole=whole)):
        yield from (Result("drift", "problem", difference) for difference in found[:-1])
        yield Result("drift", "problem", found[-1], "Deploy the spec, or change it to match.")
    else:
        unseen = "" if whole else " That copy has no prompts or metadata schemas: --spec compares those too."
        yield Result("drift", "ok", f"The memory matches {'the' if whole else 'its deployed'} spec.{unseen}")


def _jobs(memory: Memory, actor: Actor | None) -> Iterator[Result]:
    whose = " for this actor" if actor else ""
    jobs = list(memory.failed_jobs(actor_id=actor.wire_id if actor else None))
    erased: list[FailedJob] = []
    with suppress(AccessDenied):  # Without the ledger, a job of someone who was erased counts too.
        jobs, erased = without_erased(memory, jobs)
    causes = by_reason(jobs)
    for cause in causes:
        message = f"{count(cause.jobs, 'extraction job')} failed{whose} with {cause.reason}."
        command = "acmem redrive" + ("" if cause.retryable else f" --reason {cause.reason}")
        yield Result("jobs", "problem", message, f"{cause.remedy} Run `{command}`.")
    if not causes:
        rest = f", but for {count(len(erased), 'job')} whose conversation has been erased" if erased else ""
        yield Result("jobs", "ok", f"No extraction job has failed{whose}{rest}.")


def _permissions(memory: Memory, actor: Actor | None) -> Iterator[Result]:
    """Make the reads that an agent makes. A write cannot be tried without writing."""
    asked = actor or memory.actor(_NOBODY)
    layout, send = memory.transport.layout, memory.transport.call
    probes = [
        partial(send, "ListEvents", actorId=asked.wire_id, sessionId="acmem-doctor", maxResults=1),
        partial(send, "ListSessions", actorId=asked.wire_id, maxResults=1),
    ]
    for area in layout.areas(asked.namespace_values):
        criteria = {"searchQuery": "doctor", "topK": 1}
        where: Json = area.parameter
        probes.append(partial(send, "RetrieveMemoryRecords", searchCriteria=criteria, **where))
        probes.append(partial(send, "ListMemoryRecords", maxResults=1, **where))
    denials = {denial.operation: denial for denial in threads.each(_denial, probes) if denial}
    if not denials:
        message = "These credentials can read events and records. Writes were not tried."
        yield Result("permissions", "ok", message)
    elif actor:
        yield from (Result("permissions", "problem", str(denial)) for denial in denials.values())
    else:
        message = f"These credentials are denied {', '.join(denials)} for a made-up actor."
        yield Result(
            "permissions", "unchecked", message, "If they are for one actor or tenant, pass --actor."
        )


def _denial(probe: Callable[[], object]) -> AccessDenied | None:
    try:
        probe()
    except AccessDenied as error:
        return error
    except NotFound as error:
        if error.operation != "ListSessions":  # Its answer for an actor without events.
            raise
    return None
