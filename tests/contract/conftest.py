"""The contract holds only what AWS documents or has been seen to do, so it can run against AWS as well."""

import time
from contextlib import closing

import pytest

from tests.conftest import REAL_AWS_SETTINGS
from tests.contract.target import Target, session_from, unique


def pytest_generate_tests(metafunc):
    if "target" in metafunc.fixturenames:
        on_aws = metafunc.config.getoption("--against-my-aws-account")
        kinds = ["aws"] if on_aws else ["in-process", "lagging-server"]
        metafunc.parametrize("target", kinds, indirect=True, scope="module")


@pytest.fixture(scope="module")
def target(request):
    if request.param == "aws":
        with session_from(REAL_AWS_SETTINGS) as session, closing(Target(session, time.sleep)) as target:
            yield target
        return

    from agentcore_memory_local import LocalService

    with LocalService(server=request.param == "lagging-server") as service:
        if request.param == "lagging-server":
            # As slow to settle as AWS, which shows that the tests wait wherever they must.
            service.set_lag(listings=120, provisioning=150)
        with closing(Target(service.session(), lambda seconds: service.advance(seconds=seconds))) as target:
            yield target
        assert target.control.list_memories()["memories"] == []
        assert target.client("iam").list_roles()["Roles"] == []
        assert target.client("kinesis").list_streams()["StreamNames"] == []
        assert target.client("s3").list_buckets()["Buckets"] == []


@pytest.fixture
def chat(memory):
    """A session that no other test uses."""
    return {"memoryId": memory["id"], "actorId": unique(), "sessionId": unique()}
