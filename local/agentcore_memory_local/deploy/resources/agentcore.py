"""A memory, its resource policy, and a harness as far as it concerns memory."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from uuid import uuid4

from agentcore_memory_local import provisioning
from agentcore_memory_local.deploy.resources.base import Provider, Resource
from agentcore_memory_local.state.strategies import member_for


class MemoryProvider(Provider):
    type = "AWS::BedrockAgentCore::Memory"
    name_property = "Name"
    create_only = ("EncryptionKeyArn",)
    identifier = "MemoryArn"

    def create(self, resource: Resource) -> None:
        env = resource.env
        self._identify(resource, provisioning.create_memory(resource.properties, env.account, env.region))

    def adopt(self, resource: Resource, identifier: Mapping[str, str]) -> None:
        self._identify(resource, provisioning.describe_memory(identifier["MemoryArn"]))

    def configure(self, resource: Resource, previous: Resource | None) -> None:
        if previous:
            self._identify(resource, provisioning.update_memory(resource.ref, resource.properties))

    def delete(self, resource: Resource) -> None:
        provisioning.delete_memory(resource.ref)

    def _identify(self, resource: Resource, memory: Mapping[str, Any]) -> None:
        resource.name, resource.ref = memory["name"], memory["arn"]
        resource.attributes = {
            "MemoryArn": memory["arn"],
            "MemoryId": memory["id"],
            "Status": memory["status"],
            "FailureReason": "",
            "CreatedAt": datetime.fromtimestamp(memory["createdAt"], UTC).isoformat(),
            "UpdatedAt": datetime.fromtimestamp(memory["updatedAt"], UTC).isoformat(),
        }


class ResourcePolicy(Provider):
    type = "AWS::BedrockAgentCore::ResourcePolicy"
    name_property = "ResourceArn"

    def adopt(self, resource: Resource, identifier: Mapping[str, str]) -> None:
        resource.name = resource.ref = identifier["ResourceArn"]

    def configure(self, resource: Resource, previous: Resource | None) -> None:
        if ":memory/" in resource.ref:  # A runtime or a gateway is only recorded, and so is its policy.
            provisioning.put_resource_policy(resource.ref, resource["Policy"])

    def delete(self, resource: Resource) -> None:
        provisioning.delete_resource_policy(resource.ref)


_MANAGED_ARN = "Memory.ManagedMemoryConfiguration.Arn"


class Harness(Provider):
    """It runs no agent. Its managed memory is real: a new mode detaches it, and deletion deletes it."""

    type = "AWS::BedrockAgentCore::Harness"
    name_property = "HarnessName"

    def create(self, resource: Resource) -> None:
        harness_id = f"{resource.name}-{uuid4().hex[:10]}"
        resource.ref = resource.env.arn("bedrock-agentcore", f"harness/{harness_id}")
        resource.attributes = {"Arn": resource.ref, "HarnessId": harness_id, "Status": "READY"}

    def configure(self, resource: Resource, previous: Resource | None) -> None:
        mode = resource.get("Memory", {"ManagedMemoryConfiguration": {}})
        if own := mode.get("AgentCoreMemoryConfiguration"):
            provisioning.describe_memory(own["Arn"])
        if (managed := mode.get("ManagedMemoryConfiguration")) is None:
            resource.attributes = {k: v for k, v in resource.attributes.items() if k != _MANAGED_ARN}
            return
        kinds = managed.get("Strategies", ["SEMANTIC", "SUMMARIZATION"])
        properties = {
            "Name": resource.name,
            "EventExpiryDuration": managed.get("EventExpiryDuration", 30),
            "MemoryStrategies": [{member_for(kind): {"Name": kind.lower()}} for kind in kinds],
            **{name: value for name, value in managed.items() if name == "EncryptionKeyArn"},
        }
        if arn := resource.attributes.get(_MANAGED_ARN):
            provisioning.update_memory(arn, properties)
        else:
            memory = provisioning.create_memory(properties, resource.env.account, resource.env.region)
            resource.attributes[_MANAGED_ARN] = memory["arn"]

    def delete(self, resource: Resource) -> None:
        if arn := resource.attributes.get(_MANAGED_ARN):
            provisioning.delete_memory(arn)
