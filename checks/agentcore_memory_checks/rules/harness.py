"""A harness, and the memory that it uses."""

import re
from collections.abc import Iterator
from typing import Any

from agentcore_memory.spec.collisions import Site, reach
from agentcore_memory.spec.ids import TENANT_SHARED
from agentcore_memory.spec.templates import ACTOR, STRATEGY, Template, slashed
from agentcore_memory_checks.control_model import control_shape
from agentcore_memory_checks.findings import Doubtful, RuleSet
from agentcore_memory_checks.memory import SELF_MANAGED, DeclaredMemory
from agentcore_memory_checks.shapes import Violation, violations
from agentcore_memory_checks.template import MEMORY, Resource
from agentcore_memory_checks.values import dig, mapping, present, quoted

rule: RuleSet[Resource] = RuleSet("Harnesses")


def _setting(harness: Resource, name: str) -> Any:
    return dig(harness.properties, "Memory", "AgentCoreMemoryConfiguration", name)


def memory_of(harness: Resource) -> DeclaredMemory | None:
    """The harness's memory, if it is in the same template."""
    target = harness.stack.target(_setting(harness, "Arn"))
    return target.memory if target and target.type == MEMORY else None


def _retrieved(harness: Resource) -> list[Template]:
    return [Template(slashed(path)) for path in mapping(_setting(harness, "RetrievalConfig"))]


def _violations(harness: Resource) -> Iterator[Violation]:
    if settings := dig(harness.properties, "Memory"):
        for found in violations(settings, control_shape("HarnessMemoryConfiguration"), cloudformation=True):
            # The model's pattern for the ARN knows only the commercial partition.
            if not (found.path[-1:] == ("Arn",) and str(_setting(harness, "Arn")).startswith("arn:aws-")):
                yield found._replace(path=("Memory", *found.path))


def unknown_properties(harness: Resource) -> Iterator[str]:
    """Messages for the rule `unknown-property`, which covers harnesses too."""
    return (f"{found}." for found in _violations(harness) if found.kind == "unknown")


@rule("invalid-harness-memory", "error", "rejected", fix="Use a value that fits the stated constraint.")
def invalid_harness_memory(harness: Resource) -> Iterator[str]:
    """The harness's `Memory` breaks the model."""
    yield from (f"{found}." for found in _violations(harness) if found.kind != "unknown")
    if memory_of(harness) and (arn := _setting(harness, "Arn")).reference[1] not in ("", "MemoryArn"):
        yield Doubtful(f"The memory's Arn is {quoted(arn)}, but must be its MemoryArn.")


@rule(
    "harness-needs-variables",
    "error",
    "silent",
    fix="Use only built-in variables. For tenants, put the tenant in the actor id (`multi_tenant=True`).",
)
def harness_needs_variables(harness: Resource) -> Iterator[str]:
    """A harness cannot send custom namespace variables, so a strategy that needs one extracts nothing."""
    memory = memory_of(harness)
    for place, template in memory.templates if memory else ():
        for name in template.custom_variables:
            yield f"A harness cannot send {{{name}}}, so nothing is extracted for {place.label}."
    for template in _retrieved(harness):
        for name in template.custom_variables:
            yield f"A harness cannot fill {{{name}}}, so {quoted(template.text)} retrieves nothing."


@rule(
    "harness-default-actor", "warning", "leak", fix="Remove ActorId, and pass the actor on each invocation."
)
def harness_default_actor(harness: Resource) -> Iterator[str]:
    """Every invocation that names no actor shares the configured one's memory."""
    if present(actor := _setting(harness, "ActorId")):
        yield f"All callers that name no actor share the history and records of {quoted(actor)}."


def _is_a_tenants_own(path: str, memory: DeclaredMemory) -> bool:
    folder = Template(memory.marker.root.fill({ACTOR: f"{{tenant}}/{TENANT_SHARED}"}))
    return memory.marker.tenant_shared and folder.match(path) is not None


def _easiest_leak(path: str, memory: DeclaredMemory | None) -> list[str] | None:
    """`reach`, for the place where it takes least. A path that a harness cannot fill reaches nothing."""
    if not memory or Template(path).custom_variables or _is_a_tenants_own(path, memory):
        return [] if slashed(path) == "/" else None
    sites = [Site(memory.marker.root)]
    for strategy in memory.strategies:
        name = strategy.name or "{any name}"
        sites += (Site(place.template, name) for place in strategy.placements if place.template)
    found = (reach(path, site, memory.allowed_values) for site in sites)
    return min((needs for needs in found if needs is not None), key=len, default=None)


@rule("harness-reads-other-actors", "error", "leak", fix="Retrieve from each strategy's own namespace.")
def harness_reads_other_actors(harness: Resource) -> Iterator[str]:
    """The harness retrieves from above `{actorId}`, or at an actor's root in a multi-tenant memory, where
    a bare tenant id reads the whole tenant. A warning if it takes a particular id, as with the actor `prefs`
    at `/users/{actorId}/` beside `/users/prefs/{actorId}/`, or `u1` beside `u10` with no closing slash."""
    memory = memory_of(harness)
    for path in mapping(_setting(harness, "RetrievalConfig")):
        needs, retrieving = _easiest_leak(path, memory), f"Retrieving from {quoted(path)} returns"
        if needs == []:
            yield f"{retrieving} every actor's records."
        elif memory and memory.marker.multi_tenant and slashed(path).endswith(f"/{{{ACTOR}}}/"):
            yield f"{retrieving} a whole tenant to a bare tenant id."
        elif needs:
            yield Doubtful(f"{retrieving} another actor's records if ids coincide: {'; '.join(needs)}.")


def _leads_to(path: Template, template: Template) -> bool:
    """Whether a search of `path` finds the searcher's own records at `template`, whatever their id."""
    wanted, kept = (re.findall("[^/]+", each.text) for each in (path, template))
    return len(wanted) <= len(kept) and all(
        one == other
        or (other != f"{{{ACTOR}}}" and "{" in other and "{" not in one)
        or one == f"{{{STRATEGY}}}"
        for one, other in zip(wanted, kept, strict=False)
    )


@rule(
    "harness-retrieves-nothing",
    "warning",
    "silent",
    fix="Use a strategy's namespace, or waive this rule if you write records there yourself.",
)
def harness_retrieves_nothing(harness: Resource) -> Iterator[str]:
    """The harness retrieves from a namespace that no strategy writes to."""
    memory = memory_of(harness)
    if not (memory and memory.strategies and memory.all_strategies_known):
        return
    if any(s.kind == SELF_MANAGED for s in memory.strategies) or not all(
        p.template for p in memory.placements
    ):
        return
    # The client's own writes go beneath the actor's root, or to a declared shared namespace.
    ours = (memory.marker.root.text, *memory.marker.shared_namespaces)
    for path in _retrieved(harness):
        written_by_us = path.text.startswith(ours) or _is_a_tenants_own(path.text, memory)
        if not (written_by_us or any(_leads_to(path, template) for _, template in memory.templates)):
            yield f"No strategy writes to {quoted(path.text)} or below it."


@rule(
    "harness-owns-memory",
    "warning",
    "data-loss",
    fix="Give the harness a memory of your own, or disable its memory, or retain the harness.",
)
def harness_owns_memory(harness: Resource) -> Iterator[str]:
    """A harness with no `Memory`, or a managed one, creates a memory that is deleted with it."""
    settings = dig(harness.properties, "Memory")
    managed = not settings or present(dig(settings, "ManagedMemoryConfiguration"))
    if managed and harness.retains() is False:
        yield "The harness creates its own memory, and deleting the harness deletes every event and record."
