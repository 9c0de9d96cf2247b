"""What a live memory holds, in the terms of a cost estimate."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from agentcore_memory import Memory, SelfManaged
from agentcore_memory.records.listing import PAGE
from agentcore_memory.spec import ids
from agentcore_memory.spec.layout import Layout, fewest
from agentcore_memory.spec.templates import ACTOR
from agentcore_memory_cli.census import Census, Population
from agentcore_memory_cli.cost import Load, estimate


@dataclass(frozen=True)
class TenantShare:
    """One tenant's part of a memory."""

    tenant: ids.Id | None
    """None for what is no tenant's."""
    actors: int
    records: int
    """Its actors', and those that it shares among them."""
    storage_usd: float
    """For those records, each month."""


@dataclass(frozen=True)
class Inventory:
    """What `take_inventory` counted."""

    load: Load
    """The memory's actors, records and settings, with no turns."""
    tenants: list[TenantShare]
    """The largest first. Empty for a memory without tenants."""


def take_inventory(
    memory: Memory, tenant: ids.Id | None = None, *, prices: Mapping[str, float] | None = None
) -> Inventory:
    """Read every record of a memory, or of one tenant."""
    spec, population = memory.spec, Census(memory, tenant).take()
    overridden = {s.name for s in spec.strategies if isinstance(s, SelfManaged) or s.overrides}
    records: Counter[str | None] = Counter()
    cheaper: Counter[str | None] = Counter()
    for holding, number in population.records.items():
        records[holding.tenant_id] += number
        cheaper[holding.tenant_id] += number if holding.strategy in overridden else 0
    load = Load(
        users=max(len(population.actors), 1),
        turns=0,
        retention_days=spec.event_expiry_days,
        fresh=spec.records_span_sessions,
        searches_per_turn=_searches(memory.transport.layout, population),
        records=records.total(),
        override=bool(overridden) and len(overridden) == len(spec.strategies),
        override_records=cheaper.total(),
    )
    if not spec.multi_tenant:
        return Inventory(load, [])
    actors = Counter(ids.tenant_in(actor.wire_id) for actor in population.actors)

    def share(tenant_id: str | None) -> TenantShare:
        own = replace(load, records=records[tenant_id], override_records=cheaper[tenant_id])
        name = None if tenant_id is None else ids.read_styled(tenant_id, spec.ids, ids.TENANT_LIMIT)
        return TenantShare(
            name, actors[tenant_id], records[tenant_id], estimate(own, prices=prices).total_usd
        )

    shares = map(share, records.keys() | actors.keys())
    return Inventory(load, sorted(shares, key=lambda each: (-each.records, str(each.tenant))))


def _searches(layout: Layout, population: Population) -> float:
    """One for each area that an actor recalls, and one more where strategies compete for a full page."""
    anyone = {ACTOR: "tenant/actor" if layout.spec.multi_tenant else "actor"}
    areas = fewest([*layout.areas(anyone), *layout.shared_areas(anyone)])
    by_actor: Counter[str | None] = Counter()
    for holding, number in population.records.items():
        by_actor[holding.actor_id] += number
    large = sum(by_actor[actor.wire_id] >= PAGE for actor in population.actors)
    competing = sum(home.private for home in layout.homes) > 1
    return len(areas) + (large / len(population.actors) if large and competing else 0)
