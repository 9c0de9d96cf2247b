"""Agents of the OpenAI Agents SDK with memory. Needs the `openai-agents` extra."""

import inspect
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict, Unpack
from weakref import WeakKeyDictionary

from agents import FunctionTool, RunConfig, RunResultStreaming, SessionSettings, StreamEvent, function_tool
from agents.items import TResponseInputItem
from agents.run_config import CallModelData, ModelInputData
from agents.tool_context import ToolContext

from agentcore_memory import arguments
from agentcore_memory.actor import Actor
from agentcore_memory.aio import AsyncActor, AsyncSession
from agentcore_memory.conversation.messages import Event, Message
from agentcore_memory.errors import InvalidInput, NotFound
from agentcore_memory.integrations import core, search
from agentcore_memory.integrations.responses import Responses
from agentcore_memory.service import threads
from agentcore_memory.session import Session

__all__ = ["MemorySession", "RunOptions", "search_tool"]

_FORMAT = Responses()
_NO_EVENT = "0000000000000000000#00000000"


class RunOptions(TypedDict):
    """The keyword arguments that give `Runner.run` its memory."""

    session: "MemorySession"
    run_config: RunConfig


class MemorySession(core.Adapter):
    """One conversation as the SDK's `Session`. The keyword arguments are those of `Options`.

    `Runner.run(agent, question, **memory_session.run_options())` gives a run its history and recall. One
    agent serves any number of users, each with a `MemorySession` of their own.
    """

    session_settings: SessionSettings | None = None

    def __init__(self, session: Session | AsyncSession, **options: Unpack[core.Options]) -> None:
        arguments.expect(session, Session | AsyncSession, "The session", "memory.actor(...).session(...)")
        super().__init__(session, **options)
        self.session_id: str = session.wire_id
        # By each run's context: its input, held back until something comes of it, and its last output.
        self._asked: WeakKeyDictionary[object, list[Any]] = WeakKeyDictionary()
        self._latest: WeakKeyDictionary[object, list[Any]] = WeakKeyDictionary()

    def run_options(self, run_config: RunConfig | None = None) -> RunOptions:
        """The `session` and `run_config` of a run. If you pass a `run_config`, recall is added to it."""
        recall = _Recall(self, run_config or RunConfig())
        config = replace(
            recall.config,
            session_settings=SessionSettings(limit=0),  # History is fetched with the recall, not before it.
            session_input_callback=recall.with_history,
            call_model_input_filter=recall,
        )
        return {"session": self, "run_config": config}

    async def stream_events(self, result: RunResultStreaming) -> AsyncIterator[StreamEvent]:
        """`result.stream_events()`. If you cancel or leave it, the question and what was said are stored."""
        said = ""
        try:
            async for event in result.stream_events():
                if event.type == "raw_response_event" and event.data.type == "response.created":
                    said = ""
                elif event.type == "raw_response_event" and event.data.type == "response.output_text.delta":
                    said += event.data.delta
                yield event
        except Exception:
            said = ""
            raise
        finally:
            if not result.is_complete:
                result.cancel()
            run = result.context_wrapper
            if said and result.final_output is None and not _says(self._latest.get(run, ()), said):
                await self.add_items([{"role": "assistant", "content": said}], wrapper=run)

    async def get_items(self, limit: int | None = None, *, wrapper: Any = None) -> list[TResponseInputItem]:
        """The latest `limit` items, or all of them, oldest first."""
        if limit is not None and arguments.count(limit, "limit") == 0:
            return []
        exchange = self._begin(None)

        def read() -> list[Any]:
            with exchange.tolerantly("The agent answers without history"):
                items = _FORMAT.to_wires(_messages(_tail(exchange.session, limit, "ancestry")))
                return items[-limit:] if limit else items
            return []

        return await threads.awaited(read)

    async def add_items(self, items: list[TResponseInputItem], *, wrapper: Any = None) -> None:
        """Store items. A run's input waits for its first output, so that a failed run leaves nothing."""
        added: list[Any] = list(items)
        if wrapper is not None and added:
            if added[-1].get("role") in ("user", "system", "developer"):
                self._asked[wrapper] = added
                return
            asked = self._asked.pop(wrapper, [])
            added = self._latest[wrapper] = added if added[0].get("role") == "user" else [*asked, *added]
        await core.finish(partial(self._begin(None).save, _FORMAT.to_messages(added)))

    async def pop_item(self, *, wrapper: Any = None) -> TResponseInputItem | None:
        """Remove the latest item and return it. This needs permission to delete events."""
        popped: TResponseInputItem | None = await core.finish(lambda: _pop(self._begin(None).session))
        return popped

    async def clear_session(self, *, wrapper: Any = None) -> None:
        """Delete the conversation's events, and leave its records. This needs permission to delete them."""

        def clear() -> None:
            session = self._begin(None).session
            self._outbox.discard()
            for event_id in [event.id for event in session.events()]:
                session.delete_event(event_id)

        await threads.awaited(clear)


