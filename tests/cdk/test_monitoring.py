import json

import pytest
from aws_cdk import Duration, NestedStack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_logs as logs
from aws_cdk import aws_sns as sns

from agentcore_memory import ConfigurationError, MemorySpec, SelfManaged
from agentcore_memory_cdk import AgentMemory, ChangeFeed
from tests.cdk.decisions import assert_decisions, request
from tests.cdk.synthesis import ACCOUNT, REGION, function, memory_arn, new_app, new_stack, synth

pytestmark = pytest.mark.slow

ALARM = "AWS::CloudWatch::Alarm"


@pytest.fixture(scope="module")
def template():
    stack = new_stack()
    spec = MemorySpec(name="support", strategies=[SelfManaged(after_messages=4)])
    memory = AgentMemory(
        stack, "Memory", spec=spec, encryption_key=True, change_feed=ChangeFeed(), env_prefix="M"
    )
    memory.on_change(function(stack, "Before"))
    memory.monitor(log_retention=logs.RetentionDays.ONE_WEEK, traces=True, redrive_every=Duration.hours(2))
    memory.on_conversation(function(stack, "After"))
    return synth(stack)


def alarms(template):
    return [alarm["Properties"] for alarm in template.all(ALARM).values()]


def test_each_failure_of_this_memory_has_an_alarm(template):
    queries = {alarm["Metrics"][0]["Expression"] for alarm in alarms(template) if "Metrics" in alarm}
    metrics = ["FailedExtraction", "NamespaceResolutionFailure", "Throttles", "SystemErrors"]
    assert queries == {
        f"""SELECT SUM({metric}) FROM "AWS/Bedrock-AgentCore" WHERE Resource = '{memory_arn()}'"""
        for metric in [*metrics, "StreamPublishingFailure", "StreamUserError"]
    }


def test_dead_letters_alarm_whether_attached_before_or_after(template):
    watched = {a["Dimensions"][0]["Value"] for a in alarms(template) if a.get("Namespace") == "AWS/SQS"}
    assert watched == {"<MemoryBeforeDeadLetters.QueueName>", "<MemoryPipelinecustomDeadLetters.QueueName>"}


def test_alarms_reach_a_topic_that_lets_them_in(template):
    topic = f"<{template.id('AWS::SNS::Topic', 'MemoryMonitoringAlarms')}>"
    assert {action for alarm in alarms(template) for action in alarm["AlarmActions"]} == {topic}
    assert {alarm["TreatMissingData"] for alarm in alarms(template)} == {"notBreaching"}
    policy = template.properties("AWS::SNS::TopicPolicy", "MemoryMonitoringAlarmsPolicy")["PolicyDocument"]
    [allowed] = (statement for statement in policy["Statement"] if statement["Effect"] == "Allow")
    assert allowed["Principal"] == {"Service": "cloudwatch.amazonaws.com"}


def monitored(stack, topic):
    return AgentMemory(stack, "Memory", spec=MemorySpec(name="support")).monitor(alarm_topic=topic)


def warnings_of(construct):
    construct.node.root.synth()
    return [note.data for note in construct.node.metadata if "warning" in note.type]


def test_cloudwatch_is_let_in_to_your_own_topic_and_its_key():
    app = new_app()
    paging = new_stack(app, "Paging")
    topic = sns.Topic(paging, "Pager", master_key=kms.Key(paging, "Key"), enforce_ssl=True)
    assert warnings_of(monitored(new_stack(app), topic)) == []
    template = synth(paging)
    policies = [
        template.properties("AWS::SNS::TopicPolicy")["PolicyDocument"],
        template.properties("AWS::KMS::Key")["KeyPolicy"],
    ]
    cloudwatch = {"Service": "cloudwatch.amazonaws.com"}
    opened = [s for policy in policies for s in policy["Statement"] if s["Principal"] == cloudwatch]
    assert [s["Action"] for s in opened] == ["sns:Publish", ["kms:Decrypt", "kms:GenerateDataKey*"]]
    assert all(s["Condition"] == {"StringEquals": {"aws:SourceAccount": ACCOUNT}} for s in opened)


def test_a_topics_separate_policy_is_added_to_and_not_overwritten():
    stack = new_stack()
    topic, other = sns.Topic(stack, "Pager"), sns.Topic(stack, "Other")
    monitored(stack, topic)
    for each in (other, topic):
        budgets = iam.PolicyStatement(
            principals=[iam.ServicePrincipal("budgets.amazonaws.com")],
            actions=["sns:Publish"],
            resources=[each.topic_arn],
        )
        sns.TopicPolicy(stack, f"{each.node.id}Access", topics=[each]).document.add_statements(budgets)
    policies = synth(stack).all("AWS::SNS::TopicPolicy")
    assert {
        id[:-8]: [s["Principal"]["Service"] for s in policy["Properties"]["PolicyDocument"]["Statement"]]
        for id, policy in policies.items()
    } == {
        "OtherAccess": ["budgets.amazonaws.com"],
        "PagerAccess": ["budgets.amazonaws.com", "cloudwatch.amazonaws.com"],
    }


def test_a_policy_that_we_cannot_add_to_is_pointed_out_and_not_overwritten():
    stack = new_stack()
    topic = sns.Topic(stack, "Pager")
    publish = {"Effect": "Allow", "Principal": {"AWS": ACCOUNT}, "Action": "sns:Publish", "Resource": "*"}
    sns.CfnTopicPolicy(stack, "Access", topics=[topic.topic_arn], policy_document={"Statement": [publish]})
    [warning] = warnings_of(monitored(stack, topic))
    assert "Test/Access" in warning
    assert list(synth(stack).all("AWS::SNS::TopicPolicy")) == ["Access"]


