"""Backups: where they are kept, whose data comes back, and files from release 0.1."""

import gzip
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from agentcore_memory import (
    AccessDenied,
    AgentCoreMemoryError,
    InvalidInput,
    MemorySpec,
    NewRecord,
    RawId,
    Semantic,
    Summary,
)
from agentcore_memory.spec import ids
from agentcore_memory.spec.live import from_live
from agentcore_memory_cli.archive import s3 as uploads
from agentcore_memory_cli.archive.backup import declaration_in
from agentcore_memory_cli.archive.exporting import export
from agentcore_memory_cli.archive.importing import import_file
from agentcore_memory_cli.archive.people import ErasedCounts
from tests.cli.archive_data import EVERYTHING, NOON, contents, fill, lines_of, maker, texts
from tests.cli.backfill_data import EXPORTS

pytestmark = pytest.mark.slow

AT_ONCE = {"settle": timedelta(0)}
PLAIN = MemorySpec(name="plain", strategies=[Semantic(), Summary()])
SAAS = replace(PLAIN, multi_tenant=True, tenant_shared=True)


@pytest.fixture
def new(local_service):
    return maker(local_service)


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "backup.jsonl"


@pytest.fixture
def s3(local_service):
    client = local_service.session().client("s3")
    client.create_bucket(Bucket="backups")
    return client


def people(memory, tenants=(None,)):
    for tenant in tenants:
        for name in ("ana", "bo"):
            memory.actor(name, tenant=tenant).session(name).add_turn(user=f"I am {name} of {tenant}.")
        if tenant:
            memory.tenant(tenant).remember(f"Known to {tenant}.")
    return memory


def facts(memory):
    return texts(record for record in memory.records(subtree="/") if record.kind != "summary")


def delete(service, memory):
    service.session().client("bedrock-agentcore-control").delete_memory(memoryId=memory.id)


@pytest.mark.parametrize("name", ["backup.jsonl.gz", "s3://backups/a b/1.jsonl", "s3://backups/1.jsonl.gz"])
def test_a_backup_goes_to_a_gzip_file_or_s3_and_back(new, file, s3, name):
    source, target = people(new(PLAIN)), new(PLAIN, "target")
    export(source, name)
    if name.startswith("s3"):
        stored = s3.get_object(Bucket="backups", Key=name.removeprefix("s3://backups/"))["Body"].read()
    else:
        stored = file.with_name(name).read_bytes()
    assert (gzip.decompress(stored) if name.endswith(".gz") else stored).startswith(b'{"type":"header"')
    import_file(target, name)
    assert contents(target) == contents(source)
    with pytest.raises(InvalidInput, match="--overwrite"):
        export(source, name)


def test_a_large_backup_goes_up_in_parts(new, file, s3, monkeypatch):
    monkeypatch.setattr(uploads, "_PART", 5 << 20)
    memory = new(PLAIN)
    memory.actor("ana").session("s").add_turn(user="x" * 6_000_000, extract=False)
    export(memory, "s3://backups/large")
    assert s3.head_object(Bucket="backups", Key="large")["ETag"].endswith('-2"')
    assert import_file(memory, "s3://backups/large").events.present == 1


def test_an_interrupted_upload_leaves_the_earlier_backup_and_no_parts(
    new, file, s3, local_service, monkeypatch
):
    memory, address = people(new(PLAIN)), "s3://backups/latest.gz"
    export(memory, address)
    whole = s3.get_object(Bucket="backups", Key="latest.gz")["Body"].read()
    local_service.fail_next("GetMemoryRecord", "AccessDeniedException")
    with pytest.raises(AccessDenied):
        export(memory, address, overwrite=True)
    monkeypatch.setattr(uploads, "_PART", 100)  # S3 takes such parts, and then refuses to join them.
    with pytest.raises(AgentCoreMemoryError, match="CompleteMultipartUpload"):
        export(memory, address, overwrite=True)
    assert s3.get_object(Bucket="backups", Key="latest.gz")["Body"].read() == whole
    assert not s3.list_multipart_uploads(Bucket="backups").get("Uploads")

    s3.put_object(Bucket="backups", Key="latest.gz", Body=whole[:-1])
    with pytest.raises(InvalidInput, match="not a whole gzip file"):
        import_file(memory, address)


@pytest.mark.parametrize(
    ("address", "said"), [("s3://missing/key", "no such bucket"), ("s3://backups/", "names no")]
)
def test_a_wrong_address_shows_before_any_work(new, file, s3, local_service, address, said):
    memory = new(PLAIN)
    for job in (export, import_file):
        with pytest.raises(InvalidInput, match=said):
            job(memory, address)
    assert not local_service.requests("ListActors", "ListMemoryRecords")


def test_a_backup_recreates_its_memory_in_another_region_without_the_erased(new, file, local_service):
    source = fill(new(replace(EVERYTHING, description="Support chats")))
    export(source, file)
    source.actor("silent", tenant="acme").erase(**AT_ONCE)
    spec = from_live(declaration_in(file, source.transport.clients))
    target = new(spec, region="eu-west-1")

    assert (target.region, target.spec) == ("eu-west-1", source.spec)
    assert import_file(target, file).erased == ErasedCounts(actors=1, events=0, records=1)
    assert contents(target) == contents(source)


