"""Decorators that turn one typed function into a Lambda handler with partial batch failure."""

import json
import logging
import os
import traceback
from base64 import b64decode
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from inspect import iscoroutinefunction
from typing import Any, overload

from agentcore_memory.actor import Actor
from agentcore_memory.conversation import payloads
from agentcore_memory.conversation.messages import Message
from agentcore_memory.errors import AgentCoreMemoryError, ConfigurationError
from agentcore_memory.memory import Memory
from agentcore_memory.records.bulk import JobKey
from agentcore_memory.records.model import NewRecord
from agentcore_memory.service import wire
from agentcore_memory.service.failures import translated
from agentcore_memory.service.feed import (
    Change,
    RecordCreated,
    RecordDeleted,
    RecordUpdated,
    StreamingEnabled,
    change_of,
    parse_change,
)
from agentcore_memory.spec import ids
from agentcore_memory.spec.addresses import find_address
from agentcore_memory.spec.environment import DEFAULT_PREFIX
from agentcore_memory.spec.homes import strategy_name

__all__ = [
    "Change",
    "Conversation",
    "RecordCreated",
    "RecordDeleted",
    "RecordUpdated",
    "StreamingEnabled",
    "on_change",
    "on_conversation",
    "parse_change",
]

_log = logging.getLogger(__name__)

_Handler = Callable[[Mapping[str, Any], Any], dict[str, Any]]


@dataclass(frozen=True)
class Conversation:
    """The part of a conversation that a self-managed strategy delivers."""

    actor: Actor
    session_id: ids.Id
    strategy: str
    messages: tuple[Message, ...]
    """New since the last delivery."""
    history: tuple[Message, ...]
    """Earlier messages, up to the strategy's context window."""
    started_at: datetime
    ended_at: datetime


_Extractor = Callable[[Conversation], NewRecord | Iterable[str | NewRecord] | None]


def on_change(function: Callable[[Change], object]) -> _Handler:
    """For a change feed's consumer. When `function` raises, Lambda retries from that change on.

    On a shared stream, it gets only the changes of the memories that are connected to this function.
    """
    _require_sync(function)

    def handler(event: Mapping[str, Any], context: object = None) -> dict[str, Any]:
        arns = (find_address(value) for name, value in os.environ.items() if name.endswith("_ARN"))
        connected = {arn.id for arn in arns if arn}
        for record in event["Records"]:
            kinesis = record["kinesis"]
            try:
                if change := change_of(b64decode(kinesis["data"]), connected):
                    function(change)
            except Exception as error:
                return {"batchItemFailures": [_failure(kinesis["sequenceNumber"], error)]}
        return {"batchItemFailures": []}

    return handler


@overload
def on_conversation(function: _Extractor, /) -> _Handler: ...
@overload
def on_conversation(
    *, ttl_days: int | None = None, prefix: str = ...
) -> Callable[[_Extractor], _Handler]: ...
def on_conversation(
    function: _Extractor | None = None, /, *, ttl_days: int | None = None, prefix: str = DEFAULT_PREFIX
) -> _Handler | Callable[[_Extractor], _Handler]:
    """For a self-managed strategy. What `function` returns is stored once, even when a job is redelivered.

    Records go to the folder named after the strategy in the actor's root, unless they name a namespace.
    """
    wrap = partial(_conversation_handler, ttl_days=ttl_days, prefix=prefix)
    return wrap(function) if function else wrap


def _conversation_handler(function: _Extractor, ttl_days: int | None, prefix: str) -> _Handler:
    _require_sync(function)
    connect = cache(partial(Memory.from_env, prefix))

    def handler(event: Mapping[str, Any], context: object = None) -> dict[str, Any]:
        failures = []
        for record in event["Records"]:
            try:
                notice = json.loads(record["body"])
                notice = json.loads(notice["Message"]) if "Message" in notice else notice
                conversation = _fetch(connect(), notice)
                found = function(conversation) or ()
                found = [found] if isinstance(found, str | NewRecord) else found
                records, key = [_placed(item, conversation) for item in found], JobKey(notice["jobId"])
                conversation.actor.remember(records, ttl_days=ttl_days, idempotency_key=key)
            except Exception as error:
                failures.append(_failure(record["messageId"], error))
        return {"batchItemFailures": failures}

    return handler


def _require_sync(function: Callable[[Any], object]) -> None:
    if iscoroutinefunction(function):
        raise ConfigurationError("Nothing would await this handler. Use def, and asyncio.run() inside it.")


def _fetch(memory: Memory, notice: Mapping[str, str]) -> Conversation:
    if notice["memoryId"].rpartition("/")[2] != memory.id:
        raise ConfigurationError(f"This job is for memory {notice['memoryId']}, not for {memory.id}.")
    location = notice["s3PayloadLocation"]
    bucket, _, key = location.removeprefix("s3://").partition("/")
    stored = memory.transport.clients.call("s3", "GetObject", location, Bucket=bucket, Key=key)
    with translated("GetObject", location):
        payload = json.load(stored["Body"])
    actor, tenant = memory.spec.actor_of(payload["actorId"])
    return Conversation(
        memory.actor(actor, tenant=tenant),
        ids.decode(payload["sessionId"], ids.SESSION_LIMIT),
        strategy_name(payload["strategyId"]) or payload["strategyId"],
        _messages(payload.get("currentContext") or ()),
        _messages(payload.get("historicalContext") or ()),
        wire.read_epoch(payload["startingTimestamp"]),
        wire.read_epoch(payload["endingTimestamp"]),
    )


def _messages(entries: Iterable[dict[str, Any]]) -> tuple[Message, ...]:
    # Deliveries run events together, so blobs, which only make sense within one, are left out.
    items = (
        {"conversational": entry} if "role" in entry else entry for entry in entries if "blob" not in entry
    )
    return payloads.decode(list(items))[0]


def _placed(item: str | NewRecord, conversation: Conversation) -> NewRecord:
    record = item if isinstance(item, NewRecord) else NewRecord(item)
    return replace(
        record,
        namespace=record.namespace or f"{conversation.strategy}/",
        timestamp=record.timestamp or conversation.ended_at,
    )


def _failure(identifier: str, error: Exception) -> dict[str, str]:
    # Only our own errors are known to be free of users' text.
    said = str(error) if isinstance(error, AgentCoreMemoryError) else ""
    frames = "".join(traceback.format_tb(error.__traceback__))
    _log.error("Item %s failed with %s. %s\n%s", identifier, type(error).__name__, said, frames)
    return {"itemIdentifier": identifier}
