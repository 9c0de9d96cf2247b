"""Importing records, and none that the memory has already, though its listings lag by minutes.

A record counts as present if it is listed, or if the journal has its id and GetMemoryRecord finds it. A
batch that was never answered is sent again as it was, under the same token.
"""

import json
import math
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain, groupby, islice
from posixpath import commonpath
from typing import Any, Literal, NamedTuple

from agentcore_memory import AgentCoreMemoryError, Memory, PartialFailure
from agentcore_memory.records.bulk import BATCH, Failure
from agentcore_memory.records.model import Ttl
from agentcore_memory.records.writes import SHORTEST_TTL
from agentcore_memory.service.threads import overlapped
from agentcore_memory.spec.strategies import LISTING_LAG
from agentcore_memory.spec.templates import slashed
from agentcore_memory_cli.archive import format
from agentcore_memory_cli.archive.jobs import Advance, Place, Problems, Progress, fetch_record
from agentcore_memory_cli.archive.staging import new_record, record_digest
from agentcore_memory_cli.archive.storage import Database, Journal

Expiry = Ttl | Literal["exported"]

_DAY = 86_400
_LISTED_ONE_BY_ONE = 30

# A record's state. Of identical records, those that were sent are taken to be the ones that are listed.
_MISSING, _SENT, _ANSWERED, _PRESENT, _RESENDING, _ERASED = range(6)


@dataclass
class RecordCounts:
    """What became of a file's records."""

    written: int = 0
    present: int = 0
    """Already in the memory."""
    extended: int = 0
    """Had less than 31 days left, which is the shortest TTL that the service takes."""


class _Row(NamedTuple):
    number: int
    place: Place
    whose: str
    digest: str
    copy: int
    namespace: str
    expires_at: float | None
    state: int


class _Batch(NamedTuple):
    token: str
    rows: list[_Row]
    ttl_days: Ttl


_ROWS = f"SELECT {', '.join(_Row._fields)} FROM records"


def days_left(expires_at: float, now: float) -> int:
    """Rounded up, since a TTL is in whole days. A minute over is taken for an error in the clock."""
    return max(math.ceil((expires_at - now - 60) / _DAY), 1)


