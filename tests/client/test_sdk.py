"""AWS's SDK reads what we wrote, and we read what it wrote."""

from bedrock_agentcore.memory import MemoryClient, MemorySessionManager
from bedrock_agentcore.memory.constants import ConversationalMessage, MessageRole

from agentcore_memory import Memory
from tests.client.support import FACTS, said, texts


def test_the_sdk_reads_our_events_and_records(service):
    memory = service.memory(FACTS)
    ana = memory.actor("ana")
    ana.session("s").add_turn(user="I live in Oslo.", assistant="Noted.")
    ana.remember("Owns a cat")
    sdk = MemoryClient(boto3_session=service.session())
    (event,) = sdk.list_events(memory.id, "ana", "s")
    assert [item["conversational"]["content"]["text"] for item in event["payload"]] == [
        "I live in Oslo.",
        "Noted.",
    ]
    found = sdk.retrieve_memories(memory.id, namespace="/actors/ana/facts/", query="cat")
    assert sorted(record["content"]["text"] for record in found) == ["I live in Oslo.", "Owns a cat"]


def test_we_read_a_memory_that_the_sdk_made_and_filled(service):
    sdk = MemoryClient(boto3_session=service.session())
    made = sdk.create_memory("theirs", strategies=[{"semanticMemoryStrategy": {"name": "knowledge"}}])
    manager = MemorySessionManager(made["id"], boto3_session=service.session())
    theirs = manager.create_memory_session("ana", "s")
    for n in (1, 2, 3):
        for text, role in ((f"q{n}.", MessageRole.USER), (f"a{n}", MessageRole.ASSISTANT)):
            service.advance(seconds=1)
            theirs.add_turns([ConversationalMessage(text, role)], event_timestamp=service.now())
    ana = Memory(made["id"], session=service.session()).actor("ana")
    assert said(ana.session("s").turns(last=2)) == [["q2.", "a2"], ["q3.", "a3"]]
    assert texts(ana.search("q1", strategy="knowledge")) == ["q1.", "q2.", "q3."]
