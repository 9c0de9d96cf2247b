"""`acmem records` and `acmem search`."""

from collections import Counter
from dataclasses import dataclass
from itertools import takewhile
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from agentcore_memory.errors import InvalidInput
from agentcore_memory_cli.terminal.options import AsJson, OptionGroup, grouped
from agentcore_memory_cli.terminal.output import note, print_json_list, progress, say
from agentcore_memory_cli.terminal.target import Partition, Target, Who, nothing_for
from agentcore_memory_cli.text import count, one_line, when

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence

    from agentcore_memory import Memory, Record, Where

MinScore = Annotated[float | None, Option(metavar="0..1", help="Leave out records that score lower.")]


@dataclass(frozen=True)
class FilterOptions(OptionGroup):
    where: Annotated[
        list[str] | None,
        Option(
            metavar="TEST", help="On an indexed key: topic=travel, 'rank>=3', topic, '!topic'. Repeatable."
        ),
    ] = None
    since: Annotated[
        str | None, Option(metavar="TIME", help="Records created after a date (UTC) or an age such as 12h.")
    ] = None
    until: Annotated[str | None, Option(metavar="TIME", help="Records created before it.")] = None

    def on(self, memory: "Memory") -> "list[Where]":
        from agentcore_memory import Where
        from agentcore_memory_cli.conditions import condition, moment

        times = (Where.created_after, self.since), (Where.created_before, self.until)
        tests = [condition(text, memory.spec) for text in self.where or ()]
        return tests + [test(moment(text)) for test, text in times if text is not None]


@dataclass(frozen=True)
class Location(OptionGroup):
    namespace: Annotated[str | None, Option(metavar="PATH", help="Exactly this namespace.")] = None
    subtree: Annotated[str | None, Option(metavar="PATH", help="This namespace and all below it.")] = None
    strategy: Annotated[str | None, Option(metavar="NAME", help="Only this strategy's records.")] = None

    def path(self, who: Who) -> dict[str, Any]:
        """The namespace or subtree, if that is what was asked for."""
        given = {name: path for name in ("namespace", "subtree") if (path := getattr(self, name)) is not None}
        if len(given) + (who.actor is not None or who.tenant is not None) > 1:
            raise InvalidInput("Choose one of --namespace, --subtree, or --actor and --tenant.")
        return given


def listed(
    memory: "Memory", who: Partition, location: Location, filters: FilterOptions
) -> "Iterator[Record]":
    """The records that these options choose."""
    from agentcore_memory_cli.census import Census

    path = location.path(who)
    options: dict[str, Any] = {"strategy": location.strategy, "where": filters.on(memory)}
    if who.actor is not None:
        return who.open(memory).records(**options)
    return (
        memory.records(**path, **options)
        if path
        else Census(memory, who.tenant_in(memory)).records(**options)
    )


