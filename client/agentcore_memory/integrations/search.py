"""The search tool, apart from how each framework declares one."""

from dataclasses import dataclass
from typing import Any

from agentcore_memory import arguments
from agentcore_memory.actor import Actor
from agentcore_memory.aio import AsyncActor
from agentcore_memory.integrations import speech
from agentcore_memory.integrations.core import Adapter, Exchange, searchable
from agentcore_memory.recall.prompt import Context

NAME = "search_memory"
DESCRIPTION = "Search what is remembered about the user from earlier conversations, in plain words."


@dataclass(frozen=True)
class Searcher:
    """Searches one actor's memory, or that of whichever actor an adapter picks for a request."""

    source: Adapter | Actor | AsyncActor
    top_k: int
    min_score: float | None

    def __post_init__(self) -> None:
        kinds = Adapter | Actor | AsyncActor
        arguments.expect(self.source, kinds, "What the tool searches", "an adapter or an actor")

    def answer(self, query: str, request: Any, running: Exchange | None) -> str:
        """`running` is the calling agent's exchange, whose policy covers a tool made from an actor."""
        if isinstance(self.source, Adapter):
            running = self.source._begin(request)  # noqa: SLF001
            actor = running.session.actor
        else:
            actor = self.source.sync if isinstance(self.source, AsyncActor) else self.source
        if running is None:
            return self._found(actor, searchable(query))
        with running.tolerantly("The search tool found no memory"):
            return self._found(actor, running.query(query))
        return speech.UNREACHABLE

    def _found(self, actor: Actor, query: str) -> str:
        if not query.strip():  # The model wrote it, so it must not fail the run.
            return speech.NOTHING_FOUND
        records = actor.search(query, top_k=self.top_k, min_score=self.min_score, shared=True)
        return Context([], records, [], None).prompt() or speech.NOTHING_FOUND
