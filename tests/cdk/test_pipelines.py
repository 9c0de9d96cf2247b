import pytest
from aws_cdk import Duration
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sns as sns

from agentcore_memory import ConfigurationError, MemorySpec, SelfManaged
from agentcore_memory_cdk import AgentMemory, ChangeFeed, Delivery, Scope
from tests.cdk.synthesis import MEMORY, function, memory_arn, new_app, new_stack, synth

ORDERS = SelfManaged(name="orders", after_tokens=500, context_window=0)
SPEC = MemorySpec(name="support", event_expiry_days=7, strategies=[ORDERS])
QUEUE, MAPPING = "AWS::SQS::Queue", "AWS::Lambda::EventSourceMapping"


@pytest.fixture(scope="module")
def template():
    stack = new_stack()
    memory = AgentMemory(stack, "Memory", spec=SPEC, encryption_key=True)
    memory.on_conversation(function(stack, timeout=Duration.minutes(2)))
    return synth(stack)


def configuration(template):
    [strategy] = template.properties(MEMORY)["MemoryStrategies"]
    return strategy["CustomMemoryStrategy"]["Configuration"]["SelfManagedConfiguration"]


def test_triggers_are_exactly_as_given(template):
    assert configuration(template) == {
        "TriggerConditions": [{"TokenBasedTrigger": {"TokenCount": 500}}],
        "HistoricalContextWindowSize": 0,
        "InvocationConfiguration": {
            "TopicArn": f"<{template.id('AWS::SNS::Topic')}>",
            "PayloadDeliveryBucketName": f"<{template.id('AWS::S3::Bucket')}>",
        },
    }


def test_a_self_managed_strategy_takes_no_namespace():
    with pytest.raises(TypeError, match="namespace"):
        SelfManaged(namespace="/own/{actorId}/")


def test_payloads_are_private_encrypted_and_gone_with_the_events(template):
    bucket = template.properties("AWS::S3::Bucket")
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    [encryption] = bucket["BucketEncryption"]["ServerSideEncryptionConfiguration"]
    assert encryption["ServerSideEncryptionByDefault"]["KMSMasterKeyID"].endswith("key/MemoryKey")
    assert [rule["ExpirationInDays"] for rule in bucket["LifecycleConfiguration"]["Rules"]] == [7]


def test_the_role_can_deliver_and_no_more(template):
    bucket, topic = "<MemoryPipelineordersPayloads.Arn>", f"<{template.id('AWS::SNS::Topic')}>"
    key = template.properties(MEMORY)["EncryptionKeyArn"]
    assert template.allowed("MemoryRole") == {
        ("s3:GetBucketLocation", bucket),
        ("s3:PutObject", f"{bucket}/*"),
        ("sns:GetTopicAttributes", topic),
        ("sns:Publish", topic),
        ("kms:Decrypt", key),
        ("kms:GenerateDataKey", key),
    }


def test_the_function_is_fed_granted_and_connected(template):
    queue = template.properties(QUEUE, "MemoryPipelineordersQueue")
    assert queue["VisibilityTimeout"] == 720
    assert queue["RedrivePolicy"]["deadLetterTargetArn"] == "<MemoryPipelineordersDeadLetters.Arn>"
    assert template.properties("AWS::SNS::Subscription")["Endpoint"] == "<MemoryPipelineordersQueue.Arn>"
    assert template.properties(MAPPING)["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
    allowed = template.allowed("FunctionServiceRole")
    assert ("s3:GetObject", "<MemoryPipelineordersPayloads.Arn>/*") in allowed
    assert {action.partition(":")[2] for action, resource in allowed if resource == memory_arn()} == {
        "BatchCreateMemoryRecords",
        "BatchUpdateMemoryRecords",
        "GetMemory",
    }
    assert "AGENTCORE_MEMORY_ARN" in template.properties("AWS::Lambda::Function")["Environment"]["Variables"]


def test_deliveries_wait_in_a_queue_until_there_is_a_function():
    stack = new_stack()
    AgentMemory(stack, "Memory", spec=SPEC)
    assert synth(stack).properties("AWS::SNS::Subscription")["Endpoint"] == "<MemoryPipelineordersQueue.Arn>"


def test_your_own_bucket_and_topic_replace_ours():
    stack = new_stack()
    own = Delivery(bucket=s3.Bucket(stack, "Bucket"), topic=sns.Topic(stack, "Topic"))
    AgentMemory(stack, "Memory", spec=SPEC, deliveries={"orders": own})
    template = synth(stack)
    assert template.id("AWS::S3::Bucket").startswith("Bucket")
    assert template.id("AWS::SNS::Topic") in configuration(template)["InvocationConfiguration"]["TopicArn"]
    assert not template.all(QUEUE)


def test_each_consumer_retries_and_keeps_its_own_dead_letters():
    stack = new_stack()
    memory = AgentMemory(stack, "Memory", spec=MemorySpec(name="support"), change_feed=ChangeFeed())
    memory.on_change(function(stack, "Audit"))
    memory.on_change(function(stack, "Index"))
    template = synth(stack)
    mappings = [mapping["Properties"] for mapping in template.all(MAPPING).values()]
    assert [mapping["DestinationConfig"]["OnFailure"]["Destination"] for mapping in mappings] == [
        "<MemoryAuditDeadLetters.Arn>",
        "<MemoryIndexDeadLetters.Arn>",
    ]
    for mapping in mappings:
        assert mapping["FunctionResponseTypes"] == ["ReportBatchItemFailures"]
        assert (mapping["MaximumRetryAttempts"], mapping["StartingPosition"]) == (5, "TRIM_HORIZON")
    assert memory_arn() not in {resource for _, resource in template.allowed("AuditServiceRole")}


def test_functions_may_live_in_another_stack():
    app = new_app()
    data, compute = new_stack(app, "Data"), new_stack(app, "Compute")
    memory = AgentMemory(data, "Memory", spec=SPEC, encryption_key=True, change_feed=ChangeFeed())
    memory.monitor()
    memory.on_change(function(compute, "Audit"))
    memory.on_conversation(function(compute, "Orders"))
    tagged = memory.tagged_role("User", assumed_by=function(compute, "Api"), scope=Scope.tagged_actor())
    memory.grants.converse(tagged, scope=Scope.tagged_actor())
    assert len(synth(compute).all(MAPPING)) == 2
    assert data.dependencies == []


def test_mistakes_name_the_fix():
    stack = new_stack()
    plain = AgentMemory(stack, "Plain", spec=MemorySpec(name="plain"), env_prefix="PLAIN")
    two = MemorySpec(name="support", strategies=[ORDERS, SelfManaged(name="moods", after_messages=4)])
    memory, handler = AgentMemory(stack, "Memory", spec=two), function(stack)
    with pytest.raises(ConfigurationError, match="change_feed="):
        plain.on_change(handler)
    with pytest.raises(ConfigurationError, match="Add SelfManaged"):
        plain.on_conversation(handler)
    with pytest.raises(ConfigurationError, match=r"one of \['orders', 'moods'\]"):
        memory.on_conversation(handler)
    memory.on_conversation(handler, strategy="moods")
    with pytest.raises(ConfigurationError, match="already handles"):
        memory.on_conversation(function(stack, "Second"), strategy="moods")
    with pytest.raises(ConfigurationError, match=r"deliveries names \['order'\]"):
        AgentMemory(stack, "Typo", spec=SPEC, deliveries={"order": Delivery()})
