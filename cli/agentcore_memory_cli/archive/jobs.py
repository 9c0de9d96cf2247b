"""What backfill, export and import share: progress, and reports by line."""

import json
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256

from agentcore_memory import InvalidInput, Memory, NotFound, Record
from agentcore_memory.records import single
from agentcore_memory.service import policy
from agentcore_memory_cli.text import count, duration

Advance = Callable[[int], object]
Progress = Callable[[str, int | None], AbstractContextManager[Advance]]
"""Takes a stage's name and size, and yields a function to call with the units done."""

Place = int | str
"""Where something stands in a file: a line, an item of an array, or a sheet's row such as `March!7`."""

HIDDEN_WHEN_NEW = timedelta(minutes=1)
"""How long AWS has been said to answer "not found" for a record that it has just created."""

_SHOWN, _SHOWN_OF_EACH = 20, 10
_WORTH_SAYING = 10  # Seconds.


def no_progress(doing: str, total: int | None) -> AbstractContextManager[Advance]:
    return nullcontext(lambda done: None)


@dataclass
class Problems:
    """The lines of a file that could not be used: how many, and some of them with the reason."""

    count: int = 0
    lines: dict[str, list[Place]] = field(default_factory=dict)
    """For each of the first 20 reasons, its first 10 lines."""
    unit: str = "line"

    def __post_init__(self) -> None:
        self._last: tuple[Place, str] | None = None

    def add(self, line: Place, reason: str) -> None:
        """Count a line that could not be used."""
        if self._last == (line, reason):  # Each message of a conversation has the same fault.
            return
        self._last = line, reason
        self.count += 1
        if reason in self.lines or len(self.lines) < _SHOWN:
            lines = self.lines.setdefault(reason, [])
            if len(lines) < _SHOWN_OF_EACH:
                lines.append(line)

    def __str__(self) -> str:
        shown = [
            f"  {self.unit}{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}: {reason}"
            for reason, lines in self.lines.items()
        ]
        more = self.count - sum(map(len, self.lines.values()))
        return "\n".join([*shown, f"  and {more:,} more"] if more else shown)

    def refuse(self, source: object) -> None:
        """Raise if the file `source` has any."""
        if self.count:
            raise InvalidInput(
                f"{source} has {count(self.count, f'bad {self.unit}')}, so nothing was sent.\n{self}"
            )


def digest(*content: object) -> str:
    """A short name for content, which is the same in any memory and any run."""
    return sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:32]


def note_expiry_cost(memory: Memory, records: int, note: Callable[[str], object], instead: str) -> None:
    """Say how long it will take to read each record's expiry, and what to do `instead`, if that is long."""
    rate = memory.transport.quotas.rates["GetMemoryRecord"]
    if records / rate >= _WORTH_SAYING:
        note(
            f"Reading the expiry of {records:,} records takes about {duration(records / rate)}, at "
            f"{rate:g} a second.\n{instead}"
        )


def fetch_record(memory: Memory, id: str, namespace: str, created_at: datetime) -> Record | None:
    """The record as it is now, whatever listings say; None if it is gone."""
    while True:
        try:
            return single.fetch(memory.transport, id, namespace or None)
        except NotFound:
            left = (created_at + HIDDEN_WHEN_NEW - memory.transport.now()).total_seconds()
            if not 0 < left < 2 * HIDDEN_WHEN_NEW.total_seconds():  # Further off, the clocks disagree.
                # A missing record and a missing memory look alike, but only the second fails this.
                memory.transport.call("ListMemoryRecords", namespace=namespace or "/", maxResults=1)
                return None
            policy.pause(min(left, 1))
