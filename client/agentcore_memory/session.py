"""One conversation, or one branch of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from agentcore_memory import arguments
from agentcore_memory.conversation import writing
from agentcore_memory.conversation.history import MAIN, Branch, Timeline
from agentcore_memory.conversation.messages import Event, Message, Turn, Value
from agentcore_memory.conversation.turns import last_turns, turns_page
from agentcore_memory.erasure.erasable import Erasable
from agentcore_memory.erasure.subject import Subject, subject_of
from agentcore_memory.errors import InvalidInput
from agentcore_memory.recall.freshness import note_write
from agentcore_memory.recall.gathering import gather
from agentcore_memory.recall.prompt import Context
from agentcore_memory.records.filters import Filters, for_events
from agentcore_memory.records.search import Search
from agentcore_memory.service.cursors import Page
from agentcore_memory.spec import ids

if TYPE_CHECKING:
    from agentcore_memory.actor import Actor


class Session(Erasable):
    """One conversation of one actor. Get it from `Actor.session`; making one sends nothing."""

    def __init__(self, actor: Actor, id: ids.Id, created_at: datetime | None = None) -> None:
        super().__init__(actor.memory.transport, actor.memory.erasure_queue)
        self.actor = actor
        self.id = id
        self.wire_id = ids.WireId(ids.encode(id, ids.SESSION_LIMIT, "session id"))
        """The `sessionId` that the service sees."""
        self.created_at = created_at
        """Known on handles from `Actor.sessions`."""
        self._timeline = Timeline(actor.memory.transport, actor.wire_id, self.wire_id)

    def __repr__(self) -> str:
        return f"Session({self.id!r}, branch={self._timeline.branch!r})"

    def add_turn(
        self,
        *messages: Message,
        user: Value = None,
        assistant: Value = None,
        metadata: Mapping[str, str] | None = None,
        extract: bool = True,
        timestamp: datetime | None = None,
        idempotency_key: str | None = None,
    ) -> Event:
        """Store new messages as one event: `user`, then any `messages`, then `assistant`.

        With `extract=False` they stay in history and no strategy learns from them. Repeating an
        `idempotency_key` within this conversation stores nothing more. Empty text is dropped, a
        `timestamp` needs a time zone, and a turn over 10 MB, or 100 items of 100 KB, is refused.
        """
        first = [] if user is None else [Message("user", user)]
        last = [] if assistant is None else [Message("assistant", assistant)]
        said_at = None if timestamp is None else arguments.aware(timestamp)
        new = writing.NewEvent(
            [*first, *messages, *last],
            metadata or {},
            extraction=self._layout.extraction(self.actor.variables) if extract else None,
            said_at=said_at,
            position=said_at,
            root_id=self._timeline.root.id if self._timeline.root else None,
            key=arguments.checked_key(idempotency_key),
        )
        if not self._timeline.checked:
            writing.check_branch(self._timeline)
        event = writing.store(self._timeline, new)
        if extract:
            note_write(self._timeline, event.timestamp if timestamp is None else None)
        self._timeline = replace(self._timeline, root=None, checked=True)
        return event

    def turns(self, last: int | None = None) -> list[Turn]:
        """The `last` turns, or all, oldest first and ready for a model. A branch includes its ancestry."""
        return last_turns(self._timeline, None if last is None else arguments.count(last, "last"))

    def turns_page(self, *, cursor: str | None = None, size: int = 20) -> Page[Turn]:
        """The latest `size` turns, oldest first. The page's cursor leads to the turns before them."""
        return turns_page(self._timeline, cursor, arguments.count(size, "size", 1, 100))

    def events(
        self, *, where: Filters = (), branches: Literal["own", "ancestry", "all"] = "own"
    ) -> Iterator[Event]:
        """Every event, newest first, fetched as you go: this branch's own, with its ancestry, or all."""
        if branches not in ("own", "ancestry", "all"):
            raise InvalidInput("branches must be 'own', 'ancestry' or 'all'.")
        return self._timeline.events(branches, filters=for_events(where))

    def event(self, event_id: str) -> Event:
        """One event of this conversation."""
        return self._timeline.event(event_id)

    def context(
        self,
        query: str,
        *,
        last: int = 10,
        limits: int | Mapping[str, int] | None = None,
        min_score: float | None = None,
        where: Filters = (),
        fresh: bool | None = None,
        timeout: float = 10,
        partial: bool = False,
    ) -> Context:
        """The `last` turns and the records that bear on `query`, fetched at once.

        Call `prompt` on the result for the best of them within a budget. A blank `query`, as for a message
        with only an image, searches nothing and gives the actor's preferences.

        `limits` caps the records of every strategy, or of those that it names; `shared` and `other` count as
        names. `min_score` drops records that score lower, and `where` those whose metadata does not match.
        `fresh` turns on or off the look at the actor's other conversations, which is on where it is safe.

        If the service fails, or takes more than `timeout` seconds, this raises. With `partial` it returns
        what arrived instead, and `missing` names the rest.
        """
        return gather(
            self._timeline,
            Search(self._transport, query, where, min_score),
            self.actor.namespace_values,
            last=arguments.count(last, "last"),
            limits=limits,
            fresh=fresh,
            timeout=arguments.number(timeout, "timeout, in seconds,"),
            partial=partial,
        )

    def fork(self, name: ids.Id, *, at: Event) -> Session:
        """A new branch that continues from the event `at`. It exists once a turn is added to it."""
        arguments.expect(at, Event, "at", "an Event, such as session.event(event_id)")
        branch = self._on_branch(name, at)
        if branch._timeline.branch in (MAIN, at.branch):  # noqa: SLF001
            raise InvalidInput(f"There is a branch named {name!r} already: choose another name.")
        self._timeline.saw(at.position)
        return branch

    def branch(self, name: ids.Id) -> Session:
        """A handle on a branch that exists."""
        return self._on_branch(name, None)

    def branches(self) -> list[Branch]:
        """Every branch that has events, oldest first."""
        return self._timeline.branches()

    def delete_event(self, event_id: str) -> None:
        """Remove one event from history. Records that were extracted from it stay."""
        self._transport.delete("DeleteEvent", **self._timeline.address, eventId=event_id)

    def redact(self, event_id: str, *, message: int | None = None, replacement: str = "[redacted]") -> Event:
        """Replace an event's content, or that of its `message` at this index, and keep its place in history.

        The event gets a new id. Records that were extracted from it stay. Run it again if it fails.
        It refuses an event that a branch forks from.
        """
        return writing.redact(self._timeline, event_id, message, replacement)

    def _subject(self) -> Subject:
        if self._timeline.branch != MAIN:
            raise InvalidInput(
                "This is a branch, and erase() removes the whole conversation. Call it on the session, "
                "or delete the branch's events."
            )
        return subject_of(self._layout.spec, self.actor.namespace_values, self.wire_id)

    def _on_branch(self, name: ids.Id, root: Event | None) -> Session:
        as_listed = ids.decode(ids.encode(name, ids.SESSION_LIMIT, "branch name"), ids.SESSION_LIMIT)
        handle = copy(self)
        handle._timeline = replace(self._timeline, branch=as_listed, root=root, checked=as_listed == MAIN)  # noqa: SLF001
        return handle