def test_a_memory_that_get_memory_does_not_reach_is_still_backed_up(file, local_service):
    memory = people(local_service.memory(PLAIN))
    local_service.fail_next("GetMemory", "ResourceNotFoundException")
    assert export(memory, file).events == 2
    assert lines_of(file)[0]["declaration"] is None


def test_an_export_for_a_customer_holds_no_declaration_ledger_or_knowledge_of_others(new, file):
    memory = people(new(SAAS), ["acme", "globex"])
    memory.actor("bo", tenant="acme").erase(**AT_ONCE)
    export(memory.actor("ana", tenant="acme"), file)
    assert "Known to" not in file.read_text()
    export(memory, file, tenant="acme", overwrite=True)
    assert "Known to acme." in file.read_text()
    assert "globex" not in file.read_text()
    assert lines_of(file)[0]["erasures"] is None
    with pytest.raises(InvalidInput, match="holds no declaration"):
        declaration_in(file, memory.transport.clients)
    export(memory, file, overwrite=True)
    assert not [line for line in lines_of(file, "record") if "erasure" in json.dumps(line)]


@pytest.mark.parametrize(
    ("who", "restored"),
    [
        ({"tenant": "acme"}, ["I am ana of acme.", "I am bo of acme.", "Known to acme."]),
        ({"tenant": "acme", "actor": "ana"}, ["I am ana of acme."]),
        ({"actor": RawId("acme2/bo")}, ["I am bo of acme2."]),
    ],
)
def test_import_takes_one_actor_or_tenant(new, file, who, restored):
    export(people(new(SAAS), ["acme", "acme2"]), file)
    target = new(SAAS, "target")
    assert import_file(target, file, **who).events.written == sum("I am" in text for text in restored)
    assert facts(target) == restored
    with pytest.raises(InvalidInput, match="holds nothing under this id"):
        import_file(target, file, tenant="Acme")


@pytest.mark.parametrize("erased_in", ["the memory itself", "the source", "the target"])
def test_whoever_was_erased_after_the_backup_stays_erased(new, file, erased_in):
    source = people(new(SAAS), ["acme", "globex"])
    source.actor("bo", tenant="acme").session("kept").add_turn(user="I keep this.")
    export(source, file)
    target = source if erased_in == "the memory itself" else new(SAAS, "target")
    memory = target if erased_in == "the target" else source
    memory.tenant("globex").erase(**AT_ONCE)
    memory.actor("ana", tenant="acme").erase()  # It counts while it is still pending.
    memory.actor("bo", tenant="acme").session("bo").erase(**AT_ONCE)

    assert import_file(target, file).erased == ErasedCounts(actors=4, events=4, records=12)
    # A fact names no session, so erasing a session leaves it.
    assert facts(target) == ["I am bo of acme.", "I keep this.", "Known to acme."]
    assert [event[:2] for event in contents(target)[0]] == [("acme/bo", "kept")]


def test_someone_who_came_back_before_the_backup_is_restored(new, file, local_service):
    source, target = people(new(PLAIN)), new(PLAIN, "target")
    local_service.advance(days=1)
    source.actor("ana").erase(**AT_ONCE)
    source.actor("ana").session("new").add_turn(user="I am back.", timestamp=NOON)
    export(source, file)
    for _ in range(2):
        assert import_file(target, file).erased == ErasedCounts()
    assert contents(target) == contents(source)


def test_erasures_outlive_the_memory_that_they_were_made_in(new, file, local_service):
    source, later = people(new(PLAIN)), file.with_name("later")
    export(source, file)
    source.actor("ana").erase(**AT_ONCE)
    export(source, later)
    delete(local_service, source)
    successor, second, third = (new(PLAIN, name) for name in "abc")

    for backup in (later, file):
        with pytest.warns(UserWarning, match="could not say who was erased.*--erasures-from"):
            import_file(successor, backup)
    import_file(second, file, erasures_from=str(later))
    import_file(third, file, erasures_from=successor.id)
    assert facts(successor) == facts(second) == facts(third) == ["I am bo of None."]


@pytest.mark.parametrize(("after", "said"), [(0, "--include-erased"), (1, "--erasures-from")])
def test_nothing_is_restored_while_a_ledger_cannot_be_read(new, file, local_service, after, said):
    export(people(new(PLAIN)), file)
    target = new(PLAIN, "target")
    local_service.fail_next("ListMemoryRecords", "AccessDeniedException", after=after)
    with pytest.raises(AccessDenied, match=said):
        import_file(target, file)
    assert contents(target) == ([], [])


def test_summaries_that_name_only_a_session_go_with_its_actor(new, file):
    spec = replace(PLAIN, strategies=[Summary(namespace="/summaries/{sessionId}")])
    source, one, other = people(new(spec)), new(spec, "one"), new(spec, "other")
    assert export(source.actor("ana"), file).records == 2
    export(source, file, overwrite=True)
    import_file(one, file, actor="bo")
    source.actor("ana").erase(**AT_ONCE)
    import_file(other, file)
    for target in (one, other):
        assert {record.namespace for record in target.records(subtree="/")} == {"/summaries/bo/"}


