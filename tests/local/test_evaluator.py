"""Our evaluator against an independent one, on generated policies and requests."""

from collections import ChainMap, Counter
from random import Random

import pytest

from agentcore_memory_local.errors import ApiError
from agentcore_memory_local.iam.evaluator import Decision, Principal, RequestedResource, decide
from tests.contract.target import policy
from tests.iam_simulator.runner import Case, simulate

PREFIX = "bedrock-agentcore:"
OWNER, OTHER = "123456789012", "210987654321"
ARN = f"arn:aws:bedrock-agentcore:us-east-1:{OWNER}:memory/one-0123456789"

ACTIONS = [PREFIX + name for name in ("ListEvents", "CreateEvent", "RetrieveMemoryRecords")]
ACTION_PATTERNS = [*ACTIONS, "*", "*", PREFIX + "*", PREFIX + "list*", PREFIX + "*Event?", "s3:*"]
RESOURCES = [ARN, ARN, "*", ARN[:-10] + "*", ARN.replace("us-east-1", "*"), ARN.replace("one", "two")]
KEYS = {
    PREFIX + "actorId": ["ana", "Ana", "acme/ana", "bo"],
    PREFIX + "namespacePath": ["/u/ana/", "/u/ana", "/u/ana/x/", "/u/bo/", "/"],
    "aws:PrincipalTag/who": ["ana", "bo"],
}
STRINGS = [
    "ana",
    "a?a",
    "acme/*",
    "*",
    "/u/ana/*",
    "/u/*/x/",
    "${aws:PrincipalTag/who}",
    "/u/${aws:PrincipalTag/who}/*",
]
STRING_OPERATORS = ["Equals", "NotEquals", "Like", "NotLike", "EqualsIgnoreCase", "NotEqualsIgnoreCase"]
RELATIONS = ["Equals", "NotEquals", "LessThan", "LessThanEquals", "GreaterThan", "GreaterThanEquals"]
DATES = ["2026-01-01T00:00:00Z", "2027-01-01T00:00:00Z", "2028-01-01T00:00:00Z"]


class Generator(Random):
    tagged = True

    def some(self, choices):
        return self.sample(choices, self.randint(1, 2))

    def condition(self):
        string, suffix = "String" + self.choice(STRING_OPERATORS), self.choice(["", "", "IfExists"])
        key, each = self.choice(list(KEYS)), self.choice(["ForAllValues:", "ForAnyValue:"])
        # Without the tag, the simulator fails a negated test on its variable. See the test of that below.
        strings = STRINGS if self.tagged or "Not" not in string else [s for s in STRINGS if "$" not in s]
        roles = [f"arn:aws:iam::{OWNER}:role/app", "arn:aws:iam::*:role/a*", "arn:aws:iam::*:user/*"]
        return self.choice(
            [
                *[{string + suffix: {key: self.some(strings)}}] * 5,
                {each + string: {"aws:TagKeys": self.some(["a", "b", "c"])}},
                {"Null": {key: self.choice(["true", "false"])}},
                {"Bool": {"aws:SecureTransport": self.choice(["true", "false"])}},
                {"Numeric" + self.choice(RELATIONS): {"aws:EpochTime": self.choice(["9", "10", "11"])}},
                {"Date" + self.choice(RELATIONS): {"aws:CurrentTime": self.choice(DATES)}},
                {self.choice(["ArnLike", "ArnNotLike", "ArnEquals"]): {"aws:PrincipalArn": self.some(roles)}},
            ]
        )

    def statement(self, **members):
        conditions = [self.condition() for _ in range(self.choice([0, 1, 1, 2]))]
        return {
            "Effect": self.choice(["Allow"] * 5 + ["Deny"]),
            self.choice(["Action"] * 7 + ["NotAction"]): self.some(ACTION_PATTERNS),
            self.choice(["Resource"] * 7 + ["NotResource"]): self.some(RESOURCES),
            **({"Condition": dict(ChainMap(*conditions))} if conditions else {}),
            **members,
        }

    def policy(self, **members):
        return policy(*(self.statement(**members) for _ in range(self.randint(1, 3))))

    def case(self):
        account = self.choice([OWNER, OWNER, OTHER])
        role, session = f"arn:aws:iam::{account}:role/app", f"arn:aws:sts::{account}:assumed-role/app/s"
        named = self.choice([role, session, account, f"arn:aws:iam::{account}:root", role + "2", "*"])
        context = {key: self.choice(values) for key, values in KEYS.items() if self.random() < 0.8}
        self.tagged = "aws:PrincipalTag/who" in context
        resource_policy = self.policy(Principal={"AWS": named}) if self.random() < 0.5 else None
        # The simulator lets a session policy limit even a grant to the session itself. See below.
        direct = resource_policy and named in (session, "*")
        session_policy = self.policy() if self.random() < 0.3 and not direct else None
        if not resource_policy and not session_policy and self.random() < 0.8:
            # Beside those policies, the simulator takes this key only for actions that tag.
            context["aws:TagKeys"] = self.some(["a", "b", "c"])
        context |= {"aws:SecureTransport": "true", "aws:EpochTime": "10", "aws:CurrentTime": DATES[1]}
        return Case(
            principal=session,
            action=self.choice(ACTIONS),
            resource=ARN,
            identity_policies=[self.policy() for _ in range(self.randint(0, 2))],
            resource_policy=resource_policy,
            session_policy=session_policy,
            context=context | {"aws:PrincipalArn": role},
        )


