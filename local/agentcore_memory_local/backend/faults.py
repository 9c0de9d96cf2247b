"""Failures that a test has asked for."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass
class _Fault(Generic[T]):
    target: str
    outcome: T
    times: int | None
    after: int


class Faults(Generic[T]):
    """Faults of one kind. Those with the same target take their turns in the order they were added."""

    def __init__(self) -> None:
        self._waiting: list[_Fault[T]] = []

    def add(self, target: str, outcome: T, times: int | None, after: int = 0) -> None:
        self._waiting.append(_Fault(target, outcome, times, after))

    def clear(self) -> None:
        self._waiting.clear()

    def draw(self, *targets: str) -> T | None:
        """What goes wrong on this occasion, if anything."""
        fault = self._first(targets)
        if fault is None:
            return None
        if fault.after:
            fault.after -= 1
            return None
        if fault.times is not None:
            fault.times -= 1
        return fault.outcome

    def _first(self, targets: Collection[str]) -> _Fault[T] | None:
        return next((f for f in self._waiting if f.target in targets and f.times != 0), None)
