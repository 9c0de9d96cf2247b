"""Loading facts straight into records, with nothing extracted."""

import json
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from agentcore_memory import InvalidInput, Memory, arguments
from agentcore_memory.records.model import Ttl
from agentcore_memory.records.writes import SHORTEST_TTL
from agentcore_memory.service.wire import write_value
from agentcore_memory.spec.templates import ACTOR
from agentcore_memory_cli.archive import format
from agentcore_memory_cli.archive.files import File
from agentcore_memory_cli.archive.jobs import Place, Problems, Progress, no_progress
from agentcore_memory_cli.archive.records import RecordCounts, RecordImport
from agentcore_memory_cli.archive.staging import SCHEMA, stage
from agentcore_memory_cli.archive.storage import journal_path, open_journal, scratch
from agentcore_memory_cli.backfill.columns import Fields, Reading, Values, is_empty, unpacked
from agentcore_memory_cli.backfill.erased import Erased
from agentcore_memory_cli.backfill.identities import Identities
from agentcore_memory_cli.backfill.rows import FIRST_ROWS, FileSummary, Rows
from agentcore_memory_cli.backfill.times import Times

__all__ = ["Loaded", "load_facts"]

_DAY = 86_400


@dataclass
class Loaded(FileSummary):
    """How a file of facts was understood, and what was stored; in a dry run, what would be."""

    records: RecordCounts = field(default_factory=RecordCounts)
    erased: int = 0
    """Facts that were left out, because their actor or tenant was erased after their time."""
    failures: Problems = field(default_factory=Problems)
    """The rows that the service refused."""


def load_facts(
    memory: Memory,
    path: File,
    reading: Reading | None = None,
    *,
    strategy: str | None = None,
    ttl_days: Ttl = "default",
    raw: bool = False,
    include_erased: bool = False,
    dry_run: bool = False,
    progress_file: Path | None = None,
    progress: Progress = no_progress,
    surveyed: Callable[[FileSummary], object] = lambda survey: None,
    note: Callable[[str], object] = warnings.warn,
) -> Loaded:
    """Check a whole file of facts, then write those that the memory lacks. Run it again to resume.

    Each goes where `Actor.remember` would put it, or into the namespace of `strategy`. `surveyed` is called
    once the file has been checked, before anything is sent.

    Unless `include_erased`, an erased person's facts are left out, except those dated after the erasure.
    `note` is told if the caller may not find out who was erased.
    """
    reading = reading or Reading()
    facts = _Facts(memory, path, reading, strategy, ttl_days, raw)
    erased = Erased(memory)
    with scratch(*SCHEMA, "CREATE TABLE actors (id PRIMARY KEY)") as database:

        def load(place: Place, values: Values) -> Iterator[tuple[str]]:
            if fact := facts.read(values):
                actor, record, expires_at = fact
                whose = f"{actor} {record['timestamp'] or ''}"
                if not stage(memory, database, place, whose, record, expires_at, repeats=False):
                    facts.rows.left_out["repeated facts"] += 1
                yield (actor,)

        def actors() -> Iterator[str]:
            return (id for (id,) in database.stream("SELECT id FROM actors"))

        def is_erased(whose: str) -> bool:
            actor, _, time = whose.partition(" ")
            return erased.covers(actor, None, datetime.fromisoformat(time).timestamp() if time else None)

        with progress("Checking", None) as advance:
            database.insert("INSERT OR IGNORE INTO actors VALUES (?)", facts.rows.convert(load, advance))
        survey = facts.rows.survey(actors())
        surveyed(survey)
        loaded = Loaded(**vars(survey), failures=Problems(unit=facts.rows.problems.unit))
        kept_in = progress_file or journal_path(path, memory.id)
        with open_journal(kept_in, memory.id, create=not dry_run) as journal:
            if not include_erased:
                erased.watch(actors(), note, rerun=journal.count("batch") > 0)
            importing = RecordImport(memory, database, journal, loaded.failures, is_erased, "exported")
            loaded.records = importing.run(dry_run, progress)
            loaded.erased = sum(is_erased(whose) for (whose,) in database.stream("SELECT whose FROM records"))
    return loaded


