from agentcore_memory import Episodic, IndexedKey, MemorySpec, Semantic, Summary, UserPreference
from agentcore_memory.spec.environment import to_environment
from tests.client.scripted_model import ScriptedModel
from tests.docs.blocks import python_blocks

SPEC = MemorySpec(
    name="support",
    multi_tenant=True,
    strategies=[Semantic(), UserPreference(), Summary(), Episodic()],
    indexed_keys=[IndexedKey("topic")],
    shared_namespaces=["/help/"],
)


def run(page, **names):
    for block in python_blocks(page):
        exec(compile(block, page, "exec"), names)
    return names


def test_concepts(local_service):
    assert local_service.create(run("docs/concepts.md")["spec"])


def test_client(local_service, monkeypatch):
    for name, value in to_environment(SPEC, local_service.create(SPEC)).items():
        monkeypatch.setenv(name, value)
    names = run("docs/client.md", model=ScriptedModel())
    assert names["audit"]({"Records": []}, None) == {"batchItemFailures": []}
