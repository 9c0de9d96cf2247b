"""The checks of one actor: whether there are events, whether records may still come, and where they are."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from agentcore_memory import AccessDenied, Actor, Event, Memory, Record, Session
from agentcore_memory.service import threads
from agentcore_memory.spec.layout import Layout
from agentcore_memory.spec.live import LiveMemory
from agentcore_memory.spec.templates import slashed
from agentcore_memory_cli.doctor.results import Result
from agentcore_memory_cli.spellings import look_alikes, other_spelling
from agentcore_memory_cli.text import count, when

_SESSIONS = 10
_EVENTS = 100
_SCANNED = 5000
_SHOWN = 5


@dataclass
class ActorChecks:
    actor: Actor
    live: LiveMemory | None
    as_declared: Memory | None
    """The memory through the agent's spec, which may be out of date."""
    layout_known: bool
    pending: bool = False
    """Whether `events` found that records may still come."""

    def spelling(self) -> Iterator[Result]:
        if found := other_spelling(self.actor):
            fix = "If that is the same person, all who write and read must agree on ids= in the spec."
            yield Result("ids", "warning", found, fix)

    def events(self) -> Iterator[Result]:
        actor = self.actor
        sessions = actor.sessions()
        pages = threads.each(_newest_events, sessions[:_SESSIONS])
        events = [event for page in pages for event in page]
        if not events:
            hint = look_alikes(actor.memory.actors(), actor.id, actor.tenant)
            yield Result(
                "events",
                "warning" if self._has_records() else "problem",
                f"Actor {actor.wire_id} has no events.{hint}",
                "Check that the agent writes to this memory and Region, with this id, and may CreateEvent. "
                "Events also expire, and IngestData stores none.",
            )
            return
        newest = max(event.timestamp for event in events)
        yield Result("events", "ok", f"{count(len(sessions), 'session')}; latest event seen {when(newest)}.")
        if self.layout_known and actor.memory.spec.strategies:
            yield from self._extraction(list(zip(sessions, pages, strict=False)))

    def _has_records(self) -> bool:
        with suppress(AccessDenied):  # `records` reports it.
            return any(self.actor.records())
        return False

    def _extraction(self, pages: list[tuple[Session, list[Event]]]) -> Iterator[Result]:
        events = [event for _, page in pages for event in page]
        # An event's time is its writer's choice, but it cannot have come before its session began.
        readable = [
            max(event.timestamp, session.created_at or event.timestamp)
            for session, page in pages
            for event in page
            if event.extracted and any("blob" not in item for item in event.payload)
        ]
        if not readable:
            yield Result(
                "extraction",
                "warning" if self._has_records() else "problem",  # An import skips extraction.
                f"No strategy reads any of the latest {count(len(events), 'event')}.",
                "Write conversational or JSON payloads, not only blobs, and without extract=False.",
            )
            return
        newest, now = max(readable), self.actor.memory.transport.now()
        due = {s.name: min(newest, now) + s.delay for s in self.actor.memory.spec.strategies}
        results = []
        for name, strategy in self.live.strategies.items() if self.live else ():
            if strategy.created_at and strategy.created_at > newest:
                del due[name]
                message = f"Strategy {name!r} is newer than the latest event, and never saw it."
                fix = "" if strategy.destination else "Send old content to `acmem backfill`."
                results.append(Result("extraction", "warning", message, fix))
        if waiting := [name for name, time in due.items() if time > now]:
            self.pending = True
            message = f"It may be pending for {', '.join(waiting)}, until {when(max(due.values()))}."
            results.append(Result("extraction", "warning", message))
        yield from results or [Result("extraction", "ok", "The latest events have had time to be extracted.")]

    def records(self) -> Iterator[Result]:
        own = list(self.actor.records())
        if own:
            yield Result("records", "ok", f"{count(len(own), 'record')}:{_by_namespace(own)}")
            yield from self._unseen(own)
        elif not self.layout_known:
            yield Result("records", "unchecked", "Without GetMemory or --spec, their namespaces are unknown.")
        else:
            yield from self._elsewhere()

    def _unseen(self, own: list[Record]) -> Iterator[Result]:
        if self.as_declared:
            layout, values = self.as_declared.transport.layout, self.actor.namespace_values
            if missed := [r for r in own if not layout.owns(values, r.namespace, r.strategy_id, r.kind)]:
                message = f"An agent with the spec does not look in:{_by_namespace(missed)}"
                yield Result("records", "problem", message, "Give it the spec that is deployed.")

    def _elsewhere(self) -> Iterator[Result]:
        actor, memory = self.actor, self.actor.memory
        layout = memory.transport.layout
        searched = ", ".join(area.path for area in layout.areas(actor.namespace_values))
        fix = ""
        if layout.variables:
            fix = f"Send {', '.join(sorted(layout.variables))} with every event, or nothing is extracted."
        overdue = bool(memory.spec.strategies) and not self.pending
        yield Result("records", "problem" if overdue else "warning", f"There are none in {searched}.", fix)

        scanned = list(islice(memory.records(subtree="/"), _SCANNED + 1))
        names = {actor.wire_id, actor.wire_id.rpartition("/")[2], str(actor.id)}
        segments = [f"/{name.casefold()}/" for name in names]
        near = [r for r in scanned if any(segment in slashed(r.namespace).casefold() for segment in segments)]
        # The same name in another tenant is another person.
        tenant = actor.wire_id.partition("/")[0].casefold()
        near = [r for r in near if not _other_tenant(layout, r, tenant)]
        if near:
            yield Result(
                "records",
                "warning",
                f"Records that may be theirs are in:{_by_namespace(near)}",
                "The writer and the reader must agree on the id, the variables and the namespace.",
            )
        if len(scanned) > _SCANNED:
            message = f"Only the memory's first {_SCANNED:,} records were searched for this id."
            yield Result("records", "warning", message, "`acmem records --counts` lists every namespace.")


def _other_tenant(layout: Layout, record: Record, tenant: str) -> bool:
    owner = layout.owner(record.namespace, record.strategy_id, record.kind)
    its_tenant, slash, _ = (owner or "").casefold().partition("/")
    return layout.spec.multi_tenant and bool(slash) and its_tenant != tenant


def _newest_events(session: Session) -> list[Event]:
    return list(islice(session.events(branches="all"), _EVENTS))


def _by_namespace(records: Iterable[Record]) -> str:
    counts = Counter(record.namespace for record in records)
    lines = [f"\n{namespace} ({number:,})" for namespace, number in counts.most_common(_SHOWN)]
    more = len(counts) - _SHOWN
    return "".join(lines) + (f"\nand {count(more, 'more namespace')}" if more > 0 else "")
