"""Can a search of one namespace template reach what another template holds for somebody else?

The rules, `MemorySpec`, the IAM grants and harnesses all ask here, so they cannot disagree. Where it cannot
be sure, the answer is yes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from agentcore_memory.spec.templates import ACTOR, SESSION, STRATEGY, Template

Allowed = Mapping[str, Sequence[str]]
"""The values that each custom variable may take. One that has none may take any."""

ID_SUFFIX = "{random suffix}"
"""Stands for the end of a strategy's id, which AWS chooses."""


@dataclass(frozen=True)
class Site:
    """A template, and the name of the strategy that writes to it.

    With no strategy it is a subtree, such as the actors' root, that you write to at any depth.
    """

    template: Template
    strategy: str | None = None

    @property
    def folders(self) -> list[str]:
        """The template cut at its slashes, with what is known of the strategy's id filled in."""
        path = self.template.fill({STRATEGY: f"{self.strategy}-{ID_SUFFIX}"})
        return [folder for folder in path.split("/") if folder]

    @property
    def actors_folder(self) -> "Site":
        """What an actor owns whole: `/users/{actorId}/` of `/users/{actorId}/facts/`."""
        return Site(self.template.actors_folder, self.strategy)


def collision(
    searched: Site,
    written: Site,
    allowed: Allowed,
    *,
    known: Mapping[str, str] | None = None,
    owner: Sequence[str] = (ACTOR,),
) -> list[str] | None:
    """The coincidences that it takes for the subtree `searched` to hold others' records from `written`.

    None means that it cannot happen, and an empty list that it always does. `known` has the values that the
    searcher's variables are known to take, and `owner` names the variables that say whose a record is.
    """
    ours, theirs = searched.folders, written.folders
    too_shallow = written.strategy is not None and len(theirs) < len(ours)
    if too_shallow or _name_one_owner(ours, theirs, owner):
        return None
    coincidences = []
    for folder, other in zip(ours, theirs, strict=False):
        one = Template(folder).fill(known or {}).strip("/")
        spellings = product(_spellings(one, allowed), _spellings(other, allowed))
        if not any(_can_equal(*pair) for pair in spellings):
            return None
        if one != other:
            coincidences.append(_in_words(one, other))
    return coincidences


def overlap(one: Site, other: Site, allowed: Allowed) -> list[str] | None:
    """Like `collision`, whichever of the two is searched."""
    either_way = collision(one, other, allowed), collision(other, one, allowed)
    return next((found for found in either_way if found is not None), None)


def reach(path: str, site: Site, allowed: Allowed) -> list[str] | None:
    """What it takes of callers' ids for a search of `path` to find another actor's records in `site`.

    None means that it cannot happen, and an empty list that it does whatever the ids. A path without its last
    slash may be taken as a prefix, so its last part may then match any folder that starts with it.
    """
    if ACTOR not in site.template.variables:
        return None
    above, _, last = path.rpartition("/")
    depth = len(Site(Template(above)).folders)
    folder = site.folders[depth] if depth < len(site.folders) else ""
    ends_in_id = f"{{{ACTOR}}}" in last and _can_equal(last, folder)
    is_prefix = ends_in_id or (last and folder.startswith(last))
    found = collision(Site(Template(above if is_prefix else path), site.strategy), site, allowed)
    if found is None:
        return None
    of_ids = [each for each in found if {ACTOR, SESSION}.intersection(Template(each).variables)]
    return [*of_ids, "one actor's id is the start of another's"] if ends_in_id else of_ids


def _name_one_owner(ours: list[str], theirs: list[str], owner: Sequence[str]) -> bool:
    """Whether both name the owner alike and at the same depth, so that equal paths mean equal owners."""
    for name in owner:
        depth = next((depth for depth, folder in enumerate(ours) if f"{{{name}}}" in folder), None)
        if depth is None or theirs[depth : depth + 1] != [ours[depth]]:
            return False
    return True


def _spellings(folder: str, allowed: Allowed) -> list[str]:
    """The folder with each value of its variable, or as it is if they cannot be listed."""
    names = Template(folder).variables
    values = allowed.get(names[0], ()) if len(names) == 1 else ()
    return [folder.replace(f"{{{names[0]}}}", value) for value in values] or [folder]


def _can_equal(one: str, other: str) -> bool:
    """Whether two folders can have the same name, judged by the text before and after their variables."""
    if "{" not in one:
        one, other = other, one
    if "{" not in one:
        return one == other
    start, end = _affixes(one)
    if "{" not in other:
        return other.startswith(start) and other.endswith(end) and len(other) > len(start + end)
    other_start, other_end = _affixes(other)
    starts_alike = start.startswith(other_start) or other_start.startswith(start)
    return starts_alike and (end.endswith(other_end) or other_end.endswith(end))


def _affixes(folder: str) -> tuple[str, str]:
    return folder.partition("{")[0], folder.rpartition("}")[2]


def _in_words(one: str, other: str) -> str:
    if "{" not in one:
        one, other = other, one
    return f"{one} equals {other}" if "{" in other else f"{one} is {other!r}"
