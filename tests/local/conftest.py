import pytest

from agentcore_memory_local import LocalService, RemoteService


@pytest.fixture(params=["in-process", "remote"])
def service(request):
    """The same controls, called directly and over HTTP."""
    if request.param == "in-process":
        with LocalService() as local:
            yield local
    else:
        with LocalService(server=True) as server, RemoteService(server.endpoint_url) as remote:
            yield remote
