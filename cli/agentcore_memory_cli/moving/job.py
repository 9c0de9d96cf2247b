"""A move from start to finish: list the old namespaces, then update each record in place."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice

from agentcore_memory import AgentCoreMemoryError, InvalidInput, Memory, PartialFailure, Record, RecordUpdate
from agentcore_memory.records.bulk import BATCH
from agentcore_memory.records.model import Ttl
from agentcore_memory.records.writes import SHORTEST_TTL
from agentcore_memory.service.threads import overlapped
from agentcore_memory_cli.archive.jobs import (
    Advance,
    Problems,
    Progress,
    fetch_record,
    no_progress,
    note_expiry_cost,
)
from agentcore_memory_cli.archive.records import days_left
from agentcore_memory_cli.archive.storage import Database, scratch
from agentcore_memory_cli.moving.route import Route

__all__ = ["Moved", "move"]

_EXAMPLES = 5

_Move = tuple[Record, str]


@dataclass
class Moved:
    """What a move did with the records of the old template; in a dry run, what it would do."""

    records: int = 0
    gone: int = 0
    """Still listed in the old namespace, but moved, deleted or expired already."""
    examples: dict[str, str] = field(default_factory=dict)
    """The first old namespaces, each with its new one."""
    stranded: int = 0
    """Records near the old template that do not fit it, and that no actor recalls."""
    stranded_in: list[str] = field(default_factory=list)
    """The first of their namespaces."""
    failures: Problems = field(default_factory=lambda: Problems(unit="record"))


def move(
    memory: Memory,
    old: str,
    *,
    strategy: str | None = None,
    to: str | None = None,
    expiry: bool = True,
    dry_run: bool = False,
    progress: Progress = no_progress,
    note: Callable[[str], object] = lambda text: None,
) -> Moved:
    """Move the records under the template `old` to a strategy's namespace, or `to` another template.

    They keep their ids and content. An update restarts a TTL, so with `expiry` each record's is read first
    and kept; `note` is told how long that takes. Run it again to resume.
    """
    route, moved = Route(memory, old, strategy, to), Moved()
    # Moving while listing would shift the pages.
    with scratch("CREATE TABLE moves (id UNIQUE, namespace, destination, record)") as database:
        with progress("Listing records", None) as advance:
            database.insert("REPLACE INTO moves VALUES (?, ?, ?, ?)", _planned(route, moved, advance))
        ((total,),) = database.run("SELECT count(*) FROM moves")
        if expiry:
            note_expiry_cost(memory, total, note, "To let each TTL start again instead, pass --skip-expiry.")
        if dry_run:
            moved.records = total
            return moved
        with progress("Moving", total) as advance:
            _carry_out(memory, database, expiry, moved, advance)
    return moved


def _planned(route: Route, moved: Moved, advance: Advance) -> Iterator[tuple[str, str, str, bytes]]:
    for record in route.candidates():
        advance(1)
        try:
            destination = route.destination(record)
        except InvalidInput as error:
            moved.failures.add(f"{record.id} in {record.namespace}", str(error))
            continue
        if destination:
            if len(moved.examples) < _EXAMPLES:
                moved.examples[record.namespace] = destination
            yield record.id, record.namespace, destination, pickle.dumps(record)
        elif route.is_stranded(record):
            moved.stranded += 1
            moved.stranded_in = list(dict.fromkeys([*moved.stranded_in, record.namespace]))[:_EXAMPLES]


def _carry_out(memory: Memory, database: Database, expiry: bool, moved: Moved, advance: Advance) -> None:
    def as_it_is_now(listed: _Move) -> tuple[Record | None, str]:
        return _fetch(memory, listed[0]), listed[1]

    def remaining(fetched: Iterable[tuple[Record | None, str]]) -> Iterator[_Move]:
        for record, destination in fetched:
            if record and not (record.expires_at and record.expires_at <= memory.transport.now()):
                yield record, destination
            else:
                moved.gone += 1
                advance(1)

    rows = database.stream("SELECT record, destination FROM moves ORDER BY namespace, destination, rowid")
    listed = ((pickle.loads(record), destination) for record, destination in rows)
    moves = remaining(overlapped(as_it_is_now, listed)) if expiry else listed
    now = memory.transport.now().timestamp()
    for size, gone, refused in overlapped(lambda batch: _send(memory, *batch), _batches(moves, now)):
        moved.records += size - gone - len(refused)
        moved.gone += gone
        for id, reason in refused.items():
            moved.failures.add(id, reason)
        advance(size)


def _batches(moves: Iterable[_Move], now: float) -> Iterator[tuple[list[RecordUpdate], Ttl]]:
    """A request takes one old namespace, one new one and one TTL."""

    def shared(move: _Move) -> tuple[str, str, Ttl]:
        record, destination = move
        days = record.expires_at and max(days_left(record.expires_at.timestamp(), now), SHORTEST_TTL)
        return record.namespace, destination, days or "default"

    for (_, destination, ttl_days), group in groupby(moves, shared):
        while batch := [RecordUpdate(record, namespace=destination) for record, _ in islice(group, BATCH)]:
            yield batch, ttl_days


def _send(memory: Memory, batch: list[RecordUpdate], ttl_days: Ttl) -> tuple[int, int, dict[str, str]]:
    """The batch's size, how many were gone, and why each of the other failures was refused."""
    try:
        failures = memory.update_records(batch, ttl_days=ttl_days).failures
    except PartialFailure as error:
        if isinstance(error.__cause__, AgentCoreMemoryError):  # A whole request failed.
            raise error.__cause__ from None
        failures = error.result.failures
    refused = {f.item.record.id: f.reason for f in failures if f.code != 404 or _fetch(memory, f.item.record)}
    return len(batch), len(failures) - len(refused), refused


def _fetch(memory: Memory, record: Record) -> Record | None:
    return fetch_record(memory, record.id, record.namespace, record.created_at)
