"""A memory's properties, arranged for the rules. Anything may be missing, malformed or unknown."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from agentcore_memory.spec.marker import Marker
from agentcore_memory.spec.templates import Template
from agentcore_memory_checks.control_model import control_shape
from agentcore_memory_checks.shapes import Violation, violations
from agentcore_memory_checks.values import Json, Unknown, dig, known, mapping, quoted, sequence, text

KINDS = ("Semantic", "UserPreference", "Summary", "Episodic")
SELF_MANAGED = "SelfManaged"
ACTOR_DEFAULT = "/strategies/{memoryStrategyId}/actors/{actorId}/"
SESSION_DEFAULT = ACTOR_DEFAULT + "sessions/{sessionId}/"

_BUILT_IN = {f"{kind}MemoryStrategy": kind for kind in KINDS}
_CUSTOM = {f"{kind}Override": kind for kind in KINDS} | {"SelfManagedConfiguration": SELF_MANAGED}
_LONGEST_NAMESPACE = 512


@dataclass(frozen=True)
class Key:
    """An entry of a metadata schema."""

    name: str
    entry: Json

    @property
    def strict(self) -> bool:
        return self.entry.get("ExtractionType") == "STRICTLY_CONSISTENT"

    @property
    def type(self) -> str | None:
        return text(self.entry.get("Type"))


@dataclass(frozen=True)
class Place:
    """Where a strategy keeps its records, or its reflections, and with which metadata."""

    label: str
    body: Any
    default: str | None

    @property
    def declared(self) -> Any:
        """The list of namespaces, under its present or its legacy name."""
        return dig(self.body, "NamespaceTemplates") or dig(self.body, "Namespaces")

    @property
    def namespace(self) -> Any:
        declared = self.declared or self.default
        return declared[0] if isinstance(declared, list) else declared

    @cached_property
    def template(self) -> Template | None:
        namespace = self.namespace
        usable = isinstance(namespace, str) and len(namespace) <= _LONGEST_NAMESPACE
        return Template(namespace) if usable else None

    @property
    def schema(self) -> Any:
        return dig(self.body, "MemoryRecordSchema", "MetadataSchema")

    @cached_property
    def keys(self) -> list[Key]:
        return [Key(name, entry) for name, entry in named(self.schema)]


@dataclass(frozen=True)
class Strategy:
    member: str
    """Its member of the union, such as `SemanticMemoryStrategy`."""
    body: Json
    position: int

    @property
    def name(self) -> str | None:
        return text(self.body.get("Name"))

    @property
    def label(self) -> str:
        return f"strategy {quoted(self.name)}" if self.name else f"strategy number {self.position + 1}"

    @property
    def custom(self) -> bool:
        return self.member == "CustomMemoryStrategy"

    @cached_property
    def _configured(self) -> tuple[str | None, Any]:
        chosen = [item for item in mapping(self.body.get("Configuration")).items() if item[0] in _CUSTOM]
        return (_CUSTOM[chosen[0][0]], chosen[0][1]) if len(chosen) == 1 else (None, None)

    @property
    def kind(self) -> str | None:
        """One of `KINDS`, overridden or not, or `SELF_MANAGED`."""
        return self._configured[0] if self.custom else _BUILT_IN.get(self.member)

    @property
    def settings(self) -> Any:
        """A custom strategy's override or self-managed configuration."""
        return self._configured[1]

    @property
    def ttl(self) -> Any:
        return dig(self.body, "RecordExpirySpecification", "RecordExpiryDurationDays")

    @cached_property
    def places(self) -> list[Place]:
        """Its records' place, then its reflections' if it has any."""
        defaults = dict(zip(KINDS, [ACTOR_DEFAULT] * 2 + [SESSION_DEFAULT] * 2, strict=True))
        places = [Place(self.label, self.body, defaults.get(self.kind or ""))]
        if self.kind == "Episodic":
            body = (
                dig(self.settings, "Reflection") if self.custom else self.body.get("ReflectionConfiguration")
            )
            places.append(Place(f"the reflections of {self.label}", body, ACTOR_DEFAULT))
        return places


@dataclass(frozen=True)
class Memory:
    properties: Json

    @cached_property
    def strategies(self) -> list[Strategy]:
        return [
            Strategy(member, body, position)
            for position, union in enumerate(sequence(self.properties.get("MemoryStrategies")))
            for member, body in mapping(union).items()
            if isinstance(body, dict)
        ]

    @cached_property
    def all_strategies_known(self) -> bool:
        """False when an intrinsic function may hide a strategy, or its name."""
        declared = self.properties.get("MemoryStrategies")
        bodies = (body for union in sequence(declared) for body in mapping(union).values())
        hiding = [declared, *sequence(declared), *(dig(body, "Name") for body in bodies)]
        return not any(isinstance(value, Unknown) for value in hiding)

    @cached_property
    def places(self) -> list[Place]:
        return [place for strategy in self.strategies for place in strategy.places]

    @cached_property
    def templates(self) -> list[tuple[Place, Template]]:
        """Each namespace that AWS writes to and that is known."""
        extracting = (p for s in self.strategies if s.kind != SELF_MANAGED for p in s.places)
        return [(place, place.template) for place in extracting if place.template]

    @cached_property
    def index(self) -> dict[str, str | None]:
        """The type of each indexed key."""
        return {name: text(entry.get("Type")) for name, entry in named(self.properties.get("IndexedKeys"))}

    @cached_property
    def variables(self) -> dict[str, Json]:
        return dict(named(self.properties.get("NamespaceKeys")))

    def all_keys_known(self, member: str) -> bool:
        """Whether every name in `IndexedKeys` or `NamespaceKeys` is known."""
        declared = self.properties.get(member)
        return known([dig(entry, "Key") for entry in declared] if isinstance(declared, list) else declared)

    @cached_property
    def marker(self) -> Marker:
        description = self.properties.get("Description")
        return Marker.read(description.text if isinstance(description, Unknown) else text(description))[0]

    @cached_property
    def violations(self) -> list[Violation]:
        return violations(self.properties, control_shape("CreateMemoryInput"), cloudformation=True)

    @property
    def role_users(self) -> list[str]:
        """What the service does through the execution role."""
        users = [strategy.label for strategy in self.strategies if strategy.custom and strategy.kind]
        streams = sequence(dig(self.properties, "StreamDeliveryResources", "Resources"))
        return users + ["streaming" for stream in streams[:1] if isinstance(stream, dict)]


def named(entries: Any) -> Iterator[tuple[str, Json]]:
    """The entries of a list that have a known `Key`, each with it."""
    for entry in sequence(entries):
        if (name := text(mapping(entry).get("Key"))) is not None:
            yield name, entry
