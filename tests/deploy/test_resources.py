"""Each resource type, through create, update and delete."""

import json

import pytest
from botocore.exceptions import ClientError
from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

from agentcore_memory_local.deploy.resources.catalog import PROVIDERS
from tests.deploy.tools import arn, memory, memory_names, policy, ref, resource

TRUST = policy("sts:AssumeRole", Principal={"AWS": "arn:aws:iam::123456789012:root"})
LIST_ACTORS = policy("bedrock-agentcore:ListActors", Resource=ref("Memory"))
OTHER = policy("bedrock-agentcore:GetEvent", Resource=ref("Memory"))


@pytest.mark.parametrize("kind", [kind for kind in PROVIDERS if kind.startswith("AWS::")])
def test_what_replaces_a_resource_here_can_replace_it_on_aws(kind):
    schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", kind).schema
    paths = [*schema.get("createOnlyProperties", []), *schema.get("conditionalCreateOnlyProperties", [])]
    on_aws = {path.removeprefix("/properties/") for path in paths}
    here = {name for name in schema["properties"] if PROVIDERS[kind].replaces({}, {name: "new"})}
    assert here <= on_aws
    if "BedrockAgentCore" in kind:
        assert here == {name for name in on_aws if "/" not in name}


def granting(way, document):
    role = resource("IAM::Role", AssumeRolePolicyDocument=TRUST)
    if way == "inline":
        role["Properties"]["Policies"] = [{"PolicyName": "p", "PolicyDocument": document}]
        return {"Role": role}
    if way == "attached":
        role["Properties"]["ManagedPolicyArns"] = [ref("Policy")]
        return {"Role": role, "Policy": resource("IAM::ManagedPolicy", PolicyDocument=document)}
    return {
        "Role": role,
        "Policy": resource(way, PolicyName="p", PolicyDocument=document, Roles=[ref("Role")]),
    }


@pytest.mark.parametrize("way", ["inline", "attached", "IAM::Policy", "IAM::ManagedPolicy"])
def test_a_role_has_exactly_the_permissions_that_are_deployed(server, stacks, session, way):
    ids = stacks.deploy({"Memory": memory(), **granting(way, LIST_ACTORS)})
    client = server.session(role=f"arn:aws:iam::123456789012:role/{ids['Role']}").client("bedrock-agentcore")
    assert client.list_actors(memoryId=ids["Memory"])["actorSummaries"] == []

    assert stacks.deploy({"Memory": memory(), **granting(way, OTHER)}) == ids
    with pytest.raises(ClientError, match="AccessDenied"):
        client.list_actors(memoryId=ids["Memory"])

    assert stacks.destroy()["StackStatus"] == "DELETE_COMPLETE"
    assert session.client("iam").list_roles()["Roles"] == []


def test_a_role_takes_a_new_trust_policy_boundary_and_tags(stacks, session):
    stacks.deploy(
        {"Role": resource("IAM::Role", AssumeRolePolicyDocument=TRUST, Tags=[{"Key": "a", "Value": "1"}])}
    )
    trust = policy("sts:AssumeRole", Principal={"Service": "lambda.amazonaws.com"})
    boundary, tags = "arn:aws:iam::aws:policy/ReadOnlyAccess", [{"Key": "b", "Value": "2"}]
    ids = stacks.deploy(
        {
            "Role": resource(
                "IAM::Role", AssumeRolePolicyDocument=trust, PermissionsBoundary=boundary, Tags=tags
            )
        }
    )
    role = session.client("iam").get_role(RoleName=ids["Role"])["Role"]
    assert (role["AssumeRolePolicyDocument"], role["Tags"]) == (trust, tags)
    assert role["PermissionsBoundary"]["PermissionsBoundaryArn"] == boundary


def test_a_resource_policy_opens_the_memory_to_another_account(server, stacks):
    document = policy(
        "bedrock-agentcore:ListActors", Principal={"AWS": "111122223333"}, Resource=ref("Memory")
    )
    opening = resource(
        "BedrockAgentCore::ResourcePolicy", ResourceArn=ref("Memory"), Policy={"Fn::ToJsonString": document}
    )
    ids = stacks.deploy({"Memory": memory(), "Policy": opening})
    client = server.session(account="111122223333").client("bedrock-agentcore")
    assert client.list_actors(memoryId=ids["Memory"])["actorSummaries"] == []
    stacks.deploy({"Memory": memory()})
    with pytest.raises(ClientError, match="AccessDenied"):
        client.list_actors(memoryId=ids["Memory"])


def test_a_harness_takes_its_managed_memory_with_it(stacks, session):
    managed = {"Value": {"Fn::GetAtt": ["Harness", "Memory.ManagedMemoryConfiguration.Arn"]}}
    stacks.deploy(
        {"Harness": resource("BedrockAgentCore::Harness", HarnessName="agent")}, Outputs={"Arn": managed}
    )
    assert ":memory/agent-" in stacks.outputs()["Arn"]
    assert memory_names(session) == ["agent"]
    stacks.destroy()
    assert memory_names(session) == []


