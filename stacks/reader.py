"""A second account that reads one tenant of the support memory."""

from aws_cdk import CfnParameter, Environment, Stack
from constructs import Construct

from agentcore_memory_cdk import AgentMemory
from stacks.spec import SUPPORT
from stacks.support import SHARED_TENANT, python_function


class ReaderStack(Stack):
    def __init__(self, scope: Construct, id: str, *, env: Environment) -> None:
        super().__init__(scope, id, env=env)
        memory_arn = CfnParameter(self, "MemoryArn", description="The support stack's AGENTCORE_MEMORY_ARN")
        key_arn = CfnParameter(self, "KeyArn", description="The support stack's KeyArn")
        memory = AgentMemory.from_arn(
            self, "Memory", memory_arn.value_as_string, spec=SUPPORT, key_arn=key_arn.value_as_string
        )
        report = python_function(self, "Report", "report.handle")
        memory.grants.read(report, scope=SHARED_TENANT)
        memory.connect(report)
