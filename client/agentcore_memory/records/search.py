"""Searching records by meaning, so that others' records do not crowd out the wanted ones."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, product
from typing import NamedTuple

from agentcore_memory import arguments
from agentcore_memory.errors import InvalidInput
from agentcore_memory.records.filters import Filters, for_records
from agentcore_memory.records.listing import PAGE, Listing, of_actor
from agentcore_memory.records.model import Record, read_record
from agentcore_memory.service import threads
from agentcore_memory.service.transport import Transport
from agentcore_memory.spec.layout import Area
from agentcore_memory.spec.ownership import Values

QUERY_LIMIT = 100_000
QUERY_PART = 10_000
"""The most that one request searches."""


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
        parts = (query[at : at + QUERY_PART] for at in range(0, len(query), QUERY_PART))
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
