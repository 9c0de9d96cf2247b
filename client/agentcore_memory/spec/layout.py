"""Where records live: the fewest requests that cover an actor or a tenant, and where a new one goes."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from agentcore_memory import arguments
from agentcore_memory.errors import ConfigurationError, InvalidInput
from agentcore_memory.spec import ids
from agentcore_memory.spec.homes import Home, home_of_remembered
from agentcore_memory.spec.memory import MemorySpec
from agentcore_memory.spec.ownership import Ownership, Values
from agentcore_memory.spec.templates import ACTOR, SESSION, STRATEGY, Template, slashed

_NAMESPACE = re.compile(r"[a-zA-Z0-9_/*-]+(?::[a-zA-Z0-9_/*-]+)*")


class Area(NamedTuple):
    """What one request covers: a namespace, or a subtree."""

    path: str
    exact: bool = False

    @property
    def parameter(self) -> dict[str, Any]:
        """The area as a request names it."""
        return {"namespace" if self.exact else "namespacePath": self.path}

    def covers(self, other: "Area") -> bool:
        """Whether a request for this area finds all that one for `other` would."""
        return self == other if self.exact else self.path == "/" or other.path.startswith(self.path)

    def yields(self, namespace: str, areas: Sequence["Area"]) -> bool:
        """Whether a record counts under this of `areas`. The service may list it for both spellings."""
        if namespace.startswith(ids.LEDGER):
            return False
        if len(areas) == 1:
            return True
        home = Area(namespace, exact=True)
        return self.covers(home) or not any(other.covers(home) for other in areas)


def checked_namespace(namespace: str) -> str:
    """A caller's namespace, with both slashes."""
    if not (isinstance(namespace, str) and _NAMESPACE.fullmatch(namespace) and len(namespace) <= 1022):
        raise InvalidInput(
            "A namespace is up to 1,022 letters, digits and -_/:* characters, with no {variables}. "
            "For an actor's records use memory.actor(...), which encodes any id."
        )
    return slashed(namespace)


def _namespace_in(folder: str, namespace: str) -> str:
    """A caller's namespace, which is relative to `folder` unless it starts with a slash."""
    absolute = arguments.expect(namespace, str, "A namespace", "a string").startswith("/")
    return checked_namespace(namespace if absolute else folder + namespace)


def fewest(areas: Iterable[Area]) -> list[Area]:
    """The areas, less those that another covers."""
    distinct = list(dict.fromkeys(areas))
    return [a for a in distinct if not any(other != a and other.covers(a) for other in distinct)]


