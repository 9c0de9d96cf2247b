"""Settings for the Strands session manager in AWS's own SDK."""

import json
import warnings
from typing import TYPE_CHECKING, Any

from strands.types.session import Session as SessionState
from strands.types.session import SessionType

from agentcore_memory.errors import AccessDenied, InvalidInput
from agentcore_memory.records.filters import Where
from agentcore_memory.service import policy
from agentcore_memory.session import Session
from agentcore_memory.spec.layout import Area, fewest
from agentcore_memory.spec.templates import ACTOR, SESSION

if TYPE_CHECKING:
    from bedrock_agentcore.memory.integrations.strands.config import AgentCoreMemoryConfig

_LISTING_LAG = 30


def sdk_config(session: Session, *, top_k: int = 5, min_score: float = 0.0) -> "AgentCoreMemoryConfig":
    """Settings for the session manager in AWS's SDK: the ids on the wire, and the spec's namespaces.

    It lists the conversation. Under a grant that would deny the manager a new one, it also starts that.
    """
    from bedrock_agentcore.memory.integrations.strands.config import AgentCoreMemoryConfig, RetrievalConfig

    actor = session.actor
    if actor.memory.transport.layout.variables:
        raise InvalidInput("AWS's session manager cannot send namespace variables. Use MemoryHooks.")
    paths = _subtrees(session)
    if not _has_state(session) and not _may_look_elsewhere(session):
        _write_state(session)
    return AgentCoreMemoryConfig(
        memory_id=actor.memory.transport.address,
        actor_id=actor.wire_id,
        session_id=session.wire_id,
        retrieval_config={path: RetrievalConfig(top_k=top_k, relevance_score=min_score) for path in paths},
    )


def _subtrees(session: Session) -> list[str]:
    """The manager searches only subtrees and cannot tell whose a record is, so each must be the actor's."""
    layout, values = session.actor.memory.transport.layout, session.actor.namespace_values
    paths = []
    for home in (home for home in layout.homes if home.private):
        # A session ahead of the actor has to be filled in, or the subtree would be everyone's.
        for area in layout.areas_of(
            home, values | {SESSION: session.wire_id} if home.session_first else values
        ):
            if area.path.endswith("/"):
                paths.append(area.path)
            elif (
                "/" in home.template.text.rpartition(f"{{{ACTOR}}}")[2]
            ):  # Then its parent is the actor's too.
                paths.append(area.path.rpartition("/")[0] + "/")
            else:
                warnings.warn(
                    f"The namespace of {home.name!r} has no slash after the actor's id. AWS's session "
                    "manager cannot search records stored that way without reaching other actors' too, so it "
                    "will miss them. MemoryHooks finds them.",
                    stacklevel=3,
                )
    paths += (area.path for area in layout.shared_areas(values) if not area.exact)
    return [area.path for area in fewest(map(Area, paths))]


def _has_state(session: Session) -> bool:
    return next(session.events(where=Where.equals("stateType", "SESSION"), branches="all"), None) is not None


def _may_look_elsewhere(session: Session) -> bool:
    """With no state, the manager also lists the actor `session_<id>`, and stops if that is denied."""
    elsewhere: dict[str, Any] = {"actorId": f"session_{session.wire_id}", "sessionId": session.wire_id}
    try:
        session.actor.memory.transport.call("ListEvents", **elsewhere, maxResults=1, includePayloads=False)
    except AccessDenied:
        return False
    return True


def _write_state(session: Session) -> None:
    transport = session.actor.memory.transport
    transport.call(
        "CreateEvent",
        actorId=session.actor.wire_id,
        sessionId=session.wire_id,
        eventTimestamp=transport.now(),
        payload=[{"blob": json.dumps(SessionState(session.wire_id, SessionType.AGENT).to_dict())}],
        metadata={"stateType": {"stringValue": "SESSION"}},
        extractionMode="SKIP",
    )
    with policy.deadline(_LISTING_LAG):  # The manager finds it by a filter, which can lag.
        while not _has_state(session):
            policy.pause(0.2)
