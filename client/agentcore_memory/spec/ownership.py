"""Whose a record is. It names no actor, so its namespace has to say."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from agentcore_memory.spec import ids
from agentcore_memory.spec.homes import Home, homes_of, strategy_name
from agentcore_memory.spec.memory import MemorySpec
from agentcore_memory.spec.strategies import RecordKind
from agentcore_memory.spec.templates import ACTOR, SESSION, STRATEGY, Template, slashed

Values = Mapping[str, str]


class Ownership:
    """The one answer that search, listing, export and erasure all use.

    Where a namespace fits several templates, the record's strategy and kind settle which is meant.
    `homes` stands in for the spec's own, for a memory that is known only from a backup.
    """

    def __init__(self, spec: MemorySpec, homes: Sequence[Home] | None = None) -> None:
        self.spec = spec
        self.homes = homes_of(spec) if homes is None else tuple(homes)
        starts = [home.template.subtree({}) for home in self.homes]
        self._starts = {*starts, spec.root.subtree({}), *spec.shared_namespaces}
        self._fitting = lru_cache(4096)(self._find_fitting)
        self.owner = lru_cache(4096)(self._find_owner)
        self.home_of = lru_cache(4096)(self._find_home)
        self.is_shared = lru_cache(4096)(self._is_shared)

    def owns(
        self, values: Values, namespace: str, strategy_id: str | None = None, kind: RecordKind | None = None
    ) -> bool:
        """Whether a record is the actor's, and in the session or partition that `values` may also name."""
        namespace = slashed(namespace)
        if (
            namespace.startswith(ids.LEDGER)
            or ids.is_reserved(values[ACTOR])
            or self._in_tenant_folder(namespace)
        ):
            return False
        homes = self._fitting(namespace, strategy_id)
        candidates = (h for h in homes if h.private and (kind != "reflection" or h.kind == kind))
        matches = (home.template.match(namespace, {ACTOR: values[ACTOR]}) for home in candidates)
        if own := [found for found in matches if found is not None]:
            return any(_agrees(found, values) for found in own)
        return (
            SESSION not in values
            and all(home.private for home in homes)
            and self._has_folders(values[ACTOR])
            and any(self._holds(folder, namespace, values) for folder in self._folders(values))
            and not self._fits_another(namespace, values[ACTOR])
        )

    def may_own(self, actor_id: str, namespace: str, strategy_id: str | None) -> bool:
        """Whether a record that is not known to be the actor's could be in a subfolder of theirs.

        One written to `/users/bob/notes/` may be Bob's or `bob/notes`'s, if the template is
        `/users/{actorId}` or ids are raw.
        """
        if strategy_id:
            return False
        open_ended = (h.template for h in self.homes if slashed(h.template.text) == slashed(h.folder.text))
        fits = (template.match(namespace) or {} for template in open_ended)
        if any(found.get(ACTOR, "").startswith(f"{actor_id}/") for found in fits):
            return True
        values, path = {ACTOR: actor_id}, slashed(namespace)
        in_folder = any(self._holds(folder, path, values) for folder in self._folders(values))
        return self.extra_slashes(actor_id) > 0 and in_folder and not self._fitting(path, None)

    def kind_at(self, namespace: str) -> RecordKind | None:
        """The kind of the records in a namespace, unless strategies of several kinds share it."""
        kinds = {home.kind for home in self._fitting(namespace, None)} or {"other"}
        return kinds.pop() if len(kinds) == 1 else None

    def tenant_of(
        self, namespace: str, strategy_id: str | None = None, kind: RecordKind | None = None
    ) -> str | None:
        """The wire id of the tenant whose record it is, if it is any's.

        A template can put one tenant's actors in another's subtree, so the record's actor comes first.
        """
        if not self.spec.multi_tenant:
            return None
        owner, inside = self.owner(namespace, strategy_id, kind), self.under_tenant(namespace)
        return ids.tenant_in(owner or "") or (inside[0] if inside else None)

    def under_tenant(self, namespace: str) -> tuple[str, str] | None:
        """The tenant whose subtree holds a namespace, and the rest of the namespace."""
        roots, path = self.spec.root.subtree({}), slashed(namespace)
        tenant_id, _, rest = path.removeprefix(roots).partition("/")
        return (tenant_id, rest) if self.spec.multi_tenant and path.startswith(roots) and tenant_id else None

    def tenant_folder(self, tenant_id: str) -> str:
        """Where a tenant keeps what all its actors recall."""
        return self.spec.root.fill({ACTOR: f"{tenant_id}/{ids.TENANT_SHARED}"})

    def extra_slashes(self, actor: str | None) -> int:
        """How many more slashes an actor id has than those that we write."""
        return 0 if actor is None else actor.count("/") - self.spec.multi_tenant

    def _find_owner(
        self, namespace: str, strategy_id: str | None = None, kind: RecordKind | None = None
    ) -> str | None:
        """The wire id of the actor whose record it is, if it is anyone's."""
        fits = [home.template.match(namespace) for home in self.homes]
        fits += (folder.match(path) for folder in self._folders({}) for path in _paths_down_to(namespace))
        actors = [found[ACTOR] for found in fits if found and ids.is_raw(found.get(ACTOR, ""))]
        actors.sort(key=lambda actor: abs(self.extra_slashes(actor)))
        return next((a for a in actors if self.owns({ACTOR: a}, namespace, strategy_id, kind)), None)

    def _find_home(self, namespace: str, strategy_id: str | None, reflection: bool = False) -> Home | None:
        """The home that a record is in, or else that of the strategy which made it."""

        def misfit(home: Home) -> tuple[bool, int]:
            actor = (home.template.match(namespace) or {}).get(ACTOR)
            return reflection and home.kind != "reflection", abs(self.extra_slashes(actor))

        makers = self._makers(strategy_id)
        fits = [home for home in self._fitting(namespace, strategy_id) if not makers or home in makers]
        return min(fits, key=misfit) if fits else next(iter(makers), None)

    def _is_shared(self, namespace: str, strategy_id: str | None = None) -> bool:
        """Whether every actor recalls the record, or every actor of one tenant."""
        homes = self._fitting(namespace, strategy_id)
        return (
            slashed(namespace).startswith(tuple(self.spec.shared_namespaces))
            or self._in_tenant_folder(namespace)
            or (bool(homes) and not any(home.private or home.per_session for home in homes))
        )

    def _in_tenant_folder(self, namespace: str) -> bool:
        inside = self.under_tenant(namespace)
        return inside is not None and slashed(namespace).startswith(self.tenant_folder(inside[0]))

    def _has_folders(self, actor: str) -> bool:
        """An id with too few slashes is a whole tenant. One with too many names a folder in someone else's.

        Only `RawId` gives such an id where ids are encoded. Where they are raw, a user could choose it.
        """
        extra = self.extra_slashes(actor)
        return extra == 0 or (extra > 0 and self.spec.ids != "raw")

    def _folders(self, values: Values) -> Iterator[Template]:
        """All in these is the actor's. A folder that spans partitions is not one partition's."""
        yield self.spec.root
        for home in self.homes:
            partitions = set(home.template.custom_variables) - set(home.folder.variables)
            if home.private and not home.session_first and not partitions & values.keys():
                yield home.folder

    def _holds(self, folder: Template, namespace: str, values: Values) -> bool:
        """Beside `/facts/{actorId}/`, the folder `/{actorId}/` of an actor named `facts` holds nothing."""
        longest = max((start for start in self._starts if namespace.startswith(start)), key=len, default="")
        if len(longest) > len(folder.subtree({})):
            return False
        return any(folder.match(path, values) is not None for path in _paths_down_to(namespace))

    def _fits_another(self, namespace: str, actor: str) -> bool:
        """So `/actors/ana/x/facts/` is not Ana's, although it is in her folder: it is `ana/x`'s."""
        matches = (home.template.match(namespace) or {} for home in self.homes)
        others = (found[ACTOR] for found in matches if found.get(ACTOR, actor) != actor)
        return any(other.startswith(f"{actor}/") or self.extra_slashes(other) == 0 for other in others)

    def _makers(self, strategy_id: str | None) -> list[Home]:
        name = strategy_name(strategy_id)
        return [home for home in self.homes if home.name == name]

    def _find_fitting(self, namespace: str, strategy_id: str | None) -> list[Home]:
        """The templates that a namespace can have come from: its strategy's, or else the most literal.

        So `/facts/ana/` is Ana's under `/facts/{actorId}/`, even beside `/{actorId}/{sessionId}/`.
        """
        fits = {home: found for home in self.homes if (found := home.template.match(namespace)) is not None}
        for maker in (strategy_id, *(found.get(STRATEGY) for found in fits.values())):
            if made := [home for home in self._makers(maker) if home in fits]:
                return made
        ranks = {
            home: (self.extra_slashes(found.get(ACTOR)) >= 0, len(home.template.fill({}).partition("{")[0]))
            for home, found in fits.items()
        }
        return [home for home, rank in ranks.items() if rank == max(ranks.values())]


def _agrees(found: Values, values: Values) -> bool:
    """Whether the values in a namespace are in the session and the partition that were asked for."""
    in_session = SESSION in found or SESSION not in values
    return in_session and all(values.get(name, value) == value for name, value in found.items())


def _paths_down_to(namespace: str) -> Iterator[str]:
    path = "/"
    for segment in namespace.strip("/").split("/"):
        path += f"{segment}/"
        yield path
