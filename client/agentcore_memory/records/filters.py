"""Typed metadata filters. Several in a list must all hold."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from agentcore_memory.errors import InvalidInput
from agentcore_memory.service.wire import SYSTEM_PREFIX, Json, label, write_value
from agentcore_memory.spec.memory import MemorySpec

_CREATED = SYSTEM_PREFIX + "createdAt"
_UPDATED = SYSTEM_PREFIX + "updatedAt"
_SYSTEM_TYPES = {_CREATED: "time", _UPDATED: "time", SYSTEM_PREFIX + "recordType": "string"}
_COMPARISONS = ("GREATER_THAN", "GREATER_THAN_OR_EQUALS", "LESS_THAN", "LESS_THAN_OR_EQUALS")
# For each type of key: the operators that take a value, the kind of value, and how to say so.
_TAKES = {
    "string": (("EQUALS_TO",), "stringValue", "equals, with a string"),
    "string_list": (("CONTAINS",), "stringValue", "contains, with a string"),
    "number": (("EQUALS_TO", *_COMPARISONS), "numberValue", "equals or a comparison, with a number"),
    "time": (("BEFORE", "AFTER"), "dateTimeValue", "the created_ and updated_ filters"),
}


@dataclass(frozen=True)
class Where:
    """One condition on metadata. Events take `equals`, `exists` and `missing`; records take all."""

    key: str
    operator: str
    value: str | float | datetime | None = None

    @classmethod
    def equals(cls, key: str, value: str | float) -> Self:
        """The key's string or number is exactly this."""
        return cls(key, "EQUALS_TO", value)

    @classmethod
    def contains(cls, key: str, item: str) -> Self:
        """A string list has this whole item."""
        return cls(key, "CONTAINS", item)

    @classmethod
    def exists(cls, key: str) -> Self:
        """The key has any value."""
        return cls(key, "EXISTS")

    @classmethod
    def missing(cls, key: str) -> Self:
        """The key has no value."""
        return cls(key, "NOT_EXISTS")

    @classmethod
    def greater_than(cls, key: str, number: float) -> Self:
        """The key's number is above this one."""
        return cls(key, "GREATER_THAN", number)

    @classmethod
    def at_least(cls, key: str, number: float) -> Self:
        """The key's number is this one or above."""
        return cls(key, "GREATER_THAN_OR_EQUALS", number)

    @classmethod
    def less_than(cls, key: str, number: float) -> Self:
        """The key's number is below this one."""
        return cls(key, "LESS_THAN", number)

    @classmethod
    def at_most(cls, key: str, number: float) -> Self:
        """The key's number is this one or below."""
        return cls(key, "LESS_THAN_OR_EQUALS", number)

    @classmethod
    def created_after(cls, moment: datetime) -> Self:
        """The service stored the record after this time."""
        return cls(_CREATED, "AFTER", moment)

    @classmethod
    def created_before(cls, moment: datetime) -> Self:
        """The service stored the record before this time."""
        return cls(_CREATED, "BEFORE", moment)

    @classmethod
    def updated_after(cls, moment: datetime) -> Self:
        """The record last changed after this time."""
        return cls(_UPDATED, "AFTER", moment)

    @classmethod
    def updated_before(cls, moment: datetime) -> Self:
        """The record last changed before this time."""
        return cls(_UPDATED, "BEFORE", moment)


Filters = Where | Iterable[Where]


def for_records(filters: Filters, spec: MemorySpec) -> list[Json] | None:
    """Filters on the wire, checked against the indexed keys."""
    expressions = []
    for where in _listed(filters):
        types = {key.name: key.type for key in spec.index} | _SYSTEM_TYPES
        if where.key not in types:
            known = ", ".join(key.name for key in spec.index) or "none"
            raise InvalidInput(f"Cannot filter on {where.key!r}: declare it first. Indexed keys: {known}.")
        operand = None
        if where.operator not in ("EXISTS", "NOT_EXISTS"):
            operators, member, advice = _TAKES[types[where.key]]
            operand = {} if where.value is None else write_value(where.key, where.value)
            if where.operator not in operators or member not in operand:
                raise InvalidInput(f"Key {where.key!r} is a {types[where.key]}: filter it by {advice}.")
        expressions.append(_expression(where, operand))
    return expressions or None


def for_events(filters: Filters) -> list[Json] | None:
    """Filters on the wire, for ListEvents."""
    expressions = []
    for where in _listed(filters):
        operand = None
        if where.operator == "EQUALS_TO":
            operand = {"stringValue": label(where.value, f"The value for {where.key!r}", 256, least=0)}
        elif where.operator not in ("EXISTS", "NOT_EXISTS"):
            raise InvalidInput("Events can be filtered only by equals, exists and missing.")
        expressions.append(_expression(where, operand))
    return expressions or None


def _listed(filters: Filters) -> list[Where]:
    listed = list(filters) if isinstance(filters, Iterable) else [filters]
    if len(listed) > 5 or not all(isinstance(each, Where) and isinstance(each.key, str) for each in listed):
        raise InvalidInput("where takes up to five filters, such as Where.equals('topic', 'travel').")
    return listed


def _expression(where: Where, operand: Json | None) -> Json:
    left = {"metadataKey": label(where.key, "A metadata key", 128)}
    right = {"right": {"metadataValue": operand}} if operand else {}
    return {"left": left, "operator": where.operator} | right
