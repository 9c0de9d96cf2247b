"""What every adapter does, written once: recall for a request, store its turn, and keep to a policy."""

import asyncio
import logging
import math
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, Literal, TypedDict, TypeVar, Unpack

from agentcore_memory import arguments
from agentcore_memory.aio import AsyncSession
from agentcore_memory.conversation import payloads
from agentcore_memory.conversation.messages import Message, ToolCall, ToolResult, Turn
from agentcore_memory.errors import InvalidInput, ServiceError
from agentcore_memory.integrations import speech, splitting
from agentcore_memory.integrations.outbox import Outbox, PendingEvent
from agentcore_memory.integrations.redaction import Redact, redacted
from agentcore_memory.recall.prompt import MAX_CHARS
from agentcore_memory.records.search import QUERY_PART
from agentcore_memory.service import policy, threads
from agentcore_memory.session import Session

__all__ = ["Adapter", "Options", "store"]

log = logging.getLogger(__package__)

R = TypeVar("R")

Sessions = Session | AsyncSession | Callable[[Any], Session | AsyncSession]
"""One conversation, or a function that picks each request's from what the framework says about it."""


class Options(TypedDict, total=False):
    """The keyword arguments that every adapter takes."""

    last: int
    """How many turns of history the model is given. The default is 10."""
    limits: int | Mapping[str, int] | None
    """As in `Session.context`."""
    min_score: float | None
    """As in `Session.context`."""
    fresh: bool | None
    """As in `Session.context`."""
    max_chars: int
    """The most that the memory block may take, as in `Context.prompt`."""
    metadata: Mapping[str, str] | None
    """Labels for each event that is stored."""
    extract: bool | Callable[[Any], bool]
    """False keeps history but has nothing learnt from it. A function decides for each request."""
    store: bool | Callable[[Any], bool]
    """False recalls but stores nothing. A function decides for each request."""
    redact: Redact | None
    """Applied to all text that is stored or searched for. The model still sees what was said."""
    on_error: Literal["raise", "continue"]
    """With "continue", a failure of the service is logged and the agent answers. The default raises it."""
    timeout: float
    """Seconds to wait for a recall, a search or a write. By default a recall has 10, and others no limit."""


class Adapter:
    """What the frameworks' adapters have in common."""

    def __init__(self, session: Sessions, **options: Unpack[Options]) -> None:
        if not callable(session):
            _checked_handle(session)
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            raise InvalidInput(f"There is no option {unknown[0]!r}. Use {sorted(Options.__optional_keys__)}.")
        if options.get("on_error", "raise") not in ("raise", "continue"):
            raise InvalidInput("on_error must be 'raise' or 'continue'.")
        if not callable(options.get("redact") or str):
            raise InvalidInput("redact must be a function from text to text.")
        arguments.count(options.get("last", 0), "last")
        self._sessions, self._options, self._outbox = session, options, Outbox()

    def flush(self) -> None:
        """Retry every write that failed, and raise if one fails again. It blocks until they are stored.

        A conversation's next request through this adapter retries them too. Nothing is stored twice,
        and nothing for a user who has been erased since.
        """
        self._outbox.send()

    def _begin(self, request: Any) -> "Exchange":
        """Start a request. `request` is what functions among the options are given."""
        handle = _checked_handle(self._sessions(request)) if callable(self._sessions) else self._sessions
        return Exchange(handle, self._options, self._outbox, request)


