"""What a load costs each month once it is steady, and which quota it meets first."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from agentcore_memory.errors import InvalidInput
from agentcore_memory.recall import freshness
from agentcore_memory.records.listing import PAGE
from agentcore_memory.service.pacing import DEFAULT_QUOTAS

__all__ = ["Estimate", "Line", "Load", "Traffic", "Usage", "estimate"]

PRICES_DATED = "2027-01-02"
PRICES: Mapping[str, float] = {
    "event-write": 1.00,
    "event-read": 0.20,
    "event-storage": 0.10,
    "record-built-in": 0.75,
    "record-override": 0.25,
    "retrieval": 0.50,
}
"""US dollars: events by the GB, records and retrievals by the 1,000, and storage by the month."""

TOKENS = "ExtractionTokens"
QUOTAS: Mapping[str, float] = {**DEFAULT_QUOTAS, TOKENS: 150_000}
"""Requests a second; tokens a minute."""

_BILLED_KB = 12, 64
_KB_IN_GB = 1024**2
_TOKENS_IN_KB = 256
_DAYS_IN_MONTH = 30
_EVENTS_IN_PAGE = 100
_LARGEST = 1e15


@dataclass(frozen=True, kw_only=True)
class Load:
    """How a memory is used."""

    users: int
    turns: float
    """For each user, each month."""
    retention_days: float = 30
    """Of events."""
    turn_kb: float = 2
    events_per_turn: int = 1
    history: float = 10
    """The most turns that are read back before each turn."""
    session_turns: int = 10
    """The length of a conversation."""
    fresh: bool = True
    """A conversation's first turns also read the user's other conversations, as `context` does."""
    searches_per_turn: float | None = None
    """By default one, or two once a user's records fill a page."""
    records_per_turn: float = 0.25
    """That are left after consolidation."""
    record_days: float = 365
    records: int | None = None
    """Stored in all, if known. It replaces the two fields above."""
    override: bool = False
    """Strategies are overrides or self-managed, not built in."""
    override_records: int = 0
    """Where only some strategies are: how many of the records are theirs."""
    peak: float = 5
    """The busiest second's load over the average."""

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            least = 1 if name in ("users", "events_per_turn", "session_turns", "peak") else 0
            if value is not None and not least <= value <= _LARGEST:
                raise InvalidInput(f"{name.replace('_', ' ')} must be from {least} to 10^15, not {value}.")


@dataclass(frozen=True)
class Traffic:
    """What one turn, of `context` and then `add_turn`, sends on average."""

    requests: Mapping[str, float]
    """By operation."""
    events_read: float


@dataclass(frozen=True)
class Line:
    """One item on the bill."""

    item: str
    quantity: float
    unit: str
    price: float
    usd: float


@dataclass(frozen=True)
class Usage:
    """How much of one quota the load takes at its peak."""

    quota: str
    unit: str
    peak: float
    limit: float
    users_at_limit: int


@dataclass(frozen=True)
class Estimate:
    """A month's bill, and the quotas."""

    lines: list[Line]
    total_usd: float
    other_storage: Line
    """The records under the other kind of strategy. It is not in the total."""
    billed_event_kb: float
    per_turn: Traffic
    quotas: list[Usage]
    """The one that the load meets first comes first."""
    prices_dated: str = PRICES_DATED


