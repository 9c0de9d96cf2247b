"""A file's messages or facts, one at a time, and what was learnt about the file while reading it."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from operator import itemgetter
from tempfile import TemporaryFile
from typing import Any, TypeVar

from agentcore_memory import InvalidInput, Memory
from agentcore_memory_cli.archive.backup import Backup
from agentcore_memory_cli.archive.files import File, read_bytes, read_text
from agentcore_memory_cli.archive.jobs import Advance, Place, Problems
from agentcore_memory_cli.archive.people import People
from agentcore_memory_cli.archive.storage import scratch
from agentcore_memory_cli.backfill.columns import Fields, Reading, Values
from agentcore_memory_cli.backfill.readers import exports, formats, tables
from agentcore_memory_cli.backfill.readers.shapes import Shapes

T = TypeVar("T")

FIRST_ROWS = 5
"""How many a dry run shows."""

_LOOK_ALIKES_SHOWN = 20


@dataclass
class FileSummary:
    """How a file was understood."""

    columns: dict[str, str]
    """The column of each field."""
    ignored_columns: list[str]
    ignored_sheets: list[str]
    rows: int
    empty_rows: int
    """Rows without content, which are not sent."""
    left_out: dict[str, int]
    """How many of each kind of thing are not sent, such as system prompts and attachments."""
    first_rows: list[dict[str, Any]]
    actors: int
    look_alikes: list[list[str]]
    """Up to 20 groups of actor ids that differ only by case, spacing, Unicode form or a final stop."""


class Rows:
    """One reading of a file. `people` says who is taken from an export; without it, an export is refused."""

    def __init__(
        self,
        memory: Memory,
        source: File,
        reading: Reading,
        fields: Fields,
        people: Callable[[Backup], People] | None = None,
    ) -> None:
        self._memory, self._source, self._reading = memory, source, reading
        self._fields, self._people = fields, people
        self.problems, self._unread = Problems(), list[str]()
        self._count = 0
        self.empty = 0
        self.left_out: Counter[str] = Counter()
        self.first: list[dict[str, Any]] = []

    def convert(self, work: Callable[[Place, Values], Iterable[T]], advance: Advance) -> Iterator[T]:
        """What `work` makes of each row. At the end it raises, with their places, if any were refused."""
        with scratch() as database:
            yield from self._converted(Shapes(self._fields, self.left_out, database), work, advance)
        self.problems.refuse(self._source)
        if not self.first:
            without = "".join(f" It has {n:,} {kind}." for kind, n in self.left_out.items() if n)
            raise InvalidInput(f"{self._source} has no row with anything to send.{without}")
        self._fields.require_chosen()

    def survey(self, actors: Iterable[str]) -> FileSummary:
        """The findings, given each wire id that the rows had."""
        fields, left_out = self._fields, dict(+self.left_out)
        count, alike = _look_alikes(map(self.typed, actors))
        ignored = [name for name in fields.ignored if name not in fields.used.values()]
        return FileSummary(
            fields.used, ignored, self._unread, self._count, self.empty, left_out, self.first, count, alike
        )

    def typed(self, wire_id: str) -> str:
        """An actor's id as the file has it, after its tenant's."""
        actor, tenant = self._memory.spec.actor_of(wire_id)
        return str(actor) if tenant is None else f"{tenant}/{actor}"

    def _converted(
        self, shapes: Shapes, work: Callable[[Place, Values], Iterable[T]], advance: Advance
    ) -> Iterator[T]:
        for place, item in self._items():
            try:
                for position, values in shapes.flatten(item):
                    self._count += 1
                    if not self._count % 1000:  # A bar takes longer to advance than a row does to check.
                        advance(1000)
                    try:
                        self._fields.require(values)
                        yield from work(place or position or 1, values)
                    except InvalidInput as error:
                        self.problems.add(place or position or 1, str(error))
            except InvalidInput as error:
                self.problems.add(place or 1, str(error))
            except RecursionError:
                self.problems.add(place or 1, "This is nested too deeply.")

    def _items(self) -> Iterator[tuple[Place | None, Any]]:
        source, clients, problems = self._source, self._memory.transport.clients, self.problems
        if str(source).lower().removesuffix(".gz").endswith((".xlsx", ".xlsm")):
            problems.unit = "row"
            with read_bytes(source, clients) as chunks, TemporaryFile() as copy:
                copy.writelines(chunks)
                yield from tables.workbook_rows(copy, self._fields, self._unread)
            return
        with read_text(source, clients, self._reading.encoding) as text:
            if not formats.is_export(text):
                yield from formats.items(text, source, self._fields, problems)
            elif self._people and not self._reading.activity:
                backup = Backup(text, source)
                yield from exports.messages(backup, self._people(backup), problems, self.left_out)
            else:
                raise InvalidInput(f"{source} is an export. Restore it with `acmem import`.")


def _look_alikes(ids: Iterable[str]) -> tuple[int, list[list[str]]]:
    """How many ids there are, and the groups that a person would take for one id."""
    with scratch("CREATE TABLE ids (folded, id)") as database:
        database.insert("INSERT INTO ids VALUES (?, ?)", ((_folded(id), id) for id in ids))
        ((count,),) = database.run("SELECT count(*) FROM ids")
        ordered = database.stream("SELECT folded, id FROM ids ORDER BY folded, id")
        groups = ([id for _, id in group] for _, group in groupby(ordered, itemgetter(0)))
        return count, list(islice((group for group in groups if len(group) > 1), _LOOK_ALIKES_SHOWN))


def _folded(id: str) -> str:
    letters = "".join(unicodedata.normalize("NFKC", id).casefold().split())
    return "".join(filter(str.isprintable, letters)).rstrip(".,;")
