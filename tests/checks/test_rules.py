import random
from itertools import combinations

import pytest

from agentcore_memory import Episodic, InvalidInput, MemorySpec, Override, Semantic, Summary, UserPreference
from agentcore_memory.spec.render import render
from agentcore_memory_checks import check_memory, check_resource_policy, check_template
from agentcore_memory_checks.manual import page
from agentcore_memory_checks.rules import RULES, TOPICS, files
from tests.checks.build import (
    ACCOUNT,
    RETAIN,
    facts,
    found,
    index,
    inferred,
    likes,
    memory,
    override,
    strict,
    summary,
    variable,
    waiving,
)
from tests.checks.cases import CASES, OUTPUTS_OF_0_1, harness, policy, tenanted, with_role
from tests.docs.blocks import ROOT

REF = {"Ref": "Parameter"}
NOTHING = {"Ref": "AWS::NoValue"}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.rule)
def test_a_fault_is_found_and_its_twin_is_clean(case):
    findings = [
        f for f in check_template(case.faulty, previous=case.previous).findings if f.rule == case.rule
    ]
    assert [f.severity for f in findings if case.names in f.message] == [RULES[case.rule].severity], findings
    assert check_template(case.twin, previous=case.previous).findings == []


def test_every_rule_has_its_own_id_and_a_case():
    assert len(RULES) == sum(len(topic.rules) for topic in TOPICS)
    tested_through_the_command = {rule.id for rule in files.key_rule.rules + files.name_rule.rules}
    assert {case.rule for case in CASES} | tested_through_the_command == set(RULES)


def test_the_manual_is_current():
    assert (ROOT / "docs/rules.md").read_text(encoding="utf-8") == page()


@pytest.mark.parametrize("multi_tenant", [False, True])
def test_default_specs_give_no_finding(multi_tenant):
    defaults = [Semantic(), UserPreference(), Summary(), Episodic()]
    for chosen in (chosen for size in range(5) for chosen in combinations(defaults, size)):
        spec = MemorySpec(name="a", strategies=chosen, multi_tenant=multi_tenant, shared_namespaces=["/kb/"])
        assert check_memory(render(spec)) == []


def test_an_episodic_override_is_told_once_to_override_reflection():
    spec = MemorySpec(name="a", strategies=[Episodic(extraction=Override(model="m", prompt="p"))])
    findings = check_memory(render(spec) | {"MemoryExecutionRoleArn": REF})
    assert [(f.rule, f.resource) for f in findings] == [("reflection-needs-override", "a")]


def test_a_bare_policy_must_name_its_memory():
    arn = f"arn:aws:bedrock-agentcore:us-east-1:{ACCOUNT}:memory/support-0123456789"
    statement = {"Effect": "Allow", "Principal": {"AWS": ACCOUNT}, "Action": "bedrock-agentcore:GetEvent"}
    assert check_resource_policy({"Statement": statement | {"Resource": arn}}, arn) == []
    [finding] = check_resource_policy({"Statement": statement | {"Resource": arn + "x"}}, arn)
    assert (finding.rule, finding.resource) == ("policy-wrong-resource", arn)


def test_the_policy_of_a_runtime_is_not_judged():
    properties = {"ResourceArn": {"Fn::GetAtt": "Runtime.Arn"}, "Policy": "{}"}
    others = {
        "Runtime": {},
        "Policy": {"Type": "AWS::BedrockAgentCore::ResourcePolicy", "Properties": properties},
    }
    assert found(memory(others=others)) == {}


@pytest.mark.parametrize(
    ("template", "rule"),
    [
        (memory(facts("/{actorId}/facts/"), likes("/likes/{actorId}/")), "overlapping-namespaces"),
        (memory(facts("/{actorId}/facts/")), "overlapping-namespaces"),
        (memory(facts("/{userid}/"), NamespaceKeys=variable("userid")), "shared-namespace"),
        (tenanted(AllowedValues=["a", "1"], RegexPattern="[a-z]"), "unusable-variable-value"),
        (tenanted(AllowedValues=["acme1"], RegexPattern="[a-z]+"), "unusable-variable-value"),
        (memory(facts({"Fn::Sub": "/${Stage}/facts/"})), "shared-namespace"),
        (memory(facts(keys=[inferred()]), likes(keys=[inferred("Topic")])), "keys-differ-by-case"),
        (harness(Arn={"Fn::GetAtt": "Memory.MemoryId"}), "invalid-harness-memory"),
    ],
)
def test_a_doubtful_instance_of_an_error_is_a_warning(template, rule):
    assert found(template) == {rule: "warning"}


