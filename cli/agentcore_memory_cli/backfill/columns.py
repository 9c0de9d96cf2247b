"""Which of a file's columns holds which field."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from agentcore_memory import InvalidInput, Memory, StrictKey

_USUAL_NAMES = {
    "actor": ("actorid", "userid"),
    "tenant": ("tenantid",),
    "session": ("sessionid", "conversation", "conversationid", "thread", "threadid"),
    "role": (),
    "text": ("content", "message"),
    "timestamp": ("time", "datetime", "date", "createdat", "sentat"),
}


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a file. The fields are actor, tenant, session, role, text, timestamp, the memory's
    namespace variables and the metadata keys."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The column of each field that is not named after it."""
    constants: Mapping[str, str] = field(default_factory=dict)
    """Fields that have one value for the whole file."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """The file's own words for user, assistant, tool and other."""
    metadata: Sequence[str] = ()
    """Keys to send as metadata. The strategies' strict keys are sent whenever the file has them."""
    activity: bool = False
    """Send each row's other columns as one JSON object, in place of a role and a text."""
    timezone: str | None = None
    """For times that have no offset."""
    time_format: str | None = None
    """As `datetime.strptime` takes it."""
    encoding: str = "utf-8-sig"


def plain(name: str) -> str:
    """`Actor ID`, `actor_id` and `actorId` are one name."""
    return "".join(filter(str.isalnum, name.casefold())) or name.strip()


class Fields:
    def __init__(self, memory: Memory, reading: Reading) -> None:
        spec = memory.spec
        self._reading = reading
        self.variables = sorted(memory.layout.variables)
        strict = (
            key.name for place in spec.placements for key in place.metadata if isinstance(key, StrictKey)
        )
        self.metadata = list(dict.fromkeys([*strict, *reading.metadata]))
        content = [] if reading.activity else ["role", "text"]
        needed = ["actor", *["tenant"] * spec.multi_tenant, *content, *self.variables]
        self.all = list(dict.fromkeys([*needed, "tenant", "session", "timestamp", *self.metadata]))
        self.required = [name for name in dict.fromkeys(needed) if name not in reading.constants]
        for name in (*reading.columns, *reading.constants):
            if name not in self.all:
                raise InvalidInput(f"There is no field {name!r} here. The fields are: {', '.join(self.all)}.")
        if both := sorted(reading.columns.keys() & reading.constants.keys()):
            raise InvalidInput(f"{both[0]} has both a column and a constant value: keep one.")

    def find(self, names: Iterable[str]) -> dict[str, str]:
        """The column of each field that has one."""
        by_name: dict[str, list[str]] = {}
        for name in names:
            by_name.setdefault(plain(name), []).append(name)
        taken = set(map(plain, self._reading.columns.values()))
        found = {}
        for name in self.all:
            if name in self._reading.constants:
                continue
            if (given := self._reading.columns.get(name)) is not None:
                fitting = by_name.get(plain(given), [])
                fitting = [column for column in fitting if column.strip() == given] or fitting
            else:
                own = [] if plain(name) in taken else by_name.get(plain(name))
                usual = (other for other in _USUAL_NAMES.get(name, ()) if other not in taken)
                fitting = own or [column for other in usual for column in by_name.get(other, ())]
            if len(fitting) > 1:
                raise InvalidInput(
                    f"Both {fitting[0]!r} and {fitting[1]!r} could be the {name}. "
                    f"Choose with --column {name}=NAME."
                )
            if fitting:
                found[name] = fitting[0]
        return found

    def lacking(self, name: str) -> str:
        if name in self._reading.columns:
            return f"There is no column {self._reading.columns[name]!r} for the {name}."
        other = "send whole rows with --activity" if name == "text" else f"give one with --set {name}=VALUE"
        return f"There is no {name}. Name its column with --column {name}=NAME, or {other}."