class Exchange:
    """One request: its recall, and how much of its turn is stored. Its methods block."""

    def __init__(
        self, handle: Session | AsyncSession, options: Options, outbox: Outbox, request: Any
    ) -> None:
        self.prompt = ""
        """The memory block, once `recall` has run."""
        self._handle, self._options, self._outbox = handle, options, outbox
        self._extracts = _decided(options.get("extract", True), request, "extract")
        self._stores = _decided(options.get("store", True), request, "store")
        self._redact = _remembering(options.get("redact") or str)
        self._stored: Counter[Hashable] = Counter()
        self._resumed: Sequence[Message] = ()
        self._lock = threading.Lock()

    @property
    def session(self) -> Session:
        return self._handle.sync if isinstance(self._handle, AsyncSession) else self._handle

    def recall(
        self, question: Iterable[Message], *, known: Sequence[str] | None = (), cached: bool = False
    ) -> list[Turn]:
        """Fill `prompt`, and return the history that the framework lacks.

        `known` has the words of each question that it holds already, and is None if it needs no history.
        `cached` says that the model caches prompts, so history should not start a turn later each time.
        """
        options = self._options
        last = options.get("last", 10)
        last = 0 if known is None or len(known) >= last else last
        with self.tolerantly("An earlier turn is still not stored"):
            self._outbox.send(self.session)
        with self.tolerantly("The agent answers without memory"):
            context = self.session.context(
                self.query(speech.words(question)),
                last=2 * last if cached else last,
                limits=options.get("limits"),
                min_score=options.get("min_score"),
                fresh=options.get("fresh"),
                timeout=options.get("timeout", 10),
                partial=options.get("on_error") == "continue",
            )
            if context.missing:
                log.warning(
                    "The agent answers without these parts of memory: %s.", ", ".join(context.missing)
                )
            self.prompt = context.prompt(options.get("max_chars", MAX_CHARS))
            turns = _steady(context.turns, last) if cached else context.turns
            if turns and self._began_as(turns[-1]):
                turns = turns[:-1]
            return _except_for(turns, map(self._redact, known or ()))
        return []

    def resume(self, messages: Sequence[Message]) -> None:
        """Say that the turn began with `messages` elsewhere, so some of them may be stored already."""
        self._resumed = [message for message in messages if message.role != "user" and message.content]

    def save(self, messages: Sequence[Message], *, complete: bool = True) -> None:
        """Store what is not stored yet of the turn so far.

        A request that did not `complete` is stored only if a tool ran, since the caller may well repeat it.
        """
        if not self._stores or not (complete or _has_result(messages)):
            return
        with self._lock, self.tolerantly("A turn is not stored"):
            if self._resumed:
                for turn in filter(self._began_as, self.session.turns(1)):
                    self._stored.update(_identities(turn))
                self._resumed = ()
            new = [m for m in _except(self._redacted(messages), self._stored) if _is_storable(m)]
            self._stored.update(map(_identity, new))
            metadata = self._options.get("metadata")
            writes = (
                PendingEvent(self.session, event, metadata, self._extracts) for event in splitting.events(new)
            )
            self._outbox.send(self.session, *writes)

    def query(self, text: str) -> str:
        """What to search for."""
        return searchable(self._redact(text))

    def _redacted(self, messages: Sequence[Message]) -> Sequence[Message]:
        return redacted(messages, self._redact) if self._options.get("redact") else messages

    def _began_as(self, turn: Turn) -> bool:
        """Whether a stored turn is the start of this one. That takes more than the same question."""
        return not {*map(_identity, self._redacted(self._resumed))}.isdisjoint(_identities(turn))

    @contextmanager
    def tolerantly(self, consequence: str) -> Iterator[None]:
        """Keep to `timeout` and `on_error`. A failure that is not raised is logged with its consequence."""
        try:
            with policy.deadline(self._options.get("timeout", math.inf)):
                yield
        except ServiceError as error:
            if self._options.get("on_error") != "continue":
                raise
            log.error("%s. %s: %s", consequence, type(error).__name__, error)


def store(session: Session, messages: Iterable[Message], **options: Unpack[Options]) -> None:
    """Store a turn of any size as the adapters do: split over events, and under the policy in `options`."""
    Adapter(session, **options)._begin(None).save(list(payloads.checked(messages)))  # noqa: SLF001


async def finish(work: Callable[[], R]) -> R:
    """Run a write to its end, even if the task is cancelled meanwhile."""
    return await asyncio.shield(asyncio.wrap_future(threads.start(work)))


def has_answer(messages: Iterable[Message]) -> bool:
    """Whether the assistant has said anything, which makes a cancelled request worth storing."""
    return any(message.role == "assistant" and isinstance(message.content, str) for message in messages)


def _has_result(messages: Iterable[Message]) -> bool:
    return any(isinstance(message.content, ToolResult) for message in messages)


def searchable(text: str) -> str:
    """Any text as a query that one request takes."""
    text = text.encode(errors="replace").decode()
    half = QUERY_PART // 2  # A long message has its question at one end or the other.
    return text if len(text) <= QUERY_PART else text[:half] + text[-half:]


def _checked_handle(session: Session | AsyncSession) -> Session | AsyncSession:
    return arguments.expect(session, Session | AsyncSession, "The session", "memory.actor(...).session(...)")


def _decided(option: bool | Callable[[Any], bool], request: Any, name: str) -> bool:
    return arguments.expect(option(request) if callable(option) else option, bool, name, "True or False")


def _remembering(redact: Redact) -> Redact:
    """`redact`, asked once for each text: it may be slow, or give another answer each time."""
    return cache(lambda text: arguments.expect(redact(text), str, "What redact returns", "text"))


def _identity(message: Message) -> Hashable:
    content = message.content
    if isinstance(content, ToolCall | ToolResult):
        return type(content).__name__, content.id
    return message.role == "assistant", message.text


def _identities(turn: Turn) -> list[Hashable]:
    return [_identity(message) for message in (*turn.messages, *turn.unpaired)]


def _is_storable(message: Message) -> bool:
    return message.content != "" and (message.content is not None or message.original is not None)


def _except(messages: Iterable[Message], stored: Counter[Hashable]) -> Iterator[Message]:
    seen: Counter[Hashable] = Counter()
    for message in messages:
        seen[identity := _identity(message)] += 1
        if seen[identity] > stored[identity]:
            yield message


def _except_for(turns: Sequence[Turn], questions: Iterable[str]) -> list[Turn]:
    """`turns` without the latest to ask each of `questions`."""
    held, kept = Counter(questions), []
    for turn in reversed(turns):
        held[asked := speech.words(turn.messages)] -= 1
        if held[asked] < 0:
            kept.append(turn)
    return kept[::-1]


def _steady(turns: list[Turn], last: int) -> list[Turn]:
    """At least the `last` turns, from a start that stays put for several requests with no state kept.

    Ids end in random digits, so the turn with the lowest is as good a landmark as any.
    """
    if not turns or len(turns) < 2 * last:
        return turns
    return turns[min(range(len(turns) - last + 1), key=lambda at: turns[at].event_ids[0][-8:]) :]
