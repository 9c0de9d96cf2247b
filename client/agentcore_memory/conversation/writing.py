"""Adding events to a conversation, and replacing what one says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from agentcore_memory import arguments
from agentcore_memory.conversation import payloads
from agentcore_memory.conversation.history import MAIN, MILLISECOND, SKIPPED, Timeline, read_event
from agentcore_memory.conversation.messages import Event, Message, ToolCall, ToolResult
from agentcore_memory.errors import InvalidInput
from agentcore_memory.service import wire
from agentcore_memory.spec import ids

_NOTICEABLE = timedelta(seconds=5)


@dataclass(frozen=True)
class NewEvent:
    """An event to store."""

    messages: Sequence[Message]
    metadata: Mapping[str, str]
    extraction: wire.Json | None
    """What a request that feeds extraction must carry; None to skip extraction."""
    said_at: datetime | None
    position: datetime | None
    """None for the end of the conversation."""
    root_id: str | None
    key: str | None


def store(timeline: Timeline, new: NewEvent) -> Event:
    """Add an event to the timeline's branch."""
    if SKIPPED in arguments.expect(new.metadata, Mapping, "metadata", "a dict"):
        raise InvalidInput(f"The metadata key {SKIPPED!r} is reserved: pass extract=False instead.")
    transport, metadata = timeline.transport, dict(new.metadata)
    said_at = new.said_at or transport.now()
    position = new.position or timeline.next_position(said_at)
    notes: wire.Json = {"at": said_at.timestamp()} if position - said_at > _NOTICEABLE else {}
    if new.extraction is None and len(metadata) < wire.EVENT_KEYS:
        metadata[SKIPPED] = "1"
    elif new.extraction is None:
        notes["skipped"] = True
    name = ids.encode(timeline.branch, ids.SESSION_LIMIT)
    branch = {"name": name} | ({"rootEventId": new.root_id} if new.root_id else {})
    request: wire.Json = {
        "payload": payloads.encode(new.messages, notes),
        "metadata": wire.event_metadata(metadata),
        "eventTimestamp": position,
        "branch": None if name == MAIN else branch,
        "clientToken": new.key and wire.token(transport.memory_id, timeline.address, name, new.key),
    }
    extraction = {"extractionMode": "SKIP"} if new.extraction is None else new.extraction
    sent_at = wire.now()
    stored = transport.call("CreateEvent", **timeline.address, **request, **extraction)["event"]
    event = read_event(request | {member: value for member, value in stored.items() if value})
    if new.key and abs(event.position - position) > MILLISECOND:  # A repeat: this is the earlier event.
        event = read_event({"payload": request["payload"]} | stored)
    truly_sent_at = transport.now() - (wire.now() - sent_at)
    if new.said_at is None and event.timestamp - truly_sent_at > _NOTICEABLE:  # This machine's clock is fast.
        event.timestamp = truly_sent_at
    timeline.saw(event.position)
    return event


def check_branch(timeline: Timeline) -> None:
    """Before a handle's first write: the service would make any name a branch, with any root or none."""
    if timeline.root is None:
        if all(branch.name != timeline.branch for branch in timeline.branches()):
            raise InvalidInput(f"There is no branch named {timeline.branch!r}. Start one with fork().")
        return
    if any(event.root_id not in (None, timeline.root.id) for event in timeline.events("own", payloads=False)):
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
    copy = NewEvent(
        messages or [Message("other", replacement)],
        old.metadata,
        extraction=None,
        said_at=old.timestamp,
        position=old.position,
        root_id=old.root_id,
        key=wire.token("redact", event_id, message, replacement),
    )
    new = store(replace(timeline, branch=old.branch), copy)
    timeline.transport.delete("DeleteEvent", **timeline.address, eventId=event_id)
    return new


def _redacted(message: Message, replacement: str) -> Message:
    if isinstance(message.content, ToolCall):
        return replace(message, content=replace(message.content, input={"redacted": replacement}))
    if isinstance(message.content, ToolResult):
        return replace(message, content=replace(message.content, output=replacement))
    return replace(message, content=replacement)
