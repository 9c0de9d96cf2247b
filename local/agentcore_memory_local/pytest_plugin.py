"""pytest fixtures for a local AgentCore Memory. They import what they need only when a test uses them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from agentcore_memory import Memory
    from agentcore_memory_local import LocalService


@pytest.fixture
def local_service() -> Iterator[LocalService]:
    """An empty AgentCore Memory service in this process, which every boto3 client reaches."""
    from agentcore_memory_local import LocalService

    with LocalService() as service:
        yield service


@pytest.fixture
def local_memory(local_service: LocalService) -> Callable[..., Memory]:
    """`local_memory(spec)` creates the memory in `local_service` and returns its client."""
    return local_service.memory
