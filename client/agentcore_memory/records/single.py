"""Reading, changing and deleting one record by its id and namespace, which the service checks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

from agentcore_memory.errors import AccessDenied, NotFound, Rejected, ServiceError, Unavailable
from agentcore_memory.records import bulk, writes
from agentcore_memory.records.model import Record, read_record
from agentcore_memory.records.values import Preference
from agentcore_memory.service.transport import Transport
from agentcore_memory.spec.layout import checked_namespace

R = TypeVar("R")

_ERRORS: dict[int | None, type[ServiceError]] = {400: Rejected, 403: AccessDenied, 404: NotFound}


def read(transport: Transport, id: str, namespace: str) -> Record:
    """The record, with its expiry."""
    return _in_either_spelling(lambda spelling: fetch(transport, id, spelling), namespace)


def fetch(transport: Transport, id: str, namespace: str | None) -> Record:
    """`read`, with the namespace exactly as it is stored, or with none if the caller's grant allows that."""
    reply = transport.call("GetMemoryRecord", paced=True, memoryRecordId=id, namespace=namespace)
    return read_record(reply["memoryRecord"], transport.layout)


def delete(transport: Transport, id: str, namespace: str) -> None:
    """Raises `NotFound` if there is no such record."""

    def send(spelling: str) -> None:
        transport.delete("DeleteMemoryRecord", paced=True, memoryRecordId=id, namespace=spelling)

    _in_either_spelling(send, namespace)


def update(transport: Transport, id: str, namespace: str, text: str | Preference) -> None:
    """Replace the record's text. It is read first only if its namespace does not show its kind."""
    kind = transport.layout.kind_at(namespace) or read(transport, id, namespace).kind

    def send(spelling: str) -> None:
        with plain_errors():
            bulk.Bulk(transport, bulk.UPDATE).run([id], lambda _: writes.rewording(id, spelling, kind, text))

    _in_either_spelling(send, namespace)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Raise a batch's first failure as the error that a request for that record alone would give."""
    try:
        yield
    except bulk.PartialFailure as error:
        failure = error.result.failures[0]
        kind = _ERRORS.get(failure.code, Unavailable)
        raise error.__cause__ or kind(
            f"The record was not written: {failure.reason}", code=str(failure.code)
        ) from None


def _in_either_spelling(send: Callable[[str], R], namespace: str) -> R:
    """A namespace that lacks a slash was either stored so, or typed so."""
    slashed = checked_namespace(namespace)
    if namespace != slashed:
        with suppress(NotFound, AccessDenied):
            return send(namespace)
    return send(slashed)
