"""The control plane's shapes, from the installed botocore's data.

The file is read directly because importing botocore's loader takes longer than checking a template.
"""

import gzip
import json
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from agentcore_memory.errors import ConfigurationError


class Shape:
    """The part of `botocore.model.Shape` that `violations` reads."""

    def __init__(self, definition: dict[str, Any]) -> None:
        self.metadata = definition
        self.type_name: str = definition["type"]
        self.enum: list[str] = definition.get("enum", [])
        self.required_members: list[str] = definition.get("required", [])
        self.is_tagged_union: bool = definition.get("union", False)
        self.is_document_type: bool = definition.get("document", False)
        self.member, self.key, self.value = (
            control_shape(definition[part]["shape"]) if part in definition else None
            for part in ("member", "key", "value")
        )

    @cached_property
    def members(self) -> dict[str, "Shape"]:
        return {name: control_shape(member["shape"]) for name, member in self.metadata["members"].items()}


@cache
def control_shape(name: str) -> Shape:
    if name not in _definitions():
        raise ConfigurationError(f"The installed botocore has no model of AgentCore's {name}: upgrade boto3.")
    return Shape(_definitions()[name])


@cache
def _definitions() -> dict[str, Any]:
    botocore = find_spec("botocore")
    package = Path(botocore.origin).parent if botocore and botocore.origin else None
    files = package.glob("data/bedrock-agentcore-control/*/service-2.json*") if package else ()
    if (newest := max(files, default=None)) is None:
        return {}
    # Wheels compress the models, and source distributions do not.
    data = gzip.decompress(newest.read_bytes()) if newest.suffix == ".gz" else newest.read_bytes()
    return dict(json.loads(data)["shapes"])
