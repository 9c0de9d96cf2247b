"""Any number of record writes: batched by namespace, paced, retried, and accounted for one by one."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, field
from itertools import count
from typing import Any, NamedTuple

from agentcore_memory import arguments
from agentcore_memory.errors import AgentCoreMemoryError, InvalidInput, Throttled, Unavailable
from agentcore_memory.service import policy, threads, wire
from agentcore_memory.service.transport import Transport

CREATE, UPDATE, DELETE = (f"Batch{verb}MemoryRecords" for verb in ("Create", "Update", "Delete"))
BATCH = 100

_BUFFER = 5000
_RETRYABLE = (408, 409, 429, 500, 502, 503, 504)


@dataclass(frozen=True)
class Failure:
    """An item that a bulk call could not write."""

    position: int
    """In the input, from 0."""
    item: Any = field(repr=False)
    code: int | None
    """Like an HTTP status. None if the whole request failed, or the item was never sent."""
    reason: str


@dataclass
class BulkResult:
    """What a bulk call did. Each item that it read is counted in `succeeded` or listed in `failures`."""

    succeeded: int = 0
    failures: list[Failure] = field(default_factory=list)
    taken: int = 0
    """How many items were read from the input."""
    ids: list[str] | None = field(default=None, repr=False)
    """Of the records that succeeded, in input order. None if the input was a stream, which may be endless."""


class PartialFailure(AgentCoreMemoryError):
    """A bulk call left work undone. `result` counts what was done and lists what failed."""

    def __init__(self, message: str, result: BulkResult) -> None:
        super().__init__(message)
        self.result = result

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (str(self), self.result)


class Write(NamedTuple):
    """One item on the wire, with what it must share with the rest of its batch."""

    wire: dict[str, Any]
    namespaces: tuple[str, ...]
    expiry: tuple[str, str | int] | None = None
    on_missing: str = "fail"
    """What a 404 means: `fail`, `retry` (a new record may not be visible yet) or `done`."""
    details: tuple[object, ...] = ()
    """What the caller gave beside the text, which makes a new record differ from another."""
    position: int = 0
    item: Any = None


class JobKey(str):
    """An idempotency key that holds whatever the records say: a model words them anew on each run."""


class Bulk:
    """One run of one batch operation."""

    def __init__(self, transport: Transport, operation: str, idempotency_key: str | None = None) -> None:
        self._transport, self._operation = transport, operation
        self._replayable = idempotency_key is not None
        self._key = arguments.checked_key(idempotency_key) or uuid.uuid4().hex
        self._result = BulkResult()
        self._stopped_by: AgentCoreMemoryError | None = None
        self._input_error: Exception | None = None

    def run(self, items: Iterable[Any], prepare: Callable[[Any], Write]) -> BulkResult:
        """Write every item, as `prepare` puts it on the wire."""
        result, ids = self._result, {}
        writes: Iterable[Write] = self._prepared(arguments.several(items, "The records"), prepare)
        if in_memory := isinstance(items, Sized):  # Then check all before sending any, and keep the ids.
            writes = list(writes)
            if result.failures:
                first = result.failures[0]
                raise InvalidInput(f"Item {first.position}: {first.reason} Nothing was sent.")
        for outcomes in threads.overlapped(self._send, _batches(writes)):
            stored = {position: id for position, id in outcomes.items() if isinstance(id, str)}
            result.failures += (failure for failure in outcomes.values() if isinstance(failure, Failure))
            result.succeeded += len(stored)
            if in_memory:
                ids.update(stored)
        result.ids = [id for _, id in sorted(ids.items()) if id] if in_memory else None
        return self._finish()

    def _finish(self) -> BulkResult:
        result, stopped_by = self._result, self._stopped_by
        result.failures.sort(key=lambda failure: failure.position)
        summary = (
            f"{self._operation} on memory {self._transport.memory_id}: {result.succeeded} of the "
            f"{result.taken} records read succeeded."
        )
        if self._input_error:
            raise PartialFailure(f"{summary} Then reading the input failed.", result) from self._input_error
        if stopped_by and not result.succeeded and not isinstance(stopped_by, Throttled | Unavailable):
            raise stopped_by
        if result.failures:
            first = result.failures[0]
            detail = f"Item {first.position} failed with {first.code or 'an error'}: {first.reason}"
            raise PartialFailure(f"{summary} {detail} See .result.failures.", result) from stopped_by
        return result

    def _prepared(self, items: Iterable[Any], prepare: Callable[[Any], Write]) -> Iterator[Write]:
        try:
            for position, item in enumerate(items):
                self._result.taken += 1
                try:
                    yield prepare(item)._replace(position=position, item=item)
                except InvalidInput as error:
                    self._result.failures.append(Failure(position, item, None, str(error)))
                if self._stopped_by:
                    return
        except Exception as error:
            if isinstance(items, Sized) or self._result.taken <= 1:
                raise
            self._input_error = error

    def _send(self, batch: Sequence[Write]) -> dict[int, str | Failure]:
        """By position: each record's id, or why there is none."""
        outcomes: dict[int, str | Failure] = {}
        attempts, rounds = self._transport.clients.attempts(), count()
        try:
            while not self._stopped_by:
                outcomes.update(self._request(batch, self._token(batch, next(rounds)), attempts))
                batch = [write for write in batch if _worth_retrying(write, outcomes[write.position])]
                if not (batch and attempts.again()):
                    return outcomes
        except AgentCoreMemoryError as error:
            self._stopped_by = error
        reason = str(self._stopped_by)
        return outcomes | {w.position: Failure(w.position, w.item, None, reason) for w in batch}

    def _token(self, batch: Sequence[Write], round: int) -> str | None:
        """It covers the records, or sending only the failures under the same key would count as a repeat."""
        if self._operation != CREATE:
            return None
        contents = [(w.wire["content"], w.details) if any(w.details) else w.wire["content"] for w in batch]
        place = self._transport.memory_id, batch[0].namespaces, batch[0].position
        return wire.token(self._key, place, () if isinstance(self._key, JobKey) else contents, round)

    def _request(
        self, batch: Sequence[Write], token: str | None, attempts: policy.Attempts
    ) -> Iterator[tuple[int, str | Failure]]:
        # AWS may drop a new record whose name it has seen, so no name is used twice.
        member = "requestIdentifier" if token else "memoryRecordId"
        records = [w.wire | {member: f"{token[:32]}-{w.position}"} if token else w.wire for w in batch]
        expiry = batch[0].expiry and dict([batch[0].expiry])
        request = {"records": records, "recordExpirySpecification": expiry, "clientToken": token}
        reply = self._transport.call_within(attempts, self._operation, request, paced=True)
        failed = {record.get(member): record for record in reply.get("failedRecords") or ()}
        stored = {record.get(member): record for record in reply.get("successfulRecords") or ()}
        unsure = attempts.unanswered
        for write, name in zip(batch, (record[member] for record in records), strict=True):
            code = failed.get(name, {}).get("errorCode")
            if name in stored:
                yield write.position, stored[name]["memoryRecordId"]
            elif code == 404 and (write.on_missing == "done" or (unsure and self._operation == DELETE)):
                yield write.position, name
            elif token and (self._replayable or unsure) and name not in failed and None not in failed:
                yield write.position, ""  # The service ignored a token that it had seen.
            else:
                reason = failed.get(name, {}).get("errorMessage") or "The service gave no reason."
                yield write.position, Failure(write.position, write.item, code, wire.without_values(reason))


