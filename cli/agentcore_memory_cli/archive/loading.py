"""Checking a whole export, and holding what is wanted of it on disk in the target memory's terms."""

import json
import sqlite3
from dataclasses import dataclass
from typing import get_args

from botocore.validate import ParamValidator

from agentcore_memory import InvalidInput, Memory, RawId
from agentcore_memory.conversation.messages import Role
from agentcore_memory.service.wire import DATA_PLANE, event_metadata
from agentcore_memory.spec import ids
from agentcore_memory.spec.templates import slashed
from agentcore_memory_cli.archive import format, staging
from agentcore_memory_cli.archive.backup import Backup
from agentcore_memory_cli.archive.format import Line
from agentcore_memory_cli.archive.jobs import Advance, Problems
from agentcore_memory_cli.archive.people import People, Whose
from agentcore_memory_cli.archive.relocation import Relocation
from agentcore_memory_cli.archive.storage import Database

SCHEMA = (
    "CREATE TABLE events "
    "(number INTEGER PRIMARY KEY, whose, actor, session, id, timestamp, branch, root, line)",
    "CREATE UNIQUE INDEX events_by_session ON events (actor, session, id)",
    *staging.SCHEMA,
)

_ROLES = [role.upper() for role in get_args(Role)]


@dataclass
class LoadCounts:
    events: int = 0
    expired: int = 0
    unattributed: int = 0


class ExportLoader:
    def __init__(
        self, memory: Memory, database: Database, people: People, relocation: Relocation, needs_expiry: bool
    ) -> None:
        self._memory, self._database, self._needs_expiry = memory, database, needs_expiry
        self._people, self._relocation = people, relocation
        self._loaded = LoadCounts()
        self._now = memory.transport.now()
        model = memory.transport.clients.get(DATA_PLANE).meta.service_model
        self._payload_shape = model.operation_model("CreateEvent").input_shape.members["payload"]

    def load(self, backup: Backup, advance: Advance) -> LoadCounts:
        problems = Problems()
        for number, line in backup.lines(problems):
            try:
                if line["type"] == "event" and (whose := self._people.of_event(line)):
                    self._event(number, whose, line)
                elif line["type"] == "record" and (whose := self._people.of_record(line)):
                    self._record(number, whose, line)
            except InvalidInput as error:
                problems.add(number, str(error))
            advance(1)
        return self._loaded

    def _event(self, number: int, whose: Whose, line: Line) -> None:
        actor = self._people.actor(line["actor"])
        for member in ("session", "branch"):
            ids.encode(RawId(line[member]), ids.SESSION_LIMIT, member)
        event_metadata(line["metadata"])
        payload = line["payload"]
        if ParamValidator().validate(payload, self._payload_shape).has_errors() or any(
            item["conversational"]["role"] not in _ROLES for item in payload if "conversational" in item
        ):
            raise InvalidInput("The payload is not one that CreateEvent takes in this release of botocore.")
        if not f"{line['id']}{line['root']}".isascii():
            raise InvalidInput("The event's id or root is not an event id.")
        timestamp = format.to_millisecond(format.write_time(format.parse_time(line["timestamp"])))
        row = number, whose, actor, line["session"], line["id"], timestamp, line["branch"], line["root"]
        try:
            content = json.dumps([line["metadata"], payload])
            self._database.run("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *row, content)
        except sqlite3.IntegrityError:
            raise InvalidInput("This event is in the file twice.") from None
        self._loaded.events += 1

    def _record(self, number: int, whose: Whose, line: Line) -> None:
        if self._needs_expiry and "expires_at" not in line:
            raise InvalidInput(
                "The export does not say when this record expires. Pass --ttl-days with a number of days, "
                "'strategy' for each strategy's TTL, or 'never'."
            )
        expires_at = None if line.get("expires_at") is None else format.parse_time(line["expires_at"])
        if expires_at and expires_at <= self._now:
            self._loaded.expired += 1
            return
        namespace, strategy = self._relocation.destination(
            line["namespace"], line["home"], line["kind"], line["attributed"]
        )
        if (
            strategy
            and line["metadata"].keys() - self._memory.transport.live().strategy(strategy).metadata_keys
        ):
            # The service would drop those keys. The namespace still says which strategy the record is under.
            strategy = None
            self._loaded.unattributed += 1
        kept = {
            # One that stays keeps its spelling, under which the memory may hold it already.
            "namespace": line["namespace"] or "/" if namespace == slashed(line["namespace"]) else namespace,
            "strategy": strategy,
            "text": format.whole_text(line["text"]),
            "timestamp": format.write_time(format.parse_time(line["timestamp"])),
            "metadata": format.write_metadata(format.parse_metadata(line["metadata"])),
        }
        seconds = expires_at.timestamp() if expires_at else None
        staging.stage(self._memory, self._database, number, whose, kept, seconds, repeats=True)
