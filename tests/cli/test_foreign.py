"""Memories that other tools made: raw ids, and namespaces without their slashes."""

import uuid
from datetime import timedelta

import pytest

from agentcore_memory import Memory, NewRecord, Semantic
from agentcore_memory.spec import ids
from agentcore_memory.spec.environment import to_environment
from agentcore_memory_cli.spellings import other_spelling
from tests.cli.tools import FAST, foreign_event, spec

pytestmark = pytest.mark.slow

NOW = "--yes", "--settle", 0, *FAST


def says(memory, actor_id, text):
    foreign_event(memory, actor_id, "s", [{"conversational": {"role": "USER", "content": {"text": text}}}])


@pytest.fixture
def memory(service):
    """As boto3 made it and wrote to it."""
    service.store_namespaces(as_written=True)
    facts = {"semanticMemoryStrategy": {"name": "facts", "namespaceTemplates": ["/users/{actorId}"]}}
    control = service.session().client("bedrock-agentcore-control")
    made = control.create_memory(
        name=f"m{uuid.uuid4().hex}", eventExpiryDuration=30, memoryStrategies=[facts]
    )
    opened = Memory(made["memory"]["arn"], session=service.session(), ids="encoded")
    says(opened, "user:1", "I live in Oslo.")
    says(opened, "user:10", "I live in Rome.")
    yield opened
    service.store_namespaces(as_written=False)


def texts(memory):
    return sorted(record.text for record in memory.records(subtree="/"))


@pytest.mark.parametrize("command", [["erase", "--yes"], ["search", "Oslo"], ["redrive"], ["doctor"]])
def test_an_id_that_could_be_either_is_refused_with_the_choice(acmem, memory, command):
    said = acmem(*command, "-m", memory.id, "-a", "user:1", status=2).stderr
    assert ("--ids raw" in said, "--ids encoded" in said, len(texts(memory))) == (True, True, 2)


def test_raw_ids_reach_one_actors_unslashed_records(acmem, memory):
    memory.write_records([NewRecord("A note", namespace="/users/user:1/")])
    options = "-m", memory.id, "--ids", "raw"
    assert [actor["id"] for actor in acmem.json("actors", "--all", *options)] == ["user:1", "user:10"]
    assert acmem("records", "--counts", *options).stdout.splitlines() == [
        "/users/  (3 records)",
        "├─ user:1/  (2 records)",
        "└─ user:10/  (1 record)",
    ]
    results = acmem.json("doctor", "-a", "user:1", *options, status=None)
    assert [r["message"][:9] for r in results if r["check"] == "records"] == ["2 records"]
    (hit,) = acmem.json("search", "Oslo", "-k", 1, "-a", "user:1", *options)
    acmem("edit-record", hit["id"], "Lives in Bergen.", "-a", "user:1", "--yes", *options)
    assert "Lives in Bergen." in texts(memory)
    assert acmem.json("erase", "-a", "user:1", *options, *NOW)["records"] == 2
    assert ["Rome" in text for text in texts(memory)] == [True]


def test_erase_says_when_the_other_spelling_has_data(acmem, memory):
    command = "erase", "-m", memory.id, "-a", "user:1", *NOW
    assert "pass --ids raw" in acmem(*command, "--ids", "encoded", status=2).stderr
    memory.actor("user:1").remember("Written by release 0.1")
    receipt = acmem.json(*command, "--ids", "raw")
    assert "enc--user_3a1. To reach it, pass --ids encoded" in receipt["other_spelling"]
    assert "Written by release 0.1" in texts(memory)
    assert acmem.json(*command, "--ids", "encoded")["other_spelling"] is None


def test_the_agents_spec_settles_the_style_where_the_memory_does_not(acmem, memory):
    env = to_environment(
        Memory(memory.transport.address, spec=memory.spec, ids="raw").spec, memory.transport.address
    )
    assert len(acmem.json("records", "-a", "user:1", env=env)) == 1


def test_doctor_names_the_spelling_that_has_the_data(acmem, memory):
    shown = acmem("doctor", "-m", memory.id, "-a", "user:1", "--ids", "encoded", status=1).stdout
    assert "pass --ids raw" in shown


def test_a_tenants_other_spelling_is_found_and_another_persons_id_is_not(service):
    memory = service.memory(spec(multi_tenant=True))
    says(memory, "org:1/ana", "Hello")
    assert "org:1. To reach it, pass --ids raw" in other_spelling(memory.tenant("org:1"))
    memory.actor("ana@x", tenant="acme").remember("Hers")
    assert other_spelling(memory.actor("enc--ana_40x", tenant="acme")) == ""


def test_the_ledger_is_never_shown_or_pruned_and_shared_records_are_the_tenants(acmem, service):
    memory = service.memory(spec(Semantic(), multi_tenant=True, tenant_shared=True))
    acme = memory.tenant("acme")
    acme.remember("Acme gets 10% off")
    acme.actor("ana").remember("Gone")
    acme.actor("ana").erase(settle=timedelta(0))

    def ledger():
        return list(memory.transport.items("ListMemoryRecords", namespacePath=ids.LEDGER))

    (entry,) = ledger()
    for command in (
        ["records"],
        ["search", "erasure"],
        ["records", "-t", "acme"],
        ["search", "x", "-t", "acme"],
    ):
        assert [record["text"] for record in acmem.json(*command, "-m", memory.id)] == ["Acme gets 10% off"]
    assert acmem.json("actors", "--all", "-m", memory.id) == []
    for options in ([], ["--namespace", entry["namespaces"][0]]):
        acmem("delete-record", entry["memoryRecordId"], "-m", memory.id, "--yes", *options, status=2)
    assert acmem.json("prune", "--older-than", "2100-01-01", "-m", memory.id, "--yes")["deleted"] == 1
    assert ledger() == [entry]
