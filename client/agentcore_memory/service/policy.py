"""The one request policy: how often to try, how long to wait, and when to stop.

A deadline and a cancellation are context variables, so they follow work onto its threads.
"""

import math
import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from typing import TypeVar

from agentcore_memory.errors import DeadlineExceeded, ServiceError, Throttled, Unavailable

R = TypeVar("R")

ATTEMPTS = 5
STALE = "ConnectionClosedError"
"""The code of a request that was lost to an idle connection, which does not count as its only try."""

_FIRST_BACKOFF = 0.2
_LONGEST_BACKOFF = 8.0

_expiry: ContextVar[float] = ContextVar("expiry", default=math.inf)
_stop: ContextVar[Event | None] = ContextVar("stop", default=None)


@contextmanager
def deadline(seconds: float) -> Iterator[None]:
    """Work inside raises `DeadlineExceeded` rather than go on for longer. An earlier deadline still holds."""
    outer = _expiry.set(min(_expiry.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        _expiry.reset(outer)


@contextmanager
def cancellable(stop: Event) -> Iterator[None]:
    """Once `stop` is set, work inside raises `CancelledError` instead of waiting or sending."""
    outer = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(outer)


def time_left() -> float:
    """Seconds until the deadline; infinite without one."""
    return _expiry.get() - time.monotonic()


def pause(seconds: float = 0) -> None:
    """Sleep, unless the work is cancelled or would wake after its deadline."""
    seconds = max(seconds, 0)
    if seconds >= time_left():
        raise DeadlineExceeded("No time was left for another request. The service is slow or over its quota.")
    if (stop := _stop.get()) is None:
        if seconds:
            time.sleep(seconds)
    elif stop.wait(seconds):
        raise CancelledError


class Attempts:
    """The tries at one piece of work, whether a whole request failed or only some of its records."""

    def __init__(self, allowed: int) -> None:
        self._allowed, self._made = allowed, 1
        self.throttled = False  # If so, further tries queue for the quota.
        self.unanswered = False  # If so, an earlier try may have been carried out without our hearing of it.

    def run(self, send: Callable[[], R]) -> R:
        """Send a request until it works, is refused, or has had all its tries."""
        while True:
            try:
                return send()
            except DeadlineExceeded:  # It was not sent, and another try would be later still.
                raise
            except ServiceError as error:
                error.retried = self.unanswered
                self.throttled |= isinstance(error, Throttled)
                self.unanswered |= isinstance(error, Unavailable)
                if error.code == STALE:
                    self._allowed = max(self._allowed, 2)
                if isinstance(error, Throttled | Unavailable) and self.again():
                    continue
                if isinstance(error, Throttled) and error.retried:  # "Throttled" would say: not stored.
                    raise Unavailable(str(error), error.operation, error.code, retried=True) from None
                raise

    def again(self) -> bool:
        """Back off and say yes, if another try is allowed."""
        if self._made >= self._allowed:
            return False
        pause(random.uniform(0.5, 1) * min(_FIRST_BACKOFF * 2 ** (self._made - 1), _LONGEST_BACKOFF))
        self._made += 1
        return True
