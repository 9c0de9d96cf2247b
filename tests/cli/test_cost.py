import pytest

from agentcore_memory import InvalidInput
from agentcore_memory_cli.cost import Load, estimate

GIB_OF_KB = 1024**2


def lines(**load):
    return {line.item: line.usd for line in estimate(Load(**load)).lines}


def test_the_published_examples(acmem):
    shown = acmem("cost", "--users", 10_000, "--turns", 10, "--records", 500_000).stdout
    rows = {line.split("  ")[0]: line.split()[-1] for line in shown.splitlines() if line}
    assert (rows["Records, built-in"], rows["Retrievals"], rows["Total"]) == ("$375.00", "$50.00", "$428.45")
    assert "$125.00" in shown
    assert "as of 20" in shown


def test_prices_and_quotas_can_be_replaced(acmem):
    options = "--price", "retrieval=2", "--quota", "RetrieveMemoryRecords=1", "--override", "--peak", 1
    result = acmem.json("cost", "--users", 2592, "--turns", 500, "--records", 1000, *options)
    assert {line["item"]: line["usd"] for line in result["lines"][3:]} == {
        "record-override": 0.25,
        "retrieval": 2592,
    }
    assert (result["quotas"][0]["peak"], result["quotas"][0]["users_at_limit"]) == (0.5, 5184)


@pytest.mark.parametrize(("kb", "events", "usd"), [(1, 1, 12), (1, 2, 24), (30, 1, 30), (500, 1, 64)])
def test_an_event_is_billed_as_12_to_64_kb(kb, events, usd):
    bill = lines(users=GIB_OF_KB, turns=1, turn_kb=kb, events_per_turn=events, history=5)
    assert bill["event-write"] == bill["event-read"] == usd


def test_retention_scales_storage():
    bill = lines(users=GIB_OF_KB, turns=1, turn_kb=20, retention_days=90)
    assert bill["event-storage"] == 6
    assert lines(users=1000, turns=4, records_per_turn=0.5, record_days=60)["record-built-in"] == 3


@pytest.mark.parametrize(
    ("load", "first"),
    [
        ({}, "ExtractionTokens"),
        ({"override": True}, "RetrieveMemoryRecords"),
        ({"records": 0, "searches_per_turn": 0, "events_per_turn": 2}, "CreateEvent"),
    ],
)
def test_the_first_quota(load, first):
    assert estimate(Load(users=1000, turns=10, **load)).quotas[0].quota == first


@pytest.mark.parametrize("load", [{"turns": -1}, {"turns": float("nan")}, {"turns": 1, "events_per_turn": 0}])
def test_an_impossible_load(load):
    with pytest.raises(InvalidInput):
        Load(users=1, **load)


def test_an_unknown_price_lists_the_known_ones(acmem):
    assert "retrieval" in acmem("cost", "--users", 1, "--turns", 1, "--price", "search=1", status=2).stderr


def test_no_turns_cost_nothing(acmem):
    assert "$0.00" in acmem("cost", "--users", 1, "--turns", 0).stdout
