"""One user's conversations and records."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from agentcore_memory import arguments
from agentcore_memory.conversation import payloads
from agentcore_memory.conversation.messages import Event, Message
from agentcore_memory.conversation.sessions import WITH_EVENTS, listed_sessions, sessions_page
from agentcore_memory.erasure.erasable import Erasable
from agentcore_memory.erasure.subject import Subject, subject_of
from agentcore_memory.errors import InvalidInput, NotFound
from agentcore_memory.records import jobs, listing, search, single, writes
from agentcore_memory.records.bulk import BulkResult
from agentcore_memory.records.filters import Filters
from agentcore_memory.records.model import NewRecord, Record, Ttl
from agentcore_memory.records.values import Preference
from agentcore_memory.service import wire
from agentcore_memory.service.cursors import Page
from agentcore_memory.session import Session
from agentcore_memory.spec import ids
from agentcore_memory.spec.layout import checked_namespace
from agentcore_memory.spec.strategies import LISTING_LAG
from agentcore_memory.spec.templates import ACTOR

if TYPE_CHECKING:
    from agentcore_memory.memory import Memory


class Actor(Erasable):
    """One user. Get it from `Memory.actor`; making one sends nothing."""

    def __init__(
        self, memory: Memory, id: ids.Id, tenant: ids.Id | None, variables: Mapping[str, str]
    ) -> None:
        super().__init__(memory.transport, memory.erasure_queue)
        self.memory = memory
        self.id = id
        self.tenant = tenant
        self.wire_id = memory.spec.actor_id(id, tenant)
        """The `actorId` that the service sees. Give this one to a harness or to another tool."""
        self.variables = self._layout.checked_variables(variables)
        self.namespace_values = self.variables | {ACTOR: self.wire_id}
        """What fills the namespace templates for this actor."""

    def __repr__(self) -> str:
        return f"Actor({self.id!r}, tenant={self.tenant!r})"

    def session(self, id: ids.Id) -> Session:
        """One of this actor's conversations, new or old. Any string is an id."""
        return Session(self, id)

    def sessions(self) -> list[Session]:
        """The conversations that have events, most recently started first."""
        listed = list(listed_sessions(self._transport, self.wire_id, filter=WITH_EVENTS))
        listed.sort(key=lambda session: wire.read_time(session["createdAt"]), reverse=True)
        return list(map(self._listed, listed))

    def sessions_page(self, *, cursor: str | None = None, size: int = 20) -> Page[Session]:
        """`sessions`, up to 100 at a time. They come in the service's order, which is not by date."""
        page = sessions_page(self._transport, self.wire_id, cursor, size)
        return Page(list(map(self._listed, page.items)), page.cursor)

    def search(
        self,
        query: str,
        *,
        top_k: int = 10,
        min_score: float | None = None,
        strategy: str | None = None,
        where: Filters = (),
        shared: bool = False,
    ) -> list[Record]:
        """This actor's best matches, best first; with `shared`, among shared knowledge too."""
        searching = search.Search(self._transport, query, where, min_score)
        return searching.for_actor(self.namespace_values, top_k, strategy, shared)

    def records(self, *, strategy: str | None = None, where: Filters = ()) -> Iterator[Record]:
        """Every record that is this actor's, fetched as you go."""
        return iter(listing.of_actor(self._transport, self.namespace_values, strategy, where))

    def records_page(
        self, *, cursor: str | None = None, size: int = 20, strategy: str | None = None, where: Filters = ()
    ) -> Page[Record]:
        """`records`, up to 100 at a time. Pass the same `strategy` and `where` with each cursor."""
        own = listing.of_actor(self._transport, self.namespace_values, strategy, where)
        return own.page((self.wire_id, strategy), cursor, size)

    def record(self, id: str, *, namespace: str) -> Record:
        """One of this actor's records. Like the next two, it raises `NotFound` for anyone else's."""
        return single.read(self._transport, id, self._own(namespace))

    def update_record(self, id: str, text: str | Preference, *, namespace: str) -> None:
        """Replace the text of one of this actor's records. Its TTL starts again.

        Plain text for a preference is stored as one with no context. A `Preference` sets that too.
        """
        single.update(self._transport, id, self._own(namespace), text)

    def delete_record(self, id: str, *, namespace: str) -> None:
        """Delete one of this actor's records."""
        single.delete(self._transport, id, self._own(namespace))

    def remember(
        self, records: writes.Notes, *, ttl_days: Ttl = "default", idempotency_key: str | None = None
    ) -> BulkResult:
        """Write records as they are, by default among the facts and with that strategy's TTL.

        Raises `PartialFailure` if any is still not stored after retries.
        """
        return writes.remember(self._transport, records, self._place, ttl_days, idempotency_key)

    def ingest(
        self,
        messages: Iterable[Message],
        *,
        session: ids.Id | None = None,
        timestamp: datetime | None = None,
        metadata: Mapping[str, str] | None = None,
        idempotency_key: str | None = None,
    ) -> ids.Id:
        """Have records extracted from text or JSON, and store no event. Returns the session they are under.

        One call takes 100 messages of 100 KB in all. Self-managed strategies do not see them.
        """
        if not self._layout.spec.placements:
            raise InvalidInput("This memory has no strategy that would extract anything. Use remember().")
        session_id = None if session is None else ids.encode(session, ids.SESSION_LIMIT, "session id")
        key = arguments.checked_key(idempotency_key)
        reply = self._transport.call(
            "IngestData",
            paced=True,
            actorId=self.wire_id,
            sessionId=session_id,
            source={"inline": {"payload": payloads.encode_for_extraction(messages)}},
            contentTimestamp=self._transport.now() if timestamp is None else arguments.aware(timestamp),
            metadata=wire.event_metadata(metadata or {}),
            clientToken=key and wire.token(self.memory.id, self.wire_id, session_id, key),
            **self._layout.extraction(self.variables),
        )
        return ids.decode(reply["sessionId"], ids.SESSION_LIMIT) if session is None else session

    def wait_for_records(
        self, after: Event | datetime, *, strategy: str | None = None, timeout: float | None = None
    ) -> list[Record]:
        """Wait until this actor has records created since a write, and return those.

        `timeout` is in seconds: by default 5 minutes, or 32 when only episodes can come. After a backdated
        event, pass the time of the write instead.
        """
        since = arguments.aware(after.timestamp if isinstance(after, Event) else after)
        if isinstance(after, Event) and not (after.extracted and self._layout.spec.strategies):
            raise InvalidInput(
                "No records will come: this event skipped extraction, or there is no strategy."
            )
        self._layout.named(strategy)
        awaited = [s for s in self._layout.spec.strategies if strategy in (None, s.name)]
        if timeout is None:
            timeout = min((each.delay for each in awaited), default=LISTING_LAG).total_seconds()
        arguments.number(timeout, "timeout, in seconds,")
        find = partial(listing.of_actor, self._transport, self.namespace_values, strategy)
        return jobs.wait_for_records(self._transport, self.wire_id, find, since, timeout)

    def _subject(self) -> Subject:
        return subject_of(self._layout.spec, self.namespace_values)

    def _listed(self, session: wire.Json) -> Session:
        id = ids.decode(session["sessionId"], ids.SESSION_LIMIT)
        return Session(self, id, wire.read_time(session["createdAt"]))

    def _own(self, namespace: str) -> str:
        if not self._layout.owns(self.namespace_values, checked_namespace(namespace)):
            raise NotFound(f"This actor has no record in {namespace}. Pass the namespace of one of theirs.")
        return namespace

    def _place(self, record: NewRecord) -> str:
        return self._layout.place(self.namespace_values, record.namespace, record.strategy)
