"""The conversations in one of our own exports, so that a new strategy can learn from them."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from agentcore_memory import InvalidInput, Message, ToolCall, ToolResult
from agentcore_memory.conversation import payloads
from agentcore_memory.conversation.history import SKIPPED
from agentcore_memory.conversation.sdk_messages import MALFORMED
from agentcore_memory.spec.ids import WireId
from agentcore_memory_cli.archive import format
from agentcore_memory_cli.archive.backup import Backup
from agentcore_memory_cli.archive.jobs import Problems
from agentcore_memory_cli.archive.people import People

ERASED = "events that were erased since"


def messages(
    backup: Backup, people: People, problems: Problems, left_out: Counter[str]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """A row for each message that extraction was meant to see, under the ids of the memory that gets it."""
    for number, line in backup.lines(problems):
        try:
            if line["type"] == "record":
                left_out["records"] += 1
            elif SKIPPED in line["metadata"]:
                left_out["events stored with extract=False"] += 1
            elif people.is_erased(people.of_event(line) or ""):
                left_out[ERASED] += 1
            else:
                yield from ((number, row) for row in _rows(line, people, left_out))
        except InvalidInput as error:
            problems.add(number, str(error))


def _rows(event: format.Line, people: People, left_out: Counter[str]) -> Iterator[dict[str, Any]]:
    try:
        said, notes = payloads.decode(event["payload"])
    except MALFORMED:
        raise InvalidInput("The payload is not one that ListEvents returns.") from None
    actor = WireId(people.actor(event["actor"]))
    common = {
        "actor": actor,
        "tenant": actor.partition("/")[0] if people.multi_tenant else None,
        "session": WireId(event["session"]),
        "timestamp": notes.get("at") or event["timestamp"],
    }
    for message in said:
        if not message.extract:
            left_out["messages stored with extract=False"] += 1
        elif content := _extractable(message):
            yield event["metadata"] | common | {"role": message.role, "text": content}
        else:
            left_out["tool calls" if isinstance(message.content, ToolCall) else "attachments"] += 1


def _extractable(message: Message) -> object:
    """Text, or JSON that holds no bytes."""
    content = message.content.output if isinstance(message.content, ToolResult) else message.content
    if isinstance(content, str):
        return format.whole_text(content)
    try:
        payloads.encode_for_extraction([Message(message.role, content)])
    except InvalidInput:
        return None
    return content