def search_tool(
    source: MemorySession | Actor | AsyncActor | None = None,
    *,
    top_k: int = 5,
    min_score: float | None = None,
) -> FunctionTool:
    """A tool that searches one actor's memory. The model chooses only the query.

    With no `source` it uses the `MemorySession` whose `run_options` the run was given, so one agent can serve
    many users. It keeps to a `MemorySession`'s `redact` and `on_error`.
    """

    async def search_memory(context: ToolContext[Any], query: str) -> str:
        recall = context.run_config and context.run_config.call_model_input_filter
        recall = recall if isinstance(recall, _Recall) else None
        if not (bound := source or (recall and recall.session)):
            raise InvalidInput(
                "search_tool() has no actor: run the agent with **memory_session.run_options()."
            )
        searcher = search.Searcher(bound, top_k, min_score)
        return await threads.awaited(
            partial(searcher.answer, query, None, recall.exchange if recall else None)
        )

    return function_tool(
        search_memory,
        name_override=search.NAME,
        description_override=search.DESCRIPTION,
        failure_error_function=None,
    )


class _Recall:
    """The two callbacks that give a run its memory. Each then calls the one that `config` had."""

    def __init__(self, session: MemorySession, config: RunConfig) -> None:
        self.session, self.config = session, config
        self.exchange: core.Exchange | None = None

    async def with_history(self, history: list[Any], new: list[Any]) -> list[Any]:
        self.exchange = exchange = self.session._begin(None)  # noqa: SLF001
        turns = await threads.awaited(partial(exchange.recall, _FORMAT.to_messages(new)))
        history += _FORMAT.history(turns)  # The SDK stores whatever we return that is not in this list.
        if combine := self.config.session_input_callback:
            return list(await _settled(combine(history, new)))
        return [*history, *new]

    async def __call__(self, call: CallModelData[Any]) -> ModelInputData:
        items: list[Any] = list(call.model_data.input)
        at = max((at for at, item in enumerate(items) if item.get("role") == "user"), default=None)
        if at is not None:
            if not self.exchange:  # The run was resumed, and has its history.
                self.exchange = self.session._begin(None)  # noqa: SLF001
                await threads.awaited(partial(self.exchange.recall, _FORMAT.read(items[at]), known=None))
            if self.exchange.prompt:
                items[at] = _FORMAT.with_block(items[at], self.exchange.prompt)
        data = replace(call.model_data, input=items)
        if adjust := self.config.call_model_input_filter:
            data = await _settled(adjust(replace(call, model_data=data)))
        return data


async def _settled(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result


def _says(items: Sequence[Any], text: str) -> bool:
    spoken = (part for item in items if item.get("role") == "assistant" for part in _FORMAT.read(item))
    return text in "".join(part.text for part in spoken)


def _messages(events: Sequence[Event]) -> list[Message]:
    return [message for event in events for message in event.messages]


def _tail(session: Session, items: int | None, branches: Any) -> list[Event]:
    """The last events, oldest first, that hold at least so many whole items."""
    events, found = [], 0
    for event in session.events(branches=branches):
        events.append(event)
        if items is not None and event.messages and not event.messages[0].continues:
            found += len(_FORMAT.to_wires(event.messages))
            if found >= items:
                break
    return events[::-1]


def _pop(session: Session) -> Any:
    events = [event for event in _tail(session, 1, "own") if event.messages]
    messages = _messages(events)
    if not (items := _FORMAT.to_wires(messages)):
        return None
    # Find the messages that spell all items but the last, and the events that hold any later one.
    kept = next(n for n in reversed(range(len(messages))) if _FORMAT.to_wires(messages[:n]) == items[:-1])
    doomed: list[Event] = []
    while len(_messages(events)) > kept:
        doomed.append(events.pop())
    if rest := messages[len(_messages(events)) : kept]:
        _store_shortened(session, doomed[-1], rest)
    for event in doomed:
        session.delete_event(event.id)
    return items[-1]


def _store_shortened(session: Session, old: Event, messages: list[Message]) -> None:
    """An event cannot change, so a shorter one takes its place."""
    if old.root_id:
        raise InvalidInput("This item is in a branch's first event, which holds the branch to its root.")
    with suppress(NotFound):  # Without the permission, stop before there are two copies.
        session.delete_event(_NO_EVENT)
    key = f"pop {old.id}"
    session.add_turn(
        *messages, metadata=old.metadata, extract=False, timestamp=old.timestamp, idempotency_key=key
    )