def test_a_memory_need_not_wait_for_the_other_policies_of_a_shared_role():
    template = with_role()
    template["Resources"]["Others"] = template["Resources"]["Grants"]
    assert found(template) == {}


def test_a_pattern_that_backtracks_is_not_run():
    assert found(tenanted(AllowedValues=["a" * 63 + "0"], RegexPattern="^(a+)+$")) == {}


@pytest.mark.parametrize(
    ("template", "path"),
    [
        (memory(Name=REF), "Memory.Name"),
        (memory(Name="{{resolve:ssm:/name}}"), "Memory.Name"),
        (memory(MemoryStrategies=REF, IndexedKeys=index("a")), "Memory.MemoryStrategies"),
        (memory(facts(keys=[strict()]), IndexedKeys=REF), "Memory.IndexedKeys"),
        (memory(facts("/{env}/{actorId}/"), NamespaceKeys=[{"Key": REF}]), "Memory.NamespaceKeys[0].Key"),
        (memory(override(), role={"Fn::ImportValue": "Role"}), "Memory.MemoryExecutionRoleArn"),
        (
            memory(attributes=RETAIN | {"DeletionPolicy": {"Fn::If": ["Prod", "Retain", "Delete"]}}),
            "Memory.DeletionPolicy",
        ),
        (
            memory(summary({"Fn::Sub": "/${Root}/"})),
            "Memory.MemoryStrategies[0].SummaryMemoryStrategy.NamespaceTemplates[0]",
        ),
        (memory(**{"Fn::Transform": {"Name": "AWS::Include"}}), "Memory"),
        (memory(others={"Fn::ForEach::Memories": ["Id", ["A"], {}]}), "Fn::ForEach::Memories"),
    ],
)
def test_what_is_unknown_is_listed_and_is_no_finding(template, path):
    report = check_template(template)
    assert (report.findings, report.unchecked) == ([], [path])


@pytest.mark.parametrize(
    "namespace",
    [{"Fn::Sub": "/all/"}, {"Fn::Sub": ["/${A}/", {"A": "all"}]}, {"Fn::Join": ["/", ["", "all", ""]]}],
)
def test_functions_of_literals_are_evaluated(namespace):
    assert found(memory(facts(namespace))) == {"shared-namespace": "error"}


def test_no_value_removes_a_property():
    assert found(memory(NOTHING, override(), role=NOTHING)) == {"missing-execution-role": "error"}


def test_each_side_of_an_if_is_checked_as_a_warning():
    [finding] = check_template(memory({"Fn::If": ["Prod", NOTHING, facts("/all/")]})).findings
    assert (finding.rule, finding.severity) == ("shared-namespace", "warning")
    assert finding.message.startswith("If Prod is false: ")


def test_alternatives_do_not_count_twice():
    either = [{"Fn::If": ["Prod", facts(), NOTHING]}, {"Fn::If": ["Prod", NOTHING, facts(ttl=40)]}]
    assert found(memory(*either, *(override("Summary", name=f"own{n}") for n in range(5)))) == {}


def test_a_waiver_applies_to_its_rule_and_resource_only():
    other = memory(facts("/all/"), id="Other", Name="other")["Resources"]
    report = check_template(
        memory(facts("/kb/"), attributes=waiving("shared-namespace", attributes={}), others=other)
    )
    assert [(f.resource, f.rule) for f in report.findings] == [
        ("Memory", "no-retain-policy"),
        ("Other", "shared-namespace"),
    ]
    assert [(f.resource, reason) for f, reason in report.waived] == [("Memory", "On purpose")]


