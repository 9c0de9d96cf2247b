"""Concurrent work. Each job has a thread of its own, so none waits behind another or holds up the exit."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from agentcore_memory.service import policy

T = TypeVar("T")
R = TypeVar("R")


def per_process(make: Callable[[], T]) -> Callable[[], T]:
    """A function that returns this process's own `make()`.

    A child that used its parent's socket would read replies meant for others, and a lock that was held at
    the fork would stay held. This goes by the process id, since some servers fork without telling Python.
    """
    made: dict[int, T] = {}

    def get() -> T:
        process = os.getpid()
        return made[process] if process in made else made.setdefault(process, make())

    return get


def _spawn(job: Callable[[], None]) -> None:
    try:
        threading.Thread(target=job, name="agentcore-memory", daemon=True).start()
    except RuntimeError:  # Python starts no thread while it shuts down.
        job()


@per_process
def _launcher() -> Callable[[Callable[[], None]], None]:
    """`_spawn` for an event loop. Starting a thread waits for it, so a thread kept for that does it."""
    jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def launch_all() -> None:
        while True:
            _spawn(jobs.get())

    try:
        threading.Thread(target=launch_all, name="agentcore-memory", daemon=True).start()
    except RuntimeError:
        return _spawn
    return jobs.put


def start(work: Callable[[], R], launch: Callable[[Callable[[], None]], None] = _spawn) -> Future[R]:
    """Begin `work` with the caller's context variables: its deadline, and its OpenTelemetry span."""
    future: Future[R] = Future()
    future.set_running_or_notify_cancel()
    context = copy_context()

    def run() -> None:
        try:
            future.set_result(context.run(work))
        except BaseException as error:
            future.set_exception(error)

    launch(run)
    return future


async def awaited(work: Callable[[], R]) -> R:
    """`start`, for asyncio. Cancelling the task stops the work before its next request."""
    import asyncio

    stop = threading.Event()
    try:
        with policy.cancellable(stop):
            running = start(work, _launcher())
        return await asyncio.wrap_future(running)
    finally:
        stop.set()


def wait_for(*running: Future[Any]) -> None:
    """Wait until all are done, or the deadline has come."""
    futures.wait(running, min(policy.time_left(), threading.TIMEOUT_MAX))


def each(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`map`, all at once. For a handful of items."""
    calls = [partial(work, item) for item in items]
    others = [start(call) for call in calls[1:]]
    return [call() for call in calls[:1]] + [future.result() for future in others]


def overlapped(work: Callable[[T], R], items: Iterable[T], in_flight: int = 16) -> Iterator[R]:
    """`map` with several calls under way, in constant memory. It leaves none running when it ends."""
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            running.append(start(partial(work, item)))
            if len(running) >= in_flight:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        futures.wait(running)
