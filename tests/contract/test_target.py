"""The path that a run against AWS takes, tried on a local server that stands in for the account."""

import os
from contextlib import closing

import pytest

from agentcore_memory_local import LocalService
from tests import conftest
from tests.contract.target import Target, session_from


def test_the_real_settings_are_those_that_pytest_set_aside(request):
    assert request.config.pluginmanager.is_registered(conftest)


def test_the_users_settings_apply_only_while_it_runs_and_a_failed_run_cleans_up():
    before = dict(os.environ)
    with LocalService(server=True) as service:
        dummy = {name: value for name, value in before.items() if name.startswith("AWS_")}
        settings = dummy | {"AWS_ENDPOINT_URL": service.endpoint_url, "AWS_REGION": "eu-west-1"}

        def failing_run():
            with session_from(settings) as session, closing(Target(session, lambda seconds: None)) as target:
                target.role({"Action": "s3:GetObject", "Resource": "*"})
                raise RuntimeError(target.memory()["arn"])

        with pytest.raises(RuntimeError, match=":eu-west-1:"):
            failing_run()
        session = service.session(region="eu-west-1")
        assert session.client("bedrock-agentcore-control").list_memories()["memories"] == []
        assert session.client("iam").list_roles()["Roles"] == []
    assert dict(os.environ) == before
