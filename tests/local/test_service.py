"""The service's life in a process: isolation, moto's own mock, threads and the server."""

import http.client
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import boto3
import pytest
from botocore.exceptions import ConnectionClosedError
from moto import mock_aws

from agentcore_memory import MemorySpec
from agentcore_memory.errors import ConfigurationError, Unavailable
from agentcore_memory_local import LocalService, RemoteService
from tests.contract.target import listed, refused, say
from tests.local.support import FACTS, ONE_ATTEMPT, control_plane, data_plane, new_chat, new_role

pytestmark = pytest.mark.slow


@pytest.fixture
def no_sockets(monkeypatch):
    def refuse(*args, **kwargs):
        pytest.fail("A connection was attempted")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)


def names(service):
    return [memory["id"].partition("-")[0] for memory in control_plane(service).list_memories()["memories"]]


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_each_service_starts_empty_and_leaves_the_environment_as_it_was(no_sockets):
    before = dict(os.environ)
    for _ in range(2):
        with LocalService() as service:
            assert (names(service), service.session().client("iam").list_roles()["Roles"]) == ([], [])
            service.create(FACTS)
            new_role(service)
    assert dict(os.environ) == before


def test_services_side_by_side_have_their_own_memories():
    with LocalService(server=True) as server, LocalService() as outer:
        role = new_role(server)
        with LocalService() as inner:
            for service, name in ((server, "served"), (outer, "outer"), (inner, "inner")):
                service.create(MemorySpec(name=name))
            assert list(map(names, (server, outer, inner))) == [["served"], ["outer"], ["inner"]]
        assert [found["Arn"] for found in server.session().client("iam").list_roles()["Roles"]] == [role]


def test_a_session_reaches_nothing_once_its_service_has_stopped(no_sockets):
    with LocalService() as service:
        data, chat = data_plane(service), new_chat(service)
    with pytest.raises(ConfigurationError, match="not running"):
        say(data, chat)


def test_inside_a_users_mock_it_shares_and_keeps_their_resources(no_sockets):
    with mock_aws():
        s3 = boto3.client("s3")
        s3.create_bucket(Bucket="theirs")
        with LocalService() as service:
            assert service.session().client("s3").head_bucket(Bucket="theirs")
            say(boto3.client("bedrock-agentcore"), new_chat(service))
            assert len(service.requests()) == 1
        assert s3.head_bucket(Bucket="theirs")
        assert boto3.client("sts").assume_role(
            RoleArn="arn:aws:iam::123456789012:role/any", RoleSessionName="ok"
        )


def test_a_users_mock_inside_it_loses_nothing(local_service, no_sockets):
    chat, role = new_chat(local_service), new_role(local_service)
    with mock_aws():
        say(boto3.client("bedrock-agentcore"), chat)
    assert len(data_plane(local_service).list_events(**chat)["events"]) == 1
    assert boto3.client("iam").list_roles()["Roles"][0]["Arn"] == role


def test_an_apps_own_client_meets_lost_replies_too(local_service, no_sockets):
    local_service.lose_next_reply("CreateEvent")
    with pytest.raises(ConnectionClosedError):
        say(boto3.client("bedrock-agentcore", config=ONE_ATTEMPT), new_chat(local_service))


def test_other_agentcore_resources_are_left_to_moto(service):
    assert control_plane(service).list_agent_runtimes()["agentRuntimes"] == []


def test_a_client_made_before_moto_was_imported_is_answered_too():
    code = """
import socket, boto3
socket.getaddrinfo = socket.socket.connect = None
early = boto3.client("bedrock-agentcore-control")
from agentcore_memory_local import LocalService
with LocalService():
    print(early.list_memories()["memories"])
"""
    assert python(code) == "[]"


@pytest.mark.parametrize("server", [False, True])
def test_a_session_ignores_the_users_aws_settings(server):
    code = f"""
from agentcore_memory_local import LocalService
with LocalService(server={server}) as service:
    session = service.session()
    print(session.client("bedrock-agentcore-control").list_memories()["memories"], end=" ")
    print(session.client("sqs").list_queues().get("QueueUrls"))
"""
    with LocalService(server=True) as decoy:
        decoy.create(FACTS)
        decoy.session().client("sqs").create_queue(QueueName="decoy")
        url = decoy.endpoint_url
        settings = {"AWS_ENDPOINT_URL": url, "AWS_ENDPOINT_URL_SQS": url, "AWS_PROFILE": "missing"}
        assert python(code, **settings, http_proxy=url, no_proxy="") == "[] None"


def test_many_threads_lose_nothing(service):
    data, chat = data_plane(service), new_chat(service)

    def write_and_recall(number):
        say(data, chat, f"Fact {number}.")
        criteria = {"searchQuery": f"Fact {number}.", "topK": 1}
        hits = data.retrieve_memory_records(
            memoryId=chat["memoryId"], namespacePath="/", searchCriteria=criteria
        )
        return hits["memoryRecordSummaries"][0]["content"]["text"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(write_and_recall, range(80))) == [f"Fact {number}." for number in range(80)]
    assert len(listed(data, chat["memoryId"], namespacePath="/")) == 80


