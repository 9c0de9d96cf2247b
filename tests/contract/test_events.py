import itertools
import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.contract.target import refused, say, texts, unique, where

START = datetime.now(UTC).replace(microsecond=0)
MOMENTS = (START + timedelta(milliseconds=n) for n in itertools.count())
TAGGED = {"k": {"stringValue": "v"}}
HAS_TAG = [where("k", "EQUALS_TO", stringValue="v")]


@pytest.fixture(scope="module")
def memory(target):
    return target.memory()


def converse(target, chat, *lines, **options):
    """Events in order: each is stamped a millisecond after the one before."""
    return [say(target.data, chat, line, eventTimestamp=next(MOMENTS), **options) for line in lines]


def test_events_are_listed_newest_first(target, chat):
    converse(target, chat, "e1", "e2", "e3")
    assert texts(target.data.list_events(**chat)["events"]) == ["e3", "e2", "e1"]


def test_a_page_holds_twenty_unless_told_otherwise(target, chat):
    converse(target, chat, *map(str, range(23)))
    first = target.data.list_events(**chat)
    second = target.data.list_events(**chat, nextToken=first["nextToken"])
    assert texts(first["events"]) == [str(n) for n in range(22, 2, -1)]
    assert texts(second["events"]) == ["2", "1", "0"]


def test_a_filtered_page_can_be_empty_and_still_have_a_token(target, chat):
    converse(target, chat, "wanted", metadata=TAGGED)
    converse(target, chat, "a", "b", "c")
    query = {**chat, "filter": {"eventMetadata": HAS_TAG}, "maxResults": 3}
    first = target.data.list_events(**query)
    assert first["events"] == []
    assert texts(target.data.list_events(**query, nextToken=first["nextToken"])["events"]) == ["wanted"]


@pytest.mark.parametrize(("operator", "expected"), [("EXISTS", ["tagged"]), ("NOT_EXISTS", ["plain"])])
def test_events_are_filtered_by_the_presence_of_a_key(target, chat, operator, expected):
    converse(target, chat, "tagged", metadata=TAGGED)
    converse(target, chat, "plain")
    query = {**chat, "filter": {"eventMetadata": [where("k", operator)]}}
    assert target.eventually(lambda: texts(target.data.list_events(**query)["events"])) == expected


def test_an_id_is_the_events_millisecond_and_eight_hex_digits(target, chat):
    moment = datetime.now(UTC).replace(microsecond=337_000)
    event = say(target.data, chat, eventTimestamp=moment)
    assert re.fullmatch(rf"{round(moment.timestamp() * 1000):019}#[0-9a-f]{{8}}", event["eventId"])
    assert target.data.get_event(**chat, eventId=event["eventId"])["event"]["eventTimestamp"] == moment


def test_payloads_can_be_left_out_and_the_branch_is_main(target, chat):
    say(target.data, chat)
    (event,) = target.data.list_events(**chat, includePayloads=False)["events"]
    assert "payload" not in event
    assert event["branch"] == {"name": "main"}


def test_an_unknown_session_is_empty_but_an_unknown_actor_has_no_list_of_sessions(target, chat):
    assert target.data.list_events(**chat)["events"] == []
    with refused("ResourceNotFoundException"):
        target.data.list_sessions(memoryId=chat["memoryId"], actorId=chat["actorId"])


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"memoryId": "not.a.memory.id"}, "ValidationException"),
        ({"memoryId": "missing-0123456789"}, "ResourceNotFoundException"),
        ({"sessionId": "t:1"}, "ValidationException"),
        ({"actorId": "ana@example.com"}, "ValidationException"),
    ],
)
def test_bad_ids_are_refused(target, chat, change, code):
    with refused(code):
        say(target.data, chat | change)


def test_an_actor_id_may_hold_slashes_and_colons_and_an_arn_names_a_memory(target, memory, chat):
    chat["actorId"] += "/sessions/a:b"
    event = say(target.data, chat | {"memoryId": memory["arn"]})
    assert target.data.get_event(**chat, eventId=event["eventId"])["event"]["actorId"] == chat["actorId"]


def test_a_branch_sees_its_ancestry_but_not_its_siblings(target, chat):
    first, _ = converse(target, chat, "m1", "m2")
    (child,) = converse(target, chat, "a1", branch={"name": "a", "rootEventId": first["eventId"]})
    converse(target, chat, "a2", branch={"name": "a"})
    converse(target, chat, "b1", branch={"name": "b", "rootEventId": first["eventId"]})
    converse(target, chat, "c1", branch={"name": "c", "rootEventId": child["eventId"]})

    def branch(name, parents):
        wanted = {"branch": {"name": name, "includeParentBranches": parents}}
        return texts(target.data.list_events(**chat, filter=wanted)["events"])

    assert branch("a", False) == ["a2", "a1"]
    assert branch("c", True) == ["c1", "a1", "m1"]


def test_branch_and_metadata_filters_both_apply(target, chat):
    (root,) = converse(target, chat, "main", metadata=TAGGED)
    converse(target, chat, "alt", metadata=TAGGED, branch={"name": "alt", "rootEventId": root["eventId"]})
    wanted = {"branch": {"name": "alt", "includeParentBranches": False}, "eventMetadata": HAS_TAG}
    assert target.eventually(lambda: texts(target.data.list_events(**chat, filter=wanted)["events"])) == [
        "alt"
    ]


def test_a_dict_blob_comes_back_as_a_lossy_string_and_json_comes_back_whole(target, chat):
    value = {"a": [1, None], "b": "x=y, z"}
    say(
        target.data,
        chat,
        payload=[{"blob": value}, {"blob": json.dumps(value)}, {"json": {"content": value}}],
    )
    lossy, encoded, whole = target.data.list_events(**chat)["events"][0]["payload"]
    assert lossy["blob"] == "{a=[1, null], b=x=y, z}"
    assert json.loads(encoded["blob"]) == whole["json"]["content"] == value


def test_a_repeated_token_writes_once(target, chat):
    options = {"clientToken": unique(), "eventTimestamp": datetime.now(UTC)}
    say(target.data, chat, **options)
    say(target.data, chat, **options)
    assert len(target.data.list_events(**chat)["events"]) == 1


def test_actors_and_sessions_stay_listed_after_their_events_are_deleted(target, chat):
    event = say(target.data, chat)
    target.data.delete_event(**chat, eventId=event["eventId"])
    with refused("ResourceNotFoundException"):
        target.data.get_event(**chat, eventId=event["eventId"])

    actor = {"memoryId": chat["memoryId"], "actorId": chat["actorId"]}
    sessions = target.eventually(lambda: target.data.list_sessions(**actor)["sessionSummaries"])
    assert [session["sessionId"] for session in sessions] == [chat["sessionId"]]
    assert target.data.list_sessions(**actor, filter={"eventFilter": "HAS_EVENTS"})["sessionSummaries"] == []
    actors = target.data.get_paginator("list_actors").paginate(memoryId=chat["memoryId"])
    assert chat["actorId"] in actors.search("actorSummaries[].actorId")
