"""What an erasure reports."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from agentcore_memory.erasure.subject import Subject
from agentcore_memory.errors import ServiceError
from agentcore_memory.service.transport import Transport
from agentcore_memory.spec.strategies import SelfManaged


@dataclass(frozen=True)
class Receipt:
    """The outcome of one call to `erase`. Only `complete` means that the data is gone for good."""

    status: Literal["complete", "pending", "dry-run"]
    events: int
    """Removed by this run; in a dry run, found."""
    records: int
    rerun_at: datetime | None
    """When pending: erase again from this time, to catch records that are still on their way."""
    caveats: tuple[str, ...]
    """What no erasure can remove from this memory."""
    left: int = 0
    """Records that may be the subject's, but were kept because they may be someone else's."""
    obstacles: tuple[str, ...] = ()
    """Why a rerun alone would not complete the erasure, each with its remedy."""

    @property
    def pending(self) -> bool:
        """Whether there is more to do."""
        return self.status == "pending"


def caveats(transport: Transport, subject: Subject) -> tuple[str, ...]:
    """The limits of erasure that apply to this memory."""
    spec, homes = transport.layout.spec, transport.layout.homes
    applies = {
        "The ids of actors and sessions that had events stay listed: the service cannot delete them.": True,
        "Failed extraction jobs stay. Our redrive skips them, but another tool's may not.": spec.placements,
        "Copies in the Kinesis stream stay until it drops them.": _may_stream(transport),
        "Copies in a self-managed strategy's bucket stay until they expire.": any(
            isinstance(strategy, SelfManaged) for strategy in spec.strategies
        ),
        "Records in shared namespaces are nobody's, and stay.": spec.shared_namespaces
        or any(not home.private and not home.per_session for home in homes),
        "Facts and preferences drawn from this session are the actor's, and stay.": subject.session_id
        and any(not home.per_session for home in homes if spec.strategies),
    }
    return tuple(caveat for caveat, applicable in applies.items() if applicable)


def _may_stream(transport: Transport) -> bool:
    try:
        return transport.live().publishes
    except ServiceError:  # Another account's memory cannot be described.
        return True
