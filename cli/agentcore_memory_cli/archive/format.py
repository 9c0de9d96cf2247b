"""The lines of an export file. Every later release must read version 1: see docs/moving-data.md."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from agentcore_memory import AccessDenied, InvalidInput, Memory, NotFound, Record
from agentcore_memory.conversation.history import MAIN
from agentcore_memory.service.wire import read_time
from agentcore_memory.spec import ids
from agentcore_memory.spec.homes import strategy_name

Line = dict[str, Any]

FORMAT = "agentcore-memory-export"
VERSION = 1

# What JSON leaves as it is, though a terminal obeys it, a reader breaks a line at it or UTF-8 cannot hold it.
_UNSAFE = re.compile(r"[\x80-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def dump(line: Line) -> bytes:
    text = json.dumps(line, ensure_ascii=False, separators=(",", ":"))
    return f"{_UNSAFE.sub(lambda found: json.dumps(found[0])[1:-1], text)}\n".encode()


def parsed(text: str) -> Any:
    """The JSON value in `text`, or None if it is not one."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def json_lines(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """Each line that is not blank, by number, as `parsed` gives it."""
    return ((number, parsed(line)) for number, line in enumerate(lines, 1) if not line.isspace())


def whole_text(text: str) -> str:
    """Other tools have stored half of a surrogate pair, which cannot be written again. It becomes U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def write_time(moment: datetime) -> str:
    precision = "microseconds" if moment.microsecond % 1000 else "milliseconds"
    return moment.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def to_millisecond(time: str) -> str:
    """A written time, cut to what the service is known to keep."""
    return time[: len("2026-03-01T09:30:00.000")] + "Z"


