"""CDK constructs for Amazon Bedrock AgentCore Memory."""

from agentcore_memory_cdk.base import MemoryBase
from agentcore_memory_cdk.checks import check_memories, waive
from agentcore_memory_cdk.destinations import ChangeFeed, Delivery, receiver_statements
from agentcore_memory_cdk.harness import AgentHarness, Truncation
from agentcore_memory_cdk.harness_memory import HarnessMemory, Retrieval
from agentcore_memory_cdk.memory import AgentMemory
from agentcore_memory_cdk.scope import Scope

__all__ = [
    "AgentHarness",
    "AgentMemory",
    "ChangeFeed",
    "Delivery",
    "HarnessMemory",
    "MemoryBase",
    "Retrieval",
    "Scope",
    "Truncation",
    "check_memories",
    "receiver_statements",
    "waive",
]
