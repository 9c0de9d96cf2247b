"""Where deploying meets moto's server. Each part is loaded by the first request that needs it."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def install(dispatcher: Any, endpoint_url: str) -> Iterator[None]:
    """Give a server's moto our CloudFormation and a Lambda without Docker. Leaving ends their processes."""
    moto_app = dispatcher.create_app
    runtime: list[object] = []

    def create_app(service: str) -> Any:
        if service in ("cloudformation", "awslambda") and not runtime:
            from agentcore_memory_local.deploy.functions import hosting

            runtime.append(cleanup.enter_context(hosting.hosted(endpoint_url)))
        if service == "cloudformation":
            from agentcore_memory_local.deploy.cloudformation.api import application

            return application
        return _empty_trail if service == "cloudtrail" else moto_app(service)

    with ExitStack() as cleanup:
        dispatcher.create_app = create_app
        yield


def _empty_trail(environ: dict[str, Any], start_response: Any) -> list[bytes]:
    """After a failed deploy, the CLI searches CloudTrail, and retries moto's error for half a minute."""
    searching = environ.get("HTTP_X_AMZ_TARGET", "").endswith(".LookupEvents")
    refusal = {"__type": "NotModelled", "message": "The local service does not model CloudTrail."}
    start_response(
        "200 OK" if searching else "400 Bad Request", [("Content-Type", "application/x-amz-json-1.1")]
    )
    return [json.dumps({"Events": []} if searching else refusal).encode()]
