"""Keeping requests under the service's rate quotas."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import CancelledError
from functools import lru_cache

from agentcore_memory import arguments
from agentcore_memory.errors import InvalidInput
from agentcore_memory.service import policy
from agentcore_memory.service.threads import per_process

DEFAULT_QUOTAS: Mapping[str, float] = {
    "CreateEvent": 200,
    "CreateEvent/session": 5,
    "IngestData": 10,
    "IngestData/session": 5,
    "ListEvents": 200,
    "ListEvents/session": 20,
    "GetEvent": 20,
    "DeleteEvent": 20,
    "DeleteEvent/session": 5,
    "ListActors": 20,
    "ListSessions": 20,
    "RetrieveMemoryRecords": 30,
    "ListMemoryRecords": 30,
    "GetMemoryRecord": 20,
    "DeleteMemoryRecord": 20,
    "BatchCreateMemoryRecords": 20,
    "BatchUpdateMemoryRecords": 20,
    "BatchDeleteMemoryRecords": 20,
    "ListMemoryExtractionJobs": 20,
    "StartMemoryExtractionJob": 20,
}
"""Requests a second, per account and Region; `/session` is per actor and session."""

_HEADROOM = 0.97  # Requests that leave evenly do not arrive evenly.

_lock = per_process(threading.Lock)


class Pacer:
    """Spaces work out evenly at `rate` units a second, across threads."""

    def __init__(self, rate: float) -> None:
        self._interval = 1 / (rate * _HEADROOM)
        self._free_at = 0.0

    def wait(self, units: float = 1) -> None:
        """Wait for a turn. Work that is cancelled, or whose deadline comes first, takes nobody's turn."""
        with _lock():
            now = time.monotonic()
            delay = max(self._free_at - now, 0)
            if delay < policy.time_left():
                self._free_at = now + delay + units * self._interval
        try:
            policy.pause(delay)
        except CancelledError:
            with _lock():
                self._free_at -= units * self._interval
            raise


class Quotas:
    """One pacer per quota. Unless `always`, only bulk work and throttled requests wait for a turn."""

    def __init__(self, overrides: Mapping[str, float], *, always: bool = False) -> None:
        for name, rate in arguments.expect(overrides, Mapping, "quotas", "a dict").items():
            if name not in DEFAULT_QUOTAS or not (isinstance(rate, int | float) and rate > 0):
                raise InvalidInput(
                    f"quotas takes positive requests a second for any of {', '.join(DEFAULT_QUOTAS)}; "
                    f"got {name}={rate}."
                )
        self.rates, self.always = {**DEFAULT_QUOTAS, **overrides}, always
        self._pacers = {name: Pacer(rate) for name, rate in self.rates.items()}
        self._session_pacer = lru_cache(4096)(lambda name, *session: Pacer(self.rates[name]))

    def wait(self, operation: str, actor_id: str | None, session_id: str | None) -> None:
        """Wait for a turn under each quota that the operation has."""
        if session_id and (name := f"{operation}/session") in self.rates:
            self._session_pacer(name, actor_id, session_id).wait()
        self._pacers[operation].wait()
