"""A deterministic stand-in for AWS's models. It writes each kind of record in the real format."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape, unescape
from typing import Any, NamedTuple

from agentcore_memory.errors import InvalidInput

MAX_RECORD_LENGTH = 16_000

_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "STRING": (str,),
    "STRINGLIST": (list, tuple),
    "NUMBER": (int, float),
}
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])\s+|\n")
_PREFERENCE = re.compile(
    r"\b(prefer\w*|likes?|dislikes?|loves?|hates?|enjoys?|favou?rite|wants?|rather|always|never|only)\b", re.I
)
_TOPIC = re.compile(r'<topic name="([^"]*)">(.*?)</topic>', re.S)
_NUMBER = re.compile(r"-?\d{1,15}(?:\.\d+)?")
# Short enough for a record to hold several excerpts, even with every character escaped.
_EXCERPT_LENGTH = 600


class Message(NamedTuple):
    """One message of the event that an extractor is given."""

    role: str
    """USER, ASSISTANT, TOOL or OTHER; or JSON for a `json` payload."""
    text: str


@dataclass(frozen=True)
class Extraction:
    """What one event gives one strategy to work on."""

    kind: str
    """The kind of record wanted: fact, preference, summary, episode or reflection."""
    strategy: str
    """The strategy's name."""
    actor_id: str
    session_id: str
    namespace: str
    messages: Sequence[Message]


@dataclass(frozen=True)
class Extracted:
    """A record's text, with values for inferred keys of the strategy's metadata schema."""

    text: str
    metadata: Mapping[str, str | float | Sequence[str]] = field(default_factory=dict)


Extractor = Callable[[Extraction], Iterable[str | Extracted]]


def extract(extraction: Extraction) -> list[str]:
    messages = [
        Message(role, _spoken(text) if role != "JSON" else text) for role, text in extraction.messages
    ]
    messages = [message for message in messages if message.text.strip()]
    return list(_WRITERS.get(extraction.kind, _facts)(messages)) if messages else []


def checked(results: Iterable[str | Extracted]) -> list[Extracted]:
    """What an extractor returned, if the service could have stored it."""
    if results is None or isinstance(results, str | Extracted):
        raise InvalidInput("An extractor must return a list of texts or of Extracted, which may be empty.")
    found = [result if isinstance(result, Extracted) else Extracted(result) for result in results]
    if not all(
        isinstance(result.text, str) and 0 < len(result.text) <= MAX_RECORD_LENGTH for result in found
    ):
        raise InvalidInput(f"An extracted record must be a text of 1 to {MAX_RECORD_LENGTH} characters.")
    return found


def typed(key: str, value: Any, value_type: str) -> Any:
    """An extractor's metadata value, if it has the type that the schema gives to its key."""
    if not isinstance(value, _PYTHON_TYPES[value_type]):
        raise InvalidInput(f"The extractor gave {key} a {type(value).__name__}, but it is a {value_type}.")
    return list(value) if isinstance(value, tuple) else value


def extend_summary(earlier: str, addition: str) -> str:
    """A running summary. It forgets its oldest topics to stay within the length of a record."""
    text = earlier + addition
    while len(text) > MAX_RECORD_LENGTH and len(text) > len(addition):
        text = text.partition("</topic>")[2]
    return text or addition


def full_session(summary: str) -> str:
    """The Markdown twin of a summary."""
    return _TOPIC.sub(lambda topic: f"## {unescape(topic[1])}\n{unescape(topic[2])}\n\n", summary).strip()


def infer(text: str, value_type: str, rules: Mapping[str, Any]) -> str | float | list[str] | None:
    """A metadata value that the text spells out: an allowed value, or a number within the limits."""
    if value_type == "NUMBER":
        numbers = map(float, _NUMBER.findall(text))
        return next((n for n in numbers if rules.get("minValue", n) <= n <= rules.get("maxValue", n)), None)
    allowed = rules.get("allowedValues", ())
    named: list[str] = [v for v in allowed if re.search(rf"(?<!\w){re.escape(v)}(?!\w)", text, re.I)]
    if not named:
        return None
    return named[: rules.get("maxItems", 5)] if value_type == "STRINGLIST" else named[0]


def _spoken(text: str) -> str:
    """The words of a message. Agent frameworks store theirs as JSON, with the words under `text` keys."""
    found: list[str] = []

    def collect(members: dict[str, Any]) -> None:
        if isinstance(members.get("text"), str):
            found.append(members["text"])

    try:
        json.loads(text, object_hook=collect)
    except (ValueError, RecursionError):
        return text
    return "\n".join(found) or text


def _statements(messages: Sequence[Message]) -> Iterator[str]:
    for role, text in messages:
        if role == "USER":
            sentences = map(str.strip, _SENTENCE_BREAK.split(text))
            yield from (s[:MAX_RECORD_LENGTH] for s in sentences if s and not s.endswith("?"))


def _excerpt(messages: Sequence[Message], *roles: str) -> str:
    return " ".join(text for role, text in messages if not roles or role in roles)[:_EXCERPT_LENGTH]


def _title(messages: Sequence[Message]) -> str:
    return " ".join(re.findall(r"\w+", messages[0].text[:60])[:4]) or "Conversation"


def _json(**members: object) -> str:
    return json.dumps(members, ensure_ascii=False, separators=(",", ":"))


def _facts(messages: Sequence[Message]) -> Iterator[str]:
    yield from _statements(messages)
    yield from (text[:MAX_RECORD_LENGTH] for role, text in messages if role == "JSON")


def _preferences(messages: Sequence[Message]) -> Iterator[str]:
    for statement in filter(_PREFERENCE.search, _statements(messages)):
        preference = statement[:_EXCERPT_LENGTH]
        yield _json(context="Stated in conversation", preference=preference, categories=["general"])


def _summaries(messages: Sequence[Message]) -> Iterator[str]:
    yield f'<topic name="{_title(messages)}">{escape(_excerpt(messages), quote=False)}</topic>'


def _episodes(messages: Sequence[Message]) -> Iterator[str]:
    if asked := _excerpt(messages, "USER"):
        answered = _excerpt(messages, "ASSISTANT", "TOOL")
        yield _json(
            situation=asked,
            intent=_title(messages),
            assessment="Yes" if answered else "No",
            justification="The assistant replied." if answered else "Nobody replied.",
            reflection=answered or "Nothing was done.",
            turns=[{"situation": asked, "action": answered}],
        )


def _reflections(messages: Sequence[Message]) -> Iterator[str]:
    if asked := _excerpt(messages, "USER"):
        hints = _excerpt(messages, "ASSISTANT", "TOOL") or "Nothing was done."
        yield _json(title=_title(messages), use_cases=asked, hints=hints, confidence=0.5)


_WRITERS = {
    "fact": _facts,
    "preference": _preferences,
    "summary": _summaries,
    "episode": _episodes,
    "reflection": _reflections,
}
