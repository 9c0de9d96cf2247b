"""botocore clients, and the one way that a request is sent. botocore is imported on first use."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from agentcore_memory import arguments
from agentcore_memory.errors import ConfigurationError, Unavailable
from agentcore_memory.service import policy, wire
from agentcore_memory.service.threads import per_process
from agentcore_memory.service.wire import DATA_PLANE, Json

if TYPE_CHECKING:
    from boto3 import Session
    from botocore.config import Config
    from botocore.credentials import Credentials

Role = tuple[str, tuple[tuple[str, str], ...]]
"""The ARN of a role to assume, and its session tags."""

_ROLES = 20_000
_STALE_AFTER_SECONDS = 60  # Gateways drop idle connections without a word.
_DATE_SLACK = timedelta(seconds=3)  # A date drops its fraction of a second, and servers reuse one briefly.

_creating = per_process(threading.RLock)  # Sessions, which callers may share, are not thread-safe.


class Clients:
    """One client for each service, made anew in each process."""

    def __init__(self, region: str | None, session: Session | None, config: Config | None) -> None:
        if session is not None and not hasattr(session, "get_credentials"):
            raise ConfigurationError(f"session takes a boto3.Session, not {type(session).__name__}.")
        self._config, self._tries = config, _attempts_in(config)
        self._session: Callable[[], Any] = per_process(lambda: session or _own_session())
        self._made: Callable[[], dict[tuple[str, str], Any]] = per_process(dict)
        self._roles = per_process(lambda: lru_cache(_ROLES)(self._assume))
        self._used_at: dict[str, float] = {}
        self._skew = timedelta(0)
        self.region = region or (session and session.region_name) or self._usual_region()

    def call(self, service: str, operation: str, target: str = "", region: str = "", **request: Any) -> Json:
        """Any AWS request, under the request policy and with our errors, which name `target`."""
        target = target or f"Region {self.region}"
        return self.attempts().run(lambda: self.send(service, operation, request, target, region))

    def now(self) -> datetime:
        """The service's time: this machine's, corrected by the `Date` of the data plane's replies."""
        return wire.now() + self._skew

    def attempts(self) -> policy.Attempts:
        """A new count of tries, for one piece of work."""
        return policy.Attempts(self._tries)

    def send(
        self, service: str, operation: str, request: Json, target: str, region: str = "", signer: Any = None
    ) -> Json:
        """One try at a request, signed with the `signer` credentials if there are any."""
        from botocore import xform_name

        from agentcore_memory.service import failures, hooks

        policy.pause()
        outer, sent_at = hooks.signer.set(signer), wire.now()
        try:
            with failures.translated(operation, target):
                reply: Json = getattr(self._connected(service, region), xform_name(operation))(**request)
        except Unavailable as error:
            if error.code == policy.STALE:  # So may all the other connections be.
                self.get(service, region).close()
            raise
        finally:
            hooks.signer.reset(outer)
        if service == DATA_PLANE:
            self._correct_clock(reply["ResponseMetadata"]["HTTPHeaders"].get("date"), sent_at)
        return reply

    def get(self, service: str, region: str = "") -> Any:
        """The botocore client. It never retries: send requests through `call`."""
        made, key = self._made(), (service, region or self.region)
        if key not in made:
            with _creating():
                if key not in made:
                    made[key] = self._create(*key)
        return made[key]

    def credentials(self, role: Role) -> Credentials:
        """The role's credentials as they are now, fetched or refreshed if need be."""
        from botocore.credentials import Credentials

        frozen: Any = self._roles()(role).get_frozen_credentials()
        return Credentials(frozen.access_key, frozen.secret_key, frozen.token)

    def close(self) -> None:
        """Close this process's idle connections. A later request opens a new one."""
        for client in list(self._made().values()):
            client.close()

    def _connected(self, service: str, region: str) -> Any:
        client, now = self.get(service, region), time.monotonic()
        if now - self._used_at.get(service, now) > _STALE_AFTER_SECONDS:
            client.close()
        self._used_at[service] = now
        return client

    def _correct_clock(self, date: str | None, sent_at: datetime) -> None:
        """A date only sets bounds on the skew. A clock within them is left alone, and keeps its precision."""
        from email.utils import mktime_tz, parsedate_tz

        if not (parts := parsedate_tz(date)):
            return
        stamped = wire.read_time(mktime_tz(parts))
        least, most = stamped - wire.now(), stamped + _DATE_SLACK - sent_at
        if not least <= self._skew <= most:
            self._skew = least

    def _create(self, service: str, region: str) -> Any:
        from botocore.config import Config

        from agentcore_memory.service import hooks

        config = Config(
            max_pool_connections=256,
            tcp_keepalive=True,
            s3={"us_east_1_regional_endpoint": "regional"},  # The global one needs what `loader` skips.
            connect_timeout=5,
            read_timeout=20,
        )
        config = config.merge(self._config) if self._config else config
        config = config.merge(Config(retries={"mode": "standard", "total_max_attempts": 1}))
        create = getattr(self._session(), "create_client", None) or self._session().client
        client = create(service, region_name=region, config=config)
        if service == DATA_PLANE:
            hooks.attach(client)
        return client

    def _usual_region(self) -> str:
        # botocore alone ignores AWS_REGION, which every other AWS SDK and the CDK put first.
        region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        if not region and not hasattr(self._session(), "region_name"):
            from agentcore_memory.service.failures import translated

            with translated("Reading the AWS settings", "this process"):
                region = self._session().get_config_variable("region")
        if not region:
            raise ConfigurationError("No AWS Region is set. Name the memory by its ARN, or set AWS_REGION.")
        return region

    def _assume(self, role: Role) -> Credentials:
        from botocore.credentials import DeferredRefreshableCredentials

        arn, tags = role
        request: Json = {"RoleArn": arn, "RoleSessionName": "agentcore-memory"}
        if tags:
            request["Tags"] = [{"Key": key, "Value": value} for key, value in tags]

        def fetch() -> dict[str, str]:
            granted = self.call("sts", "AssumeRole", arn, **request)["Credentials"]
            return {
                "access_key": granted["AccessKeyId"],
                "secret_key": granted["SecretAccessKey"],
                "token": granted["SessionToken"],
                "expiry_time": granted["Expiration"].isoformat(),
            }

        return DeferredRefreshableCredentials(fetch, "assume-role")


def _own_session() -> Any:
    from agentcore_memory.service.loader import lean_session

    return lean_session()


def _attempts_in(config: Config | None) -> int:
    if config is None:
        return policy.ATTEMPTS
    from botocore.config import Config

    retries = vars(arguments.expect(config, Config, "config", "botocore's Config"))["retries"] or {}
    return int(retries.get("total_max_attempts") or retries.get("max_attempts", policy.ATTEMPTS - 1) + 1)
