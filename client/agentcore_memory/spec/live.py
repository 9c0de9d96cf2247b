"""The spec of a live memory, whoever deployed it, from what GetMemory returns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from agentcore_memory.spec.keys import WIRE_TYPES, IndexedKey, InferredKey, NamespaceVariable, StrictKey
from agentcore_memory.spec.marker import Marker
from agentcore_memory.spec.memory import MemorySpec
from agentcore_memory.spec.strategies import (
    Episodic,
    Override,
    SelfManaged,
    Semantic,
    Strategy,
    Summary,
    Unrecognised,
    UserPreference,
)

_Json = Mapping[str, Any]

_KEY_TYPES = {wire: name for name, wire in WIRE_TYPES.items()}
_STRATEGIES: dict[str, type[Semantic | UserPreference | Summary | Episodic]] = {
    "SEMANTIC": Semantic,
    "USER_PREFERENCE": UserPreference,
    "SUMMARIZATION": Summary,
    "SUMMARY": Summary,
    "EPISODIC": Episodic,
}


def from_live(memory: _Json) -> MemorySpec:
    """`memory` is the member of that name in GetMemory's reply."""
    marker, description = Marker.read(memory.get("description"))
    index = {key["key"]: key["type"] for key in memory.get("indexedKeys", ())}
    spec = MemorySpec(
        name=memory["name"],
        description=description,
        event_expiry_days=memory["eventExpiryDuration"],
        strategies=[_strategy(strategy, index) for strategy in memory.get("strategies", ())],
        multi_tenant=marker.multi_tenant,
        shared_namespaces=marker.shared_namespaces,
        namespace_variables=[
            NamespaceVariable(
                entry["key"],
                allowed_values=entry.get("validation", {}).get("allowedValues", ()),
                pattern=entry.get("validation", {}).get("regexPattern"),
            )
            for entry in memory.get("namespaceKeys", ())
        ],
    )
    keys = (IndexedKey(name, _KEY_TYPES.get(kind, "string")) for name, kind in index.items())
    return replace(spec, indexed_keys=[key for key in keys if key not in spec.index])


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
    wire_type = configuration.get("type", "CUSTOM") if live["type"] == "CUSTOM" else live["type"]
    kind = _STRATEGIES.get(wire_type.removesuffix("_OVERRIDE"))
    if kind is None:
        return Unrecognised(**options, type=wire_type)
    for step in kind.steps:
        body = _member(configuration.get(step, {}))
        if "modelId" in body:
            options[step] = Override(model=body["modelId"], prompt=body.get("appendToPrompt", ""))
        if step == "reflection":
            options["reflection_namespace"] = _template(body)
            options["reflection_metadata"] = _schema(body, index)
    return kind(**options)


def _member(union: _Json) -> _Json:
    """The structure inside one or more nested unions."""
    inner = next(iter(union.values()), None)
    return _member(inner) if len(union) == 1 and isinstance(inner, Mapping) else union


def _template(live: _Json) -> str | None:
    return next(iter(live.get("namespaceTemplates") or live.get("namespaces") or ()), None)


def _schema(live: _Json, index: Mapping[str, str]) -> list[InferredKey | StrictKey]:
    return [_key(entry, index) for entry in live.get("memoryRecordSchema", {}).get("metadataSchema", ())]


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
        definition=config.get("definition", name),
        instruction=config.get("llmExtractionInstruction"),
        allowed_values=limits.get("allowedValues", ()),
        max_items=limits.get("maxItems"),
        min_value=limits.get("minValue"),
        max_value=limits.get("maxValue"),
        indexed=name in index,
    )
