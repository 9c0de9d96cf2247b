"""`acmem edit-record`, `delete-record` and `prune`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from agentcore_memory.errors import InvalidInput
from agentcore_memory_cli.commands.records import FilterOptions, Location, details, listed, record_json
from agentcore_memory_cli.terminal.options import AsJson, DryRun, Yes, grouped
from agentcore_memory_cli.terminal.output import confirm, note, print_json, progress, say
from agentcore_memory_cli.terminal.stopping import RESUME, stoppable
from agentcore_memory_cli.terminal.target import Partition, Target, Who
from agentcore_memory_cli.text import count, one_line, when

if TYPE_CHECKING:
    from agentcore_memory import Memory, Record

RecordId = Annotated[str, Argument(metavar="RECORD_ID", help="As `acmem records` or `search` shows it.")]
Namespace = Annotated[
    str | None,
    Option(metavar="PATH", help="The record's namespace, if your grant is for part of the memory."),
]

_SHOWN = 20


@grouped
def edit_record(
    target: Target,
    who: Who,
    record_id: RecordId,
    text: Annotated[str, Argument(help="What it should say. For a preference, just the sentence.")],
    namespace: Namespace = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Correct the text of one record.

    With --actor or --tenant, a record that is not theirs is refused.
    """
    from agentcore_memory import RecordUpdate
    from agentcore_memory.records.writes import update

    memory = target.open(live=True)
    record = _find(memory, who, record_id, namespace)
    change = RecordUpdate(record, text=text)
    stored = update(memory.transport.layout, change, "default").wire["content"]["text"]
    show = note if as_json else say
    show(f"{_described(record)}\nNew text:\n{stored}")
    if not dry_run:
        if not yes:
            confirm("Change this record?", otherwise="Nothing was changed")
        memory.update_records([change])
    if as_json:
        print_json({"changed": not dry_run, "record": record_json(record), "text": stored})
    else:
        say("This was a dry run: nothing was changed." if dry_run else "Changed.")


@grouped
def delete_record(
    target: Target,
    who: Who,
    record_id: RecordId,
    namespace: Namespace = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Delete one record.

    With --actor or --tenant, a record that is not theirs is refused.
    """
    memory = target.open(live=True)
    record = _find(memory, who, record_id, namespace)
    (note if as_json else say)(_described(record))
    if not dry_run:
        if not yes:
            confirm("Delete this record for good?", otherwise="Nothing was deleted")
        memory.delete_records([record])
    if as_json:
        print_json({"deleted": not dry_run, "record": record_json(record)})
    else:
        say("This was a dry run: nothing was deleted." if dry_run else "Deleted.")


@grouped
def prune(
    target: Target,
    who: Partition,
    location: Location,
    filters: FilterOptions,
    duplicates: Annotated[
        bool, Option("--duplicates", help="Records that repeat a newer one in their namespace.")
    ] = False,
    older_than: Annotated[
        str | None, Option(metavar="TIME", help="Records dated before an age such as 180d, or a date (UTC).")
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    as_json: AsJson = False,
) -> None:
    """Delete duplicate or old records. --dry-run lists them.

    It looks where `acmem records` does: at an actor, a tenant, a namespace or the whole memory.
    """
    from agentcore_memory_cli import curation
    from agentcore_memory_cli.conditions import moment

    if duplicates == (older_than is not None):
        raise InvalidInput("Say what to prune: either --duplicates or --older-than.")
    if older_than is not None:
        moment(older_than)  # A bad time is refused before the listing, which can be long.
    memory = target.open(live=True, long_job=True)
    kept: dict[str, str] = {}
    with stoppable("Nothing was deleted."), progress("Looking"):
        records = list(listed(memory, who, location, filters))
        if older_than is None:
            groups = curation.duplicates(memory, records)
            found = [copy for group in groups for copy in group.copies]
            kept = {copy.id: group.kept.id for group in groups for copy in group.copies}
        else:
            found = curation.older_than(records, moment(older_than, now=memory.transport.now()))
    found.sort(key=lambda record: (record.namespace, record.timestamp))
    amount = f"{len(found):,} of {count(len(records), 'record')}"

    deleted = 0
    if found and not dry_run:
        if not yes:
            _list(found[:_SHOWN], kept, note)
            more = f" The first {_SHOWN} are above; --dry-run lists all." * (len(found) > _SHOWN)
            note(f"In {memory.id} ({memory.region}), {amount} would go.{more}")
            confirm("Delete them for good?", otherwise="Nothing was deleted")
        if older_than is not None or not yes:  # Duplicates were read afresh, but before the question.
            with stoppable("Nothing was deleted."), progress("Checking for late corrections"):
                found = curation.unchanged(memory, found, lambda: listed(memory, who, location, filters))
        with stoppable(RESUME), progress("Deleting"):
            deleted = curation.delete(memory, found)
    if as_json:
        rows = [record_json(r) | {"timestamp": r.timestamp, "copy_of": kept.get(r.id)} for r in found]
        print_json({"looked_at": len(records), "deleted": deleted, "records": rows})
    elif dry_run:
        _list(found, kept, say)
        say(f"This was a dry run: {amount} would go.")
    else:
        say(f"Deleted {deleted:,} of {count(len(records), 'record')}.")


def _find(memory: "Memory", who: Who, record_id: str, namespace: str | None) -> "Record":
    from agentcore_memory_cli.curation import find_own_record, find_record

    if who.actor is not None:
        return find_own_record(who.open(memory), record_id, namespace=namespace)
    record, tenant = find_record(memory, record_id, namespace=namespace), who.tenant_in(memory)
    address = record.namespace, record.strategy_id, record.kind
    if tenant is not None and memory.transport.layout.tenant_of(*address) != memory.spec.tenant_id(tenant):
        raise InvalidInput(f"Tenant {tenant} has no record {record_id}. `acmem records` lists them.")
    return record


def _described(record: "Record") -> str:
    return f"{one_line(record.namespace)}  {details(record)}\n{record.text}"


def _list(records: "list[Record]", kept: dict[str, str], show: Callable[[str], None]) -> None:
    for record in records:
        remark = f", a copy of {kept[record.id]}" if record.id in kept else ""
        show(f"{one_line(record.namespace)}  {when(record.timestamp)}  {record.id}{remark}")
        show(f"  {one_line(record.text)}")
