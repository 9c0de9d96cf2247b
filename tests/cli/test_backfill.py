"""Backfill, as a function, against the local service in this process."""

import csv
import gzip
import io
import json
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcore_memory import (
    AccessDenied,
    Episodic,
    InvalidInput,
    Memory,
    MemorySpec,
    NamespaceVariable,
    Rejected,
    Semantic,
    StrictKey,
    Summary,
)
from agentcore_memory_cli.archive.storage import journal_path, open_journal
from agentcore_memory_cli.backfill.columns import Reading
from agentcore_memory_cli.backfill.entries import Utterance, _parts
from agentcore_memory_cli.backfill.plan import Schedule, requests
from agentcore_memory_cli.backfill.times import Times
from tests.cli.backfill_data import NINE, SPEC, Run, jsonl

CLEAN = """\
actor,session,role,text,timestamp
ana@example.com,s1,assistant,"Noted, Ana.",2026-03-01T09:00:05Z
7,s1,user,I work in Tromsø.,2026-03-01T10:00:00Z
ana@example.com,s1,user,I live in Oslo.,2026-03-01T09:00:00Z
"""
SENT = [
    ("7", "s1", NINE + 3600, [("USER", "I work in Tromsø.")]),
    ("enc--ana_40example_2ecom", "s1", NINE, [("USER", "I live in Oslo."), ("ASSISTANT", "Noted, Ana.")]),
]
ROWS = list(csv.DictReader(io.StringIO(CLEAN)))


def separated(by):
    return CLEAN.replace(", ", "\0").replace(",", by).replace("\0", ", ")


def chats(number):
    return "actor,role,text\n" + "".join(f"u{n:03},user,Fact {n}.\n" for n in range(number))


@pytest.fixture
def run(local_service, tmp_path):
    return Run(local_service, tmp_path / "chats")


def test_rows_become_records_and_no_events(run):
    plan = run(CLEAN)
    assert (plan.rows, plan.actors, plan.sessions, plan.requests) == (3, 2, 2, 2)
    assert [record.text for record in run.memory.actor("ana@example.com").records()] == ["I live in Oslo."]
    assert not list(run.memory.actors())


