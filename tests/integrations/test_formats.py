import copy
import json
import random
from pathlib import Path

import anthropic as anthropic_sdk
import openai as openai_sdk
import pytest
from anthropic.types.parsed_message import ParsedMessage, ParsedTextBlock
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcore_memory import InvalidInput, Media, Message, ToolCall, ToolResult
from agentcore_memory.conversation import payloads
from agentcore_memory.integrations import anthropic, converse, core, openai
from agentcore_memory.integrations.responses import Responses
from tests.client.support import said, write_raw
from tests.integrations import samples
from tests.integrations.samples import ANSWER, PDF, PNG, PNG64, QUESTION
from tests.integrations.support import extracted

FORMATS = {
    "converse": (converse.Converse(), samples.CONVERSE, samples.check_converse),
    "openai": (openai.ChatCompletions(), samples.OPENAI, samples.check_openai),
    "anthropic": (anthropic.Anthropic(), samples.ANTHROPIC, samples.check_anthropic),
    "responses": (Responses(), samples.RESPONSES, samples.check_responses),
}
APIS = {"converse": converse, "openai": openai, "anthropic": anthropic}


def reply(name, text):
    return {"role": "assistant", "content": [{"text": text}] if name == "converse" else text}


@pytest.mark.parametrize("name", FORMATS)
def test_a_turn_comes_back_equal_and_only_what_was_said_is_extracted(service, chat, name):
    form, sample, check = FORMATS[name]
    check(sample)
    chat.add_turn(*form.to_messages(sample))
    assert form.history(chat.turns()) == sample
    assert {QUESTION, ANSWER} <= set(extracted(service)) <= {QUESTION, ANSWER, "depot", "Bad JSON"}


@pytest.mark.parametrize("reader", FORMATS)
@pytest.mark.parametrize("writer", FORMATS)
def test_any_format_continues_any_other(chat, writer, reader):
    chat.add_turn(*FORMATS[writer][0].to_messages(FORMATS[writer][1]))
    form, _, check = FORMATS[reader]
    history = form.history(chat.turns())
    check(history)
    contents = [message.content for message in form.to_messages(history)]
    assert {QUESTION, ANSWER, Media("image/png", PNG)} <= {c for c in contents if isinstance(c, str | Media)}
    assert PDF in [content.data for content in contents if isinstance(content, Media)]
    calls, results = ([c for c in contents if isinstance(c, kind)] for kind in (ToolCall, ToolResult))
    assert (calls[0].name, calls[0].input, "depot" in str(results[0])) == ("track", {"order": 42}, True)
    assert [call.id for call in calls] == [result.id for result in results]
    assert ("Private musing" in str(history)) == (writer == reader or writer == "openai")


@pytest.mark.parametrize("name", FORMATS)
def test_whatever_the_plain_client_stored_is_valid_in_every_format(chat, name):
    photo = {"image": {"format": "png", "source": {"bytes": PNG}}}
    chat.add_turn(assistant="Welcome.")
    chat.add_turn(
        Message("user", photo),
        Message("user", Media("image/tiff", b"II")),
        Message("user", Media("text/csv", b"a,b", name="../a.csv")),
        Message("other", {"page": "home"}),
        Message("assistant", " "),
        Message("assistant", Media("image/png", PNG)),
        *(
            Message("assistant", ToolCall(f"id {n}", "a.b", value))
            for n, value in enumerate([None, "x", [1]])
        ),
        Message("tool", ToolResult("id 0", [photo, {"json": {"size": 1}}])),
        Message("tool", ToolResult("id 1", b"\xff")),
        Message("tool", ToolResult("id 2", None, is_error=True)),
        user=b"\x00",
    )
    chat.add_turn(user="Anyone there?")
    form, _, check = FORMATS[name]
    history = form.history(chat.turns())
    check(history)
    assert Media("image/png", PNG) in [message.content for message in form.to_messages(history)]


@pytest.mark.parametrize("name", APIS)
def test_a_request_with_its_reply_stores_only_what_is_new(chat, name):
    chat.actor.remember("Likes tea")
    for n in range(3):
        messages = APIS[name].messages(chat.context(f"Q{n}", fresh=False), f"Q{n}")
        FORMATS[name][2](messages)
        assert (len(messages), str(messages).count("<memory>"), "Likes tea" in str(messages[-1])) == (
            2 * n + 1,
            1,
            True,
        )
        instructions = [{"role": "system", "content": "Be brief."}] if name == "openai" else []
        chat.add_turn(*APIS[name].turn(copy.deepcopy([*instructions, *messages, reply(name, f"A{n}")])))
    assert said(chat.turns()) == [[f"Q{n}", f"A{n}"] for n in range(3)]


def test_plain_text_is_stored_as_plain_messages(chat):
    asked = {"role": "user", "content": [{"text": "Q"}]}
    assert converse.turn([asked, reply("converse", "A")]) == [Message("user", "Q"), Message("assistant", "A")]


