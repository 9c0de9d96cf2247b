"""What a memory extracts from conversations.

The classes are the one table of strategy types. Rendering, GetMemory, the environment and the rules read it,
so a new type needs a class here, a place in `BuiltIn`, and its export.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import ClassVar, Literal, get_args

from agentcore_memory.spec.keys import InferredKey, StrictKey
from agentcore_memory.spec.plain import Plain

RecordKind = Literal["fact", "preference", "summary", "episode", "reflection", "other"]

AWS_PER_ACTOR = "/strategies/{memoryStrategyId}/actors/{actorId}/"
AWS_PER_SESSION = AWS_PER_ACTOR + "sessions/{sessionId}/"

LISTING_LAG = timedelta(minutes=2)
"""How long AWS has been seen to take before a new record is listed, or can be changed."""


@dataclass(frozen=True, kw_only=True)
class Override(Plain):
    """Your own Bedrock model and prompt for one step of a strategy, such as `extraction`."""

    model: str
    """The id or ARN of a Bedrock model or inference profile."""
    prompt: str
    """It replaces AWS's instructions for the step."""


@dataclass(frozen=True, kw_only=True)
class Extracting(Plain):
    """What the strategies that AWS runs have in common. A subclass has the name that CloudFormation uses."""

    name: str
    """Unique within the memory. Renaming a deployed strategy replaces it."""
    description: str | None = None
    namespace: str | None = None
    """A template for where its records go. The default is a folder below the actor's root."""
    ttl_days: int | None = None
    """How long its records are kept, from 31 days up. The default is for ever."""
    metadata: Sequence[InferredKey | StrictKey] = ()
    """The keys that it fills on each record, for searches to filter by."""

    kind: ClassVar[RecordKind]
    folder: ClassVar[str]
    """Our default namespace, below the actor's root."""
    steps: ClassVar[tuple[str, ...]]
    """The fields that take an `Override`."""
    wire_types: ClassVar[tuple[str, str]]
    """What GetMemory calls it, without overrides and with them."""
    aws_namespace: ClassVar[str]
    """Where AWS puts its records when a template gives no namespace."""
    ttl_group: ClassVar[str]
    """The service makes all strategies of a group share one TTL."""
    delay: ClassVar[timedelta] = timedelta(minutes=3) + LISTING_LAG
    """From an event until its records are listed."""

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
    """A strategy that extracts facts about the actor, such as "The user lives in Oslo"."""

    name: str = "facts"
    extraction: Override | None = None
    """Your model and prompt for finding facts in a conversation."""
    consolidation: Override | None = None
    """Your model and prompt for merging new facts with stored ones."""

    kind = "fact"
    folder = "facts/"
    steps = ("extraction", "consolidation")
    wire_types = ("SEMANTIC", "SEMANTIC_OVERRIDE")
    aws_namespace = AWS_PER_ACTOR
    ttl_group = "actor"


@dataclass(frozen=True, kw_only=True)
class UserPreference(Extracting):
    """A strategy that extracts what the actor likes, and in which context."""

    name: str = "preferences"
    extraction: Override | None = None
    """Your model and prompt for finding preferences in a conversation."""
    consolidation: Override | None = None
    """Your model and prompt for merging new preferences with stored ones."""

    kind = "preference"
    folder = "preferences/"
    steps = ("extraction", "consolidation")
    wire_types = ("USER_PREFERENCE", "USER_PREFERENCE_OVERRIDE")
    aws_namespace = AWS_PER_ACTOR
    ttl_group = "actor"


@dataclass(frozen=True, kw_only=True)
class Summary(Extracting):
    """A strategy that keeps a running summary of each session. Its namespace must hold `{sessionId}`."""

    name: str = "summaries"
    consolidation: Override | None = None
    """Your model and prompt for writing the summary."""

    kind = "summary"
    folder = "summaries/{sessionId}/"
    steps = ("consolidation",)
    wire_types = ("SUMMARIZATION", "SUMMARY_OVERRIDE")
    aws_namespace = AWS_PER_SESSION
    ttl_group = "session"


@dataclass(frozen=True, kw_only=True)
class Episodic(Extracting):
    """A strategy that records finished episodes, and reflects on what can be learnt across them."""

    name: str = "episodes"
    reflection_namespace: str | None = None
    """The episodes' namespace or a parent of it. The default keeps reflections per actor."""
    reflection_metadata: Sequence[InferredKey | StrictKey] = ()
    """Like `metadata`, for the reflections."""
    extraction: Override | None = None
    """Your model and prompt for analysing each turn."""
    consolidation: Override | None = None
    """Your model and prompt for making an episode of the turns."""
    reflection: Override | None = None
    """Your model and prompt for reflecting. It is needed once another step is overridden."""

    kind = "episode"
    folder = "episodes/{sessionId}/"
    steps = ("extraction", "consolidation", "reflection")
    wire_types = ("EPISODIC", "EPISODIC_OVERRIDE")
    aws_namespace = AWS_PER_SESSION
    ttl_group = "session"
    delay = timedelta(minutes=30) + LISTING_LAG  # An episode waits for the conversation to end.

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("reflection_metadata", InferredKey, StrictKey)


@dataclass(frozen=True, kw_only=True)
class Unrecognised(Extracting):
    """A live strategy of a type newer than this package. Its records are read and erased like any other."""

    type: str
    """What GetMemory calls it."""

    kind = "other"
    folder = ""
    steps = ()
    delay = Episodic.delay


@dataclass(frozen=True, kw_only=True)
class SelfManaged(Plain):
    """A strategy in which your own function turns conversations into records, once any trigger is met."""

    name: str = "custom"
    description: str | None = None
    after_messages: int | None = None
    """Run after this many new messages."""
    after_tokens: int | None = None
    """Run after this many new tokens."""
    after_idle_seconds: int | None = None
    """Run once the session has been quiet for this long."""
    context_window: int | None = None
    """How many earlier messages come with each delivery."""

    @property
    def delay(self) -> timedelta:
        """From an event until its records are listed."""
        return Extracting.delay + timedelta(seconds=self.after_idle_seconds or 0)


BuiltIn = Semantic | UserPreference | Summary | Episodic
Strategy = BuiltIn | SelfManaged | Unrecognised

BUILT_IN: dict[str, type[BuiltIn]] = {each.__name__: each for each in get_args(BuiltIn)}
"""The types that AWS runs, by name."""
