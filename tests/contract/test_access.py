from datetime import UTC, datetime

import pytest

from tests.contract.target import contents, listed, record, refused, say, write

PREFIX = "bedrock-agentcore:"
OWN = "/u/${aws:PrincipalTag/actorId}/*"
DENIED = "AccessDeniedException"


@pytest.fixture(scope="module")
def memory(target):
    return target.memory()


@pytest.fixture(scope="module")
def ids(target, memory):
    """Alice's record and Bob's."""
    ids = write(target.data, memory["id"], record("hers", "/u/alice/facts/"), record("his", "/u/bob/facts/"))
    target.eventually(lambda: len(listed(target.data, memory["id"], namespacePath="/u/")) >= 2)
    return ids


def allow(memory, actions, condition):
    return {
        "Action": [PREFIX + action for action in actions],
        "Resource": memory["arn"],
        "Condition": condition,
    }


def as_alice(target, memory, *statements):
    reachable = {"Action": PREFIX + "ListActors", "Resource": memory["arn"]}
    data = target.data_as(target.role(reachable, *statements), Tags=[{"Key": "actorId", "Value": "alice"}])
    target.eventually(lambda: data.list_actors(memoryId=memory["id"]))
    return data


@pytest.fixture(scope="module")
def alice(target, memory):
    def own(key, other):
        return {"StringLike": {PREFIX + key: OWN}, "Null": {PREFIX + other: "true"}}

    records = ["ListMemoryRecords", "GetMemoryRecord", "BatchCreateMemoryRecords"]
    both = {"StringLike": {PREFIX + "namespace": OWN, PREFIX + "sourceNamespace": OWN}}
    return as_alice(
        target,
        memory,
        allow(memory, ["CreateEvent"], {"StringEquals": {PREFIX + "actorId": "${aws:PrincipalTag/actorId}"}}),
        allow(memory, records, own("namespace", "namespacePath")),
        allow(memory, ["ListMemoryRecords"], own("namespacePath", "namespace")),
        allow(memory, ["BatchUpdateMemoryRecords"], both),
    )


def test_a_principal_tag_fences_events(alice, chat):
    assert say(alice, chat | {"actorId": "alice"})["actorId"] == "alice"
    with refused(DENIED):
        say(alice, chat | {"actorId": "bob"})


@pytest.mark.parametrize("scope", [{"namespace": "/u/alice/facts/"}, {"namespacePath": "/u/alice/"}])
def test_own_records_are_readable(alice, memory, ids, scope):
    assert contents(listed(alice, memory["id"], **scope)) == ["hers"]


@pytest.mark.parametrize(
    "scope",
    [
        {"namespace": "/u/bob/facts/"},
        {"namespacePath": "/u/"},
        {"namespacePath": "/u/alice"},
        {"namespace": "/u/alice/facts/", "namespacePath": "/u/"},
    ],
)
def test_other_scopes_are_denied(alice, memory, scope):
    with refused(DENIED):
        listed(alice, memory["id"], **scope)


def test_a_key_is_filled_only_from_the_parameter_of_its_name(target, memory, ids):
    paths_only = allow(memory, ["ListMemoryRecords"], {"StringLike": {PREFIX + "namespacePath": OWN}})
    data = as_alice(target, memory, paths_only)
    assert listed(data, memory["id"], namespacePath="/u/alice/facts/")
    with refused(DENIED):
        listed(data, memory["id"], namespace="/u/alice/facts/")


def test_a_read_by_id_must_state_the_true_namespace(alice, memory, ids):
    hers, his = ({"memoryId": memory["id"], "memoryRecordId": record_id} for record_id in ids)
    assert (
        alice.get_memory_record(**hers, namespace="/u/alice/facts/")["memoryRecord"]["content"]["text"]
        == "hers"
    )
    with refused(DENIED):
        alice.get_memory_record(**hers)
    with refused("ResourceNotFoundException"):
        alice.get_memory_record(**his, namespace="/u/alice/facts/")


def test_a_neighbours_record_cannot_be_pulled_in(alice, memory, ids):
    def pull(source):
        item = {"memoryRecordId": ids[1], "namespaces": ["/u/alice/facts/"], "sourceNamespaces": [source]}
        records = [item | {"timestamp": datetime.now(UTC)}]
        return alice.batch_update_memory_records(memoryId=memory["id"], records=records)

    with refused(DENIED):
        pull("/u/bob/facts/")
    assert [failed["errorCode"] for failed in pull("/u/alice/facts/")["failedRecords"]] == [404]


def test_a_ttl_needs_its_own_permission(alice, memory):
    ttl = {"recordExpirySpecification": {"recordExpiryDurationDays": 31}}
    with refused(DENIED):
        write(alice, memory["id"], record("text", "/u/alice/notes/"), **ttl)
