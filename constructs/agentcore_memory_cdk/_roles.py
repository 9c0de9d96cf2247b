"""Roles that AgentCore assumes."""

from collections.abc import Sequence

from aws_cdk import Stack
from aws_cdk import aws_iam as iam


def agentcore_principal(stack: Stack, resources: Sequence[str]) -> iam.ServicePrincipal:
    """The service, acting for these resources of this account and for no other customer's."""
    sources = [stack.format_arn(service="bedrock-agentcore", resource=resource) for resource in resources]
    return iam.ServicePrincipal(
        "bedrock-agentcore.amazonaws.com",
        conditions={
            "StringEquals": {"aws:SourceAccount": stack.account},
            "ArnLike": {"aws:SourceArn": sources},
        },
    )
