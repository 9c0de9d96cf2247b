"""Pages for a web API, and the cursors that lead from one to the next.

A cursor's checksum catches mistakes and is no secret. A forged cursor gains nothing, since it only says where
to go on: whose data is listed always comes from the handle.
"""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from agentcore_memory import arguments
from agentcore_memory.errors import InvalidInput
from agentcore_memory.service import wire

T = TypeVar("T")

Source = Callable[[int, str | None], tuple[list[T], str | None]]
"""Given a size and the service's token, it fetches one page and the next token."""

_LONGEST = 8000


@dataclass(frozen=True)
class Page(Generic[T]):
    """Part of a listing."""

    items: list[T]
    cursor: str | None
    """Pass it back, in any process, for the next page. None on the last. It is safe in a URL."""


def page_of(sources: Sequence[Source[T]], scope: object, cursor: str | None, size: int) -> Page[T]:
    """Up to `size` items, from one source after another."""
    arguments.count(size, "size", 1, 100)
    at, token = (0, None) if cursor is None else read_cursor(scope, cursor, int, str | None)
    items: list[T] = []
    while 0 <= at < len(sources) and len(items) < size:
        found, token = sources[at](size - len(items), token)
        items += found
        if not token:
            at += 1
    return Page(items, write_cursor(scope, at, token) if 0 <= at < len(sources) else None)


def write_cursor(scope: object, *state: str | float | None) -> str:
    """A cursor that holds `state`, for the listing that `scope` describes."""
    text = json.dumps([wire.token(scope, state)[:16], *state], separators=(",", ":"))
    return urlsafe_b64encode(text.encode()).decode().rstrip("=")


def read_cursor(scope: object, cursor: str, *kinds: Any) -> Sequence[Any]:
    """The state in a cursor, whose members must be of these kinds."""
    with suppress(ValueError, TypeError, RecursionError):
        _, *state = json.loads(urlsafe_b64decode(cursor[:_LONGEST] + "=="))
        of_kinds = all(isinstance(member, kind) for member, kind in zip(state, kinds, strict=True))
        if of_kinds and cursor == write_cursor(scope, *state):
            return list(state)
    raise InvalidInput("This cursor is damaged, or comes from another listing. Start again without one.")
