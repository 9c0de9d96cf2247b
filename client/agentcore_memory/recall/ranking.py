"""Which records deserve room in a prompt: the best first, and no statement twice."""

import math
import re
import string
from collections.abc import Sequence
from dataclasses import replace

from agentcore_memory.records.model import Record
from agentcore_memory.records.values import Preference

_NARRATIVES = ("summary", "episode", "reflection")
_LEADING_NOTES = 25
"""Short notes say the most for their length, but after this many a narrative adds more than another note."""

_STEM = 5
_MOST_STEMS = 64
_SEPARATORS = str.maketrans(
    dict.fromkeys(string.punctuation + string.whitespace + "\u2018\u2019“”„«»¿¡", " ")
)
# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uff66-\uff9f]")


def by_worth(query: str, records: Sequence[Record]) -> list[Record]:
    """Best first. Notes and narratives are ranked apart, since long texts score on another scale."""
    stems = _stems(query)
    notes = _by_relevance(stems, [record for record in records if record.kind not in _NARRATIVES])
    narratives = _by_relevance(stems, [record for record in records if record.kind in _NARRATIVES])
    return [*notes[:_LEADING_NOTES], *narratives, *notes[_LEADING_NOTES:]]


def distinct(records: Sequence[Record]) -> list[Record]:
    """Each statement once, in the place of its first copy. A summary's Markdown twin goes too."""
    in_topics = {r.namespace for r in records if r.kind == "summary" and r.type != "FULL_SESSION"}
    copies: dict[tuple[bool, str], list[Record]] = {}
    for record in records:
        if record.type != "FULL_SESSION" or record.namespace not in in_topics:
            copies.setdefault((record.shared, _wording(record)), []).append(record)
    return [_one_of(same) for same in copies.values()]


def _wording(record: Record) -> str:
    value = record.value if record.kind == "preference" else None
    text = value.preference if isinstance(value, Preference) else record.text
    return " ".join(text.casefold().split()).rstrip(".!。")


def _one_of(copies: list[Record]) -> Record:
    """It stays a preference if any copy is one. It takes the latest time, since that decides conflicts."""
    kept = max(copies, key=lambda record: (record.kind == "preference", record.timestamp))
    latest = max(record.timestamp for record in copies)
    return kept if kept.timestamp == latest else replace(kept, timestamp=latest)


def _by_relevance(stems: list[str], records: list[Record]) -> list[Record]:
    """The service's score knows meaning, and shared words catch the names that it blurs. Both count alike."""
    lowest = min((record.score for record in records if record.score is not None), default=0.0)
    meaning = _standardised([lowest if record.score is None else record.score for record in records])
    wording = _standardised(_overlaps(stems, records))
    order = sorted(range(len(records)), key=lambda at: (meaning[at] + wording[at], records[at].timestamp))
    return [records[at] for at in reversed(order)]


def _stems(query: str) -> list[str]:
    """How the query's last words begin. There are none where spaces do not mark words."""
    if _UNSPACED.search(query):
        return []
    stems = dict.fromkeys(f" {word} "[: _STEM + 1] for word in reversed(_spaced(query).split()))
    return list(stems)[:_MOST_STEMS]


def _overlaps(stems: list[str], records: list[Record]) -> list[float]:
    """How much of the query each record holds. The fewer records hold a word, the more it counts."""
    if not stems:
        return [0.0] * len(records)
    texts = [_spaced(record.text) for record in records]
    overlaps = [0.0] * len(texts)
    for stem in stems:
        holders = [at for at, text in enumerate(texts) if stem in text]
        rarity = math.log((len(texts) + 1) / (len(holders) + 0.5))
        for at in holders:
            overlaps[at] += rarity
    return overlaps


def _spaced(text: str) -> str:
    return f" {text.casefold().translate(_SEPARATORS)} "


def _standardised(values: list[float]) -> list[float]:
    """Each value's distance from the mean, in standard deviations."""
    if len(set(values)) < 2:
        return [0.0] * len(values)
    mean = sum(values) / len(values)
    deviation = math.sqrt(sum((value - mean) ** 2 for value in values) / len(values))
    return [(value - mean) / deviation for value in values]