def test_a_topic_that_we_cannot_open_is_pointed_out_or_refused():
    stack = new_stack()
    imported = sns.Topic.from_topic_arn(stack, "Pager", f"arn:aws:sns:{REGION}:{ACCOUNT}:pager")
    [warning] = warnings_of(monitored(stack, imported))
    assert "cloudwatch.amazonaws.com sns:Publish" in warning
    aws_key = kms.Alias.from_alias_name(stack, "Key", "alias/aws/sns")
    for topic in (sns.Topic(stack, "Sealed", master_key=aws_key), sns.Topic(stack, "Ordered", fifo=True)):
        with pytest.raises(ConfigurationError, match="CloudWatch cannot publish"):
            monitored(new_stack(), topic)


def test_the_dashboard_shows_latency_errors_records_and_tokens(template):
    widgets = json.loads(template.properties("AWS::CloudWatch::Dashboard")["DashboardBody"])["widgets"]
    queries = " ".join(widget["properties"]["metrics"][0][0]["expression"] for widget in widgets)
    for metric in ("Latency", "UserErrors", "SystemErrors", "CreationCount", "TokenCount"):
        assert f"({metric})" in queries
    assert max(widget["x"] + widget["width"] for widget in widgets) <= 24


def test_logs_and_traces_are_delivered(template):
    group = template.properties("AWS::Logs::LogGroup", "MemoryMonitoringLogGroup")
    assert group["LogGroupName"].startswith("/aws/vendedlogs/")
    assert (group["RetentionInDays"], group["KmsKeyId"][-9:]) == (7, "MemoryKey")
    for name, log_type, kind in [("Logs", "APPLICATION_LOGS", "CWL"), ("Traces", "TRACES", "XRAY")]:
        source = template.id("AWS::Logs::DeliverySource", f"MemoryMonitoring{name}Source")
        assert template.resources[source]["Properties"]["LogType"] == log_type
        assert template.resources[source]["Properties"]["ResourceArn"] == memory_arn()
        destination = f"MemoryMonitoring{name}Destination"
        assert (
            template.properties("AWS::Logs::DeliveryDestination", destination)["DeliveryDestinationType"]
            == kind
        )
        assert template.properties("AWS::Logs::Delivery", f"MemoryMonitoring{name}Delivery") == {
            "DeliverySourceName": f"<{source}>",
            "DeliveryDestinationArn": f"<{destination}.Arn>",
        }
    assert not template.all("AWS::Logs::ResourcePolicy"), "an account has only ten"


def test_a_nested_memorys_first_name_is_kept_by_the_stack_that_cdk_deploys():
    stack = new_stack()
    AgentMemory(NestedStack(stack, "Data"), "Memory", spec=MemorySpec(name="support")).monitor()
    template = synth(stack)
    [id] = (id for id, each in template.raw["Parameters"].items() if each["Default"] == "support")
    assert list(template.properties("AWS::CloudFormation::Stack")["Parameters"].values()) == [f"<{id}>"]


def test_redrive_runs_on_schedule_and_reads_nobodys_data(template):
    rule = template.properties("AWS::Events::Rule")
    assert (rule["ScheduleExpression"], rule["Targets"][0]["Arn"]) == (
        "rate(2 hours)",
        "<MemoryMonitoringRedrive.Arn>",
    )
    assert (
        template.properties("AWS::Lambda::Permission")["SourceArn"] == "<MemoryMonitoringRedriveSchedule.Arn>"
    )
    variables = template.properties("AWS::Lambda::Function", "MemoryMonitoringRedrive")["Environment"][
        "Variables"
    ]
    policies = template.policies("MemoryMonitoringRedriveRole")
    assert_decisions(
        allowed=[request("ListMemoryRecords", policies, namespacePath="/enc--_erasures/")],
        denied=[request("ListMemoryRecords", policies, namespacePath=path) for path in ("/", "/actors/ana/")],
    )
    assert variables[variables["MEMORY_ENV_PREFIX"] + "_ARN"] == memory_arn()
    allowed = template.allowed("MemoryMonitoringRedriveRole")
    assert {action.partition(":")[2] for action, resource in allowed if resource == memory_arn()} == {
        "GetMemory",
        "ListActors",
        "ListSessions",
        "ListMemoryRecords",
        "ListMemoryExtractionJobs",
        "StartMemoryExtractionJob",
    }


def test_the_defaults_need_nothing_from_the_account_or_from_an_imported_key():
    stack = new_stack()
    key = kms.Key.from_key_arn(
        stack, "Key", f"arn:aws:kms:{REGION}:{ACCOUNT}:key/1234abcd-12ab-34cd-56ef-1234567890ab"
    )
    memory = AgentMemory(stack, "Memory", spec=MemorySpec(name="support"), encryption_key=key)
    monitoring = memory.monitor(alarm_topic=sns.Topic(stack, "Pager"))
    assert set(monitoring.alarms) == {
        "FailedExtraction",
        "NamespaceResolutionFailure",
        "Throttles",
        "SystemErrors",
    }
    with pytest.raises(ConfigurationError, match="once"):
        memory.monitor()
    template = synth(stack)
    assert template.properties("AWS::Logs::DeliverySource")["LogType"] == "APPLICATION_LOGS"
    assert "KmsKeyId" not in template.properties("AWS::Logs::LogGroup")
    assert template.id("AWS::SNS::Topic").startswith("Pager")
    assert not template.all("AWS::Lambda::Function")