def test_a_runtime_is_only_recorded(stacks):
    runtime = resource("BedrockAgentCore::Runtime", AgentRuntimeName="agent")
    stacks.deploy(
        {"Agent": runtime}, Outputs={"Arn": {"Value": {"Fn::GetAtt": ["Agent", "AgentRuntimeArn"]}}}
    )
    assert stacks.outputs()["Arn"].startswith("arn:aws:bedrock-agentcore:us-east-1:123456789012:runtime/")


def test_a_topic_delivers_to_its_queue_and_never_outside(stacks, session):
    def deploy(raw):
        subscribe = {"TopicArn": ref("Topic"), "RawMessageDelivery": raw}
        return stacks.deploy(
            {
                "Topic": resource("SNS::Topic"),
                "Queue": resource("SQS::Queue"),
                "ToQueue": resource("SNS::Subscription", Protocol="sqs", Endpoint=arn("Queue"), **subscribe),
                "ToWeb": resource(
                    "SNS::Subscription", Protocol="http", Endpoint="http://127.0.0.1:0", **subscribe
                ),
            }
        )

    def delivered(ids):
        session.client("sns").publish(TopicArn=ids["Topic"], Message="hello")
        [message] = session.client("sqs").receive_message(QueueUrl=ids["Queue"], MaxNumberOfMessages=10)[
            "Messages"
        ]
        return message["Body"]

    assert delivered(deploy(raw=True)) == "hello"
    assert json.loads(delivered(deploy(raw=False)))["Message"] == "hello"
    assert [each["Protocol"] for each in session.client("sns").list_subscriptions()["Subscriptions"]] == [
        "sqs"
    ]
    assert stacks.destroy()["StackStatus"] == "DELETE_COMPLETE"


def test_ordinary_resources_keep_their_identity_and_data_through_an_update(stacks, session):
    def resources(second):
        key = [{"AttributeName": "id", "KeyType": "HASH"}]
        index = {"IndexName": "by_id", "KeySchema": key, "Projection": {"ProjectionType": "ALL"}}
        table = {"KeySchema": key, "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}]}
        return {
            "Table": resource("DynamoDB::Table", **table, GlobalSecondaryIndexes=[index] if second else []),
            "Bucket": resource(
                "S3::Bucket", VersioningConfiguration={"Status": "Enabled" if second else "Suspended"}
            ),
            "Emptier": {"Type": "Custom::S3AutoDeleteObjects", "Properties": {"BucketName": ref("Bucket")}},
            "Queue": resource("SQS::Queue", FifoQueue=True, VisibilityTimeout=7 if second else 5),
            "Key": resource(
                "KMS::Key", KeyPolicy=policy("kms:*", Principal="*", Resource="*", Sid=f"Is{second}")
            ),
            "Alias": resource("KMS::Alias", AliasName="alias/app", TargetKeyId=arn("Key")),
            "Secret": resource("SecretsManager::Secret", GenerateSecretString={}, Description=str(second)),
            "Group": resource("IAM::Group"),
            "User": resource("IAM::User", Groups=[ref("Group")] if second else []),
            "Logs": resource("Logs::LogGroup", RetentionInDays=7 if second else 1),
        }

    ids = stacks.deploy(resources(second=False))
    session.client("dynamodb").put_item(TableName=ids["Table"], Item={"id": {"S": "1"}})
    session.client("s3").put_object(Bucket=ids["Bucket"], Key="note", Body=b"kept")
    secret = session.client("secretsmanager").get_secret_value(SecretId=ids["Secret"])["SecretString"]

    assert stacks.deploy(resources(second=True)) == ids
    assert session.client("dynamodb").scan(TableName=ids["Table"], IndexName="by_id")["Count"] == 1
    assert session.client("s3").get_object(Bucket=ids["Bucket"], Key="note")["Body"].read() == b"kept"
    assert session.client("secretsmanager").get_secret_value(SecretId=ids["Secret"])["SecretString"] == secret
    queue = session.client("sqs").get_queue_attributes(QueueUrl=ids["Queue"], AttributeNames=["All"])
    assert queue["Attributes"]["VisibilityTimeout"] == "7"
    assert "IsTrue" in session.client("kms").get_key_policy(KeyId=ids["Key"], PolicyName="default")["Policy"]

    destroyed = stacks.destroy()
    assert destroyed["StackStatus"] == "DELETE_COMPLETE", destroyed["StackStatusReason"]
    assert session.client("s3").list_buckets()["Buckets"] == []


def test_a_bucket_with_objects_fails_to_delete(stacks, session):
    ids = stacks.deploy({"Bucket": resource("S3::Bucket")})
    session.client("s3").put_object(Bucket=ids["Bucket"], Key="note", Body=b"kept")
    assert stacks.destroy()["StackStatus"] == "DELETE_FAILED"
    assert stacks.ids() == ids
