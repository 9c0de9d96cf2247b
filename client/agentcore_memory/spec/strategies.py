"""What a memory extracts from conversations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

from agentcore_memory.spec._plain import Plain
from agentcore_memory.spec.keys import InferredKey, StrictKey

RecordKind = Literal["fact", "preference", "summary", "episode", "reflection", "other"]


@dataclass(frozen=True, kw_only=True)
class Override(Plain):
    """Your own Bedrock model and prompt for one step. The prompt replaces AWS's instructions."""

    model: str
    prompt: str


@dataclass(frozen=True, kw_only=True)
class Extracting(Plain):
    """What the strategies that AWS runs have in common."""

    name: str
    description: str | None = None
    namespace: str | None = None
    ttl_days: int | None = None
    metadata: Sequence[InferredKey | StrictKey] = ()

    kind: ClassVar[RecordKind]
    folder: ClassVar[str]
    """The default namespace, below the actor's root."""
    steps: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("metadata", InferredKey, StrictKey)
        for step in self.steps:
            self._require(step, Override)

    @property
    def overrides(self) -> dict[str, Override]:
        """The overridden steps, by name."""
        return {step: override for step in self.steps if (override := getattr(self, step))}


@dataclass(frozen=True, kw_only=True)
class Semantic(Extracting):
    """Facts about the actor."""

    name: str = "facts"
    extraction: Override | None = None
    consolidation: Override | None = None

    kind = "fact"
    folder = "facts/"
    steps = ("extraction", "consolidation")


@dataclass(frozen=True, kw_only=True)
class UserPreference(Extracting):
    """What the actor likes, and in which context."""

    name: str = "preferences"
    extraction: Override | None = None
    consolidation: Override | None = None

    kind = "preference"
    folder = "preferences/"
    steps = ("extraction", "consolidation")


@dataclass(frozen=True, kw_only=True)
class Summary(Extracting):
    """A running summary of each session."""

    name: str = "summaries"
    consolidation: Override | None = None

    kind = "summary"
    folder = "summaries/{sessionId}/"
    steps = ("consolidation",)


@dataclass(frozen=True, kw_only=True)
class Episodic(Extracting):
    """Finished episodes, and reflections across them, which are kept per actor by default."""

    name: str = "episodes"
    reflection_namespace: str | None = None
    reflection_metadata: Sequence[InferredKey | StrictKey] = ()
    extraction: Override | None = None
    consolidation: Override | None = None
    reflection: Override | None = None

    kind = "episode"
    folder = "episodes/{sessionId}/"
    steps = ("extraction", "consolidation", "reflection")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("reflection_metadata", InferredKey, StrictKey)


@dataclass(frozen=True, kw_only=True)
class Unrecognised(Extracting):
    """A live strategy of a type newer than this package. Its records are read and erased like any other."""

    type: str

    kind = "other"
    folder = ""
    steps = ()


@dataclass(frozen=True, kw_only=True)
class SelfManaged(Plain):
    """Your own function turns conversations into records. It runs when any of the triggers is met."""

    name: str = "custom"
    description: str | None = None
    after_messages: int | None = None
    after_tokens: int | None = None
    after_idle_seconds: int | None = None
    context_window: int | None = None
    """How many earlier messages come with each delivery."""


Strategy = Semantic | UserPreference | Summary | Episodic | SelfManaged | Unrecognised
