"""Customer keys, which a service uses in the name of whoever called it."""

from collections.abc import Iterable

from moto.kms.models import kms_backends

from agentcore_memory_local.errors import denied
from agentcore_memory_local.iam.conditions import Values
from agentcore_memory_local.iam.evaluator import Principal, RequestedResource
from agentcore_memory_local.iam.gate import require
from agentcore_memory_local.iam.principals import document, tag_keys


def require_key(
    principal: Principal,
    actions: Iterable[str],
    key_id: str,
    via: str,
    account: str,
    region: str,
    keys: Values,
) -> None:
    """`key_id` is an id, an alias or an ARN. `via` is the service that calls KMS."""
    if "alias/aws/" in key_id:
        return
    if key_id.startswith("arn:"):
        region, account = key_id.split(":")[3:5]
    try:
        backend = kms_backends[account][region]
        key = backend.describe_key(key_id)
    except (KeyError, AttributeError, TypeError) as error:
        raise denied(f"Key {key_id} does not exist") from error
    if key.key_state != "Enabled":
        raise denied(f"Key {key.arn} is {key.key_state}")
    tags = {tag["TagKey"]: tag["TagValue"] for tag in backend.list_resource_tags(key.id)["Tags"]}
    context = {
        "kms:ViaService": f"{via}.{region}.amazonaws.com",
        "kms:CallerAccount": principal.account,
        "aws:ViaAWSService": "true",
        **tag_keys("aws:ResourceTag", tags),
        **keys,
    }
    resource = RequestedResource(key.arn, account, document(key.policy), policy_must_allow=True)
    for action in actions:
        grant = {"kms:GrantIsForAWSResource": "true"} if action == "CreateGrant" else {}
        require(principal, f"kms:{action}", resource, region, {**context, **grant})
