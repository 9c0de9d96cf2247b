"""One case on one actor: saying it, asking until extraction has settled, and judging the prompt."""

import re
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from html import unescape
from unicodedata import normalize

from agentcore_memory import Actor
from agentcore_memory_cli.evaluation.cases import Case

_ENTRY = re.compile(r">([^<]+)</(?!memory>)")  # What was remembered, without our own tags and heading.
_SHORTEST_SETTLE = 2


@dataclass(frozen=True)
class Settings:
    max_chars: int
    timeout: float
    settle: float | None
    """How long a case's records must stay unchanged before it is judged. None goes by how fast they came."""


@dataclass(frozen=True)
class TrialOutcome:
    name: str
    hit_rate: float
    """The share of `must` that the prompt holds. It is 0 if it holds any of `must_not`, or has no records."""
    missing: list[str]
    forbidden: list[str]
    records: int
    prompt_chars: int
    seconds_to_recall: float | None
    """From the last write until the prompt held all of `must`."""
    prompt: str


class Trial:
    def __init__(self, case: Case, actor: Actor, run_id: str, settings: Settings) -> None:
        self.case, self.actor, self._settings = case, actor, settings
        self.told = actor.session(f"{run_id}-say")
        self._asked = actor.session(f"{run_id}-ask")
        self._since = datetime.max.replace(tzinfo=UTC)
        self._said_at = 0.0
        self._record_ids: set[str] = set()
        self._first_after: float | None = None
        self._changed_after = 0.0
        self._recalled_after: float | None = None

    def say(self) -> None:
        """Store the first conversation."""
        events = [self.told.add_turn(user=user, assistant=assistant) for user, assistant in self.case.say]
        self._since, self._said_at = events[0].timestamp, time.monotonic()

    def ask(self) -> TrialOutcome | None:
        """The outcome, or None while extraction may still change it."""
        context = self._asked.context(self.case.ask, last=0, fresh=False, timeout=60)
        waited = time.monotonic() - self._said_at
        # A record bears the time of its source, which gives away an earlier run's however late it comes.
        new = {record.id for record in context.records if record.timestamp >= self._since}
        records = [r for r in context.records if r.id in new or (r.shared and r.strategy_id is None)]
        prompt = replace(context, records=records).prompt(self._settings.max_chars)
        entries = _plain(unescape("\n".join(_ENTRY.findall(prompt))))
        missing = [text for text in self.case.must if _plain(text) not in entries]
        forbidden = [text for text in self.case.must_not if _plain(text) in entries]

        if new != self._record_ids:
            self._record_ids, self._changed_after = new, waited
            self._first_after = self._first_after or waited
        self._recalled_after = (self._recalled_after or waited) if new and not missing else None
        if not self._has_settled(waited) and waited < self._settings.timeout:
            return None
        held = 1 - len(missing) / len(self.case.must) if missing else 1.0
        hit_rate = held if new and not forbidden else 0.0
        seconds = self._recalled_after and round(self._recalled_after, 2)
        return TrialOutcome(
            self.case.name, hit_rate, missing, forbidden, len(new), len(prompt), seconds, prompt
        )

    def _has_settled(self, waited: float) -> bool:
        """Nothing says when extraction is over. The slowest strategy has taken some three times the first."""
        if self._first_after is None:
            return False
        settle = self._settings.settle
        quiet = max(3 * self._first_after, _SHORTEST_SETTLE) if settle is None else settle
        return waited - self._changed_after >= quiet


def _plain(text: str) -> str:
    return " ".join(normalize("NFKC", text).casefold().split())
