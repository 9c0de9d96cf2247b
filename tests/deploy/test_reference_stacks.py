"""The reference app in both accounts, deployed with the real CLI, with its functions running."""

import json
import re

import pytest

from agentcore_memory import AccessDenied, Memory
from agentcore_memory_local import RemoteService
from agentcore_memory_local.deploy.launch import App, launch
from stacks.spec import SUPPORT
from tests.deploy.tools import ROOT, Stacks, eventually, invoke, logged, succeed

pytestmark = pytest.mark.slow

READER = "111122223333"
REDRIVE = "MemoryMonitoringRedrive[0-9A-F]{8}"


@pytest.fixture(scope="module")
def environment(users_shell):
    with launch(App(ROOT, context=[f"reader_account={READER}"], stacks=["SupportMemory"])) as environment:
        yield environment


@pytest.fixture(scope="module")
def service(environment):
    return RemoteService(environment["AWS_ENDPOINT_URL"])


@pytest.fixture(scope="module")
def memory(environment, service):
    return Memory(environment["AGENTCORE_MEMORY_ARN"], spec=SUPPORT, session=service.session())


def physical_id(session, construct_id, stack="SupportMemory"):
    ids = Stacks(session).ids(stack)
    [found] = [ids[name] for name in ids if re.fullmatch(f"{construct_id}[0-9A-F]{{8}}", name)]
    return found


def test_the_tour_recalls_for_each_customer_only_their_own(environment):
    _, _, recalled, feed = re.split(
        r"\n\d\. ", succeed("python", "examples/tour.py", cwd=ROOT, env=environment)
    )
    sections = re.split(r"\n   \w+ of \w+:", recalled)[1:]
    own = [["Lisbon", "email"], ["Oslo", "phone"], ["Toronto", "text message"]]
    assert [[word for words in own for word in words if word in section] for section in sections] == own
    for actor in ("acme/ana", "acme/ben", "globex/ana"):
        assert f"MemoryRecordCreated in /tenants/{actor}/facts/" in feed


def test_the_consumer_hears_of_each_change(service, memory):
    session, actor = service.session(), memory.actor("cy", tenant="acme")
    actor.remember(["Has two cats"])
    [record] = actor.records()
    memory.delete_records([record])

    def heard():
        lines = logged(session, physical_id(session, "AuditLogs"))
        changes = [json.loads(line)["change"] for line in lines if record.id in line]
        return len(changes) > 1 and changes

    assert eventually(heard) == ["MemoryRecordCreated", "MemoryRecordDeleted"]


def test_the_self_managed_handler_writes_its_records(memory):
    actor = memory.actor("di", tenant="acme")
    for text in ("Where is order 4711?", "It is late.", "Thank you."):
        actor.session("late").add_turn(user=text, assistant="I see.")
    written = eventually(lambda: [r for r in actor.records() if r.text.startswith("Asked about")])
    assert [record.text for record in written] == ["Asked about order 4711."]


def test_the_redrive_function_restarts_failed_extractions(service, memory):
    session, actor = service.session(), memory.actor("gil", tenant="acme")
    service.fail_next_extraction(strategy="facts")
    actor.session("s").add_turn(user="I keep bees.")
    assert list(actor.records(strategy="facts")) == []
    [function] = [
        id for name, id in Stacks(session).ids("SupportMemory").items() if re.fullmatch(REDRIVE, name)
    ]
    invoke(session, function, {})
    assert [record.text for record in actor.records(strategy="facts")] == ["I keep bees."]


def test_the_tenant_role_is_denied_its_neighbours_data(environment, service, memory):
    admin = service.session()
    for tenant in ("acme", "acme-corp"):
        memory.actor("ed", tenant=tenant).remember([f"Works at {tenant}"])
        memory.actor("ed", tenant=tenant).session("s").add_turn(user="Hello")
    api = physical_id(admin, "Api")
    event = {"tenant": "acme", "user": "ed", "session": "s", "message": "Works at?"}
    assert [text for text in invoke(admin, api, event)["recalled"] if "Works at" in text] == ["Works at acme"]

    as_api = service.session(role=admin.client("lambda").get_function_configuration(FunctionName=api)["Role"])
    unfenced = Memory(environment["AGENTCORE_MEMORY_ARN"], spec=SUPPORT, session=as_api)
    fenced = unfenced.assume(Stacks(admin).outputs("SupportMemory")["TenantRoleArn"], tenant="acme")
    assert fenced.actor("ed", tenant="acme").session("s").turns()
    for denied in (fenced.actor("ed", tenant="acme-corp"), unfenced.actor("ed", tenant="acme")):
        with pytest.raises(AccessDenied):
            list(denied.records())
        with pytest.raises(AccessDenied):
            denied.session("s").turns()
        with pytest.raises(AccessDenied):
            denied.session("s").add_turn(user="Let me in")


def test_the_second_account_reads_the_shared_tenant_and_no_other(environment, service, memory):
    arn = environment["AGENTCORE_MEMORY_ARN"]
    key = Stacks(service.session()).outputs("SupportMemory")["KeyArn"]
    succeed(
        *("cdk", "deploy", "SupportMemoryReader", "--no-notices", "--require-approval=never"),
        *(
            f"--context=reader_account={READER}",
            f"--parameters=MemoryArn={arn}",
            f"--parameters=KeyArn={key}",
        ),
        f"--output={environment['CDK_HOME']}/reader.out",
        cwd=ROOT,
        env=environment,
    )
    memory.actor("flo", tenant="acme").remember(["Uses a wheelchair"])
    reader = service.session(account=READER)
    report = physical_id(reader, "Report", "SupportMemoryReader")
    assert invoke(reader, report, {"user": "flo"}) == ["Uses a wheelchair"]

    role = reader.client("lambda").get_function_configuration(FunctionName=report)["Role"]
    with pytest.raises(AccessDenied):
        list(
            Memory(arn, spec=SUPPORT, session=service.session(role=role))
            .actor("flo", tenant="globex")
            .records()
        )
