"""A backfill from start to finish: check the whole file, plan, and send what has not been sent."""

import json
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from agentcore_memory import AccessDenied, InvalidInput, Memory, RawId, Rejected
from agentcore_memory.service import threads
from agentcore_memory.spec.live import LiveMemory
from agentcore_memory_cli.archive.backup import Backup
from agentcore_memory_cli.archive.files import File
from agentcore_memory_cli.archive.jobs import Advance, Progress, no_progress
from agentcore_memory_cli.archive.origin import Origin
from agentcore_memory_cli.archive.people import People, Selection
from agentcore_memory_cli.archive.storage import Database, Journal, journal_path, open_journal, scratch
from agentcore_memory_cli.backfill.columns import Reading
from agentcore_memory_cli.backfill.entries import Entries, Utterance, message_fields
from agentcore_memory_cli.backfill.erased import Erased
from agentcore_memory_cli.backfill.plan import TOKENS_PER_MINUTE, Request, Schedule, requests
from agentcore_memory_cli.backfill.readers import exports
from agentcore_memory_cli.backfill.rows import FileSummary, Rows

__all__ = ["FileSummary", "Plan", "backfill"]

T = TypeVar("T")

_IN_FLIGHT = 8
_TABLE = f"CREATE TABLE entries ({', '.join(Utterance._fields)})"


@dataclass
class Plan(FileSummary):
    """How the file was understood, and what it takes to send it."""

    sessions: int = 0
    earliest: datetime | None = None
    latest: datetime | None = None
    requests: int = 0
    """For this run to send."""
    sent_before: int = 0
    erased: int = 0
    """Messages that are left out, because their session, actor or tenant was erased after they were said."""
    tokens: int = 0
    """An estimate of what this run counts against the extraction quota."""
    seconds: float = 0


def backfill(
    memory: Memory,
    path: File,
    reading: Reading | None = None,
    *,
    raw: bool = False,
    tokens_per_minute: float = TOKENS_PER_MINUTE,
    erasures_from: str | None = None,
    include_erased: bool = False,
    dry_run: bool = False,
    restart: bool = False,
    progress_file: Path | None = None,
    progress: Progress = no_progress,
    planned: Callable[[Plan], object] = lambda plan: None,
    note: Callable[[str], object] = warnings.warn,
) -> Plan:
    """Have records extracted from a file of chats or activity, or from an export. Run it again to resume.

    `path` may also be `s3://bucket/key`, or `-` for stdin. With `raw`, ids are as the service holds them.
    `restart` forgets what earlier runs sent. `planned` is called once the whole file has been checked, before
    anything is sent.

    Unless `include_erased`, an erased person's rows are left out, except those dated after the erasure. For
    an export, `erasures_from` and `note` are as in `import_file`.
    """
    reading = reading or Reading()
    selection = Selection(erasures_from=erasures_from, include_erased=include_erased)
    _check_ready(memory)
    if not tokens_per_minute > 0:
        raise InvalidInput(f"The tokens a minute must be positive, not {tokens_per_minute}.")
    kept_in = progress_file or journal_path(path, memory.id)
    with scratch(_TABLE) as database:
        with progress("Checking", None) as advance:
            people = partial(_people, memory, reading, selection, note)
            rows = Rows(memory, path, reading, message_fields(memory, reading), people)
            plan = _load(rows, Entries(memory, reading, rows, raw), database, advance)
        with open_journal(kept_in, memory.id, create=not dry_run) as journal:
            erased = Erased(memory)
            if not include_erased:
                erased.watch(_actors(database), note, rerun=journal.count("sent") > 0)
            if restart and not dry_run:
                journal.remove("sent")
                journal.remove("job", "run")
            sent = 0 if restart else journal.count("sent")

            def is_sent(request: Request) -> bool:
                return bool(sent and journal.get("sent", request.key))

            def is_erased(request: Request) -> bool:
                return erased.covers(request.first.actor, request.first.session, request.first.seconds)

            schedule = partial(Schedule, memory, tokens_per_minute, _recently_spent(journal))
            quick, even = schedule(evenly=False), schedule(evenly=True)
            with progress("Planning", None) as advance:
                _count(plan, _counted(_requests(database), advance), is_sent, is_erased, (quick, even))
            # A long job in bursts would leave live conversations no tokens for most of each minute.
            evenly = plan.tokens > tokens_per_minute
            plan.seconds = round((even if evenly else quick).last, 1)
            if plan.sent_before < sent and exports.ERASED not in plan.left_out:
                raise InvalidInput(
                    f"{sent - plan.sent_before:,} of the {sent:,} requests that were sent are no longer in "
                    f"{path} as they were: the file or the options have changed. Nothing was sent. Undo the "
                    "change, or pass --restart to send the whole file."
                )
            planned(plan)
            if not dry_run:
                unsent = (r for r in _requests(database) if not (is_sent(r) or is_erased(r)))
                with progress("Sending", plan.requests) as advance:
                    _send(memory, unsent, journal, schedule(evenly=evenly), advance)
    return plan


