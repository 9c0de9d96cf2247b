"""IAM's decision on one request. A statement that applies but is not understood is refused, never skipped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any

from agentcore_memory_local.errors import not_modelled
from agentcore_memory_local.iam.conditions import Pattern, RequestKeys, Values, holds, listed

Policy = Mapping[str, Any]

_ELEMENTS = {"Sid", "Effect", "Principal", "Action", "NotAction", "Resource", "NotResource", "Condition"}


@dataclass(frozen=True)
class Principal:
    arn: str
    """A user, a role's session, or the name of a service."""
    account: str
    policies: Sequence[Policy] = ()
    role_arn: str | None = None
    session_policies: Sequence[Policy] | None = None
    boundary: Sequence[Policy] | None = None
    keys: Values = field(default_factory=dict)
    """The condition keys that describe the principal."""


@dataclass(frozen=True)
class RequestedResource:
    arn: str
    account: str
    policy: Policy | None = None
    policy_must_allow: bool = False
    """True of a key and of a role: an identity policy alone is not enough, even in the same account."""


class Decision(Enum):
    ALLOWED = "Allowed"
    IMPLICITLY_DENIED = "ImplicitlyDenied"
    EXPLICITLY_DENIED = "ExplicitlyDenied"


class _Named(IntEnum):
    """How exactly a resource's policy names the caller."""

    NOT = 0
    ACCOUNT = 1
    ROLE = 2
    ITSELF = 3


def decide(principal: Principal, action: str, resource: RequestedResource, keys: Values) -> Decision:
    context = RequestKeys({**principal.keys, "aws:ResourceAccount": resource.account, **keys})

    def effects(policies: Iterable[Policy] | None) -> set[str]:
        if policies is None:
            return {"Allow"}
        return {s["Effect"] for policy in policies for s, _ in _applying(policy, action, resource, context)}

    own = effects(principal.policies)
    limits = [effects(principal.session_policies), effects(principal.boundary)]
    granted = (
        list(_applying(resource.policy, action, resource, context, principal)) if resource.policy else []
    )
    if "Deny" in own.union(*limits, (statement["Effect"] for statement, _ in granted)):
        return Decision.EXPLICITLY_DENIED

    named = max((how for _, how in granted), default=_Named.NOT)
    within_limits = all(limits)
    if principal.account != resource.account:
        allowed = bool(own and within_limits and named)
    elif named >= _Named.ROLE:
        allowed = named == _Named.ITSELF or within_limits
    else:
        allowed = bool(own and within_limits and (named or not resource.policy_must_allow))
    return Decision.ALLOWED if allowed else Decision.IMPLICITLY_DENIED


def _applying(
    policy: Policy,
    action: str,
    resource: RequestedResource,
    context: RequestKeys,
    principal: Principal | None = None,
) -> Iterator[tuple[Policy, _Named]]:
    variables = policy.get("Version") == "2012-10-17"
    for statement in listed(policy.get("Statement", [])):
        if not _covers_action(statement, action):
            continue
        if unknown := statement.keys() - _ELEMENTS:
            raise not_modelled(f"the policy element {min(unknown)}")
        if statement.get("Effect") not in ("Allow", "Deny"):
            raise not_modelled(f"a statement whose Effect is {statement.get('Effect')!r}")
        named = _how_named(statement.get("Principal", {}), principal) if principal else _Named.ITSELF
        if (
            named
            and _covers_resource(statement, resource.arn, context if variables else None)
            and holds(statement.get("Condition", {}), context, variables=variables)
        ):
            yield statement, named


def _covers_action(statement: Policy, action: str) -> bool:
    if ("Action" in statement) == ("NotAction" in statement):
        raise not_modelled("a statement without exactly one of Action and NotAction")
    written = listed(statement.get("Action", statement.get("NotAction")))
    return any(Pattern([(text.lower(), True)]).like(action.lower()) for text in written) == (
        "Action" in statement
    )


def _covers_resource(statement: Policy, arn: str, variables: RequestKeys | None) -> bool:
    if "Resource" not in statement and "NotResource" not in statement:
        # A trust policy names no resource.
        return "Principal" in statement
    written = listed(statement.get("Resource", statement.get("NotResource")))
    patterns = (pattern for text in written if (pattern := Pattern.resolve(text, variables)))
    # A star that ends a short ARN, such as arn:aws:s3:*, stands for the missing parts too.
    found = any(p.like_arn(arn) if p.text.count(":") >= 5 else p.like(arn) for p in patterns)
    return found == ("Resource" in statement)


def _how_named(written: str | Mapping[str, Any], principal: Principal) -> _Named:
    kinds = {"AWS": written} if isinstance(written, str) else written
    names = {name for kind in ("AWS", "Service") for name in listed(kinds.get(kind, []))}
    if names & {"*", principal.arn}:
        return _Named.ITSELF
    if principal.role_arn in names:
        return _Named.ROLE
    if principal.arn.startswith("arn:"):
        root = f"arn:{principal.arn.split(':')[1]}:iam::{principal.account}:root"
        return _Named.ACCOUNT if names & {root, principal.account} else _Named.NOT
    return _Named.NOT
