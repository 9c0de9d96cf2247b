"""The client for asyncio. Every method is its namesake in the sync client, run on a thread."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from datetime import datetime
from functools import cache, partial, wraps
from itertools import islice
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

from agentcore_memory.actor import Actor
from agentcore_memory.conversation.messages import Event
from agentcore_memory.memory import ClientOptions, Memory
from agentcore_memory.service import threads
from agentcore_memory.service.cursors import Page
from agentcore_memory.session import Session
from agentcore_memory.spec import ids
from agentcore_memory.spec.environment import DEFAULT_PREFIX
from agentcore_memory.spec.memory import MemorySpec
from agentcore_memory.tenant import Tenant

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")


async def _iterate(begin: Callable[[], Iterator[R]], chunk: int) -> AsyncIterator[R]:
    items, failure = cache(begin), None

    def take(into: list[R]) -> None:
        into.extend(islice(items(), chunk))

    while failure is None:
        taken: list[R] = []
        try:
            await threads.awaited(partial(take, taken))
        except Exception as error:  # What came before it is delivered first, as in the sync client.
            failure = error
        for item in taken:
            yield item
        if len(taken) < chunk and failure is None:
            return
    raise failure


def _awaited(method: Callable[Concatenate[S, P], R]) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @wraps(method)
    async def call(self: _Handle[S], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await threads.awaited(lambda: method(self.sync, *args, **kwargs))

    return call


def _iterated(
    method: Callable[Concatenate[S, P], Iterator[R]], chunk: int = 100
) -> Callable[Concatenate[Any, P], AsyncIterator[R]]:
    @wraps(method)
    def call(self: _Handle[S], /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[R]:
        return _iterate(lambda: method(self.sync, *args, **kwargs), chunk)

    return call


def _shared(name: str) -> Any:
    return property(lambda self: getattr(self.sync, name), doc=f"The sync handle's `{name}`.")


class _Handle(Generic[S]):
    """While making the sync handle would take a GetMemory, that waits for the first call, on a thread."""

    id: ids.Id

    def __init__(self, make: Callable[[], S], memory: Memory) -> None:
        self._make = cache(make)
        if memory.transport.knows_spec:
            self._make()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r})"

    @property
    def sync(self) -> S:
        """The same handle in the sync client."""
        return self._make()


class AsyncSession(_Handle[Session]):
    """`Session` for asyncio."""

    add_turn = _awaited(Session.add_turn)
    turns = _awaited(Session.turns)
    turns_page = _awaited(Session.turns_page)
    events = _iterated(Session.events)
    event = _awaited(Session.event)
    context = _awaited(Session.context)
    branches = _awaited(Session.branches)
    delete_event = _awaited(Session.delete_event)
    redact = _awaited(Session.redact)
    erase = _awaited(Session.erase)
    request_erasure = _awaited(Session.request_erasure)

    def __init__(
        self, actor: AsyncActor, make: Callable[[], Session], id: ids.Id, created_at: datetime | None = None
    ) -> None:
        super().__init__(make, actor.memory.sync)
        self.actor, self.id, self.created_at = actor, id, created_at
        self.wire_id = ids.WireId(ids.encode(id, ids.SESSION_LIMIT, "session id"))

    def fork(self, name: ids.Id, *, at: Event) -> AsyncSession:
        """See `Session.fork`."""
        return AsyncSession(self.actor, lambda: self.sync.fork(name, at=at), self.id, self.created_at)

    def branch(self, name: ids.Id) -> AsyncSession:
        """See `Session.branch`."""
        return AsyncSession(self.actor, lambda: self.sync.branch(name), self.id, self.created_at)


class AsyncActor(_Handle[Actor]):
    """`Actor` for asyncio."""

    wire_id: ids.WireId = _shared("wire_id")
    namespace_values: dict[str, str] = _shared("namespace_values")
    search = _awaited(Actor.search)
    records = _iterated(Actor.records)
    remember = _awaited(Actor.remember)
    ingest = _awaited(Actor.ingest)
    wait_for_records = _awaited(Actor.wait_for_records)
    records_page = _awaited(Actor.records_page)
    record = _awaited(Actor.record)
    update_record = _awaited(Actor.update_record)
    delete_record = _awaited(Actor.delete_record)
    erase = _awaited(Actor.erase)
    request_erasure = _awaited(Actor.request_erasure)

    def __init__(
        self, memory: AsyncMemory, id: ids.Id, tenant: ids.Id | None, variables: Mapping[str, str] | None
    ) -> None:
        super().__init__(partial(memory.sync.actor, id, tenant=tenant, variables=variables), memory.sync)
        self.memory, self.id, self.tenant, self.variables = memory, id, tenant, dict(variables or {})

    def session(self, id: ids.Id) -> AsyncSession:
        """See `Actor.session`."""
        return AsyncSession(self, lambda: self.sync.session(id), id)

    async def sessions(self) -> list[AsyncSession]:
        """See `Actor.sessions`."""
        return list(map(self._listed, await threads.awaited(lambda: self.sync.sessions())))

    async def sessions_page(self, *, cursor: str | None = None, size: int = 20) -> Page[AsyncSession]:
        """See `Actor.sessions_page`."""
        page = await threads.awaited(lambda: self.sync.sessions_page(cursor=cursor, size=size))
        return Page(list(map(self._listed, page.items)), page.cursor)

    def _listed(self, session: Session) -> AsyncSession:
        return AsyncSession(self, lambda: session, session.id, session.created_at)


class AsyncTenant(_Handle[Tenant]):
    """`Tenant` for asyncio."""

    wire_id: ids.WireId = _shared("wire_id")
    remember = _awaited(Tenant.remember)
    records = _iterated(Tenant.records)
    erase = _awaited(Tenant.erase)
    request_erasure = _awaited(Tenant.request_erasure)

    def __init__(self, memory: AsyncMemory, id: ids.Id) -> None:
        super().__init__(partial(memory.sync.tenant, id), memory.sync)
        self.memory, self.id = memory, id

    def actor(self, id: ids.Id, *, variables: Mapping[str, str] | None = None) -> AsyncActor:
        """See `Tenant.actor`."""
        return self.memory.actor(id, tenant=self.id, variables=variables)

    def actors(self) -> AsyncIterator[AsyncActor]:
        """See `Tenant.actors`."""
        return self.memory.actors(tenant=self.id)


class AsyncMemory(_Handle[Memory]):
    """`Memory` for asyncio. Cancelling a call stops it before its next request."""

    id: str
    spec: MemorySpec = _shared("spec")
    search = _awaited(Memory.search)
    records = _iterated(Memory.records)
    record = _awaited(Memory.record)
    delete_record = _awaited(Memory.delete_record)
    write_records = _awaited(Memory.write_records)
    update_records = _awaited(Memory.update_records)
    delete_records = _awaited(Memory.delete_records)
    failed_jobs = _iterated(Memory.failed_jobs)
    redrive = _awaited(Memory.redrive)
    changes = _iterated(Memory.changes, chunk=1)
    close = _awaited(Memory.close)

    def __init__(
        self, id_or_arn: str, *, spec: MemorySpec | None = None, **options: Unpack[ClientOptions]
    ) -> None:
        self._adopt(Memory(id_or_arn, spec=spec, **options))

    @classmethod
    def from_env(cls, prefix: str = DEFAULT_PREFIX, **options: Unpack[ClientOptions]) -> Self:
        """See `Memory.from_env`."""
        return cls.of(Memory.from_env(prefix, **options))

    @classmethod
    def of(cls, memory: Memory) -> Self:
        """Share a sync client's connections, pacing and credentials."""
        new = cls.__new__(cls)
        new._adopt(memory)  # noqa: SLF001
        return new

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _adopt(self, memory: Memory) -> None:
        super().__init__(lambda: memory, memory)
        self.id, self.region, self.transport = memory.id, memory.region, memory.transport
        self.erasure_queue = memory.erasure_queue

    def actor(
        self, id: ids.Id, *, tenant: ids.Id | None = None, variables: Mapping[str, str] | None = None
    ) -> AsyncActor:
        """See `Memory.actor`."""
        return AsyncActor(self, id, tenant, variables)

    async def actors(self, *, tenant: ids.Id | None = None) -> AsyncIterator[AsyncActor]:
        """See `Memory.actors`."""
        async for actor in _iterate(partial(self.sync.actors, tenant=tenant), 100):
            yield self.actor(actor.id, tenant=actor.tenant)

    def tenant(self, id: ids.Id) -> AsyncTenant:
        """See `Memory.tenant`."""
        return AsyncTenant(self, id)

    def assume(
        self,
        role_arn: str,
        *,
        actor: ids.Id | None = None,
        tenant: ids.Id | None = None,
        actor_tag: str = ids.ACTOR_TAG,
        tenant_tag: str = ids.TENANT_TAG,
    ) -> Self:
        """See `Memory.assume`."""
        return self.of(
            self.sync.assume(role_arn, actor=actor, tenant=tenant, actor_tag=actor_tag, tenant_tag=tenant_tag)
        )
