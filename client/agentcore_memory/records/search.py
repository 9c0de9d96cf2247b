"""Listing and searching records, for a namespace or for an actor."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, product
from typing import NamedTuple

from agentcore_memory import arguments
from agentcore_memory.errors import InvalidInput
from agentcore_memory.records.filters import Filters, for_records
from agentcore_memory.records.model import Record, read_record
from agentcore_memory.service import threads
from agentcore_memory.service.cursors import Page, page_of
from agentcore_memory.service.transport import Transport
from agentcore_memory.service.wire import Json
from agentcore_memory.spec import ids
from agentcore_memory.spec.layout import Area, fewest
from agentcore_memory.spec.ownership import Values
from agentcore_memory.spec.templates import slashed

PAGE = 100
QUERY_LIMIT = 100_000

_QUERY_PART = 10_000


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
                records, token = self.fetch(area, PAGE, token)
                yield from records

    def page(self, whose: object, cursor: str | None, size: int) -> Page[Record]:
        """Up to `size` of them. The cursor is good only for the same listing and the same `whose`."""
        scope = "records", self.transport.memory_id, whose, self.areas, self.filters
        return page_of([partial(self.fetch, area) for area in self.areas], scope, cursor, size)

    def fetch(
        self, area: Area, size: int = PAGE, token: str | None = None
    ) -> tuple[list[Record], str | None]:
        """One request's records, and the token for the next."""
        request = area.parameter | {"metadataFilters": self.filters, "maxResults": size, "nextToken": token}
        listed, token = self.transport.page("ListMemoryRecords", **request)
        layout = self.transport.layout
        records = (read_record(stored, layout) for stored in listed)
        return [
            each for each in records if area.yields(each.namespace, self.areas) and self.keep(each)
        ], token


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
    owns, common = cache(partial(layout.owns, values)), layout.shared_areas(values) if shared else []

    def keep(record: Record) -> bool:
        return strategy in (None, record.strategy) and (
            owns(record.namespace, record.strategy_id, record.kind)
            or any(area.covers(Area(slashed(record.namespace), exact=True)) for area in common)
        )

    areas = fewest([*layout.areas(values, strategy), *common])
    return Listing(transport, areas, keep, for_records(where, layout.spec))


class Hits(NamedTuple):
    """What one round of requests found."""

    records: list[Record]
    """Best first."""
    crowded: list[Area]
    """Areas that filled their page, so that they may hold more that would qualify."""
    displaced: bool
    """Whether records that are not wanted took up places on such a page."""


class Search:
    """One query. The service takes 10,000 characters, so a longer one is searched part by part."""

    def __init__(self, transport: Transport, query: str, where: Filters, min_score: float | None) -> None:
        if not isinstance(query, str) or len(query) > QUERY_LIMIT:
            raise InvalidInput(f"A query is text of at most {QUERY_LIMIT:,} characters.")
        self.transport, self.layout, self.query = transport, transport.layout, query
        self.filters = for_records(where, self.layout.spec)
        self._min_score = arguments.number(min_score or 0, "min_score", 1)
        parts = (query[at : at + _QUERY_PART] for at in range(0, len(query), _QUERY_PART))
        self._parts = [part for part in parts if part.strip()]

    def for_anyone(self, among: Listing, top_k: int, strategy: str | None) -> list[Record]:
        """The best matches, with a second round if unwanted records took their places."""
        self._check(top_k)
        records, crowded, displaced = self.fetch(among, PAGE if strategy else top_k)
        if displaced and (len(records) < top_k or not strategy):
            strategy_id = strategy and self.transport.live().strategy(strategy).id
            records += self.fetch(among.at(crowded), PAGE, strategy_id).records
        return ranked(records)[:top_k]

    def for_actor(self, values: Values, top_k: int, strategy: str | None, shared: bool) -> list[Record]:
        """The same for an actor, whose second round also looks in each of their strategies."""
        self._check(top_k)
        among = self.visible_to(values, strategy, shared)
        records, crowded, displaced = self.fetch(among, top_k)
        if displaced:
            narrower = self.layout.areas_within(crowded, [strategy], values)
            more, crowded, _ = self.fetch(among.at([*crowded, *narrower]))
            if len(records := ranked(records + more)) < top_k:
                self.layout.require_narrow(crowded, [strategy], values)
        return records[:top_k]

    def visible_to(self, values: Values, strategy: str | None, shared: bool) -> Listing:
        """What an actor may find."""
        self.layout.require_variables(values, "the search would cross partitions")
        return replace(of_actor(self.transport, values, strategy, shared=shared), filters=self.filters)

    def fetch(self, among: Listing, size: int = PAGE, strategy_id: str | None = None) -> Hits:
        """Search all of a listing's areas at once, for `size` hits each."""
        optional = {"metadataFilters": self.filters, "memoryStrategyId": strategy_id}
        criteria = {"topK": size} | {name: value for name, value in optional.items() if value}

        def ask(request: tuple[Area, str]) -> list[Record]:
            asked = request[0].parameter | {"searchCriteria": criteria | {"searchQuery": request[1]}}
            found = self.transport.items("RetrieveMemoryRecords", maxResults=size, **asked)
            records = (read_record(stored, self.layout) for stored in found)
            return [record for record in records if not self._min_score or _score(record) >= self._min_score]

        requests = list(product(among.areas, self._parts))
        pages = threads.each(ask, requests)
        crowded = (area for (area, _), page in zip(requests, pages, strict=True) if len(page) >= size)
        kept = [list(filter(among.keep, page)) for page in pages]
        displaced = any(len(some) < size <= len(page) for some, page in zip(kept, pages, strict=True))
        return Hits(ranked(chain.from_iterable(kept)), list(dict.fromkeys(crowded)), displaced)

    def first_page(self, among: Listing) -> list[Record]:
        """List one page of each area, unranked. Such records have no score, so none meets a `min_score`."""
        pages = [] if self._min_score else threads.each(among.fetch, among.areas)
        return [record for records, _ in pages for record in records]

    def _check(self, top_k: int) -> None:
        arguments.count(top_k, "top_k", 1, PAGE)
        if not self._parts:
            raise InvalidInput("The query is blank. To list all, use records().")


def _score(record: Record) -> float:
    return record.score or 0.0


def ranked(records: Iterable[Record]) -> list[Record]:
    """Best first, and each once."""
    best: dict[str, Record] = {}
    for record in sorted(records, key=_score, reverse=True):
        best.setdefault(record.id, record)
    return list(best.values())
