"""The records that are to be written, checked and held on disk."""

import json

from agentcore_memory import Memory, NewRecord
from agentcore_memory.records import writes
from agentcore_memory.records.model import Ttl
from agentcore_memory.spec.templates import slashed
from agentcore_memory_cli.archive import format
from agentcore_memory_cli.archive.format import Line
from agentcore_memory_cli.archive.jobs import Place, digest
from agentcore_memory_cli.archive.storage import Database

SCHEMA = (
    "CREATE TABLE records "
    "(number INTEGER PRIMARY KEY, place, whose, digest, copy, namespace, expires_at, state, line)",
    "CREATE UNIQUE INDEX records_by_content ON records (digest, copy)",
)


def stage(
    memory: Memory,
    database: Database,
    place: Place,
    whose: str,
    line: Line,
    expires_at: float | None,
    *,
    repeats: bool,
) -> bool:
    """Hold a record, unless it is the same as an earlier one and `repeats` are not wanted."""
    writes.creation(memory.transport, new_record(line, None), None)
    content = record_digest(line)
    ((copies,),) = database.run("SELECT coalesce(max(copy), 0) FROM records WHERE digest = ?", content)
    if copies and not repeats:
        return False
    row = place, whose, content, copies + 1, line["namespace"], expires_at, json.dumps(line)
    database.run("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, 0, ?)", *row)
    return True


def record_digest(line: Line) -> str:
    """What makes two records the same in any memory. A fact from a file may have no timestamp."""
    time = line["timestamp"] and format.to_millisecond(line["timestamp"])
    return digest(slashed(line["namespace"]), format.whole_text(line["text"]), time, line["metadata"])


def new_record(line: Line, ttl_days: Ttl) -> NewRecord:
    """A staged record, as the client takes it."""
    return NewRecord(
        line["text"],
        namespace=line["namespace"],
        metadata=format.parse_metadata(line["metadata"]),
        timestamp=line["timestamp"] and format.parse_time(line["timestamp"]),
        strategy=line["strategy"],
        ttl_days=ttl_days,
    )