def test_a_policy_has_its_memorys_waivers():
    template = policy(Principal="*")
    template["Resources"]["Memory"] |= waiving("policy-open-to-everyone")
    assert found(template) == {}


def test_a_refusal_cannot_be_waived_and_a_waiver_needs_a_reason():
    refused = memory(Name="a-b", attributes=waiving("invalid-value"))
    assert found(refused) == {"invalid-value": "error", "invalid-waiver": "warning"}
    unexplained = memory(facts("/kb/"), attributes=waiving("shared-namespace", ""))
    assert found(unexplained) == {"shared-namespace": "error", "invalid-waiver": "warning"}


def test_a_property_newer_than_botocore_says_to_upgrade_and_can_be_waived():
    [finding] = check_template(memory(Replicas=2)).errors
    assert (finding.rule, "upgrade boto3" in finding.fix) == ("unknown-property", True)
    assert found(memory(Replicas=2, attributes=waiving("unknown-property"))) == {}


@pytest.mark.parametrize(
    ("rule", "namespace", "properties"),
    [
        ("namespace-slashes", "/u/{actorId}/%s", {}),
        ("shared-namespace", "/%s/", {}),
        ("overlapping-namespaces", "/{actorId}/%s/", {}),
        ("ambiguous-namespace", "/u/{actorId}-{sessionId}/%s/", {}),
        ("namespace-without-tenant", "/u/{actorId}/%s/", {"NamespaceKeys": variable()}),
    ],
)
def test_a_fault_of_every_namespace_is_said_once(rule, namespace, properties):
    strategies = [override(namespace=namespace % name, name=name) for name in "abcdef"]
    assert [f.rule for f in check_template(memory(*strategies, **properties)).findings] == [rule]


def test_recording_the_id_style_is_doubted_only_where_other_tools_may_have_written():
    encoded, raw = memory(Description="[acmem ids=encoded]"), memory(Description="[acmem ids=raw]")
    assert found(encoded, memory() | OUTPUTS_OF_0_1) == {}
    assert found(raw, memory()) == {}
    assert found(encoded, memory()) == {"id-style-changed": "warning"}


def test_a_new_slash_after_the_actor_may_hide_records():
    assert found(memory(facts("/u/{actorId}/")), memory(facts("/u/{actorId}"))) == {
        "namespace-moved": "warning"
    }


def test_deleting_a_role_that_the_memory_may_still_name_is_a_warning():
    assert found(memory(override()), with_role()) == {"dependency-deleted": "warning"}


def test_harmless_updates_give_no_finding():
    before = memory(
        facts(None, Namespaces=["u/{actorId}/facts"]), likes(), Name=REF, EventExpiryDuration="30"
    )
    assert found(memory(likes(), facts(), Name=REF, Description="Chats", Tags={"a": "b"}), before) == {}


def test_a_change_that_depends_on_a_parameter_is_a_warning():
    assert found(memory(Name=REF), memory()) == {"memory-renamed": "warning"}
    assert found(memory(MemoryStrategies=REF), memory(facts())) == {"strategy-removed": "warning"}
    assert found(memory(), memory({"Fn::If": ["Prod", facts(), NOTHING]})) == {"strategy-removed": "warning"}


def test_swapping_one_key_resource_for_another_is_an_error():
    def encrypted(name):
        return memory(
            EncryptionKeyArn={"Fn::GetAtt": [name, "Arn"]}, others={name: {"Type": "AWS::KMS::Key", **RETAIN}}
        )

    assert found(encrypted("New"), encrypted("Old")) == {"encryption-key-changed": "error"}


def test_a_waived_replacement_may_drop_indexed_keys():
    after = memory(Name="second", attributes=waiving("memory-renamed"))
    assert found(after, memory(IndexedKeys=index("a"))) == {}


def test_memories_are_paired_by_name_when_ids_change():
    def two(first, second):
        return memory(id=first, Name="a", others=memory(id=second, Name="b")["Resources"])

    after = {"Resources": dict(reversed(two("C", "D")["Resources"].items()))}
    assert found(after, two("A", "B")) == {"logical-id-changed": "error"}


