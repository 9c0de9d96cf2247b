"""The way in: one deployed memory."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from typing import TYPE_CHECKING, Self, TypedDict, Unpack

from agentcore_memory import arguments
from agentcore_memory.actor import Actor
from agentcore_memory.conversation.sessions import listed_actors
from agentcore_memory.erasure.redrive import Redrive, redrive
from agentcore_memory.errors import ConfigurationError, InvalidInput
from agentcore_memory.records import bulk, listing, search, single, writes
from agentcore_memory.records.bulk import BulkResult
from agentcore_memory.records.filters import Filters
from agentcore_memory.records.jobs import FailedJob, failed_jobs
from agentcore_memory.records.model import NewRecord, Record, RecordUpdate, Ttl
from agentcore_memory.service.clients import Clients
from agentcore_memory.service.feed import Change, read_feed
from agentcore_memory.service.pacing import Quotas
from agentcore_memory.service.transport import Transport
from agentcore_memory.spec import environment, ids
from agentcore_memory.spec.addresses import address
from agentcore_memory.spec.memory import MemorySpec
from agentcore_memory.tenant import Tenant

if TYPE_CHECKING:
    import boto3
    from botocore.config import Config


class ClientOptions(TypedDict, total=False):
    """The keyword arguments of `Memory` and `Memory.from_env`."""

    ids: ids.IdStyle | None
    """With "raw", actor ids are sent as they are, as other tools send them. It overrides the spec's."""
    region: str | None
    """For a memory named by id. By default the session's, or the usual AWS settings."""
    session: boto3.Session | None
    """Your own boto3 session, for its credentials."""
    config: Config | None
    """Merged over our timeouts (5 s to connect, 20 s to read) and retries (5 attempts)."""
    quotas: Mapping[str, float] | None
    """Your account's requests a second, where they differ from AWS's defaults, by operation."""
    paced: bool
    """Keep every request to those quotas, as suits a long job. By default only bulk work does."""
    erasure_queue: str | None
    """The URL of an `ErasureWorker`'s queue, for `request_erasure`. `from_env` finds it by itself."""


