from datetime import timedelta

import pytest

from agentcore_memory import Semantic
from tests.cli.tools import spec

pytestmark = pytest.mark.slow

DENIED = "CUSTOM_MODEL_BEDROCK_ACCESS_DENIED"


@pytest.fixture
def memory(service):
    made = service.memory(spec(Semantic(), multi_tenant=True))
    for tenant, reason in [("acme", "LTM_RATE_EXCEEDED"), ("acme2", "LTM_RATE_EXCEEDED"), ("acme2", DENIED)]:
        service.fail_next_extraction(reason)
        made.actor("ana", tenant=tenant).session("s").add_turn(user=f"I work at {tenant}, {reason}.")
    service.clear_requests()
    return made


def test_a_dry_run_groups_jobs_with_their_remedies(acmem, service, memory):
    shown = acmem("redrive", "-m", memory.id, "--dry-run", status=1).stdout
    for expected in ("LTM_RATE_EXCEEDED: 2 jobs", "execution role", f"--reason {DENIED}", "Would restart 2"):
        assert expected in shown
    assert not service.requests("StartMemoryExtractionJob")


def test_retryable_jobs_restart_a_second_apart_and_the_rest_on_request(acmem, service, memory):
    result = acmem.json("redrive", "-m", memory.id, status=1)
    assert (result["restarted"], [job["reason"] for job in result["remaining"]]) == (2, [DENIED])
    listed = service.requests("ListMemoryExtractionJobs")[0]
    _, second = service.requests("StartMemoryExtractionJob")
    assert second.time - listed.time > 1
    assert acmem.json("redrive", "-m", memory.id, "--reason", "access_denied")["remaining"] == []
    assert len(list(memory.records(subtree="/"))) == 3


def test_a_tenants_jobs_are_not_a_look_alikes(acmem, memory):
    assert acmem.json("redrive", "-m", memory.id, "-t", "acme")["restarted"] == 1
    assert {(job.tenant, job.actor_id) for job in memory.failed_jobs()} == {("acme2", "ana")}


def test_a_job_that_fails_again_is_work_left_undone(acmem, service, memory):
    service.fail_next_extraction()
    assert "failed now: 1" in acmem("redrive", "-m", memory.id, "-t", "acme", "-a", "ana", status=1).stdout


@pytest.mark.parametrize(("options", "said"), [(["--reason", "DENIED"], DENIED), (["--rate", "0"], "--rate")])
def test_bad_options_restart_nothing(acmem, service, memory, options, said):
    assert said in acmem("redrive", "-m", memory.id, *options, status=2).stderr
    assert not service.requests("StartMemoryExtractionJob")


def test_an_erased_tenants_jobs_are_skipped_and_are_no_work_left_undone(acmem, service, memory):
    memory.tenant("acme2").erase(settle=timedelta(0))
    shown = acmem("redrive", "-m", memory.id, "--dry-run", status=1).stdout
    assert ("Skipped 2 jobs" in shown, "Would restart 1 job" in shown) == (True, True)
    result = acmem.json("redrive", "-m", memory.id)
    assert (result["restarted"], result["erased"], result["remaining"]) == (1, 2, [])
    assert [record.namespace for record in memory.records(subtree="/")] == ["/tenants/acme/ana/facts/"]
    assert "but for 2 jobs whose conversation has been erased" in acmem("doctor", "-m", memory.id).stdout
