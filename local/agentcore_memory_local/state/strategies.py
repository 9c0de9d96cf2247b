"""A memory's strategies: kept as they were sent to CreateMemory, and described as GetMemory does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from agentcore_memory_local.errors import invalid
from agentcore_memory_local.state.engine import Engine
from agentcore_memory_local.wire import Json, only, present

_PER_ACTOR = "/strategies/{memoryStrategyId}/actors/{actorId}/"
_PER_SESSION = _PER_ACTOR + "sessions/{sessionId}/"
_STEPS = ("extraction", "consolidation", "reflection")
_DEFAULT_CONTEXT_WINDOW = 4
_DEFAULT_TRIGGERS = {
    "messageBasedTrigger": {"messageCount": 6},
    "tokenBasedTrigger": {"tokenCount": 5000},
    "timeBasedTrigger": {"idleSessionTimeout": 20},
}


class _Family(NamedTuple):
    type: str
    override_type: str
    kind: str
    default_namespace: str


_FAMILIES = {
    "semantic": _Family("SEMANTIC", "SEMANTIC_OVERRIDE", "fact", _PER_ACTOR),
    "userPreference": _Family("USER_PREFERENCE", "USER_PREFERENCE_OVERRIDE", "preference", _PER_ACTOR),
    "summary": _Family("SUMMARIZATION", "SUMMARY_OVERRIDE", "summary", _PER_SESSION),
    "episodic": _Family("EPISODIC", "EPISODIC_OVERRIDE", "episode", _PER_SESSION),
    "selfManaged": _Family("CUSTOM", "SELF_MANAGED", "other", _PER_ACTOR),
}


def member_for(type: str) -> str:
    """The property that declares a strategy of this type in a template, such as `SemanticMemoryStrategy`."""
    name = {family.type: name for name, family in _FAMILIES.items()}[type]
    return f"{name[0].upper()}{name[1:]}MemoryStrategy"


class RecordOutput(NamedTuple):
    """One kind of record that a strategy writes."""

    kind: str
    template: str
    schema: list[Json]


@dataclass(frozen=True)
class Strategy:
    id: str
    definition: Json
    """A member of CreateMemory's `memoryStrategies`."""
    created_at: float
    updated_at: float
    active_at: float

    @classmethod
    def new(cls, definition: Json, engine: Engine, delay: float) -> "Strategy":
        body, now = only(definition)[1], engine.clock.now()
        if "customMemoryStrategy" in definition and "configuration" not in body:
            raise invalid(f"Custom strategy {body['name']} needs a configuration.")
        return cls(engine.new_id(body["name"]), definition, now, now, now + delay)

    @property
    def body(self) -> Json:
        return dict(only(self.definition)[1])

    @property
    def name(self) -> str:
        return str(self.body["name"])

    @property
    def custom(self) -> bool:
        return "customMemoryStrategy" in self.definition

    @property
    def family(self) -> str:
        member = only(self.body["configuration"] if self.custom else self.definition)[0]
        return member.removesuffix("MemoryStrategy").removesuffix("Override").removesuffix("Configuration")

    @property
    def type(self) -> str:
        return "CUSTOM" if self.custom else _FAMILIES[self.family].type

    @property
    def ttl_days(self) -> int | None:
        days: int | None = self.body.get("recordExpirySpecification", {}).get("recordExpiryDurationDays")
        return days

    @property
    def self_managed(self) -> Json | None:
        """The self-managed configuration, with its defaults."""
        if self.family != "selfManaged":
            return None
        triggers = self._settings.get("triggerConditions") or [{k: v} for k, v in _DEFAULT_TRIGGERS.items()]
        conditions = [{name: _DEFAULT_TRIGGERS[name] | value} for name, value in map(only, triggers)]
        defaults = {"historicalContextWindowSize": _DEFAULT_CONTEXT_WINDOW}
        return defaults | self._settings | {"triggerConditions": conditions}

    @property
    def model_ids(self) -> list[str]:
        return [self._settings[step]["modelId"] for step in _STEPS if step in self._settings]

    def outputs(self) -> Iterator[RecordOutput]:
        family = _FAMILIES[self.family]
        yield _output(family.kind, self.body, family.default_namespace)
        if self.family == "episodic":
            yield _output("reflection", self._reflection, _PER_ACTOR)

    def describe(self, now: float) -> Json:
        return present(
            strategyId=self.id,
            name=self.name,
            description=self.body.get("description"),
            type=self.type,
            configuration=self._describe_configuration() or None,
            **_describe_namespaces(self.body, _FAMILIES[self.family].default_namespace),
            recordExpiryDurationDays=self.ttl_days,
            status="ACTIVE" if self.active_at <= now else "CREATING",
            createdAt=self.created_at,
            updatedAt=self.updated_at,
        )

    def modified(self, change: Json, now: float) -> "Strategy":
        """The strategy after one of UpdateMemory's `modifyMemoryStrategies`."""
        plain = {k: v for k, v in change.items() if k not in ("memoryStrategyId", "configuration")}
        body = _overlay(self.body, plain)
        if "action" in body.get("recordExpirySpecification", {}):
            del body["recordExpirySpecification"]
        settings = self._settings
        for step, value in change.get("configuration", {}).items():
            if step == "selfManagedConfiguration" and self.self_managed:
                target = settings["invocationConfiguration"] | value.get("invocationConfiguration", {})
                settings = settings | value | {"invocationConfiguration": target}
            elif "episodicReflectionConfiguration" in value and self.type == "EPISODIC":
                body["reflectionConfiguration"] = _overlay(self._reflection, only(value)[1])
            elif self.custom and (override := value.get(_wrapper(step), {}).get(self._member(step))):
                settings = settings | {step: _overlay(settings.get(step, {}), override)}
            else:
                raise invalid(f"This {step} configuration does not fit the type of strategy {self.id}.")
        if self.custom:
            body["configuration"] = {only(body["configuration"])[0]: settings}
        return replace(self, definition={only(self.definition)[0]: body}, updated_at=now)

    @property
    def _settings(self) -> Json:
        return dict(only(self.body["configuration"])[1]) if self.custom else {}

    @property
    def _reflection(self) -> Json:
        return dict(self._settings.get("reflection") or self.body.get("reflectionConfiguration", {}))

    def _member(self, step: str) -> str:
        return f"{self.family}{step.title()}Override"

    def _describe_configuration(self) -> Json:
        described: Json = {"type": _FAMILIES[self.family].override_type} if self.custom else {}
        if self.self_managed:
            return described | {"selfManagedConfiguration": self.self_managed}
        steps = self._settings
        if self.family == "episodic":
            namespaces = _describe_namespaces(self._reflection, _PER_ACTOR)
            if "reflection" in steps:
                steps["reflection"] = steps["reflection"] | namespaces
            else:
                described["reflection"] = {"episodicReflectionConfiguration": namespaces}
        return described | {step: {_wrapper(step): {self._member(step): v}} for step, v in steps.items()}


def _wrapper(step: str) -> str:
    return f"custom{step[0].upper()}{step[1:]}Configuration"


def _overlay(old: Json, new: Json) -> Json:
    spellings = {"namespaces", "namespaceTemplates"}
    replaced = spellings if spellings & new.keys() else set()
    return {name: value for name, value in old.items() if name not in replaced} | new


def _templates(config: Json, default: str) -> list[str]:
    return list(config.get("namespaceTemplates") or config.get("namespaces") or [default])


def _output(kind: str, config: Json, default: str) -> RecordOutput:
    schema = config.get("memoryRecordSchema", {}).get("metadataSchema", [])
    return RecordOutput(kind, _templates(config, default)[0], schema)


def _describe_namespaces(config: Json, default: str) -> Json:
    templates = _templates(config, default)
    schema = config.get("memoryRecordSchema")
    return present(namespaces=templates, namespaceTemplates=templates, memoryRecordSchema=schema)
