"""The ledger of erasures, which lets a rerun, a redrive and an import know of an erasure made elsewhere.

Each erased session, actor or tenant has a record with no TTL at `ids.ledger_namespace`. Its text is
`{"erasure":1,"began":<epoch>,"through":<epoch>,"complete":<bool>,"doubted":[<digest>],"vacant":<bool>}`, and
one that was copied from another memory adds `"swept":<epoch>`. Deployed memories depend on this format.
Entries are never deleted, since a deletion reaches the change feed without the namespace by which we hide it.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from agentcore_memory.errors import AccessDenied, NotFound
from agentcore_memory.records import bulk, single, writes
from agentcore_memory.records.model import NewRecord, Record, read_record
from agentcore_memory.service import wire
from agentcore_memory.service.transport import Transport
from agentcore_memory.spec import ids
from agentcore_memory.spec.templates import slashed


class Entry(NamedTuple):
    """The latest erasure of one subject. Its times are by the service's clock."""

    began: datetime
    complete: bool
    through: datetime
    """The latest date on any event that it covers, which a wrong clock can put after `began`."""
    swept: datetime
    """When it last deleted all that there was."""
    doubted: tuple[str, ...] = ()
    """Digests of the subject's sessions whose records were left. The sessions stay listed for only a day."""
    vacant: bool = False
    """No sweep has ever found anything, so the id may be misspelt."""

    def text(self, **more: float) -> str:
        """The entry as it is stored."""
        times = {"began": self.began.timestamp(), "through": self.through.timestamp()}
        fields = {"erasure": 1, **times, "complete": self.complete, "doubted": self.doubted}
        return json.dumps(fields | {"vacant": self.vacant, **more}, separators=(",", ":"))


class LedgerSlot:
    """One subject's place in the ledger. If the caller may not use that, the entry lives only here."""

    def __init__(self, transport: Transport, namespace: str) -> None:
        self._transport, self._namespace = transport, namespace
        self._record_id: str | None = None
        self.entry: Entry | None = None
        self.denied = False
        try:
            listed = transport.items("ListMemoryRecords", paced=True, namespace=namespace)
            # Listings trail updates, so what they show is fetched again.
            records = (single.read(transport, each["memoryRecordId"], namespace) for each in listed)
            self.entry, self._record_id = max(((_entry(r), r.id) for r in records), default=(None, None))
        except AccessDenied:
            self.denied = True

    def write(self, entry: Entry) -> None:
        """Replace the entry, or add one."""
        self.entry = entry
        try:
            if not self.denied and not self._update(entry):
                self._record_id = next(iter(add(self._transport, {self._namespace: entry.text()})), None)
        except AccessDenied:
            self.denied = True

    def _update(self, entry: Entry) -> bool:
        if self._record_id:
            with suppress(NotFound):  # A new record cannot be updated for a minute.
                single.update(self._transport, self._record_id, self._namespace, entry.text())
                return True
        return False


def entries(transport: Transport, tenant_id: str | None = None) -> dict[str, list[Entry]]:
    """The whole ledger, or one tenant's part of it, by namespace."""
    found: dict[str, list[Entry]] = {}
    part = ids.ledger_namespace(tenant_id)
    for stored in transport.items("ListMemoryRecords", paced=True, namespacePath=part):
        record = read_record(stored, transport.layout)
        found.setdefault(slashed(record.namespace), []).append(_entry(record))
    return found


def add(transport: Transport, texts: Mapping[str, str]) -> list[str]:
    """Store the texts of entries, which are given by namespace, and return their ids."""
    records = [NewRecord(text, namespace=namespace) for namespace, text in texts.items()]
    batches = bulk.Bulk(transport, bulk.CREATE)
    with single.plain_errors():
        return batches.run(records, lambda record: writes.creation(transport, record, None)).ids or []


def _entry(record: Record) -> Entry:
    """One that cannot be read still shows that its subject was erased, and must not stop work for others."""
    with suppress(ValueError, LookupError, TypeError, OverflowError):
        if (fields := json.loads(record.text))["erasure"] == 1:
            began, through = wire.read_time(float(fields["began"])), wire.read_time(float(fields["through"]))
            swept = wire.read_time(float(fields["swept"])) if "swept" in fields else record.updated_at
            doubted, vacant = tuple(map(str, fields["doubted"])), fields.get("vacant") is True
            return Entry(began, fields["complete"] is True, through, swept, doubted, vacant)
    return Entry(record.updated_at, True, record.updated_at, record.updated_at)
