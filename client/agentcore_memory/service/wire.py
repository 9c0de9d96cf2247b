"""Times, client tokens and metadata, between Python and the service."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from agentcore_memory.arguments import aware, expect
from agentcore_memory.errors import InvalidInput

Json = dict[str, Any]
MetadataValue = str | float | Sequence[str] | datetime

DATA_PLANE = "bedrock-agentcore"
CONTROL_PLANE = "bedrock-agentcore-control"
SYSTEM_PREFIX = "x-amz-agentcore-memory-"
EVENT_KEYS = 15

_LABEL = re.compile(r"[a-zA-Z0-9\s._:/=+@-]*", re.ASCII)
_ECHOED_VALUE = re.compile(r"(?<=Value )'.*'(?= at ')", re.DOTALL)


def now() -> datetime:
    """The time by this machine's clock. `Transport.now` gives the service's."""
    return datetime.now(UTC)


def read_time(value: float | str) -> datetime:
    """A time given as epoch seconds, or in ISO 8601."""
    return datetime.fromisoformat(value) if isinstance(value, str) else datetime.fromtimestamp(value, UTC)


def read_epoch(value: float) -> datetime:
    """Deliveries give seconds or milliseconds. The ranges meet in 1973 and 5138."""
    return read_time(value / 1000 if value > 1e11 else value)


def token(*parts: object) -> str:
    """A client token that is the same whenever `parts` are."""
    return sha256(ascii(parts).encode()).hexdigest()


def without_values(message: str) -> str:
    """The service's message, less the request values that it quotes."""
    return _ECHOED_VALUE.sub("(withheld)", message)


def label(text: object, what: str, most: int, least: int = 1) -> str:
    """`text`, if the service takes it as a metadata key or value."""
    if not (isinstance(text, str) and least <= len(text) <= most and _LABEL.fullmatch(text)):
        raise InvalidInput(
            f"{what} must be a string of {least} to {most} ASCII letters, digits, spaces or any of ._:/=+@-"
        )
    return text


def event_metadata(metadata: Mapping[str, str]) -> dict[str, Any] | None:
    """An event's metadata on the wire."""
    if len(expect(metadata, Mapping, "metadata", "a dict")) > EVENT_KEYS:
        raise InvalidInput(f"An event takes at most {EVENT_KEYS} metadata keys.")
    return {
        label(key, "A metadata key", 128): {"stringValue": label(value, f"Metadata {key!r}", 256, least=0)}
        for key, value in metadata.items()
    } or None


def write_value(key: str, value: MetadataValue) -> dict[str, Any]:
    """One value of a record's metadata on the wire."""
    what = f"Metadata {key!r}"
    if isinstance(value, str):
        return {"stringValue": label(value, what, 256)}
    if isinstance(value, datetime):
        return {"dateTimeValue": aware(value)}
    if isinstance(value, list | tuple) and 1 <= len(value) <= 5:
        return {"stringListValue": [label(item, f"An item of metadata {key!r}", 64) for item in value]}
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e308:
        if float(value) != value:
            raise InvalidInput(f"{what} is too large a number to be stored exactly. Store it as a string.")
        return {"numberValue": value}
    raise InvalidInput(f"{what} must be a string, a finite number, a time, or a list of 1 to 5 strings.")


def read_value(union: Any) -> Any:
    """One value of a record's metadata, from the wire."""
    if not isinstance(union, dict):
        return union
    if (moment := union.get("dateTimeValue")) is not None:
        return read_time(moment)
    return next((value for name, value in union.items() if value is not None and name != "__type"), None)
