"""Timing contenders side by side, and printing the result."""

import os
import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from statistics import median
from typing import NamedTuple
from unittest.mock import patch


class Figures(NamedTuple):
    seconds: float
    cpu: float
    requests: float
    peak_bytes: float


@contextmanager
def aim_at(url: str) -> Iterator[None]:
    """Replace all AWS settings with dummy ones that reach only `url`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    dummy = {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    with patch.dict(os.environ, kept | dummy, clear=True):
        yield


def once(work: Callable[[], object], requests: Callable[[], int], *, trace: bool = False) -> Figures:
    """Tracing memory slows Python down, so trace only where time is spent waiting."""
    sent = requests()
    if trace:
        tracemalloc.start()
    began, cpu = time.perf_counter(), time.process_time()
    work()
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return Figures(seconds, cpu, requests() - sent, peak)


def interleaved(
    contenders: Mapping[str, Callable[[], object]], requests: Callable[[], int], rounds: int
) -> dict[str, Figures]:
    """Medians, after a round to warm up. Peak memory is Python's allocations, from a round of its own."""
    runs = [{name: once(work, requests) for name, work in contenders.items()} for _ in range(rounds + 1)][1:]
    return {
        name: medians([run[name] for run in runs])._replace(
            peak_bytes=once(work, requests, trace=True).peak_bytes
        )
        for name, work in contenders.items()
    }


def medians(runs: list[Figures]) -> Figures:
    return Figures(*map(median, zip(*runs, strict=True)))


def report(title: str, results: Mapping[str, Figures], by: str = "seconds") -> None:
    """The last column is each row's time, or CPU, over the first row's."""
    base = getattr(next(iter(results.values())), by)
    print(f"\n{title}\n{'':46}{'ms':>10}{'CPU ms':>10}{'requests':>10}{'peak MB':>9}{'ratio':>7}")
    for name, row in results.items():
        print(
            f"  {name:44}{row.seconds * 1000:10.1f}{row.cpu * 1000:10.1f}{row.requests:10.0f}"
            f"{row.peak_bytes / 1e6:9.2f}{getattr(row, by) / base:7.2f}"
        )