SPELLINGS = {
    "clean": CLEAN,
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\n" + separated(";"),
    "tabs": separated("\t"),
    "spaces": separated(" , ").replace('" ,', '",'),
    "title and empty rows": "Support chats,,,,\n\n" + CLEAN.replace("\n7", "\n,,,,\n \n7") + "\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN.replace("\n7", "\n" + CLEAN.split("\n")[0] + "\n7"),
    "other names": CLEAN.replace(
        "actor,session,role,text,timestamp", "User ID,Thread,ROLE,Message,createdAt"
    ),
    "other roles": CLEAN.replace(",user,", ",Human,").replace(",assistant,", ",AI,"),
    "unicode text from Excel": separated("\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "array": json.dumps(ROWS),
    "indented array from PowerShell": json.dumps(ROWS, indent=4, ensure_ascii=False).encode("utf-16"),
    "page of results": json.dumps({"next": None, "data": ROWS}, indent=1),
    "objects from jq": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "json lines": "\ufeff" + jsonl(ROWS).replace('"7"', "7") + "\n",
    "conversations": jsonl(
        {"actor": actor, "session": "s1", "messages": [row for row in ROWS if row["actor"] == actor]}
        for actor in ("7", "ana@example.com")
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_gives_the_clean_result(run, spelling):
    run(SPELLINGS[spelling])
    assert run.sent == SENT


def test_columns_roles_zone_and_encoding_can_be_given(run):
    content = CLEAN.replace("actor,session,role,text,timestamp", "who,actor,by,said,when")
    content = content.replace("assistant", "rep").replace("2026-03-01T", "01/03/26 ").replace("Z\n", "\n")
    reading = Reading(
        columns={"actor": "who", "session": "actor", "role": "by", "text": "said", "timestamp": "when"},
        roles={"Rep": "assistant"},
        timezone="Europe/London",
        time_format="%d/%m/%y %H:%M:%S",
        encoding="cp1252",
    )
    run(content.encode("cp1252"), reading)
    assert run.sent == SENT


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "empty"),
        (CLEAN.split("\n")[0], "no row"),
        (CLEAN.replace("role", "speaker"), "--column role=NAME.*'speaker'"),
        (CLEAN.replace("text,timestamp", "content,message"), "Both 'content' and 'message'"),
        (CLEAN.replace("session", "tenant"), "tenants would mix"),
        (CLEAN.encode("cp1252"), r"Troms\\xf8.*--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding.* utf-16-le"),
        (CLEAN.replace("ø", "o").encode("utf-16-le"), "--encoding utf-16-le"),
        (gzip.compress(CLEAN.encode(), mtime=0), r"end its name in \.gz"),
        (json.dumps(ROWS, indent=1)[:-9], "cut short after item 2"),
        (json.dumps(ROWS, ensure_ascii=False).encode("cp1252"), "not utf-8.*--encoding"),
        (json.dumps([ROWS[0], ROWS[1] | {"actor": ""}]), "item 2: The actor is empty"),
        (json.dumps({"data": [ROWS[0], ROWS[1] | {"role": "rep"}]}), "item 2: The role 'rep'"),
        ("```json\n" + json.dumps(ROWS, indent=1), "'```json' above it"),
        (CLEAN.replace('"Noted, Ana."', "Noted, Ana."), "line 2: Expected 5 cells, not 6"),
        (CLEAN.replace('Ana."', "Ana."), "line 2: A quoted value"),
        (CLEAN.replace("\n7", "\n"), "line 3: The actor is empty"),
        (CLEAN.replace("\n7", "\nNULL"), "line 3: .* not an id"),
        (CLEAN.replace("\n7", "\n7\0"), "line 3: .* control characters"),
        (CLEAN.replace("\n7", "\n7.0"), "line 3: .* not an id"),
        (CLEAN.replace("\n7", "\n1.23457E+11"), "line 3: .* not an id"),
        (CLEAN.replace("Z\n", "\n"), "lines 2, 3, 4: .*--timezone"),
        (CLEAN.replace("2026-03-01T10:00:00Z", ""), "line 3: This row has no time"),
        (CLEAN.replace(",user,I work", ",rep,I work"), "line 3: .*--role"),
        ("# March\n" + jsonl(ROWS), "line 1: This is not one whole JSON object"),
        (jsonl(ROWS)[:-9], "line 3: This is not one whole JSON object"),
        (jsonl([ROWS[0], ROWS[1] | {"actor": ["7"]}]), "line 2: An id"),
        (jsonl([ROWS[0], ROWS[1] | {"actor": True}]), "line 2: .* not an id"),
        (jsonl([ROWS[0], ROWS[1] | {"text": {"n": float("nan")}}]), "line 2: .*finite"),
        (jsonl([ROWS[0], ROWS[1] | {"text": {"note": "x" * 100_000}}]), "line 2: .*100 KB"),
        (jsonl([ROWS[0]]) + '{"text":' * 5000, "line 2"),
        ("x" * 10_000_001, "Line 1 .* over 10,000,000"),
    ],
    ids=lambda value: ascii(value[-24:]),
)
def test_a_bad_file_is_refused_whole_and_the_cause_named(run, content, said):
    with pytest.raises(InvalidInput, match=said):
        run(content)
    assert not run.requests
    assert list(run.path.parent.iterdir()) == [run.path]


def test_line_numbers_count_titles_and_the_lines_within_cells(run):
    with pytest.raises(
        InvalidInput, match=r"101 bad lines.*\n  lines 5, 6, .* 14: The actor is empty.\n  and 91"
    ):
        run('Title\nactor,role,text\na,user,"two\nlines"\n' + ",user,x\n" * 101)


