"""Each running server hosts its own functions. Without one, moto's Lambda is left as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from moto.awslambda.models import LambdaFunction

from agentcore_memory_local import running
from agentcore_memory_local.deploy.functions import sources
from agentcore_memory_local.deploy.functions.runtime import Runtime
from agentcore_memory_local.state.world import World

_runtimes: dict[World, Runtime] = {}
_invoke_in_docker = LambdaFunction._invoke_lambda  # noqa: SLF001


@contextmanager
def hosted(endpoint_url: str) -> Iterator[None]:
    world = running.current()
    _runtimes[world] = runtime = Runtime(endpoint_url)
    LambdaFunction._invoke_lambda = _invoke  # type: ignore[method-assign, assignment]  # noqa: SLF001
    try:
        yield
    finally:
        pollers = sources.disconnect_all(world)
        runtime.stop()
        for poller in pollers:
            poller.join()
        del _runtimes[world]
        if not _runtimes:
            LambdaFunction._invoke_lambda = _invoke_in_docker  # type: ignore[method-assign]  # noqa: SLF001


def _invoke(function: LambdaFunction, event: Any = None) -> tuple[str, bool, str]:
    runtime = _runtimes.get(running.current())
    # For a request without a payload, moto passes the text of an empty object.
    return (
        runtime.invoke(function, {} if event == "{}" else event)
        if runtime
        else _invoke_in_docker(function, event)
    )
