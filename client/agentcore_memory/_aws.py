"""botocore clients: one per service, made on first use. botocore is imported no sooner."""

from __future__ import annotations

import json
import os
import threading
from contextvars import ContextVar
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from agentcore_memory import _wire
from agentcore_memory._threads import WORKERS
from agentcore_memory.errors import ConfigurationError

if TYPE_CHECKING:
    from boto3 import Session
    from botocore.config import Config
    from botocore.credentials import Credentials

DATA_PLANE = "bedrock-agentcore"
CONTROL_PLANE = "bedrock-agentcore-control"
UNSURE = "EarlierAttemptUnanswered"

signer: ContextVar[Credentials | None] = ContextVar("signer", default=None)
"""Signs data-plane requests in place of the session's credentials, so that all roles share one pool."""

_creating = threading.RLock()  # Sessions, which callers may share, are not thread-safe. Clients are.


class Clients:
    def __init__(self, region: str | None, session: Session | None, config: Config | None) -> None:
        if session is not None and not hasattr(session, "get_credentials"):
            raise ConfigurationError(f"session takes a boto3.Session, not {type(session).__name__}.")
        self._session: Any = session
        self._config = config
        self._made: dict[tuple[str, str, bool], Any] = {}
        self.assumed = lru_cache(1024)(self._assumed)
        self.region = region or self._usual_region()

    def get(self, service: str, *, region: str | None = None, hasty: bool = False) -> Any:
        """A hasty client tries once and gives up early: for requests that a caller can do without."""
        key = service, region or self.region, hasty
        if key not in self._made:
            with _creating:
                if key not in self._made:
                    self._made[key] = self._create(*key)
        return self._made[key]

    def _create(self, service: str, region: str, hasty: bool) -> Any:
        from botocore.config import Config

        config = Config(
            max_pool_connections=WORKERS,
            tcp_keepalive=True,
            s3={"us_east_1_regional_endpoint": "regional"},  # The global one needs what `_loader` skips.
            connect_timeout=5,
            read_timeout=20,
            retries={"mode": "standard", "total_max_attempts": 5},
        )
        if self._config:
            config = config.merge(_wire.expect(self._config, Config, "config", "botocore's Config"))
        if hasty:
            config = config.merge(
                Config(connect_timeout=2, read_timeout=2, retries={"total_max_attempts": 1})
            )
        session = self._botocore_session()
        create = getattr(session, "create_client", None) or session.client
        client = create(service, region_name=region, config=config)
        if service == DATA_PLANE:
            client.meta.events.register("before-parse", _keep_json)
            client.meta.events.register("before-sign", _sign_as_role)
            client.meta.events.register("response-received", _note_doubt)
        return client

    def _botocore_session(self) -> Any:
        if self._session is None:
            from agentcore_memory._loader import lean_session

            self._session = lean_session()
        return self._session

    def _usual_region(self) -> str:
        # botocore alone ignores AWS_REGION, which every other AWS SDK and the CDK put first.
        region = (self._session and self._session.region_name) or os.environ.get("AWS_REGION")
        region = region or os.environ.get("AWS_DEFAULT_REGION")
        if not region and self._session is None:
            from agentcore_memory._failures import translated

            with translated("Reading the AWS settings", "this process"):
                region = self._botocore_session().get_config_variable("region")
        if not region:
            raise ConfigurationError("No AWS Region is set. Name the memory by its ARN, or set AWS_REGION.")
        return str(region)

    def _assumed(self, role_arn: str, tags: tuple[tuple[str, str], ...]) -> Credentials:
        from botocore.credentials import DeferredRefreshableCredentials

        from agentcore_memory._failures import translated

        def fetch() -> dict[str, str]:
            with translated("AssumeRole", role_arn):
                granted = self.get("sts").assume_role(
                    RoleArn=role_arn,
                    RoleSessionName="agentcore-memory",
                    **({"Tags": [{"Key": key, "Value": value} for key, value in tags]} if tags else {}),
                )["Credentials"]
            return {
                "access_key": granted["AccessKeyId"],
                "secret_key": granted["SecretAccessKey"],
                "token": granted["SessionToken"],
                "expiry_time": granted["Expiration"].isoformat(),
            }

        return DeferredRefreshableCredentials(fetch, "assume-role")


def _keep_json(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: Any) -> None:
    """Hand back a successful reply as plain JSON: botocore's walk over it is most of a call's CPU time."""
    if response_dict["status_code"] < 300:
        customized_response_dict.update(json.loads(response_dict["body"]))
        response_dict["body"] = b""


def _note_doubt(context: dict[str, Any], response_dict: Any, parsed_response: Any, **_: Any) -> None:
    """Mark a reply if an attempt before it may have been carried out. A throttled one was not."""
    if response_dict is None or response_dict["status_code"] >= 500:
        context[UNSURE] = True
    elif UNSURE in context:
        parsed_response["ResponseMetadata"][UNSURE] = True


def _sign_as_role(request: Any, **_: Any) -> None:
    if (credentials := signer.get()) is not None:
        request.context.setdefault("signing", {})["request_credentials"] = credentials
