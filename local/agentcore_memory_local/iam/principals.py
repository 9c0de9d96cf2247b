"""Who holds an access key, and their policies, read from moto's IAM and STS at each request."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from moto.core.models import DEFAULT_ACCOUNT_ID
from moto.core.utils import utcnow
from moto.iam.models import IAMBackend, Role, User, get_account_id_from, iam_backends
from moto.sts.models import AssumedRole, sts_backends
from moto.utilities.utils import get_partition

from agentcore_memory.errors import ConfigurationError
from agentcore_memory_local.errors import ApiError, not_modelled
from agentcore_memory_local.iam.evaluator import Policy, Principal

_EVERYTHING = {"Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
_ROLE_ARN = re.compile(r"arn:([\w-]+):iam::(\d{12}):role/.+")
_SESSION_SECONDS = 12 * 3600


@dataclass(frozen=True)
class SessionDetails:
    """What moto forgets about a role's session."""

    tags: Mapping[str, str] = field(default_factory=dict)
    transitive_keys: Sequence[str] = ()
    policy_arns: Sequence[str] = ()
    source_identity: str | None = None


details: WeakKeyDictionary[AssumedRole, SessionDetails] = WeakKeyDictionary()


def identify(access_key: str, region: str) -> Principal:
    """A key that is neither a session's nor a user's is an administrator's."""
    account, partition = get_account_id_from(access_key), get_partition(region)
    if session := session_of(access_key, region):
        if session.expiration < utcnow():
            raise ApiError("ExpiredTokenException", "The security token has expired.", status=403)
        return _session_principal(session)
    if user := iam_backends[account][partition].get_user_from_access_key_id(access_key):
        return _user_principal(user, iam_backends[account][partition])
    arn = f"arn:{partition}:iam::{account}:user/moto"
    return Principal(
        arn, account, [_EVERYTHING], keys=_keys(arn, "User", access_key, {}) | {"aws:username": "moto"}
    )


def session_of(access_key: str, region: str) -> AssumedRole | None:
    sts = sts_backends[get_account_id_from(access_key)][get_partition(region)]
    return sts.get_assumed_role_from_access_key(access_key)


def find_role(arn: str) -> Role | None:
    parts = _ROLE_ARN.fullmatch(arn)
    if not parts or parts[1] not in iam_backends[parts[2]]:
        return None
    return next(
        (role for role in list(iam_backends[parts[2]][parts[1]].roles.values()) if role.arn == arn), None
    )


def role_principal(role: Role, session_name: str, session_tags: Mapping[str, str]) -> Principal:
    iam, boundary = iam_backends[role.account_id][role.partition], role.permissions_boundary_arn
    return Principal(
        f"arn:{role.partition}:sts::{role.account_id}:assumed-role/{role.name}/{session_name}",
        role.account_id,
        _policies_of(role),
        role_arn=role.arn,
        boundary=_managed(iam, [boundary]) if boundary else None,
        keys=_keys(
            role.arn, "AssumedRole", f"{role.id}:{session_name}", {**tag_map(role.tags), **session_tags}
        ),
    )


def role_credentials(arn: str, region: str, tags: Mapping[str, str], policy: str | None) -> dict[str, str]:
    role = find_role(arn)
    if role is None:
        raise ConfigurationError(f"The local service has no role {arn}. Create it with its IAM first.")
    sts = sts_backends[role.account_id][role.partition]
    session = sts.assume_role(region, "local", arn, policy or "", _SESSION_SECONDS, "")
    details[session] = SessionDetails(tags)
    return _credentials(session.access_key_id) | {"aws_session_token": session.session_token}


def administrator_credentials(account: str, region: str) -> dict[str, str]:
    if not re.fullmatch(r"\d{12}", account):
        raise ConfigurationError(f"An account id is twelve digits, not {account!r}.")
    if account == DEFAULT_ACCOUNT_ID:
        return _credentials("testing")
    return _credentials(iam_backends[account][get_partition(region)].create_temp_access_key().access_key_id)


def document(policy: str | bytes | Policy) -> Policy:
    """moto keeps a policy as text or, when it came from a template, as it was written there."""
    try:
        return json.loads(policy) if isinstance(policy, str | bytes) else policy
    except ValueError as error:
        raise not_modelled("a policy that is not JSON") from error


def tag_map(tags: Iterable[Mapping[str, str]] | Mapping[str, Any] | None) -> dict[str, str]:
    entries = tags.values() if isinstance(tags, Mapping) else tags or ()
    return {entry["Key"]: entry["Value"] for entry in entries}


def tag_keys(prefix: str, tags: Mapping[str, str]) -> dict[str, str]:
    return {f"{prefix}/{key}": value for key, value in tags.items()}


def _credentials(access_key: str) -> dict[str, str]:
    return {"aws_access_key_id": access_key, "aws_secret_access_key": "testing"}


def _keys(arn: str, kind: str, user_id: str, tags: Mapping[str, str]) -> dict[str, str]:
    return {
        "aws:PrincipalArn": arn,
        "aws:PrincipalAccount": arn.split(":")[4],
        "aws:PrincipalType": kind,
        "aws:PrincipalIsAWSService": "false",
        "aws:userid": user_id,
        **tag_keys("aws:PrincipalTag", tags),
    }


def _session_principal(session: AssumedRole) -> Principal:
    role, extra = find_role(session.role_arn), details.get(session, SessionDetails())
    if role is None:
        return Principal(session.arn, session.account_id)
    principal = role_principal(role, session.session_name, extra.tags)
    limits = _managed(iam_backends[role.account_id][role.partition], extra.policy_arns)
    limits += [document(session.policy)] if session.policy else []
    source = {"aws:SourceIdentity": extra.source_identity} if extra.source_identity else {}
    return replace(principal, session_policies=limits or None, keys={**principal.keys, **source})


def _user_principal(user: User, iam: IAMBackend) -> Principal:
    policies = [p for holder in (user, *iam.get_groups_for_user(user.name)) for p in _policies_of(holder)]
    keys = _keys(user.arn, "User", user.id, tag_map(iam.list_user_tags(user.name)))
    return Principal(user.arn, user.account_id, policies, keys=keys | {"aws:username": user.name})


def _policies_of(holder: Any) -> list[Policy]:
    managed = map(_default_version, list(holder.managed_policies.values()))
    return [*map(document, list(holder.policies.values())), *managed]


def _managed(iam: IAMBackend, arns: Iterable[str]) -> list[Policy]:
    try:
        return [_default_version(iam.managed_policies[arn]) for arn in arns]
    except KeyError as error:
        raise not_modelled(f"the policy {error.args[0]}, which moto's IAM does not hold") from error


def _default_version(policy: Any) -> Policy:
    return document(next(version.document for version in policy.versions if version.is_default))