def ours(case):
    principal = Principal(
        case.principal,
        case.principal.split(":")[4],
        case.identity_policies,
        role_arn=case.context.get("aws:PrincipalArn"),
        session_policies=[case.session_policy] if case.session_policy else None,
    )
    return decide(
        principal, case.action, RequestedResource(ARN, OWNER, case.resource_policy), case.context
    ).value


def test_decisions_agree_with_an_independent_simulator():
    generator = Generator(4)
    cases = [generator.case() for _ in range(2000)]
    theirs = simulate(cases)
    assert all(Counter(theirs)[decision.value] > 200 for decision in Decision)
    disputed = [
        (case, decision) for case, decision in zip(cases, theirs, strict=True) if ours(case) != decision
    ]
    assert disputed[:3] == []


def allows(statement, **context):
    document = policy({"Action": "*", "Resource": "*", **statement})
    return (
        ours(Case(action=ACTIONS[0], resource=ARN, identity_policies=[document], context=context))
        == "Allowed"
    )


@pytest.mark.parametrize(("actor", "allowed"), [("*", True), ("ana", False)])
def test_a_star_in_a_tag_is_no_wildcard(actor, allowed):
    own = {"Condition": {"StringLike": {PREFIX + "actorId": "${aws:PrincipalTag/who}"}}}
    assert allows(own, **{"aws:PrincipalTag/who": "*", PREFIX + "actorId": actor}) is allowed


def test_a_negated_test_holds_against_a_variable_with_no_value():
    """So a statement that denies every actor but the tag's also stops a session without the tag."""
    other = {"Condition": {"StringNotEquals": {PREFIX + "actorId": "${aws:PrincipalTag/who}"}}}
    assert allows(other, **{PREFIX + "actorId": "ana"})


def test_a_session_policy_limits_a_grant_to_the_role_but_not_one_to_the_session():
    role, nothing = f"arn:aws:iam::{OWNER}:role/app", policy({"Action": "s3:*", "Resource": "*"})

    def granted_to(name):
        grant = policy({"Principal": {"AWS": name}, "Action": "*", "Resource": ARN})
        limited = {"session_policy": nothing, "context": {"aws:PrincipalArn": role}}
        return ours(Case(action=ACTIONS[0], resource=ARN, resource_policy=grant, **limited))

    assert (granted_to(role), granted_to(Case.principal)) == ("ImplicitlyDenied", "Allowed")


def test_many_wildcards_do_not_backtrack():
    stars = {"Condition": {"StringLike": {PREFIX + "namespace": "*a" * 40 + "b"}}}
    assert not allows(stars, **{PREFIX + "namespace": "a" * 1000})


@pytest.mark.parametrize(
    "statement",
    [
        {"NotPrincipal": "*"},
        {"Effect": "allow"},
        {"NotAction": "s3:*"},
        {"Condition": {"StringSimilar": {PREFIX + "actorId": "ana"}}},
        {"Condition": {"BoolNot": {"aws:SecureTransport": "true"}}},
        {"Condition": {"StringEquals": {PREFIX + "namespaces": "/"}}},
        {"Condition": {"StringEquals": {"aws:TagKeys": "a"}}},
        {"Resource": "${aws:PrincipalOrgID}"},
    ],
)
def test_what_is_not_understood_is_refused(statement):
    with pytest.raises(ApiError, match="does not model"):
        allows(statement, **{"aws:TagKeys": ["a", "b"]})
