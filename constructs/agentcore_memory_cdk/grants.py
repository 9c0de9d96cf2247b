"""Access to a memory, by purpose and scope."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from aws_cdk import Annotations
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from constructs import Construct

from agentcore_memory.errors import ConfigurationError
from agentcore_memory_cdk._arguments import principal_of
from agentcore_memory_cdk._fence import Conditions, Fence, owner_fence, place_fence
from agentcore_memory_cdk._statements import (
    ADD_EVENTS,
    READ_EVENTS,
    READ_RECORDS,
    SET_TTL,
    Allow,
    erasure_notes,
    fenced,
)
from agentcore_memory_cdk.scope import Everyone, Owner, Place, Scope, Tagged

if TYPE_CHECKING:
    from agentcore_memory_cdk.base import MemoryBase

HARNESS_ACTIONS = ("CreateEvent", "DeleteEvent", "GetEvent", "ListEvents", "RetrieveMemoryRecords")
_KEY_ACTIONS = [
    "kms:Decrypt",
    "kms:DescribeKey",
    "kms:GenerateDataKey",
    "kms:GenerateDataKeyWithoutPlaintext",
    "kms:ReEncryptFrom",
    "kms:ReEncryptTo",
]
_NOT_IN_RESOURCE_POLICIES = {
    "IngestData": "Grant converse instead",
    SET_TTL: "Pass ttl=False, and write records without a TTL",
}


class MemoryGrants:
    """A grantee in the memory's account gets an identity policy; any other, the memory's resource policy.

    Every grant also allows GetMemory, and use of the memory's key through AgentCore.
    """

    def __init__(self, memory: MemoryBase) -> None:
        self._memory = memory

    def read(self, grantee: iam.IGrantable, *, scope: Scope) -> None:
        """Read events, and list and search records, the spec's shared ones included."""
        self._grant(grantee, scope, [*READ_EVENTS, *READ_RECORDS], shared=True)

    def converse(self, grantee: iam.IGrantable, *, scope: Scope) -> None:
        """All of `read`, and add events."""
        self._grant(grantee, scope, [*READ_EVENTS, *READ_RECORDS, "CreateEvent"], shared=True)

    def write_records(self, grantee: iam.IGrantable, *, scope: Scope, ttl: bool | None = None) -> None:
        """Create and update records.

        A short TTL is a delayed delete, so the right to set one, `ttl`, comes only if the spec has TTLs.
        """
        if ttl is None and (spec := self._memory.spec):
            ttl = any(placement.strategy.ttl_days for placement in spec.placements)
        actions = ["BatchCreateMemoryRecords", "BatchUpdateMemoryRecords"]
        self._grant(grantee, scope, [*actions, SET_TTL] if ttl else actions)

    def ingest(self, grantee: iam.IGrantable, *, scope: Scope) -> None:
        """Send content for extraction without storing an event."""
        self._grant(grantee, scope, ["IngestData"], shared=True)

    def erase(self, grantee: iam.IGrantable, *, scope: Scope) -> None:
        """Find and delete events and records. Finding them means reading them."""
        if isinstance(scope, Owner) and scope.variables:
            raise ConfigurationError(
                "IAM cannot fence erase by variables: an actor's events belong to all of their values. Grant "
                "it on the same scope without variables."
            )
        records = ["ListMemoryRecords", "DeleteMemoryRecord", "BatchDeleteMemoryRecords"]
        actions = [*READ_EVENTS, "DeleteEvent", *records, "GetMemory"]
        fence = self._fence(scope, actions, shared=False)
        self._attach(grantee, scope, actions, fence, also=erasure_notes(fence))

    def operate(self, grantee: iam.IGrantable, *, scope: Scope) -> None:
        """List actors, and list and redrive failed extractions."""
        if not isinstance(scope, Everyone):
            raise ConfigurationError(
                "IAM cannot fence operate: ListActors and ListMemoryExtractionJobs have no condition keys, "
                "and show every tenant. Use Scope.everyone(), on a role that may see them all."
            )
        self._grant(grantee, scope, ["ListActors", "ListMemoryExtractionJobs", "StartMemoryExtractionJob"])

    def _harness(self, grantee: iam.IGrantable, scope: Scope) -> None:
        if isinstance(scope, Tagged):
            raise ConfigurationError(
                "A harness takes its role with no session tags, so a tagged scope would deny everything. "
                "Use Scope.everyone(), or one harness for each tenant."
            )
        if fence := self._fence(scope, HARNESS_ACTIONS, shared=True):
            # A harness may search any namespace as a path; its retrieval settings ensure that this is safe.
            fence = replace(
                fence, shared_subtrees=[*fence.shared_subtrees, *fence.shared_exact], shared_exact=()
            )
        self._attach(grantee, scope, HARNESS_ACTIONS, fence)

    def _grant(
        self, grantee: iam.IGrantable, scope: Scope, actions: Sequence[str], shared: bool = False
    ) -> None:
        self._attach(grantee, scope, [*actions, "GetMemory"], self._fence(scope, actions, shared))

    def _fence(self, scope: Scope, actions: Sequence[str], shared: bool) -> Fence | None:
        if isinstance(scope, Everyone):
            return None
        if isinstance(scope, Owner):
            return owner_fence(scope, self._memory._declared("An actor or tenant scope"), with_shared=shared)
        if not isinstance(scope, Place):
            raise ConfigurationError(f"scope takes a Scope, such as Scope.tenant('acme'), not {scope!r}.")
        if any(action in ADD_EVENTS for action in actions):
            raise ConfigurationError(
                f"IAM cannot fence new conversations to {scope.path}: events have an actor, not a namespace. "
                "Use an actor or tenant scope."
            )
        return place_fence(scope)

    def _attach(
        self,
        grantee: iam.IGrantable,
        scope: Scope,
        actions: Sequence[str],
        fence: Fence | None,
        also: Sequence[Allow] = (),
    ) -> None:
        memory, principal = self._memory, principal_of("A grant", grantee)
        by_identity = memory._takes_identity_policy(principal)
        if not by_identity:
            _require_named(principal)
            if isinstance(scope, Tagged):
                raise ConfigurationError(
                    "A tagged scope cannot go in a resource policy: the other account sets its own "
                    "tags, so it could pick any tenant. Name the tenant or actor."
                )
        for action in _NOT_IN_RESOURCE_POLICIES.keys() & actions:
            if not by_identity or accounts_differ(principal.principal_account, memory._account):
                raise ConfigurationError(
                    f"Resource policies do not support {action}, so it cannot cross accounts. "
                    f"{_NOT_IN_RESOURCE_POLICIES[action]}, or have the caller assume a role in the "
                    "memory's account."
                )
        allows = [*(fenced(actions, fence) if fence else [Allow(actions, {})]), *also]
        (self._to_identity if by_identity else self._to_resource_policy)(principal, allows)

    def _to_identity(self, principal: iam.IPrincipal, allows: Sequence[Allow]) -> None:
        memory = self._memory
        for allow in allows:
            _allow(principal, allow.qualified, memory.memory_arn, allow.conditions)
        if key := memory.encryption_key:
            allow_key_use(principal, key, memory._region)

    def _to_resource_policy(self, principal: iam.IPrincipal, allows: Sequence[Allow]) -> None:
        memory = self._memory
        for allow in allows:
            memory._add_to_resource_policy(
                iam.PolicyStatement(
                    principals=[principal],
                    actions=allow.qualified,
                    resources=[memory.memory_arn],
                    conditions=allow.conditions or None,
                )
            )
        if key := memory.encryption_key:
            use = iam.PolicyStatement(
                principals=[principal], actions=_KEY_ACTIONS, resources=["*"], conditions=_via(memory._region)
            )
            if not key.add_to_resource_policy(use).statement_added:
                Annotations.of(memory).add_warning_v2(
                    "agentcore-memory-kit:key-policy",
                    f"This app does not own the memory's key. Its policy must allow the other account "
                    f"{', '.join(_KEY_ACTIONS)} through AgentCore, or every call from there is denied.",
                )


