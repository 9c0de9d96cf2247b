"""Declare an Amazon Bedrock AgentCore Memory, and use it.

Each name is imported on first use, so that a CDK app, the checks and a cold Lambda load only their share.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentcore_memory.actor import Actor
    from agentcore_memory.aio import AsyncActor, AsyncMemory, AsyncSession, AsyncTenant
    from agentcore_memory.conversation.history import Branch
    from agentcore_memory.conversation.messages import Event, Media, Message, ToolCall, ToolResult, Turn
    from agentcore_memory.erasure.receipt import Receipt
    from agentcore_memory.erasure.redrive import Redrive
    from agentcore_memory.errors import (
        AccessDenied,
        AgentCoreMemoryError,
        ConfigurationError,
        DeadlineExceeded,
        InvalidInput,
        NotFound,
        Rejected,
        ServiceError,
        Throttled,
        Unavailable,
        WaitTimeout,
    )
    from agentcore_memory.memory import ClientOptions, Memory
    from agentcore_memory.recall.prompt import Context
    from agentcore_memory.records.bulk import BulkResult, Failure, PartialFailure
    from agentcore_memory.records.filters import Where
    from agentcore_memory.records.jobs import FailedJob
    from agentcore_memory.records.model import NewRecord, Record, RecordUpdate
    from agentcore_memory.records.values import Episode, Preference, Reflection, Topics
    from agentcore_memory.service.cursors import Page
    from agentcore_memory.service.feed import (
        Change,
        RecordCreated,
        RecordDeleted,
        RecordUpdated,
        StreamingEnabled,
    )
    from agentcore_memory.service.transport import Transport
    from agentcore_memory.session import Session
    from agentcore_memory.spec.ids import RawId, WireId
    from agentcore_memory.spec.keys import IndexedKey, InferredKey, NamespaceVariable, StrictKey
    from agentcore_memory.spec.memory import MemorySpec
    from agentcore_memory.spec.strategies import (
        Episodic,
        Override,
        SelfManaged,
        Semantic,
        Summary,
        Unrecognised,
        UserPreference,
    )
    from agentcore_memory.tenant import Tenant

__all__ = [
    "AccessDenied",
    "Actor",
    "AgentCoreMemoryError",
    "AsyncActor",
    "AsyncMemory",
    "AsyncSession",
    "AsyncTenant",
    "Branch",
    "BulkResult",
    "Change",
    "ClientOptions",
    "ConfigurationError",
    "Context",
    "DeadlineExceeded",
    "Episode",
    "Episodic",
    "Event",
    "FailedJob",
    "Failure",
    "IndexedKey",
    "InferredKey",
    "InvalidInput",
    "Media",
    "Memory",
    "MemorySpec",
    "Message",
    "NamespaceVariable",
    "NewRecord",
    "NotFound",
    "Override",
    "Page",
    "PartialFailure",
    "Preference",
    "RawId",
    "Receipt",
    "Record",
    "RecordCreated",
    "RecordDeleted",
    "RecordUpdate",
    "RecordUpdated",
    "Redrive",
    "Reflection",
    "Rejected",
    "SelfManaged",
    "Semantic",
    "ServiceError",
    "Session",
    "StreamingEnabled",
    "StrictKey",
    "Summary",
    "Tenant",
    "Throttled",
    "ToolCall",
    "ToolResult",
    "Topics",
    "Transport",
    "Turn",
    "Unavailable",
    "Unrecognised",
    "UserPreference",
    "WaitTimeout",
    "Where",
    "WireId",
]

# Lightest first: a name is taken from the first module that has it.
_MODULES = (
    "errors",
    "spec.keys",
    "spec.strategies",
    "spec.memory",
    "spec.ids",
    "conversation.messages",
    "records.values",
    "records.model",
    "records.filters",
    "service.transport",
    "service.feed",
    "records.bulk",
    "records.jobs",
    "conversation.history",
    "recall.prompt",
    "service.cursors",
    "erasure.receipt",
    "erasure.redrive",
    "session",
    "actor",
    "tenant",
    "memory",
    "aio",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module in _MODULES if name in __all__ else ():
            if value := getattr(import_module(f"{__name__}.{module}"), name, None):
                globals()[name] = value
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
