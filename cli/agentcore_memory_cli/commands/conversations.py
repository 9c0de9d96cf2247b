"""`acmem actors`, `sessions` and `context`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from agentcore_memory_cli.commands.records import FilterOptions, MinScore, record_json
from agentcore_memory_cli.commands.transcript import message_json, print_messages
from agentcore_memory_cli.terminal.options import AsJson, grouped
from agentcore_memory_cli.terminal.output import note, print_json, print_json_list, say, table
from agentcore_memory_cli.terminal.target import Partition, Target, TenantOption, Who, nothing_for
from agentcore_memory_cli.text import count, when

if TYPE_CHECKING:
    from agentcore_memory import Turn


@grouped
def actors(
    target: Target,
    scope: TenantOption,
    everyone: Annotated[
        bool, Option("--all", help="Include actors who have only records. It reads every record.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the actors who have, or had, events."""
    from agentcore_memory import RawId
    from agentcore_memory_cli.census import Census
    from agentcore_memory_cli.spellings import typed

    memory = target.open(live=everyone)
    tenant = scope.tenant_in(memory)
    found = Census(memory, tenant).take().actors if everyone else memory.actors(tenant=tenant)
    rows = [
        (*typed(actor), actor.wire_id) for actor in sorted(found, key=lambda a: (str(a.tenant), str(a.id)))
    ]
    if as_json:
        print_json_list({"id": a, "tenant": t, "raw": isinstance(a, RawId), "wire_id": w} for a, t, w in rows)
    elif rows:
        first = 0 if memory.spec.multi_tenant else 1
        cells = ([t or "", _marked(a)][first:] for a, t, _ in rows)
        table(["TENANT", "ACTOR"][first:], cells)
    note(f"{count(len(rows), 'actor')}." + ("" if everyone else " --all adds those who have only records."))


@grouped
def sessions(target: Target, who: Who, as_json: AsJson = False) -> None:
    """List an actor's conversations, newest first."""
    from agentcore_memory import RawId

    actor = who.open(target.open())
    found = actor.sessions()
    if as_json:
        print_json_list(
            {"id": s.id, "raw": isinstance(s.id, RawId), "wire_id": s.wire_id, "created_at": s.created_at}
            for s in found
        )
    elif found:
        table(["STARTED", "SESSION"], ([when(s.created_at), _marked(s.id)] for s in found))
    if not found:
        note(nothing_for(actor, "conversations"))


@grouped
def context(
    target: Target,
    who: Partition,
    filters: FilterOptions,
    query: Annotated[str, Argument(help="What the user has just said.")],
    session: Annotated[
        str | None, Option("--session", "-s", metavar="ID", help="By default, a new conversation.")
    ] = None,
    last: Annotated[int, Option(metavar="N", help="Turns of history.")] = 10,
    limit: Annotated[int | None, Option(metavar="N", help="The most records from each strategy.")] = None,
    min_score: MinScore = None,
    max_chars: Annotated[
        int | None, Option(metavar="N", help="Room for the memory block, if not the default.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Preview the history and records that an agent would get."""
    from uuid import uuid4

    memory = target.open()
    chat = who.open_to_search(memory).session(str(uuid4()) if session is None else who.id(session))
    found = chat.context(query, last=last, limits=limit, min_score=min_score, where=filters.on(memory))
    prompt = found.prompt() if max_chars is None else found.prompt(max_chars)
    if as_json:
        turns = {name: list(map(_turn_json, getattr(found, name))) for name in ("turns", "recent")}
        records = list(map(record_json, found.records))
        print_json({"prompt": prompt, "records": records, **turns, "fresh": found.fresh})
    else:
        say(f"History: {count(len(found.turns), 'turn')}", style="bold")
        print_messages(message for turn in found.turns for message in turn.messages)
        say()
        say(
            f"Memory block: {len(prompt):,} characters, chosen from {count(len(found.records), 'record')}",
            style="bold",
        )
        if prompt:
            say(prompt, lead="  ")
    if found.fresh is False:
        note("Not all of the actor's other recent conversations could be read.")


def _marked(id: object) -> str:
    return id if isinstance(id, str) else f"{id}  (--raw)"


def _turn_json(turn: "Turn") -> dict[str, Any]:
    return {"timestamp": turn.timestamp, "messages": list(map(message_json, turn.messages))}