class _Facts:
    def __init__(
        self, memory: Memory, path: File, reading: Reading, strategy: str | None, ttl_days: Ttl, raw: bool
    ) -> None:
        self._layout, self._home = memory.transport.layout, memory.transport.layout.default_home(strategy)
        self._ids, self._now = Identities(memory.spec, raw), memory.transport.now().timestamp()
        self._times = Times(reading.timezone, reading.time_format)
        self._ends = Times(reading.timezone or "UTC", reading.time_format, future=True)  # A TTL is in days.
        days = self._home.ttl_days if ttl_days == "default" else ttl_days
        self._ttl_ends = days and self._now + _DAY * arguments.count(days, "The TTL in days", SHORTEST_TTL)
        self._variables = self._home.template.custom_variables
        self._types = {key.name: key.type for key in memory.spec.index}
        self._keys = list(dict.fromkeys([*self._types, *reading.metadata]))
        self._namespace = lru_cache(4096)(self._find_namespace)
        required = ["actor", *["tenant"] * memory.spec.multi_tenant, "text", *self._variables]
        optional = ["tenant", "timestamp", "metadata", "until", "superseded", *self._keys]
        self.rows = Rows(memory, path, reading, Fields(reading, required, optional))

    def read(self, values: Values) -> tuple[str, format.Line, float | None] | None:
        """A row's actor, record and expiry; None if it has no fact that still holds."""
        if is_empty(text := values["text"]):
            self.rows.empty += 1
            return None
        ends = [self._ends.read(values[n]) for n in ("until", "superseded") if not is_empty(values.get(n))]
        if ends and min(ends) <= self._now:
            self.rows.left_out["facts that no longer hold"] += 1
            return None
        if isinstance(text, dict | list):
            raise InvalidInput("The text is a list or an object. Name the text inside, as --column text=a.b")
        text = str(text)
        actor = self._ids.actor(values["actor"], values.get("tenant"))
        given = values.get("timestamp")
        moment = None if is_empty(given) else datetime.fromtimestamp(self._times.read(given), UTC)
        metadata = self._metadata(values)
        record = {
            "namespace": self._namespace(actor, *(str(values[name] or "") for name in self._variables)),
            "strategy": None,
            "text": text,
            "timestamp": moment and format.write_time(moment),
            "metadata": format.write_metadata(metadata),
        }
        if len(self.rows.first) < FIRST_ROWS:
            shown = {"actor": self.rows.typed(actor), "time": moment, "metadata": metadata, "text": text}
            self.rows.first.append(shown)
        return actor, record, min(filter(None, [*ends, self._ttl_ends]), default=None)

    def _find_namespace(self, actor: str, *variables: str) -> str:
        values = self._layout.checked_variables(dict(zip(self._variables, variables, strict=True)))
        return self._layout.namespace(self._home, values | {ACTOR: actor})

    def _metadata(self, values: Values) -> dict[str, Any]:
        together = {} if is_empty(values.get("metadata")) else unpacked(values["metadata"])
        if not isinstance(together, dict) and str(together).strip() not in ("{}", "null"):
            raise InvalidInput("The metadata is not a JSON object. To load without it, pass --set metadata=")
        apart = {key: values[key] for key in self._keys if not is_empty(values.get(key))}
        given = (together if isinstance(together, dict) else {}) | apart
        return {key: self._typed(key, value) for key, value in given.items() if not is_empty(value)}

    def _typed(self, key: str, value: Any) -> Any:
        """A cell is text whatever it means, so the key's index decides. The service has no booleans."""
        kind = self._types.get(key)
        try:
            if isinstance(value, bool) or (kind == "string" and isinstance(value, int | float)):
                value = json.dumps(value)
            elif isinstance(value, str) and kind == "number":
                value = _number(key, value)
            elif isinstance(value, str) and kind == "string_list":
                value = json.loads(value) if value.startswith("[") else [value]
            write_value(key, value)
        except (InvalidInput, ValueError) as error:
            raise InvalidInput(
                f"{str(error).rstrip('.')}. Correct it, or drop the metadata object with --set metadata= and "
                "name the keys to keep, as --metadata source --column source=metadata.source"
            ) from None
        return value


def _number(key: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InvalidInput(f"Metadata {key!r} is indexed as a number, such as 2.5") from None
