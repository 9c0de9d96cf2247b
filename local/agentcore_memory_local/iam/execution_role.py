"""The role in which the service delivers, and calls a strategy's own model."""

import logging
import re
from collections.abc import Sequence

from agentcore_memory_local.errors import ApiError, denied
from agentcore_memory_local.iam import principals
from agentcore_memory_local.iam.evaluator import Principal, RequestedResource
from agentcore_memory_local.iam.gate import require
from agentcore_memory_local.state.memory import StoredMemory

SERVICE = "bedrock-agentcore.amazonaws.com"

_INFERENCE_PROFILE = re.compile(r"(global|us|us-gov|eu|apac|au|ca|jp)\.(.+\..+)")


_log = logging.getLogger(__name__)


def assume(memory: StoredMemory, source_arn: str | None = None) -> Principal:
    arn = memory.settings.get("memoryExecutionRoleArn")
    role = principals.find_role(arn or "")
    if role is None:
        raise denied(
            f"The execution role {arn} does not exist" if arn else "The memory has no execution role"
        )
    keys = {"aws:PrincipalIsAWSService": "true", "aws:PrincipalServiceName": SERVICE}
    trust = RequestedResource(
        role.arn, role.account_id, principals.document(role.assume_role_policy_document), True
    )
    source = {"aws:SourceAccount": memory.account, "aws:SourceArn": source_arn or memory.arn}
    require(Principal(SERVICE, role.account_id, keys=keys), "sts:AssumeRole", trust, memory.region, source)
    return principals.role_principal(role, "BedrockAgentCore", {})


def warn_of_unproven_trust(memory: StoredMemory) -> None:
    """AWS tries the role when it creates a memory, and it is not known to have the memory's id by then."""
    try:
        assume(memory, source_arn=memory.arn.rpartition("-")[0])
    except ApiError:
        _log.warning(
            "The execution role of %s trusts only an aws:SourceArn that ends in a generated id, which is not "
            "known to deploy on AWS. Trust memory/%s* instead.",
            memory.id,
            memory.settings["name"],
        )


def may_invoke(memory: StoredMemory, model_ids: Sequence[str]) -> bool:
    try:
        for model_id in model_ids:
            arns = _model_arns(memory, model_id)
            keys = {"bedrock:InferenceProfileArn": arns[0]} if len(arns) > 1 else {}
            for arn in arns:
                model = RequestedResource(arn, memory.account)
                require(assume(memory), "bedrock:InvokeModel", model, memory.region, keys)
    except ApiError as error:
        if error.code != "AccessDeniedException":
            raise
        return False
    return True


def _model_arns(memory: StoredMemory, model_id: str) -> list[str]:
    """A call through an inference profile needs the model behind it too."""
    prefix = f"arn:{memory.arn.split(':')[1]}:bedrock:{memory.region}:"
    if model_id.startswith("arn:"):
        return [model_id]
    if profile := _INFERENCE_PROFILE.fullmatch(model_id):
        return [
            f"{prefix}{memory.account}:inference-profile/{model_id}",
            f"{prefix}:foundation-model/{profile[2]}",
        ]
    return [f"{prefix}:foundation-model/{model_id}"]
