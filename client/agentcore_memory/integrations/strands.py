"""Strands agents with memory. Needs the `strands` extra."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from strands import ToolContext, tool
from strands.hooks import (
    AfterInvocationEvent,
    AfterToolCallEvent,
    AfterToolsEvent,
    BeforeInvocationEvent,
    HookProvider,
    HookRegistry,
    MessageAddedEvent,
)
from strands.middleware import InvokeModelContext, InvokeModelStage, ModelStopReason
from strands.types.tools import AgentTool

from agentcore_memory.actor import Actor
from agentcore_memory.aio import AsyncActor
from agentcore_memory.conversation.messages import Message
from agentcore_memory.integrations import core, search, speech
from agentcore_memory.integrations.formats import uncached
from agentcore_memory.integrations.strands_format import Strands
from agentcore_memory.integrations.strands_sdk import sdk_config
from agentcore_memory.service import threads

__all__ = ["MemoryHooks", "sdk_config", "search_tool"]

_FORMAT = Strands()
_BLOCKED = ("guardrail_intervened", "content_filtered", "refusal")
_EXCHANGES: WeakKeyDictionary[object, core.Exchange] = WeakKeyDictionary()  # Each agent's latest.


class MemoryHooks(core.Adapter, HookProvider):
    """`Agent(hooks=[MemoryHooks(session)])`. The keyword arguments are those of `Options`.

    An agent with no messages starts from the stored history. Each request recalls once, every model call in
    it sees that recall, and the turn is stored without it. If `session` is a function of a request's
    `invocation_state`, the agent's messages are replaced by that conversation's for each request.
    """

    def register_hooks(self, registry: HookRegistry, **kwargs: Any) -> None:
        """Called by Strands, once for each agent."""
        watcher = _Watcher(self._begin, shared=callable(self._sessions))
        registry.add_callback(BeforeInvocationEvent, watcher.load)
        registry.add_callback(MessageAddedEvent, watcher.collect)
        registry.add_callback(AfterToolCallEvent, watcher.note_tool)
        registry.add_callback(AfterToolsEvent, watcher.note_results)
        registry.add_callback(AfterInvocationEvent, watcher.store)


def search_tool(
    source: MemoryHooks | Actor | AsyncActor, *, top_k: int = 5, min_score: float | None = None
) -> AgentTool:
    """A tool that searches one actor's memory. The model chooses only the query.

    Given the hooks, it searches as the actor of each request. It keeps to the hooks' `redact` and `on_error`.
    """
    searcher = search.Searcher(source, top_k, min_score)

    @tool(name=search.NAME, description=search.DESCRIPTION, context=True)
    async def search_memory(query: str, tool_context: ToolContext) -> str:
        running = _EXCHANGES.get(tool_context.agent)
        return await threads.awaited(partial(searcher.answer, query, tool_context.invocation_state, running))

    return search_memory


class _StrandsTurn:
    """One turn's Strands messages, and who really wrote each. They are read late: guardrails edit them."""

    def __init__(self, exchange: core.Exchange, request: BeforeInvocationEvent, before: list[Any]) -> None:
        self.exchange, self._request = exchange, request
        self.before = before
        """What direct tool calls added since the last turn."""
        self.messages: list[Any] = []
        self.spoken: list[Any] = []
        """The messages that came from the caller or the model."""
        self.results: Any = None
        """The latest tools' results, which are not among the messages while another tool waits."""
        self.formal: set[str] = set()
        """Calls that only deliver structured output."""
        self.unfinished = ""
        """What the model has said of an answer that is not complete."""
        self.is_kept = False
        """Whether anything has come of the request. Until then, the caller may well repeat it."""
        self._blocked = self._answered = False

    def add(self, wire: Any) -> None:
        self.messages.append(wire)
        if self._answered or _among(wire, self._request.messages or []):
            self.spoken.append(wire)
        if _has(wire, "toolResult"):
            self.results = None
        self._answered = False

    def hear(self, event: Any) -> None:
        """Follow one event of the model's stream."""
        self.unfinished += event.get("data", "")
        self._blocked |= "redactContent" in event.get("event", ())
        if isinstance(event, ModelStopReason) and (reason := event["stop"][0]) != "cancelled":
            self._blocked |= reason in _BLOCKED
            self._answered, self.unfinished = True, ""

    def end(self, held: list[Any], reason: str | None) -> None:
        """Settle what the request came to. `reason` is None if it raised, or its stream was closed."""
        ran = any(_has(wire, "toolResult") for wire in (*self.messages, self.results))
        self.is_kept |= ran or bool(self.unfinished) or reason not in (None, "cancelled", "interrupt")
        if self.unfinished:
            if reason and held and held[-1] is self.messages[-1]:  # Strands' own "Cancelled by user".
                del held[-1], self.messages[-1]
            said = {"role": "assistant", "content": [{"text": self.unfinished}]}
            for messages in (held, self.messages, self.spoken):
                messages.append(said)
        self._answered, self.unfinished = False, ""

    def save(self) -> None:
        waiting = [self.results] if _has(self.results, "toolResult") else []
        messages = speech.scripted(_convert(*self.before))
        for wire in (*self.messages, *waiting):
            messages += _convert(wire) if _among(wire, self.spoken) else speech.interjected(_convert(wire))
        messages = speech.formalities(messages, self.formal)
        self.exchange.save(speech.unsaid(messages) if self._blocked else messages)


