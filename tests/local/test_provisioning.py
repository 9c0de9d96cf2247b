import pytest

from agentcore_memory import IndexedKey, MemorySpec, Semantic, Summary
from agentcore_memory.errors import ConfigurationError
from agentcore_memory.spec.render import render
from agentcore_memory_local import provisioning
from agentcore_memory_local.errors import ApiError
from tests.contract.target import policy, refused, say
from tests.local.support import control_plane, data_plane

BEFORE = render(MemorySpec(name="kept", strategies=[Semantic()], indexed_keys=[IndexedKey("team")]))


@pytest.fixture
def memory(local_service):
    return provisioning.create_memory(BEFORE | {"Tags": {"Lower": "a"}}, "123456789012", "us-east-1")


def test_an_update_keeps_the_data_and_the_ids_of_unchanged_strategies(local_service, memory):
    data, chat = data_plane(local_service), {"memoryId": memory["id"], "actorId": "ana", "sessionId": "one"}
    say(data, chat)
    spec = MemorySpec(
        name="kept", strategies=[Summary(), Semantic(ttl_days=40)], indexed_keys=[IndexedKey("team")]
    )
    updated = provisioning.update_memory(
        memory["arn"], render(spec) | {"EventExpiryDuration": "9", "Tags": {"B": "b"}}
    )
    assert (updated["id"], updated["eventExpiryDuration"]) == (memory["id"], 9)
    assert updated["strategies"][1]["strategyId"] == memory["strategies"][0]["strategyId"]
    assert len(data.list_events(**chat)["events"]) == 1
    assert control_plane(local_service).list_tags_for_resource(resourceArn=memory["arn"])["tags"] == {
        "B": "b"
    }


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"Name": "other"}, "replace"),
        ({"IndexedKeys": [{"Key": "other", "Type": "STRING"}]}, "team"),
        ({"EventExpiryDuration": 1}, "eventExpiryDuration"),
        ({"Colour": "red"}, "Colour"),
        ({"Status": "ACTIVE", "Description": ""}, "description"),
    ],
)
def test_a_refused_update_changes_nothing(memory, change, named):
    with pytest.raises(ApiError, match=named):
        provisioning.update_memory(memory["arn"], BEFORE | change)
    assert provisioning.describe_memory(memory["arn"]) == memory


def test_policies_and_memories_can_be_deleted_twice(local_service, memory):
    control, arn = control_plane(local_service), memory["arn"]
    statement = {
        "Principal": {"AWS": "210987654321"},
        "Action": "bedrock-agentcore:ListEvents",
        "Resource": arn,
    }
    provisioning.put_resource_policy(arn, policy(statement))
    assert "210987654321" in control.get_resource_policy(resourceArn=arn)["policy"]
    provisioning.delete_resource_policy(arn)
    with refused("ResourceNotFoundException"):
        control.get_resource_policy(resourceArn=arn)
    for _ in range(2):
        provisioning.delete_memory(arn)
        provisioning.delete_resource_policy(arn)
    assert control.list_memories()["memories"] == []


def test_a_spec_that_aws_would_refuse_is_refused(service):
    with pytest.raises(ConfigurationError, match="sessionId"):
        service.create(MemorySpec(name="bad", strategies=[Summary(namespace="/s/{actorId}/")]))
