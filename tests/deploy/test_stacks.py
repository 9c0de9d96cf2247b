"""The lifecycle of a stack, and what it does to a memory."""

import json

import pytest
from botocore.exceptions import ClientError

from tests.deploy.tools import memory, memory_names, ref, resource

pytestmark = pytest.mark.slow

BROKEN = {
    **resource("SSM::Parameter", Type="String", Value={"Fn::ImportValue": "absent"}),
    "DependsOn": "Memory",
}


KEPT_ON_DELETE = [("Delete", []), ("Retain", ["notes"]), ("RetainExceptOnCreate", ["notes"])]


@pytest.mark.parametrize(("policy", "left"), KEPT_ON_DELETE)
def test_destroy_obeys_the_deletion_policy(stacks, session, policy, left):
    stacks.deploy({"Memory": {**memory(), "DeletionPolicy": policy}})
    assert stacks.destroy()["StackStatus"] == "DELETE_COMPLETE"
    assert memory_names(session) == left


@pytest.mark.parametrize(("policy", "left"), KEPT_ON_DELETE)
def test_removal_from_the_template_obeys_the_deletion_policy(stacks, session, policy, left):
    stacks.deploy({"Memory": {**memory(), "DeletionPolicy": policy}})
    stacks.deploy({"Queue": resource("SQS::Queue")})
    assert memory_names(session) == left


@pytest.mark.parametrize(
    ("policy", "left"), [("Delete", []), ("Retain", ["notes"]), ("RetainExceptOnCreate", [])]
)
def test_a_failed_create_obeys_the_deletion_policy(stacks, session, policy, left):
    stacks.deploy(
        {"Memory": {**memory(), "DeletionPolicy": policy}, "Broken": BROKEN}, expect="ROLLBACK_COMPLETE"
    )
    assert memory_names(session) == left
    assert stacks.describe()["StackStatusReason"] == "Broken: No export named absent found"


def test_the_request_can_turn_retain_into_retain_except_on_create(stacks, session):
    resources = {"Memory": {**memory(), "DeletionPolicy": "Retain"}, "Broken": BROKEN}
    stacks.deploy(resources, expect="ROLLBACK_COMPLETE", request={"RetainExceptOnCreate": True})
    assert memory_names(session) == []


@pytest.mark.parametrize(("policy", "left"), [("Delete", ["second"]), ("Retain", ["first", "second"])])
def test_a_replacement_reaches_dependants_and_obeys_its_policy(stacks, session, policy, left):
    pointer = resource("SSM::Parameter", Name="pointer", Type="String", Value=ref("Memory"))
    for name in ("first", "second"):
        ids = stacks.deploy({"Pointer": pointer, "Memory": {**memory(name), "UpdateReplacePolicy": policy}})
    assert memory_names(session) == left
    assert session.client("ssm").get_parameter(Name="pointer")["Parameter"]["Value"] == ids["Memory"]


def test_a_new_key_under_the_same_name_fails_and_loses_nothing(stacks, session):
    before = stacks.deploy({"Memory": memory()})
    key = session.client("kms").create_key()["KeyMetadata"]["Arn"]
    assert (
        stacks.deploy({"Memory": memory(EncryptionKeyArn=key)}, expect="UPDATE_ROLLBACK_COMPLETE") == before
    )
    assert "custom-named" in stacks.describe()["StackStatusReason"]


@pytest.mark.parametrize("changed", [memory(days=60), memory("renamed")])
def test_a_failed_update_is_taken_back(stacks, session, changed):
    before = stacks.deploy({"Memory": memory()})
    assert stacks.deploy({"Memory": changed, "Broken": BROKEN}, expect="UPDATE_ROLLBACK_COMPLETE") == before
    live = session.client("bedrock-agentcore-control").get_memory(memoryId=before["Memory"].partition("/")[2])
    assert live["memory"]["eventExpiryDuration"] == 30
    assert memory_names(session) == ["notes"]
    assert stacks.client.get_template(StackName="app")["TemplateBody"] == {"Resources": {"Memory": memory()}}