class _Watcher:
    """Follows one agent."""

    def __init__(self, begin: Callable[[Any], core.Exchange], shared: bool) -> None:
        self._begin, self._shared = begin, shared
        self._turn: _StrandsTurn
        self._between: list[Any] = []
        self._attached = self._running = False
        self._ended: AfterInvocationEvent | None = None

    async def load(self, event: BeforeInvocationEvent) -> None:
        if not self._attached:  # Not when the agent is made, since hooks can be added later.
            event.agent.add_middleware(InvokeModelStage, self._call_model)
            self._attached = True
        if not self._goes_on(event):
            self._forget(event)
            self._turn = await self._start(event)
            self._between = []
            _EXCHANGES[event.agent] = self._turn.exchange
        self._running = True

    def collect(self, event: MessageAddedEvent) -> None:
        if self._running:
            self._turn.add(event.message)
        else:
            self._between.append(event.message)

    def note_tool(self, event: AfterToolCallEvent) -> None:
        if self._running and event.selected_tool and event.selected_tool.tool_type == "structured_output":
            self._turn.formal.add(event.tool_use["toolUseId"])

    def note_results(self, event: AfterToolsEvent) -> None:
        if not _has(event.agent.messages[-1], "toolResult"):  # A cancelled batch has added its results.
            self._turn.results = event.message

    async def store(self, event: AfterInvocationEvent) -> None:
        self._running, self._ended = False, event
        self._turn.end(event.agent.messages, event.result.stop_reason if event.result else None)
        if self._turn.is_kept:
            await core.finish(self._turn.save)

    def _goes_on(self, event: BeforeInvocationEvent) -> bool:
        """Whether this is more of the last turn: after a hook's `resume`, a pause, or with no new prompt."""
        if (ended := self._ended) is None:
            return False
        if ended.resume is not None and ended.invocation_context is event.invocation_context:
            return True
        paused = ended.result is not None and ended.result.stop_reason in ("interrupt", "checkpoint")
        return not event.messages and (paused or not self._shared)

    def _forget(self, event: BeforeInvocationEvent) -> None:
        """Take from the agent what may be another user's, or else a request that failed."""
        held = event.agent.messages
        if self._shared and (event.messages or self._ended):
            held.clear()
            self._between.clear()
        elif self._ended and not self._turn.is_kept:
            held[:] = [wire for wire in held if not _among(wire, self._turn.messages)]
            self._between[:0] = self._turn.before
        self._ended = None

    async def _start(self, event: BeforeInvocationEvent) -> _StrandsTurn:
        held: list[Any] = event.agent.messages
        turn = _StrandsTurn(self._begin(event.invocation_state), event, self._between)
        if not event.messages and _is_unanswered(held):  # Its turn began elsewhere, as a session manager's.
            turn.messages, turn.spoken = held[_question(held) :], held[_question(held) :]
            turn.exchange.resume(_convert(*turn.messages))
        recall = partial(
            turn.exchange.recall,
            _convert(*(event.messages or turn.messages)),
            known=() if all(_among(wire, turn.before) for wire in held) else None,
            cached=_setting(event.agent.model, "cache_config"),
        )
        held[:0] = _FORMAT.history(await threads.awaited(recall))
        return turn

    async def _call_model(self, call: InvokeModelContext, proceed: Any) -> AsyncGenerator[Any, None]:
        turn = self._turn
        try:
            async with aclosing(proceed(_with_block(call, turn.exchange.prompt))) as events:
                async for event in events:
                    turn.hear(event)
                    yield event
        except Exception:
            turn.unfinished = ""
            raise


def _with_block(call: InvokeModelContext, block: str) -> InvokeModelContext:
    if not block or not call.messages:
        return call
    messages: list[Any] = list(call.messages)
    at, last = _question(messages), len(messages) - 1
    if _setting(call.model, "guardrail_latest_message"):  # It screens all text in the question's message.
        messages[at:at] = _FORMAT.set_apart(block)
        return call.replace(messages=messages)
    if _setting(call.model, "cache_config") and messages[last]["role"] == "user":
        at = last  # The cache point follows the latest tool results, and the block must follow that.
    messages[at] = _FORMAT.with_block(messages[at], block)
    return call.replace(
        messages=messages, dynamic_trailing_blocks=call.dynamic_trailing_blocks + (at == last)
    )


def _setting(model: Any, name: str) -> bool:
    config = model.get_config()
    return isinstance(config, dict) and bool(config.get(name))


def _question(messages: list[Any]) -> int:
    asking = (
        at for at, wire in enumerate(messages) if wire["role"] == "user" and not _has(wire, "toolResult")
    )
    return max(asking, default=0)


def _is_unanswered(messages: list[Any]) -> bool:
    return bool(messages) and (messages[-1]["role"] == "user" or _has(messages[-1], "toolUse"))


def _convert(*wires: Any) -> list[Message]:
    return _FORMAT.to_messages(uncached({"role": wire["role"], "content": wire["content"]}) for wire in wires)


def _has(wire: Any, kind: str) -> bool:
    return wire is not None and any(kind in block for block in wire["content"])


def _among(wire: Any, wires: list[Any]) -> bool:
    return any(wire is other for other in wires)
