"""Messages as an event's payload. Stored events depend on this format.

Text goes in conversational items and JSON in json items, where extraction and other tools can read them.
If that alone would not read back equal, an outline follows in blob items: one JSON text, cut to size,
`{"acmem":1,"messages":[...]}`. Each entry has a `role` and one of `text` (how many conversational items to
join), `json` (take the next json item) or `value` (the content itself), and may have `call` (id and name)
or `result` (id and error flag). In a value, `{"$":"<base64>"}` is bytes and other `$` keys gain a `$`;
bytes with `media` (type, URL, name, and whether there is no data) beside them are a `Media`. An entry also
has the message's `extract`, `continues` and `original`, unless they are at their defaults. What is not for
extraction is always a `value`.

The outline may also hold notes on the event: `at`, the epoch seconds when it was said, if the event had to be
dated later; and `skipped`, if it skipped extraction and its metadata has no room to say so.
"""

import json
import math
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, get_args

from agentcore_memory import arguments
from agentcore_memory.conversation import sdk_messages
from agentcore_memory.conversation.messages import Media, Message, Role, ToolCall, ToolResult
from agentcore_memory.conversation.sdk_messages import ENVELOPE, MALFORMED
from agentcore_memory.errors import ConfigurationError, InvalidInput

Item = dict[str, Any]

ITEM_BYTES = 100_000
EVENT_ITEMS = 100
EVENT_BYTES = 10_000_000
_DEPTH = 100
_OUTLINE = '{"acmem":'
_ROLES: dict[str, Role] = {role.upper(): role for role in get_args(Role)}
_TOO_LARGE = (
    "This turn is larger than one event: 10 MB in all, in 100 items of 100 KB, with bytes counting 4/3. "
    "Nothing was sent. Store large content elsewhere and keep a link, or add it in several turns."
)


def encode(messages: Iterable[Message], notes: Item | None = None) -> list[Item]:
    items: list[Item] = []
    outline = [_place(message, items) for message in checked(messages)]
    if not outline:
        raise InvalidInput("There is nothing to store: every message is missing or empty.")
    plain = all(entry.keys() == {"role", "text"} and entry["text"] == 1 for entry in outline)
    texts = (item["conversational"]["content"]["text"] for item in items)
    if notes or not plain or any(text.startswith(ENVELOPE) for text in texts):
        items += (
            {"blob": part} for part in _split(_json({"acmem": 1, "messages": outline, **(notes or {})}))
        )
    if len(items) > EVENT_ITEMS or _size(items) > EVENT_BYTES:
        raise InvalidInput(_TOO_LARGE)
    return items


def encode_for_extraction(messages: Iterable[Message]) -> list[Item]:
    """IngestData's payload, which is never read back."""
    items: list[Item] = []
    for message in checked(messages):
        if message.extract and _place(message, items).keys() & {"value", "call"}:
            raise InvalidInput("ingest takes text and JSON of up to 100 KB, not bytes or tool calls.")
    if not 1 <= len(items) <= EVENT_ITEMS or _size(items) > ITEM_BYTES:
        raise InvalidInput("ingest takes 1 to 100 messages of 100 KB in all. Split them over several calls.")
    return items


def measure(message: Message) -> tuple[float, int]:
    """How many of an event's items, and about how many of its bytes, a message takes."""
    items: list[Item] = []
    entry = _json(_place(message, items))
    return len(items) + len(arguments.utf8(entry, "A message")) / ITEM_BYTES, _size([items, entry])


def checked(messages: Iterable[Message]) -> Iterator[Message]:
    """Messages with a known role. Empty text is dropped: the service and models both refuse it."""
    for position, message in enumerate(arguments.several(messages, "messages")):
        if not isinstance(message, Message):
            raise InvalidInput(f"Expected Message(role, content), not {type(message).__name__}.")
        if str(message.role).upper() not in _ROLES:
            raise InvalidInput(f"The role of message {position} must be one of {get_args(Role)}.")
        if isinstance(message.content, ToolCall | ToolResult):
            arguments.expect(message.content.id, str, "A tool call's id", "a string")
        if message.content != "":
            yield message


def decode(items: list[Item]) -> tuple[tuple[Message, ...], Item]:
    """An event's messages, and the notes on it."""
    if items and isinstance(items[-1].get("blob"), str):
        blobs = [blob for item in items if isinstance(blob := item.get("blob"), str)]
        if blobs[0].startswith(_OUTLINE):
            with suppress(*MALFORMED):  # Then it only looks like ours.
                outline = json.loads("".join(blobs))
                return tuple(_outlined(outline, items)), outline
    messages: list[Message] = []
    for item in items:
        if said := item.get("conversational"):
            role, text = _ROLES.get(said["role"], "other"), said["content"].get("text") or ""
            if text.startswith(ENVELOPE):
                messages += sdk_messages.unwrap(role, text)
            else:
                messages.append(Message(role, text))
        elif data := item.get("json"):
            messages.append(Message("other", data.get("content")))
        else:
            messages += sdk_messages.unwrap_blob(item.get("blob"))
    return tuple(messages), {}


