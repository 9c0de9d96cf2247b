import pytest
from bedrock_agentcore.memory.integrations.strands.session_manager import AgentCoreMemorySessionManager
from strands import Agent, tool

from agentcore_memory import AccessDenied, AsyncMemory, MemorySpec, Message, Summary, ToolCall, ToolResult
from agentcore_memory.integrations.strands import MemoryHooks, sdk_config, search_tool
from tests.client.scripted_model import ScriptedModel
from tests.client.support import ALL, said, write_raw

PHOTO = {"image": {"format": "png", "source": {"bytes": b"\x89PNG\xff"}}}


@tool
def camera() -> dict:
    """Takes a photo."""
    return {"status": "success", "content": [PHOTO, {"json": {"size": (1, 2)}}]}


@pytest.fixture
def memory(service):
    return service.memory(ALL)


def ask(question, *replies, **options):
    """What the model was sent, call by call."""
    model = ScriptedModel(*replies)
    Agent(model=model, callback_handler=None, **options)(question)
    return model.calls


@pytest.mark.parametrize("extraction_lags", [False, True])
def test_a_preference_reaches_the_model_in_another_conversation_of_that_user(
    service, memory, extraction_lags
):
    if extraction_lags:
        service.hold_extraction()
    ask("I prefer aisle seats.", hooks=[MemoryHooks(memory.actor("ana").session("monday"))])
    tuesday = AsyncMemory.of(memory).actor("ana").session("tuesday")
    assert "aisle" in str(ask("Book a seat?", hooks=[MemoryHooks(tuesday)]))
    assert "aisle" not in str(ask("Book a seat?", hooks=[MemoryHooks(memory.actor("bo").session("tuesday"))]))
    assert "aisle" not in str(ask("Book a seat?"))


def test_each_prompt_has_one_memory_block_before_the_question_and_none_is_stored(memory):
    chat, model = memory.actor("ana").session("s"), ScriptedModel()
    chat.actor.remember(["Likes tea", "Owns a cat", "Lives in Oslo"])
    agent = Agent(model=model, hooks=[MemoryHooks(chat)], callback_handler=None)
    for n in range(5):
        agent(f"Question {n}?")
        memory_block, question = model.calls[-1][-1]["content"]
        assert (memory_block["text"][:8], question["text"]) == ("<memory>", f"Question {n}?")
        assert str(model.calls[-1]).count("<memory>") == 1
    assert said(chat.turns()) == [[f"Question {n}?", "Noted."] for n in range(5)]


def test_a_turn_with_tools_is_one_event_and_is_restored_whole(service, memory):
    chat = memory.actor("ana").session("s")
    chat.actor.remember("Likes tea")
    calls = ask(
        "Photos?", ("camera", {}), ("camera", {}), tools=[camera], hooks=[MemoryHooks(chat, fresh=False)]
    )
    assert all("Likes tea" in str(call) for call in calls)
    assert (len(service.requests("CreateEvent")), len(service.requests("ListEvents"))) == (1, 1)
    (restored,) = ask("And?", tools=[camera], hooks=[MemoryHooks(chat)])
    assert [message["role"] for message in restored] == ["user", "assistant"] * 3 + ["user"]
    assert restored[2]["content"][0]["toolResult"]["content"] == [PHOTO, {"json": {"size": [1, 2]}}]


def test_broken_or_foreign_history_is_restored_in_a_form_that_models_take(service, memory):
    chat = memory.actor("ana").session("s")
    write_raw(service, chat, ("ASSISTANT", "Welcome"))
    chat.add_turn(Message("assistant", ToolCall("t1", "camera")), user="Photo?")
    (restored,) = ask("Hello?", hooks=[MemoryHooks(chat)])
    assert [message["role"] for message in restored] == ["user", "assistant"] * 2 + ["user"]
    assert "toolUse" not in str(restored)


def test_what_a_guardrail_redacts_is_not_stored(memory):
    chat = memory.actor("ana").session("s")
    ask(
        "Something vile", {"redactContent": {"redactUserContentMessage": "[gone]"}}, hooks=[MemoryHooks(chat)]
    )
    assert said(chat.turns()) == [["[gone]", "Blocked."]]


@pytest.mark.parametrize("operation", ["RetrieveMemoryRecords", "CreateEvent"])
def test_a_failure_of_memory_is_raised(service, memory, operation):
    service.fail_next(operation, "AccessDeniedException")
    with pytest.raises(AccessDenied):
        ask("Hello?", hooks=[MemoryHooks(memory.actor("ana").session("s"))])


def test_the_search_tool_cannot_name_another_actor(memory):
    memory.actor("ana").remember("Likes tea")
    memory.actor("bo").remember("Likes mate")
    search = search_tool(memory.actor("ana"))
    assert list(search.tool_spec["inputSchema"]["json"]["properties"]) == ["query"]
    answer = str(ask("Hi", ("search_memory", {"query": "likes", "actor": "bo"}), tools=[search])[-1][-1])
    assert ("tea" in answer, "mate" in answer) == (True, False)


def test_the_sdks_session_manager_runs_on_a_derived_config_and_we_read_its_history(service, memory):
    chat = memory.actor("ana@example.com").session("order:1")
    chat.actor.remember("Likes tea")
    manager = AgentCoreMemorySessionManager(sdk_config(chat), boto_session=service.session())
    assert "Likes tea" in str(ask("Photo?", ("camera", {}), tools=[camera], session_manager=manager)[0])
    (turn,) = chat.turns(last=1)
    assert [type(message.content) for message in turn.messages] == [str, ToolCall, ToolResult, str]
    assert (turn.messages[0].text, turn.messages[2].content.output[0]) == ("Photo?", PHOTO)


def test_the_sdk_is_never_given_a_subtree_that_holds_other_actors(service):
    spec = MemorySpec(name="m", strategies=[Summary(namespace="/s/{sessionId}/{actorId}/")])
    config = sdk_config(service.memory(spec).actor("ana").session("s1"))
    assert set(config.retrieval_config) == {"/s/s1/ana/", "/actors/ana/facts/"}


def test_a_turn_with_more_tool_results_than_an_event_holds_is_stored_whole(memory):
    @tool
    def ping() -> str:
        """Answers."""
        return "pong"

    chat = memory.actor("ana").session("s")
    ask("Ping away.", *[("ping", {})] * 100, tools=[ping], hooks=[MemoryHooks(chat)])
    (turn,) = chat.turns()
    assert (len(turn.messages), turn.unpaired) == (202, ())
