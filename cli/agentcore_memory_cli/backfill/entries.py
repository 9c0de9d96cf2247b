"""A file's messages, checked and put in the service's terms."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple, get_args

from agentcore_memory import InvalidInput, Memory, Message, StrictKey, arguments
from agentcore_memory.conversation import payloads
from agentcore_memory.conversation.messages import Role
from agentcore_memory.service.wire import event_metadata
from agentcore_memory.spec import ids
from agentcore_memory_cli.archive.jobs import Place
from agentcore_memory_cli.backfill.columns import Fields, Reading, Values, is_empty
from agentcore_memory_cli.backfill.identities import Identities
from agentcore_memory_cli.backfill.readers.content import said
from agentcore_memory_cli.backfill.rows import FIRST_ROWS, Rows
from agentcore_memory_cli.backfill.times import Times

ITEM_OVERHEAD = 72
"""Bytes of JSON around one message in a request."""

_ROLES = {role: role for role in get_args(Role)} | {
    **dict.fromkeys(("human", "customer", "humanmessagechunk"), "user"),
    **dict.fromkeys(("ai", "bot", "model", "agent", "gpt", "chatgpt", "aimessagechunk"), "assistant"),
    **dict.fromkeys(("function", "observation"), "tool"),
}
_NOT_SAID = {
    **dict.fromkeys(("system", "developer"), "system prompts"),
    "function_call": "tool calls",
    "reasoning": "reasoning blocks",
}
_SKIP = "skip"
_ROOM = payloads.ITEM_BYTES - ITEM_OVERHEAD
_encode_text = json.JSONEncoder(ensure_ascii=False).encode


class Utterance(NamedTuple):
    """One message, of a size that fits a request."""

    actor: str
    session: str
    seconds: float | None
    labels: str
    """Its namespace variables and metadata, as JSON: a request has one set of each."""
    role: str
    content: str
    """As JSON."""
    size: int
    line: Place


def message_fields(memory: Memory, reading: Reading) -> Fields:
    """The fields of a message for this memory."""
    content = [] if reading.activity else ["role", "text"]
    required = [
        "actor",
        *["tenant"] * memory.spec.multi_tenant,
        *content,
        *sorted(memory.transport.layout.variables),
    ]
    return Fields(reading, required, ["tenant", "session", "timestamp", *_metadata_keys(memory, reading)])


def _metadata_keys(memory: Memory, reading: Reading) -> list[str]:
    keys = (key for place in memory.spec.placements for key in place.metadata)
    return list(dict.fromkeys([*(key.name for key in keys if isinstance(key, StrictKey)), *reading.metadata]))


class Entries:
    """Makes the entries of each row, and tells `rows` what it left out."""

    def __init__(self, memory: Memory, reading: Reading, rows: Rows, raw: bool) -> None:
        self._layout, self._activity, self._rows = memory.transport.layout, reading.activity, rows
        self._ids = Identities(memory.spec, raw)
        self._times = Times(reading.timezone, reading.time_format)
        self._roles = _ROLES | {word.casefold(): role.casefold() for word, role in reading.roles.items()}
        if unknown := set(self._roles.values()) - set(known := (*get_args(Role), _SKIP)):
            raise InvalidInput(f"{unknown.pop()!r} is not a role. Use one of {', '.join(known)}.")
        self._variables, self._metadata = sorted(self._layout.variables), _metadata_keys(memory, reading)
        self._labelled = [*self._variables, *self._metadata]
        self._labels = lru_cache(4096, typed=True)(self._encode_labels)
        self._timed: bool | None = None

    def of(self, place: Place, values: Values) -> list[Utterance]:
        """A row's entries: none if it has no words, and several if it is long or holds a tool's result."""
        spoken = self._spoken(values)
        if not spoken:
            return []
        actor = self._ids.actor(values["actor"], values.get("tenant"))
        seconds = self._seconds(values.get("timestamp"))
        session = self._ids.session(values.get("session")) or _daily_session(seconds)
        try:
            labels = self._labels(*map(values.get, self._labelled))
        except TypeError:  # The cache cannot hash it.
            raise InvalidInput("A variable or a metadata value is a list or an object.") from None
        entries = [
            Utterance(actor, session, seconds, labels, role, part, size, place)
            for role, content in spoken
            for part, size in _parts(content)
        ]
        if len(self._rows.first) < FIRST_ROWS:
            self._rows.first += map(self._shown, entries[: FIRST_ROWS - len(self._rows.first)])
        return entries

    def _spoken(self, values: Values) -> list[tuple[str, object]]:
        content = values["text"]
        if is_empty(content):
            self._rows.empty += 1
            return []
        if self._activity:
            return [("other", content)]
        word = str(values["role"] or "").strip().casefold()
        role = self._roles.get(word)
        if role == _SKIP or (role is None and word in _NOT_SAID):
            self._rows.left_out[_NOT_SAID.get(word) or f"{word!r} messages"] += 1
            return []
        if role is None:
            unknown = f"The role {word[:30]!r} is unknown. Map it, as --role rep=assistant."
            raise InvalidInput(unknown if word else "The role is empty.")
        return [pair for pair in said(role, content, self._rows.left_out) if not is_empty(pair[1])]

    def _seconds(self, value: object) -> float | None:
        timed = value not in (None, "")
        if self._timed is None:
            self._timed = timed
        if timed != self._timed:
            has = "has a time, and the first has none" if timed else "has no time, and the first has one"
            raise InvalidInput(f"This row {has}, so they cannot be put in order.")
        return self._times.read(value) if timed else None

    def _encode_labels(self, *values: object) -> str:
        given = {
            name: value if isinstance(value, str) else _as_text(value)
            for name, value in zip(self._labelled, values, strict=True)
            if value not in (None, "")
        }
        variables = {name: given.get(name, "") for name in self._variables}
        metadata = {name: given[name] for name in self._metadata if name in given}
        self._layout.checked_variables(variables)
        event_metadata(metadata)
        return json.dumps([variables, metadata])

    def _shown(self, entry: Utterance) -> dict[str, object]:
        return {
            "actor": self._rows.typed(entry.actor),
            "session": str(ids.decode(entry.session, ids.SESSION_LIMIT)),
            "time": entry.seconds and datetime.fromtimestamp(entry.seconds, UTC),
            "role": entry.role,
            "text": json.loads(entry.content),
        }


def _daily_session(seconds: float | None) -> str:
    """The service would make up a session for each request, and so write as many summaries."""
    return "backfill" if seconds is None else f"backfill-{datetime.fromtimestamp(seconds, UTC).date()}"


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else json.dumps(value)


def _parts(content: object) -> Iterator[tuple[str, int]]:
    """The content as JSON, with its size. Text too long for a request is cut between words."""
    if isinstance(content, dict | list):
        size = len(arguments.utf8(_encode_text(content), "The content"))
        if size > _ROOM:
            raise InvalidInput(
                "The JSON is over the 100 KB that a request takes. Split it into several rows."
            )
        payloads.encode_for_extraction([Message("other", content)])
        yield json.dumps(content), size
        return
    text = content if isinstance(content, str) else _as_text(content)
    start = 0
    while start < len(text):
        part = text[start : start + _ROOM]
        while (size := len(arguments.utf8(encoded := _encode_text(part), "The text"))) > _ROOM:
            part = part[: len(part) * _ROOM // size - 1]
            part = part[: max(part.rfind(" ", -200), part.rfind("\n", -200)) + 1] or part
        yield encoded, size
        start += len(part)
