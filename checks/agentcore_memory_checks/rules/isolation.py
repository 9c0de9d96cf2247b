"""Whatever lets one actor's or tenant's records reach another."""

import re
from collections.abc import Iterator
from itertools import combinations

from agentcore_memory.spec.collisions import ID_SUFFIX, Site, overlap
from agentcore_memory.spec.templates import ACTOR, SESSION, STRATEGY, Template
from agentcore_memory_checks.findings import Doubtful, RuleSet
from agentcore_memory_checks.memory import SELF_MANAGED, DeclaredMemory
from agentcore_memory_checks.rules.keys import schema_keys
from agentcore_memory_checks.rules.strategies import MAX_STRATEGIES
from agentcore_memory_checks.values import fixed_part, listed, quoted

rule: RuleSet[DeclaredMemory] = RuleSet("Leaks")

_TENANT = "tenant|org|organi[sz]ation|workspace"
_OWNER = "customer|company|account|client"
_TENANT_VARIABLE = re.compile(rf"(?s).*tenant.*|({_TENANT}|{_OWNER})(id|name|key|slug|code)?")
_PERSON_VARIABLE = re.compile(r"(user|actor|person|member)(id|name)?")
# `company` or `account_type` may well describe the conversation; `company_id` names an owner.
_OWNER_KEY = re.compile(rf"(.*_)?(({_TENANT})_?(id|name|key|slug|code)?|({_OWNER}|user|actor|owner)_?id)")


@rule(
    "shared-namespace",
    "error",
    "leak",
    fix="Put {actorId} in the namespace, or waive this rule if everyone may read these records.",
    once=True,
)
def shared_namespace(memory: DeclaredMemory) -> Iterator[str]:
    """A namespace has no `{actorId}`, so it mixes all actors' records. Reflections are not anonymised, and
    session ids are not unique across actors. A warning if a custom variable seems to name the user, or if
    part of the namespace is settled at deploy."""
    for place, template in memory.templates:
        if ACTOR not in template.variables:
            who = "actors who use the same session id" if SESSION in template.variables else "actors"
            message = (
                f"The namespace {quoted(template.text)} of {place.label} has no {{actorId}}, "
                f"so {who} recall what was learnt from each other."
            )
            per_person = any(
                map(_PERSON_VARIABLE.fullmatch, memory.variables.keys() & set(template.variables))
            )
            yield Doubtful(message) if per_person else message
    for place in memory.placements:
        fixed = fixed_part(place.namespace)
        if fixed.strip("/") and f"{{{ACTOR}}}" not in fixed:
            yield Doubtful(
                f"The namespace {quoted(place.namespace)} of {place.label} has no {{actorId}} unless "
                "the deploy supplies one, so actors recall what was learnt from each other."
            )


@rule("ambiguous-namespace", "error", "leak", fix="Put a slash between the variables.", once=True)
def ambiguous_namespace(memory: DeclaredMemory) -> Iterator[str]:
    """The actor or tenant shares a path segment with another variable: in `{tenant}-{actorId}`, `a-b` with
    `c` meets `a` with `b-c`."""
    for place, template in memory.templates:
        for segment in template.text.split("/"):
            names = {name for name in Template(segment).variables if name != STRATEGY}
            if len(names) > 1 and (ACTOR in names or any(map(_TENANT_VARIABLE.fullmatch, names))):
                yield f"In the namespace of {place.label}, different ids can fill {quoted(segment)} alike."


def _sites(memory: DeclaredMemory) -> dict[Site, str]:
    """Everywhere that records are written, with its name for a message."""
    sites = {
        Site(place.template, strategy.name or f"strategy{strategy.position + 1}"): place.label
        for strategy in memory.strategies[:MAX_STRATEGIES]
        for place in strategy.placements
        if place.template and strategy.kind != SELF_MANAGED
    }
    shared = (Site(Template(path)) for path in memory.marker.shared_namespaces[:100])
    return sites | dict.fromkeys(shared, "the shared records")


@rule(
    "overlapping-namespaces",
    "error",
    "leak",
    fix="Start both with the same path down to {actorId}, or with different fixed folders.",
    once=True,
)
def overlapping_namespaces(memory: DeclaredMemory) -> Iterator[str]:
    """One actor's folder can hold another's records: with `/users/{actorId}/` and `/users/prefs/{actorId}/`,
    the actor `prefs` reads everyone. So does the actor `actors` with `/{actorId}/facts/`, since this kit's
    client writes below `/actors/{actorId}/`. A warning if it takes two coincidences, or if only this kit's
    client and grants would meet it and the memory is not an `AgentMemory`."""
    root = Site(memory.marker.root)
    sites = _sites(memory)
    # Namespaces that share an actor's folder meet the root alike, so one of them will do.
    by_folder = {site.actors_folder.template: site for site in sites}
    pairs = [*combinations(sites, 2), *((site, root) for site in by_folder.values())]
    sites[root] = "where this kit's client writes"
    for one, other in pairs:
        same_strategy = one.strategy is not None and one.strategy == other.strategy
        private = [site for site in (one, other) if site != root and ACTOR in site.template.variables]
        if same_strategy or not private:
            continue
        coincidences = overlap(one.actors_folder, other.actors_folder, memory.allowed_values)
        if coincidences is None:
            continue
        # Other tools search a template as it is written, and know nothing of the root.
        as_written = None if other == root else overlap(one, other, memory.allowed_values)
        likely, ours = _likely(coincidences), memory.marker.ids is not None
        if likely or ours or as_written is not None:
            when = f" when {' and '.join(coincidences)}" if coincidences else ""
            message = (
                f"A search of {quoted(one.template.text)} ({sites[one]}) or {quoted(other.template.text)} "
                f"({sites[other]}) reaches another actor's records{when}."
            )
            yield message if (likely and ours) or _likely(as_written) else Doubtful(message)


def _likely(coincidences: list[str] | None) -> bool:
    return coincidences is not None and len(coincidences) <= 1 and ID_SUFFIX not in "".join(coincidences)


@rule("namespace-without-tenant", "warning", "leak", fix="Put the tenant's variable in every namespace.")
def namespace_without_tenant(memory: DeclaredMemory) -> Iterator[str]:
    """A variable named like a tenant (`tenant`, `org`, `customer` and so on) is declared, but a namespace
    omits it, so equal actor ids in two tenants share records."""
    tenants = [name for name in memory.variables if _TENANT_VARIABLE.fullmatch(name)][:5]
    without = [
        place.label for place, template in memory.templates if set(tenants).isdisjoint(template.variables)
    ]
    if tenants and without and not memory.marker.multi_tenant:
        yield (
            f"There is no {{{tenants[0]}}} in the namespace of {listed(without)}, "
            "so equal actor ids in two tenants share records."
        )


@rule(
    "inferred-tenant-key",
    "warning",
    "leak",
    fix="Make it a STRICTLY_CONSISTENT key (`StrictKey`), and send its value with each event.",
)
def inferred_tenant_key(memory: DeclaredMemory) -> Iterator[str]:
    """A key named like a tenant or an owner's id is guessed by the model, so whoever talks can choose it."""
    for label, key in schema_keys(memory):
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^a-zA-Z0-9]", "_", key.name[:128]).lower()
        if key.entry.get("ExtractionType", "LLM_INFERRED") == "LLM_INFERRED" and _OWNER_KEY.fullmatch(words):
            yield f"The model guesses key {label} from the conversation, so a filter on it isolates nobody."