def read_ahead(items: Iterable[Any]) -> Iterable[Any]:
    """Finish reading a stream before any of it is changed: it may be a listing, which changes would shift.

    What does not fit in a few megabytes waits in a nameless temporary file.
    """
    return items if isinstance(items, Sized) else _spooled(arguments.several(items, "The records"))


def _spooled(items: Iterable[Any]) -> Iterator[Any]:
    import pickle
    from tempfile import SpooledTemporaryFile

    with SpooledTemporaryFile(8_000_000) as spool:
        held = sum(bool(spool.write(pickle.dumps(item))) for item in items)
        spool.seek(0)
        yield from (pickle.load(spool) for _ in range(held))


def _worth_retrying(write: Write, outcome: str | Failure) -> bool:
    code = outcome.code if isinstance(outcome, Failure) else None
    return code in _RETRYABLE or (code == 404 and write.on_missing == "retry")


def _batches(writes: Iterable[Write]) -> Iterator[list[Write]]:
    """How IAM judges a batch that mixes namespaces is not documented, so none does."""
    open_batches: dict[object, list[Write]] = {}
    held = 0
    for write in writes:
        key: object = write.namespaces, write.expiry
        open_batches.setdefault(key, []).append(write)
        held += 1
        if len(open_batches[key]) == BATCH or held > _BUFFER:
            batch = open_batches.pop(key if len(open_batches[key]) == BATCH else next(iter(open_batches)))
            held -= len(batch)
            yield batch
    yield from open_batches.values()
