import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.contract.target import listed, message, say

RECORD_TYPE = "x-amz-agentcore-memory-recordType"
TALK = [
    message("I live in Oslo. I always prefer aisle seats. Please book my flight to Rome."),
    message("Your flight from Oslo to Rome is booked, in an aisle seat.", "ASSISTANT"),
    message("Thank you, that is all. Goodbye."),
]


@pytest.fixture(scope="module")
def memory(target):
    def strategy(name, template, **members):
        return {"name": name, "namespaceTemplates": [template], **members}

    ttl = {"recordExpirySpecification": {"recordExpiryDurationDays": 40}}
    team = {"key": "team", "type": "STRING", "extractionType": "STRICTLY_CONSISTENT"}
    schema = {"memoryRecordSchema": {"metadataSchema": [team]}}
    reflections = {"reflectionConfiguration": {"namespaceTemplates": ["/u/{actorId}/episodes/"]}}
    return target.memory(
        memoryStrategies=[
            {"semanticMemoryStrategy": strategy("facts", "/u/{actorId}/facts/", **ttl, **schema)},
            {"userPreferenceMemoryStrategy": strategy("likes", "/u/{actorId}/likes/{app}/", **ttl)},
            {"summaryMemoryStrategy": strategy("summaries", "/u/{actorId}/summaries/{sessionId}")},
            {
                "episodicMemoryStrategy": strategy(
                    "episodes", "/u/{actorId}/episodes/{sessionId}/", **reflections
                )
            },
        ],
        indexedKeys=[{"key": "team", "type": "STRING"}],
        namespaceKeys=[{"key": "app"}],
    )


def records(target, chat, folder="", minutes=5):
    namespace = f"/u/{chat['actorId']}/{folder}"
    return target.eventually(lambda: listed(target.data, chat["memoryId"], namespace=namespace), minutes)


def test_each_strategy_writes_its_own_format(target, chat):
    say(target.data, chat, payload=TALK, extractionConfig={"namespaceVariables": {"app": "web"}})
    assert any("Oslo" in fact["content"]["text"] for fact in records(target, chat, "facts/"))

    preference = json.loads(records(target, chat, "likes/web/")[0]["content"]["text"])
    assert preference.keys() == {"context", "preference", "categories"}

    folder = f"summaries/{chat['sessionId']}/"

    def summaries():
        by_type = {r["metadata"][RECORD_TYPE]["stringValue"]: r for r in records(target, chat, folder)}
        return by_type.keys() == {"BASE", "FULL_SESSION"} and by_type

    topics = target.eventually(summaries, minutes=20)["BASE"]
    assert re.fullmatch(r'(\s*<topic name="[^"]*">.*?</topic>\s*)+', topics["content"]["text"], re.S)
    assert topics["namespaces"] == [f"/u/{chat['actorId']}/{folder}"]

    episode = json.loads(records(target, chat, f"episodes/{chat['sessionId']}/", 30)[0]["content"]["text"])
    assert episode.keys() == {"situation", "intent", "assessment", "justification", "reflection", "turns"}
    reflection = records(target, chat, "episodes/", 30)[0]
    assert json.loads(reflection["content"]["text"]).keys() == {"title", "use_cases", "hints", "confidence"}
    assert reflection["metadata"][RECORD_TYPE] == {"stringValue": "REFLECTION"}


def test_a_missing_variable_silently_skips_that_strategy_alone(target, chat):
    say(target.data, chat, payload=TALK)
    records(target, chat, "facts/")
    target.wait(180)
    assert listed(target.data, chat["memoryId"], namespacePath=f"/u/{chat['actorId']}/likes/") == []


def test_skipped_events_and_blobs_are_not_extracted_but_json_is(target, chat):
    say(target.data, chat, "I live in Lima.", extractionMode="SKIP")
    say(target.data, chat, payload=[{"blob": "I live in Quito."}])
    say(target.data, chat, payload=[{"json": {"content": {"user": {"home_city": "Oslo"}}}}])
    facts = " ".join(fact["content"]["text"] for fact in records(target, chat, "facts/"))
    assert ("Oslo" in facts, "Lima" in facts, "Quito" in facts) == (True, False, False)


def test_ingested_data_is_extracted_and_stores_no_event(target, chat):
    source = {"inline": {"payload": TALK}}
    reply = target.data.ingest_data(**chat, source=source, contentTimestamp=datetime.now(UTC))
    assert (reply["ResponseMetadata"]["HTTPStatusCode"], reply["sessionId"]) == (202, chat["sessionId"])
    assert records(target, chat, "facts/")
    assert target.data.list_events(**chat)["events"] == []


def test_records_carry_the_strategys_ttl_and_outlive_their_event(target, chat):
    event = say(target.data, chat, payload=TALK)
    fact = records(target, chat, "facts/")[0]
    target.data.delete_event(**chat, eventId=event["eventId"])
    stored = target.data.get_memory_record(memoryId=chat["memoryId"], memoryRecordId=fact["memoryRecordId"])
    lifetime = stored["memoryRecord"]["expiresAt"] - fact["createdAt"]
    assert abs(lifetime - timedelta(days=40)) < timedelta(hours=1)


def test_records_with_different_strict_values_never_merge(target, chat):
    for team in ("red", "blue"):
        say(target.data, chat, "I live in Oslo.", metadata={"team": {"stringValue": team}})

    def teams():
        return {fact["metadata"]["team"]["stringValue"] for fact in records(target, chat, "facts/")}

    assert target.eventually(lambda: teams() == {"red", "blue"})


def test_a_slash_in_an_actor_id_puts_its_records_under_another_actor(target, chat):
    say(target.data, chat | {"actorId": chat["actorId"] + "/x"}, "I live in Oslo.")
    path = f"/u/{chat['actorId']}/"
    found = target.eventually(lambda: listed(target.data, chat["memoryId"], namespacePath=path))
    assert all(summary["namespaces"][0].startswith(f"{path}x/") for summary in found)


def test_only_failed_jobs_are_listed(target, chat):
    say(target.data, chat)
    wanted = {"actorId": chat["actorId"]}
    assert target.data.list_memory_extraction_jobs(memoryId=chat["memoryId"], filter=wanted)["jobs"] == []
