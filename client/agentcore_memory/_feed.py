"""Reading a Kinesis stream on all its shards, parents before their children."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from agentcore_memory import _threads, _wire
from agentcore_memory._aws import Clients
from agentcore_memory._failures import translated
from agentcore_memory.changes import Change, parse_change
from agentcore_memory.errors import ConfigurationError, InvalidInput, Rejected
from agentcore_memory.transport import Json

_BUSY_POLL = 0.25  # A shard allows five reads a second, shared with the stream's other consumers.
_IDLE_POLL = 1.0
_STREAM_ARN = re.compile(r"arn:[a-z-]+:kinesis:[a-z0-9-]+:[0-9]{12}:stream/[\w.-]+")
_MARK = b'"memoryStreamEvent"'  # Other programs may write to the same stream.


def stream_of(memory: Json) -> str:
    for resource in memory.get("streamDeliveryResources", {}).get("resources", ()):
        if "kinesis" in resource:
            return str(resource["kinesis"]["dataStreamArn"])
    raise ConfigurationError(f"Memory {memory['id']} has no stream. Turn streaming on in AgentMemory.")


def read_feed(clients: Clients, arn: str, *, from_start: bool, follow: bool) -> Iterator[Change]:
    if not (isinstance(arn, str) and _STREAM_ARN.fullmatch(arn)):
        raise InvalidInput(f"{arn!r} is not the ARN of a Kinesis stream.")
    return _Feed(clients, arn, None if from_start else _wire.now()).read(follow)


class _Feed:
    def __init__(self, clients: Clients, arn: str, since: datetime | None) -> None:
        self._clients, self._arn = clients, arn
        start = {"ShardIteratorType": "AT_TIMESTAMP", "Timestamp": since}
        self._start: Json = start if since else {"ShardIteratorType": "TRIM_HORIZON"}
        self._iterators: dict[str, str] = {}
        self._positions: dict[str, Json] = {}
        self._finished: set[str] = set()

    def read(self, follow: bool) -> Iterator[Change]:
        self._open_shards()
        while True:
            busy, finished = False, len(self._finished)
            for reply in _threads.each(self._poll, list(self._iterators)):
                busy = busy or bool(reply["Records"] or reply.get("MillisBehindLatest"))
                data = (record["Data"] for record in reply["Records"])
                yield from (parse_change(each) for each in data if _MARK in each)
            if len(self._finished) > finished:
                self._open_shards()
            elif not busy and not follow:
                return
            else:
                _threads.pause(_BUSY_POLL if busy else _IDLE_POLL)

    def _open_shards(self) -> None:
        page = self._call("list_shards", StreamARN=self._arn)
        shards = page["Shards"]
        while page.get("NextToken"):
            page = self._call("list_shards", NextToken=page["NextToken"])
            shards += page["Shards"]
        unread = {shard["ShardId"] for shard in shards} - self._finished
        for shard in shards:
            parents = {shard.get("ParentShardId"), shard.get("AdjacentParentShardId")}
            if shard["ShardId"] in unread - self._iterators.keys() and not parents & unread:
                self._seek(shard["ShardId"])

    def _seek(self, shard: str) -> None:
        position = self._positions.get(shard, self._start)
        reply = self._call("get_shard_iterator", StreamARN=self._arn, ShardId=shard, **position)
        self._iterators[shard] = reply["ShardIterator"]

    def _poll(self, shard: str) -> Json:
        try:
            reply = self._call("get_records", StreamARN=self._arn, ShardIterator=self._iterators[shard])
        except Rejected as error:
            if error.code != "ExpiredIteratorException":  # The reader paused for over five minutes.
                raise
            self._seek(shard)
            return self._poll(shard)
        if reply["Records"]:
            last = reply["Records"][-1]["SequenceNumber"]
            self._positions[shard] = {
                "ShardIteratorType": "AFTER_SEQUENCE_NUMBER",
                "StartingSequenceNumber": last,
            }
        if reply.get("NextShardIterator"):
            self._iterators[shard] = reply["NextShardIterator"]
        else:
            del self._iterators[shard]
            self._finished.add(shard)
        return reply

    def _call(self, method: str, **parameters: Any) -> Json:
        with translated("kinesis:" + method.title().replace("_", ""), self._arn):
            kinesis = self._clients.get("kinesis", region=self._arn.split(":")[3])
            reply: Json = getattr(kinesis, method)(**parameters)
        return reply
