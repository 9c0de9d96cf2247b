"""The three ways for a harness to remember."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from aws_cdk import Annotations, Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk.aws_bedrockagentcore import CfnHarness

from agentcore_memory.errors import ConfigurationError
from agentcore_memory.spec.collisions import Site, reach
from agentcore_memory.spec.memory import MemorySpec
from agentcore_memory.spec.ownership import Ownership
from agentcore_memory.spec.templates import ACTOR, STRATEGY, Template, slashed
from agentcore_memory_cdk.access.policies import allow_key_use, deny_default_actor
from agentcore_memory_cdk.access.scope import NamedActor, NamedTenant, Scope
from agentcore_memory_cdk.access.statements import HARNESS_ACTIONS, qualified
from agentcore_memory_cdk.arguments import declared, expect, expect_key
from agentcore_memory_cdk.base import MemoryBase

Configuration = CfnHarness.HarnessMemoryConfigurationProperty
_Search = CfnHarness.HarnessAgentCoreMemoryRetrievalConfigProperty


@dataclass(frozen=True, kw_only=True)
class Retrieval:
    """How much a harness recalls from one namespace. The defaults are AWS's."""

    top_k: int = 10
    """The most records that one search returns."""
    min_score: float = 0.2
    """The lowest similarity, from 0 to 1, that is kept."""

    def __post_init__(self) -> None:
        if not (1 <= self.top_k <= 100 and 0 <= self.min_score <= 1):
            raise ConfigurationError(f"{self} is out of range: top_k is 1 to 100, and min_score 0 to 1.")


class HarnessMemory(ABC):
    """What a harness remembers in. Make one with `of`, `managed` or `disabled`."""

    @staticmethod
    def of(
        memory: MemoryBase,
        *,
        scope: Scope,
        retrieval: Mapping[str, Retrieval | None] | None = None,
        messages: int | None = None,
    ) -> "HarnessMemory":
        """Your memory, searched wherever its spec keeps records.

        :param scope: Whose data the harness's role can reach.
        :param retrieval: Settings by strategy name, by shared namespace, or under `"tenant"` for what the
            scope's tenant shares. None turns that search off.
        :param messages: How many earlier messages the harness loads.
        """
        expect("memory", memory, "an AgentMemory or a reference to one", ok=isinstance(memory, MemoryBase))
        for name, settings in (retrieval or {}).items():
            expect(
                f"retrieval[{name!r}]",
                settings,
                "Retrieval(...) or None",
                ok=isinstance(settings, Retrieval | None),
            )
        return _Own(memory, scope, retrieval or {}, messages)

    @staticmethod
    def managed(
        *,
        strategies: Sequence[str] | None = None,
        event_expiry_days: int | None = None,
        encryption_key: kms.IKey | None = None,
    ) -> "HarnessMemory":
        """A memory that the harness creates. It is billed, and is deleted with the harness.

        :param strategies: Of SEMANTIC, SUMMARIZATION, USER_PREFERENCE and EPISODIC. Default: the first two.
        """
        expect("strategies", strategies, "a list", ok=not isinstance(strategies, str))
        if encryption_key:
            expect_key("encryption_key", encryption_key)
        return _Managed(strategies, event_expiry_days, encryption_key)

    @staticmethod
    def disabled() -> "HarnessMemory":
        """No memory at all."""
        return _Disabled()

    @abstractmethod
    def bind(self, role: iam.IRole, harness_name: str) -> Configuration:
        """Grant the role what it needs, and return the `Memory` property. `AgentHarness` calls this."""


class _Disabled(HarnessMemory):
    def bind(self, role: iam.IRole, harness_name: str) -> Configuration:
        return Configuration(disabled={})


@dataclass(frozen=True)
class _Managed(HarnessMemory):
    strategies: Sequence[str] | None
    event_expiry_days: int | None
    key: kms.IKey | None

    def bind(self, role: iam.IRole, harness_name: str) -> Configuration:
        stack = Stack.of(role)
        # The harness needs this role before its memory exists. AWS has spelt that memory's id in two ways.
        ids = [f"{harness_name}-{'?' * 10}", f"harness_{harness_name}_*"]
        arns = [stack.format_arn(service="bedrock-agentcore", resource=f"memory/{id}") for id in ids]
        role.add_to_principal_policy(iam.PolicyStatement(actions=qualified(HARNESS_ACTIONS), resources=arns))
        deny_default_actor(role)
        if self.key:
            allow_key_use(role, self.key, stack.region)
        return Configuration(
            managed_memory_configuration=CfnHarness.HarnessManagedMemoryConfigurationProperty(
                strategies=None if self.strategies is None else list(self.strategies),
                event_expiry_duration=self.event_expiry_days,
                encryption_key_arn=self.key.key_arn if self.key else None,
            )
        )


