"""Requests to a memory as IAM sees them, decided by a simulator that we did not write."""

from tests.cdk.synthesis import ACCOUNT, memory_arn
from tests.iam_simulator.runner import ALLOWED, Case, simulate

SERVICE = "bedrock-agentcore:"


def request(action, policies, *, tags=None, account=ACCOUNT, resource_policy=None, **keys):
    """`keys` are the service's condition keys, without their prefix."""
    context = {SERVICE + key: value for key, value in keys.items()}
    context |= {f"aws:PrincipalTag/{tag}": value for tag, value in (tags or {}).items()}
    return Case(
        action=SERVICE + action,
        resource=memory_arn(),
        principal=f"arn:aws:iam::{account}:role/Reader",
        identity_policies=policies,
        resource_policy=resource_policy,
        context=context,
    )


def assert_decisions(*, allowed=(), denied=()):
    expected = [(case, True) for case in allowed] + [(case, False) for case in denied]
    decisions = simulate([case for case, _ in expected])
    wrong = [
        f"{decision}: {case.action} {case.context}"
        for (case, allow), decision in zip(expected, decisions, strict=True)
        if (decision == ALLOWED) != allow
    ]
    assert expected
    assert wrong == []
