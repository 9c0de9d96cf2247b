"""Messages grouped into requests, and when the quotas let each one go."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from itertools import groupby

from agentcore_memory import Episodic, Memory, Message
from agentcore_memory.conversation import payloads
from agentcore_memory.spec.strategies import Extracting
from agentcore_memory_cli.backfill.entries import ITEM_OVERHEAD, Utterance

TOKENS_PER_MINUTE = 150_000
"""AWS's default quota for built-in extraction, per account and Region."""

_EPISODIC_TOKENS_PER_MINUTE = 50_000  # Per session.
_BYTES_PER_TOKEN = 4
_TOKENS_PER_REQUEST = 1_650
"""The service's own prompts. Of 100 short events in one burst, AWS has been seen to extract only 92."""

_MESSAGES = 100
_SPAN = 86_400  # A request has one time, against which "tomorrow" is read.


@dataclass
class Request:
    first: Utterance
    part: int
    """Its place in its session, from 0."""
    entries: list[Utterance] = field(default_factory=list)
    size: int = 0

    def takes(self, entry: Utterance) -> bool:
        return (
            len(self.entries) < _MESSAGES
            and self.size + entry.size + ITEM_OVERHEAD <= payloads.ITEM_BYTES
            and entry.labels == self.first.labels
            and (entry.seconds or 0) - (self.first.seconds or 0) < _SPAN
        )

    @property
    def tokens(self) -> int:
        return (self.size - ITEM_OVERHEAD * len(self.entries)) // _BYTES_PER_TOKEN

    @property
    def key(self) -> str:
        """The same for the same content, wherever in the file it stands. Progress files depend on it."""
        said = "".join(f"{entry.role}{entry.content}" for entry in self.entries)
        where = self.first.actor, self.first.session, self.part, self.first.seconds, self.first.labels
        return sha256(f"{json.dumps(where)}{said}".encode()).hexdigest()[:32]

    @property
    def messages(self) -> list[Message]:
        return [Message(entry.role, json.loads(entry.content)) for entry in self.entries]  # type: ignore[arg-type]


def requests(entries: Iterable[Utterance]) -> Iterator[Request]:
    """`entries` come session by session, oldest first."""
    for _, session in groupby(entries, lambda entry: entry[:2]):
        request = None
        for entry in session:
            if request is None or not request.takes(entry):
                if request:
                    yield request
                request = Request(entry, request.part + 1 if request else 0)
            request.entries.append(entry)
            request.size += entry.size + ITEM_OVERHEAD
        if request:
            yield request


class _Minute:
    """Keeps what is spent in any 60 seconds within a quota. What is larger than the quota goes alone."""

    def __init__(self, quota: float) -> None:
        self._left = quota
        self._spent: deque[tuple[float, int]] = deque()

    def free_at(self, tokens: int, now: float) -> float:
        while self._spent and (self._left < tokens or self._spent[0][0] + 60 <= now):
            then, returned = self._spent.popleft()
            self._left += returned
            now = max(now, then + 60)
        return now

    def spend(self, tokens: int, now: float) -> None:
        self._spent.append((now, tokens))
        self._left -= tokens


class Schedule:
    """One reckoning for the dry run's estimate and for the real pace. Times are seconds from the start.

    `spent` is when an earlier run used how many tokens. `evenly` spreads each minute's tokens over it.
    """

    def __init__(
        self, memory: Memory, tokens_per_minute: float, spent: Iterable[tuple[float, int]], *, evenly: bool
    ) -> None:
        strategies, rates = memory.spec.strategies, memory.transport.quotas.rates
        self._readers = sum(isinstance(strategy, Extracting) for strategy in strategies)
        self._episodic = any(isinstance(strategy, Episodic) for strategy in strategies)
        self._gap, self._session_gap = 1 / rates["IngestData"], 1 / rates["IngestData/session"]
        self._token_gap = 60 / tokens_per_minute if evenly else 0
        self._account, self._session = _Minute(tokens_per_minute), _Minute(_EPISODIC_TOKENS_PER_MINUTE)
        for when, tokens in sorted(spent):
            self._account.spend(tokens, when)
        self.last = self._free_at = 0.0
        """When the latest request goes."""

    def tokens(self, request: Request) -> int:
        """An estimate, which takes every built-in strategy to read the content."""
        return _TOKENS_PER_REQUEST + request.tokens * self._readers

    def book(self, request: Request, now: float = 0) -> float:
        """The time, from `now` on, at which the request may be sent."""
        tokens, due = self.tokens(request), max(now, self._free_at)
        if request.part:
            due = max(due, self.last + self._session_gap)
        else:
            self._session = _Minute(_EPISODIC_TOKENS_PER_MINUTE)
        due = self._account.free_at(tokens, due)
        if self._episodic:
            due = self._session.free_at(request.tokens, due)
            self._session.spend(request.tokens, due)
        self._account.spend(tokens, due)
        self.last, self._free_at = due, due + max(self._gap, tokens * self._token_gap)
        return due
