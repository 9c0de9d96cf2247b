"""The declaration of one memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from agentcore_memory.errors import ConfigurationError
from agentcore_memory.spec._plain import Plain
from agentcore_memory.spec.keys import IndexedKey, InferredKey, NamespaceVariable, StrictKey
from agentcore_memory.spec.marker import Marker
from agentcore_memory.spec.strategies import Episodic, Extracting, RecordKind, Strategy
from agentcore_memory.spec.templates import ACTOR, SESSION, Template, slashed


@dataclass(frozen=True)
class Placement:
    """Where a strategy keeps one kind of record."""

    strategy: Extracting
    kind: RecordKind
    template: Template
    metadata: Sequence[InferredKey | StrictKey]

    @property
    def private(self) -> bool:
        return ACTOR in self.template.variables


@dataclass(frozen=True, kw_only=True)
class MemorySpec(Plain):
    """One memory. It drives the infrastructure, the IAM policies, the checks and the client."""

    name: str
    description: str | None = None
    event_expiry_days: int = 30
    strategies: Sequence[Strategy] = ()
    """With none, the memory keeps events and the records that you write yourself."""
    multi_tenant: bool = False
    namespace_variables: Sequence[NamespaceVariable] = ()
    indexed_keys: Sequence[IndexedKey] = ()
    """Keys beyond those in the strategies' `metadata`, which are indexed already."""
    shared_namespaces: Sequence[str] = ()
    """Subtrees of records that you write and every actor, of every tenant, recalls."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("strategies", *get_args(Strategy))
        self._require("namespace_variables", NamespaceVariable)
        self._require("indexed_keys", IndexedKey)
        self._require("shared_namespaces", str)
        object.__setattr__(self, "shared_namespaces", tuple(map(slashed, self.shared_namespaces)))
        Marker(self.multi_tenant, self.shared_namespaces).check(self.description)
        for shared in self.shared_namespaces:
            for template in (self.root, *(p.template for p in self.placements if p.private)):
                private = template.subtree({})
                if private.startswith(shared) or shared.startswith(private):
                    raise ConfigurationError(
                        f"Shared namespace {shared} overlaps {template.text}, so everyone would recall "
                        "actors' own records. Give it a folder of its own, such as /shared/."
                    )

    @property
    def root(self) -> Template:
        """The subtree that belongs to an actor, whatever the strategies."""
        return Template("/tenants/{actorId}/" if self.multi_tenant else "/actors/{actorId}/")

    @cached_property
    def placements(self) -> tuple[Placement, ...]:
        """Every namespace template, with defaults applied."""
        extracting = (s for s in self.strategies if isinstance(s, Extracting))
        return tuple(placement for strategy in extracting for placement in self._place(strategy))

    @cached_property
    def index(self) -> tuple[IndexedKey, ...]:
        """Every indexed key. A name declared with two types appears twice, for the rules to report."""
        declared = (IndexedKey(k.name, k.type) for p in self.placements for k in p.metadata if k.indexed)
        return tuple(dict.fromkeys([*declared, *self.indexed_keys]))

    def _place(self, strategy: Extracting) -> Iterator[Placement]:
        text = self.root.text + strategy.folder if strategy.namespace is None else strategy.namespace
        yield Placement(strategy, strategy.kind, Template(text), strategy.metadata)
        if isinstance(strategy, Episodic):
            above = text.partition(f"{{{SESSION}}}")[0].rpartition("/")[0] + "/"
            per_actor = above if f"{{{SESSION}}}" in text and f"{{{ACTOR}}}" in above else text
            chosen = per_actor if strategy.reflection_namespace is None else strategy.reflection_namespace
            yield Placement(strategy, "reflection", Template(chosen), strategy.reflection_metadata)
