"""LangChain and LangGraph agents with memory. Needs the `langchain` extra."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, takewhile, zip_longest
from typing import Annotated, Any, NotRequired
from uuid import uuid4
from weakref import WeakValueDictionary

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr, ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.types import Command

from agentcore_memory.actor import Actor
from agentcore_memory.aio import AsyncActor
from agentcore_memory.conversation.messages import Message
from agentcore_memory.integrations import core, search, speech
from agentcore_memory.integrations.langchain_format import LangChain, dump, load
from agentcore_memory.integrations.langchain_runs import ASYNC, SYNC, Runs, listening
from agentcore_memory.integrations.parts import blocks_of
from agentcore_memory.service import threads

__all__ = ["MemoryMiddleware", "search_tool"]

_FORMAT = LangChain()
_TURNS: "WeakValueDictionary[object, _SeenTurn]" = WeakValueDictionary()  # By id, while their runs last.


class _State(AgentState[Any]):
    memory_turn: NotRequired[Annotated[dict[str, str | None], PrivateStateAttr]]
    """An id for the request, and that of its first message. A checkpointer carries them over a pause."""


class MemoryMiddleware(core.Adapter, AgentMiddleware[_State, Any, Any]):
    """`create_agent(model, middleware=[MemoryMiddleware(session)])`. The keywords are those of `Options`.

    `session` may be a function of a request's `context`. The model is given the recall, and whatever stored
    history the agent's state lacks. Neither enters that state, so a checkpointer holds nothing twice.
    """

    state_schema = _State

    def before_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        """Mark where the turn begins."""
        return self._start(SYNC, state, runtime)

    async def abefore_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        """`before_agent` for asyncio."""
        return self._start(ASYNC, state, runtime)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        """Give the model its memory."""
        turn = self._turn(SYNC, request.state, request.runtime)
        return turn.answered(handler(turn.with_memory(request)))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[..., Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        """`wrap_model_call` for asyncio, which can be cancelled in the middle of an answer."""
        turn = self._turn(ASYNC, request.state, request.runtime)
        request = await threads.awaited(partial(turn.with_memory, request))
        with listening() as heard:
            try:
                return turn.answered(await handler(request))
            except asyncio.CancelledError:
                if heard.text:
                    turn.node_ended(AIMessage(heard.text))
                raise

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        """Take up the turn, since a resumed run may begin with a tool."""
        self._turn(SYNC, request.state, request.runtime).see(request.state)
        return handler(request)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Awaitable[Any]]) -> Any:
        """`wrap_tool_call` for asyncio."""
        self._turn(ASYNC, request.state, request.runtime).see(request.state)
        return await handler(request)

    def after_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        """Note that the turn is complete. It is stored when the run ends, after other middleware's edits."""
        return self._finish(SYNC, state, runtime)

    async def aafter_agent(self, state: _State, runtime: Any) -> dict[str, Any]:
        """`after_agent` for asyncio."""
        return await core.finish(partial(self._finish, ASYNC, state, runtime))

    def _start(self, runs: Runs, state: _State, runtime: Any) -> dict[str, Any]:
        mark = {"memory_turn": {"id": uuid4().hex, "first": _first_id(state["messages"])}}
        self._turn(runs, {**state, **mark}, runtime).reached_model = False
        return mark

    def _finish(self, runs: Runs, state: _State, runtime: Any) -> dict[str, Any]:
        if state.get("memory_turn"):  # Other middleware may have ended the run before it began for us.
            turn = self._turn(runs, state, runtime)
            turn.finish(state)
            if not runs.follow(turn):
                turn.run_ended(None)
        return {"memory_turn": {}}

    def _turn(self, runs: Runs, state: Any, runtime: Any) -> "_SeenTurn":
        # A run that was paused before it had this middleware has no mark.
        mark = state.get("memory_turn") or dict.fromkeys(("id", "first"), _first_id(state["messages"]))
        turn = _TURNS.get(mark["id"])
        if turn is None or turn.is_over:
            turn = _TURNS[mark["id"]] = _SeenTurn(self._begin(runtime.context), state["messages"], mark)
        runs.follow(turn)
        return turn


def search_tool(
    source: MemoryMiddleware | Actor | AsyncActor, *, top_k: int = 5, min_score: float | None = None
) -> BaseTool:
    """A tool that searches one actor's memory. The model chooses only the query.

    Given the middleware, it searches as the actor of each request. It keeps to the middleware's policy.
    """
    searcher = search.Searcher(source, top_k, min_score)

    def search_memory(query: str, runtime: ToolRuntime[Any]) -> str:
        turn = _TURNS.get(runtime.state.get("memory_turn", {}).get("id"))
        return searcher.answer(query, runtime.context, turn.exchange if turn else None)

    async def awaited(query: str, runtime: ToolRuntime[Any]) -> str:
        return await threads.awaited(partial(search_memory, query, runtime))

    return StructuredTool.from_function(search_memory, awaited, search.NAME, search.DESCRIPTION)