def test_a_mapped_column_that_is_not_there_is_refused(run):
    with pytest.raises(InvalidInput, match="no column 'when'"):
        run(CLEAN, Reading(columns={"timestamp": "when"}))


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-13T09:00:00Z",
        "2026-03-13 10:00:00+0100",
        "2026-03-13 10:00",
        "2026/03/13 10:00",
        "13.03.2026 10:00",
        "3/13/2026 10:00 AM",
        "Fri, 13 Mar 2026 09:00:00 GMT",
        "2026-03-13 09:00:00 UTC",
        "Fri Mar 13 2026 11:00:00 GMT+0200 (Eastern European Standard Time)",
        "1773392400",
        1773392400.0,
        1773392400000,
        "1773392400000000",
    ],
)
def test_a_time_with_one_meaning_is_read(text):
    assert Times("Europe/Oslo", None).read(text) == datetime(2026, 3, 13, 9, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "text",
    [
        *("01/03/2026 10:00", "13/03/26", "13 March", "10:00", "2026-03-13 10:00 CST", "46094.375", "2026"),
        *("0001-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "2999-01-01", "N/A", "9" * 400, True, [1]),
    ],
    ids=lambda text: str(text)[:24],
)
def test_a_time_with_two_meanings_or_none_is_refused(text):
    with pytest.raises(InvalidInput):
        Times("UTC", None).read(text)


def test_a_long_session_is_split_to_the_limits_and_sent_in_order(run):
    said = [f"Message {n}." for n in range(250)] + ['æ "å"\n' * 40_000] + ["x" * 30_000] * 5
    run.service.hold_extraction()
    run(jsonl({"actor": "ana", "role": "user", "text": text} for text in said))
    parts = [[text for _, text in messages] for *_, messages in run.sent]
    assert "".join(map("".join, parts)) == "".join(said)
    assert [len(part) for part in parts[:3]] == [100, 100, 50]
    assert len(parts) <= 10


@settings(max_examples=25)
@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=6), st.integers(1, 60_000))
def test_any_text_is_cut_into_parts_that_fit_and_add_up(piece, times):
    parts = [json.loads(part) for part, _ in _parts(piece * times)]
    assert "".join(parts) == piece * times
    for part in parts:
        item = {"conversational": {"role": "ASSISTANT", "content": {"text": part}}}
        assert len(json.dumps([item], ensure_ascii=False).encode()) <= 100_000


def test_rows_without_a_session_get_one_a_day_and_a_request_spans_a_day_at_most(run):
    rows = [{"actor": "a", "role": "user", "text": "x", "timestamp": NINE + h * 3600} for h in (0, 1, 30)]
    run(jsonl([*rows, *(row | {"session": "s"} for row in rows), rows[0] | {"text": None}]))
    assert [(session, (time - NINE) / 3600, len(said)) for _, session, time, said in run.sent] == [
        ("backfill-2026-03-01", 0, 2),
        ("backfill-2026-03-02", 30, 1),
        ("s", 0, 2),
        ("s", 30, 1),
    ]


def test_activity_is_sent_as_json(run):
    run("user_id,event,sku,note\nana,viewed,A-1,\n", Reading(activity=True))
    assert [request[3] for request in run.sent] == [[{"event": "viewed", "sku": "A-1"}]]


def test_tenants_variables_and_strict_keys_reach_the_records(run):
    facts = Semantic(namespace="/tenants/{actorId}/{desk}/", metadata=[StrictKey("channel")])
    run.use(
        MemorySpec(
            name="m", multi_tenant=True, strategies=[facts], namespace_variables=[NamespaceVariable("desk")]
        )
    )
    content = "actor,text,desk,channel\nana,I live in Oslo.,eu,web\nana,I own a cat.,us,\n"
    with pytest.raises(InvalidInput, match="--set tenant=VALUE"):
        run(content, Reading(constants={"role": "user"}))
    reading = Reading(constants={"role": "user", "tenant": "acme"})
    with pytest.raises(InvalidInput, match="line 3: Variable 'desk'"):
        run(content.replace(",us,", ",,"), reading)
    run(content, reading)
    assert [(r.namespace, r.metadata) for r in run.memory.records(subtree="/")] == [
        ("/tenants/acme/ana/eu/", {"channel": "web"}),
        ("/tenants/acme/ana/us/", {}),
    ]


def test_a_memory_that_would_extract_nothing_is_refused(run):
    run.use(MemorySpec(name="events"))
    with pytest.raises(InvalidInput, match="no built-in strategy"):
        run(CLEAN)


