"""Who has been erased since a file was made.

An erasure is noted in the memory where it was carried out. So a restore reads the ledger of the memory that
was exported as well as that of the one it writes to, and hands the first on to the second. A job
reads them again as it runs, so that it has stopped writing for someone before their erasure's last sweep.
"""

import threading
from collections.abc import Callable, Mapping
from copy import copy
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from time import monotonic

from agentcore_memory import AccessDenied, InvalidInput, Memory, NotFound, ServiceError
from agentcore_memory.erasure import ledger
from agentcore_memory.service.transport import Transport
from agentcore_memory.spec.addresses import find_address
from agentcore_memory.spec.ids import LEDGER
from agentcore_memory_cli.archive.backup import header_of
from agentcore_memory_cli.archive.origin import Origin

Times = Mapping[str, datetime]
"""When each subject was last erased, by its namespace in the ledger."""

_CLOCK_ERROR = timedelta(seconds=5)
"""How far the exporting machine's reading of the service's clock can be out."""
_FRESH_FOR = timedelta(seconds=5)


class Watch:
    """A ledger that is read again every few seconds, or less often if reading it takes long."""

    def __init__(self, memory: Memory, read: Callable[[], Times] = dict) -> None:
        self._now, self._read, self._lock = memory.transport.now, read, threading.Lock()
        self.refresh()

    def refresh(self) -> None:
        """Read it now."""
        began = monotonic()
        self._times = self._read()
        self._stale_at = self._now() + _FRESH_FOR + 10 * timedelta(seconds=monotonic() - began)

    @property
    def times(self) -> Times:
        """Its entries."""
        with self._lock:
            if self._now() >= self._stale_at:
                self.refresh()
            return self._times


def erasure_times(transport: Transport, tenant_id: str | None = None) -> Times:
    """What a backup carries of a ledger, or of one tenant's part of it."""
    entries = ledger.entries(transport, tenant_id)
    return {namespace: max(entry.swept for entry in found) for namespace, found in entries.items()}


def restore(transport: Transport, times: Times) -> None:
    """Add another memory's erasures to this ledger, unless it knows them or later ones already."""
    known = erasure_times(transport)
    texts = {
        namespace: ledger.Entry(time, True, time, time).text(swept=time.timestamp())
        for namespace, time in times.items()
        if namespace.startswith(LEDGER) and (namespace not in known or known[namespace] < time)
    }
    ledger.add(transport, texts)


def times_in(memory: Memory, tenant_id: str | None = None) -> Times:
    """A memory's own ledger, or one tenant's part of it."""
    try:
        return erasure_times(memory.transport, tenant_id)
    except AccessDenied as error:
        fix = "That request was for the ledger of erasures. To do without it, pass --include-erased."
        raise AccessDenied(f"{error} {fix}", error.operation, error.code) from None


def watch_origin(
    origin: Origin, memory: Memory, instead: str | None, tenant_id: str | None, note: Callable[[str], object]
) -> Watch:
    """The exported memory's ledger, or that of the memory or later export that is named `instead`."""
    if instead is not None and (Path(instead).exists() or not find_address(instead)):
        if (times := Origin(header_of(instead, memory.transport.clients)).erasures) is None:
            raise InvalidInput(f"{instead} carries no erasures. Only the export of a whole memory does.")
        return Watch(memory, lambda: times)
    named = instead or origin.header.get("arn") or origin.header.get("memory")
    if not (address := find_address(named)) or address.id == memory.id:
        return Watch(memory)
    clients = copy(memory.transport.clients)
    clients.region = address.region or (not instead and origin.header.get("region")) or memory.region
    transport = Transport(str(named), clients, memory.transport.quotas, origin.spec, None)
    note_once = cache(lambda text: note(text))

    def read() -> Times:
        try:
            return erasure_times(transport, tenant_id)
        except ServiceError as error:
            fix = "name another memory, or a later export, with --erasures-from"
            if instead or not isinstance(error, NotFound):
                message = (
                    f"Memory {address.id} could not say who was erased since the export. {error} If it stays "
                    f"out of reach, {fix}: {memory.id} will do if nobody was."
                )
                raise type(error)(message, error.operation, error.code) from None
            note_once(
                f"Memory {address.id} is not in {clients.region}, so it could not say who was erased since "
                f"the export. If anyone was, {fix}."
            )
            return {}

    return Watch(memory, read)


def is_since_export(subject: str, times: Times, origin: Origin) -> bool:
    """Whether this subject has an erasure that the export cannot have seen finished."""
    if (time := times.get(subject)) is None:
        return False
    if origin.erasures is None:
        return time >= origin.exported_at
    return time >= origin.exported_at - _CLOCK_ERROR and origin.erasures.get(subject) != time
