"""From the API's spelling to CloudFormation's, which is the one that the rules read."""

from typing import Any


def capitalised(parameters: Any) -> Any:
    """Parameters as properties: every member's name gets a capital letter."""
    if isinstance(parameters, dict):
        return {name[0].upper() + name[1:]: capitalised(member) for name, member in parameters.items()}
    return list(map(capitalised, parameters)) if isinstance(parameters, list) else parameters
