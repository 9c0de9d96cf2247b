"""Lambda without Docker, and its event sources."""

import io
import json
import zipfile
from textwrap import dedent

import pytest

from agentcore_memory_local import LocalService
from tests.deploy.tools import Stacks, arn, eventually, invoke, is_running, logged, policy, ref, resource

pytestmark = pytest.mark.slow

ROLE = resource(
    "IAM::Role",
    AssumeRolePolicyDocument=policy("sts:AssumeRole", Principal={"Service": "lambda.amazonaws.com"}),
)


def function(code, **properties):
    settings = {"Runtime": "python3.13", "Handler": "index.handle", "Timeout": 60, **properties}
    made = resource(
        "Lambda::Function", FunctionName="f", Role=arn("Role"), Code={"ZipFile": dedent(code)}, **settings
    )
    return {"Role": ROLE, "Function": made}


def test_a_function_runs_as_its_role_with_its_layer_and_not_our_packages(stacks, session):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("python/shared.py", "NAME = 'layer'")
        files.writestr("data/note", "from /opt")
    session.client("s3").create_bucket(Bucket="code")
    session.client("s3").put_object(Bucket="code", Key="layer.zip", Body=archive.getvalue())
    code = """
        import importlib.util, os, boto3, shared
        def handle(event, context):
            print("seen", event["n"])
            return {
                "caller": boto3.client("sts").get_caller_identity()["Arn"],
                "layer": [shared.NAME, open(os.environ["NOTE"]).read()],
                "leaked": [name for name in ("moto", "agentcore_memory") if importlib.util.find_spec(name)],
                "name": context.function_name,
            }
    """
    variables = {"NOTE": "/opt/data/note", "AWS_ENDPOINT_URL_STS": "http://127.0.0.1:0"}
    layer = resource("Lambda::LayerVersion", Content={"S3Bucket": "code", "S3Key": "layer.zip"})
    ids = stacks.deploy(
        {"Layer": layer, **function(code, Layers=[ref("Layer")], Environment={"Variables": variables})}
    )

    answer = invoke(session, "f", {"n": 1})
    assert f":assumed-role/{ids['Role']}/" in answer.pop("caller")
    assert answer == {"layer": ["layer", "from /opt"], "leaked": [], "name": "f"}
    assert logged(session, "/aws/lambda/f") == ["seen 1"]
    assert stacks.destroy()["StackStatus"] == "DELETE_COMPLETE"


def test_a_function_stays_warm_until_it_is_updated_or_the_service_stops():
    code = "import os\ndef handle(event, context): return [os.getpid(), os.environ.get('V')]"
    with LocalService(server=True) as service:
        session = service.session()
        Stacks(session).deploy(function(code))
        first = invoke(session, "f", {})
        assert invoke(session, "f", {}) == first
        Stacks(session).deploy(function(code, Environment={"Variables": {"V": "2"}}))
        second = invoke(session, "f", {})
        assert second[1] == "2"
        assert (is_running(first[0]), is_running(second[0])) == (False, True)
    assert not is_running(second[0])


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("raise KeyError('x')", "KeyError"),
        ("os._exit(1)", "Runtime.ExitError"),
        ("time.sleep(600)", "Sandbox.Timedout"),
        ("return {1}", "TypeError"),
    ],
)
def test_a_failure_is_reported_and_the_next_call_works(stacks, session, statement, error):
    stacks.deploy(
        function(f"import os, time\ndef handle(e, c):\n if e['fail']: {statement}\n return 'ok'", Timeout=2)
    )
    assert invoke(session, "f", {"fail": False}) == "ok"
    assert invoke(session, "f", {"fail": True})["errorType"] == error
    assert invoke(session, "f", {"fail": False}) == "ok"


def test_another_language_deploys_and_says_why_it_does_not_run(stacks, session):
    stacks.deploy(function("exports.handle = () => 1", Runtime="nodejs22.x"))
    assert "only Python" in invoke(session, "f", {})["errorMessage"]


def test_an_alias_runs_the_version_that_it_names(stacks, session):
    version = resource("Lambda::Version", FunctionName=ref("Function"))
    number = {"Fn::GetAtt": ["Version", "Version"]}
    alias = resource("Lambda::Alias", FunctionName=ref("Function"), Name="live", FunctionVersion=number)
    for answer in (1, 2):
        ids = stacks.deploy(
            {**function(f"def handle(e, c): return {answer}"), "Version": version, "Alias": alias}
        )
    assert (invoke(session, ids["Alias"], {}), invoke(session, "f", {})) == (1, 2)


def mapping(source, **settings):
    return resource(
        "Lambda::EventSourceMapping", FunctionName=ref("Function"), EventSourceArn=arn(source), **settings
    )


def first_message(session, queue):
    return eventually(lambda: session.client("sqs").receive_message(QueueUrl=queue).get("Messages"))[0][
        "Body"
    ]


def hidden(session, queue):
    name = "ApproximateNumberOfMessagesNotVisible"
    return int(
        session.client("sqs").get_queue_attributes(QueueUrl=queue, AttributeNames=[name])["Attributes"][name]
    )