def allow_key_use(principal: iam.IPrincipal, key: kms.IKey, region: str) -> None:
    """AgentCore calls KMS as its own caller, so each caller needs the key, but only through the service."""
    _allow(principal, _KEY_ACTIONS, key.key_arn, _via(region))


def _via(region: str) -> Conditions:
    return {"StringEquals": {"kms:ViaService": f"bedrock-agentcore.{region}.amazonaws.com"}}


def _allow(principal: iam.IPrincipal, actions: list[str], arn: str, conditions: Conditions) -> None:
    # One call to the CDK's process, where building a statement and adding it takes four.
    iam.Grant.add_to_principal(
        grantee=principal, actions=actions, resource_arns=[arn], conditions=conditions or None
    )


def is_identity(principal: iam.IPrincipal) -> bool:
    """Whether it is a role, user or group, which can hold a policy of its own."""
    # jsii hands over an imported role as a proxy, which is no Construct.
    return isinstance(principal, Construct) or hasattr(principal, "node")


def is_known(account: str | None) -> bool:
    return account is not None and account.isdigit()


def accounts_differ(one: str | None, other: str | None) -> bool:
    return one != other and is_known(one) and is_known(other)


def _require_named(principal: iam.IPrincipal) -> None:
    members = principal.policy_fragment.principal_json
    if list(members) != ["AWS"] or any("*" in arn for arn in members["AWS"]):
        raise ConfigurationError(
            f"A memory is never shared with the public, a service or a pattern, such as {members}. "
            "Grant to a role, an iam.ArnPrincipal or an iam.AccountPrincipal."
        )