class Memory:
    """A client for one memory. It is thread-safe: make one and keep it.

    Without `spec`, the first use reads the declaration with one GetMemory.
    """

    def __init__(
        self, id_or_arn: str, *, spec: MemorySpec | None = None, **options: Unpack[ClientOptions]
    ) -> None:
        if unknown := options.keys() - ClientOptions.__annotations__.keys():
            raise TypeError(f"Memory() got unexpected arguments: {sorted(unknown)}")
        arguments.expect(spec, MemorySpec | None, "spec", "a MemorySpec")
        if (style := options.get("ids")) not in (None, "encoded", "raw"):
            raise ConfigurationError(f"ids takes 'encoded' or 'raw', not {style!r}.")
        region, asked = address(id_or_arn).region, options.get("region")
        if region and asked and region != asked:
            raise ConfigurationError(f"The memory's ARN is in {region}, not {asked}: leave the Region out.")
        clients = Clients(region or asked, options.get("session"), options.get("config"))
        quotas = Quotas(options.get("quotas") or {}, always=options.get("paced", False))
        self.transport = Transport(id_or_arn, clients, quotas, spec, style)
        """For a request that this client has no method for."""
        self.id = self.transport.memory_id
        self.region = clients.region
        self.erasure_queue = options.get("erasure_queue")

    @classmethod
    def from_env(cls, prefix: str = environment.DEFAULT_PREFIX, **options: Unpack[ClientOptions]) -> Self:
        """The memory that `AgentMemory.connect` put in the environment. It needs no control-plane call."""
        arn, spec = environment.from_environment(os.environ, prefix)
        options.setdefault("erasure_queue", os.environ.get(f"{prefix}_ERASURE_QUEUE"))
        return cls(arn, spec=spec, **options)

    def __repr__(self) -> str:
        return f"Memory({self.transport.address!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections. A memory from `assume` only borrows its own, and leaves them open."""
        if self.transport.role is None:
            self.transport.clients.close()

    @property
    def spec(self) -> MemorySpec:
        """The memory's declaration: the one given, or else the one that GetMemory describes."""
        return self.transport.layout.spec

    def actor(
        self, id: ids.Id, *, tenant: ids.Id | None = None, variables: Mapping[str, str] | None = None
    ) -> Actor:
        """One user, new or old. `tenant` is required if, and only if, the memory is multi-tenant.

        `variables` gives the values of the spec's namespace variables, if it has any.
        """
        return Actor(self, id, tenant, variables or {})

    def actors(self, *, tenant: ids.Id | None = None) -> Iterator[Actor]:
        """Everyone who has ever had an event, erased or not. Actors with only records are not listed."""
        prefix = "" if tenant is None else f"{self.spec.tenant_id(tenant)}/"
        listed = (
            id for id in listed_actors(self.transport) if id.startswith(prefix) and not ids.is_reserved(id)
        )
        return (self.actor(actor, tenant=tenant) for actor, tenant in map(self.spec.actor_of, listed))

    def tenant(self, id: ids.Id) -> Tenant:
        """One tenant of a multi-tenant memory, new or old."""
        return Tenant(self, id)

    def assume(
        self,
        role_arn: str,
        *,
        actor: ids.Id | None = None,
        tenant: ids.Id | None = None,
        actor_tag: str = ids.ACTOR_TAG,
        tenant_tag: str = ids.TENANT_TAG,
    ) -> Self:
        """This memory through a role, tagged for one actor or tenant, so that IAM confines it to them.

        It is cheap enough for every request: credentials are cached and refreshed, connections shared.
        """
        confined = actor is not None or tenant is not None
        tags = self.spec.session_tags(actor, tenant, actor_tag, tenant_tag) if confined else {}
        assumed = copy(self)
        assumed.transport = copy(self.transport)
        assumed.transport.role = role_arn, tuple(tags.items())
        return assumed

    def search(
        self,
        query: str,
        *,
        namespace: str | None = None,
        subtree: str | None = None,
        strategy: str | None = None,
        top_k: int = 10,
        min_score: float | None = None,
        where: Filters = (),
    ) -> list[Record]:
        """Anyone's best matches: in exactly `namespace`, in a `subtree`, or of a `strategy`."""
        among = listing.of_anyone(self.transport, namespace, subtree, strategy)
        return search.Search(self.transport, query, where, min_score).for_anyone(among, top_k, strategy)

    def records(
        self,
        *,
        namespace: str | None = None,
        subtree: str | None = None,
        strategy: str | None = None,
        where: Filters = (),
    ) -> Iterator[Record]:
        """Every record, whoever's it is, fetched as you go. `subtree="/"` is the whole memory."""
        return iter(listing.of_anyone(self.transport, namespace, subtree, strategy, where))

    def record(self, id: str, *, namespace: str) -> Record:
        """One record, with its expiry. IAM needs the namespace; a wrong one is `NotFound`."""
        return single.read(self.transport, id, namespace)

    def delete_record(self, id: str, *, namespace: str) -> None:
        """Delete one record, whoever's it is. For a user's own request, use `Actor.delete_record`."""
        single.delete(self.transport, id, namespace)

    def write_records(
        self, records: Iterable[NewRecord], *, ttl_days: Ttl = "default", idempotency_key: str | None = None
    ) -> BulkResult:
        """Create records in any namespaces, by default with the TTL of the strategy that lives there.

        Repeating an `idempotency_key` with the same records stores nothing more.
        """
        batches = bulk.Bulk(self.transport, bulk.CREATE, idempotency_key)
        return batches.run(records, lambda record: writes.creation(self.transport, record, ttl_days))

    def update_records(self, updates: Iterable[RecordUpdate], *, ttl_days: Ttl = "default") -> BulkResult:
        """Change or move records. By default a record's TTL starts again; None removes it."""
        batches, changes = bulk.Bulk(self.transport, bulk.UPDATE), bulk.read_ahead(updates)
        return batches.run(changes, lambda change: writes.update(self.transport.layout, change, ttl_days))

    def delete_records(self, records: Iterable[Record]) -> BulkResult:
        """Delete any number of records, such as a listing, which is read to its end first."""
        return bulk.Bulk(self.transport, bulk.DELETE).run(bulk.read_ahead(records), writes.deletion)

    def failed_jobs(
        self, *, actor_id: ids.Id | None = None, tenant: ids.Id | None = None
    ) -> Iterator[FailedJob]:
        """The extraction jobs that failed and can be redriven: everyone's, a tenant's or an actor's."""
        if actor_id is not None:
            return failed_jobs(self.transport, self.spec.actor_id(actor_id, tenant))
        spec, jobs = self.spec, failed_jobs(self.transport)
        wanted = None if tenant is None else spec.tenant_id(tenant)
        return (job for job in jobs if not wanted or (job.tenant and spec.tenant_id(job.tenant) == wanted))

    def redrive(
        self,
        jobs: Iterable[FailedJob] | None = None,
        *,
        per_second: float = 1,
        progress: Callable[[int], object] | None = None,
    ) -> Redrive:
        """Restart `jobs`, or every retryable one, but none whose conversation has been erased.

        Faster than one a second, they tend to fail again. `progress` is called with 1 after each.
        """
        if not arguments.number(per_second, "per_second"):
            raise InvalidInput(f"per_second must be positive, not {per_second!r}.")
        given = self.failed_jobs() if jobs is None else arguments.several(jobs, "jobs")
        listed = [arguments.expect(job, FailedJob, "A job", "one from failed_jobs()") for job in given]
        return redrive(
            self.transport, listed, only_retryable=jobs is None, per_second=per_second, progress=progress
        )

    def changes(
        self, stream_arn: str | None = None, *, from_start: bool = False, follow: bool = True
    ) -> Iterator[Change]:
        """This memory's change feed, from now or `from_start`; without `follow`, until it has caught up.

        Without `stream_arn`, GetMemory supplies it. For production use, attach a Lambda consumer instead.
        """
        return read_feed(self.transport, stream_arn, from_start=from_start, follow=follow)
