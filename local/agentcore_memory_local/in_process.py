"""Where the service meets moto and botocore inside this process. These are internals, so moto is pinned."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, cast
from urllib.parse import urlsplit

from botocore.awsrequest import AWSPreparedRequest, AWSResponse
from botocore.endpoint import Endpoint
from botocore.exceptions import ConnectionClosedError
from moto.bedrockagentcore import urls as data_urls
from moto.bedrockagentcorecontrol import urls as control_urls
from moto.core.base_backend import AccountSpecificBackend, BackendDict
from moto.core.botocore_stubber import MockRawResponse
from moto.core.custom_responses_mock import reset_responses_mock
from moto.core.model_instances import reset_model_data
from moto.core.models import MockAWS, botocore_stubber, responses_mock
from moto.sts import urls as sts_urls

from agentcore_memory_local import bedrock, kinesis, running, sessions, wire
from agentcore_memory_local.backend import api
from agentcore_memory_local.errors import ConnectionLost, not_modelled
from agentcore_memory_local.iam.sts import CheckingTokenResponse
from agentcore_memory_local.state.world import World
from agentcore_memory_local.wire import Reply

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")

_intercepting: list[World] = []


@contextmanager
def registered(world: World) -> Iterator[None]:
    """moto's state is one per process, so it is emptied only when nothing else is using it."""
    _extend_moto()
    running.worlds.append(world)
    try:
        yield
    finally:
        running.worlds.remove(world)
        if not running.worlds and not MockAWS._nested_count:  # noqa: SLF001
            BackendDict.reset()
            reset_model_data()


@contextmanager
def intercepting(world: World) -> Iterator[None]:
    """Every botocore client of this process reaches `world`, unless it is aimed at a loopback server."""
    mock = MockAWS()
    mock.start(reset=running.worlds == [world])
    _intercepting.append(world)
    try:
        yield
    finally:
        _intercepting.remove(world)
        mock.stop(remove_data=False)
        if not MockAWS._nested_count:  # noqa: SLF001
            reset_responses_mock(responses_mock)


def respond(world: World, request: AWSPreparedRequest) -> AWSResponse:
    """Answers a botocore request without a socket."""
    body = request.body.encode() if isinstance(request.body, str) else request.body
    authorization = request.headers.get("Authorization", "")
    authorization = authorization.decode() if isinstance(authorization, bytes) else authorization
    reply: tuple[int, Any, Any] | None = None
    with running.serving(world):
        if body is None or isinstance(body, bytes):
            reply = _memory_reply(world, request.method, request.url, authorization, body or b"")
        reply = reply or botocore_stubber.process_request(request)
    status, headers, content = reply or wire.failure(
        not_modelled(f"the endpoint {urlsplit(request.url).netloc}")
    )
    return AWSResponse(request.url, status, cast(Any, headers), MockRawResponse(content))


def _memory_reply(world: World, method: str, url: str, authorization: str, body: bytes) -> Reply | None:
    request = wire.recognise(method, url, authorization, body)
    try:
        return api.handle(world, request) if request else None
    except ConnectionLost:
        raise ConnectionClosedError(endpoint_url=url) from None


@cache
def _extend_moto() -> None:
    """The hooks change no answer while no local service runs, so they can stay."""
    # moto lists regions with a session of its own, which fails if AWS_PROFILE names no profile.
    AccountSpecificBackend.get_session = staticmethod(sessions.for_metadata)  # type: ignore[assignment]
    for paths in (data_urls.url_paths, control_urls.url_paths):
        paths.update({path: _memory_first(dispatch) for path, dispatch in paths.items()})
    bedrock.extend_moto()
    sts_urls.url_paths.update(dict.fromkeys(sts_urls.url_paths, CheckingTokenResponse.dispatch))
    kinesis.extend_moto()

    # moto reaches only the clients of sessions that were made after it was imported. One made earlier, such
    # as an app's module-level client, would go on to AWS with the developer's credentials.
    send_over_network = Endpoint._send  # type: ignore[attr-defined]  # noqa: SLF001

    def send(endpoint: Endpoint, request: AWSPreparedRequest) -> Any:
        if _intercepting and urlsplit(request.url).hostname not in LOOPBACK_HOSTS:
            return respond(_intercepting[-1], request)
        return send_over_network(endpoint, request)

    Endpoint._send = send  # type: ignore[attr-defined]  # noqa: SLF001


def _memory_first(moto_dispatch: Callable[..., Any]) -> Callable[..., Any]:
    def agentcore(request: Any, url: str, headers: Any) -> Any:
        reply = None
        if running.worlds:
            world = _intercepting[-1] if _intercepting else running.current()
            authorization = request.headers.get("Authorization", "")
            reply = _memory_reply(world, request.method, url, authorization, request.get_data())
        return reply or moto_dispatch(request, url, headers)

    return agentcore
