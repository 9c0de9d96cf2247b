"""A memory's change feed: its events, and reading them from Kinesis. Each arrives at least once."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from agentcore_memory.errors import ConfigurationError, InvalidInput, Rejected
from agentcore_memory.service import policy, threads, wire
from agentcore_memory.service.transport import Transport
from agentcore_memory.spec.homes import strategy_name
from agentcore_memory.spec.ids import LEDGER

_BUSY_POLL = 0.25  # A shard allows five reads a second, shared with the stream's other consumers.
_IDLE_POLL = 1.0
_STREAM_ARN = re.compile(r"arn:[a-z-]+:kinesis:([a-z0-9-]+):[0-9]{12}:stream/[\w.-]+")


@dataclass(frozen=True)
class Change:
    """Something that happened to a memory's records. A type newer than this package comes as this class."""

    type: str
    time: datetime | None
    memory_id: str
    raw: Mapping[str, Any] = field(repr=False)


@dataclass(frozen=True)
class StreamingEnabled(Change):
    """The memory has begun to publish changes."""


@dataclass(frozen=True)
class RecordDeleted(Change):
    """A record was deleted. The service does not say which namespace it was in."""

    record_id: str


@dataclass(frozen=True)
class _RecordWritten(Change):
    record_id: str
    namespace: str
    strategy: str | None
    created_at: datetime | None
    metadata: Mapping[str, Any]
    text: str | None
    """None unless the stream carries full content."""


@dataclass(frozen=True)
class RecordCreated(_RecordWritten):
    """A record was extracted or written."""


@dataclass(frozen=True)
class RecordUpdated(_RecordWritten):
    """A record was edited or moved."""


_WRITTEN = {"MemoryRecordCreated": RecordCreated, "MemoryRecordUpdated": RecordUpdated}


def change_of(data: bytes, memory_ids: Collection[str]) -> Change | None:
    """The change in a Kinesis record, unless it is another memory's, another program's or the ledger's.

    With no `memory_ids`, any memory's will do.
    """
    change = parse_change(data) if b'"memoryStreamEvent"' in data else None
    if isinstance(change, _RecordWritten) and change.namespace.startswith(LEDGER):
        return None
    return change if change and (not memory_ids or change.memory_id in memory_ids) else None


def parse_change(data: bytes | str) -> Change:
    """The change in one Kinesis record's data."""
    try:
        return _change(json.loads(data)["memoryStreamEvent"])
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InvalidInput(
            f"This is not an AgentCore Memory stream event ({type(error).__name__}). "
            "Does something else write to the stream?"
        ) from None


def _change(raw: dict[str, Any]) -> Change:
    kind, time = raw["eventType"], raw.get("eventTime")
    common = kind, wire.read_time(time) if time else None, raw.get("memoryId", "").rpartition("/")[2], raw
    if written := _WRITTEN.get(kind):
        return written(
            *common,
            raw["memoryRecordId"],
            next(iter(raw.get("namespaces") or ()), ""),
            strategy_name(raw.get("memoryStrategyId")),
            wire.read_epoch(raw["createdAt"]) if raw.get("createdAt") else None,
            {key: wire.read_value(value) for key, value in (raw.get("metadata") or {}).items()},
            raw.get("memoryRecordText"),
        )
    if kind == "MemoryRecordDeleted":
        return RecordDeleted(*common, raw["memoryRecordId"])
    return StreamingEnabled(*common) if kind == "StreamingEnabled" else Change(*common)


def read_feed(transport: Transport, arn: str | None, *, from_start: bool, follow: bool) -> Iterator[Change]:
    """See `Memory.changes`."""
    if transport.role:
        raise InvalidInput("The feed holds everyone's changes, so a memory from assume() cannot read it.")
    if not arn and (stream := transport.live().stream):
        arn = stream.arn
    if not arn:
        raise ConfigurationError(f"Memory {transport.memory_id} has no stream. Turn it on in AgentMemory.")
    if not (found := _STREAM_ARN.fullmatch(str(arn))):
        raise InvalidInput(f"{arn!r} is not the ARN of a Kinesis stream.")
    kinesis = partial(transport.clients.call, "kinesis", target=arn, region=found[1])
    now = {"ShardIteratorType": "AT_TIMESTAMP", "Timestamp": transport.now()}
    records = _read_stream(kinesis, arn, {"ShardIteratorType": "TRIM_HORIZON"} if from_start else now, follow)
    changes = (change_of(record["Data"], [transport.memory_id]) for record in records)
    return (change for change in changes if change)


def _read_stream(kinesis: Callable[..., Any], arn: str, start: wire.Json, follow: bool) -> Iterator[Any]:
    """The records on all shards, parents before their children."""
    readers: dict[str, Iterator[wire.Json]] = {}
    finished: set[str] = set()
    while True:
        for shard in _ready_shards(kinesis, arn, finished):
            readers.setdefault(shard, _read_shard(kinesis, arn, shard, start))
        while True:
            replies = dict(zip(readers, threads.each(next, readers.values()), strict=True))
            yield from (record for reply in replies.values() for record in reply["Records"])
            if ended := {shard for shard, reply in replies.items() if not reply.get("NextShardIterator")}:
                break
            busy = any(reply["Records"] or reply.get("MillisBehindLatest") for reply in replies.values())
            if not (busy or follow):
                return
            policy.pause(_BUSY_POLL if busy else _IDLE_POLL)
        finished |= ended
        readers = {shard: reader for shard, reader in readers.items() if shard not in ended}


def _ready_shards(kinesis: Callable[..., Any], arn: str, finished: set[str]) -> list[str]:
    """Those that are not finished, but whose parents are."""
    page = kinesis("ListShards", StreamARN=arn)
    shards = page["Shards"]
    while page.get("NextToken"):
        page = kinesis("ListShards", NextToken=page["NextToken"])
        shards += page["Shards"]
    unread = {shard["ShardId"]: shard for shard in shards if shard["ShardId"] not in finished}
    parents = ("ParentShardId", "AdjacentParentShardId")
    return [id for id, shard in unread.items() if not any(shard.get(parent) in unread for parent in parents)]


def _read_shard(kinesis: Callable[..., Any], arn: str, shard: str, start: wire.Json) -> Iterator[wire.Json]:
    """One reply after another."""
    while True:
        iterator = kinesis("GetShardIterator", StreamARN=arn, ShardId=shard, **start)["ShardIterator"]
        try:
            while True:
                yield (reply := kinesis("GetRecords", StreamARN=arn, ShardIterator=iterator))
                iterator = reply["NextShardIterator"]
                if reply["Records"]:
                    last = reply["Records"][-1]["SequenceNumber"]
                    start = {"ShardIteratorType": "AFTER_SEQUENCE_NUMBER", "StartingSequenceNumber": last}
        except Rejected as error:
            if error.code != "ExpiredIteratorException":  # The reader paused for over five minutes.
                raise
