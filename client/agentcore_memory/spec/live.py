"""A live memory, whoever deployed it. This is the one reader of GetMemory's reply."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from agentcore_memory.errors import ConfigurationError
from agentcore_memory.spec.keys import WIRE_TYPES, IndexedKey, InferredKey, NamespaceVariable, StrictKey
from agentcore_memory.spec.marker import Marker
from agentcore_memory.spec.memory import MemorySpec
from agentcore_memory.spec.render import Destination, render, stream_delivery
from agentcore_memory.spec.strategies import (
    AWS_PER_ACTOR,
    BUILT_IN,
    Override,
    SelfManaged,
    Strategy,
    Unrecognised,
)

_Json = Mapping[str, Any]

_KEY_TYPES = {wire: name for name, wire in WIRE_TYPES.items()}
_STRATEGIES = {wire: declared for declared in BUILT_IN.values() for wire in declared.wire_types}


class Stream(NamedTuple):
    """The Kinesis stream that a memory publishes its changes to."""

    arn: str
    full_content: bool


class LiveStrategy(NamedTuple):
    """What the service knows of a strategy beyond its declaration."""

    id: str
    type: str
    """As the service spells it, such as SEMANTIC, SUMMARY_OVERRIDE or SELF_MANAGED."""
    status: str
    created_at: datetime | None
    destination: Destination | None
    """Where a self-managed strategy delivers."""
    metadata_keys: frozenset[str]
    """The service drops any other key from a record that is attributed to the strategy."""


@dataclass(frozen=True, kw_only=True)
class LiveMemory:
    """A memory as the service describes it: its spec, what it is attached to, and its state."""

    reply: _Json = field(repr=False)
    id: str
    arn: str
    status: str
    failure_reason: str | None
    created_at: datetime | None
    managed_by: str | None
    """The ARN of the harness that owns it, if one does."""
    key_arn: str | None
    role_arn: str | None
    stream: Stream | None
    publishes: bool
    """Whether its changes go to `stream`, or to anything else."""
    strategies: Mapping[str, LiveStrategy]
    """By name."""
    key_types: Mapping[str, str]
    """The type of each indexed key, as the service spells it."""

    @classmethod
    def parse(cls, memory: _Json) -> "LiveMemory":
        """`memory` is the member of that name in GetMemory's reply."""
        return cls(
            reply=memory,
            id=memory["id"],
            arn=memory["arn"],
            status=memory["status"],
            failure_reason=memory.get("failureReason"),
            created_at=memory.get("createdAt"),
            managed_by=memory.get("managedByResourceArn"),
            key_arn=memory.get("encryptionKeyArn"),
            role_arn=memory.get("memoryExecutionRoleArn"),
            stream=next(
                (_stream(each["kinesis"]) for each in _deliveries(memory) if "kinesis" in each), None
            ),
            publishes=bool(_deliveries(memory)),
            strategies={each["name"]: _state(each) for each in memory.get("strategies", ())},
            key_types=_key_types(memory),
        )

    @cached_property
    def spec(self) -> MemorySpec:
        """Its declaration. This raises if no spec may say what the memory does, but the rest still holds."""
        return from_live(self.reply)

    @cached_property
    def omitted(self) -> tuple[str, ...]:
        """A sentence for each part that is newer than this package, which it therefore cannot declare."""
        return tuple(_omitted(self.reply, self.spec))

    def strategy(self, name: str) -> LiveStrategy:
        """One of `strategies`, which must exist."""
        if name not in self.strategies:
            raise ConfigurationError(f"Memory {self.id} has no strategy {name!r}: deploy it first.")
        return self.strategies[name]

    @property
    def declarable(self) -> MemorySpec:
        """The spec without the strategies of unknown type."""
        known = [strategy for strategy in self.spec.strategies if not isinstance(strategy, Unrecognised)]
        return _indexing(replace(self.spec, strategies=known, indexed_keys=()), self.spec.index)

    def properties(self, spec: MemorySpec | None = None) -> dict[str, Any]:
        """The memory as CloudFormation would declare it, but for its tags and what is `omitted`.

        `spec` stands in for its own.
        """
        destinations = {name: each.destination for name, each in self.strategies.items() if each.destination}
        properties = render(spec or self.declarable, destinations)
        if self.key_arn:
            properties["EncryptionKeyArn"] = self.key_arn
        if self.role_arn:
            properties["MemoryExecutionRoleArn"] = self.role_arn
        if self.stream:
            delivery = stream_delivery(self.stream.arn, full_content=self.stream.full_content)
            properties["StreamDeliveryResources"] = delivery
        return properties


def from_live(memory: _Json) -> MemorySpec:
    """The spec alone. `memory` is the member of that name in GetMemory's reply."""
    marker, description = Marker.read(memory.get("description"))
    index = _key_types(memory)
    spec = MemorySpec(
        name=memory["name"],
        description=description,
        event_expiry_days=memory["eventExpiryDuration"],
        strategies=[_strategy(strategy, index) for strategy in memory.get("strategies", ())],
        **marker._asdict(),
        namespace_variables=[
            NamespaceVariable(
                entry["key"],
                allowed_values=entry.get("validation", {}).get("allowedValues", ()),
                pattern=entry.get("validation", {}).get("regexPattern"),
            )
            for entry in memory.get("namespaceKeys", ())
        ],
    )
    keys = [IndexedKey(name, _KEY_TYPES.get(kind, "string")) for name, kind in index.items()]
    return _indexing(spec, keys)


