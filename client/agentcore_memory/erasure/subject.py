"""Who is being erased, and finding all that is theirs."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from agentcore_memory.conversation.sessions import WITH_EVENTS, listed_actors, listed_sessions
from agentcore_memory.errors import AccessDenied, InvalidInput
from agentcore_memory.records import listing
from agentcore_memory.records.model import Record
from agentcore_memory.service import threads, wire
from agentcore_memory.service.transport import Transport
from agentcore_memory.spec import ids
from agentcore_memory.spec.homes import Home
from agentcore_memory.spec.memory import MemorySpec
from agentcore_memory.spec.ownership import Values
from agentcore_memory.spec.templates import ACTOR, SESSION

_SESSIONS_AT_ONCE = 32

_UNLISTED = (
    "The caller may not list actors, so the conversations of those without records may remain. Erase with "
    "request_erasure(), or add memory.grants.operate."
)
_UNATTRIBUTED = (
    "Records in {} name a session but no actor, and some may be this subject's or another's. Delete those "
    "that are theirs with memory.delete_records, and put {{actorId}} in the template."
)
_NESTED = (
    "Ids can hold slashes, so some records in this actor's folder may be those of an actor with a longer or "
    "shorter id. Delete those that are theirs with memory.delete_records."
)
_UNSEEN = "Records in {} name no actor, and the caller may not find out whose. Erase with request_erasure()."


class Subject(NamedTuple):
    """A tenant, an actor or one of their sessions, by wire ids."""

    tenant_id: str | None
    actor_id: str | None = None
    session_id: str | None = None

    def includes(self, actor_id: str) -> bool:
        """Whether this is that actor, or their tenant."""
        return actor_id == self.actor_id if self.actor_id else ids.tenant_in(actor_id) == self.tenant_id


def subject_of(spec: MemorySpec, values: Values, session_id: str | None = None) -> Subject:
    """The actor whose namespace values these are, or one of their sessions."""
    if values.keys() - {ACTOR}:
        raise InvalidInput(
            "Events belong to an actor under all values of the namespace variables, so erasure does too. "
            "Erase through memory.actor(...) without variables."
        )
    return Subject(ids.tenant_in(values[ACTOR]) if spec.multi_tenant else None, values[ACTOR], session_id)


class ListedEvent(NamedTuple):
    """An event to delete."""

    actor_id: str
    session_id: str
    id: str
    time: datetime


class Survey:
    """One look for a subject's data. What it cannot find or attribute goes to `obstacles` and `left`."""

    def __init__(self, transport: Transport, subject: Subject, doubted: Iterable[str] = ()) -> None:
        self._transport, self._layout, self._subject = transport, transport.layout, subject
        self._doubted_before = set(doubted)
        self.doubted: set[str] = set()
        self.left = 0
        self.obstacles: list[str] = []
        self._actors = [subject.actor_id] if subject.actor_id else self._tenants_actors()

    def events(self) -> Iterator[ListedEvent]:
        """Fetched as you go, taking sessions in turn, since each has a quota of its own."""
        sessions = chain.from_iterable(threads.overlapped(self._sessions_of, self._actors))
        return _in_turn(threads.overlapped(self._events_of, sessions))

    def records(self) -> Iterator[Record]:
        """Fetched as you go."""
        return chain(self._named_records(), self._session_records())

    def _tenants_actors(self) -> list[str]:
        try:
            return list(filter(self._subject.includes, listed_actors(self._transport)))
        except AccessDenied:
            self.obstacles.append(_UNLISTED)
        owners = {self._layout.owner(r.namespace, r.strategy_id, r.kind) for r in self._named_records()}
        return [owner for owner in owners if owner and self._subject.includes(owner)]

    def _sessions_of(self, actor_id: str) -> list[tuple[str, str]]:
        if self._subject.session_id:
            return [(actor_id, self._subject.session_id)]
        listed = listed_sessions(self._transport, actor_id, paced=True, filter=WITH_EVENTS)
        return [(actor_id, session["sessionId"]) for session in listed]

    def _events_of(self, session: tuple[str, str]) -> list[ListedEvent]:
        address = {"actorId": session[0], "sessionId": session[1]}
        events = self._transport.items("ListEvents", paced=True, includePayloads=False, **address)
        return [ListedEvent(*session, e["eventId"], wire.read_time(e["eventTimestamp"])) for e in events]

    def _named_records(self) -> Iterator[Record]:
        tenant_id, actor_id, session_id = self._subject
        if actor_id is None:
            yield from listing.of_tenant(self._transport, str(tenant_id))
            return
        values = {ACTOR: actor_id} | ({SESSION: session_id} if session_id else {})
        own = listing.of_actor(self._transport, values)
        for record in listing.Listing(self._transport, own.areas):
            if own.keep(record):
                yield record
            elif not session_id and self._layout.may_own(actor_id, record.namespace, record.strategy_id):
                self._leave(_NESTED)

    def _session_records(self) -> Iterator[Record]:
        """Those in a template like `/summaries/{sessionId}` whose session is the subject's alone."""
        for home in (home for home in self._layout.homes if home.per_session and not home.private):
            values = {SESSION: self._subject.session_id} if self._subject.session_id else {}
            try:
                for record in listing.Listing(self._transport, list(self._layout.areas_of(home, values))):
                    if self._layout.home_of(record.namespace, record.strategy_id) == home:
                        yield from self._if_only_theirs(record, home)
            except AccessDenied:
                self.obstacles.append(_UNSEEN.format(home.template.text))

    def _if_only_theirs(self, record: Record, home: Home) -> Iterator[Record]:
        session_id = (home.template.match(record.namespace) or {}).get(SESSION, "")
        actors, digest = self._actors_by_session[session_id], wire.token(session_id)[:12]
        theirs = any(map(self._subject.includes, actors)) or digest in self._doubted_before
        anothers = not all(map(self._subject.includes, actors))
        if theirs and not anothers and digest not in self._doubted_before:
            yield record
        elif theirs or not actors:  # A session that is no longer listed may have been anyone's.
            self._leave(_UNATTRIBUTED.format(home.template.text))
            self.doubted.update([digest] if theirs else [])

    def _leave(self, why: str) -> None:
        self.left += 1
        if why not in self.obstacles:
            self.obstacles.append(why)

    @cached_property
    def _actors_by_session(self) -> dict[str, list[str]]:
        def sessions_of(actor_id: str) -> list[tuple[str, str]]:
            listed = listed_sessions(self._transport, actor_id, paced=True)
            return [(session["sessionId"], actor_id) for session in listed]

        actors = defaultdict(list)
        for sessions in threads.overlapped(sessions_of, listed_actors(self._transport)):
            for session_id, actor_id in sessions:
                actors[session_id].append(actor_id)
        return actors


def _in_turn(sessions: Iterable[list[ListedEvent]]) -> Iterator[ListedEvent]:
    waiting = map(iter, sessions)
    active = deque(islice(waiting, _SESSIONS_AT_ONCE))
    while active:
        if event := next(active[0], None):
            yield event
            active.rotate(-1)
        else:
            active.popleft()
            active.extend(islice(waiting, 1))
