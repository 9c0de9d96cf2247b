"""One pool for every concurrent request, with the caller's context and its cancellation."""

import os
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import cache, partial
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

WORKERS = 256

cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)
"""Set by the async client, so that work stops at its next pause once its task is cancelled."""


@cache
def _pool(process: int, size: int = WORKERS) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="agentcore-memory")


def submit(work: Callable[[], R]) -> Future[R]:
    """Context variables come along, which keeps OpenTelemetry spans under the caller's."""
    return _pool(os.getpid()).submit(copy_context().run, work)


def hand_over(work: Callable[[], R]) -> Future[R]:
    """`submit` for an event loop. Starting a thread waits for it, so a thread kept for that does it."""
    future: Future[R] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    _pool(os.getpid(), 1).submit(copy_context().run, submit, run)
    return future


def start(work: Callable[[], R]) -> Callable[[], R]:
    """Begin `work`, and return a function that waits for its result.

    Work that no thread has taken by then runs in the waiting one, so nested use cannot exhaust the pool.
    """
    future = submit(work)
    return lambda: work() if future.cancel() else future.result()


def each(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`map`, all at once. For a handful of items."""
    calls = [partial(work, item) for item in items]
    waits: list[Callable[[], R]] = [*calls[:1], *map(start, calls[1:])]
    return [wait() for wait in waits]


def pause(seconds: float) -> None:
    if (event := cancelled.get()) is None:
        if seconds > 0:
            time.sleep(seconds)
    elif event.wait(max(seconds, 0)):
        raise CancelledError
