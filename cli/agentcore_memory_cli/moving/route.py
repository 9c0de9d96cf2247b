"""Where each record of an old namespace template belongs now."""

from collections.abc import Iterator
from functools import cached_property
from math import inf

from agentcore_memory import InvalidInput, Memory, Record
from agentcore_memory.records import listing
from agentcore_memory.spec.homes import Home, strategy_name
from agentcore_memory.spec.layout import Area, checked_namespace, fewest
from agentcore_memory.spec.templates import ACTOR, STRATEGY, Template, slashed
from agentcore_memory_cli.archive.relocation import mismatch


class Route:
    """From an old template to a strategy's present one, or to another template.

    A record that has arrived has no destination, which is what makes a move safe to run again.
    """

    def __init__(self, memory: Memory, old: str, strategy: str | None, new: str | None) -> None:
        if (strategy is None) == (new is None):
            raise InvalidInput("Say where the records go, with either --strategy NAME or --to TEMPLATE.")
        self._memory, self._layout, self._strategy = memory, memory.transport.layout, strategy
        self._old = _checked(old)
        homes = memory.transport.layout.named(strategy) if new is None else [Home("", "other", _checked(new))]
        self._homes = [home for home in homes if not mismatch(self._old, home.template)]
        if not self._homes:
            target = homes[0].template
            raise InvalidInput(f"Only one of {old} and {target.text} has {mismatch(self._old, target)}.")
        if all(slashed(home.template.text) == slashed(old) for home in self._homes):
            raise InvalidInput(
                f"The records would stay in {old}. Deploy the change first. --from takes the old template."
            )
        if STRATEGY in (*self._old.variables, *self._homes[0].template.variables) and strategy is None:
            raise InvalidInput(f"With --to, write the strategy's id in place of {{{STRATEGY}}}.")

    def candidates(self) -> Iterator[Record]:
        """Every record that could be in the old template, and others near it."""
        above = self._old.subtree({})
        areas = [Area(above), Area(self._old.text, exact=True)] if not self._old.variables else [Area(above)]
        if not self._old.text.startswith("/"):  # The service may have stored it as it was written.
            areas.append(Area(above.removeprefix("/") or "/"))
        return iter(listing.Listing(self._memory.transport, fewest(areas)))

    def destination(self, record: Record) -> str | None:
        """The record's new namespace, or None if it stays. It raises for one that cannot be moved safely."""
        if self._strategy and strategy_name(record.strategy_id) not in (None, self._strategy):
            return None
        namespace, home = slashed(record.namespace), self._home_for(record)
        if self._strategy is None and not self._old.variables:
            return self._checked_owner(record, self._below(namespace, home.template), None)
        values = self._old.match(namespace)
        if values is None or (record.strategy_id is None and self._belongs_elsewhere(record, values)):
            return None
        fit = self._misfit(values)
        arrived = min(self._misfit(home.template.match(namespace)) for home in self._homes)
        destination = self._layout.namespace(home, values)
        if arrived < fit or destination == namespace:
            return None
        if arrived == fit:
            raise InvalidInput("It fits both the old and the new template, so whose it is cannot be told.")
        if fit and values[ACTOR] not in self._actors:
            raise InvalidInput("It fits only with a folder taken for part of an actor's id. Check --from.")
        return self._checked_owner(record, destination, values.get(ACTOR))

    def would_move(self, record: Record) -> bool:
        """Whether a record has a destination."""
        try:
            return self.destination(record) is not None
        except InvalidInput:
            return False

    def is_stranded(self, record: Record) -> bool:
        """Whether a record is in no template, and is neither an actor's nor shared."""
        fits = any(home.template.match(record.namespace) is not None for home in self._layout.homes)
        return not (fits or record.shared or self._owner(record))

    @cached_property
    def _actors(self) -> set[str]:
        return {actor.wire_id for actor in self._memory.actors()}

    def _home_for(self, record: Record) -> Home:
        wanted = record.type == "REFLECTION"
        return min(self._homes, key=lambda home: (home.kind == "reflection") != wanted)

    def _below(self, namespace: str, new: Template) -> str | None:
        """A namespace without variables moves with everything under it."""
        old, path = slashed(self._old.text), slashed(new.text)
        arrived = path.startswith(old) and namespace.startswith(path)
        return path + namespace.removeprefix(old) if namespace.startswith(old) and not arrived else None

    def _belongs_elsewhere(self, record: Record, values: dict[str, str]) -> bool:
        """A record that was written directly names no strategy, so only its namespace can tell."""
        if self._misfit(values) or (ACTOR in values and record.shared):
            return True
        if self._strategy in (None, self._layout.remembered.name):
            return False
        others = (home for home in self._layout.homes if home.name != self._strategy)
        return any(not self._misfit(home.template.match(slashed(record.namespace))) for home in others)

    def _checked_owner(self, record: Record, destination: str | None, actor: str | None) -> str | None:
        if destination is None:
            return None
        before, after = self._owner(record), self._layout.owner(destination, record.strategy_id)
        if before and not self._misfit({ACTOR: before}) and before != after:
            raise InvalidInput("It is an actor's, and would no longer be theirs alone.")
        if actor and after != actor:
            raise InvalidInput("The new namespace would not be its actor's. Move it under their root.")
        return checked_namespace(destination)

    def _misfit(self, values: dict[str, str] | None) -> float:
        """An actor id may hold slashes, so templates overlap. The likelier match has as many as ours have."""
        return inf if values is None else abs(self._layout.extra_slashes(values.get(ACTOR)))

    def _owner(self, record: Record) -> str | None:
        return self._layout.owner(record.namespace, record.strategy_id, record.kind)


def _checked(text: str) -> Template:
    template = Template(text)
    checked_namespace(template.fill(dict.fromkeys(template.variables, "x")) if text else "")
    return template