def test_without_rollback_a_failed_create_can_be_continued(stacks):
    request = {"DisableRollback": True}
    first = stacks.deploy({"Memory": memory(), "Broken": BROKEN}, expect="CREATE_FAILED", request=request)
    assert stacks.deploy({"Memory": memory()}) == first


def test_a_half_made_resource_is_rolled_back_too(stacks, session):
    role = resource(
        "IAM::Role", AssumeRolePolicyDocument={}, ManagedPolicyArns=["arn:aws:iam::aws:policy/Absent"]
    )
    stacks.deploy({"Role": role}, expect="ROLLBACK_COMPLETE")
    assert session.client("iam").list_roles()["Roles"] == []


def test_an_unchanged_template_is_no_update(stacks):
    stacks.deploy({"Memory": memory()})
    with pytest.raises(ClientError, match="No updates are to be performed"):
        stacks.deploy({"Memory": memory()})


def test_an_export_in_use_stays(stacks):
    outputs = {"Arn": {"Value": ref("Memory"), "Export": {"Name": "shared"}}}
    ids = stacks.deploy({"Memory": memory()}, Outputs=outputs)
    values = {
        "Strong": {"Value": {"Fn::ImportValue": "shared"}},
        "Weak": {"Value": {"Fn::GetStackOutput": {"StackName": "app", "OutputName": "Arn"}}},
    }
    stacks.deploy({"Queue": resource("SQS::Queue")}, name="user", Outputs=values)
    assert stacks.outputs("user") == {"Strong": ids["Memory"], "Weak": ids["Memory"]}

    stacks.deploy({"Memory": memory()}, expect="UPDATE_ROLLBACK_COMPLETE")
    assert "in use by user" in stacks.destroy()["StackStatusReason"]
    stacks.destroy("user")
    assert stacks.destroy()["StackStatus"] == "DELETE_COMPLETE"


def test_termination_protection(stacks):
    stacks.deploy({"Memory": memory()}, request={"EnableTerminationProtection": True})
    with pytest.raises(ClientError, match="TerminationProtection"):
        stacks.destroy()


