"""The rules, run at synth over the template that the CDK is about to write."""

import json
import warnings
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import jsii
from aws_cdk import Annotations, CfnResource, ISynthesisSession, LegacyStackSynthesizer, Stack, Stage, cx_api
from constructs import Construct, IConstruct, IValidation

from agentcore_memory.errors import ConfigurationError
from agentcore_memory_checks import check_template
from agentcore_memory_checks.rules.waivers import objection, resource_types
from agentcore_memory_checks.template import (
    IAM_TYPES,
    MEMORY,
    MEMORY_TYPES,
    METADATA_KEY,
    Resource,
    Resources,
)

_CHILD_ID = "AgentCoreMemoryKitRules"


def check_memories(scope: IConstruct) -> None:
    """Fail synth on a fault in any memory, harness, role or policy of an app, stage or stack.

    It covers AWS's L1 and L2 with their overrides, and whatever is added to `scope` after the call.
    """
    if not isinstance(scope, Stage | Stack):
        raise ConfigurationError(f"check_memories takes an App, Stage or Stack, not {type(scope).__name__}.")

    def validate() -> list[str]:
        stacks = (node for node in scope.node.find_all() if isinstance(node, Stack))
        return [error for stack in stacks for error in _check_the_rest(stack, scope)]

    scope.node.add_validation(_Validation(validate))


def enforce_rules(resource: CfnResource) -> None:
    """Fail synth on a fault in this resource, or in a policy or harness of its stack that refers to it."""
    stack = Stack.of(resource)
    (_Enforced.of(stack) or _Enforced(stack)).resources.append(resource)


def waive(construct: IConstruct, rule: str, reason: str) -> None:
    """Accept a rule's findings for the memories, harnesses, roles and policies that `construct` holds now.

    The waiver goes into the template, so `acmem check` honours it too.
    """
    if problem := objection(rule, reason):
        raise ConfigurationError(problem)
    types = resource_types(rule)
    resources = _of_types(construct, types)
    if not resources:
        wanted = "memory, memory policy or harness" if MEMORY in types else "role, user or policy"
        raise ConfigurationError(f"{construct.node.path!r} holds no {wanted}. Waive {rule!r} on one.")
    for resource in resources:
        metadata = resource.get_metadata(METADATA_KEY) or {}
        waivers = {**metadata.get("Waivers", {}), rule: reason}
        resource.add_metadata(METADATA_KEY, {**metadata, "Waivers": waivers})


def _of_types(scope: IConstruct, types: Collection[str]) -> list[CfnResource]:
    resources = (node for node in scope.node.find_all() if isinstance(node, CfnResource))
    return [resource for resource in resources if resource.cfn_resource_type in types]


@jsii.implements(IValidation)
class _Validation:
    def __init__(self, run: Callable[[], list[str]]) -> None:
        self._run = run

    def validate(self) -> list[str]:
        return self._run()


class _Enforced(Construct):
    """A stack's enforced resources, kept together so that the stack is rendered once for all of them."""

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack, _CHILD_ID)
        self.resources: list[CfnResource] = []
        self.node.add_validation(_Validation(lambda: _check(stack, self.coverage(), annotate=True)))

    @staticmethod
    def of(stack: Stack) -> "_Enforced | None":
        return cast("_Enforced | None", stack.node.try_find_child(_CHILD_ID))

    def coverage(self) -> Callable[[Resource], bool]:
        ids = cache(lambda: set(map(_logical_id, self.resources)))
        return lambda each: each.id in ids() or (each.type != MEMORY and bool(ids() & each.dependencies))


def _check_the_rest(stack: Stack, scope: IConstruct) -> list[str]:
    covered = enforced.coverage() if (enforced := _Enforced.of(stack)) else None
    # An inner stage is written out before its parent is validated, and takes no more annotations.
    annotate = Stage.of(stack) is (scope if isinstance(scope, Stage) else Stage.of(scope))
    return _check(stack, lambda resource: not (covered and covered(resource)), annotate=annotate)


def _check(stack: Stack, wanted: Callable[[Resource], bool], *, annotate: bool) -> list[str]:
    """Report the warnings, and return the errors."""
    template: dict[str, Any] = {"Resources": {}} | _render(stack)
    resources = Resources(template)
    findings = [f for f in check_template(template).findings if wanted(resources.by_id[f.resource])]
    own = (
        (each for each in _of_types(stack, (*MEMORY_TYPES, *IAM_TYPES)) if Stack.of(each) is stack)
        if findings
        else ()
    )
    constructs = {_logical_id(resource): resource for resource in own}
    errors = []
    for finding in findings:
        construct = constructs.get(finding.resource, stack)
        if finding.severity == "error":
            errors.append(f"{construct.node.path}: {finding}")
        elif annotate:
            Annotations.of(construct).add_warning_v2(f"agentcore-memory-kit:{finding.rule}", str(finding))
        else:
            warnings.warn(f"{construct.node.path}: {finding}", stacklevel=1)
    return errors


def _logical_id(resource: CfnResource) -> str:
    return str(resource.stack.resolve(resource.logical_id))


@jsii.implements(ISynthesisSession)
class _ScratchSynthesis:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    @property
    def assembly(self) -> cx_api.CloudAssemblyBuilder:
        return cx_api.CloudAssemblyBuilder(self._folder)

    @property
    def outdir(self) -> str:
        return self._folder

    @property
    def validate_on_synth(self) -> bool:
        return False


def _render(stack: Stack) -> dict[str, Any]:
    """Only a synthesizer sees overrides, so a spare one writes the stack's template to a scratch folder."""
    synthesizer = LegacyStackSynthesizer()
    synthesizer.bind(stack)
    with TemporaryDirectory() as folder:
        synthesizer._synthesize_template(cast(ISynthesisSession, _ScratchSynthesis(folder)))  # noqa: SLF001
        return dict(json.loads(Path(folder, stack.template_file).read_bytes()))
