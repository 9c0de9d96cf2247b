"""Requests to one memory, in the service's own terms."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any

from agentcore_memory import _aws, _threads
from agentcore_memory.errors import ConfigurationError, NotFound
from agentcore_memory.pacing import Quotas

if TYPE_CHECKING:
    from botocore.credentials import Credentials

Json = dict[str, Any]

_ADDRESS = re.compile(
    r"(?:arn:[a-z-]+:bedrock-agentcore:([a-z0-9-]+):[0-9]{12}:memory/)?[a-zA-Z][\w-]{0,99}-[a-zA-Z0-9]{10}",
    re.ASCII,
)


def region_in(address: str) -> str | None:
    """The Region of a memory ARN; None for a memory id."""
    if not (isinstance(address, str) and (found := _ADDRESS.fullmatch(address))):
        raise ConfigurationError(
            f"{address!r} is not a memory id or ARN. An id is the name and a suffix: support-a1B2c3D4e5."
        )
    return found[1]


@dataclass(frozen=True)
class Transport:
    """Data-plane operations by AWS's names, with retries and our errors.

    Parameters are botocore's, less `memoryId`; None leaves one out. Replies are the JSON on the wire, so
    times are epoch seconds. `paced` waits for the operation's quota; `hasty` tries once.
    """

    address: str
    clients: _aws.Clients
    quotas: Quotas
    credentials: Credentials | None = None

    def call(self, operation: str, *, paced: bool = False, hasty: bool = False, **parameters: Any) -> Json:
        _threads.pause(0)
        if paced:
            self.quotas.wait(operation, parameters.get("actorId"), parameters.get("sessionId"))
        previous = _aws.signer.set(self.credentials)
        try:
            return self._send(_aws.DATA_PLANE, operation, parameters, hasty)
        finally:
            _aws.signer.reset(previous)

    def pages(self, operation: str, member: str, size: int = 100, **parameters: Any) -> Iterator[list[Json]]:
        """A listing, with a first page of `size`. An empty page is not the end: only a missing token is."""
        parameters.setdefault("maxResults", size)
        while True:
            reply = self.call(operation, **parameters)
            yield reply.get(member) or []
            if not reply.get("nextToken"):
                return
            parameters |= {"nextToken": reply["nextToken"], "paced": True}
            if size < 100:
                parameters["maxResults"] = 100

    def items(self, operation: str, member: str, **parameters: Any) -> Iterator[Json]:
        return chain.from_iterable(self.pages(operation, member, **parameters))

    def delete(self, operation: str, **parameters: Any) -> None:
        """A retry finds nothing when the attempt before it worked and only its reply was lost."""
        try:
            self.call(operation, **parameters)
        except NotFound as error:
            if not error.retried:
                raise

    def describe(self) -> Json:
        """The memory as GetMemory gives it. This is the client's only control-plane call."""
        memory: Json = self._send(_aws.CONTROL_PLANE, "GetMemory", {"memoryId": self.memory_id})["memory"]
        return memory

    @property
    def memory_id(self) -> str:
        return self.address.rpartition("/")[2]

    def _send(self, service: str, operation: str, parameters: Json, hasty: bool = False) -> Json:
        from botocore import xform_name

        from agentcore_memory._failures import translated

        given = {"memoryId": self.address} | {k: v for k, v in parameters.items() if v is not None}
        with translated(operation, f"memory {self.memory_id} in {self.clients.region}"):
            reply: Json = getattr(self.clients.get(service, hasty=hasty), xform_name(operation))(**given)
        return reply