def _check_ready(memory: Memory) -> None:
    """The service accepts content whether or not anything is there to extract from it."""
    if not memory.spec.placements:
        raise InvalidInput(f"Memory {memory.id} has no built-in strategy, so nothing would be extracted.")
    with suppress(AccessDenied):
        for name, strategy in LiveMemory.parse(memory.transport.describe()).strategies.items():
            if strategy.status != "ACTIVE":
                raise InvalidInput(
                    f"Strategy {name!r} is {strategy.status}, and would miss what is sent before it is "
                    "ACTIVE. A new one takes a few minutes."
                )


def _people(
    memory: Memory, reading: Reading, selection: Selection, note: Callable[[str], object], backup: Backup
) -> People:
    origin = Origin(backup.header)
    if origin.spec.multi_tenant != memory.spec.multi_tenant:
        raise InvalidInput(
            "Only one of the export and the memory has tenants. Import the file with --tenant, export that "
            "memory, and backfill from the new file."
        )
    if given := sorted({"actor", "tenant"} & {*reading.columns, *reading.constants}):
        raise InvalidInput(f"An export says whose each event is: do not give its {given[0]}.")
    return People(origin, memory, selection, note)


def _load(rows: Rows, entries: Entries, database: Database, advance: Advance) -> Plan:
    database.insert("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows.convert(entries.of, advance))
    plan = Plan(**vars(rows.survey(_actors(database))))
    ((earliest, latest),) = database.run("SELECT min(seconds), max(seconds) FROM entries")
    if earliest:
        plan.earliest, plan.latest = (
            datetime.fromtimestamp(earliest, UTC),
            datetime.fromtimestamp(latest, UTC),
        )
    return plan


def _actors(database: Database) -> Iterator[str]:
    return (actor for (actor,) in database.stream("SELECT DISTINCT actor FROM entries"))


def _counted(items: Iterable[T], advance: Advance) -> Iterator[T]:
    """A progress bar takes longer to advance than a row does to check."""
    for count, item in enumerate(items, 1):
        if not count % 1000:
            advance(1000)
        yield item


def _requests(database: Database) -> Iterator[Request]:
    rows = database.stream("SELECT * FROM entries ORDER BY actor, session, seconds, rowid")
    return requests(map(Utterance._make, rows))


def _recently_spent(journal: Journal) -> list[tuple[float, int]]:
    """What the run before sent in its last minute still counts against the quota."""
    now = time.time()
    notes = (journal.get("sent", key) for key in journal.keys("sent"))
    return [
        (min(when - now, 0), tokens) for when, tokens in takewhile(lambda note: note[0] > now - 60, notes)
    ]


def _count(
    plan: Plan,
    planned: Iterable[Request],
    is_sent: Callable[[Request], bool],
    is_erased: Callable[[Request], bool],
    schedules: Sequence[Schedule],
) -> None:
    for request in planned:
        plan.sessions += not request.part
        if is_sent(request):
            plan.sent_before += 1
        elif is_erased(request):
            plan.erased += len(request.entries)
        else:
            plan.requests += 1
            plan.tokens += schedules[0].tokens(request)
            for schedule in schedules:
                schedule.book(request)


def _send(
    memory: Memory, unsent: Iterable[Request], journal: Journal, schedule: Schedule, advance: Advance
) -> None:
    # Both outlive a kill, so that a request that is sent again is the same in every byte.
    run, began = journal.setdefault("job", "run", [uuid.uuid4().hex, int(time.time())])

    def send(request: Request) -> None:
        first, key = request.first, request.key
        variables, metadata = json.loads(first.labels)
        try:
            memory.actor(RawId(first.actor), variables=variables).ingest(
                request.messages,
                session=RawId(first.session),
                timestamp=datetime.fromtimestamp(first.seconds or began, UTC),
                metadata=metadata,
                idempotency_key=run + key,
            )
        except Rejected as error:
            message = f"The request that starts at line {first.line} was refused. {error}"
            raise Rejected(message, error.operation, error.code) from None
        journal.put("sent", key, [time.time(), schedule.tokens(request)])
        advance(1)

    started = time.monotonic()
    flying: deque[Future[None]] = deque()
    try:
        for request in unsent:
            # A session's parts must arrive in their order.
            while flying and (request.part or flying[0].done() or len(flying) == _IN_FLIGHT):
                flying[0].result()
                flying.popleft()
            now = time.monotonic() - started
            time.sleep(schedule.book(request, now) - now)
            flying.append(threads.start(partial(send, request)))
        for future in flying:
            future.result()
    finally:
        wait(flying)