def estimate(
    load: Load, *, prices: Mapping[str, float] | None = None, quotas: Mapping[str, float] | None = None
) -> Estimate:
    """`prices` and `quotas` replace entries of `PRICES` and `QUOTAS`."""
    rates = _overridden(PRICES, prices or {}, "price", least=0)
    turns = load.users * load.turns
    event_kb = load.turn_kb / load.events_per_turn
    billed_kb = min(max(event_kb, _BILLED_KB[0]), _BILLED_KB[1])
    written = turns * load.events_per_turn * billed_kb / _KB_IN_GB
    # The published 12-64 KB rule is for writes and reads. Storage is taken at the real size.
    stored = turns * load.turn_kb / _KB_IN_GB * load.retention_days / _DAYS_IN_MONTH
    derived = turns * load.records_per_turn * load.record_days / _DAYS_IN_MONTH
    records = derived if load.records is None else load.records
    per_turn = _traffic(load, records)

    def line(item: str, quantity: float, unit: str, per: int = 1) -> Line:
        return Line(item, quantity, unit, rates[item], round(quantity / per * rates[item], 2))

    if load.override:
        storage, other = {"override": records}, "built-in"
    else:
        storage, other = {"built-in": max(records - load.override_records, 0)}, "override"
        storage |= {"override": load.override_records} if load.override_records else {}
    lines = [
        line("event-write", written, "GB"),
        line("event-read", turns * per_turn.events_read * billed_kb / _KB_IN_GB, "GB"),
        line("event-storage", stored, "GB"),
        *(line(f"record-{kind}", number, "records", 1000) for kind, number in storage.items()),
        line("retrieval", turns * per_turn.requests["RetrieveMemoryRecords"], "calls", 1000),
    ]
    return Estimate(
        lines=lines,
        total_usd=round(sum(line.usd for line in lines), 2),
        other_storage=line(f"record-{other}", records, "records", 1000),
        billed_event_kb=billed_kb,
        per_turn=per_turn,
        quotas=_usage(load, per_turn, _overridden(QUOTAS, quotas or {}, "quota", least=0.001)),
    )


def _traffic(load: Load, records: float) -> Traffic:
    """Add up one conversation, and divide by its length."""
    length, each = load.session_turns, load.events_per_turn

    # History grows with the conversation, up to what is asked for. The first page takes one event a turn.
    least = freshness.FIRST_EVENTS if load.fresh else 0
    most, first_page = max(load.history * each, least), min(max(load.history, least), _EVENTS_IN_PAGE)
    growing = min(length, most // each + 1)
    events = each * growing * (growing - 1) / 2 + (length - growing) * most
    beyond_first_page = max(length - first_page // each - 1, 0)
    pages = length * bool(most) + beyond_first_page * math.ceil((most - first_page) / _EVENTS_IN_PAGE)

    # Each of the first turns looks into those of the user's other conversations that have not expired.
    looks = min(length, freshness.NEW_TURNS) if load.fresh else 0
    others = min(load.turns / length * load.retention_days / _DAYS_IN_MONTH, freshness.SESSIONS)
    events += looks * others * min(freshness.FIRST_EVENTS, length * each)
    pages += looks * others

    searches = load.searches_per_turn
    if searches is None:
        searches = 1 if records / load.users < PAGE else 2
    requests = {
        "CreateEvent": each,
        "ListEvents": pages / length,
        "ListSessions": looks / length,
        "RetrieveMemoryRecords": searches,
    }
    return Traffic(requests, events / length)


def _usage(load: Load, traffic: Traffic, limits: Mapping[str, float]) -> list[Usage]:
    turns_a_second = load.users * load.turns * load.peak / (_DAYS_IN_MONTH * 86_400)
    extracts = not load.override and (load.records_per_turn if load.records is None else load.records)
    per_turn = {**traffic.requests, TOKENS: 60 * load.turn_kb * _TOKENS_IN_KB if extracts else 0}
    usage = [
        Usage(
            name,
            "a minute" if name == TOKENS else "a second",
            peak,
            limits[name],
            round(min(load.users * limits[name] / peak, _LARGEST)),
        )
        for name, each in per_turn.items()
        if (peak := each * turns_a_second)
    ]
    return sorted(usage, key=lambda used: used.limit / used.peak)


def _overridden(
    defaults: Mapping[str, float], given: Mapping[str, float], what: str, least: float
) -> dict[str, float]:
    for name, value in given.items():
        if name not in defaults:
            raise InvalidInput(f"There is no {what} named {name!r}. Use one of: {', '.join(defaults)}.")
        if not least <= value <= _LARGEST:
            raise InvalidInput(f"The {what} {name} must be from {least} to 10^15, not {value}.")
    return {**defaults, **given}
