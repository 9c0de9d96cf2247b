"""AssumeRole as AWS has it: the trust policy is asked, and session tags are kept."""

from html import escape
from typing import Any, cast

from moto.sts.models import AssumedRole
from moto.sts.responses import TokenResponse

from agentcore_memory_local import running
from agentcore_memory_local.errors import ApiError, denied
from agentcore_memory_local.iam import principals
from agentcore_memory_local.iam.evaluator import Principal, RequestedResource
from agentcore_memory_local.iam.gate import require
from agentcore_memory_local.iam.principals import SessionDetails, tag_keys, tag_map
from agentcore_memory_local.state.world import LoggedRequest
from agentcore_memory_local.wire import Json, present

_CHAINED_SESSION_SECONDS = _DEFAULT_SESSION_SECONDS = 3600


class CheckingTokenResponse(TokenResponse):
    def assume_role(self) -> Any:
        if not running.worlds:
            return super().assume_role()
        world, params = running.current(), dict(self.params)
        entry = LoggedRequest("AssumeRole", params, "", world.clock.now())
        world.log.append(entry)
        try:
            caller = principals.identify(self.access_key, self.region)
            entry.caller = caller.arn
            _authorize(caller, params, self.region)
        except ApiError as error:
            entry.error = {"AccessDeniedException": "AccessDenied"}.get(error.code, error.code)
            return _refusal(entry.error, error)
        result = super().assume_role()
        session = cast(dict[str, AssumedRole], result.result)["Credentials"]
        principals.details[session] = _details(params, principals.session_of(self.access_key, self.region))
        return result


def _authorize(caller: Principal, params: Json, region: str) -> None:
    role = principals.find_role(params["RoleArn"])
    if role is None:
        raise denied(f"User: {caller.arn} cannot assume {params['RoleArn']}, which does not exist")
    tags = tag_map(params.get("Tags"))
    keys = tag_keys("aws:RequestTag", tags) | tag_keys("aws:ResourceTag", tag_map(role.tags))
    keys |= present(
        **{
            f"sts:{name}": params.get(name) or None
            for name in ("RoleSessionName", "ExternalId", "SourceIdentity", "TransitiveTagKeys")
        }
    )
    trust = RequestedResource(
        role.arn, role.account_id, principals.document(role.assume_role_policy_document), True
    )
    needed = {
        "sts:AssumeRole": True,
        "sts:TagSession": tags,
        "sts:SetSourceIdentity": params.get("SourceIdentity"),
    }
    for action in filter(needed.get, needed):
        require(caller, action, trust, region, keys | present(**{"aws:TagKeys": list(tags) or None}))
    longest = (
        _CHAINED_SESSION_SECONDS
        if caller.role_arn
        else int(role.max_session_duration or _DEFAULT_SESSION_SECONDS)
    )
    if params.get("DurationSeconds", 0) > longest:
        raise ApiError(
            "ValidationError", f"DurationSeconds exceeds this session's limit of {longest}.", status=400
        )


def _details(params: Json, parent: AssumedRole | None) -> SessionDetails:
    inherited = principals.details.get(parent, SessionDetails()) if parent else SessionDetails()
    carried = {key: value for key, value in inherited.tags.items() if key in inherited.transitive_keys}
    return SessionDetails(
        tags=tag_map(params.get("Tags")) | carried,
        transitive_keys=[*carried, *params.get("TransitiveTagKeys", ())],
        policy_arns=[policy["arn"] for policy in params.get("PolicyArns", ())],
        source_identity=inherited.source_identity or params.get("SourceIdentity"),
    )


def _refusal(code: str, error: ApiError) -> tuple[str, dict[str, object]]:
    # STS's model lacks these errors, so moto would warn about each and send it with status 400.
    members = f"<Type>Sender</Type><Code>{code}</Code><Message>{escape(str(error))}</Message>"
    return f"<ErrorResponse><Error>{members}</Error></ErrorResponse>", {"status": error.status or 403}
