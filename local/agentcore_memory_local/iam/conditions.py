"""The `Condition` block of a policy, and the wildcards and variables that it shares with `Resource`."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any

from agentcore_memory_local.errors import not_modelled

Values = Mapping[str, str | Sequence[str]]
_Match = Callable[["Pattern", str], bool]

# Keys that a request here either has or really lacks. Of any other, such as aws:SourceIp, nothing is known.
_KNOWN_KEYS = re.compile(
    r"aws:(CurrentTime|EpochTime|PrincipalAccount|PrincipalArn|PrincipalIsAWSService|PrincipalServiceName"
    r"|PrincipalType|RequestedRegion|ResourceAccount|SecureTransport|SourceAccount|SourceArn|SourceIdentity"
    r"|SourceVpce?|TagKeys|userid|username|ViaAWSService|(PrincipalTag|RequestTag|ResourceTag)/.+)"
    r"|bedrock-agentcore:(actorId|sessionId|strategyId|namespace|namespacePath|sourceNamespace|KmsKeyArn"
    r"|namespaceVariable/.+)"
    r"|iam:(PassedToService|AssociatedResourceArn)|kms:(CallerAccount|GrantIsForAWSResource|ViaService)"
    r"|bedrock:InferenceProfileArn|sts:(ExternalId|RoleSessionName|SourceIdentity|TransitiveTagKeys)",
    re.I,
)
_VARIABLE = re.compile(r"\$\{([^},]*?)\s*(?:,\s*'([^']*)'\s*)?\}")
_OPERATOR = re.compile(r"(?:(ForAllValues|ForAnyValue):)?(\w+?)(IfExists)?")
_NEGATION = re.compile(r"Not(?=Equals|Like)")
_ARN_PARTS = 6


class RequestKeys:
    """A request's condition keys, whose names ignore case."""

    def __init__(self, values: Values) -> None:
        self._values = {key.lower(): value for key, value in values.items()}

    def get(self, key: str) -> str | Sequence[str] | None:
        if key.lower() not in self._values and not _KNOWN_KEYS.fullmatch(key):
            raise not_modelled(f"the condition key {key}")
        return self._values.get(key.lower())


class Pattern:
    """A policy's value with its variables filled in. A `*` that a variable brings is no wildcard."""

    def __init__(self, pieces: Iterable[tuple[str, bool]]) -> None:
        self._characters = [(c, wild and c in "*?") for text, wild in pieces for c in text]
        self.text = "".join(character for character, _ in self._characters)

    @classmethod
    def resolve(cls, written: str, context: RequestKeys | None) -> "Pattern | None":
        """`None` if a variable has no value. Old policies have no variables, and pass no `context`."""
        pieces, position = [], 0
        for variable in _VARIABLE.finditer(written) if context else ():
            name, default = variable.groups()
            value = name if name in ("*", "?", "$") or not context else context.get(name)
            value = default if value is None else value
            if not isinstance(value, str):
                return None
            pieces += [(written[position : variable.start()], True), (value, False)]
            position = variable.end()
        return cls([*pieces, (written[position:], True)])

    def like(self, value: str) -> bool:
        return _like(tuple(self._characters), value)

    def like_arn(self, value: str) -> bool:
        """Each of an ARN's six parts is matched by itself."""
        parts: list[list[tuple[str, bool]]] = [[]]
        for character in self._characters:
            if character[0] == ":" and len(parts) < _ARN_PARTS:
                parts.append([])
            else:
                parts[-1].append(character)
        actual = value.split(":", _ARN_PARTS - 1)
        return len(parts) == len(actual) == _ARN_PARTS and all(map(_like, map(tuple, parts), actual))


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def holds(block: Mapping[str, Mapping[str, Any]], context: RequestKeys, *, variables: bool) -> bool:
    # Every test is run, so that one which is not understood is refused even after another has failed.
    results = [
        _test(
            name, context.get(key), [_text(value) for value in listed(wanted)], context if variables else None
        )
        for name, tests in block.items()
        for key, wanted in tests.items()
    ]
    return all(results)


def _test(
    name: str, actual: str | Sequence[str] | None, wanted: list[str], variables: RequestKeys | None
) -> bool:
    if name == "Null":
        return _text(not actual and actual != "") in map(str.lower, wanted)
    parsed = _OPERATOR.fullmatch(name)
    quantifier, base, if_exists = parsed.groups() if parsed else (None, name, None)
    positive, negated = _NEGATION.subn("", base, count=1)
    match = _MATCHES.get(positive)
    if match is None:
        raise not_modelled(f"the condition operator {name}")
    patterns = [pattern for text in wanted if (pattern := Pattern.resolve(text, variables))]

    def passes(value: str) -> bool:
        return any(match(pattern, value) for pattern in patterns) != bool(negated)

    if actual is None:
        return bool(if_exists) or quantifier == "ForAllValues" or bool(negated and not quantifier)
    if isinstance(actual, str):
        return passes(actual)
    if not quantifier:
        raise not_modelled(f"{name} on a key with several values; use ForAllValues or ForAnyValue")
    return (all if quantifier == "ForAllValues" else any)(map(passes, actual))


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


@lru_cache(maxsize=4096)
def _like(characters: tuple[tuple[str, bool], ...], value: str) -> bool:
    runs = [""]
    for character, wild in characters:
        if wild and character == "*":
            runs.append("")
        else:
            runs[-1] += "." if wild else re.escape(character)
    # Each run between two stars takes its first fit and never gives it back, so nothing backtracks.
    middle = "".join(f"(?>.*?{run})" for run in runs[1:-1])
    return bool(re.fullmatch(runs[0] + middle + (f".*{runs[-1]}" if runs[1:] else ""), value, re.S))


def _moment(text: str) -> float:
    if text.isdecimal():
        return float(text)
    moment = datetime.fromisoformat(text)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _compare(
    read: Callable[[str], float], relation: Callable[..., bool], pattern: Pattern, value: str
) -> bool:
    try:
        return relation(read(value), read(pattern.text))
    except ValueError:
        return False


_RELATIONS = {
    "Equals": operator.eq,
    "LessThan": operator.lt,
    "LessThanEquals": operator.le,
    "GreaterThan": operator.gt,
    "GreaterThanEquals": operator.ge,
}
_MATCHES: dict[str, _Match] = {
    "StringEquals": lambda pattern, value: pattern.text == value,
    "StringEqualsIgnoreCase": lambda pattern, value: pattern.text.lower() == value.lower(),
    "Bool": lambda pattern, value: pattern.text.lower() == value.lower(),
    "StringLike": Pattern.like,
    "ArnEquals": Pattern.like_arn,
    "ArnLike": Pattern.like_arn,
    **{f"Numeric{name}": partial(_compare, float, relation) for name, relation in _RELATIONS.items()},
    **{f"Date{name}": partial(_compare, _moment, relation) for name, relation in _RELATIONS.items()},
}
