"""Whatever lets one actor's or tenant's records reach another."""

import re
from collections.abc import Iterator
from itertools import combinations

from agentcore_memory.spec.templates import ACTOR, SESSION, STRATEGY, Template, slashed
from agentcore_memory_checks.findings import Doubtful, RuleSet
from agentcore_memory_checks.memory import SELF_MANAGED, Memory
from agentcore_memory_checks.rules.keys import schema_keys
from agentcore_memory_checks.rules.strategies import MAX_STRATEGIES
from agentcore_memory_checks.values import dig, fixed_part, known, quoted, sequence, text

rule: RuleSet[Memory] = RuleSet("Leaks")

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
)
def shared_namespace(memory: Memory) -> Iterator[str]:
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
    for place in memory.places:
        fixed = fixed_part(place.namespace)
        if fixed.strip("/") and f"{{{ACTOR}}}" not in fixed:
            yield Doubtful(
                f"The namespace {quoted(place.namespace)} of {place.label} has no {{actorId}} unless "
                "the deploy supplies one, so actors recall what was learnt from each other."
            )


@rule("ambiguous-namespace", "error", "leak", fix="Put a slash between the variables.")
def ambiguous_namespace(memory: Memory) -> Iterator[str]:
    """The actor or tenant shares a path segment with another variable: in `{tenant}-{actorId}`, `a-b` with
    `c` meets `a` with `b-c`."""
    for place, template in memory.templates:
        for segment in template.text.split("/"):
            names = {name for name in Template(segment).variables if name != STRATEGY}
            if len(names) > 1 and (ACTOR in names or any(map(_TENANT_VARIABLE.fullmatch, names))):
                yield f"In the namespace of {place.label}, different ids can fill {quoted(segment)} alike."


def segments(template: Template) -> list[str]:
    return [segment for segment in slashed(template.text).split("/") if segment]


def _can_be(segment: str, literal: str, memory: Memory) -> bool:
    names = Template(segment).variables
    if len(names) == 1:
        allowed = dig(memory.variables.get(names[0]), "Validation", "AllowedValues")
        if sequence(allowed) and known(allowed):
            return any(segment.replace(f"{{{names[0]}}}", text(value) or "") == literal for value in allowed)
    before, after = _affixes(segment)
    return literal.startswith(before) and literal.endswith(after) and len(literal) > len(before + after)


def _affixes(segment: str) -> tuple[str, str]:
    return segment.partition("{")[0], segment.rpartition("}")[2]


def _collision(ours: list[str], theirs: list[str], memory: Memory) -> list[str] | None:
    """What it takes for one namespace to lie within the other for a different actor; None if it cannot."""
    needs = []
    for one, other in zip(ours, theirs, strict=False):
        if one == other and f"{{{ACTOR}}}" in one:
            return None
        if "{" not in one:
            one, other = other, one
        if "{" not in one:
            if one != other:
                return None
        elif "{" not in other:
            if not _can_be(one, other, memory):
                return None
            needs.append(f"{one} is {quoted(other)}")
        else:
            starts, ends = (
                sorted(pair, key=len) for pair in zip(_affixes(one), _affixes(other), strict=True)
            )
            if not (starts[1].startswith(starts[0]) and ends[1].endswith(ends[0])):
                return None
            if one != other:
                needs.append(f"{one} equals {other}")
    return needs


@rule(
    "overlapping-namespaces",
    "error",
    "leak",
    fix="Start both with the same path down to {actorId}, or with different fixed folders.",
)
def overlapping_namespaces(memory: Memory) -> Iterator[str]:
    """One actor's namespace can equal or contain another's: with `/users/{actorId}/` and
    `/users/prefs/{actorId}/`, the actor `prefs` reads everyone. A warning if it takes two coincidences."""
    paths = [
        (strategy, place.label, place.template)
        for strategy in memory.strategies[:MAX_STRATEGIES]
        for place in strategy.places
        if place.template and strategy.kind != SELF_MANAGED
    ]
    shared = [(None, "the shared records", Template(path)) for path in memory.marker.shared_namespaces[:100]]
    for pair in combinations([*paths, *shared], 2):
        (first, first_label, one), (second, second_label, other) = pair
        if first is second or ACTOR not in one.variables + other.variables:
            continue
        ours, theirs = (
            segments(
                Template(template.fill({STRATEGY: f"<id of strategy {owner.position + 1}>" if owner else ""}))
            )
            for owner, _, template in pair
        )
        needs = _collision(ours, theirs, memory)
        if needs is not None:
            message = (
                f"A search of {quoted(one.text)} ({first_label}) or {quoted(other.text)} ({second_label}) "
                f"reaches another actor's records{' when ' if needs else ''}{' and '.join(needs)}."
            )
            unlikely = len(needs) > 1 or any("<id of" in need for need in needs)
            yield Doubtful(message) if unlikely else message


@rule("namespace-without-tenant", "warning", "leak", fix="Put the tenant's variable in every namespace.")
def namespace_without_tenant(memory: Memory) -> Iterator[str]:
    """A variable named like a tenant (`tenant`, `org`, `customer` and so on) is declared, but a namespace
    omits it, so equal actor ids in two tenants share records."""
    tenants = [name for name in memory.variables if _TENANT_VARIABLE.fullmatch(name)][:5]
    if memory.marker.multi_tenant:
        return
    for place, template in memory.templates:
        if tenants and not set(tenants) & set(template.variables):
            yield (
                f"The namespace {quoted(template.text)} of {place.label} has no {{{tenants[0]}}}, "
                "so equal actor ids in two tenants share its records."
            )


@rule(
    "inferred-tenant-key",
    "warning",
    "leak",
    fix="Make it a STRICTLY_CONSISTENT key (`StrictKey`), and send its value with each event.",
)
def inferred_tenant_key(memory: Memory) -> Iterator[str]:
    """A key named like a tenant or an owner's id is guessed by the model, so whoever talks can choose it."""
    for label, key in schema_keys(memory):
        words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^a-zA-Z0-9]", "_", key.name[:128]).lower()
        if key.entry.get("ExtractionType", "LLM_INFERRED") == "LLM_INFERRED" and _OWNER_KEY.fullmatch(words):
            yield f"The model guesses key {label} from the conversation, so a filter on it isolates nobody."
