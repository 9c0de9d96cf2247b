"""`acmem cost`."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from agentcore_memory.errors import InvalidInput
from agentcore_memory_cli.terminal.options import AsJson, grouped, numbers
from agentcore_memory_cli.terminal.output import print_json, progress, say, table
from agentcore_memory_cli.terminal.target import Target, TenantOption

if TYPE_CHECKING:
    from agentcore_memory_cli.cost import Estimate, Line, Load
    from agentcore_memory_cli.inventory import TenantShare

_ITEMS = {
    "event-write": "Events written",
    "event-read": "Events read",
    "event-storage": "Events stored",
    "record-built-in": "Records, built-in",
    "record-override": "Records, override",
    "retrieval": "Retrievals",
}


def _number(help: str) -> Any:
    return Option(metavar="N", help=help)


@grouped
def cost(
    target: Target,
    scope: TenantOption,
    users: Annotated[
        int | None, _number("Active users a month. With a memory, by default all its actors.")
    ] = None,
    turns: Annotated[float | None, _number("Turns a month for each user.")] = None,
    retention_days: Annotated[
        float | None, _number("How long events are kept: 30, or as the memory says.")
    ] = None,
    turn_kb: Annotated[float, _number("The size of a turn, in KB.")] = 2,
    events_per_turn: Annotated[int, _number("1 with add_turn; 2 or more with an event a message.")] = 1,
    history: Annotated[float, _number("The most turns read back before each turn.")] = 10,
    session_turns: Annotated[int, _number("Turns in one conversation.")] = 10,
    no_fresh: Annotated[bool, Option("--no-fresh", help="The agent calls context(fresh=False).")] = False,
    searches_per_turn: Annotated[float | None, _number("By default, as many as context() sends.")] = None,
    records_per_turn: Annotated[float, _number("New records left after consolidation.")] = 0.25,
    record_days: Annotated[float, _number("How long records are kept.")] = 365,
    records: Annotated[int | None, _number("Records stored in all, in place of the two above.")] = None,
    override: Annotated[bool, Option("--override", help="Strategies are overrides or self-managed.")] = False,
    peak: Annotated[float, _number("The busiest second's load over the average.")] = 5,
    price: Annotated[
        list[str] | None, Option(metavar="ITEM=USD", help=f"Your price for one of {', '.join(_ITEMS)}.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Estimate the monthly cost of a load, and its first quota.

    Given --users and --turns, it calls nothing and needs no account. Given --memory, --stack or
    --env-prefix, it counts that memory's actors and records, by tenant. --turns is always per month.
    """
    from dataclasses import replace

    from agentcore_memory_cli.cost import TOKENS, Load, estimate
    from agentcore_memory_cli.inventory import Inventory, take_inventory

    prices, quotas = numbers(price, "--price"), numbers(target.quota, "--quota")
    if (target.memory, target.stack, target.env_prefix) != (None, None, None):
        rates = [f"{name}={rate}" for name, rate in quotas.items() if name != TOKENS]
        memory = replace(target, quota=rates).open(live=True, long_job=True)
        with progress("Counting records"):
            inventory = take_inventory(memory, scope.tenant_in(memory), prices=prices)
    elif users is None or turns is None or scope.tenant is not None:
        raise InvalidInput("Name a memory with --memory, or give just a load: --users and --turns.")
    else:
        inventory = Inventory(Load(users=users, turns=turns), [])
    given: dict[str, Any] = {
        "users": users,
        "turns": turns,
        "retention_days": retention_days,
        "turn_kb": turn_kb,
        "events_per_turn": events_per_turn,
        "history": history,
        "session_turns": session_turns,
        "fresh": False if no_fresh else None,
        "searches_per_turn": searches_per_turn,
        "records_per_turn": records_per_turn,
        "record_days": record_days,
        "records": records,
        "override": override or None,
        "peak": peak,
    }
    load = replace(inventory.load, **{name: value for name, value in given.items() if value is not None})
    result = estimate(load, prices=prices, quotas=quotas)
    if as_json:
        print_json({"load": load, **vars(result), "tenants": inventory.tenants})
        return
    if inventory.tenants:
        _print_tenants(inventory.tenants)
    _print_bill(load, result)
    if turns is None:
        say(
            "This is for the records alone. Pass --turns, for each user a month, to add the traffic.",
            lead="- ",
        )
    say(f"Prices are US dollars as of {result.prices_dated}{', with yours' if price else ''}.", lead="- ")
    if result.quotas:
        _print_quotas(load, result)


def _print_tenants(tenants: "list[TenantShare]") -> None:
    rows = (
        [t.tenant or "(no tenant)", f"{t.actors:,}", f"{t.records:,}", f"${t.storage_usd:,.2f}"]
        for t in tenants
    )
    table(["TENANT", "ACTORS", "RECORDS", "STORAGE A MONTH"], rows)
    say()


def _print_bill(load: "Load", result: "Estimate") -> None:
    def row(line: "Line") -> list[str]:
        by_size = line.unit == "GB"
        quantity = f"{line.quantity:,.{2 if by_size else 0}f} {line.unit}"
        places = 2 if round(line.price, 2) == line.price else 4
        price = f"${line.price:.{places}f} per {'GB' if by_size else '1,000'}"
        return [_ITEMS[line.item], quantity, price, usd(line.usd)]

    def usd(amount: float) -> str:
        return f"${amount:,.2f}".rjust(len(f"${result.total_usd:,.2f}"))

    rows = [*map(row, result.lines), ["Total", "", "", usd(result.total_usd)]]
    table(["ITEM", "QUANTITY", "PRICE", "A MONTH"], rows)
    say()
    event_kb = load.turn_kb / load.events_per_turn
    if load.turns:
        searches, events = result.per_turn.requests["RetrieveMemoryRecords"], result.per_turn.events_read
        say(
            f"Users: {load.users:,}. Searches a turn: {searches:.3g}. Events read a turn: {events:.3g}.",
            lead="- ",
        )
    if load.turns and event_kb != result.billed_event_kb:
        say(f"Each {event_kb:g} KB event is written and read as {result.billed_event_kb:g} KB.", lead="- ")
    if load.records is None:
        assumed = f"{load.records_per_turn:g} records a turn, kept {load.record_days:g} days"
        say(f"It assumes {assumed}. If you know the total, pass --records.", lead="- ")
    other = f"${result.other_storage.usd:,.2f}"
    if load.override:
        say(f"Your model's tokens come on top. Built-in records would cost {other}, with none.", lead="- ")
    elif not load.override_records:
        say(f"With overrides the records would cost {other}, plus your model's tokens.", lead="- ")


def _print_quotas(load: "Load", result: "Estimate") -> None:
    say()
    rows = (
        [q.quota, f"{q.peak:,.1f}", f"{q.limit:,.12g} {q.unit}", f"{q.peak / q.limit:.0%}"]
        for q in result.quotas
    )
    table(["QUOTA", f"PEAK ({load.peak:g}x)", "LIMIT", "USED"], rows)
    first = result.quotas[0]
    verb = "is over" if first.peak > first.limit else "first meets"
    say()
    say(
        f"This load {verb} the {first.quota} quota, which fits about {first.users_at_limit:,} users.",
        style="bold",
    )
