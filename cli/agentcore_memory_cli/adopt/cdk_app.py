"""The text of the app: its steps and remarks as comments, then its code."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from agentcore_memory import MemorySpec
from agentcore_memory_checks import Finding, check_memory, check_resource_policy
from agentcore_memory_checks.rules import RULES
from agentcore_memory_checks.values import listed
from agentcore_memory_cli.adopt.source import Call, Name, functions_in, source
from agentcore_memory_cli.adopt.survey import FoundMemory, Owner
from agentcore_memory_cli.text import one_line

_STACK = Name("stack")
_LOGICAL_ID = "Memory"
_POLICY_ID = "MemoryPolicy"
_LONGEST_DESCRIPTION = 4096
_SAVE = 'Save this file as app.py, beside a cdk.json that holds {"app": "python app.py"}.'


class Instruction(NamedTuple):
    """Something for the user to do, and the commands that do it."""

    text: str
    commands: Sequence[str] = ()


@dataclass(frozen=True)
class CdkApp:
    """An app that takes the surveyed memory over or, if it is a `copy`, creates a new one like it."""

    found: FoundMemory
    copy: bool = False

    def text(self) -> str:
        """The whole file."""
        return "\n".join([*self._header(), "", *self._imports(), "", *self._code(), ""])

    @cached_property
    def spec(self) -> MemorySpec:
        """What the app declares."""
        declarable = self.found.live.declarable
        spec = replace(declarable, ids=self.found.ids)
        fits = len(spec.marker.append_to(spec.description) or "") <= _LONGEST_DESCRIPTION
        return spec if fits else declarable

    @cached_property
    def obstacles(self) -> list[str]:
        """Why the app must not, or cannot, be deployed as it is."""
        live = self.found.live
        obstacles = [
            f"{part} A deploy would change or remove it: upgrade boto3 and this kit, and adopt again."
            for part in live.omitted
        ]
        obstacles += (
            f"Strategy {each.name!r} is custom but overrides no step, so a deploy would replace it with a "
            "built-in one. Give it an override with UpdateMemory, and adopt again."
            for each in self.spec.strategies
            if live.strategies[each.name].type.endswith("_OVERRIDE")
            and not (self.copy or getattr(each, "overrides", None))
        )
        if live.managed_by and not self.copy:
            obstacles.append(
                f"The harness {live.managed_by} owns the memory. Switch the harness's memory mode first, "
                "which detaches it."
            )
        if live.status in ("FAILED", "DELETING") and not self.copy:
            obstacles.append(f"The memory is {live.status}. {live.failure_reason or ''}".rstrip())
        if self.found.policy_stack:
            obstacles.append(
                f"Stack {self.found.policy_stack} holds the memory's resource policy, and a memory has only "
                "one. Deploy that stack with the policy retained, then without it, and adopt again."
            )
        if "{{resolve:" in repr([self.spec, self.found.statements]):
            obstacles.append("A text holds '{{resolve:', which CloudFormation would replace. Reword it.")
        refusals = (finding for finding in self._findings if not RULES[finding.rule].waivable)
        return obstacles + [f"Synth will refuse it: {finding}" for finding in refusals]

    @property
    def remarks(self) -> list[str]:
        """What the app leaves out, though it can be deployed."""
        remarks = list(self.found.remarks)
        if self.spec.ids != self.found.ids:
            remarks.append(
                f"The description has no room to record ids={self.found.ids!r}. Shorten it, and add that."
            )
        if (owner := self.found.owner) and self._takes_over_its_stack:
            if retained := [each.id for each in owner.others]:
                remarks.append(f"These stay in the account, and leave the stack: {', '.join(retained)}.")
            if outputs := owner.resource.stack.outputs:
                remarks.append(f"The app's own outputs replace those of the stack: {', '.join(outputs)}.")
        if self.copy:
            remarks.append(
                "A backup has no tags or resource policy, and its key, role, stream, topic and bucket stay "
                "in their Region. The app makes new ones of those that it needs."
            )
        return remarks

    @cached_property
    def _findings(self) -> list[Finding]:
        """The errors, and the one warning that a memory with records must not act on."""
        findings = check_memory(self.found.live.properties(self.spec))
        if self.found.statements:
            findings += check_resource_policy({"Statement": self.found.statements}, self.found.live.arn)
        return [
            finding
            for finding in findings
            if finding.severity == "error" or finding.rule == "namespace-slashes"
        ]

    @property
    def _takes_over_its_stack(self) -> bool:
        """Only if deploying the app as that stack deletes nothing."""
        owner = self.found.owner
        return bool(owner and not owner.nested and not owner.deletable)

    @property
    def _stack_name(self) -> str:
        owner = self.found.owner
        if owner and self._takes_over_its_stack:
            return owner.stack
        return f"{owner.stack if owner else self.spec.name.replace('_', '-')}-memory"

    def _header(self) -> Iterator[str]:
        what = "creates a memory like" if self.copy else "declares the memory"
        yield from _comment(f"This CDK app {what} {self.found.live.id}.")
        yield "#"
        for number, (step, commands) in enumerate(self._steps(), 1):
            yield from _comment(step, f"{number}. ")
            yield from (f"#      {one_line(command)}" for command in commands)
        for title, items in (("Before you deploy it:", self.obstacles), ("Not declared:", self.remarks)):
            if items:
                yield from ("#", f"# {title}")
                yield from (line for item in items for line in _comment(item, "- "))

    def _steps(self) -> Iterator[Instruction]:
        if self.copy:
            yield Instruction(_SAVE)
            load = f"acmem import FILE --stack {self._stack_name}"
            yield Instruction("Deploy it, and load the backup.", ["cdk deploy", load])
        elif self.found.owner:
            yield from self._steps_to_keep_the_logical_id(self.found.owner)
        else:
            yield Instruction(_SAVE)
            mapping = {_LOGICAL_ID: {"MemoryArn": self.found.live.arn}}
            if self.found.statements:
                mapping[_POLICY_ID] = {"ResourceArn": self.found.live.arn}
            importing = "cdk import --resource-mapping mapping.json --context importing=true"
            yield Instruction(
                "Import the memory into a new stack. This changes neither the memory nor its data.",
                [f"echo '{json.dumps(mapping)}' > mapping.json", importing],
            )
            yield Instruction(
                "Deploy, which adds the outputs and records the id style.", ["cdk diff", "cdk deploy"]
            )

    def _steps_to_keep_the_logical_id(self, owner: Owner) -> Iterator[Instruction]:
        if owner.needed:
            yield Instruction(
                f"The memory uses {listed(owner.needed, 20)} of stack {owner.stack}. Keep that in the stack, "
                "or first deploy the old app with it retained, as RemovalPolicies.of(old).retain() does."
            )
        if self._takes_over_its_stack:
            yield Instruction(
                f"{_SAVE} It replaces the app of stack {owner.stack}, and keeps the logical id."
            )
        else:
            old = (
                f"the old construct and its policy {owner.policy_id}"
                if owner.policy_id
                else "the old construct"
            )
            yield Instruction(
                f"In the app of stack {owner.stack}, put `spec`, `memory` and the calls on it from below in "
                f"place of {old}. They keep the logical id. Do not deploy this file itself: it has a stack "
                f"of another name, so that it cannot delete the rest of {owner.stack}."
            )
        check = f"cdk synth && acmem check cdk.out --stack {owner.stack} && cdk deploy"
        yield Instruction("Check the update, and deploy.", [check])
        if self.found.statements and not owner.policy_id:
            yield Instruction(
                "The resource policy was put outside this stack. If the deploy says that it exists already, "
                "deploy without the lines that declare it. Then put them back, and run `cdk import`."
            )

    def _imports(self) -> Iterator[str]:
        calls = functions_in([self._options, self._statements])
        core = {"App", "Stack"} if self.copy else {"App", "Environment", "RemovalPolicy", "Stack"}
        yield _import("aws_cdk", core | {"CfnResource"} if self._statements else core)
        for module in sorted({call.partition(".")[0] for call in calls if "." in call}):
            yield f"from aws_cdk import aws_{module} as {module}"
        yield ""
        yield _import("agentcore_memory", functions_in(self.spec))
        yield _import("agentcore_memory_cdk", {"AgentMemory", *(call for call in calls if "." not in call)})

    def _code(self) -> Iterator[str]:
        live, owner = self.found.live, self.found.owner
        if self.found.why_these_ids:
            yield from _comment(f"The ids are {self.found.ids}. {self.found.why_these_ids}")
        yield source(self.spec, "spec = ")
        yield from ("", "app = App()")
        region, account = live.arn.split(":")[3:5]
        where = {} if self.copy else {"env": Call("Environment", (), {"account": account, "region": region})}
        yield source(Call("Stack", [Name("app"), self._stack_name], where), "stack = ")
        yield source(Call("AgentMemory", [_STACK, "Memory"], self._options), "memory = ")
        if not self.copy:
            yield source(
                Call("memory.resource.override_logical_id", [owner.resource.id if owner else _LOGICAL_ID])
            )
        if self._statements:
            yield from self._policy_code((owner and owner.policy_id) or _POLICY_ID)
        if not (self.copy or owner) and self.spec != live.declarable:
            yield 'if app.node.try_get_context("importing"):'
            yield "    # An import changes nothing, so it is the next deploy that must record the id style."
            yield "    " + source(
                live.spec.marker.append_to(live.spec.description), "memory.resource.description = ", "    "
            )
        yield "app.synth()"

    def _policy_code(self, logical_id: str) -> Iterator[str]:
        yield from (source(Call("memory.add_to_resource_policy", [each])) for each in self._statements)
        yield 'policy = memory.node.find_child("Policy")'
        yield "assert isinstance(policy, CfnResource)"
        yield source(Call("policy.override_logical_id", [logical_id]))
        yield "# Like the memory, it outlives the stack. Removing every statement above does not delete it."
        yield "policy.apply_removal_policy(RemovalPolicy.RETAIN)"

    @cached_property
    def _options(self) -> dict[str, Any]:
        """The keywords of `AgentMemory`."""
        waivable = (finding for finding in self._findings if RULES[finding.rule].waivable)
        options = {
            "spec": Name("spec"),
            **(self._new_attachments() if self.copy else self._existing_attachments()),
            "tags": self.found.tags,
            "waivers": {finding.rule: f"Adopted as it was. {finding.message}" for finding in waivable},
        }
        return {name: value for name, value in options.items() if value}

    @property
    def _statements(self) -> list[Call]:
        """Without their Resource, which the service lets be only this memory, and the construct fills in."""
        bodies = ({k: v for k, v in each.items() if k != "Resource"} for each in self.found.statements)
        return [Call("iam.PolicyStatement.from_json", [body]) for body in bodies]

    def _new_attachments(self) -> dict[str, Any]:
        live = self.found.live
        feed = live.stream and Call("ChangeFeed", (), {"full_content": live.stream.full_content})
        return {"encryption_key": bool(live.key_arn), "change_feed": feed}

    def _existing_attachments(self) -> dict[str, Any]:
        live = self.found.live
        options: dict[str, Any] = {"removal_policy": Name("RemovalPolicy.RETAIN"), "deliveries": {}}
        if live.key_arn:
            options["encryption_key"] = Call("kms.Key.from_key_arn", [_STACK, "MemoryKey", live.key_arn])
        if live.role_arn:
            # The role has the permissions that it needs, and a new policy could not be imported.
            role = [_STACK, "MemoryRole", live.role_arn]
            options["execution_role"] = Call("iam.Role.from_role_arn", role, {"mutable": False})
        if live.stream:
            stream = Call("kinesis.Stream.from_stream_arn", [_STACK, "MemoryStream", live.stream.arn])
            feed = {"stream": stream, "full_content": live.stream.full_content}
            options["change_feed"] = Call("ChangeFeed", (), feed)
        for name, strategy in live.strategies.items():
            if target := strategy.destination:
                bucket = Call("s3.Bucket.from_bucket_name", [_STACK, f"Bucket-{name}", target.bucket_name])
                topic = Call("sns.Topic.from_topic_arn", [_STACK, f"Topic-{name}", target.topic_arn])
                options["deliveries"][name] = Call("Delivery", (), {"bucket": bucket, "topic": topic})
        return options


def _comment(text: str, bullet: str = "") -> list[str]:
    # ASCII and on one line, so that nothing in it can end the comment.
    plain = one_line(text).encode("ascii", "backslashreplace").decode()
    hang = "# " + " " * len(bullet)
    return textwrap.wrap(
        plain,
        100,
        initial_indent=f"# {bullet}",
        subsequent_indent=hang,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _import(module: str, names: set[str]) -> str:
    line = f"from {module} import {', '.join(sorted(names))}"
    return line if len(line) <= 100 else source(Call(f"from {module} import ", [*map(Name, sorted(names))]))
