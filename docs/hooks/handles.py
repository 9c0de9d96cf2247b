"""Corrects what the API reference would conclude from reading the source without running it."""

from copy import copy
from typing import Any

import griffe

INTERNAL = {
    "MemorySpec": {"marker", "placements", "records_span_sessions", "root", "session_tags"},
    "Transport": {
        "__init__",
        "call_within",
        "delete",
        "describe",
        "items",
        "knows_spec",
        "layout",
        "live",
        "page",
        "pages",
        "role",
    },
}
"""Members that the kit's packages share, and that are no part of the public API."""


class Handles(griffe.Extension):
    """Shows each method of an async handle with its namesake's signature, and hides the plumbing."""

    def on_class(self, *, cls: griffe.Class, **_: Any) -> None:
        for name, member in list(cls.members.items()):
            wrapper = str(member.value).partition("(")[0] if isinstance(member, griffe.Attribute) else None
            if wrapper in ("_awaited", "_iterated"):
                sync = cls.module[cls.name.removeprefix("Async")]
                cls.set_member(name, _for_asyncio(sync.all_members[name], iterated=wrapper == "_iterated"))
            elif (
                name in INTERNAL.get(cls.name, ())
                or _is_class_constant(member)
                or (member.is_special and name != "__init__")
            ):
                cls.del_member(name)


def _is_class_constant(member: griffe.Object | griffe.Alias) -> bool:
    """Such as a strategy's `wire_types`, which is no field of it."""
    if not isinstance(member, griffe.Attribute) or "class-attribute" not in member.labels:
        return False
    return member.annotation is None or "instance-attribute" not in member.labels


def _for_asyncio(sync: griffe.Function, iterated: bool) -> griffe.Function:
    returns = copy(sync.returns)
    if iterated and isinstance(returns, griffe.ExprSubscript):
        returns.left = "AsyncIterator"
    method = griffe.Function(sync.name, parameters=sync.parameters, returns=returns, docstring=sync.docstring)
    method.labels.add("async for" if iterated else "async")
    return method
