"""AgentCore Memory on moto, for tests and local development."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Destination",
    "Extracted",
    "Extraction",
    "LocalService",
    "LoggedRequest",
    "MemoryOptions",
    "Message",
    "RemoteService",
]

if TYPE_CHECKING:
    from agentcore_memory.spec.render import Destination
    from agentcore_memory_local.handle import MemoryOptions
    from agentcore_memory_local.models.stand_in import Extracted, Extraction, Message
    from agentcore_memory_local.remote import RemoteService
    from agentcore_memory_local.service import LocalService
    from agentcore_memory_local.state.world import LoggedRequest
else:
    # pytest imports this package in every run, so nothing is loaded until it is asked for.
    # Type checkers do not see this branch, and so they report a misspelt name.
    _MODULES = {
        "Destination": "handle",
        "MemoryOptions": "handle",
        "Extracted": "models.stand_in",
        "Extraction": "models.stand_in",
        "Message": "models.stand_in",
        "LoggedRequest": "state.world",
        "RemoteService": "remote",
        "LocalService": "service",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
        except ModuleNotFoundError as error:
            if (error.name or "").partition(".")[0] not in ("moto", "werkzeug", "flask"):
                raise
            hint = "The local service needs its extra: pip install 'agentcore-memory-kit[local]'"
            raise ModuleNotFoundError(hint, name=error.name) from error
