import pytest

from agentcore_memory_local import LocalService
from tests.deploy.tools import Stacks, shell_environment


@pytest.fixture(scope="module")
def users_shell():
    """For `launch`, which starts from this process's environment."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", shell_environment()["PATH"])
        patch.delenv("VIRTUAL_ENV", raising=False)
        yield


@pytest.fixture
def server():
    with LocalService(server=True) as service:
        yield service


@pytest.fixture
def session(server):
    return server.session()


@pytest.fixture
def stacks(session):
    return Stacks(session)
