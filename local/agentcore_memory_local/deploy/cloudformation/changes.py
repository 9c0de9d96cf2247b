"""What a change set says it will do. `cdk diff` shows only what is listed here."""

from collections.abc import Iterator, Mapping
from typing import Any

from agentcore_memory_local.deploy.cloudformation.stacks import Stack, Version
from agentcore_memory_local.deploy.resources.catalog import provider_for


def changes(stack: Stack, version: Version, to_import: Mapping[str, Any]) -> list[dict[str, Any]]:
    before = stack.version.template.resources if stack.version else {}
    after = version.template.resources
    found = []
    for logical_id, definition in {**before, **after}.items():
        change = {"LogicalResourceId": logical_id, "ResourceType": definition["Type"]}
        if logical_id not in before:
            found.append({**change, "Action": "Import" if logical_id in to_import else "Add"})
        elif logical_id not in after:
            found.append({**change, "Action": "Remove"})
        elif targets := list(_targets(before[logical_id], definition)):
            replaced = any(target["RequiresRecreation"] == "Always" for target in targets)
            details = [{"Target": target, "Evaluation": "Static"} for target in targets]
            found.append({**change, "Action": "Modify", "Replacement": str(replaced), "Details": details})
    return [{"Type": "Resource", "ResourceChange": change} for change in found]


def _targets(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[dict[str, str]]:
    old, new = before.get("Properties", {}), after.get("Properties", {})
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            replaced = provider_for(after["Type"]).replaces({name: old.get(name)}, {name: new.get(name)})
            recreation = "Always" if replaced else "Never"
            yield {"Attribute": "Properties", "Name": name, "RequiresRecreation": recreation}
    for attribute in ("DeletionPolicy", "UpdateReplacePolicy", "Metadata"):
        if before.get(attribute) != after.get(attribute):
            yield {"Attribute": attribute, "RequiresRecreation": "Never"}
