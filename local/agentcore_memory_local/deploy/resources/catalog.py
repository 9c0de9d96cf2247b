"""Which provider serves which resource type."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from agentcore_memory_local.deploy.resources import (
    agentcore,
    functions,
    iam,
    log_delivery,
    messaging,
    storage,
)
from agentcore_memory_local.deploy.resources.base import Provider, Refused
from agentcore_memory_local.deploy.resources.recorded import RECORDED_TYPES, Recorded

PROVIDERS: dict[str, Provider] = {
    provider.type: provider()
    for provider in (
        *(agentcore.MemoryProvider, agentcore.ResourcePolicy, agentcore.Harness),
        *(iam.Role, iam.User, iam.Group, iam.InlinePolicy, iam.ManagedPolicy),
        *(messaging.Stream, messaging.Queue, messaging.Topic, messaging.Subscription),
        *(functions.Function, functions.Layer, functions.FunctionVersion, functions.FunctionAlias),
        functions.EventSourceMapping,
        *(log_delivery.DeliverySource, log_delivery.DeliveryDestination, log_delivery.Delivery),
        *(storage.Bucket, storage.AutoDeleteObjects, storage.Table, storage.GlobalTable, storage.LogGroup),
        *(storage.Key, storage.KeyAlias, storage.Parameter, storage.Secret),
    )
}


def provider_for(kind: str) -> Provider:
    return PROVIDERS.get(kind) or Recorded()


def is_recorded(kind: str) -> bool:
    return kind not in PROVIDERS and any(fnmatchcase(kind, pattern) for pattern in RECORDED_TYPES)


def check_types(definitions: Mapping[str, Any]) -> None:
    unknown = [
        f"{definition['Type']} ({logical_id})"
        for logical_id, definition in definitions.items()
        if definition["Type"] not in PROVIDERS and not is_recorded(definition["Type"])
    ]
    if unknown:
        raise Refused(
            f"The local service cannot deploy {', '.join(unknown)}. Move such resources to a stack of their "
            "own, and name the others with `acmem local run --deploy --stack NAME`."
        )
