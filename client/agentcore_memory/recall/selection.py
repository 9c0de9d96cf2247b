"""Finding the candidates for a prompt, with one search for a small actor and two for a large one."""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from agentcore_memory import arguments
from agentcore_memory.errors import InvalidInput
from agentcore_memory.recall.ranking import by_worth, distinct
from agentcore_memory.records.listing import PAGE, Listing
from agentcore_memory.records.model import Record
from agentcore_memory.records.search import Search, ranked
from agentcore_memory.service import threads
from agentcore_memory.spec.layout import Area
from agentcore_memory.spec.ownership import Values

Limits = int | Mapping[str, int] | None

SHARED = "shared"
OTHER = "other"

_ENOUGH = {"fact": 10, "preference": PAGE}
"""How many of a kind a full page must hold, or else its strategy is crowded out. Other kinds need one."""
_FEW = 5
"""With fewer of a strategy that cannot be searched alone, a full page is an error."""


def select(search: Search, values: Values, limits: Limits) -> list[Record]:
    """The records that bear on the query, best first. For a blank one, the standing preferences."""
    caps = _caps(search, limits)
    if not any(caps.values()):
        return []
    visible = search.visible_to(values, None, shared=caps[SHARED] > 0)
    homes = [home for home in search.layout.homes if home.private and caps[home.name]]
    homes.sort(key=lambda home: (home.kind != "fact", home.kind != "preference"))
    kinds = {home.name: home.kind for home in homes}
    if search.query.strip():
        found = _matches(search, visible, values, kinds, caps)
    else:
        names = (name for name, kind in kinds.items() if kind == "preference")
        areas = [area for name in names for area in search.layout.areas(values, name)]
        found = search.first_page(visible.at(areas))
    return _capped(by_worth(search.query, ranked(found)), caps)


def _matches(
    search: Search, visible: Listing, values: Values, kinds: Mapping[str, str], caps: Mapping[str, int]
) -> list[Record]:
    """One search covers all of an actor's strategies, but once its page is full some may be crowded out.

    What was crowded out before is fetched at the same time, and what newly is, afterwards.
    """

    def within(strategies: Sequence[str]) -> Listing:
        return visible.at(search.layout.areas_within(visible.areas, strategies, values))

    def rescue(strategies: Sequence[str], searches: int) -> list[Record]:
        """Once the searches are used up, facts and preferences are still worth having from a listing."""
        listed = [name for name in strategies[searches:] if kinds[name] in _ENOUGH]
        listing = threads.start(lambda: search.first_page(within(listed)))
        return search.fetch(within(strategies[:searches])).records + listing.result()

    remembered = _crowded_out(search.transport.memory_id, tuple(visible.areas), bool(search.filters))
    expected = [name for name in kinds if name in remembered]
    early = threads.start(lambda: rescue(expected, searches=1)) if expected else None
    records, full, _ = search.fetch(visible)

    counts = Counter(record.strategy for record in records)
    few = [name for name in kinds if counts[name] < min(caps[name], _FEW)]
    search.layout.require_narrow(full, few, values)
    at_risk = [name for name in kinds if search.layout.areas_within(full, [name], values)]
    short = [name for name in at_risk if counts[name] < min(caps[name], _ENOUGH.get(kinds[name], 1))]
    remembered[:] = [name for name in at_risk if name in expected or name in short]
    if late := [name for name in short if name not in expected]:
        records += rescue(late, searches=0 if expected else 1)
    return records + (early.result() if early else [])


@lru_cache(16_384)
def _crowded_out(memory_id: str, areas: tuple[Area, ...], filtered: bool) -> list[str]:
    """What this process has seen crowded out of one actor's searches. The caller keeps it up to date."""
    return []


def _caps(search: Search, limits: Limits) -> dict[str, int]:
    """The most records of each group."""
    caps = dict.fromkeys([*(home.name for home in search.layout.homes), SHARED, OTHER], sys.maxsize)
    if limits is None:
        return caps
    given = limits if isinstance(limits, Mapping) else dict.fromkeys(caps, limits)
    if unknown := sorted(given.keys() - caps.keys()):
        raise InvalidInput(f"limits names {unknown}, but takes only {list(caps)}.")
    return caps | {group: arguments.count(cap, "A limit", 0, PAGE) for group, cap in given.items()}


def _capped(records: list[Record], caps: Mapping[str, int]) -> list[Record]:
    """Each group's best, with no place given to a repeat."""
    groups: dict[str, list[Record]] = {}
    for record in records:
        groups.setdefault(SHARED if record.shared else record.strategy or OTHER, []).append(record)
    place = {record.id: at for at, record in enumerate(records)}
    kept = (record for name, group in groups.items() for record in distinct(group)[: caps[name]])
    return sorted(kept, key=lambda record: place[record.id])
