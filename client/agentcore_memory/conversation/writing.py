"""Adding events to a conversation, and replacing what one says."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from agentcore_memory import arguments
from agentcore_memory.conversation import payloads
from agentcore_memory.conversation.history import MAIN, MILLISECOND, SKIPPED, Timeline, read_event
from agentcore_memory.conversation.messages import Event, Message, ToolCall, ToolResult
from agentcore_memory.errors import InvalidInput
from agentcore_memory.service import wire
from agentcore_memory.spec import ids

_NOTICEABLE = timedelta(seconds=5)


def store(
    timeline: Timeline,
    messages: Sequence[Message],
    metadata: Mapping[str, str],
    *,
    extraction: wire.Json | None,
    key: str | None,
    timestamp: datetime | None,
    replacing: Event | None = None,
) -> Event:
    """Add an event to the timeline's branch. `extraction` is what extraction needs, or None to skip it."""
    if SKIPPED in arguments.expect(metadata, Mapping, "metadata", "a dict"):
        raise InvalidInput(f"The metadata key {SKIPPED!r} is reserved: pass extract=False instead.")
    transport, said_at = timeline.transport, timestamp or timeline.transport.now()
    position = replacing.position if replacing else timestamp or timeline.next_position(said_at)
    root_id = replacing.root_id if replacing else timeline.root and timeline.root.id
    notes: wire.Json = {"at": said_at.timestamp()} if position - said_at > _NOTICEABLE else {}
    if extraction is None and len(metadata) < wire.EVENT_KEYS:
        metadata = {**metadata, SKIPPED: "1"}
    elif extraction is None:
        notes["skipped"] = True
    name = ids.encode(timeline.branch, ids.SESSION_LIMIT)
    request: wire.Json = {
        "payload": payloads.encode(messages, notes),
        "metadata": wire.event_metadata(metadata),
        "eventTimestamp": position,
        "branch": None if name == MAIN else {"name": name} | ({"rootEventId": root_id} if root_id else {}),
        "clientToken": key and wire.token(transport.memory_id, timeline.address, name, key),
    }
    request |= {"extractionMode": "SKIP"} if extraction is None else extraction
    sent_at = wire.now()
    stored = transport.call("CreateEvent", **timeline.address, **request)["event"]
    event = read_event(request | {member: value for member, value in stored.items() if value})
    if key and abs(event.position - position) > MILLISECOND:  # A repeat: this is the earlier event.
        event = read_event({"payload": request["payload"]} | stored)
    truly_sent_at = transport.now() - (wire.now() - sent_at)
    if timestamp is None and event.timestamp - truly_sent_at > _NOTICEABLE:  # This machine's clock is fast.
        event.timestamp = truly_sent_at
    timeline.saw(event.position)
    return event


def check_branch(timeline: Timeline) -> None:
    """Before a handle's first write: the service would make any name a branch, with any root or none."""
    if timeline.root is None:
        if all(branch.name != timeline.branch for branch in timeline.branches()):
            raise InvalidInput(f"There is no branch named {timeline.branch!r}. Start one with fork().")
    elif any(
        e.root_id not in (None, timeline.root.id) for e in timeline.events("own", includePayloads=False)
    ):
        raise InvalidInput("A branch of this name forks from another event: choose another name.")


def redact(timeline: Timeline, event_id: str, message: int | None, replacement: str) -> Event:
    """Events cannot be changed, so store a redacted copy in the same place and then delete the original."""
    old = timeline.event(event_id)
    if message is not None:
        arguments.count(message, "message", 0, len(old.messages) - 1)
        if payloads.foreign_blobs(old.payload):
            raise InvalidInput(
                "This event also holds another tool's blobs, which would be lost. Redact it whole."
            )
    if rooted := [branch.name for branch in timeline.branches() if branch.root_id == event_id]:
        raise InvalidInput(
            f"Branches {rooted} fork from this event, and would lose their history with it. Delete their "
            "events first, or erase the session."
        )
    messages = [  # Any of them may carry a provider's original that repeats what is to go.
        replace(_redacted(said, replacement) if message in (None, at) else said, original=None)
        for at, said in enumerate(old.messages)
    ]
    new = store(
        replace(timeline, branch=old.branch),
        messages or [Message("other", replacement)],
        old.metadata,
        extraction=None,
        key=wire.token("redact", event_id, message, replacement),
        timestamp=old.timestamp,
        replacing=old,
    )
    timeline.transport.delete("DeleteEvent", **timeline.address, eventId=event_id)
    return new


def _redacted(message: Message, replacement: str) -> Message:
    if isinstance(message.content, ToolCall):
        return replace(message, content=replace(message.content, input={"redacted": replacement}))
    if isinstance(message.content, ToolResult):
        return replace(message, content=replace(message.content, output=replacement))
    return replace(message, content=replacement)