def parse_time(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo:
            return moment.astimezone(UTC)
    except (TypeError, ValueError, OverflowError):
        pass
    raise InvalidInput("A time is not written as 2026-03-01T09:30:00.000Z.")


def header_line(
    memory: Memory, actor: str | None, tenant: str | None, erasures: Mapping[str, datetime] | None
) -> Line:
    """An actor's or a tenant's export may be handed to them, so only a whole memory's has its declaration."""
    homes, declaration = memory.transport.layout.homes, None
    with suppress(AccessDenied, NotFound):  # GetMemory does not reach another account's memory.
        declaration = None if actor or tenant else memory.transport.describe()
    arn = declaration["arn"] if declaration else memory.transport.address
    noted = {subject.removeprefix(ids.LEDGER): write_time(at) for subject, at in (erasures or {}).items()}
    return {
        "type": "header",
        "format": FORMAT,
        "version": VERSION,
        "exported_at": write_time(memory.transport.now()),
        "memory": memory.id,
        "actor": actor,
        "tenant": tenant,
        "multi_tenant": memory.spec.multi_tenant,
        "homes": [{"name": home.name, "kind": home.kind, "template": home.template.text} for home in homes],
        "shared_namespaces": list(memory.spec.shared_namespaces),
        "ids": memory.spec.ids,
        "region": memory.region,
        "arn": None if arn == memory.id else arn,
        "declaration": json.loads(json.dumps(declaration, default=write_time)),
        "erasures": None if erasures is None else noted,
    }


def event_line(wire: Mapping[str, Any]) -> Line:
    """The payload stays as the service gave it, so that no tool's encoding is lost."""
    branch = wire.get("branch") or {}
    return {
        "type": "event",
        "actor": wire["actorId"],
        "session": wire["sessionId"],
        "id": wire["eventId"],
        "timestamp": write_time(read_time(wire["eventTimestamp"])),
        "branch": branch.get("name") or MAIN,
        "root": branch.get("rootEventId"),
        "metadata": {key: value["stringValue"] for key, value in (wire.get("metadata") or {}).items()},
        "payload": [
            {member: value for member, value in item.items() if value is not None} or item
            for item in wire.get("payload") or ()
        ],
    }


def record_line(record: Record) -> Line:
    """Without `expires_at`, which only a second request can tell."""
    return {
        "type": "record",
        "id": record.id,
        "namespace": record.namespace,
        "home": record.strategy,
        "kind": record.kind,
        "attributed": record.strategy is not None and strategy_name(record.strategy_id) == record.strategy,
        "text": record.text,
        "metadata": write_metadata(record.metadata),
        "timestamp": write_time(record.timestamp),
        "created_at": write_time(record.created_at),
        "updated_at": write_time(record.updated_at),
    }


def end_line(events: int, records: int) -> Line:
    return {"type": "end", "events": events, "records": records}


def write_metadata(metadata: Mapping[str, Any]) -> Line:
    """The service holds every number as a float, and may or may not write 3 as 3.0."""
    written = {}
    for key, value in metadata.items():
        if isinstance(value, datetime):
            value = {"time": write_time(value)}
        elif isinstance(value, float) and value.is_integer():
            value = int(value)
        written[key] = value
    return written


def parse_metadata(metadata: Line) -> dict[str, Any]:
    return {key: parse_time(v.get("time", "")) if isinstance(v, dict) else v for key, v in metadata.items()}


_MEMBERS: dict[str, dict[str, Any]] = {
    "header": {"multi_tenant": bool, "homes": list, "shared_namespaces": list},
    "home": {"name": str, "kind": str, "template": str},
    "event": {
        **dict.fromkeys(("actor", "session", "id", "timestamp", "branch"), str),
        "root": str | None,
        "metadata": dict,
        "payload": list,
    },
    "record": {
        **dict.fromkeys(("namespace", "kind", "text", "timestamp"), str),
        "home": str | None,
        "attributed": bool,
        "metadata": dict,
    },
    "end": {"events": int, "records": int},
}
_OPTIONAL_IN_HEADER = {
    **dict.fromkeys(("exported_at", "memory", "actor", "tenant", "ids", "region", "arn"), str),
    **dict.fromkeys(("declaration", "erasures"), dict),
}
_NAMES_IN_HEADER = {"region": r"([a-z]+(-[a-z0-9]+)+)?", "tenant": r"[\w:-]*", "actor": r"[\w:/-]*"}


def checked(line: object, *types: str) -> Line:
    """A line of one of these types, with every member that import reads. Other members are ignored."""
    if not isinstance(line, dict):
        raise InvalidInput("This is not one whole JSON object in UTF-8.")
    if line.get("type") not in types:
        raise InvalidInput(f"Expected a line of type {' or '.join(types)}.")
    for member, kind in _MEMBERS[line["type"]].items():
        if not isinstance(line.get(member, ...), kind):
            raise InvalidInput(f"The {line['type']}'s {member!r} is missing or of the wrong type.")
    return line


def checked_header(line: object, source: object) -> Line:
    if not isinstance(line, dict) or line.get("format") != FORMAT or not isinstance(line.get("version"), int):
        raise InvalidInput(
            f"{source} does not start as `acmem export` starts a file: JSON Lines with a header, and named "
            ".gz if it is compressed. For chat logs, use `acmem backfill`."
        )
    if line["version"] != VERSION:
        raise InvalidInput(
            f"{source} is an export of version {line['version']}, and this release reads version "
            f"{VERSION}. Upgrade agentcore-memory-kit."
        )
    header = checked(line, "header")
    for member, kind in _OPTIONAL_IN_HEADER.items():
        if not isinstance(header.get(member), kind | None):
            raise InvalidInput(f"The header's {member!r} is of the wrong type.")
    for member, pattern in _NAMES_IN_HEADER.items():
        if not re.fullmatch(pattern, header.get(member) or "", re.ASCII):
            raise InvalidInput(f"The header's {member!r} is not one that an export writes.")
    for home in header["homes"]:
        checked(home | {"type": "home"} if isinstance(home, dict) else home, "home")
    return header