def test_the_sdks_own_reply_objects_are_taken(chat):
    block = {"type": "thinking", "thinking": "Hm", "signature": "c2ln", "novel": 1}
    usage = {"input_tokens": 1, "output_tokens": 1}
    whole = anthropic_sdk.types.Message(
        id="m", type="message", role="assistant", model="m", usage=usage, content=[block]
    )
    expected = [{"role": "assistant", "content": [block]}]
    for message in (whole, {"role": "assistant", "content": whole.content}):
        assert anthropic.Anthropic().to_wires(anthropic.turn([message])) == expected
    fields = {"role": "assistant", "content": "Hi", "reasoning_content": "Hm"}
    stored = openai.turn([openai_sdk.types.chat.ChatCompletionMessage(**fields)])
    assert openai.ChatCompletions().to_wires(stored) == [fields]


JSON = st.recursive(
    st.none() | st.integers() | st.text(max_size=5) | st.sampled_from([QUESTION, PNG64, {"order": 42}]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["$", "media", "a"]), inner),
    max_leaves=4,
)


@settings(max_examples=60)
@given(st.sampled_from(list(FORMATS)), st.data())
def test_fields_and_blocks_that_we_do_not_know_come_back_equal(name, data):
    form, sample, _ = FORMATS[name]
    turn = json.loads(json.dumps(sample)) if name != "converse" else copy.deepcopy(sample)
    message = data.draw(st.sampled_from(turn))
    message["novel"] = data.draw(JSON)
    if isinstance(blocks := message.get("content"), list):
        data.draw(st.sampled_from(blocks))["novel"] = data.draw(JSON)
        unknown = {"novel": data.draw(JSON)} | ({} if name == "converse" else {"type": "novel"})
        blocks.insert(data.draw(st.integers(0, len(blocks))), unknown)
    assert form.to_wires(payloads.decode(payloads.encode(form.to_messages(turn)))[0]) == turn


@pytest.mark.parametrize("name", FORMATS)
def test_media_and_text_are_stored_once(chat, name):
    form, sample, _ = FORMATS[name]
    payload = str(chat.add_turn(*form.to_messages(sample[:1])).payload)
    assert (payload.count(PNG64), payload.count(QUESTION)) == (1, 1)


@pytest.mark.parametrize("name", ["converse", "anthropic"])
def test_only_the_last_turn_keeps_its_cache_points(chat, name):
    form, sample, _ = FORMATS[name]
    for _ in range(5):
        chat.add_turn(*form.to_messages(sample))
    assert str(form.history(chat.turns())).count("'cache") == 1


def test_a_call_that_was_never_answered_does_not_come_back_with_its_original(chat):
    chat.add_turn(*openai.turn(samples.OPENAI[:3]))
    (_, asked, answered) = openai.ChatCompletions().history(chat.turns())
    assert ([call["id"] for call in asked["tool_calls"]], answered["tool_call_id"]) == (["c1"], "c1")


def test_a_redacted_message_does_not_come_back_with_its_original(chat):
    parts = [{"type": "text", "text": "Hello"}, {"type": "text", "text": "secret"}]
    event = chat.add_turn(*openai.turn([{"role": "user", "name": "ana", "content": parts}]))
    assert "secret" not in str(chat.redact(event.id, message=1).payload)


def test_a_turn_that_is_split_over_events_comes_back_equal(chat):
    shots = [
        {"image": {"format": "png", "source": {"bytes": random.Random(n).randbytes(10**6)}}} for n in range(8)
    ]
    turn = [
        {"role": "user", "content": [*shots, {"guardContent": {"text": {"text": "Q"}}}]},
        reply("converse", "A"),
    ]
    core.store(chat, converse.turn(turn))
    assert converse.messages(chat.context("Q", last=1), "Next?")[:-1] == turn


def test_words_of_any_length_are_kept_and_what_cannot_fit_says_so(chat):
    words, large = "é" * 5_100_000, Media("image/png", bytes(4_000_000))
    result = ToolResult("t", ["Two shots", large, large])
    core.store(
        chat,
        [
            Message("user", words),
            Message("assistant", ToolCall("t", "f", {"a": words})),
            Message("tool", result),
        ],
        extract=False,
    )
    (turn,) = chat.turns(last=1)
    *parts, call, stored = (message.content for message in turn.messages)
    assert "".join(parts) == words
    assert call.input == {"omitted": "[Omitted: too large to keep]"}
    assert stored.output == ["Two shots", large, "[image/png of 4,000,000 bytes: too large to keep]"]


def test_a_turn_with_more_messages_than_an_event_holds_is_one_turn(chat):
    calls = [Message("assistant", ToolCall(f"t{n}", "ping")) for n in range(150)]
    turn = [
        Message("user", "Ping."),
        *calls,
        *(Message("tool", ToolResult(f"t{n}", "pong")) for n in range(150)),
    ]
    core.store(chat, turn, extract=False)
    assert said(chat.turns()) == [[message.text for message in turn]]


