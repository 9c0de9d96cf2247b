"""Who has data in a memory. ListActors alone misses the actors who have only records."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from agentcore_memory import Actor, Memory, Record
from agentcore_memory.records.filters import Filters
from agentcore_memory.records.listing import PAGE
from agentcore_memory.records.search import ranked
from agentcore_memory.service import threads
from agentcore_memory.spec import ids

__all__ = ["Census", "Holding", "Population"]


class Holding(NamedTuple):
    """Whose some records are, by wire ids, and which strategy they are under."""

    tenant_id: str | None
    actor_id: str | None
    strategy: str | None


class Population(NamedTuple):
    """What `Census.take` found."""

    actors: list[Actor]
    """Everyone who has records, or has ever had events."""
    records: Counter[Holding]


class Census:
    """A whole memory, or one tenant of it."""

    def __init__(self, memory: Memory, tenant: ids.Id | None = None) -> None:
        self._memory, self._layout = memory, memory.transport.layout
        self._tenant = None if tenant is None else memory.tenant(tenant)

    def records(self, *, strategy: str | None = None, where: Filters = ()) -> Iterator[Record]:
        """Every record, fetched as you go."""
        if self._tenant is None:
            return self._memory.records(subtree="/", strategy=strategy, where=where)
        self._layout.named(strategy)
        return (record for record in self._tenant.records(where=where) if strategy in (None, record.strategy))

    def search(self, query: str, top_k: int = 10, **options: Any) -> tuple[list[Record], bool]:
        """The best matches, and whether other tenants' records may have crowded some out.

        `options` are those of `Memory.search`.
        """
        if self._tenant is None:
            return self._memory.search(query, subtree="/", top_k=top_k, **options), False
        tenant_id = self._tenant.wire_id
        areas = self._layout.tenant_areas(tenant_id)
        pages = threads.each(
            lambda a: self._memory.search(query, subtree=a.path, top_k=PAGE, **options), areas
        )
        hits = ranked(hit for page in pages for hit in page if self._tenant_of(hit) == tenant_id)[:top_k]
        return hits, len(hits) < top_k and any(len(page) == PAGE for page in pages)

    def take(self) -> Population:
        """Read every record, to find the actors and count what each has."""
        listed = threads.start(lambda: {a.wire_id for a in (self._tenant or self._memory).actors()})
        records = Counter(Holding(self._tenant_of(r), self._owner_of(r), r.strategy) for r in self.records())
        owners = {holding.actor_id for holding in records if holding.actor_id}
        named = map(self._memory.spec.actor_of, sorted(owners | listed.result()))
        return Population([self._memory.actor(actor, tenant=tenant) for actor, tenant in named], records)

    def _owner_of(self, record: Record) -> str | None:
        return self._layout.owner(record.namespace, record.strategy_id, record.kind)

    def _tenant_of(self, record: Record) -> str | None:
        return self._layout.tenant_of(record.namespace, record.strategy_id, record.kind)
