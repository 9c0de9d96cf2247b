"""The memory that an export came from, as far as the file's header tells."""

from datetime import UTC, datetime

from agentcore_memory import ConfigurationError, InvalidInput, MemorySpec
from agentcore_memory.spec import ids
from agentcore_memory.spec.homes import Home, strategy_name
from agentcore_memory.spec.ownership import Ownership
from agentcore_memory.spec.templates import ACTOR, STRATEGY, Template
from agentcore_memory_cli.archive import format


class Origin:
    """Release 0.1 wrote no id style, Region or ARN, and files that people make may lack more."""

    def __init__(self, header: format.Line) -> None:
        self.header = header
        self.shared = tuple(map(str, header["shared_namespaces"]))
        self.homes = [Home(h["name"], h["kind"], Template(h["template"])) for h in header["homes"]]
        try:
            self.spec = MemorySpec(name="origin", multi_tenant=header["multi_tenant"], ids=header.get("ids"))
        except ConfigurationError as error:
            raise InvalidInput(f"The export's header is damaged. {error}") from None
        self.ownership = Ownership(self.spec, self.homes)
        made = header.get("exported_at")
        self.exported_at = format.parse_time(made) if made else datetime.fromtimestamp(0, UTC)
        self.erasures: dict[str, datetime] | None = None
        """The ledger as it was when the export began, if the header has it."""
        if (noted := header.get("erasures")) is not None:
            self.erasures = {ids.LEDGER + subject: format.parse_time(at) for subject, at in noted.items()}

    def owner(self, record: format.Line) -> str | None:
        """The wire id of the actor whose record it was."""
        return self.ownership.owner(record["namespace"], _strategy_id(record["home"]), record["kind"])

    def home_of(self, namespace: str, name: str | None, kind: str) -> tuple[Home, dict[str, str]] | None:
        """The template that a record fits, and the values in it."""
        for home in self.homes:
            if (home.name, home.kind) == (name, kind):
                owner = self.ownership.owner(namespace, _strategy_id(name), home.kind)
                known = {ACTOR: owner or ""} if home.private else {}
                found = home.template.match(namespace, known)
                if found is not None and (STRATEGY not in found or strategy_name(found[STRATEGY]) == name):
                    return home, known | found
        return None


def _strategy_id(name: str | None) -> str | None:
    """An export keeps only the name, which is all that ownership reads of an id."""
    return name and f"{name}-id"
