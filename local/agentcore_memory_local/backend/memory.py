"""One memory: its configuration and its data."""

from dataclasses import dataclass, field
from random import Random
from typing import TYPE_CHECKING

from agentcore_memory_local.backend.paging import Ordered
from agentcore_memory_local.backend.record_store import RecordStore
from agentcore_memory_local.backend.strategies import Strategy
from agentcore_memory_local.backend.wire import Json
from agentcore_memory_local.backend.world import World

if TYPE_CHECKING:
    from agentcore_memory_local.backend.events import Session
    from agentcore_memory_local.backend.extraction import Job
    from agentcore_memory_local.backend.self_managed import Backlog


@dataclass(eq=False)
class StoredMemory:
    world: World
    arn: str
    created_at: float
    updated_at: float
    settings: Json = field(default_factory=dict)
    """CreateMemory's parameters, but for the strategies, the tags and the token."""
    strategies: dict[str, Strategy] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    policy: str | None = None
    status: str = "CREATING"

    actors: Ordered[Ordered["Session"]] = field(default_factory=Ordered)
    records: RecordStore = field(init=False)
    failed_jobs: dict[str, "Job"] = field(default_factory=dict)
    backlogs: dict[tuple[str, str, str], "Backlog"] = field(default_factory=dict)
    # Seeded, so that events of the same millisecond are out of order in the same way in every run.
    random: Random = field(default_factory=lambda: Random(0))

    def __post_init__(self) -> None:
        self.records = RecordStore(self.world)

    @property
    def id(self) -> str:
        return self.arn.rpartition("/")[2]

    @property
    def region(self) -> str:
        return self.arn.split(":")[3]

    @property
    def account(self) -> str:
        return self.arn.split(":")[4]

    @property
    def index(self) -> dict[str, str]:
        """The type of each indexed key."""
        return {entry["key"]: entry["type"] for entry in self.settings.get("indexedKeys", ())}

    @property
    def stream(self) -> Json | None:
        resources = self.settings.get("streamDeliveryResources", {}).get("resources")
        return resources[0]["kinesis"] if resources else None

    def runs(self, strategy_id: str) -> bool:
        """Whether work that was queued for the strategy is still wanted."""
        return self.status != "DELETING" and strategy_id in self.strategies

    def summary(self) -> Json:
        times = {"createdAt": self.created_at, "updatedAt": self.updated_at}
        return {"arn": self.arn, "id": self.id, "status": self.status, **times}

    def describe(self) -> Json:
        now = self.world.clock.now()
        strategies = [strategy.describe(now) for strategy in self.strategies.values()]
        return self.summary() | self.settings | {"strategies": strategies}
