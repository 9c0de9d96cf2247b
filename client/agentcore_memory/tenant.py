"""One customer of a multi-tenant memory."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from agentcore_memory.actor import Actor
from agentcore_memory.erasure.erasable import Erasable
from agentcore_memory.erasure.subject import Subject
from agentcore_memory.errors import InvalidInput
from agentcore_memory.records import listing, writes
from agentcore_memory.records.bulk import BulkResult
from agentcore_memory.records.filters import Filters, for_records
from agentcore_memory.records.model import NewRecord, Record, Ttl
from agentcore_memory.spec import ids
from agentcore_memory.spec.layout import Area
from agentcore_memory.spec.ownership import Values

if TYPE_CHECKING:
    from agentcore_memory.memory import Memory


class Tenant(Erasable):
    """A tenant: its actors, and the knowledge that they share. Get it from `Memory.tenant`."""

    def __init__(self, memory: Memory, id: ids.Id) -> None:
        super().__init__(memory.transport, memory.erasure_queue)
        self.memory = memory
        self.id = id
        self.wire_id = memory.spec.tenant_id(id)
        """What the service sees of the tenant, ahead of each of its actors' ids."""

    def __repr__(self) -> str:
        return f"Tenant({self.id!r})"

    def actor(self, id: ids.Id, *, variables: Values | None = None) -> Actor:
        """One of this tenant's users."""
        return self.memory.actor(id, tenant=self.id, variables=variables)

    def actors(self) -> Iterator[Actor]:
        """Those who have ever had an event. IAM cannot narrow this listing, so it takes the operate grant."""
        return self.memory.actors(tenant=self.id)

    def remember(
        self, records: writes.Notes, *, ttl_days: Ttl = None, idempotency_key: str | None = None
    ) -> BulkResult:
        """Write records that this tenant's actors recall, and nobody else. It needs `tenant_shared`."""
        if not self._layout.spec.tenant_shared:
            raise InvalidInput("No actor would recall this: declare tenant_shared=True in the memory's spec.")

        def place(record: NewRecord) -> str:
            return self._layout.place_shared(self.wire_id, record.namespace)

        return writes.remember(self._transport, records, place, ttl_days, idempotency_key)

    def records(self, *, only_shared: bool = False, where: Filters = ()) -> Iterator[Record]:
        """Every record of the tenant and of its actors; with `only_shared`, those that `remember` wrote."""
        if not only_shared:
            return iter(listing.of_tenant(self._transport, self.wire_id, where))
        folder = Area(self._layout.tenant_folder(self.wire_id))
        filters = for_records(where, self._layout.spec)
        return iter(listing.Listing(self._transport, [folder], lambda record: record.shared, filters))

    def _subject(self) -> Subject:
        return Subject(self.wire_id)