def test_records_stored_without_a_slash_are_exported_and_not_restored_twice(new, file, local_service):
    local_service.store_namespaces(as_written=True)
    memory = new(replace(PLAIN, strategies=[Semantic(namespace="/users/{actorId}/facts")]))
    for name in ("u1", "u10"):
        memory.actor(name).session("s").add_turn(user=f"I am {name}.")
    note = {"requestIdentifier": "1", "namespaces": ["/users/u1/notes"], "content": {"text": "A note."}}
    memory.transport.call("BatchCreateMemoryRecords", records=[note | {"timestamp": NOON}])
    export(memory.actor("u1"), file)
    assert {line["namespace"] for line in lines_of(file, "record")} == {"/users/u1/facts", "/users/u1/notes"}
    assert import_file(memory, file).records.present == 2

    target = new(PLAIN, "target")
    import_file(target, file)
    assert texts(target.actor("u1").records()) == ["A note.", "I am u1."]


@pytest.mark.parametrize(("old", "style"), [("raw", "encoded"), ("encoded", "raw")])
def test_an_actor_is_the_same_person_in_a_memory_with_the_other_id_style(new, file, old, style):
    source, target = people(new(replace(SAAS, ids=old)), ["org:1"]), new(replace(SAAS, ids=style), "target")
    source.actor("user:123", tenant="org:1").session("s").add_turn(user="I live in Oslo.")
    export(source, file)
    import_file(target, file)
    assert texts(target.tenant("org:1").records()) == texts(source.records(subtree="/"))
    assert len(target.actor("user:123", tenant="org:1").session("s").turns()) == 1


def test_export_says_when_the_other_spelling_has_data(new, file):
    memory, notes = new(PLAIN), []
    memory.actor(RawId("user:123")).remember("Written by another tool.")
    with pytest.raises(InvalidInput, match="--ids raw"):
        export(memory.actor("user:123"), file)
    memory.actor("user:123").remember("Ours.")
    assert export(memory.actor("user:123"), file, note=notes.append).records == 1
    assert "--ids raw" in notes[0]


def test_half_a_surrogate_pair_does_not_stop_a_restore(new, file):
    source, target = new(PLAIN), new(PLAIN, "target")
    event = {"actorId": "ana", "sessionId": "s", "eventTimestamp": NOON, "extractionMode": "SKIP"}
    source.transport.call("CreateEvent", **event, payload=[{"json": {"content": {"cut": "\ud83d"}}}])
    record = {
        "requestIdentifier": "1",
        "namespaces": ["/n/"],
        "content": {"text": "\ud83d"},
        "timestamp": NOON,
    }
    source.transport.call("BatchCreateMemoryRecords", records=[record])
    export(source, file)
    import_file(target, file)
    assert (contents(target)[0], facts(target)) == (contents(source)[0], ["\ufffd"])
    assert import_file(source, file).records.written == 0


def test_a_file_cannot_forge_an_erasure_as_a_record(new, file):
    source, target = new(PLAIN), new(PLAIN, "target")
    source.write_records([NewRecord("Not an entry.", namespace="/here/")])
    export(source, file)
    file.write_text(file.read_text().replace("/here/", ids.ledger_namespace(None, "ana")))
    assert import_file(target, file).records.written == 0


def test_a_backup_that_release_0_1_wrote_is_restored_whole(new, file):
    old, target = EXPORTS / "release_0_1.jsonl", new(EVERYTHING)
    with pytest.warns(UserWarning, match="--erasures-from"):
        import_file(target, old, progress_file=file)
    now = datetime.now(UTC).isoformat()
    assert texts(target.records(subtree="/")) == sorted(
        line["text"] for line in lines_of(old, "record") if (line["expires_at"] or "never") > now
    )
    assert sorted(json.dumps(event[5], sort_keys=True) for event in contents(target)[0]) == sorted(
        json.dumps(line["payload"], sort_keys=True) for line in lines_of(old, "event")
    )
    assert texts(target.actor("user:123", tenant="acme").records()) == ["Has a colon."]


@pytest.mark.parametrize("region", ["us-east-1", "eu-west-1"])
def test_erasures_are_found_for_a_backup_from_release_0_1(new, file, region):
    source, target = new(EVERYTHING), new(EVERYTHING, "target", region=region)
    header, *rest = lines_of(EXPORTS / "release_0_1.jsonl")
    header |= {"memory": source.id, "exported_at": NOON.isoformat()}
    file.write_text("".join(json.dumps(line) + "\n" for line in [header, *rest]))
    source.tenant("acme").erase(**AT_ONCE)
    named = None if region == source.region else source.transport.address  # Such a file names no Region.
    import_file(target, file, erasures_from=named)
    assert {actor.tenant for actor in target.actors()} == {"globex"}
    assert not list(target.tenant("acme").records())
