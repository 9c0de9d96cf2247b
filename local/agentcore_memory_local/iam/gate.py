"""Turns IAM's decision into the error that a caller sees."""

import time
from datetime import UTC, datetime

from agentcore_memory_local.errors import denied
from agentcore_memory_local.iam.conditions import Values
from agentcore_memory_local.iam.evaluator import Decision, Principal, RequestedResource, decide


def require(
    principal: Principal, action: str, resource: RequestedResource, region: str, keys: Values
) -> None:
    # Real time, like the expiry of credentials: a client cannot know that the service's clock has moved.
    now = int(time.time())
    ambient = {
        "aws:CurrentTime": datetime.fromtimestamp(now, UTC).isoformat(),
        "aws:EpochTime": str(now),
        "aws:RequestedRegion": region,
        "aws:SecureTransport": "true",
        "aws:ViaAWSService": "false",
    }
    decision = decide(principal, action, resource, {**ambient, **keys})
    if decision is not Decision.ALLOWED:
        why = (
            "with an explicit deny"
            if decision is Decision.EXPLICITLY_DENIED
            else "because no policy allows it"
        )
        raise denied(
            f"User: {principal.arn} is not authorized to perform: {action} on resource: {resource.arn} {why}"
        )
