from datetime import UTC, datetime, timedelta

import pytest

from tests.contract.target import contents, listed, record, refused, unique, where, write

SYSTEM = "x-amz-agentcore-memory-"
UNKNOWN_ID = "mem-" + "0" * 36


@pytest.fixture(scope="module")
def memory(target):
    schema = [{"key": "team", "type": "STRING", "extractionType": "STRICTLY_CONSISTENT"}]
    facts = {
        "name": "facts",
        "namespaceTemplates": ["/facts/{actorId}/"],
        "memoryRecordSchema": {"metadataSchema": schema},
        "recordExpirySpecification": {"recordExpiryDurationDays": 40},
    }
    types = {"team": "STRING", "topics": "STRINGLIST", "rank": "NUMBER"}
    return target.memory(
        memoryStrategies=[{"semanticMemoryStrategy": facts}],
        indexedKeys=[{"key": key, "type": kind} for key, kind in types.items()],
    )


@pytest.fixture
def root():
    return f"/{unique()}/"


@pytest.fixture
def store(target, memory):
    def store(*records, **options):
        """Writes records, and waits until they are listed."""
        ids = write(target.data, memory["id"], *records, **options)
        wanted = {"namespacePath": "/", "maxResults": 100}
        target.eventually(
            lambda: (
                set(ids) <= {found["memoryRecordId"] for found in listed(target.data, memory["id"], **wanted)}
            )
        )
        return ids

    return store


def get(target, memory, record_id, **options):
    reply = target.data.get_memory_record(memoryId=memory["id"], memoryRecordId=record_id, **options)
    return reply["memoryRecord"]


def update(target, memory, record_id, options=None, **members):
    item = {"memoryRecordId": record_id, "timestamp": datetime.now(UTC), **members}
    return target.data.batch_update_memory_records(memoryId=memory["id"], records=[item], **(options or {}))


def search(target, memory, query, scope, **criteria):
    criteria["searchQuery"] = query
    return target.data.retrieve_memory_records(memoryId=memory["id"], searchCriteria=criteria, **scope)


def test_namespace_is_exact_and_namespace_path_is_a_subtree(target, memory, store, root):
    store(record("node", f"{root}u1/"), record("below", f"{root}u1/s1/"), record("other", f"{root}u10/"))
    for scope, expected in [("namespace", ["node"]), ("namespacePath", ["below", "node"])]:
        query = {scope: f"{root}u1/"}
        assert contents(listed(target.data, memory["id"], **query)) == expected
        assert contents(search(target, memory, "anything", query)["memoryRecordSummaries"]) == expected


def test_a_star_is_no_wildcard(target, memory, store, root):
    store(record("text", f"{root}a/"))
    assert listed(target.data, memory["id"], namespace=f"{root}*") == []


@pytest.mark.parametrize("scope", [{}, {"namespace": "/a.b/"}])
def test_a_query_needs_a_valid_namespace(target, memory, scope):
    with refused("ValidationException"):
        listed(target.data, memory["id"], **scope)


def test_search_has_no_cut_off(target, memory, store, root):
    store(record("The user lives in Oslo.", root), record("Invoices go out quarterly.", root))
    best, unrelated = search(target, memory, "The user lives in Oslo.", {"namespace": root})[
        "memoryRecordSummaries"
    ]
    assert best["content"]["text"] == "The user lives in Oslo."
    assert best["score"] > 0.8
    assert 0.3 < unrelated["score"] < 0.45


def test_top_k_caps_the_hits_and_max_results_the_page(target, memory, store, root):
    store(*(record(f"Note number {n}", root) for n in range(30)))
    assert len(search(target, memory, "note", {"namespace": root})["memoryRecordSummaries"]) == 10
    first = search(target, memory, "note", {"namespace": root}, topK=25)
    rest = search(target, memory, "note", {"namespace": root, "nextToken": first["nextToken"]}, topK=25)
    assert [len(page["memoryRecordSummaries"]) for page in (first, rest)] == [20, 5]
    assert len(set(contents(first["memoryRecordSummaries"] + rest["memoryRecordSummaries"]))) == 25


@pytest.mark.parametrize(
    "metadata", [{"rank": {"stringValue": "high"}}, {f"{SYSTEM}recordType": {"stringValue": "BASE"}}]
)
def test_a_bad_record_fails_alone_in_a_batch_that_succeeds(target, memory, root, metadata):
    good, bad = record("good", root), record("bad", root, metadata=metadata)
    reply = target.data.batch_create_memory_records(memoryId=memory["id"], records=[good, bad])
    assert [item["requestIdentifier"] for item in reply["successfulRecords"]] == [good["requestIdentifier"]]
    (failed,) = reply["failedRecords"]
    assert (failed["requestIdentifier"], failed["errorCode"]) == (bad["requestIdentifier"], 400)


def test_a_repeated_token_writes_a_batch_once(target, memory, store, root):
    item, token = record("once", root), unique()
    store(item, clientToken=token)
    store(item, clientToken=token)
    assert contents(listed(target.data, memory["id"], namespace=root)) == ["once"]


def test_a_missing_record_or_a_false_namespace_is_not_found(target, memory, store, root):
    (record_id,) = store(record("mine", root))
    with refused("ResourceNotFoundException"):
        get(target, memory, record_id, namespace="/other/")
    items = [{"memoryRecordId": record_id, "namespace": "/other/"}, {"memoryRecordId": UNKNOWN_ID}]
    reply = target.data.batch_delete_memory_records(memoryId=memory["id"], records=items)
    assert [failed["errorCode"] for failed in reply["failedRecords"]] == [404, 404]
    assert get(target, memory, record_id, namespace=root)["content"]["text"] == "mine"


