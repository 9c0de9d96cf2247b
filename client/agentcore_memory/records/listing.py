"""Which records are an actor's, a tenant's or a namespace's, and listing them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

from agentcore_memory.records.filters import Filters, for_records
from agentcore_memory.records.model import Record, read_record
from agentcore_memory.service.cursors import Page, page_of
from agentcore_memory.service.transport import Transport
from agentcore_memory.service.wire import Json
from agentcore_memory.spec import ids
from agentcore_memory.spec.layout import Area, fewest
from agentcore_memory.spec.ownership import Values
from agentcore_memory.spec.templates import slashed

PAGE = 100


@dataclass(frozen=True)
class Listing:
    """The records in `areas` that pass `keep` and the service's `filters`."""

    transport: Transport
    areas: Sequence[Area]
    keep: Callable[[Record], bool] = lambda record: True
    filters: list[Json] | None = None

    def at(self, areas: Sequence[Area]) -> "Listing":
        """The same, in other areas."""
        return replace(self, areas=areas)

    def __iter__(self) -> Iterator[Record]:
        """Fetched as you go."""
        for area in self.areas:
            records, token = self.fetch(area)
            yield from records
            while token:
                records, token = self.fetch(area, PAGE, token, paced=True)
                yield from records

    def page(self, whose: object, cursor: str | None, size: int) -> Page[Record]:
        """Up to `size` of them. The cursor is good only for the same listing and the same `whose`."""
        scope = "records", self.transport.memory_id, whose, self.areas, self.filters
        return page_of([partial(self.fetch, area) for area in self.areas], scope, cursor, size)

    def fetch(
        self, area: Area, size: int = PAGE, token: str | None = None, *, paced: bool = False
    ) -> tuple[list[Record], str | None]:
        """One request's records, and the token for the next."""
        request = area.parameter | {"metadataFilters": self.filters, "maxResults": size, "nextToken": token}
        listed, token = self.transport.page("ListMemoryRecords", paced=paced, **request)
        layout = self.transport.layout
        records = (read_record(stored, layout) for stored in listed)
        here = (record for record in records if area.yields(record.namespace, self.areas))
        return list(filter(self.keep, here)), token


def of_anyone(
    transport: Transport,
    namespace: str | None,
    subtree: str | None,
    strategy: str | None,
    where: Filters = (),
) -> Listing:
    """The records in a namespace, in a subtree, or of a strategy."""

    def keep(record: Record) -> bool:
        return strategy in (None, record.strategy) and not record.namespace.startswith(ids.LEDGER)

    areas = transport.layout.areas_named(namespace, subtree, strategy)
    return Listing(transport, areas, keep, for_records(where, transport.layout.spec))


def of_tenant(transport: Transport, tenant_id: str, where: Filters = ()) -> Listing:
    """The records of a tenant and of all its actors."""
    layout = transport.layout

    def keep(record: Record) -> bool:
        return layout.tenant_of(record.namespace, record.strategy_id, record.kind) == tenant_id

    return Listing(transport, layout.tenant_areas(tenant_id), keep, for_records(where, layout.spec))


def of_actor(
    transport: Transport,
    values: Values,
    strategy: str | None = None,
    where: Filters = (),
    shared: bool = False,
) -> Listing:
    """The records that are an actor's, and perhaps the `shared` ones that they recall."""
    layout = transport.layout
    owns = cache(partial(layout.owns, values))
    common = layout.shared_areas(values) if shared else []

    def keep(record: Record) -> bool:
        return strategy in (None, record.strategy) and (
            owns(record.namespace, record.strategy_id, record.kind)
            or any(area.covers(Area(slashed(record.namespace), exact=True)) for area in common)
        )

    areas = fewest([*layout.areas(values, strategy), *common])
    return Listing(transport, areas, keep, for_records(where, layout.spec))
