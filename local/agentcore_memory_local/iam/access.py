"""What a caller needs for each operation: actions, condition keys, and the use of the memory's key."""

from collections.abc import Iterator, Mapping, Sequence

from agentcore_memory_local import wire
from agentcore_memory_local.errors import ApiError, denied
from agentcore_memory_local.iam.conditions import Values
from agentcore_memory_local.iam.evaluator import Principal, RequestedResource
from agentcore_memory_local.iam.execution_role import SERVICE
from agentcore_memory_local.iam.gate import require
from agentcore_memory_local.iam.kms import require_key
from agentcore_memory_local.iam.principals import document, tag_keys
from agentcore_memory_local.state.memory import StoredMemory
from agentcore_memory_local.state.regional import RegionalMemories
from agentcore_memory_local.wire import Json, present

_PREFIX = "bedrock-agentcore:"
_EXPIRY_ACTION = f"{_PREFIX}UpdateMemoryRecordExpirySpecification"
# The least that works is not published. This is the least that is known to.
_KEY_USE = (
    "Decrypt",
    "DescribeKey",
    "GenerateDataKey",
    "GenerateDataKeyWithoutPlaintext",
    "ReEncryptFrom",
    "ReEncryptTo",
)


def authorize_in_account(caller: Principal, operation: str, params: Json, regional: RegionalMemories) -> None:
    keys = _tag_request_keys(params) | present(**{f"{_PREFIX}KmsKeyArn": params.get("encryptionKeyArn")})
    require(caller, _PREFIX + operation, RequestedResource("*", regional.account), regional.region, keys)
    if operation == "CreateMemory":
        unborn = RequestedResource(regional.arn(f"{params['name']}-XXXXXXXXXX"), regional.account)
        _authorize_settings(caller, params, unborn, regional.region, {})
        _authorize_key(caller, ("CreateGrant", *_KEY_USE), params, regional.account, regional.region)


def authorize_on_memory(
    caller: Principal, operation: str, params: Json, region: str, arn: str, memory: StoredMemory | None
) -> None:
    """IAM is asked even if there is no such memory, so that a stranger cannot learn which ones exist."""
    resource = RequestedResource(
        arn, arn.split(":")[4], document(memory.policy) if memory and memory.policy else None
    )
    tags = tag_keys("aws:ResourceTag", memory.tags if memory else {})
    for values in _service_values(operation, params, memory):
        keys = {_PREFIX + name: value for name, value in values.items()}
        require(caller, _PREFIX + operation, resource, region, tags | keys | _tag_request_keys(params))
    _authorize_settings(caller, params, resource, region, tags)
    if memory and wire.on_data_plane(operation):
        _authorize_key(caller, _KEY_USE, memory.settings, memory.account, region)
    elif memory and operation == "GetMemory" and params.get("view") != "without_decryption":
        _authorize_key(caller, ["Decrypt"], memory.settings, memory.account, region)


def _service_values(operation: str, params: Json, memory: StoredMemory | None) -> list[dict[str, str]]:
    """The service's condition keys, as sent. A batch must be allowed for each of its namespaces."""
    if operation.startswith("Batch"):
        claims = dict.fromkeys(map(_namespaces, params["records"] or [{}]))
        return [present(namespace=target, sourceNamespace=source) for target, source in claims]
    if operation == "StartMemoryExtractionJob":
        job = memory.failed_jobs.get(params["extractionJob"]["jobId"]) if memory else None
        return [job.owners if job else {}]
    variables = params.get("extractionConfig", {}).get("namespaceVariables", {})
    sent = {name: params.get(name) for name in ("actorId", "sessionId", "namespace", "namespacePath")}
    strategy_id = params.get("searchCriteria", params).get("memoryStrategyId")
    return [present(**sent, strategyId=strategy_id) | tag_keys("namespaceVariable", variables)]


def _namespaces(record: Json) -> tuple[str | None, str | None]:
    target = next(iter(record.get("namespaces", ())), record.get("namespace"))
    return target, next(iter(record.get("sourceNamespaces", ())), None)


def _tag_request_keys(params: Json) -> dict[str, str | Sequence[str]]:
    names = [*params.get("tags", ()), *params.get("tagKeys", ())]
    return {**tag_keys("aws:RequestTag", params.get("tags", {})), **({"aws:TagKeys": names} if names else {})}


def _authorize_settings(
    caller: Principal, params: Json, memory: RequestedResource, region: str, tags: Values
) -> None:
    if "recordExpirySpecification" in (*params, *_member_names(params.get("memoryStrategies"))):
        require(caller, _EXPIRY_ACTION, memory, region, tags)
    if role := params.get("memoryExecutionRoleArn"):
        passed = {"iam:PassedToService": SERVICE, "iam:AssociatedResourceArn": memory.arn}
        require(caller, "iam:PassRole", RequestedResource(role, role.split(":")[4]), region, passed)


def _member_names(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _member_names(item)


def _authorize_key(
    caller: Principal, actions: Sequence[str], settings: Json, account: str, region: str
) -> None:
    if "encryptionKeyArn" not in settings:
        return
    try:
        require_key(caller, actions, settings["encryptionKeyArn"], wire.DATA_PLANE, account, region, {})
    except ApiError as error:
        if error.code != "AccessDeniedException":
            raise
        raise denied(f"Unable to perform KMS operations. {error}") from error