def _indexing(spec: MemorySpec, keys: Iterable[IndexedKey]) -> MemorySpec:
    """The spec with whichever of `keys` its strategies do not index already."""
    return replace(spec, indexed_keys=[key for key in keys if key not in spec.index])


def _key_types(memory: _Json) -> dict[str, str]:
    return {key["key"]: key["type"] for key in memory.get("indexedKeys", ())}


def _deliveries(memory: _Json) -> list[_Json]:
    return list(memory.get("streamDeliveryResources", {}).get("resources", ()))


def _stream(kinesis: _Json) -> Stream:
    return Stream(
        kinesis["dataStreamArn"], kinesis["contentConfigurations"][0].get("level") == "FULL_CONTENT"
    )


def _state(live: _Json) -> LiveStrategy:
    target = live.get("configuration", {}).get("selfManagedConfiguration", {}).get("invocationConfiguration")
    destination = Destination(target["topicArn"], target["payloadDeliveryBucketName"]) if target else None
    status = live.get("status", "ACTIVE")
    keys = frozenset(entry["key"] for entry in _schema_entries(live))
    return LiveStrategy(live["strategyId"], _type(live), status, live.get("createdAt"), destination, keys)


def _omitted(memory: _Json, spec: MemorySpec) -> Iterator[str]:
    for strategy in spec.strategies:
        if isinstance(strategy, Unrecognised):
            yield f"Strategy {strategy.name!r} has a type that this version does not know: {strategy.type}."
    for name, kind in _key_types(memory).items():
        if kind not in _KEY_TYPES:
            yield f"Indexed key {name!r} has a type that this version does not know: {kind}."
    if any("kinesis" not in delivery for delivery in _deliveries(memory)):
        yield "The memory streams to something that this version does not know."


def _type(live: _Json) -> str:
    return str(
        live.get("configuration", {}).get("type", "CUSTOM") if live["type"] == "CUSTOM" else live["type"]
    )


def _strategy(live: _Json, index: Mapping[str, str]) -> Strategy:
    named = {"name": live["name"], "description": live.get("description")}
    configuration = live.get("configuration", {})
    if managed := configuration.get("selfManagedConfiguration"):
        triggers = {k: v for trigger in managed["triggerConditions"] for k, v in _member(trigger).items()}
        return SelfManaged(
            **named,
            after_messages=triggers.get("messageCount"),
            after_tokens=triggers.get("tokenCount"),
            after_idle_seconds=triggers.get("idleSessionTimeout"),
            context_window=managed.get("historicalContextWindowSize"),
        )
    options: dict[str, Any] = named | {
        "namespace": _template(live),
        "ttl_days": live.get("recordExpiryDurationDays"),
        "metadata": _schema(live, index),
    }
    kind = _STRATEGIES.get(_type(live))
    if kind is None:
        return Unrecognised(**options, type=_type(live))
    options["namespace"] = _template(live) or kind.aws_namespace
    for step in kind.steps:
        body = _member(configuration.get(step, {}))
        if "modelId" in body:
            options[step] = Override(model=body["modelId"], prompt=body.get("appendToPrompt", ""))
        if step == "reflection":
            by_default = AWS_PER_ACTOR if options["namespace"].startswith(AWS_PER_ACTOR) else None
            options["reflection_namespace"] = _template(body) or by_default
            options["reflection_metadata"] = _schema(body, index)
    return kind(**options)


def _member(union: _Json) -> _Json:
    """The structure inside one or more nested unions."""
    inner = next(iter(union.values()), None)
    return _member(inner) if len(union) == 1 and isinstance(inner, Mapping) else union


def _template(live: _Json) -> str | None:
    return next(iter(live.get("namespaceTemplates") or live.get("namespaces") or ()), None)


def _schema(live: _Json, index: Mapping[str, str]) -> list[InferredKey | StrictKey]:
    return [_key(entry, index) for entry in _schema_entries(live)]


def _schema_entries(live: _Json) -> list[_Json]:
    return list(live.get("memoryRecordSchema", {}).get("metadataSchema", ()))


def _key(entry: _Json, index: Mapping[str, str]) -> InferredKey | StrictKey:
    name = entry["key"]
    if entry.get("extractionType") == "STRICTLY_CONSISTENT":
        return StrictKey(name)
    kind = _KEY_TYPES.get(entry.get("type", index.get(name)), "string")
    config = entry.get("extractionConfig", {}).get("llmExtractionConfig", {})
    wanted = {"string": "stringValidation", "string_list": "stringListValidation"}.get(kind)
    limits = config.get("validation", {}).get(wanted or "numberValidation", {})
    return InferredKey(
        name,
        kind,
        definition=config.get("definition"),
        instruction=config.get("llmExtractionInstruction"),
        allowed_values=limits.get("allowedValues", ()),
        max_items=limits.get("maxItems"),
        min_value=limits.get("minValue"),
        max_value=limits.get("maxValue"),
        indexed=name in index,
    )
