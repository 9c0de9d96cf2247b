"""One AWS account and Region: its memories, and finding one by name or by stack."""

import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, cast
from urllib.parse import urlsplit

import botocore.session
from botocore.config import Config

from agentcore_memory import ConfigurationError, InvalidInput, Memory, MemorySpec, Rejected
from agentcore_memory.service.clients import Clients
from agentcore_memory.service.failures import translated
from agentcore_memory.service.loader import lean_session
from agentcore_memory.service.wire import CONTROL_PLANE, Json
from agentcore_memory.spec import addresses
from agentcore_memory.spec.environment import from_environment
from agentcore_memory.spec.ids import IdStyle

_MEMORY = "AWS::BedrockAgentCore::Memory"
_STACK = "AWS::CloudFormation::Stack"
_LONG_JOB_ATTEMPTS = 15  # With the client's backoff, these last for about a minute.


def name_in(address: str) -> str:
    """A memory's id is its name, a hyphen and a suffix."""
    return address.rpartition("/")[2].rpartition("-")[0]


class _ProfileSession:
    """What the client needs of a boto3 session, with the AWS CLI's `--profile` and `--endpoint-url`."""

    def __init__(self, profile: str | None, endpoint_url: str | None) -> None:
        self._endpoint_url = endpoint_url
        with translated("Reading the AWS settings", "this machine"):
            self._session = botocore.session.Session(profile=profile) if profile else lean_session()
            self.region_name = os.environ.get("AWS_REGION") or self._session.get_config_variable("region")
        self.get_credentials = self._session.get_credentials

    def create_client(self, service: str, **options: Any) -> Any:
        try:
            client = self._session.create_client(service, endpoint_url=self._endpoint_url, **options)
            _ = urlsplit(client.meta.endpoint_url).port
        except ValueError as error:
            raise ConfigurationError(f"{error}. Check the Region and the endpoint URL.") from None
        return client


class Account:
    def __init__(
        self, profile: str | None = None, region: str | None = None, endpoint_url: str | None = None
    ) -> None:
        if "" in (profile, region, endpoint_url):
            raise InvalidInput("--profile, --region and --endpoint-url cannot be empty.")
        self._session = cast(Any, _ProfileSession(profile, endpoint_url))
        self._region = region

    def memory(
        self,
        address: str,
        spec: MemorySpec | None = None,
        quotas: Mapping[str, float] | None = None,
        *,
        ids: IdStyle | None = None,
        long_job: bool = False,
    ) -> Memory:
        """For a `long_job`, every request keeps to its quota and outlasts a minute of throttling."""
        return Memory(
            address,
            spec=spec,
            ids=ids,
            region=self._region,
            session=self._session,
            quotas=quotas,
            paced=long_job,
            config=Config(retries={"total_max_attempts": _LONG_JOB_ATTEMPTS}) if long_job else None,
        )

    def memories(self) -> list[Json]:
        """ListMemories' summaries, by id."""
        listed = _listing(self.clients(), CONTROL_PLANE, "ListMemories", "memories", maxResults=100)
        return sorted(listed, key=lambda memory: memory["id"])

    def address_of(self, memory: str) -> str:
        """An id or ARN as it is; for a name, the ARN of the memory that has it."""
        if "-" in memory or ":" in memory:  # No name holds either.
            addresses.address(memory)
            return memory
        live = [summary["arn"] for summary in self.memories() if summary.get("status") != "DELETING"]
        return _choose(live, memory, f"Region {self.clients().region}")

    def in_stack(self, stack: str, memory: str | None = None) -> tuple[str, MemorySpec | None]:
        """A stack's memory, and its spec if `AgentMemory` made it. `memory` picks one of several."""
        clients = self.clients(stack)
        try:
            (described,) = clients.call("cloudformation", "DescribeStacks", StackName=stack)["Stacks"]
        except Rejected as error:
            if error.code != "ValidationError":
                raise
            raise InvalidInput(f"There is no stack named {stack!r} in {clients.region}.") from None
        address = _choose(list(_memories_in(clients, stack)), memory, f"Stack {stack}")
        for output in described.get("Outputs", ()):
            if output.get("Description", "").endswith("_SPEC"):
                with suppress(ConfigurationError):  # Somebody else's output.
                    spec = from_environment({"M_ARN": address, "M_SPEC": output["OutputValue"]}, "M")[1]
                    if spec and spec.name == name_in(address):
                        return address, spec
        return address, None

    def clients(self, stack: str = "", default_region: str | None = None) -> Clients:
        """Those of the Region in the stack's ARN; else of the one that was asked for, or the default."""
        in_arn = "".join(stack.split(":")[3:4])
        return Clients(in_arn or self._region or default_region, self._session, None)


def stack_resources(clients: Clients, stack: str) -> Iterator[Json]:
    """ListStackResources' summaries."""
    return _listing(
        clients, "cloudformation", "ListStackResources", "StackResourceSummaries", StackName=stack
    )


def _memories_in(clients: Clients, stack: str) -> Iterator[str]:
    for resource in stack_resources(clients, stack):
        physical = resource.get("PhysicalResourceId")
        if not physical or resource["ResourceStatus"] == "DELETE_COMPLETE":
            continue
        if resource["ResourceType"] == _MEMORY:
            yield physical
        elif resource["ResourceType"] == _STACK:
            yield from _memories_in(clients, physical)


def _listing(
    clients: Clients, service: str, operation: str, member: str, **parameters: Any
) -> Iterator[Json]:
    token = "nextToken" if service == CONTROL_PLANE else "NextToken"
    while True:
        reply = clients.call(service, operation, **parameters)
        yield from reply.get(member, ())
        if not reply.get(token):
            return
        parameters[token] = reply[token]


def _choose(arns: list[str], wanted: str | None, where: str) -> str:
    fitting = [a for a in arns if wanted in (None, a, a.rpartition("/")[2], name_in(a))]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        ids = ", ".join(address.rpartition("/")[2] for address in fitting)
        raise InvalidInput(f"{where} has several memories: pass --memory with one of {ids}.")
    if not arns:
        raise InvalidInput(f"{where} has no memory. Check the Region and the account.")
    raise InvalidInput(f"{where} has no memory named {wanted!r}. It has: {', '.join(map(name_in, arns))}.")
