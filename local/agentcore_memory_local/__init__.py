"""AgentCore Memory on moto, for tests and local development."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentcore_memory_local.backend.stand_in import Extracted, Extraction, Message
    from agentcore_memory_local.backend.world import LoggedRequest
    from agentcore_memory_local.remote import RemoteService
    from agentcore_memory_local.service import LocalService

__all__ = ["Extracted", "Extraction", "LocalService", "LoggedRequest", "Message", "RemoteService"]

# pytest imports this package in every run, so nothing is loaded until it is asked for.
_MODULES = {
    "Extracted": "backend.stand_in",
    "Extraction": "backend.stand_in",
    "Message": "backend.stand_in",
    "LoggedRequest": "backend.world",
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
