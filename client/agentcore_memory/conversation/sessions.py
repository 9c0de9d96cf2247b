"""Actors and their conversations, as the service lists them."""

from collections.abc import Iterator
from typing import Any

from agentcore_memory.errors import NotFound
from agentcore_memory.service.cursors import Page, page_of
from agentcore_memory.service.transport import Transport
from agentcore_memory.service.wire import Json

WITH_EVENTS = {"eventFilter": "HAS_EVENTS"}
"""A filter. Without it, a session stays listed for a day after its last event has gone."""


def listed_actors(transport: Transport) -> Iterator[str]:
    """The wire id of everyone who has ever had an event."""
    return (actor["actorId"] for actor in transport.items("ListActors"))


def listed_sessions(transport: Transport, actor_id: str, **parameters: Any) -> Iterator[Json]:
    """ListSessions for an actor's wire id, in no order."""
    try:
        yield from transport.items("ListSessions", actorId=actor_id, **parameters)
    except NotFound:
        _require_memory(transport, actor_id)


def sessions_page(transport: Transport, actor_id: str, cursor: str | None, size: int) -> Page[Json]:
    """Up to `size` of those that have events."""

    def fetch(size: int, token: str | None) -> tuple[list[Json], str | None]:
        request: Json = {"actorId": actor_id, "filter": WITH_EVENTS, "maxResults": size, "nextToken": token}
        return transport.page("ListSessions", **request)

    try:
        return page_of([fetch], ("sessions", transport.memory_id, actor_id), cursor, size)
    except NotFound:
        _require_memory(transport, actor_id)
        return Page([], None)


def _require_memory(transport: Transport, actor_id: str) -> None:
    """To ListSessions, an actor without events and a missing memory look alike. Only one fails this."""
    transport.call("ListEvents", actorId=actor_id, sessionId="none", maxResults=1)
