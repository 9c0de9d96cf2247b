"""The declaration of one memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

from agentcore_memory.errors import ConfigurationError, InvalidInput
from agentcore_memory.spec.collisions import Site, overlap
from agentcore_memory.spec.ids import (
    ACTOR_LIMIT,
    TENANT_ACTOR_LIMIT,
    TENANT_LIMIT,
    Id,
    IdStyle,
    WireId,
    decode_actor,
    encode_actor,
    encode_tenant,
    styled,
)
from agentcore_memory.spec.keys import IndexedKey, InferredKey, NamespaceVariable, StrictKey
from agentcore_memory.spec.marker import Marker
from agentcore_memory.spec.plain import Plain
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
        """Whether each actor has a namespace of their own in it."""
        return ACTOR in self.template.variables


@dataclass(frozen=True, kw_only=True)
class MemorySpec(Plain):
    """One memory, declared once for the infrastructure, the IAM policies, the checks and the client."""

    name: str
    """A letter, then up to 47 letters, digits and underscores. Changing it replaces the memory."""
    description: str | None = None
    event_expiry_days: int = 30
    """How long conversations are kept, from 3 to 3650 days. Records outlive them."""
    strategies: Sequence[Strategy] = ()
    """With none, the memory keeps events and the records that you write yourself."""
    multi_tenant: bool = False
    """Every actor belongs to a tenant, and equal ids in two tenants are two actors."""
    tenant_shared: bool = False
    """Each tenant has records of its own, which all its actors recall. It needs `multi_tenant`."""
    ids: IdStyle | None = "encoded"
    """With "encoded" any string is an id. With "raw" ids are sent as they are, as other tools send them.

    It is None for a live memory whose description does not say.
    """
    namespace_variables: Sequence[NamespaceVariable] = ()
    """The custom `{variables}` that the strategies' namespaces use."""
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
        self.marker.check(self.description)
        for shared in self.shared_namespaces:
            self._require_apart(shared)

    @property
    def marker(self) -> Marker:
        """The fields that the service has no place for, which travel in the description."""
        return Marker(*(getattr(self, name) for name in Marker._fields))

    @cached_property
    def root(self) -> Template:
        """The subtree that belongs to an actor, whatever the strategies."""
        return self.marker.root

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

    @cached_property
    def records_span_sessions(self) -> bool:
        """Whether what an actor says in one conversation reaches all their others as records."""
        strict = any(isinstance(key, StrictKey) for p in self.placements for key in p.metadata)
        above_session = any(SESSION not in p.template.variables for p in self.placements)
        return above_session and not (strict or self.namespace_variables)

    def actor_id(self, actor: Id, tenant: Id | None = None) -> WireId:
        """The `actorId` that the service sees for an actor."""
        if self.multi_tenant and tenant is None and isinstance(actor, str) and not isinstance(actor, WireId):
            raise InvalidInput("This memory is multi-tenant: pass tenant= with the actor.")
        actor = styled(actor, self.ids, TENANT_ACTOR_LIMIT if self.multi_tenant else ACTOR_LIMIT, "actor id")
        tenant = None if tenant is None else self.tenant_id(tenant)
        return WireId(encode_actor(actor, tenant, multi_tenant=self.multi_tenant))

    def tenant_id(self, tenant: Id) -> WireId:
        """What the service sees of a tenant, ahead of each of its actors' ids."""
        if not self.multi_tenant:
            raise InvalidInput("This memory has no tenants: drop tenant=, or declare multi_tenant=True.")
        return WireId(encode_tenant(styled(tenant, self.ids, TENANT_LIMIT, "tenant")))

    def session_tags(
        self, actor: Id | None, tenant: Id | None, actor_tag: str, tenant_tag: str
    ) -> dict[str, str]:
        """The tags by which IAM confines a role to an actor or a tenant."""
        tags = {} if tenant is None else {tenant_tag: str(self.tenant_id(tenant))}
        if actor is not None:
            wire_id = str(self.actor_id(actor, tenant))
            if self.multi_tenant and "/" in wire_id:
                tags[tenant_tag], _, wire_id = wire_id.partition("/")
            tags[actor_tag] = wire_id
        return tags

    def actor_of(self, wire_id: str) -> tuple[Id, Id | None]:
        """The actor and the tenant that `actor_id` turns into `wire_id`."""
        return decode_actor(wire_id, multi_tenant=self.multi_tenant, style=self.ids)

    def _require_apart(self, shared: str) -> None:
        allowed = {variable.name: variable.allowed_values for variable in self.namespace_variables}
        private = (Site(p.template, p.strategy.name) for p in self.placements if p.private)
        for site in (Site(self.root), *private):
            if overlap(Site(Template(shared)), site.actors_folder, allowed) is not None:
                raise ConfigurationError(
                    f"Shared namespace {shared} overlaps {site.template.text}, so everyone would recall "
                    "actors' own records. Give it a folder of its own, such as /shared/."
                )

    def _place(self, strategy: Extracting) -> Iterator[Placement]:
        text = self.root.text + strategy.folder if strategy.namespace is None else strategy.namespace
        yield Placement(strategy, strategy.kind, Template(text), strategy.metadata)
        if isinstance(strategy, Episodic):
            above = text.partition(f"{{{SESSION}}}")[0].rpartition("/")[0] + "/"
            per_actor = above if f"{{{SESSION}}}" in text and f"{{{ACTOR}}}" in above else text
            chosen = per_actor if strategy.reflection_namespace is None else strategy.reflection_namespace
            yield Placement(strategy, "reflection", Template(chosen), strategy.reflection_metadata)
