"""Whose data is taken from an export, and the ids that they have in the memory that gets it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from agentcore_memory import AccessDenied, InvalidInput, Memory, RawId
from agentcore_memory.spec import ids
from agentcore_memory.spec.templates import SESSION, slashed
from agentcore_memory_cli.archive import erasures
from agentcore_memory_cli.archive.format import Line
from agentcore_memory_cli.archive.origin import Origin

Whose = str
"""Whose erasure would cover a line: `TENANT,ACTOR,SESSION` by the export's ids, or several with spaces.

It is text so that it can wait on disk with the line, since an erasure may begin while the job runs.
"""


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Whose data to take. By default it is everyone's, except those who were erased after the export."""

    actor: ids.Id | None = None
    tenant: ids.Id | None = None
    """The tenant to take. If only the memory has tenants, the one that the actors join."""
    erasures_from: str | None = None
    """A memory's id or ARN, or a later export, to ask about erasures in place of the exported memory."""
    include_erased: bool = False


@dataclass
class ErasedCounts:
    """What was left out, because its session, actor or tenant was erased after the export."""

    actors: int = 0
    events: int = 0
    records: int = 0


class People:
    """Ask about an export's events before its records, as the file has them."""

    def __init__(
        self, origin: Origin, memory: Memory, selection: Selection, note: Callable[[str], object]
    ) -> None:
        self._origin, self._memory, self._note = origin, memory, note
        self._source, self._target = replace(origin.spec, ids=origin.spec.ids or memory.spec.ids), memory.spec
        styles = {self._source.ids, self._target.ids}
        self._restyled = styles == {"raw", "encoded"} and origin.header.get("memory") != memory.id
        self.multi_tenant = self._target.multi_tenant
        self._choose(selection)
        self._here = self._there = erasures.Watch(memory)
        self._heeding = not selection.include_erased
        if self._heeding:
            self._watch_ledgers(selection)
        self.found = 0
        """How many events and records were the chosen actor's or tenant's, erased or not."""
        # For templates such as /summaries/{sessionId}: whose each session's events are.
        self._sessions: dict[str, set[Whose | None]] | None = None
        if any(home.per_session and not home.private for home in origin.homes):
            self._sessions = {}
        self.actor = lru_cache(4096)(self._actor)
        self._chosen = lru_cache(4096)(self._if_chosen)
        self._subjects = lru_cache(4096)(self._find_subjects)

    def of_event(self, line: Line) -> Whose | None:
        """Whose an event is; None if it is not wanted."""
        whose = self._chosen(line["actor"], line["session"])
        if self._sessions is not None:
            self._sessions.setdefault(line["session"], set()).add(whose)
        self.found += whose is not None
        return whose

    def of_record(self, line: Line) -> Whose | None:
        """Whose a record is; None if it is not wanted."""
        whose = self._of_record(line)
        self.found += whose is not None
        return whose

    def is_erased(self, whose: Whose) -> bool:
        """Whether they were erased after the export, from either memory."""
        return self.is_erased_at_origin(whose) or self._in(self._here, self._subjects(whose)[1])

    def is_erased_at_origin(self, whose: Whose) -> bool:
        """Whether that was in the exported memory, so that no sweep will reach what is written to this."""
        return self._in(self._there, self._subjects(whose)[0])

    def look_again_at_origin(self) -> None:
        """Read the exported memory's ledger now."""
        self._there.refresh()

    def count_erased(
        self, events: Iterable[tuple[Whose, int]], records: Iterable[tuple[Whose, int]]
    ) -> ErasedCounts:
        """Given how many events and records each has."""
        erased = [[row for row in rows if self.is_erased(row[0])] for rows in (events, records)]
        actors = {whose.split(",")[1] for rows in erased for whose, _ in rows}
        return ErasedCounts(len(actors - {""}), *(sum(count for _, count in rows) for rows in erased))

    def tenant(self, wire_id: str) -> str:
        """A tenant's id in the memory, if both have tenants."""
        typed = ids.read_styled(wire_id, self._source.ids, ids.TENANT_LIMIT)
        return self._target.tenant_id(typed) if self._restyled else wire_id

    def hand_on_erasures(self) -> None:
        """Copy the exported memory's ledger, which may soon be deleted, so that older backups stay safe."""
        same_ids = self._heeding and not (self._restyled or self._actor_id or self._tenant_id or self._joined)
        try:
            if same_ids and (noted := {**(self._origin.erasures or {}), **self._there.times}):
                erasures.restore(self._memory.transport, noted)
        except AccessDenied:
            self._note(
                "The ledger of erasures was not copied to this memory: that needs memory.grants.erase."
            )

    def _choose(self, selection: Selection) -> None:
        actor, tenant, source = selection.actor, selection.tenant, self._source
        if tenant is not None and not (source.multi_tenant or self.multi_tenant):
            raise InvalidInput("Neither the export nor the memory has tenants: drop --tenant.")
        if tenant is None and self.multi_tenant and not source.multi_tenant:
            raise InvalidInput(
                f"Memory {self._memory.id} is multi-tenant and the export is not. Name its actors' tenant "
                "with --tenant."
            )
        if tenant is None and source.multi_tenant and not self.multi_tenant:
            raise InvalidInput(
                f"The export is multi-tenant and memory {self._memory.id} is not, so tenants would mix. Name "
                "the one to import with --tenant."
            )
        if tenant is None and source.multi_tenant and isinstance(actor, str):
            raise InvalidInput("The export is multi-tenant: pass --tenant with --actor.")
        taken, joined = (tenant, None) if source.multi_tenant else (None, tenant)
        self._tenant_id = None if taken is None else source.tenant_id(taken)
        self._joined = None if joined is None else self._target.tenant_id(joined)
        self._actor_id = None if actor is None else source.actor_id(actor, taken)

    def _watch_ledgers(self, selection: Selection) -> None:
        """No more of each than concerns the file, since the caller may be allowed only one tenant's part."""
        header = self._origin.header
        there = self._tenant_id or header.get("tenant") or ids.tenant_in(header.get("actor") or "")
        there = there if self._source.multi_tenant else None
        here = self._joined or (self.tenant(there) if there and self.multi_tenant else None)
        self._here = erasures.Watch(self._memory, partial(erasures.times_in, self._memory, here))
        self._there = erasures.watch_origin(
            self._origin, self._memory, selection.erasures_from, there, self._note
        )

    def _in(self, watch: erasures.Watch, subjects: list[str]) -> bool:
        times = watch.times
        return any(erasures.is_since_export(subject, times, self._origin) for subject in subjects)

    def _actor(self, wire_id: str) -> str:
        if self._source.multi_tenant == self.multi_tenant and not self._restyled:
            return wire_id
        style = self._source.ids if self._restyled else "encoded"  # Decoding, then encoding, changes no id.
        actor, tenant = ids.decode_actor(wire_id, multi_tenant=self._source.multi_tenant, style=style)
        target = self._target if self._restyled else replace(self._target, ids="encoded")
        return str(target.actor_id(actor, self._joined or (tenant if self.multi_tenant else None)))

    def _find_subjects(self, whose: Whose) -> tuple[list[str], list[str]]:
        """Where their erasure would be noted in the exported memory's ledger, and where in this one's."""
        there, here = [], []
        for tenant, actor, session in (one.split(",") for one in whose.split()):
            if actor:
                there += ids.ledger_namespaces_over(actor, session, multi_tenant=self._source.multi_tenant)
                here += ids.ledger_namespaces_over(self.actor(actor), session, multi_tenant=self.multi_tenant)
            elif tenant:
                there.append(ids.ledger_namespace(tenant))
                here += [ids.ledger_namespace(self.tenant(tenant))] if self.multi_tenant else []
        return there, here

    def _if_chosen(self, actor: str, session: str | None) -> Whose | None:
        ids.encode(RawId(actor), ids.ACTOR_LIMIT, "actor id")
        if self._actor_id not in (None, actor) or self._tenant_id not in (None, ids.tenant_in(actor)):
            return None
        if session:
            ids.encode(RawId(session), ids.SESSION_LIMIT, "session")
        self.actor(actor)  # An id that this memory cannot take is refused here, with its line.
        return f",{actor},{session or ''}"

    def _of_record(self, line: Line) -> Whose | None:
        namespace = slashed(line["namespace"])
        if namespace.startswith(ids.LEDGER):  # Release 0.1 takes the ledger for ordinary records.
            return None
        fit = self._origin.home_of(namespace, line["home"], line["kind"])
        session = fit[1].get(SESSION) if fit else None
        if owner := self._origin.owner(line):
            return self._chosen(owner, session)
        if sharers := self._sessions and self._sessions.get(session or ""):
            return None if None in sharers else " ".join(sorted(filter(None, sharers)))
        if self._actor_id:
            return None
        if inside := self._origin.ownership.under_tenant(namespace):  # Such as what its actors share.
            return f"{inside[0]},," if self._tenant_id in (None, inside[0]) else None
        return None if self._tenant_id else ",,"
