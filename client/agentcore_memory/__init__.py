"""Declare an Amazon Bedrock AgentCore Memory, and use it."""

from agentcore_memory.errors import AgentCoreMemoryError, ConfigurationError, InvalidInput
from agentcore_memory.spec.ids import RawId
from agentcore_memory.spec.keys import IndexedKey, InferredKey, NamespaceVariable, StrictKey
from agentcore_memory.spec.memory import MemorySpec
from agentcore_memory.spec.strategies import Episodic, Override, SelfManaged, Semantic, Summary, UserPreference

__all__ = [
    "AgentCoreMemoryError", "ConfigurationError", "InvalidInput", "RawId", "IndexedKey", "InferredKey", "NamespaceVariable", "StrictKey", "MemorySpec",
    "Episodic", "Override", "SelfManaged", "Semantic", "Summary", "UserPreference",
]
