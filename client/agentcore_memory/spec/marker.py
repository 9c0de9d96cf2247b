"""What the service has no field for, kept at the end of the description, which GetMemory returns.

`Support chats [acmem multi-tenant shared=/kb/]`. Deployed memories depend on this format.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from agentcore_memory.errors import ConfigurationError

_MARKER = re.compile(r" ?\[acmem ([^\[\]]*)\]")
_LITERAL = re.compile(r"[a-zA-Z0-9_/-]+")


class Marker(NamedTuple):
    multi_tenant: bool = False
    shared_namespaces: Sequence[str] = ()

    @classmethod
    def read(cls, description: str | None) -> tuple["Marker", str | None]:
        """The marker in a live or templated description, and the description without it."""
        words = " ".join(_MARKER.findall(description or "")).split()
        shared = tuple(word.removeprefix("shared=") for word in words if word.startswith("shared="))
        return cls("multi-tenant" in words, shared), _MARKER.sub("", description or "") or None

    def append_to(self, description: str | None) -> str | None:
        words = ["multi-tenant"] if self.multi_tenant else []
        words += (f"shared={namespace}" for namespace in self.shared_namespaces)
        if not words:
            return description
        return " ".join(filter(None, [description, f"[acmem {' '.join(words)}]"]))

    def check(self, description: str | None) -> None:
        if _MARKER.search(description or ""):
            raise ConfigurationError("'[acmem ...]' in a description is reserved: remove it.")
        for namespace in self.shared_namespaces:
            if not _LITERAL.fullmatch(namespace):
                raise ConfigurationError(
                    f"Shared namespace {namespace!r} may hold only letters, digits, '-', '_' and '/'."
                )