def test_a_nested_stack_is_rolled_back_with_its_parent(stacks, session):
    inner = {
        "Parameters": {"Name": {"Type": "String"}},
        "Resources": {"Memory": {**memory(ref("Name")), "DeletionPolicy": "RetainExceptOnCreate"}},
        "Outputs": {"Arn": {"Value": ref("Memory")}},
    }
    session.client("s3").create_bucket(Bucket="templates")
    session.client("s3").put_object(Bucket="templates", Key="inner.json", Body=json.dumps(inner))
    url = "https://templates.s3.us-east-1.amazonaws.com/inner.json"
    nested = resource("CloudFormation::Stack", TemplateURL=url, Parameters={"Name": "inner"})

    stacks.deploy({"Memory": nested, "Broken": BROKEN}, name="bad", expect="ROLLBACK_COMPLETE")
    assert memory_names(session) == []
    stacks.deploy({"Memory": nested}, Outputs={"Arn": {"Value": {"Fn::GetAtt": ["Memory", "Outputs.Arn"]}}})
    assert ":memory/inner-" in stacks.outputs()["Arn"]
    stacks.destroy()
    assert memory_names(session) == ["inner"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("!Sub '${AWS::Region}/${Size}/${!Kept}'", "us-east-1/3/${Kept}"),
        ("!Sub ['${Queue.QueueName}-${x}', {x: !Ref 'AWS::StackName'}]", "jobs-app"),
        ("!Join ['+', !Ref Items]", "a+b"),
        ("!Select [1, !Split ['/', 'x/y']]", "y"),
        ("!Select [0, !GetAZs '']", "us-east-1a"),
        ("!FindInMap [Sizes, !Ref 'AWS::Region', Most]", "9"),
        ("!If [Large, !Ref Absent, small]", "small"),
        ("!GetAtt Queue.Arn", "arn:aws:sqs:us-east-1:123456789012:jobs"),
        ("!Base64 hi", "aGk="),
        ("!ToJsonString {day: 2012-10-17, gone: !Ref 'AWS::NoValue'}", '{"day":"2012-10-17"}'),
        ("'{{resolve:ssm:colour}}'", "teal"),
        ("'{{resolve:secretsmanager:login:SecretString:user::}}'", "ana"),
    ],
)
def test_intrinsic_functions(stacks, session, expression, expected):
    session.client("ssm").put_parameter(Name="colour", Type="String", Value="teal")
    session.client("secretsmanager").create_secret(Name="login", SecretString='{"user": "ana"}')
    template = f"""
        Parameters:
          Size: {{Type: Number, Default: 3}}
          Items: {{Type: CommaDelimitedList, Default: 'a,b'}}
        Mappings: {{Sizes: {{us-east-1: {{Most: 9}}}}}}
        Conditions:
          Small: !Equals [!Ref Size, 3]
          Large: !And [!Not [!Condition Small], !Or [true, false]]
        Resources:
          Queue: {{Type: 'AWS::SQS::Queue', Properties: {{QueueName: jobs, DelaySeconds: !Ref Size}}}}
          Absent: {{Type: 'AWS::SQS::Queue', Condition: Large}}
        Outputs:
          Result:
            Value: {expression}
    """
    stacks.client.create_stack(StackName="app", TemplateBody=template)
    assert stacks.outputs() == {"Result": expected}
    assert list(stacks.ids()) == ["Queue"]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (
            {"Resources": {"Db": resource("RDS::DBCluster")}},
            r"cannot deploy AWS::RDS::DBCluster \(Db\).*--stack",
        ),
        (
            {"Resources": {"M": memory()}, "Transform": "AWS::Serverless-2016-10-31"},
            "cannot run the transform",
        ),
        (
            {"Resources": {"M": memory()}, "Parameters": {"P": {"Type": "String"}}},
            r"\['P'\] must have values",
        ),
        ({"Resources": {"M": memory(ref("M"))}}, "Circular dependency"),
        ({"Resources": {}}, "At least one Resources member"),
    ],
)
def test_a_template_that_cannot_be_deployed_is_refused_at_once(stacks, template, message):
    with pytest.raises(ClientError, match=message):
        stacks.client.create_stack(StackName="app", TemplateBody=json.dumps(template))
    assert stacks.client.describe_stacks()["Stacks"] == []


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"Fn::Transform": {"Name": "Macro"}}, "cannot evaluate"),
        ({"Fn::GetAtt": ["Memory", "StrategyId"]}, "has no attribute StrategyId"),
        (ref("Misspelt"), "Unresolved resource dependencies [Misspelt]"),
    ],
)
def test_a_value_that_cannot_be_evaluated_fails_the_stack(stacks, value, message):
    stacks.deploy({"Memory": memory()}, Outputs={"Out": {"Value": value}}, expect="ROLLBACK_COMPLETE")
    assert message in stacks.describe()["StackStatusReason"]


def test_events_keep_their_order_when_sorted_by_the_millisecond(stacks):
    stacks.deploy({"Memory": memory()})
    events = stacks.client.describe_stack_events(StackName="app")["StackEvents"]
    times = [event["Timestamp"].isoformat(timespec="milliseconds") for event in events]
    assert times == sorted(set(times), reverse=True)


def test_a_resource_leads_to_the_stack_that_holds_it(stacks):
    ids = stacks.deploy({"Memory": memory()})
    [found] = stacks.client.describe_stack_resources(PhysicalResourceId=ids["Memory"])["StackResources"]
    assert (found["StackName"], found["LogicalResourceId"]) == ("app", "Memory")
    with pytest.raises(ClientError, match="Stack for elsewhere does not exist"):
        stacks.client.describe_stack_resources(PhysicalResourceId="elsewhere")
