"""Where an exported record belongs in another memory, which must not show it to anyone new."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from agentcore_memory import InvalidInput, Memory
from agentcore_memory.spec.homes import Home
from agentcore_memory.spec.layout import Area, checked_namespace
from agentcore_memory.spec.templates import ACTOR, SESSION, STRATEGY, Template
from agentcore_memory_cli.archive.origin import Origin
from agentcore_memory_cli.archive.people import People


class NewHome(NamedTuple):
    namespace: str
    strategy: str | None


class Relocation:
    """`strategies` renames the file's strategies. An empty name leaves their records where they were."""

    def __init__(self, origin: Origin, memory: Memory, people: People, strategies: Mapping[str, str]) -> None:
        self._origin, self._people, self._renames = origin, people, strategies
        self._layout, self._spec = memory.transport.layout, memory.spec
        self._check_renames()
        self.destination = lru_cache(4096)(self._destination)
        self.changed: dict[str, str] = {}
        """The old templates that records were taken out of, each with its strategy."""

    def _check_renames(self) -> None:
        known = list(dict.fromkeys(home.name for home in self._origin.homes))
        for old, new in self._renames.items():
            if old not in known:
                raise InvalidInput(f"The export has no strategy named {old!r}. It has: {', '.join(known)}.")
            if new:
                self._layout.named(new)

    def _destination(self, namespace: str, name: str | None, kind: str, attributed: bool) -> NewHome:
        namespace = checked_namespace(namespace or "/")
        fit = self._origin.home_of(namespace, name, kind)
        if name is None:
            return NewHome(self._kept_with_owner(namespace), None)
        if self._renames.get(name) == "" or not (fit or attributed):
            return NewHome(self._unmoved(namespace), None)
        homes = self._counterparts(name, kind, attributed)
        strategy = homes[0].name if attributed else None
        if fit is None:  # It was written elsewhere, or the template has changed since.
            return NewHome(self._unmoved(namespace), strategy)
        old, values = fit[0].template, dict(fit[1])
        if ACTOR in values:
            values[ACTOR] = self._people.actor(values[ACTOR])
        home = min(homes, key=lambda home: (home.template != old, bool(mismatch(old, home.template))))
        if reason := mismatch(old, home.template):
            raise InvalidInput(
                f"Only one of {old.text} and {home.template.text} has {reason}. Change the template, or "
                f"keep the record's namespace with --strategy {name}="
            )
        if old.fill({}) != home.template.fill({}):
            self.changed[old.text] = home.name
        return NewHome(self._layout.namespace(home, values), strategy)

    def _counterparts(self, name: str, kind: str, attributed: bool) -> list[Home]:
        """The strategy's own template, then the one that `remember` writes to, if the record may go there."""
        new = self._renames.get(name, name)
        homes = [home for home in self._layout.homes if (home.name, home.kind) == (new, kind)]
        if kind == "fact" and not attributed:
            return homes or [self._layout.remembered]
        if not homes or all(strategy.name != new for strategy in self._spec.strategies):
            raise InvalidInput(
                f"The memory has no strategy {new!r} for records of kind {kind}. Name one with --strategy "
                f"{name}=NEW, or keep their namespaces with --strategy {name}="
            )
        return homes[:1]

    def _kept_with_owner(self, namespace: str) -> str:
        """A record in an actor's folder of a template that this memory lacks goes under their root."""
        kept, owner = self._unmoved(namespace), self._origin.ownership.owner(namespace)
        if owner and self._layout.owner(kept) != self._people.actor(owner):
            return self._root_of(owner) + namespace.partition(f"/{owner}/")[2]
        return kept

    def _root_of(self, actor: str) -> str:
        return self._spec.root.fill({ACTOR: self._people.actor(actor)})

    def _unmoved(self, namespace: str) -> str:
        owner = self._origin.ownership.owner(namespace)
        if owner and namespace.startswith(root := self._origin.spec.root.fill({ACTOR: owner})):
            return self._root_of(owner) + namespace.removeprefix(root)
        if self._spec.multi_tenant and (inside := self._origin.ownership.under_tenant(namespace)):
            return self._spec.root.fill({ACTOR: self._people.tenant(inside[0])}) + inside[1]
        common = any(area.covers(Area(namespace, exact=True)) for area in self._layout.shared_areas({}))
        was_common = namespace.startswith(self._origin.shared) or any(
            home.template.match(namespace) is not None for home in self._origin.homes if not home.private
        )
        if common and not was_common:
            raise InvalidInput("Every actor would recall this record: its namespace is shared only here.")
        roots = self._spec.root.subtree({})
        if self._origin.spec.multi_tenant != self._spec.multi_tenant and namespace.startswith(roots):
            raise InvalidInput("This record was nobody's, and its namespace would make it an actor's here.")
        return namespace


def mismatch(old: Template, new: Template) -> str | None:
    """Why a record cannot move from one template to the other."""
    had, wanted = set(old.variables), set(new.variables)
    if missing := sorted(wanted - had - {STRATEGY}):
        return f"{{{missing[0]}}}, so the record would have no namespace"
    if dropped := sorted(had - wanted - {STRATEGY, SESSION}):
        return f"{{{dropped[0]}}}, so the record would be mixed with others'"
    return None
