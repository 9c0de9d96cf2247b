"""Records to create, update and delete, checked and put in the service's terms."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from agentcore_memory import arguments
from agentcore_memory.errors import InvalidInput
from agentcore_memory.records.bulk import CREATE, Bulk, BulkResult, Write
from agentcore_memory.records.model import NewRecord, Record, RecordUpdate, Ttl
from agentcore_memory.records.values import Preference, parse
from agentcore_memory.service.transport import Transport
from agentcore_memory.service.wire import SYSTEM_PREFIX, Json, MetadataValue, label, now, write_value
from agentcore_memory.spec.layout import Layout, checked_namespace
from agentcore_memory.spec.strategies import LISTING_LAG

Notes = str | NewRecord | Iterable[str | NewRecord]

SHORTEST_TTL = 31

_WIRE_MEMBERS = {"string": "stringValue", "string_list": "stringListValue", "number": "numberValue"}


def remember(
    transport: Transport, records: Notes, place: Callable[[NewRecord], str], ttl_days: Ttl, key: str | None
) -> BulkResult:
    """Create records, each in the namespace that `place` gives it."""

    def prepare(item: str | NewRecord) -> Write:
        record = item if isinstance(item, NewRecord) else NewRecord(item)
        return creation(transport, replace(record, namespace=place(record)), ttl_days)

    if isinstance(records, Mapping | bytes):
        raise InvalidInput(f"remember takes strings or NewRecords, not a {type(records).__name__}.")
    items = [records] if isinstance(records, str | NewRecord) else records
    return Bulk(transport, CREATE, key).run(items, prepare)


def creation(transport: Transport, record: NewRecord, ttl_days: Ttl) -> Write:
    """A new record, checked."""
    if not isinstance(record, NewRecord) or record.namespace is None:
        raise InvalidInput("Expected NewRecord(text, namespace=...).")
    layout, namespace = transport.layout, checked_namespace(record.namespace)
    wire: Json = {
        "namespaces": [namespace],
        "content": _content(record.text),
        "timestamp": now() if record.timestamp is None else arguments.aware(record.timestamp),
    }
    if record.metadata:
        wire["metadata"] = _metadata(layout, arguments.expect(record.metadata, Mapping, "metadata", "a dict"))
    if record.strategy is not None:
        strategy = transport.live().strategy(record.strategy)
        if dropped := sorted(wire.get("metadata", {}).keys() - strategy.metadata_keys):
            raise InvalidInput(
                f"The service would drop metadata {dropped}, which strategy {record.strategy!r} does not "
                "declare. Declare the keys, or leave strategy= out."
            )
        wire["memoryStrategyId"] = strategy.id
    days = ttl_days if record.ttl_days == "default" else record.ttl_days
    if days == "default":  # AWS never gives a directly written record its strategy's TTL.
        home = layout.home_of(namespace, wire.get("memoryStrategyId"), False)
        days = home.ttl_days if home else None
    stated_time = record.timestamp and wire["timestamp"]
    stated_days = None if record.ttl_days == ttl_days == "default" else str(days)
    details = sorted(wire.get("metadata", {}).items()), record.strategy, stated_time, stated_days
    return Write(wire, (namespace,), None if days is None else _expiry(days), details=details)


def update(layout: Layout, change: RecordUpdate, ttl_days: Ttl) -> Write:
    """A change to a record, checked."""
    if not isinstance(change, RecordUpdate) or not isinstance(record := change.record, Record):
        raise InvalidInput("Expected RecordUpdate(record, ...).")
    namespace = record.namespace if change.namespace is None else checked_namespace(change.namespace)
    wire: Json = {"memoryRecordId": record.id, "timestamp": record.timestamp}
    if namespace:
        wire["namespaces"] = [namespace]
    if record.namespace:
        wire["sourceNamespaces"] = [record.namespace]
    if change.text is not None:
        wire |= {"content": _content(_in_format(change.text, record.kind, record.value)), "timestamp": now()}
    added = arguments.expect(change.metadata or {}, Mapping, "metadata", "a dict")
    # Whether the service merges metadata or replaces it is not documented. Sending all suits both.
    if metadata := {**record.metadata, **added}:
        wire["metadata"] = _metadata(layout, metadata)
    expiry = None if ttl_days == "default" else _expiry(ttl_days)
    return Write(wire, (record.namespace, namespace), expiry, _on_missing(record))


def rewording(id: str, namespace: str, kind: str, text: str | Preference) -> Write:
    """New text for a record that has not been read."""
    wire = {
        "memoryRecordId": id,
        "timestamp": now(),
        "content": _content(_in_format(text, kind, None)),
        "namespaces": [namespace],
        "sourceNamespaces": [namespace],
    }
    return Write(wire, (namespace,))


def deletion(record: Record) -> Write:
    """The removal of a record."""
    if not isinstance(record, Record):
        raise InvalidInput("Expected a Record, whose namespace IAM needs. With an id, use delete_record().")
    wire = {"memoryRecordId": record.id} | ({"namespace": record.namespace} if record.namespace else {})
    return Write(wire, (record.namespace,), on_missing=_on_missing(record))


def _in_format(text: str | Preference, kind: str, old: object) -> str:
    """Preferences are stored as JSON, so plain text for one is put back in that form."""
    if kind == "preference" and isinstance(text, str) and text and parse(kind, text) is None:
        text = (old if isinstance(old, Preference) else Preference(""))._replace(preference=text)
    if not isinstance(text, Preference):
        return text
    for part in (text.preference, text.context, *text.categories):
        arguments.expect(part, str, "Each part of a Preference", "a string")
    return json.dumps(text._asdict(), ensure_ascii=False)


def _on_missing(record: Record) -> str:
    return "retry" if now() - record.created_at < LISTING_LAG else "fail"


def _expiry(days: int | None) -> tuple[str, str | int]:
    if days is None:
        return "action", "REMOVE"
    return "recordExpiryDurationDays", arguments.count(days, "ttl_days", SHORTEST_TTL)


def _content(text: str) -> dict[str, str]:
    if not isinstance(text, str) or not 1 <= len(text) <= 16_000:
        raise InvalidInput("A record is text of 1 to 16,000 characters. Split longer text into several.")
    arguments.utf8(text, "A record")
    return {"text": text}


def _metadata(layout: Layout, metadata: Mapping[str, MetadataValue]) -> Json:
    if len(metadata) > 20:
        raise InvalidInput("A record takes at most 20 metadata keys.")
    wire = {label(key, "A metadata key", 128): write_value(key, v) for key, v in metadata.items()}
    if any(key.startswith(SYSTEM_PREFIX) for key in wire):
        raise InvalidInput(f"Metadata keys that start with {SYSTEM_PREFIX} are the service's own.")
    for key in layout.spec.index:
        if key.name in wire and _WIRE_MEMBERS[key.type] not in wire[key.name]:
            raise InvalidInput(f"Metadata {key.name!r} is indexed as a {key.type}: give it one.")
    return wire
