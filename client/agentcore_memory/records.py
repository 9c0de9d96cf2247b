"""Long-term records, as read and as written."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime
from typing import Any, Literal

from agentcore_memory._wire import MetadataValue
from agentcore_memory.spec.strategies import RecordKind
from agentcore_memory.values import RecordValue, parse

Ttl = int | Literal["default"] | None
"""Days, at least 31; None for no expiry; or the default of the call that takes it."""


@dataclass(slots=True)  # Not frozen, which would triple the cost of making one.
class Record:
    id: str
    text: str
    namespace: str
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

    @property
    def value(self) -> RecordValue | None:
        """The text, parsed. None for facts, and for text that is not in its strategy's format."""
        return parse(self.kind, self.text)


@dataclass(frozen=True, slots=True)
class NewRecord:
    text: str
    _: KW_ONLY
    namespace: str | None = None
    """For `remember`, optional, and relative to the actor's root unless it starts with a slash."""
    metadata: Mapping[str, MetadataValue] = field(default_factory=dict)
    timestamp: datetime | None = None
    ttl_days: Ttl = "default"
    strategy: str | None = None
    """Attribute the record to this strategy on the service. It costs one GetMemory per client."""


@dataclass(frozen=True, slots=True)
class RecordUpdate:
    """A change to `record`. What is None stays as it is; a new `namespace` moves it."""

    record: Record
    _: KW_ONLY
    text: str | None = None
    metadata: Mapping[str, MetadataValue] | None = None
    """Merged into the metadata that `record` has."""
    namespace: str | None = None
