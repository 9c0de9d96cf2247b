import json
import re

import pytest

from tests.contract.target import policy, refused, unique

PER_ACTOR = "/strategies/{memoryStrategyId}/actors/{actorId}/"


@pytest.fixture(scope="module")
def memory(target):
    strategies = [
        {"semanticMemoryStrategy": {"name": "facts"}},
        {"summaryMemoryStrategy": {"name": "summaries"}},
        {"userPreferenceMemoryStrategy": {"name": "likes", "namespaceTemplates": ["/{app}/{actorId}/"]}},
    ]
    return target.memory(memoryStrategies=strategies, namespaceKeys=[{"key": "app"}], tags={"a": "1"})


def by_name(memory):
    return {strategy["name"]: strategy for strategy in memory["strategies"]}


def test_ids_are_the_name_and_ten_characters(target, memory):
    assert re.fullmatch(rf"{memory['name']}-[a-zA-Z0-9]{{10}}", memory["id"])
    assert re.fullmatch(r"facts-[a-zA-Z0-9]{10}", by_name(memory)["facts"]["strategyId"])
    assert memory["arn"].endswith(f":{target.account}:memory/{memory['id']}")
    assert memory["id"] in target.control.get_paginator("list_memories").paginate().search("memories[].id")


def test_default_namespaces(memory):
    assert by_name(memory)["facts"]["namespaceTemplates"] == [PER_ACTOR]
    assert by_name(memory)["summaries"]["namespaceTemplates"] == [PER_ACTOR + "sessions/{sessionId}/"]


EPISODES = {"name": "e", "namespaceTemplates": ["/e/{actorId}/"]}


@pytest.mark.parametrize(
    "strategies",
    [
        [{"summaryMemoryStrategy": {"name": "s", "namespaceTemplates": ["/s/{actorId}/"]}}],
        [{"semanticMemoryStrategy": {"name": "a"}}, {"semanticMemoryStrategy": {"name": "b"}}],
        [{"episodicMemoryStrategy": EPISODES}],
        [{"episodicMemoryStrategy": EPISODES | {"reflectionConfiguration": {"namespaceTemplates": ["/r/"]}}}],
    ],
    ids=["summary without a session", "one type twice", "default reflections", "reflections elsewhere"],
)
def test_bad_strategies_are_refused(target, strategies):
    with refused("ValidationException"):
        created = target.control.create_memory(
            name=unique(), eventExpiryDuration=7, memoryStrategies=strategies
        )
        target.cleanup.callback(target.delete_memory, created["memory"]["id"])


def test_a_namespace_key_in_use_cannot_be_dropped(target, memory):
    with refused("ValidationException"):
        target.control.update_memory(memoryId=memory["id"], namespaceKeys=[{"key": "other"}])


def test_strategies_are_added_modified_and_deleted(target):
    memory = target.memory(memoryStrategies=[{"semanticMemoryStrategy": {"name": "facts"}}])
    facts = {"memoryStrategyId": memory["strategies"][0]["strategyId"]}

    def change(**changes):
        target.control.update_memory(memoryId=memory["id"], memoryStrategies=changes)
        return by_name(target.active(memory["id"]))

    ttl = {"recordExpirySpecification": {"recordExpiryDurationDays": 45}}
    modified = change(modifyMemoryStrategies=[facts | ttl | {"namespaceTemplates": ["/f/{actorId}/"]}])[
        "facts"
    ]
    assert modified["strategyId"] == facts["memoryStrategyId"]
    assert (modified["namespaceTemplates"], modified["recordExpiryDurationDays"]) == (["/f/{actorId}/"], 45)

    cleared = change(modifyMemoryStrategies=[facts | {"recordExpirySpecification": {"action": "REMOVE"}}])
    assert "recordExpiryDurationDays" not in cleared["facts"]
    assert change(addMemoryStrategies=[{"summaryMemoryStrategy": {"name": "s"}}]).keys() == {"facts", "s"}
    assert change(deleteMemoryStrategies=[facts]).keys() == {"s"}


def test_tags(target, memory):
    arn = {"resourceArn": memory["arn"]}
    target.control.tag_resource(**arn, tags={"b": "2", "c": "3"})
    target.control.untag_resource(**arn, tagKeys=["b", "c"])
    assert target.control.list_tags_for_resource(**arn)["tags"] == {"a": "1"}


def test_a_resource_policy_names_exactly_its_memory(target, memory):
    arn = {"resourceArn": memory["arn"]}
    statement = {"Principal": {"AWS": target.account}, "Action": "bedrock-agentcore:ListEvents"}
    with refused("ValidationException"):
        target.control.put_resource_policy(**arn, policy=json.dumps(policy(statement | {"Resource": "*"})))

    target.control.put_resource_policy(
        **arn, policy=json.dumps(policy(statement | {"Resource": memory["arn"]}))
    )
    (stored,) = json.loads(target.control.get_resource_policy(**arn)["policy"])["Statement"]
    assert stored["Resource"] == memory["arn"]
    target.control.delete_resource_policy(**arn)


def test_a_deleted_memory_is_not_found(target):
    memory = target.memory()
    target.delete_memory(memory["id"])
    with refused("ResourceNotFoundException"):
        target.data.list_actors(memoryId=memory["id"])
