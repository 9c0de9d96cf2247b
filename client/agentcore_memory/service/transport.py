"""One memory as the rooms above see it: requests in the service's own terms, and what is known of it."""

import threading
import uuid
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

from agentcore_memory.errors import NotFound, ServiceError
from agentcore_memory.service.clients import Clients, Role
from agentcore_memory.service.pacing import Quotas
from agentcore_memory.service.policy import Attempts
from agentcore_memory.service.threads import per_process
from agentcore_memory.service.wire import CONTROL_PLANE, DATA_PLANE, Json
from agentcore_memory.spec.ids import IdStyle
from agentcore_memory.spec.layout import Layout
from agentcore_memory.spec.live import LiveMemory
from agentcore_memory.spec.memory import MemorySpec
from agentcore_memory.spec.templates import slashed

_TAKE_TOKENS = ("CreateEvent", "IngestData", "BatchCreateMemoryRecords", "StartMemoryExtractionJob")
_IDS = ("actorId", "sessionId", "eventId", "memoryRecordId")
_ANSWERS = {
    "CreateEvent": "event",
    "GetEvent": "event",
    "ListEvents": "events",
    "ListActors": "actorSummaries",
    "ListSessions": "sessionSummaries",
    "GetMemoryRecord": "memoryRecord",
    "ListMemoryRecords": "memoryRecordSummaries",
    "RetrieveMemoryRecords": "memoryRecordSummaries",
    "ListMemoryExtractionJobs": "jobs",
}
"""The member of each reply that holds what was asked for."""


class Transport:
    """Data-plane operations by AWS's names, under the request policy and with our errors.

    Parameters are botocore's, less `memoryId`; None leaves one out. Replies are the JSON on the wire, so
    times are epoch seconds.
    """

    def __init__(
        self, address: str, clients: Clients, quotas: Quotas, spec: MemorySpec | None, ids: IdStyle | None
    ) -> None:
        self.address, self.clients, self.quotas, self.now = address, clients, quotas, clients.now
        self.memory_id = address.rpartition("/")[2]
        self.role: Role | None = None  # A copy shares all else, and signs as this.
        self._declared, self._ids = spec, ids
        self._target = f"memory {self.memory_id} in {clients.region}"
        self._layout = cache(self._lay_out)
        self._live = cache(lambda: LiveMemory.parse(self.describe()))
        self._describing = per_process(threading.Lock)

    @property
    def layout(self) -> Layout:
        """Where the spec puts records, and whose each is."""
        return self._layout()

    @property
    def knows_spec(self) -> bool:
        """Whether `layout` answers without a request."""
        return self._declared is not None or self._layout.cache_info().currsize > 0

    def call(self, operation: str, *, paced: bool = False, **parameters: Any) -> Json:
        """Send one request. It queues for its quota once it is throttled, or from the start if `paced`."""
        return self.call_within(self.clients.attempts(), operation, parameters, paced=paced)

    def call_within(self, tries: Attempts, operation: str, parameters: Json, *, paced: bool) -> Json:
        """`call`, for work whose requests share one count of tries."""
        request = {"memoryId": self.address} | {k: v for k, v in parameters.items() if v is not None}
        if operation in _TAKE_TOKENS:  # Each try must carry the same one.
            request.setdefault("clientToken", str(uuid.uuid4()))
        signer = self.role and self.clients.credentials(self.role)

        def send() -> Json:
            if paced or self.quotas.always or tries.throttled:
                self.quotas.wait(operation, request.get("actorId"), request.get("sessionId"))
            return self.clients.send(DATA_PLANE, operation, request, self._target, signer=signer)

        reply = tries.run(send)
        if operation in _ANSWERS and not _is_about(request, reply, _ANSWERS[operation]):
            raise ServiceError(
                f"{operation} got a reply that was meant for another request, and dropped it. Look for a "
                "proxy or a connection that several processes share.",
                operation,
                "MismatchedReply",
            )
        return reply

    def page(self, operation: str, **parameters: Any) -> tuple[list[Json], str | None]:
        """One page of a listing, and the token for the next. An empty page is not the end."""
        parameters.setdefault("maxResults", 100)
        reply = self.call(operation, **parameters)
        return reply.get(_ANSWERS[operation]) or [], reply.get("nextToken") or None

    def pages(self, operation: str, **parameters: Any) -> Iterator[list[Json]]:
        """All pages of a listing, fetched as you go."""
        while True:
            items, token = self.page(operation, **parameters)
            yield items
            if not token:
                return
            parameters |= {"nextToken": token, "paced": True}

    def items(self, operation: str, **parameters: Any) -> Iterator[Json]:
        """Everything in a listing, fetched as you go."""
        return chain.from_iterable(self.pages(operation, **parameters))

    def delete(self, operation: str, **parameters: Any) -> None:
        """A retry finds nothing when the attempt before it worked and only its reply was lost."""
        try:
            self.call(operation, **parameters)
        except NotFound as error:
            if not error.retried:
                raise

    def describe(self) -> Json:
        """The memory as GetMemory gives it now. This is the client's only control-plane call."""
        reply = self.clients.call(CONTROL_PLANE, "GetMemory", self._target, memoryId=self.memory_id)
        return dict(reply["memory"])

    def live(self) -> LiveMemory:
        """The memory as it was when this was first called."""
        with self._describing():
            return self._live()

    def _lay_out(self) -> Layout:
        spec = self._declared or self.live().spec
        spec = replace(spec, ids=self._ids) if self._ids else spec
        return Layout(spec, lambda name: self.live().strategy(name).id)


def _is_about(request: Json, reply: Json, member: str) -> bool:
    """The last defence against reading another actor's data: a reply must be about what was asked."""
    if member not in reply:
        return not reply.keys() & _ANSWERS.values()
    found = reply[member] or []
    items = found if isinstance(found, list) else [found]
    asked = [(name, request[name]) for name in _IDS if name in request]
    if any({item.get(name, id) for item in items} - {id} for name, id in asked):
        return False
    if not (path := request.get("namespace") or request.get("namespacePath")):
        return True
    start = slashed(path) if path.endswith("/") else slashed(path).rstrip("/")  # It may be taken as a prefix.
    homes = {tuple(record.get("namespaces") or ()) for record in items} - {()}
    return all(any(slashed(name).startswith(start) for name in names) for names in homes)
