"""Writing a memory, a tenant or an actor to a file."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

from agentcore_memory import AccessDenied, Actor, InvalidInput, Memory, Record, Session, Tenant
from agentcore_memory.erasure.subject import Subject, Survey
from agentcore_memory.service.threads import overlapped
from agentcore_memory.service.wire import Json
from agentcore_memory.spec import ids
from agentcore_memory_cli.archive import format
from agentcore_memory_cli.archive.erasures import Times, erasure_times
from agentcore_memory_cli.archive.files import File, write_bytes
from agentcore_memory_cli.archive.jobs import Progress, fetch_record, no_progress, note_expiry_cost
from agentcore_memory_cli.archive.storage import scratch
from agentcore_memory_cli.spellings import look_alikes, other_spelling, typed

__all__ = ["Exported", "export"]

_Write = Callable[[bytes], int]


@dataclass(frozen=True)
class Exported:
    """How much an export wrote."""

    events: int
    records: int
    vanished: int
    """Records that were listed, but deleted or consolidated before their expiry was read."""


def export(
    source: Memory | Actor,
    path: File,
    *,
    tenant: ids.Id | None = None,
    expiry: bool = True,
    overwrite: bool = False,
    progress: Progress = no_progress,
    note: Callable[[str], object] = lambda text: None,
) -> Exported:
    """Write every event and record of a memory, of one `tenant` in it, or of an actor.

    `path` may also be `s3://bucket/key`, or `-` for stdout. `expiry` costs one request a record; without it,
    import has to be given a TTL. `note` is told that cost, and of data that the export may lack.
    """
    handle: Actor | Tenant | None
    scope: tuple[ids.Id | None, ids.Id | None]
    if isinstance(source, Actor):
        if source.variables or tenant is not None:
            raise InvalidInput("An actor is exported whole: leave out namespace variables and tenant=.")
        memory, handle, scope = source.memory, source, typed(source)
        actors, subject = iter([source]), Subject(None, source.wire_id)
    else:
        memory, handle, scope = source, None if tenant is None else source.tenant(tenant), (None, tenant)
        actors, subject = source.actors(tenant=tenant), Subject(handle.wire_id if handle else None)
    with write_bytes(path, memory.transport.clients, overwrite) as file:
        # An actor's or a tenant's records are those that erasing them would remove.
        survey = Survey(memory.transport, subject) if handle else None
        erasures = None if handle else _ledger(memory)
        sessions = chain.from_iterable(overlapped(lambda actor: actor.sessions()[::-1], actors, 8))
        first = list(islice(sessions, 1))  # The header is dated by the service's clock, which takes a reply.
        file.write(format.dump(format.header_line(memory, subject.actor_id, subject.tenant_id, erasures)))
        events = _write_events(file.write, chain(first, sessions), progress)
        records = survey.records() if survey else memory.records(subtree="/")
        listed, written = _write_records(file.write, memory, records, expiry, progress, note)
        elsewhere = other_spelling(handle) if handle else ""
        if handle and not events and not listed:  # A misspelt id must not pass for a backup.
            hint = f" {elsewhere}" if elsewhere else look_alikes(memory.actors(), *scope)
            raise InvalidInput(f"Nothing was exported: the memory holds nothing under this id.{hint}")
        file.write(format.dump(format.end_line(events, written)))
    if survey and survey.obstacles:
        note("Left out: records that name a session but no actor, where it is unclear whose they are.")
    if elsewhere:
        note(elsewhere)
    return Exported(events, written, listed - written)


def _ledger(memory: Memory) -> Times | None:
    """A backup is still worth making if its maker may not read the ledger."""
    with suppress(AccessDenied):
        return erasure_times(memory.transport)
    return None


def event_pages(memory: Memory, actor_id: str, session_id: str) -> Iterator[list[Json]]:
    """A session's events on all branches, as the service gives them."""
    return memory.transport.pages(
        "ListEvents", paced=True, actorId=actor_id, sessionId=session_id, includePayloads=True
    )


def _write_events(write: _Write, sessions: Iterator[Session], progress: Progress) -> int:
    def begin_listing(session: Session) -> Iterator[list[Json]]:
        """Only the first page is fetched ahead, so that long sessions do not pile up in memory."""
        pages = event_pages(session.actor.memory, session.actor.wire_id, session.wire_id)
        return chain([next(pages)], pages)

    count = 0
    with (
        scratch("CREATE TABLE events (time, id, line, PRIMARY KEY (time, id))") as sorter,
        progress("Events", None) as advance,
    ):
        for pages in overlapped(begin_listing, sessions, 24):
            for page in pages:
                lines = map(format.event_line, page)
                rows = ((line["timestamp"], line["id"], format.dump(line)) for line in lines)
                sorter.insert("REPLACE INTO events VALUES (?, ?, ?)", rows)
                advance(len(page))
            for (line,) in sorter.stream("SELECT line FROM events ORDER BY time, id"):
                write(line)
                count += 1
            sorter.run("DELETE FROM events")
    return count


def _write_records(
    write: _Write,
    memory: Memory,
    records: Iterator[Record],
    expiry: bool,
    progress: Progress,
    note: Callable[[str], object],
) -> tuple[int, int]:
    """How many were listed, and how many written."""

    def with_expiry(listed: bytes) -> bytes:
        line = json.loads(listed)
        record = fetch_record(memory, line["id"], line["namespace"], format.parse_time(line["created_at"]))
        if record is None:
            return b""
        expires_at = record.expires_at and format.write_time(record.expires_at)
        return format.dump(format.record_line(record) | {"expires_at": expires_at})

    # Pages can shift while a listing is read, and so repeat a record.
    with scratch("CREATE TABLE records (id UNIQUE, line)") as listing:
        with progress("Listing records", None) as advance:
            for record in records:
                listing.run(
                    "REPLACE INTO records VALUES (?, ?)", record.id, format.dump(format.record_line(record))
                )
                advance(1)
        ((listed,),) = listing.run("SELECT count(*) FROM records")
        if expiry:
            instead = "To do without, export with --skip-expiry and import with --ttl-days."
            note_expiry_cost(memory, listed, note, instead)
        lines, written = (line for (line,) in listing.stream("SELECT line FROM records ORDER BY rowid")), 0
        with progress("Records", listed) as advance:
            for line in overlapped(with_expiry, lines) if expiry else lines:
                written += bool(write(line))
                advance(1)
    return listed, written
