"""Finding the records that are worth removing: one by its id, duplicates, and old ones."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from agentcore_memory import Actor, InvalidInput, Memory, NotFound, PartialFailure, Record
from agentcore_memory.records import single
from agentcore_memory.service import policy
from agentcore_memory.service.threads import overlapped
from agentcore_memory.spec import ids
from agentcore_memory.spec.strategies import LISTING_LAG
from agentcore_memory.spec.templates import slashed

_NEVER = datetime.max.replace(tzinfo=UTC)


class Duplicates(NamedTuple):
    """Records that say the same. The newest is kept."""

    kept: Record
    copies: list[Record]


def find_record(memory: Memory, id: str, *, namespace: str | None = None) -> Record:
    """Anyone's record. A caller whose grant is scoped must give its `namespace`."""
    if namespace is None:
        record = single.fetch(memory.transport, id, None)
    else:
        record = memory.record(id, namespace=namespace)
    if record.namespace.startswith(ids.LEDGER):
        raise InvalidInput("That record is an entry in the ledger of erasures, which must stay as it is.")
    return record


def find_own_record(actor: Actor, id: str, *, namespace: str | None = None) -> Record:
    """A record, only if it is the actor's. Without `namespace`, their records are listed to find it."""
    if namespace is None:
        namespace = next((record.namespace for record in actor.records() if record.id == id), None)
    if namespace is None:
        raise InvalidInput(f"Actor {actor.id} has no record {id}. `acmem records` lists them.")
    return actor.record(id, namespace=namespace)


def duplicates(memory: Memory, records: Iterable[Record]) -> list[Duplicates]:
    """Those alike in namespace, metadata and text, but for case, spacing and a full stop."""
    # A listing trails deletes and corrections, and gives no expiry, so each suspect is read afresh.
    suspects = chain.from_iterable(_alike(records))
    found = []
    for *older, kept in _alike(filter(None, overlapped(partial(_current, memory), suspects))):
        if copies := [copy for copy in older if (copy.expires_at or _NEVER) <= (kept.expires_at or _NEVER)]:
            found.append(Duplicates(kept, copies))
    return found


def older_than(records: Iterable[Record], cutoff: datetime) -> list[Record]:
    """By `timestamp`, which an import keeps and a correction renews."""
    return list({record.id: record for record in records if record.timestamp < cutoff}.values())


def unchanged(
    memory: Memory, records: list[Record], list_again: Callable[[], Iterable[Record]]
) -> list[Record]:
    """Those that are still as they were listed: a listing trails a correction by minutes."""
    current: Iterable[Record | None]
    lag = LISTING_LAG.total_seconds()
    if len(records) / memory.transport.quotas.rates["GetMemoryRecord"] < lag:
        current = overlapped(partial(_current, memory), records)
    else:  # Waiting for the listing to catch up is quicker than reading so many.
        policy.pause(lag)
        current = list_again()
    state = attrgetter("namespace", "text", "metadata", "timestamp")
    listed = {record.id: state(record) for record in records}
    same = {record.id for record in current if record and listed.get(record.id) == state(record)}
    return [record for record in records if record.id in same]


def delete(memory: Memory, records: list[Record]) -> int:
    """How many went. Listings trail deletes, so one that has gone already is no failure."""
    try:
        return memory.delete_records(records).succeeded
    except PartialFailure as error:
        if any(failure.code != 404 for failure in error.result.failures):
            raise
        return error.result.succeeded


def _alike(records: Iterable[Record]) -> list[list[Record]]:
    """Groups of two or more, each oldest first."""
    groups: dict[object, dict[str, Record]] = defaultdict(dict)
    for record in records:
        text = " ".join(unicodedata.normalize("NFC", record.text).casefold().split()).removesuffix(".")
        key = slashed(record.namespace), record.kind, text, repr(sorted(record.metadata.items()))
        groups[key][record.id] = record  # Pages can shift while they are read, and so repeat a record.
    by_age = attrgetter("timestamp", "created_at", "id")
    return [sorted(group.values(), key=by_age) for group in groups.values() if len(group) > 1]


def _current(memory: Memory, listed: Record) -> Record | None:
    try:
        return find_record(memory, listed.id, namespace=listed.namespace or None)
    except NotFound:
        return None
