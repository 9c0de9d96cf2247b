"""What has to be known of a live memory to declare it. Every request is a read."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeVar

from agentcore_memory import InvalidInput, Memory
from agentcore_memory.conversation.sessions import listed_actors
from agentcore_memory.errors import NotFound, Rejected, ServiceError
from agentcore_memory.service.clients import Clients
from agentcore_memory.service.threads import start
from agentcore_memory.service.wire import CONTROL_PLANE
from agentcore_memory.spec.ids import IdStyle
from agentcore_memory.spec.live import LiveMemory
from agentcore_memory_checks.template import MEMORY, POLICY, Resource
from agentcore_memory_checks.values import Json, one_or_many
from agentcore_memory_cli.archive.backup import declaration_in
from agentcore_memory_cli.check.sources import fetch

_T = TypeVar("_T")

_ACTORS_SAMPLED = 1000


@dataclass(frozen=True)
class Owner:
    """The CloudFormation stack that holds the memory."""

    stack: str
    """The root stack, if the memory is in a nested one."""
    resource: Resource
    nested: bool
    policy_id: str | None
    """The logical id of the memory's resource policy, if the stack holds that too."""

    @property
    def others(self) -> list[Resource]:
        """What the stack holds besides the memory and its policy."""
        declared = (self.resource.id, self.policy_id)
        resources = self.resource.stack.by_id.values()
        return [each for each in resources if each.id not in declared and each.type != "AWS::CDK::Metadata"]

    @property
    def needed(self) -> list[str]:
        """What the memory depends on, and the stack would delete if it left the template."""
        return [name for name in self.deletable if name in self.resource.prerequisites]

    @property
    def deletable(self) -> list[str]:
        """Everything else that the stack would delete if it left the template."""
        return [each.id for each in self.others if not each.retains()] + self.resource.stack.generators


@dataclass
class FoundMemory:
    """A memory with what GetMemory does not tell."""

    live: LiveMemory
    ids: IdStyle | None = None
    why_these_ids: str = ""
    """Set when the style was worked out, and neither recorded nor given."""
    tags: dict[str, str] = field(default_factory=dict)
    statements: list[Json] = field(default_factory=list)
    """Those of its resource policy."""
    owner: Owner | None = None
    policy_stack: str | None = None
    """The stack that holds its resource policy, if that is not the memory's own."""
    remarks: list[str] = field(default_factory=list)
    """What the app does not declare, or could not be read."""


def survey(memory: Memory, ids: IdStyle | None) -> FoundMemory:
    """Read the memory's configuration, tags, stack and policy. `ids` is the style that the user gave."""
    live, clients = memory.transport.live(), memory.transport.clients
    stacked = start(lambda: _held(clients, live.arn))
    statements = start(lambda: _statements(clients, live.arn))
    tags = clients.call(CONTROL_PLANE, "ListTagsForResource", resourceArn=live.arn).get("tags", {})
    found = FoundMemory(
        live, ids or live.spec.ids, tags={k: v for k, v in tags.items() if not k.startswith("aws:")}
    )

    def if_readable(what: str, read: Callable[[], _T]) -> _T | None:
        try:
            return read()
        except ServiceError as error:
            found.remarks.append(f"It is not known whether {what}. {error}")
            return None

    in_a_stack = "a stack holds the memory"
    held = if_readable(in_a_stack, stacked.result) or {}
    if MEMORY in held:
        found.owner = if_readable(in_a_stack, lambda: _owner(clients, held[MEMORY], held.get(POLICY)))
    elif POLICY in held:
        found.policy_stack = held[POLICY]["StackName"]
    has_policy = "the memory has a resource policy, which a grant to another account would replace"
    found.statements = if_readable(has_policy, statements.result) or []
    if found.ids is None:
        found.ids, found.why_these_ids = _id_style(memory, found.owner)
    return found


def survey_backup(file: str, clients: Clients, ids: IdStyle | None) -> FoundMemory:
    """The memory that an export was made of, from its header."""
    live = LiveMemory.parse(declaration_in(file, clients))
    if not (ids or live.spec.ids):
        raise InvalidInput(
            f"{file} does not say how its ids are spelt. Pass --ids encoded if this kit's client wrote them, "
            "or --ids raw if other tools did."
        )
    return FoundMemory(live, ids or live.spec.ids)


def _held(clients: Clients, arn: str) -> dict[str, Json]:
    """What one stack holds under this physical id, by type: the memory, its resource policy, or both."""
    try:
        reply = clients.call("cloudformation", "DescribeStackResources", PhysicalResourceId=arn)
    except Rejected as error:
        if "does not exist" in str(error):
            return {}
        raise
    return {
        each["ResourceType"]: each
        for each in reply["StackResources"]
        if each.get("PhysicalResourceId") == arn and not each["ResourceStatus"].startswith("DELETE_")
    }


def _owner(clients: Clients, memory: Json, policy: Json | None) -> Owner:
    [stack] = clients.call("cloudformation", "DescribeStacks", StackName=memory["StackId"])["Stacks"]
    resources = fetch(clients, memory["StackId"], memory["StackName"]).resources
    name = memory["LogicalResourceId"]
    return Owner(
        stack=stack.get("RootId", memory["StackId"]).split("/")[1],
        # A memory that a loop or a macro made is not in the template as it was written.
        resource=resources.by_id.get(name) or Resource(name, {}, resources),
        nested="RootId" in stack,
        policy_id=policy["LogicalResourceId"] if policy else None,
    )


def _statements(clients: Clients, arn: str) -> list[Json]:
    try:
        policy = clients.call(CONTROL_PLANE, "GetResourcePolicy", resourceArn=arn).get("policy")
    except NotFound:
        return []
    return one_or_many(json.loads(policy)["Statement"]) if policy else []


def _id_style(memory: Memory, owner: Owner | None) -> tuple[IdStyle, str]:
    """The style of a memory whose description does not say, and the reason for it."""
    if owner and owner.resource.stack.from_this_kit:
        return "encoded", "An earlier AgentMemory deployed it, and those always encoded ids."
    wire_ids = list(islice(listed_actors(memory.transport), _ACTORS_SAMPLED))
    encoded = next((each for each in wire_ids if each.startswith("enc--")), None)
    raw = next((each for each in wire_ids if ":" in each or "/" in each), None)
    if encoded and raw:
        raise InvalidInput(
            f"Memory {memory.id} has encoded ids, such as {encoded}, and raw ones, such as {raw}. Choose "
            "with --ids encoded or --ids raw. The others stay within reach as RawId(...)."
        )
    if encoded:
        return "encoded", f"It has the actor {encoded}, which this kit's client encoded."
    if raw:
        return "raw", f"It has the actor {raw}, which another tool wrote as it is."
    return "raw", "Other tools write ids as they are, and no actor that was read has an encoded one."