def foreign_blobs(items: list[Item]) -> list[Any]:
    """What other tools stored that is no message."""
    blobs = [item["blob"] for item in items if "blob" in item]
    if blobs and str(blobs[0]).startswith(_OUTLINE):
        return []
    return [blob for blob in blobs if not sdk_messages.unwrap_blob(blob)]


def _place(message: Message, items: list[Item]) -> Item:
    """Add the message's readable items, and return its entry in the outline."""
    entry: Item = {"role": message.role.lower()}
    if not message.extract:
        entry["extract"] = False
    if message.continues:
        entry["continues"] = True
    if message.original:
        entry["original"] = _pack(message.original)
    content = message.content
    if isinstance(content, ToolCall):
        return entry | {"call": _pack([content.id, content.name]), "value": _pack(content.input)}
    if isinstance(content, ToolResult):
        entry["result"] = _pack([content.id, content.is_error])
        content = content.output
    if not message.extract:
        return entry | {"value": _pack(content)}
    if isinstance(content, str) and content:
        parts = list(_split(content))
        items += ({"conversational": {"role": message.role.upper(), "content": {"text": p}}} for p in parts)
        return entry | {"text": len(parts)}
    packed = _pack(content)
    is_json = isinstance(content, dict | list) and "result" not in entry and not _holds_bytes(content)
    if is_json and _size(content) <= ITEM_BYTES:
        items.append({"json": {"content": content}})
        return entry | {"json": 1}
    return entry | {"value": packed}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _size(value: object) -> int:
    """As the service measures it: in bytes of UTF-8."""
    return len(arguments.utf8(_json(value), "A message"))


def _split(text: str) -> Iterator[str]:
    data, at = arguments.utf8(text, "A message"), 0
    while at < len(data):
        part = data[at : at + ITEM_BYTES].decode(errors="ignore")  # Leaves a cut character for the next.
        at += len(part.encode())
        yield part


def _outlined(outline: Item, items: list[Item]) -> Iterator[Message]:
    if outline["acmem"] != 1:
        raise ConfigurationError("A newer agentcore-memory-kit wrote this event: upgrade to read it.")
    readable = iter(items)
    content: Any
    for entry in outline["messages"]:
        if "text" in entry:
            content = "".join(
                next(readable)["conversational"]["content"]["text"] for _ in range(entry["text"])
            )
        else:
            content = next(readable)["json"]["content"] if "json" in entry else _unpack(entry["value"])
        if call := entry.get("call"):
            content = ToolCall(call[0], call[1], content)
        elif result := entry.get("result"):
            content = ToolResult(result[0], content, result[1])
        yield Message(
            entry["role"],
            content,
            extract=entry.get("extract", True),
            continues=entry.get("continues", False),
            original=_unpack(entry.get("original")),
        )


def _pack(value: object, depth: int = 0) -> Any:
    if depth > _DEPTH:
        raise InvalidInput(f"A message is nested more than {_DEPTH} deep, or holds itself. Flatten it.")
    if isinstance(value, bytes | bytearray):
        return {"$": b64encode(value).decode()}
    if isinstance(value, Media):
        arguments.expect(value.media_type, str, "A Media's first argument", "its type, such as 'image/png'")
        data = arguments.expect(value.data, bytes | bytearray | None, "A Media's data", "bytes")
        return {
            "$": b64encode(data or b"").decode(),
            "media": _pack([value.media_type, value.url, value.name, data is None]),
        }
    if isinstance(value, list):
        return [_pack(item, depth + 1) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"$" * key.startswith("$") + key: _pack(item, depth + 1) for key, item in value.items()}
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise InvalidInput(
        f"A message holds a {type(value).__name__} that would not read back equal. Use text, bytes, finite "
        "numbers, lists, and dicts with string keys."
    )


def _unpack(value: Any) -> Any:
    if isinstance(value, list):
        return [_unpack(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$" in value and "media" in value:
        media_type, url, name, absent = value["media"]
        return Media(media_type, None if absent else b64decode(value["$"]), url=url, name=name)
    if "$" in value:
        return b64decode(value["$"])
    return {key.removeprefix("$"): _unpack(item) for key, item in value.items()}


def _holds_bytes(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_bytes, value.values() if isinstance(value, dict) else value))
    return isinstance(value, bytes | bytearray | Media)
