"""boto3 sessions that reach one local service and nothing else, whatever the user's AWS settings are."""

import os
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import boto3
import botocore.loaders
import botocore.session
from botocore.config import Config
from botocore.handlers import BUILTIN_HANDLERS

_NO_USER_SETTINGS = {
    "profile": (None, None, None, None),
    "config_file": (None, None, os.devnull, None),
    "credentials_file": (None, None, os.devnull, None),
    "ignore_configured_endpoint_urls": (None, None, True, None),
    "use_fips_endpoint": (None, None, False, None),
    "use_dualstack_endpoint": (None, None, False, None),
    # The mode `auto` asks the instance metadata service where it runs.
    "defaults_mode": (None, None, "legacy", None),
}


class _LocalBotoSession(botocore.session.Session):
    def __init__(self, endpoint_url: str | None) -> None:
        super().__init__(session_vars=_NO_USER_SETTINGS)
        self._endpoint_url = endpoint_url
        self.register_component("data_loader", _shared_loader())
        # botocore runs every `before-send` handler, so moto's would carry out each request a second time.
        for event, handler, *_ in BUILTIN_HANDLERS:
            if event == "before-send" and type(handler).__module__.startswith("moto."):
                self.unregister(event, handler)

    def create_client(self, *args: Any, **kwargs: Any) -> Any:
        if self._endpoint_url:
            direct = Config(proxies={})
            config = kwargs.get("config") or self.get_default_client_config()
            kwargs.update(endpoint_url=self._endpoint_url, config=config.merge(direct) if config else direct)
        return super().create_client(*args, **kwargs)


def over_http(endpoint_url: str, credentials: Mapping[str, str], region: str) -> boto3.Session:
    return _boto3_session(_LocalBotoSession(endpoint_url), credentials, region)


def answered_by(respond: Callable[..., Any], credentials: Mapping[str, str], region: str) -> boto3.Session:
    session = _LocalBotoSession(None)
    session.register("before-send", respond)
    return _boto3_session(session, credentials, region)


@cache
def for_metadata() -> boto3.Session:
    """A session that is asked only what botocore's data says."""
    return _boto3_session(_LocalBotoSession(None), {}, "us-east-1")


def _boto3_session(session: _LocalBotoSession, credentials: Mapping[str, Any], region: str) -> boto3.Session:
    made = boto3.Session(botocore_session=session, region_name=region, **credentials)
    # Each boto3 session adds the same folder to the loader.
    paths = _shared_loader().search_paths
    paths[:] = dict.fromkeys(paths)
    return made


@cache
def _shared_loader() -> botocore.loaders.Loader:
    """Reading botocore's models again for each test would be most of the test's time."""
    return botocore.loaders.create_loader(os.environ.get("AWS_DATA_PATH"))