class RecordImport:
    def __init__(
        self,
        memory: Memory,
        database: Database,
        journal: Journal,
        failures: Problems,
        is_erased: Callable[[str], bool],
        ttl_days: Expiry,
    ) -> None:
        self._memory, self._database, self._journal = memory, database, journal
        self._failures, self._is_erased, self._ttl_days = failures, is_erased, ttl_days
        self._began = memory.transport.now().timestamp()

    def run(self, dry_run: bool, progress: Progress) -> RecordCounts:
        ((total,),) = self._database.run("SELECT count(*) FROM records")
        if not total:
            return RecordCounts()
        earlier = list(self._journal.keys("batch"))
        with progress("Comparing records", None) as advance:
            for row in map(_Row._make, self._database.stream(_ROWS)):
                if self._is_erased(row.whose):
                    self._mark([row], _ERASED)
            for note in map(partial(self._journal.get, "batch"), earlier):
                self._mark(self._rows(note), _ANSWERED if note["ids"] else _SENT)
            self._mark_listed(advance)
            for _ in overlapped(self._mark_unlisted, earlier):
                pass
            cut_off = [batch for batch in map(self._cut_off, earlier) if batch]
        ((present,),) = self._database.run("SELECT count(*) FROM records WHERE state = ?", _PRESENT)
        counts = RecordCounts(present=present)
        batches = chain(cut_off, self._new_batches())
        with progress("Records", total - present) as advance:
            for batch, failures in ((b, []) for b in batches) if dry_run else overlapped(self._send, batches):
                failed = {failure.position for failure in failures}
                for failure in failures:
                    self._failures.add(batch.rows[failure.position].place, failure.reason)
                written = [r for at, r in enumerate(batch.rows) if at not in failed and r.state != _PRESENT]
                counts.written += len(written)
                counts.extended += sum(
                    (self._days_left(row) or SHORTEST_TTL) < SHORTEST_TTL for row in written
                )
                advance(len(batch.rows))
        return counts

    def take_back(self, is_erased: Callable[[str], bool]) -> int:
        """Delete the records that this run or an earlier one wrote for these people, and say how many."""
        if not any(is_erased(whose) for (whose,) in self._database.run("SELECT DISTINCT whose FROM records")):
            return 0

        def delete(token: str) -> int:
            note = self._journal.get("batch", token)
            ids = _ids(note)
            rows = [row for row in self._rows(note) if ids and is_erased(row.whose)]
            sent_at = datetime.fromtimestamp(note["at"], UTC)
            found = (
                fetch_record(self._memory, ids.pop((r.digest, r.copy)), r.namespace, sent_at) for r in rows
            )
            deleted = self._memory.delete_records(list(filter(None, found))).succeeded
            if rows:
                self._journal.put("batch", token, note | {"records": list(ids), "ids": list(ids.values())})
            return deleted

        return sum(overlapped(delete, list(self._journal.keys("batch"))))

    def _mark_listed(self, advance: Advance) -> None:
        """List no more of the memory than the file touches: the caller may be allowed no more."""
        few = self._database.run("SELECT DISTINCT namespace FROM records LIMIT ?", _LISTED_ONE_BY_ONE + 1)
        if len(few) <= _LISTED_ONE_BY_ONE and ("/",) not in few:  # That stands for "none" too.
            scopes = [{"namespace": namespace} for (namespace,) in few]
        else:
            (extremes,) = self._database.run("SELECT min(namespace), max(namespace) FROM records")
            top = commonpath(extremes) if all(namespace.startswith("/") for namespace in extremes) else "/"
            scopes = [{"subtree": top if top in extremes else slashed(top)}]
        self._database.run("CREATE INDEX records_by_state ON records (digest, state)")

        undated = self._database.run(
            "SELECT 1 FROM records WHERE json_extract(line, '$.timestamp') IS NULL LIMIT 1"
        )

        def mark(scope: dict[str, Any]) -> None:
            for line in map(format.record_line, self._memory.records(**scope)):
                # A fact that came without a time is there if its text is, whenever that was written.
                for same in [line, line | {"timestamp": None}] if undated else [line]:
                    self._database.run(
                        "UPDATE records SET state = ?1 WHERE number = (SELECT number FROM records "
                        "WHERE digest = ?2 AND state < ?1 ORDER BY state DESC LIMIT 1)",
                        *(_PRESENT, record_digest(same)),
                    )
                advance(1)

        for _ in overlapped(mark, scopes):
            pass

    def _mark_unlisted(self, token: str) -> None:
        """Once one unlisted record of a batch is found, the rest are only late too."""
        note = self._journal.get("batch", token)
        ids = _ids(note)
        unlisted = [row for row in self._rows(note) if row.state < _PRESENT and ids]
        sent_at = datetime.fromtimestamp(note["at"], UTC)
        for at, row in enumerate(unlisted):
            if fetch_record(self._memory, ids[row.digest, row.copy], row.namespace, sent_at):
                self._mark(unlisted[at:], _PRESENT)
                return

    def _cut_off(self, token: str) -> _Batch | None:
        """The batch to send again, if it was not answered and listings cannot yet tell what became of it."""
        note = self._journal.get("batch", token)
        rows = self._rows(note)
        absent = [row for row in rows if row.state < _PRESENT]
        if note["ids"] or not absent or len(rows) < len(note["records"]):
            return None
        if any(row.state == _ERASED for row in rows):
            return None
        if self._began - note["at"] > 2 * LISTING_LAG.total_seconds():
            return None
        self._mark(absent, _RESENDING)
        return _Batch(token, rows, note["ttl_days"])

    def _new_batches(self) -> Iterator[_Batch]:
        """A request takes one namespace and one TTL."""
        found = self._database.stream(
            f"{_ROWS} WHERE state < ? ORDER BY namespace, expires_at, number", _PRESENT
        )
        wanted = (row for row in map(_Row._make, found) if not self._is_erased(row.whose))
        for (_, ttl_days), rows in groupby(wanted, lambda r: (r.namespace, self._ttl(r))):
            while batch := list(islice(rows, BATCH)):
                yield _Batch(uuid.uuid4().hex, batch, ttl_days)

    def _send(self, batch: _Batch) -> tuple[_Batch, list[Failure]]:
        lines = (
            self._database.run("SELECT line FROM records WHERE number = ?", r.number) for r in batch.rows
        )
        records = [new_record(json.loads(line), batch.ttl_days) for ((line,),) in lines]

        def note(rows: list[_Row], ids: list[str]) -> None:
            now = self._memory.transport.now().timestamp()
            contents = [[row.digest, row.copy] for row in rows]
            noted = {"records": contents, "ids": ids, "ttl_days": batch.ttl_days, "at": now}
            self._journal.put("batch", batch.token, noted)

        note(batch.rows, [])
        try:
            result = self._memory.write_records(records, idempotency_key=batch.token)
        except PartialFailure as error:
            if isinstance(error.__cause__, AgentCoreMemoryError):  # A whole request failed.
                raise error.__cause__ from None
            result = error.result
        failed = {failure.position for failure in result.failures}
        stored = [row for at, row in enumerate(batch.rows) if at not in failed]
        # The reply to a repeated token may name no ids.
        if result.ids is not None and len(result.ids) == len(stored):
            note(stored, result.ids)
        return batch, result.failures

    def _rows(self, note: Any) -> list[_Row]:
        """The records of a journal's batch that this file has."""
        found = (
            self._database.run(f"{_ROWS} WHERE digest = ? AND copy = ?", *key) for key in note["records"]
        )
        return list(map(_Row._make, chain.from_iterable(found)))

    def _mark(self, rows: list[_Row], state: int) -> None:
        for row in rows:
            self._database.run("UPDATE records SET state = max(state, ?) WHERE number = ?", state, row.number)

    def _days_left(self, row: _Row) -> int | None:
        if self._ttl_days != "exported" or row.expires_at is None:
            return None
        return days_left(row.expires_at, self._began)

    def _ttl(self, row: _Row) -> Ttl:
        if self._ttl_days != "exported":
            return self._ttl_days
        days = self._days_left(row)
        return None if days is None else max(days, SHORTEST_TTL)


def _ids(note: Any) -> dict[tuple[Any, ...], str]:
    """The id that each record of a journal's batch was given, by digest and copy."""
    return dict(zip(map(tuple, note["records"]), note["ids"], strict=False))