class _SeenTurn:
    """What one run has seen of a turn, which it stores however it ends. Messages are held by their ids."""

    def __init__(self, exchange: core.Exchange, messages: list[Any], mark: dict[str, Any]) -> None:
        ids = [message.id for message in messages]
        start = ids.index(mark["first"]) if mark["first"] in ids else 0
        self.exchange, self._earlier = exchange, set(ids[:start])
        self._in_state: dict[str | None, BaseMessage] = {}
        self._since: dict[str | None, BaseMessage] = {}  # What nodes returned after we last saw the state.
        self._formal: set[str] = set()  # Calls that only deliver structured output.
        self._history: list[Any] | None = None
        self._finished = self.is_over = False
        self.reached_model = True
        """False until a new turn does: what other middleware stops before that is not stored."""
        exchange.resume(self._converted(self._own(messages)))

    def see(self, state: Any) -> None:
        self._in_state.update(self._own(state["messages"]))

    def with_memory(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        self._catch_up(request.state)
        if self._history is None:
            turns = self.exchange.recall(
                self._converted(self._in_state),
                known=_known(request.state["messages"], self._earlier),
                cached=bool(request.model_settings.get("cache_control")),
            )
            self._history = [load(wire) for wire in _FORMAT.history(turns)]
        messages = _without_repeats(request.messages)
        if self.exchange.prompt:
            messages = _with_block(messages, self.exchange.prompt, request)
        instructions = list(takewhile(lambda message: message.type == "system", messages))
        return request.override(messages=[*instructions, *self._history, *messages[len(instructions) :]])

    def answered(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        self.reached_model = True
        self._formal.update(m.tool_call_id for m in response.result if isinstance(m, ToolMessage))
        return response

    def finish(self, state: Any) -> None:
        self._catch_up(state)
        self._finished = self.reached_model

    def node_ended(self, output: object) -> None:
        for message in _messages_in(output):
            message.id = message.id or str(uuid4())  # As the state's reducer is about to do.
            if isinstance(message, RemoveMessage):
                self._since.pop(message.id, None)
            else:
                self._since.update(self._own([message]))

    def run_ended(self, error: BaseException | None) -> None:
        self.is_over = True
        messages = self._converted(self._in_state | self._since)
        left = error is not None and not isinstance(error, Exception)
        complete = (self._finished and error is None) or (left and core.has_answer(messages))
        if self._in_state:
            self.exchange.save(messages, complete=complete)

    def _catch_up(self, state: Any) -> None:
        self._since.clear()
        self.see(state)

    def _own(self, messages: Sequence[BaseMessage]) -> dict[str | None, BaseMessage]:
        return {m.id: m for m in messages if m.id not in self._earlier and not _is_summary(m)}

    def _converted(self, messages: dict[str | None, BaseMessage]) -> list[Message]:
        groups = (_FORMAT.to_messages([dump(message)]) for message in messages.values())
        return speech.formalities(speech.one_turn(groups), self._formal)


def _messages_in(output: object) -> Iterator[BaseMessage]:
    match output:
        case BaseMessage():
            yield output
        case Command(update=inner) | {"messages": inner}:
            yield from _messages_in(inner)
        case list():
            for item in output:
                yield from _messages_in(item)


def _with_block(messages: list[Any], block: str, request: ModelRequest[Any]) -> list[Any]:
    if not (question := _question(messages)):
        return [*messages, HumanMessage(block)]
    if getattr(request.model, "guard_last_turn_only", False):  # A setting of Bedrock's models.
        return [
            *messages[: question.start],
            *map(load, _FORMAT.set_apart(block)),
            *messages[question.start :],
        ]
    if cache := request.model_settings.get("cache_control"):  # Mark the end of what will be sent again.
        *blocks, last = blocks_of(messages[-1].content or "(empty)")
        marked = messages[-1].model_copy(update={"content": [*blocks, {**last, "cache_control": cache}]})
        return [*messages[:-1], marked, HumanMessage(block)]
    asked = messages[question[-1]]
    asked = asked.model_copy(update=_FORMAT.with_block({"content": asked.content}, block))
    return [*messages[: question[-1]], asked, *messages[question.stop :]]


def _is_summary(message: BaseMessage) -> bool:
    return "lc_source" in message.additional_kwargs


def _asks(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) and not _is_summary(message)


def _question(messages: Sequence[BaseMessage]) -> range:
    """Where the person's latest messages are."""
    start = stop = max((at + 1 for at, message in enumerate(messages) if _asks(message)), default=0)
    while start and _asks(messages[start - 1]):
        start -= 1
    return range(start, stop)


def _first_id(messages: Sequence[BaseMessage]) -> str | None:
    """The id of the message that opens the latest turn."""
    asked = _without_repeats(messages)
    return asked[_question(asked).start].id if asked else None


def _known(messages: Sequence[BaseMessage], earlier_ids: set[str | None]) -> list[str] | None:
    """The earlier questions that the state holds, or None if a summary stands for them."""
    if any(map(_is_summary, messages)):
        return None
    earlier = [message for message in _without_repeats(messages) if message.id in earlier_ids]
    runs = (run for asks, run in groupby(earlier, _asks) if asks)
    return [_FORMAT.words(map(dump, run)) for run in runs]


def _without_repeats(messages: Sequence[Any]) -> list[Any]:
    """A checkpointer keeps the question of a request that failed, so a retry would ask it twice."""
    return [
        message
        for message, after in zip_longest(messages, messages[1:])
        if not (after and _asks(message) and _asks(after) and message.content == after.content)
    ]