class Layout(Ownership):
    """Where a spec puts records, and whose each is. `strategy_id` finds a strategy's id by its name."""

    def __init__(self, spec: MemorySpec, strategy_id: Callable[[str], str]) -> None:
        super().__init__(spec)
        self._strategy_id = strategy_id
        self._areas = lru_cache(4096)(self._find_areas)
        self.remembered = home_of_remembered(spec)
        self.variables = {name for home in self.homes for name in home.template.custom_variables}

    def named(self, strategy: str | None) -> tuple[Home, ...]:
        """A strategy's homes, or all of them for None."""
        homes = tuple(home for home in self.homes if strategy in (None, home.name))
        if not homes:
            known = ", ".join(dict.fromkeys(home.name for home in self.homes))
            raise InvalidInput(f"There is no strategy named {strategy!r}. This memory has: {known}.")
        return homes

    def place(self, values: Values, namespace: str | None, strategy: str | None) -> str:
        """Where an actor's new record goes. `namespace` is relative to their root, or starts with a slash."""
        if namespace is None:
            path = self.namespace(self.default_home(strategy), values)
        else:
            path = _namespace_in(self.spec.root.fill(values), namespace)
        if not self.owns(values, path):
            raise InvalidInput(f"{path} would not be this actor's. Choose another, or use write_records().")
        return path

    def place_shared(self, tenant_id: str, namespace: str | None) -> str:
        """Where a tenant's new record goes."""
        folder = self.tenant_folder(tenant_id)
        if not (path := _namespace_in(folder, namespace or "")).startswith(folder):
            raise InvalidInput(f"{path} is not in this tenant's folder. Give a relative namespace.")
        return path

    def default_home(self, strategy: str | None) -> Home:
        """Where an actor's new record goes if it names no namespace."""
        if strategy in (None, self.remembered.name):
            return self.remembered
        for home in self.named(strategy):
            if home.private and not home.per_session:
                return home
        raise InvalidInput(f"Strategy {strategy!r} has no one namespace for an actor: give the record one.")

    def checked_variables(self, values: Values) -> dict[str, str]:
        """A caller's values for namespace variables, if the spec allows them."""
        declared = {variable.name: variable for variable in self.spec.namespace_variables}
        for name, value in arguments.expect(values, Mapping, "variables", "a dict").items():
            if not (variable := declared.get(name)):
                raise InvalidInput(f"{name!r} is not a namespace variable. Declared: {list(declared)}.")
            if needed := variable.needs(value):
                raise InvalidInput(f"Variable {name!r} must be {needed}.")
        return dict(values)

    def require_variables(self, values: Values, consequence: str) -> None:
        """Raise unless every namespace variable has a value."""
        if missing := sorted(self.variables - values.keys()):
            raise InvalidInput(
                f"No value for the namespace variables {missing}, so {consequence}. "
                "Pass them as memory.actor(..., variables={...})."
            )

    def extraction(self, variables: Values) -> dict[str, Any]:
        """What a request that feeds extraction must carry."""
        self.require_variables(variables, "AWS would accept this and extract nothing")
        return {"extractionConfig": {"namespaceVariables": variables}} if variables else {}

    def areas(self, values: Values, strategy: str | None = None) -> list[Area]:
        """The fewest requests that find an actor's records. They may find others' too: apply `owns`."""
        return list(self._areas(tuple(values.items()), strategy))

    def _find_areas(self, items: tuple[tuple[str, str], ...], strategy: str | None) -> list[Area]:
        values = dict(items)
        homes = [h for h in self.named(strategy) if h.private and (h.per_session or SESSION not in values)]
        areas = [area for home in homes for area in self.areas_of(home, values)]
        if strategy is None and SESSION not in values:
            folders = (home._replace(template=home.folder) for home in homes)
            paths = (area.path for folder in folders for area in self.areas_of(folder, values))
            areas = [Area(self.spec.root.fill(values)), *map(Area, paths), *areas]
        return fewest(areas)

    def tenant_areas(self, tenant_id: str) -> list[Area]:
        """The same for a tenant: apply `tenant_of`."""
        anyone = {ACTOR: tenant_id + "/{actor}"}
        areas = (area for home in self.homes if home.private for area in self.areas_of(home, anyone))
        return fewest([Area(self.spec.root.fill({ACTOR: tenant_id})), *areas])

    def areas_of(self, home: Home, values: Values) -> Iterator[Area]:
        """Where one template's records are: with both slashes, and also as written if it lacks one."""
        if any(f"{{{ACTOR}}}" in part and part.count("{") > 1 for part in home.template.text.split("/")):
            raise ConfigurationError(
                f"In {home.template.text} the actor shares a path segment with another variable, so "
                "nobody can tell whose a record is. Put a slash between them, or use Memory.records()."
            )
        known = self._with_strategy_id(home, values)
        leading = Template(home.template.text.partition(f"{{{ACTOR}}}")[0]).custom_variables
        choices = {
            variable.name: variable.allowed_values
            for variable in self.spec.namespace_variables
            if variable.name in leading and variable.name not in known and variable.allowed_values
        }
        for choice in product(*choices.values()):
            chosen = known | dict(zip(choices, choice, strict=True))
            spellings = home.template.fill(chosen), home.template.as_written(chosen)
            yield from dict.fromkeys(map(_area_of, spellings))

    def areas_named(self, namespace: str | None, subtree: str | None, strategy: str | None) -> list[Area]:
        """Where to look for anyone's records, by a caller's arguments."""
        homes = self.named(strategy)
        if "*" in f"{namespace}{subtree}":
            raise InvalidInput("The service has no wildcards. For all that is below a path, use subtree=.")
        if namespace is not None and subtree is None:
            return self.areas_at(namespace, subtree=False)
        if subtree is not None and namespace is None:
            return self.areas_at(subtree, subtree=True)
        if strategy is not None and namespace is None:
            return fewest(a for home in homes for a in self.areas_at(home.template.subtree({}), subtree=True))
        raise InvalidInput("Give namespace= (exactly that one), subtree= (it and all below), or strategy=.")

    def areas_within(
        self, wider: Sequence[Area], strategies: Iterable[str | None], values: Values
    ) -> list[Area]:
        """An actor's areas in these strategies that are narrower than one of `wider`."""
        homes = (home for name in strategies if wider for home in self.named(name) if home.private)
        areas = (area for home in homes for area in self.areas_of(home, values))
        return fewest(area for area in areas if any(other != area and other.covers(area) for other in wider))

    def require_narrow(
        self, crowded: Sequence[Area], strategies: Iterable[str | None], values: Values
    ) -> None:
        """Raise if a crowded area cannot be narrowed to the actor, so that their records may be missed."""
        homes = (home for name in strategies if crowded for home in self.named(name) if home.session_first)
        for home in homes:
            if any(wider.covers(area) for area in self.areas_of(home, values) for wider in crowded):
                raise ConfigurationError(
                    f"Other actors' records crowd this one's out of a search of {home.template.text}. Put "
                    f"{{actorId}} ahead of {{sessionId}}, or leave {home.name!r} out by limits= or strategy=."
                )

    def areas_at(self, namespace: str, *, subtree: bool) -> list[Area]:
        """A caller's namespace or subtree, in each spelling that its records may have."""
        path = checked_namespace(namespace)
        unrooted = any(not home.template.text.startswith("/") for home in self.homes)
        typed = namespace if unrooted else "/" + namespace.lstrip("/")
        fits = ((home.template, home.template.match(path)) for home in self.homes)
        written = (template.as_written(found) for template, found in fits if found is not None)
        areas = [Area(path, exact=not subtree), *(Area(each, exact=True) for each in (typed, *written))]
        if subtree and unrooted and path != "/":
            areas.append(Area(path.removeprefix("/")))
        return fewest(areas)

    def shared_areas(self, values: Values) -> list[Area]:
        """What an actor recalls beside their own: shared subtrees and templates, and their tenant's."""
        # Two actors can have sessions of one id, so a template with only a session is nobody's to recall.
        homes = (home for home in self.homes if not home.private and not home.per_session)
        areas = (area for home in homes for area in self.areas_of(home, values))
        paths = list(self.spec.shared_namespaces)
        if self.spec.tenant_shared and (tenant_id := ids.tenant_in(values.get(ACTOR, ""))):
            paths.append(self.tenant_folder(tenant_id))
        return fewest([*map(Area, paths), *(area for area in areas if area.exact)])

    def namespace(self, home: Home, values: Values) -> str:
        """Where a new record of this home goes."""
        if set(home.template.custom_variables) - values.keys():
            self.require_variables(values, "the record has no namespace")
        return home.template.fill(self._with_strategy_id(home, values))

    def _with_strategy_id(self, home: Home, values: Values) -> dict[str, str]:
        needed = STRATEGY in home.template.variables
        return {**values, STRATEGY: self._strategy_id(home.name)} if needed else dict(values)


def _area_of(spelling: str) -> Area:
    """A path always ends in a slash, or the request for `/users/u1` might reach `/users/u10`."""
    if "{" not in spelling:
        return Area(spelling, exact=True)
    return Area(spelling.partition("{")[0].rpartition("/")[0] + "/")