def test_the_server_keeps_one_connection_and_prints_nothing(capfd, caplog):
    with LocalService(server=True) as service:
        s3, sockets = service.session().client("s3"), set()
        s3.create_bucket(Bucket="files")
        s3.put_object(Bucket="files", Key="a/b", Body=b"x" * 3_000_000)
        assert s3.head_object(Bucket="files", Key="a/b")["ContentLength"] == 3_000_000
        with closing(http.client.HTTPConnection(urlsplit(service.endpoint_url).netloc)) as connection:
            for method in ("GET", "HEAD", "PUT", "GET"):
                connection.request(
                    method, "/files/other", body=iter([b"in ", b"chunks"]) if method == "PUT" else None
                )
                connection.getresponse().read()
                sockets.add(connection.sock)
        assert s3.get_object(Bucket="files", Key="other")["Body"].read() == b"in chunks"
    assert (len(sockets), None in sockets) == (1, False)
    assert (capfd.readouterr(), caplog.records) == (("", ""), [])


@pytest.mark.parametrize("headers", [{"Origin": "https://example.com"}, {"Host": "example.com"}])
def test_the_server_refuses_web_pages(headers):
    with (
        LocalService(server=True) as service,
        closing(http.client.HTTPConnection(urlsplit(service.endpoint_url).netloc)) as connection,
    ):
        connection.request("GET", "/", headers=headers)
        assert connection.getresponse().status == 403


@pytest.mark.parametrize(
    ("operation", "request_"),
    [("invoke_model", {"body": "{}"}), ("converse", {"messages": []}), ("converse_stream", {"messages": []})],
)
def test_a_call_to_a_model_fails_and_says_what_to_do(service, operation, request_):
    bedrock = service.session().client("bedrock-runtime")
    with refused("NotModelled") as caught:
        getattr(bedrock, operation)(modelId="us.amazon.nova-lite-v1:0", **request_)
    assert "--memory-only" in str(caught.value)


def test_a_scripted_model_answers_converse_and_shows_what_it_was_sent(service):
    service.script_model("Hello!")
    sent = {"modelId": "amazon.nova-lite-v1:0", "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
    answer = service.session().client("bedrock-runtime").converse(**sent)
    assert answer["output"]["message"]["content"] == [{"text": "Hello!"}]
    assert [request.parameters for request in service.requests("Converse")] == [sent]


def test_an_apps_own_call_to_a_model_fails_too(local_service, no_sockets):
    with refused("NotModelled"):
        boto3.client("bedrock-runtime").invoke_model(modelId="amazon.nova-lite-v1:0", body="{}")


def test_what_moto_lacks_fails_at_once():
    with LocalService(server=True) as service, refused("LocalServiceError") as caught:
        service.session().client("bedrock-agentcore").list_browser_sessions(browserIdentifier="b")
    assert caught.value.response["ResponseMetadata"]["RetryAttempts"] == 0


def test_a_port_that_is_taken_or_dead_is_named():
    with LocalService(server=True) as first:
        url = first.endpoint_url
        with pytest.raises(ConfigurationError, match="another port"):
            LocalService(server=True, port=urlsplit(url).port).__enter__()
    with pytest.raises(Unavailable, match="acmem local serve"):
        RemoteService(url).requests()


def test_a_remote_service_must_be_on_this_machine(no_sockets):
    with pytest.raises(ConfigurationError, match="not a local"):
        RemoteService("http://memory.invalid")


def test_memory_outlives_the_app_and_controls_work_from_another_process():
    app = """
import sys
from agentcore_memory import Memory
from agentcore_memory_local import RemoteService
with RemoteService({url!r}) as service:
    service.extract_with(lambda extraction: ["{fact}"])
    ana = Memory({arn!r}, session=service.session()).actor("ana")
    ana.session("one").add_turn(user="Hello.", assistant="Hi.")
    print(sorted(record.text for record in ana.records()), "moto" in sys.modules)
"""
    with LocalService(server=True) as service:
        place = {"url": service.endpoint_url, "arn": service.create(FACTS)}
        runs = [python(app.format(**place, fact=fact)) for fact in ("first", "second")]
    assert runs == ["['first'] False", "['first', 'second'] False"]


def test_motos_reset_clears_memories_too():
    with (
        LocalService(server=True) as service,
        closing(http.client.HTTPConnection(urlsplit(service.endpoint_url).netloc)) as connection,
    ):
        service.create(FACTS)
        connection.request("POST", "/moto-api/reset")
        assert (connection.getresponse().status, names(service)) == (200, [])