def test_a_deleted_record_leaves_the_listing(target, memory, store, root):
    (record_id,) = store(record("gone", root))
    target.eventually(
        lambda: target.data.delete_memory_record(memoryId=memory["id"], memoryRecordId=record_id)
    )
    assert target.eventually(lambda: listed(target.data, memory["id"], namespace=root) == [])


def test_an_update_moves_a_record_with_its_id_and_text(target, memory, store, root):
    (record_id,) = store(record("moving", f"{root}a/"))
    move = {"namespaces": [f"{root}b/"], "sourceNamespaces": [f"{root}a/"]}
    target.eventually(lambda: update(target, memory, record_id, **move)["successfulRecords"])
    (moved,) = target.eventually(lambda: listed(target.data, memory["id"], namespace=f"{root}b/"))
    assert (moved["memoryRecordId"], moved["content"]["text"]) == (record_id, "moving")


@pytest.fixture
def labelled(store, root):
    def labels(team, topics, rank):
        return {
            "team": {"stringValue": team},
            "topics": {"stringListValue": topics},
            "rank": {"numberValue": rank},
        }

    store(
        record("one", root, metadata=labels("red", ["travel", "food"], 1)),
        record("two", root, metadata=labels("blue", ["travelling"], 2)),
        record("bare", root),
    )


def test_metadata_filters(target, memory, root, labelled):
    long_ago = datetime(2020, 1, 1, tzinfo=UTC)
    cases = [
        ([where("team", "EQUALS_TO", stringValue="red")], ["one"]),
        ([where("rank", "EQUALS_TO", numberValue=2)], ["two"]),
        ([where("topics", "CONTAINS", stringValue="travel")], ["one"]),
        ([where("rank", "GREATER_THAN", numberValue=1)], ["two"]),
        ([where("rank", "GREATER_THAN_OR_EQUALS", numberValue=1)], ["one", "two"]),
        ([where("rank", "LESS_THAN", numberValue=2)], ["one"]),
        ([where("rank", "LESS_THAN_OR_EQUALS", numberValue=2)], ["one", "two"]),
        ([where("team", "NOT_EXISTS")], ["bare"]),
        ([where("team", "EXISTS"), where("rank", "LESS_THAN", numberValue=2)], ["one"]),
        ([where(f"{SYSTEM}createdAt", "AFTER", dateTimeValue=long_ago)], ["bare", "one", "two"]),
        ([where(f"{SYSTEM}updatedAt", "BEFORE", dateTimeValue=long_ago)], []),
    ]
    for filters, expected in cases:
        found = listed(target.data, memory["id"], namespace=root, metadataFilters=filters)
        assert contents(found) == expected, filters


def test_filters_run_before_the_search(target, memory, root, labelled):
    blue = [where("team", "EQUALS_TO", stringValue="blue")]
    found = search(target, memory, "one", {"namespace": root}, topK=1, metadataFilters=blue)
    assert contents(found["memoryRecordSummaries"]) == ["two"]


def test_a_key_that_is_not_indexed_cannot_be_filtered(target, memory, root):
    with refused("ValidationException"):
        listed(target.data, memory["id"], namespace=root, metadataFilters=[where("colour", "EXISTS")])


def test_a_new_index_is_not_backfilled(target, memory, store, root):
    metadata = {"late": {"stringValue": "yes"}}
    store(record("before", root, metadata=metadata))
    target.control.update_memory(memoryId=memory["id"], addIndexedKeys=[{"key": "late", "type": "STRING"}])
    target.active(memory["id"])
    store(record("after", root, metadata=metadata))
    late = [where("late", "EQUALS_TO", stringValue="yes")]
    assert contents(listed(target.data, memory["id"], namespace=root, metadataFilters=late)) == ["after"]


def test_naming_a_strategy_drops_keys_outside_its_schema_and_brings_no_ttl(target, memory, store, root):
    metadata = {"team": {"stringValue": "red"}, "rank": {"numberValue": 1}}
    strategy_id = memory["strategies"][0]["strategyId"]
    (record_id,) = store(record("text", root, metadata=metadata, memoryStrategyId=strategy_id))
    stored = get(target, memory, record_id)
    assert [key for key in stored["metadata"] if not key.startswith(SYSTEM)] == ["team"]
    assert "expiresAt" not in stored


def test_a_ttl_is_stamped_restarted_by_an_update_and_removed(target, memory, store, root):
    (record_id,) = store(record("text", root), recordExpirySpecification={"recordExpiryDurationDays": 31})
    stored = get(target, memory, record_id)
    assert abs(stored["expiresAt"] - stored["createdAt"] - timedelta(days=31)) < timedelta(minutes=1)

    target.wait(60)
    assert update(target, memory, record_id, content={"text": "new"})["successfulRecords"]
    assert get(target, memory, record_id)["expiresAt"] > stored["expiresAt"]

    removal = {"recordExpirySpecification": {"action": "REMOVE"}}
    assert update(target, memory, record_id, removal, content={"text": "kept"})["successfulRecords"]
    assert "expiresAt" not in get(target, memory, record_id)
