"""Long-term records, as read and as written."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, Literal

from agentcore_memory.records.values import Preference, RecordValue, parse
from agentcore_memory.service.wire import SYSTEM_PREFIX, MetadataValue, read_time, read_value
from agentcore_memory.spec.layout import Layout
from agentcore_memory.spec.strategies import RecordKind

Ttl = int | Literal["default"] | None
"""Days, at least 31; None for no expiry; or the default of the call that takes it."""

_UPDATED = SYSTEM_PREFIX + "updatedAt"
_RECORD_TYPE = SYSTEM_PREFIX + "recordType"


@dataclass(slots=True)  # Not frozen, which would triple the cost of making one.
class Record:
    """One piece of long-term memory: a fact, preference, summary, episode or reflection, or your own text."""

    id: str
    text: str
    namespace: str
    """The path that it is filed under, which alone says whose it is."""
    score: float | None
    """From a search. It has no cut-off: unrelated text scores about 0.35 on AWS."""
    kind: RecordKind
    strategy: str | None
    """The name of the strategy that made it, or in whose namespace it was written."""
    metadata: Mapping[str, Any]
    created_at: datetime
    updated_at: datetime
    timestamp: datetime
    """When what it describes took place."""
    expires_at: datetime | None
    """Only `Memory.record()` fills this: listings and searches do not return it."""
    strategy_id: str | None
    type: str = "BASE"
    """`BASE`; `FULL_SESSION` for a session's whole summary, which repeats its topics; or `REFLECTION`."""
    shared: bool = False
    """Whether it is knowledge that all actors, or all of one tenant, recall."""

    @property
    def value(self) -> RecordValue | None:
        """The text, parsed. None for facts, and for text that is not in its strategy's format."""
        return parse(self.kind, self.text)


@dataclass(frozen=True, slots=True)
class NewRecord:
    """A record to write, for when plain text is not enough."""

    text: str
    _: KW_ONLY
    namespace: str | None = None
    """For `remember`, optional, and relative to the actor's root unless it starts with a slash."""
    metadata: Mapping[str, MetadataValue] = field(default_factory=dict)
    timestamp: datetime | None = None
    """When what it describes took place. By default, now."""
    ttl_days: Ttl = "default"
    strategy: str | None = None
    """Attribute the record to this strategy on the service. It costs one GetMemory per client."""


@dataclass(frozen=True, slots=True)
class RecordUpdate:
    """A change to `record`. What is None stays as it is; a new `namespace` moves it."""

    record: Record
    _: KW_ONLY
    text: str | Preference | None = None
    """Plain text for a preference replaces only the preference itself, and keeps its context."""
    metadata: Mapping[str, MetadataValue] | None = None
    """Merged into the metadata that `record` has."""
    namespace: str | None = None


def read_record(stored: Mapping[str, Any], layout: Layout) -> Record:
    """A record as the service returns it."""
    namespaces, strategy_id = stored.get("namespaces"), stored.get("memoryStrategyId")
    namespace = namespaces[0] if namespaces else ""
    created = updated = read_time(stored["createdAt"])
    metadata, record_type = {}, "BASE"
    for key, value in (stored.get("metadata") or {}).items():
        if not key.startswith(SYSTEM_PREFIX):
            metadata[key] = read_value(value)
        elif key == _UPDATED:
            updated = read_value(value)
        elif key == _RECORD_TYPE:
            record_type = read_value(value)
    home = layout.home_of(namespace, strategy_id, record_type == "REFLECTION")
    moment, expiry = stored.get("timestamp"), stored.get("expiresAt")
    return Record(
        stored["memoryRecordId"],
        stored["content"].get("text") or "",
        namespace,
        stored.get("score"),
        home.kind if home else "other",
        home.name if home else None,
        metadata,
        created,
        updated,
        created if moment is None else read_time(moment),
        None if expiry is None else read_time(expiry),
        strategy_id,
        record_type,
        layout.is_shared(namespace, strategy_id),
    )
