"""Reading an export into a memory."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from agentcore_memory import InvalidInput, Memory, arguments
from agentcore_memory.records.writes import SHORTEST_TTL
from agentcore_memory.service import policy
from agentcore_memory.spec import ids
from agentcore_memory.spec.strategies import LISTING_LAG
from agentcore_memory_cli.archive.backup import Backup
from agentcore_memory_cli.archive.events import EventCounts, EventImport
from agentcore_memory_cli.archive.files import File, read_text
from agentcore_memory_cli.archive.jobs import Problems, Progress, no_progress
from agentcore_memory_cli.archive.loading import SCHEMA, ExportLoader
from agentcore_memory_cli.archive.origin import Origin
from agentcore_memory_cli.archive.people import ErasedCounts, People, Selection
from agentcore_memory_cli.archive.records import Expiry, RecordCounts, RecordImport
from agentcore_memory_cli.archive.relocation import Relocation
from agentcore_memory_cli.archive.storage import journal_path, open_journal, scratch
from agentcore_memory_cli.moving.route import Route

__all__ = ["ErasedCounts", "EventCounts", "Imported", "Problems", "RecordCounts", "import_file"]


@dataclass(frozen=True)
class Imported:
    """What an import wrote and left out; in a dry run, what it would."""

    events: EventCounts
    records: RecordCounts
    expired: int
    """Records that were left out, because their time had passed."""
    unattributed: int
    """Records given no strategy id, because the service would then drop metadata outside its schema."""
    erased: ErasedCounts
    taken_back: int
    """Of those events and records, how many had been written before the erasure showed, and were deleted."""
    failures: Problems
    """The lines that the service refused."""


def import_file(
    memory: Memory,
    path: File,
    *,
    actor: ids.Id | None = None,
    tenant: ids.Id | None = None,
    strategies: Mapping[str, str] | None = None,
    ttl_days: Expiry = "exported",
    erasures_from: str | None = None,
    include_erased: bool = False,
    wait: bool = False,
    dry_run: bool = False,
    progress_file: Path | None = None,
    progress: Progress = no_progress,
    note: Callable[[str], object] = warnings.warn,
) -> Imported:
    """Check a whole export, then write what the memory lacks. Run it again to resume.

    `path` may also be `s3://bucket/key`, or `-` for stdin. `actor` and `tenant` take only their data; if only
    the memory has tenants, `tenant` is the one that the actors join. `strategies` maps the file's names to
    the memory's. `ttl_days` replaces each record's exported expiry.

    Whoever was erased after the export, from either memory, is left out. If that was from the exported
    memory, what this or an earlier run wrote for them is deleted. Its ledger can take two minutes to
    show an erasure, and `wait` stays for that. `erasures_from` is a memory or a later export to ask in place
    of the exported memory, and `note` is told if that one is gone.
    """
    if ttl_days not in ("exported", "default", None):
        arguments.count(ttl_days, "The TTL in days", SHORTEST_TTL)
    selection = Selection(
        actor=actor, tenant=tenant, erasures_from=erasures_from, include_erased=include_erased
    )
    failures = Problems()
    with scratch(*SCHEMA) as database:
        with read_text(path, memory.transport.clients) as text:
            backup = Backup(text, path)
            origin = Origin(backup.header)
            people = People(origin, memory, selection, note)
            relocation = Relocation(origin, memory, people, strategies or {})
            with progress("Checking", None) as advance:
                loader = ExportLoader(memory, database, people, relocation, ttl_days == "exported")
                loaded = loader.load(backup, advance)
        if (actor or tenant) and not people.found:
            raise InvalidInput(f"Nothing was imported: {path} holds nothing under this id.")
        if backup.header.get("memory") == memory.id:
            _require_moved(memory, relocation.changed)
        kept_in = progress_file or journal_path(path, memory.id)
        with open_journal(kept_in, memory.id, create=not dry_run) as journal:
            event_import = EventImport(memory, database, journal, failures, people.is_erased, dry_run)
            record_import = RecordImport(memory, database, journal, failures, people.is_erased, ttl_days)
            if include_erased and not dry_run:
                journal.put("job", "erased wanted", True)
            with progress("Events", loaded.events) as advance:
                events = event_import.run(advance)
            records = record_import.run(dry_run, progress)
            taken_back = 0
            if not dry_run:
                if wait:
                    with progress("Waiting for late erasures", None):
                        policy.pause(LISTING_LAG.total_seconds())
                people.look_again_at_origin()
                if not journal.get("job", "erased wanted"):
                    taken_back += event_import.take_back(people.is_erased_at_origin)
                    taken_back += record_import.take_back(people.is_erased_at_origin)
                people.hand_on_erasures()
        tables = (f"SELECT whose, count(*) FROM {table} GROUP BY whose" for table in ("events", "records"))
        erased = people.count_erased(*map(database.stream, tables))
    return Imported(events, records, loaded.expired, loaded.unattributed, erased, taken_back, failures)


def _require_moved(memory: Memory, changed: Mapping[str, str]) -> None:
    """Records that are still in their old namespace would be joined by a copy in the new one."""
    for old, strategy in changed.items():
        route = Route(memory, old, strategy, None)
        if any(map(route.would_move, route.candidates())):
            raise InvalidInput(
                f"The memory still has records in {old}, and each would be there twice. Nothing was sent. "
                f"Move them with `acmem move --strategy {quote(strategy)} --from {quote(old)}`. "
                "Listings show a move within two minutes."
            )