def test_removing_a_retained_memory_is_a_warning():
    assert found({"Resources": {}}, memory()) == {"memory-removed": "warning"}


def test_values_that_grow_without_bound_are_refused():
    nested, doubling = [], "x"
    for _ in range(200):
        nested = [nested]
    for _ in range(30):
        doubling = {"Fn::Sub": ["${a}${a}", {"a": doubling}]}
    for value, complaint in [(nested, "levels deep"), (doubling, "characters"), ([0] * 60_000, "values")]:
        with pytest.raises(InvalidInput, match=complaint):
            check_template(memory(Description=value))


@pytest.mark.parametrize(
    ("namespace", "retrieved", "severity"),
    [
        ("/users/{actorId}/facts/", "/actors/", "error"),  # Where the client writes.
        ("/users/{actorId}/facts/", "/use", "error"),
        ("/users/{actorId}/facts/", "/users/{actorId}", "warning"),
        ("/users/{actorId}/facts/", "/users/ana/", "warning"),
        ("/users/{actorId}/facts/", "/users/{actorId}/facts", None),
        ("/users/{actorId}/", "/facts/{actorId}", None),
        ("/users/{actorId}/", "/{org}/", None),  # It cannot be filled, which another rule reports.
        ("/user-{actorId}/", "/user", "error"),
        ("/users/prefs/{actorId}/", "/users/{actorId}/", "warning"),
        ("/{memoryStrategyId}/{actorId}/", "/kb/", None),
        ("/{memoryStrategyId}/{actorId}/", "/{memoryStrategyId}/", "error"),
        ("/{memoryStrategyId}/{actorId}/", "/{memoryStrategyId}/{actorId}/", None),
    ],
)
def test_a_harness_is_judged_by_whose_records_its_search_can_reach(namespace, retrieved, severity):
    template = harness(memory(facts(namespace)), retrieved)
    findings = [f for f in check_template(template).findings if f.rule == "harness-reads-other-actors"]
    assert [finding.severity for finding in findings] == ([severity] if severity else [])


def test_a_harness_above_the_actors_of_a_strategy_that_the_deploy_names_is_found():
    strategy = facts("/strategies/{memoryStrategyId}/actors/{actorId}/", Name=REF)
    findings = check_template(harness(memory(strategy), "/strategies/facts-abcdefghij/actors/")).findings
    assert [f.severity for f in findings if f.rule == "harness-reads-other-actors"] == ["error"]


def test_only_a_real_tenants_folder_is_spared_as_a_harness_search():
    shared = memory(facts("/x/enc--_shared/{actorId}/"), Description="[acmem multi-tenant tenant-shared]")
    for path, leaks in [("/x/enc--_shared/", True), ("/tenants/acme/enc--_shared/", False)]:
        findings = check_template(harness(shared, path)).findings
        assert any(f.rule == "harness-reads-other-actors" for f in findings) == leaks


@pytest.mark.parametrize("seed", range(4))
def test_no_harness_search_that_real_ids_can_make_leak_goes_unreported(seed):
    rng, ids = random.Random(seed), ["users", "facts", "actors", "a", "ab", "u-a"]
    folders = ["users", "facts", "u", "{actorId}", "u-{actorId}", "{sessionId}"]

    def filled(template):
        return {(a, template.format(actorId=a, sessionId=s)) for a in ids for s in ids}

    leaks = 0
    for _ in range(100):
        own = [*rng.sample(folders[:3] + folders[5:], rng.randint(0, 2)), rng.choice(folders[3:5])]
        namespace = "/" + "/".join(rng.sample(own, len(own))) + "/"
        path = "/" + "/".join(rng.sample(folders, rng.randint(1, 2))) + rng.choice(["", "/"])
        stored = filled(namespace) | filled("/actors/{actorId}/notes/")
        if any(a != b and place.startswith(asked) for a, asked in filled(path) for b, place in stored):
            findings = check_template(harness(memory(facts(namespace)), path)).findings
            assert "harness-reads-other-actors" in {f.rule for f in findings}, (namespace, path)
            leaks += 1
    assert leaks > 20
