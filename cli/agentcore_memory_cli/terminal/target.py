"""The options that say which memory a command works on, and for whom.

@grouped
def command(target: Target, who: Who, as_json: AsJson = False) -> None:
    actor = who.open(target.open())
"""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from agentcore_memory.errors import AccessDenied, ConfigurationError, InvalidInput
from agentcore_memory_cli.terminal.options import OptionGroup, numbers, pairs

if TYPE_CHECKING:
    from agentcore_memory import Actor, Memory, MemorySpec
    from agentcore_memory.spec.ids import Id
    from agentcore_memory_cli.account import Account


@dataclass(frozen=True)
class Aws(OptionGroup):
    profile: Annotated[str | None, Option(metavar="NAME", help="AWS profile.")] = None
    region: Annotated[str | None, Option(metavar="NAME", help="AWS Region, unless an ARN gives it.")] = None
    endpoint_url: Annotated[str | None, Option(metavar="URL", help="Send every request here.")] = None

    def account(self) -> "Account":
        from agentcore_memory_cli.account import Account

        return Account(self.profile, self.region, self.endpoint_url)


@dataclass(frozen=True)
class _Named(OptionGroup):
    memory: Annotated[
        str | None,
        Option("--memory", "-m", metavar="ID|ARN|NAME", help="By default, $AGENTCORE_MEMORY_ARN."),
    ] = None
    stack: Annotated[
        str | None, Option(metavar="NAME", help="Use the memory of this CloudFormation stack.")
    ] = None
    env_prefix: Annotated[
        str | None, Option(metavar="PREFIX", help="Read $PREFIX_ARN and $PREFIX_SPEC instead.")
    ] = None
    ids: Annotated[
        Literal["raw", "encoded"] | None,
        Option(
            metavar="raw|encoded",
            help="How ids such as user:123 are stored: raw by other tools, encoded by this kit. "
            "By default, as the memory says.",
        ),
    ] = None
    quota: Annotated[
        list[str] | None,
        Option(metavar="API=RATE", help="Your account's requests a second, as DeleteEvent=50. Repeatable."),
    ] = None


@dataclass(frozen=True)
class Target(Aws, _Named):
    def open(self, *, live: bool = False, long_job: bool = False) -> "Memory":
        """The memory, with the spec that its environment or stack carries, as an agent has it.

        Work that must miss no record asks for `live`: that spec may be out of date, so it then serves only a
        caller who is denied GetMemory.
        """
        account = self.account()
        address, spec = self.locate(account)
        if live and spec:
            with suppress(AccessDenied):
                memory = self.connect(account, address, None, long_job=long_job)
                if memory.spec.ids:
                    return memory
                spec = replace(
                    memory.spec, ids=spec.ids
                )  # The memory does not say, but its agent's spec may.
        return self.connect(account, address, spec, long_job=long_job)

    def connect(
        self, account: "Account", address: str, spec: "MemorySpec | None", *, long_job: bool = False
    ) -> "Memory":
        return account.memory(address, spec, numbers(self.quota, "--quota"), ids=self.ids, long_job=long_job)

    def locate(self, account: "Account") -> tuple[str, "MemorySpec | None"]:
        """The memory's id or ARN, and its spec if the environment or the stack has one."""
        from agentcore_memory.spec.environment import DEFAULT_PREFIX, from_environment

        # An empty value is an unset shell variable: falling back would pick another memory.
        if "" in (self.memory, self.stack, self.env_prefix):
            raise InvalidInput("--memory, --stack and --env-prefix cannot be empty.")
        if self.env_prefix and (self.memory or self.stack):
            raise InvalidInput("--env-prefix is for a memory in the environment: drop --memory and --stack.")
        if self.stack:
            return account.in_stack(self.stack, self.memory)
        if self.memory:
            return account.address_of(self.memory), None
        prefix = self.env_prefix or DEFAULT_PREFIX
        if not os.environ.get(f"{prefix}_ARN"):
            raise ConfigurationError(
                f"Name a memory: pass --memory or --stack, or set {prefix}_ARN. `acmem list` shows them."
            )
        return from_environment(os.environ, prefix)


@dataclass(frozen=True)
class TenantOption(OptionGroup):
    tenant: Annotated[
        str | None, Option("--tenant", "-t", metavar="ID", help="The tenant, in a multi-tenant memory.")
    ] = None
    raw: Annotated[
        bool, Option("--raw", help="Take every id exactly as the service holds it, where a listing says so.")
    ] = False

    def id(self, text: str) -> "Id":
        """An actor, tenant or session id as it was typed."""
        from agentcore_memory.spec.ids import RawId

        return RawId(text) if self.raw else text

    def tenant_in(self, memory: "Memory") -> "Id | None":
        if self.tenant is None:
            return None
        if not memory.spec.multi_tenant:
            raise InvalidInput(f"Memory {memory.id} has no tenants: drop --tenant.")
        return self.id(self.tenant)


@dataclass(frozen=True)
class _ActorOption(OptionGroup):
    actor: Annotated[
        str | None, Option("--actor", "-a", metavar="ID", help="The actor, as your application names them.")
    ] = None


@dataclass(frozen=True)
class Who(TenantOption, _ActorOption):
    @property
    def variables(self) -> dict[str, str]:
        return {}

    def open(self, memory: "Memory") -> "Actor":
        if self.actor is None:
            raise InvalidInput("Name the actor with --actor. `acmem actors` lists them.")
        if memory.spec.multi_tenant and self.tenant is None and not self.raw:
            raise InvalidInput(f"Memory {memory.id} is multi-tenant: pass --tenant with --actor.")
        return memory.actor(self.id(self.actor), tenant=self.tenant_in(memory), variables=self.variables)


@dataclass(frozen=True)
class Partition(Who):
    """For the commands that read records, which namespace variables divide."""

    var: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A namespace variable. Repeatable.")
    ] = None

    def __post_init__(self) -> None:
        if self.var and self.actor is None:
            raise InvalidInput("--var narrows an actor's records: pass --actor too.")

    @property
    def variables(self) -> dict[str, str]:
        return pairs(self.var, "--var")

    def open_to_search(self, memory: "Memory") -> "Actor":
        if missing := sorted(memory.transport.layout.variables - self.variables.keys()):
            raise InvalidInput(f"A search stays within one partition: pass --var {missing[0]}=VALUE.")
        return self.open(memory)


def nothing_for(actor: "Actor", what: str) -> str:
    """Say that an actor has none of `what`, in case the id is misspelt."""
    from agentcore_memory_cli.spellings import look_alikes, other_spelling

    hint = other_spelling(actor) or look_alikes(actor.memory.actors(), actor.id, actor.tenant).lstrip()
    return f"Actor {actor.id} has no {what}. {hint}".rstrip()