@dataclass(frozen=True)
class _Own(HarnessMemory):
    memory: MemoryBase
    scope: Scope
    retrieval: Mapping[str, Retrieval | None]
    messages: int | None

    def bind(self, role: iam.IRole, harness_name: str) -> Configuration:
        spec = declared(self.memory.spec, "A harness")
        sources = list(_sources(spec, self.scope))
        names = sorted({name for name, _ in sources})
        if unknown := sorted(self.retrieval.keys() - names):
            raise ConfigurationError(f"retrieval names {unknown}, but this memory has {names}.")
        searches: dict[str, _Search] = {}
        for name, template in sources:
            if template.custom_variables:
                raise ConfigurationError(
                    f"A harness cannot send the custom variables of {template.text}, so {name!r} would "
                    "extract nothing. Take them out of the template; for tenants, use multi_tenant=True."
                )
            if settings := self.retrieval.get(name, Retrieval()):
                _require_searchable(name, template, spec)
                search = _Search(top_k=settings.top_k, relevance_score=settings.min_score)
                searches |= dict.fromkeys(_spellings(template, spec, role), search)
        if not searches:
            raise ConfigurationError(
                "With every search off, the harness would choose its own from the strategies. Leave one on."
            )
        self.memory.grants.harness(role, scope=self.scope)
        return Configuration(
            agent_core_memory_configuration=CfnHarness.HarnessAgentCoreMemoryConfigurationProperty(
                arn=self.memory.memory_arn, messages_count=self.messages, retrieval_config=searches
            )
        )


def _sources(spec: MemorySpec, scope: Scope) -> Iterator[tuple[str, Template]]:
    """Each namespace that can hold records, under the name that tunes it."""
    ownership = Ownership(spec)
    yield from ((home.name, home.template) for home in ownership.homes)
    yield from ((path, Template(path)) for path in spec.shared_namespaces)
    # A harness fills in whole actor ids only, so it finds a tenant's folder only if the scope names it.
    if spec.tenant_shared and isinstance(scope, NamedActor | NamedTenant) and scope.tenant_id:
        yield "tenant", Template(ownership.tenant_folder(spec.tenant_id(scope.tenant_id)))


def _require_searchable(name: str, template: Template, spec: MemorySpec) -> None:
    """A harness may search the namespace as a path, with whatever actor id its invoker sent."""
    path = slashed(template.text)
    if STRATEGY in template.variables:
        problem = "needs a strategy id, which CloudFormation cannot supply"
    elif spec.multi_tenant and path.endswith(f"{{{ACTOR}}}/"):
        problem = "ends at the actor, so a tenant's name as actor id would read that whole tenant"
    elif [] in _reach(path, spec):
        problem = "lies above actors' own namespaces, so everyone would read them"
    else:
        return
    raise ConfigurationError(
        f"A harness cannot search {path}: it {problem}. Change the template, or pass "
        f"retrieval={{{name!r}: None}}."
    )


def _spellings(template: Template, spec: MemorySpec, role: iam.IRole) -> list[str]:
    """The paths that find a template's records, whether the service adds the slashes that it lacks or not."""
    path = template.text
    if _reach(path, spec) != _reach(slashed(path), spec):
        path = slashed(path)
        Annotations.of(role).add_warning_v2(
            "agentcore-memory-kit:harness-slash",
            f"The harness searches {path}, since without that slash it could reach other actors' records. It "
            "misses any that the service stored without it. In a new memory, end the template with a slash.",
        )
    return [path] if path.startswith("/") else [slashed(path), path]


def _reach(path: str, spec: MemorySpec) -> list[list[str] | None]:
    """`reach`, for each place where records are written."""
    sites = [Site(spec.root), *(Site(each.template, each.strategy.name) for each in spec.placements)]
    allowed = {variable.name: variable.allowed_values for variable in spec.namespace_variables}
    return [reach(path, site, allowed) for site in sites]