def test_a_dry_run_gives_the_time_that_the_tighter_quota_allows(run):
    run.use(replace(SPEC, strategies=[Semantic(), Summary()]), quotas={})
    assert run(chats(601), dry_run=True).seconds == 60
    plan = run(chats(601), dry_run=True, tokens_per_minute=150_000)
    assert plan.seconds / 60 == pytest.approx(plan.tokens / 150_000, rel=0.02)
    assert not run.requests
    assert list(run.path.parent.iterdir()) == [run.path]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(1, 99_000)), max_size=60), st.booleans())
def test_no_minute_is_booked_over_a_token_quota(sizes, evenly):
    memory = Memory("m-0123456789", spec=replace(SPEC, strategies=[Semantic(), Episodic()]))
    schedule, now, booked = Schedule(memory, 150_000, (), evenly=evenly), 0, []
    for request in requests(
        Utterance("a", f"s{s}", None, "", "user", "", size, 1) for s, size in sorted(sizes)
    ):
        now = schedule.book(request, now)
        booked.append(
            (now, request.first.session, schedule.tokens(request), sum(e.size for e in request.entries))
        )
    for start, session, *_ in booked:
        minute = [booking for booking in booked if start <= booking[0] < start + 59.999]
        assert sum(tokens for _, _, tokens, _ in minute) <= 150_000
        assert sum(size // 4 for _, its, _, size in minute if its == session) <= 50_000


def interrupted(run, content, after):
    run.service.fail_next("IngestData", "AccessDeniedException", times=None, after=after)
    with pytest.raises(AccessDenied):
        run(content)
    run.service.clear_faults()
    return run.sent


def test_a_second_run_sends_only_the_rest_even_if_the_rest_was_edited(run):
    first = interrupted(run, chats(30), after=10)
    plan = run(chats(32).replace("Fact 29.", "Corrected.").replace("\n", "\r\n"))
    assert (plan.sent_before, plan.requests) == (10, 22)
    assert sorted(request[0] for request in first + run.sent) == [f"u{n:03}" for n in range(32)]


def test_a_change_to_what_was_sent_is_refused_until_a_restart(run):
    edited = chats(30).replace(interrupted(run, chats(30), after=10)[0][3][0][1], "Corrected.")
    with pytest.raises(InvalidInput, match=r"1 of the 10 requests .*--restart"):
        run(edited)
    assert run(edited, restart=True, dry_run=True).requests == run(edited, restart=True).requests == 30
    assert run(edited).requests == 0


def test_a_restart_after_an_erasure_is_not_taken_for_a_repeat(run):
    run(CLEAN)
    run.memory.delete_records(run.memory.records(subtree="/"))
    run(CLEAN, restart=True)
    assert len(list(run.memory.records(subtree="/"))) == 2


def test_another_memory_gets_the_whole_file(run):
    interrupted(run, chats(30), after=10)
    run.use(SPEC)
    assert run(chats(30)).requests == len(run.requests) == 30


def test_two_runs_cannot_share_a_progress_file(run):
    run(CLEAN)
    held = open_journal(journal_path(run.path, run.memory.id), run.memory.id)
    with held, pytest.raises(InvalidInput, match="Another run"):
        run(CLEAN)


def test_a_run_straight_after_another_waits_for_the_tokens_that_it_used(run):
    run(chats(10))
    plan = run(chats(11), tokens_per_minute=17_000, dry_run=True)
    assert (plan.requests, plan.seconds) == (1, pytest.approx(45, abs=15))


def test_a_refused_request_is_named_by_line(run):
    run.service.fail_next("IngestData", "ValidationException")
    with pytest.raises(Rejected, match="starts at line 3"):
        run("actor,role,text\n\nana,user,Hi.\n")


def test_a_strategy_that_is_not_active_yet_is_refused(run):
    run.service.set_lag(provisioning=150)
    added = {"addMemoryStrategies": [{"userPreferenceMemoryStrategy": {"name": "likes"}}]}
    control = run.service.session().client("bedrock-agentcore-control")
    control.update_memory(memoryId=run.memory.id, memoryStrategies=added)
    with pytest.raises(InvalidInput, match="'likes' is CREATING"):
        run(CLEAN)
    run.service.advance(seconds=151)
    assert run(CLEAN).requests == 2