@grouped
def records(
    target: Target,
    who: Partition,
    location: Location,
    filters: FilterOptions,
    counts: Annotated[bool, Option("--counts", help="Only how many each namespace holds.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print records as a tree of namespaces.

    They are an actor's, a tenant's, a namespace's or the whole memory's.
    """
    from agentcore_memory.spec.templates import slashed

    memory = target.open(live=True)
    found = listed(memory, who, location, filters)
    if as_json and not counts:
        print_json_list(map(record_json, found))
        return
    totals: Counter[str] = Counter()
    kept: dict[str, list[Record]] = {}
    with progress("Listing records") as advance:
        for record in found:
            namespace = record.namespace and slashed(record.namespace)  # Both spellings are one folder.
            totals[namespace] += 1
            advance(1)
            if not counts:
                kept.setdefault(namespace, []).append(record)
    if as_json:
        print_json_list({"namespace": name, "records": total} for name, total in sorted(totals.items()))
    elif totals:
        _print_tree(sorted(totals), "", "", "", totals, kept)
    elif who.actor is not None and location.strategy is None and filters == FilterOptions():
        note(nothing_for(who.open(memory), "records"))
    else:
        hint = "" if location.namespace is None else " --namespace is exact; --subtree looks below."
        note(f"No record matches.{hint}")


@grouped
def search(
    target: Target,
    who: Partition,
    location: Location,
    filters: FilterOptions,
    query: Annotated[str, Argument(help="What to look for, by meaning.")],
    top_k: Annotated[int, Option("--top-k", "-k", min=1, max=100, metavar="N", help="Hits.")] = 10,
    min_score: MinScore = None,
    shared: Annotated[bool, Option("--shared", help="With --actor, the shared namespaces too.")] = False,
    as_json: AsJson = False,
) -> None:
    """Search records, best match first."""
    from agentcore_memory_cli.census import Census

    path, memory = location.path(who), target.open(live=True)
    options: dict[str, Any] = {
        "strategy": location.strategy,
        "where": filters.on(memory),
        "min_score": min_score,
    }
    if who.actor is not None:
        hits = who.open_to_search(memory).search(query, top_k=top_k, shared=shared, **options)
    elif shared:
        raise InvalidInput("--shared widens an actor's search: pass --actor too.")
    elif path:
        hits = memory.search(query, top_k=top_k, **path, **options)
    else:
        hits, crowded = Census(memory, who.tenant_in(memory)).search(query, top_k, **options)
        if crowded:
            note("There may be more: other tenants share this subtree. Narrow it with --subtree.")
    if as_json:
        print_json_list(map(record_json, hits))
        return
    for hit in hits:
        say(hit.text, lead=f"{hit.score or 0:.3f}  ")
        say(f"{one_line(hit.namespace)}\n{details(hit)}", lead=" " * 7, style="dim")
    if not hits:
        note("No record matches.")


def record_json(record: "Record") -> dict[str, Any]:
    """A listing does not return the expiry, and null would say that there is none."""
    names = ("id", "namespace", "text", "kind", "strategy", "metadata", "created_at", "updated_at")
    return {name: getattr(record, name) for name in names} | (
        {} if record.score is None else {"score": record.score}
    )


def details(record: "Record") -> str:
    """A record's time, id and metadata, on one line."""
    labels = (f"{key}={value}" for key, value in record.metadata.items())
    return one_line("  ".join([when(record.created_at), record.id, *labels]))


def _print_tree(
    namespaces: "Sequence[str]",
    above: str,
    lead: str,
    hang: str,
    totals: "Mapping[str, int]",
    kept: "Mapping[str, Iterable[Record]]",
) -> None:
    """The node that holds the sorted `namespaces`. Folders with one child share its line."""
    folders = zip(namespaces[0].split("/"), namespaces[-1].split("/"), strict=False)
    shared = "".join(f"{name}/" for name, _ in takewhile(lambda pair: pair[0] == pair[1], folders))
    here = namespaces[0] if len(namespaces) == 1 else shared
    children: dict[str, list[str]] = {}
    for namespace in namespaces:
        if namespace != here:
            children.setdefault(namespace[len(here) :].partition("/")[0], []).append(namespace)
    total = sum(totals[namespace] for namespace in namespaces)
    label = one_line(here[len(above) :]) if here else "no namespace"
    say(f"{label}  ({count(total, 'record')})", lead=lead, hang=hang, style="bold")
    rail = hang + ("│ " if children else "")
    for record in sorted(kept.get(here, ()), key=lambda record: (record.created_at, record.id)):
        say(record.text, lead=rail + "• ", hang=rail + "  ")
        say(details(record), lead=rail + "  ", hang=rail + "  ", style="dim")
    for number, child in enumerate(children.values(), 1):
        elbow, below = ("└─ ", "   ") if number == len(children) else ("├─ ", "│  ")
        _print_tree(child, here, hang + elbow, hang + below, totals, kept)