@pytest.mark.parametrize(
    ("api", "messages", "problem"),
    [
        (converse, samples.OPENAI, "not in the converse format"),
        (converse, [{"role": "user", "content": "Hi"}], "not in the converse format"),
        (anthropic, samples.CONVERSE, "not in the anthropic format"),
        (openai, samples.CONVERSE, "not in the openai format"),
        (converse, [{"output": {"message": {}}}], "not the whole reply"),
        (openai, {"role": "user", "content": "Hi"}, "a list of messages"),
        (anthropic, ["Hi"], "needs a role"),
    ],
)
def test_messages_of_another_shape_are_refused(api, messages, problem):
    with pytest.raises(InvalidInput, match=problem):
        api.turn(messages)


def contents(form, wires, kind):
    return [m.content for m in form.to_messages(wires) if isinstance(m.content, kind)]


@pytest.mark.parametrize("reader", ["converse", "anthropic", "responses"])
@pytest.mark.parametrize("ids", [["call_0", "call_1"], ["functions.f:0", "é" * 99], ["", ""]], ids=ascii)
def test_ids_that_repeat_or_are_odd_come_back_equal_and_are_made_unique_elsewhere(chat, reader, ids):
    calls = [
        {"id": id, "type": "function", "function": {"name": "f", "arguments": f'{{"n": {n}}}'}}
        for n, id in enumerate(ids)
    ]
    turn = [
        {"role": "user", "content": [{"type": "text", "text": "Q"}]},
        {"role": "assistant", "content": None, "tool_calls": calls},
        *({"role": "tool", "tool_call_id": id, "content": str(n)} for n, id in enumerate(ids)),
        reply("openai", "A"),
    ]
    for _ in range(2):
        chat.add_turn(*openai.turn(turn))
    assert openai.ChatCompletions().history(chat.turns()) == turn * 2
    form, _, check = FORMATS[reader]
    check(history := form.history(chat.turns()))
    asked = {call.id: str(call.input["n"]) for call in contents(form, history, ToolCall)}
    assert len(asked) == 4
    assert asked == {result.id: result.output for result in contents(form, history, ToolResult)}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("anthropic", []),
        ("anthropic", [{"type": "text", "text": "\n", "citations": None}]),
        ("converse", []),
        ("converse", [{"text": ""}]),
        ("openai", None),
    ],
    ids=str,
)
def test_an_empty_reply_is_not_sent_back_to_be_refused(chat, name, content):
    messages = APIS[name].messages(chat.context("Q"), "Q")
    chat.add_turn(*APIS[name].turn([*messages, {"role": "assistant", "content": content}]))
    filler = [reply(name, "(No answer was given.)")] if name == "converse" else []
    assert FORMATS[name][0].history(chat.turns()) == [*messages, *filler]


def test_results_come_first_and_calls_last_whatever_order_they_were_stored_in(chat):
    chat.add_turn(
        Message("assistant", ToolCall("t", "f")),
        Message("assistant", "Looking."),
        Message("other", "Slow today."),
        Message("tool", ToolResult("t", "depot")),
        user="Q",
    )
    history = anthropic.Anthropic().history(chat.turns())
    kinds = [[block["type"] for block in message["content"]] for message in history]
    assert kinds == [["text"], ["text", "tool_use"], ["tool_result", "text"]]


@pytest.mark.parametrize("name", APIS)
def test_a_list_that_has_been_through_json_gives_its_new_turn_or_an_error(chat, name):
    def exchange():
        messages = APIS[name].messages(chat.context("Tea?"), "Tea?")
        return APIS[name].turn(json.loads(json.dumps([*messages, reply(name, "Yes.")])))

    chat.add_turn(*exchange(), extract=False)
    with pytest.raises(InvalidInput, match="more than one turn"):
        exchange()
    chat.actor.remember("Likes tea")
    event = chat.add_turn(*exchange())
    assert ([m.text for m in event.messages], "Likes" in str(event.payload)) == (["Tea?", "Yes."], False)


def test_what_anthropics_client_adds_to_a_parsed_reply_is_not_sent_back():
    block = ParsedTextBlock[int](type="text", text="3", parsed_output=3)
    whole = ParsedMessage.construct(role="assistant", content=[block], usage={})
    assert anthropic.Anthropic().to_wires(anthropic.turn([whole])) == [
        {"role": "assistant", "content": [{"type": "text", "text": "3"}]}
    ]


@pytest.mark.parametrize("name", FORMATS)
def test_what_the_first_releases_hooks_stored_continues_in_every_format(service, chat, name):
    for payload in json.loads(Path(__file__).with_name("hooks_0_1.json").read_bytes()):
        write_raw(service, chat, *payload)
    form, _, check = FORMATS[name]
    check(history := form.history(chat.turns()))
    assert Media("image/png", b"\x89PNG\xff") in contents(form, history, Media)
    assert ("Gate 4" in str(history), "It failed." in str(history)) == (True, True)
    assert len({call.id for call in contents(form, history, ToolCall)}) == 2
    first, second = map(str, contents(form, history, ToolResult))
    assert ("size" in first, "down" in second) == (True, True)