def test_a_queue_retries_only_what_failed_and_then_gives_it_up(server, stacks, session):
    code = """
        def handle(event, context):
            for record in event["Records"]:
                print(record["body"])
            bad = [record["messageId"] for record in event["Records"] if record["body"] == "bad"]
            return {"batchItemFailures": [{"itemIdentifier": each} for each in bad]}
    """
    redrive = {"deadLetterTargetArn": arn("Dead"), "maxReceiveCount": 2}
    ids = stacks.deploy(
        {
            **function(code),
            "Dead": resource("SQS::Queue"),
            "Queue": resource("SQS::Queue", VisibilityTimeout=60, RedrivePolicy=redrive),
            "Mapping": mapping("Queue", FunctionResponseTypes=["ReportBatchItemFailures"]),
        }
    )
    entries = [{"Id": body, "MessageBody": body} for body in ("good", "bad")]
    session.client("sqs").send_message_batch(QueueUrl=ids["Queue"], Entries=entries)
    for runs in (1, 2):
        eventually(lambda runs=runs: logged(session, "/aws/lambda/f").count("bad") == runs)
        eventually(lambda: hidden(session, ids["Queue"]) == 1)
        server.advance(seconds=60)
    assert first_message(session, ids["Dead"]) == "bad"
    assert sorted(logged(session, "/aws/lambda/f")) == ["bad", "bad", "good"]


def test_a_function_can_put_its_message_off_until_the_clock_reaches_it(server, stacks, session):
    code = """
        import boto3
        def handle(event, context):
            [record] = event["Records"]
            print(record["attributes"]["ApproximateReceiveCount"], context.get_remaining_time_in_millis())
            message = {"QueueUrl": record["body"], "ReceiptHandle": record["receiptHandle"]}
            boto3.client("sqs").change_message_visibility(**message, VisibilityTimeout=3600)
            return {"batchItemFailures": [{"itemIdentifier": record["messageId"]}]}
    """
    settings = {
        "FunctionResponseTypes": ["ReportBatchItemFailures"],
        "ScalingConfig": {"MaximumConcurrency": 2},
    }
    queue = resource("SQS::Queue", VisibilityTimeout=60)
    url = stacks.deploy({**function(code), "Queue": queue, "Mapping": mapping("Queue", **settings)})["Queue"]
    session.client("sqs").send_message(QueueUrl=url, MessageBody=url)
    [first] = eventually(lambda: logged(session, "/aws/lambda/f"))
    assert 0 < int(first.split()[1]) <= 60_000

    server.advance(minutes=50)
    assert hidden(session, url) == 1
    assert logged(session, "/aws/lambda/f") == [first]
    server.advance(minutes=10)
    [second] = eventually(lambda: logged(session, "/aws/lambda/f")[1:])
    assert second.split()[0] == "2"


def test_a_queue_must_hide_a_message_for_as_long_as_its_function_may_run(stacks):
    resources = {**function(""), "Queue": resource("SQS::Queue"), "Mapping": mapping("Queue")}
    stacks.deploy(resources, expect="ROLLBACK_COMPLETE")
    assert "30 seconds is less than Function timeout: 60" in stacks.describe()["StackStatusReason"]


@pytest.mark.parametrize("reports", [True, False])
def test_a_stream_isolates_a_bad_record_and_goes_on(stacks, session, reports):
    code = f"""
        import base64
        def handle(event, context):
            for record in event["Records"]:
                if (data := base64.b64decode(record["kinesis"]["data"]).decode()) == "bad":
                    assert {reports}
                    failure = {{"itemIdentifier": record["kinesis"]["sequenceNumber"]}}
                    return {{"batchItemFailures": [failure]}}
                print("handled", data)
    """
    base = {
        **function(code),
        "Dead": resource("SQS::Queue"),
        "Stream": resource("Kinesis::Stream", ShardCount=1),
    }
    ids = stacks.deploy(base)
    records = [{"Data": data, "PartitionKey": "k"} for data in ("a", "bad", "c")]
    written = session.client("kinesis").put_records(StreamName=ids["Stream"], Records=records)["Records"]
    settings = {
        "StartingPosition": "TRIM_HORIZON",
        "BisectBatchOnFunctionError": True,
        "MaximumRetryAttempts": 1,
        "FunctionResponseTypes": ["ReportBatchItemFailures"] if reports else [],
        "DestinationConfig": {"OnFailure": {"Destination": arn("Dead")}},
    }
    stacks.deploy({**base, "Mapping": mapping("Stream", **settings)})

    batch = json.loads(first_message(session, ids["Dead"]))["KinesisBatchInfo"]
    assert (batch["startSequenceNumber"], batch["batchSize"]) == (written[1]["SequenceNumber"], 1)
    eventually(lambda: "handled c" in logged(session, "/aws/lambda/f"))
    assert logged(session, "/aws/lambda/f").count("handled a") == (1 if reports else 2)


def test_a_stream_is_followed_in_order_through_resharding(stacks, session):
    code = """
        import base64
        def handle(event, context):
            for record in event["Records"]:
                print(base64.b64decode(record["kinesis"]["data"]).decode())
    """
    stream = resource("Kinesis::Stream", ShardCount=1)
    ids = stacks.deploy(
        {**function(code), "Stream": stream, "Mapping": mapping("Stream", StartingPosition="LATEST")}
    )
    kinesis, named = session.client("kinesis"), {"StreamName": ids["Stream"]}
    for data, count in (("a", 2), ("b", 1), ("c", 1)):
        kinesis.put_record(**named, Data=data, PartitionKey="k")
        kinesis.update_shard_count(**named, TargetShardCount=count, ScalingType="UNIFORM_SCALING")
    eventually(lambda: "c" in logged(session, "/aws/lambda/f"))
    assert logged(session, "/aws/lambda/f") == ["a", "b", "c"]


def test_a_filter_is_refused_rather_than_ignored(stacks):
    filtered = mapping("Queue", FilterCriteria={"Filters": [{"Pattern": "{}"}]})
    stacks.deploy(
        {**function(""), "Queue": resource("SQS::Queue"), "Mapping": filtered}, expect="ROLLBACK_COMPLETE"
    )
    assert "without filters" in stacks.describe()["StackStatusReason"]
