"""The real client does each purpose's work under that purpose's grant alone.

The local service enforces the synthesized policies, and the simulator decides every logged request again.
"""

import json
from datetime import timedelta
from typing import NamedTuple

import pytest

from agentcore_memory import (
    AccessDenied,
    Episodic,
    Memory,
    MemorySpec,
    Message,
    NamespaceVariable,
    NewRecord,
    RecordUpdate,
    Semantic,
    Summary,
    UserPreference,
)
from agentcore_memory_cdk import AgentMemory, Scope
from tests.cdk.decisions import assert_decisions, request
from tests.cdk.synthesis import ACCOUNT, memory_arn, new_stack, role, synth

USER = "ana@example.com"
DEFAULTS = [Semantic(ttl_days=40), UserPreference(ttl_days=40), Summary(), Episodic()]
TENANTS = MemorySpec(name="support", multi_tenant=True, strategies=DEFAULTS, shared_namespaces=["/help/"])
CUSTOM = MemorySpec(
    name="support",
    namespace_variables=[NamespaceVariable("region", allowed_values=["eu", "us"])],
    strategies=[
        Semantic(namespace="/strategies/{memoryStrategyId}/actors/{actorId}/"),
        UserPreference(namespace="/likes/{region}/{actorId}/all/"),
        Summary(namespace="/chats/{actorId}/{sessionId}/"),
        Episodic(namespace="/episodes/{actorId}/{sessionId}/", reflection_namespace="/episodes/"),
    ],
)


class Setting(NamedTuple):
    spec: MemorySpec
    scope: Scope
    tags: dict | None = None
    variables: dict | None = None

    def actor(self, memory, id=USER, tenant="acme"):
        return memory.actor(id, tenant=tenant if self.spec.multi_tenant else None, variables=self.variables)


ENCODED = "enc--ana_40example_2ecom"
EU = {"region": "eu"}
SETTINGS = {
    "everyone": Setting(TENANTS, Scope.everyone()),
    "actor": Setting(TENANTS, Scope.actor(USER, tenant="acme")),
    "tenant": Setting(TENANTS, Scope.tenant("acme")),
    "tagged actor": Setting(TENANTS, Scope.tagged_actor(), {"tenant": "acme", "actor": ENCODED}),
    "tagged tenant": Setting(TENANTS, Scope.tagged_tenant(), {"tenant": "acme"}),
    "custom templates": Setting(CUSTOM, Scope.tagged_actor(), {"actor": ENCODED}, EU),
    "fixed variable": Setting(CUSTOM, Scope.actor(USER, variables=EU), None, EU),
}


def read(actor, known):
    chat = actor.session("chat")
    assert chat.context("Where do I live?").records
    assert chat.event(next(chat.events()).id).messages
    assert [session.id for session in actor.sessions()] == ["chat"]
    assert actor.search("Oslo", shared=True)
    assert actor.search("Oslo", strategy="facts")
    assert known.id in {record.id for record in actor.records()}
    assert actor.memory.record(known.id, namespace=known.namespace).text == known.text


def converse(actor, known):
    read(actor, known)
    chat = actor.session("chat")
    event = chat.add_turn(user="I like trains.", assistant="Noted.")
    chat.fork("other", at=event).add_turn(user="Or boats.")
    assert len(chat.branches()) == 2


def write_records(actor, known):
    actor.remember(["Has a cat", NewRecord("Is tall", namespace="notes/", strategy="facts")])
    actor.memory.update_records([RecordUpdate(known, text="Lives in Bergen")])


def ingest(actor, known):
    actor.ingest([Message("user", "I speak Norwegian.")])


def erase(actor, known):
    actor = actor.memory.actor(actor.id, tenant=actor.tenant)  # Erasure spans all values of a variable.
    chat = actor.session("chat")
    chat.delete_event(next(chat.events()).id)
    actor.memory.delete_record(known.id, namespace=known.namespace)
    assert chat.erase().pending
    actor.erase(settle=timedelta(0))
    assert list(actor.records()) == []


def redact(actor, known):
    chat = actor.session("chat")
    chat.redact(next(chat.events()).id)


def operate(actor, known):
    assert len(list(actor.memory.actors())) == 2
    assert actor.memory.redrive(per_second=100).restarted


WORK = {work: [work.__name__] for work in (read, converse, write_records, ingest, erase)}
WORK[redact] = ["converse", "erase"]


def condition_keys(parameters):
    """The keys that the service's authorization reference gives a request."""
    keys = {
        key: parameters[key]
        for key in ("actorId", "sessionId", "namespace", "namespacePath")
        if key in parameters
    }
    variables = parameters.get("extractionConfig", {}).get("namespaceVariables", {})
    keys |= {f"namespaceVariable/{name}": value for name, value in variables.items()}
    for key, member in [("namespace", "namespaces"), ("sourceNamespace", "sourceNamespaces")]:
        if values := [value for record in parameters.get("records", ()) for value in record.get(member, ())]:
            keys[key] = values
    if values := [record["namespace"] for record in parameters.get("records", ()) if "namespace" in record]:
        keys["namespace"] = values
    return keys


def local_role(service, name, policies, arn):
    iam = service.session(account=ACCOUNT).client("iam")
    created = iam.create_role(RoleName=name, AssumeRolePolicyDocument="{}")["Role"]["Arn"]
    for number, policy in enumerate(policies):
        document = json.dumps(policy).replace(memory_arn(), arn)
        iam.put_role_policy(RoleName=name, PolicyName=f"policy{number}", PolicyDocument=document)
    return created


@pytest.mark.parametrize("name", SETTINGS)
def test_every_request_for_a_purpose_is_allowed_by_its_grant(local_service, name):
    setting = SETTINGS[name]
    jobs = WORK | ({operate: ["operate"]} if name == "everyone" else {})
    if name == "fixed variable":
        jobs = {work: purposes for work, purposes in jobs.items() if "erase" not in purposes}
    stack = new_stack()
    declared = AgentMemory.from_arn(stack, "Memory", memory_arn(), spec=setting.spec)
    for work, purposes in jobs.items():
        grantee = role(stack, work.__name__.replace("_", ""))
        for purpose in purposes:
            getattr(declared.grants, purpose)(grantee, scope=setting.scope)
    template = synth(stack)

    admin = local_service.memory(setting.spec, account=ACCOUNT)
    arn = admin.transport.address
    local_service.fail_next_extraction()
    setting.actor(admin, "bo", "acme-corp").session("chat").add_turn(user="I live in Rome.")
    cases = []
    for work in jobs:
        setting.actor(admin).session("chat").add_turn(user="I live in Oslo. I like tea.", assistant="Noted.")
        setting.actor(admin).remember("Lives in Oslo")
        known = next(setting.actor(admin).records(strategy="facts"))
        policies = template.policies(work.__name__.replace("_", ""))
        session = local_service.session(
            role=local_role(local_service, work.__name__, policies, arn), tags=setting.tags
        )
        # Without the spec, so that discovery is covered too.
        memory = Memory(arn, session=session)
        local_service.clear_requests()

        work(setting.actor(memory), known)

        logged = local_service.requests()
        assert logged
        assert [entry for entry in logged if entry.error] == []
        cases += [
            request(e.operation, policies, tags=setting.tags, **condition_keys(e.parameters)) for e in logged
        ]
        if name != "everyone":
            with pytest.raises(AccessDenied):
                list(setting.actor(memory, "bo", "acme-corp").records())
    assert_decisions(allowed=cases)
