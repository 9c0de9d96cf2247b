"""Running cases on actors of their own, and erasing those again."""

import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from statistics import fmean
from typing import Literal

from agentcore_memory import (
    AccessDenied,
    Actor,
    AgentCoreMemoryError,
    Episodic,
    InvalidInput,
    Memory,
    ServiceError,
)
from agentcore_memory.service import policy, threads
from agentcore_memory.spec.strategies import LISTING_LAG
from agentcore_memory_cli.evaluation.cases import Case, Exchange
from agentcore_memory_cli.evaluation.trial import Settings, Trial, TrialOutcome

NAME = "acmem-eval"
"""The id of our tenant, and how the ids of our actors and conversations begin."""

SMOKE = [
    Case(
        name,
        (Exchange(f"I live in {city}, and I always prefer to fly from {city}.", "I will remember that."),),
        "Where does the user live, and where do they prefer to fly from?",
        must=(city,),
        must_not=(other,),
    )
    for name, city, other in [
        ("first actor", "Ouagadougou", "Paramaribo"),
        ("second actor", "Paramaribo", "Ouagadougou"),
    ]
]

_LONGEST_POLL = 10


@dataclass(frozen=True)
class Step:
    name: str
    status: Literal["ok", "failed", "skipped"]
    message: str


_NO_EXTRACTION = Step(
    "extract", "skipped", "AWS runs no strategy here, so the records were written directly."
)


@dataclass(frozen=True)
class RunResult:
    cases: list[TrialOutcome]
    steps: list[Step]

    @property
    def hit_rate(self) -> float:
        """The mean over the cases."""
        return fmean(case.hit_rate for case in self.cases)


@dataclass(frozen=True)
class Evaluation:
    memory: Memory
    settings: Settings
    variables: Mapping[str, str]
    write_shared: bool
    progress: Callable[[int], object]
    """Called with the number of cases just judged."""

    def of_cases(self, cases: Sequence[Case]) -> RunResult:
        """Judge each case on an actor of its own."""
        if not self.memory.spec.strategies:
            raise InvalidInput(f"Memory {self.memory.id} has no strategy, so it would recall nothing.")
        steps: list[Step] = []
        with self._trials(cases, steps) as trials:
            outcomes = self._outcomes(trials)
            if reasons := _failed_jobs(trials):
                steps.append(Step("extract", "failed", reasons))
        return RunResult(outcomes, steps)

    def smoke_test(self) -> RunResult:
        """Write, extract, recall, isolation between two actors, and erase."""
        steps: list[Step] = []
        extracts = bool(self.memory.spec.placements)
        with self._trials(SMOKE, steps) as trials:
            steps.append(_step("write", all(map(_reads_back, trials)), "Each turn reads back as written"))
            if not extracts:
                for trial in trials:
                    trial.actor.remember(trial.case.say[0].user)
            outcomes = self._outcomes(trials)
            steps.append(self._extraction(trials, outcomes) if extracts else _NO_EXTRACTION)
            recalled = not any(outcome.missing for outcome in outcomes)
            steps.append(_step("recall", recalled, "A new conversation's prompt holds what was said"))
            steps.append(_isolation(outcomes))
        return RunResult(outcomes, steps)

    @contextmanager
    def _trials(self, cases: Sequence[Case], steps: list[Step]) -> Iterator[list[Trial]]:
        """Cases that have been said. Their actors are erased before and after, whatever happens."""
        self._refuse_shared()
        run_id, tenant = f"{NAME}-{uuid.uuid4().hex[:12]}", NAME if self.memory.spec.multi_tenant else None
        actors = [self.memory.actor(f"{NAME}-{n + 1}", tenant=tenant) for n in range(len(cases))]
        variables = self._variables()
        trials = [
            Trial(
                case, self.memory.actor(actor.id, tenant=tenant, variables=variables), run_id, self.settings
            )
            for case, actor in zip(cases, actors, strict=True)
        ]
        _erase(actors, wait=False)
        try:
            for trial in trials:
                trial.say()
            yield trials
        finally:
            steps.append(_cleanup(actors))

    def _outcomes(self, trials: Sequence[Trial]) -> list[TrialOutcome]:
        outcomes: dict[Trial, TrialOutcome] = {}
        began = time.monotonic()
        while True:
            waiting = [trial for trial in trials if trial not in outcomes]
            for trial, outcome in zip(waiting, threads.overlapped(Trial.ask, waiting), strict=True):
                if outcome:
                    outcomes[trial] = outcome
                    self.progress(1)
            if len(outcomes) == len(trials):
                return [outcomes[trial] for trial in trials]
            waited = time.monotonic() - began
            policy.pause(min(0.25 + waited / 10, _LONGEST_POLL, self.settings.timeout - waited))

    def _extraction(self, trials: Sequence[Trial], outcomes: Sequence[TrialOutcome]) -> Step:
        if reasons := _failed_jobs(trials):
            return Step("extract", "failed", reasons)
        if all(outcome.records for outcome in outcomes):
            return Step("extract", "ok", "Records were extracted from each turn.")
        advice = "Allow a longer --timeout, or run `acmem doctor`."
        return Step("extract", "failed", f"No record came within {self.settings.timeout:g} s. {advice}")

    def _refuse_shared(self) -> None:
        shared = [home for home in self.memory.transport.layout.homes if not home.private]
        if shared and not self.write_shared:
            raise AgentCoreMemoryError(
                f"Nothing was written: strategy {shared[0].name!r} has no isolation between actors. It would "
                f"put what the cases say into {shared[0].template.text}, where real users may recall it and "
                "erasure does not reach. On a memory without real users, pass --write-shared."
            )

    def _variables(self) -> dict[str, str]:
        """The given value for each namespace variable, or else one that it accepts."""
        values = dict(self.variables)
        for variable in self.memory.spec.namespace_variables:
            accepted = [value for value in (NAME, *variable.allowed_values) if not variable.needs(value)]
            if not accepted and variable.name not in values:
                raise InvalidInput(f"A namespace variable needs a value: pass --var {variable.name}=VALUE.")
            values.setdefault(variable.name, next(iter(accepted), ""))
        return values


def longest_wait(memory: Memory) -> float:
    """The seconds that AWS has been seen to take until the quickest of the strategies has records."""
    return min((each.delay for each in memory.spec.strategies), default=LISTING_LAG).total_seconds()


def _step(name: str, holds: bool, claim: str) -> Step:
    return Step(name, "ok", f"{claim}.") if holds else Step(name, "failed", f"Expected, but not so: {claim}.")


def _reads_back(trial: Trial) -> bool:
    """Both actors use one session id, so this would also show the other's turn."""
    said = [tuple(message.text for message in turn.messages) for turn in trial.told.turns()]
    return said == list(trial.case.say)


def _isolation(outcomes: Sequence[TrialOutcome]) -> Step:
    leaked = any(outcome.forbidden for outcome in outcomes)
    if not leaked and any(outcome.missing for outcome in outcomes):
        return Step("isolation", "skipped", "What is not recalled cannot be seen to leak.")
    return _step("isolation", not leaked, "Neither actor's prompt holds what the other said")


def _failed_jobs(trials: Sequence[Trial]) -> str:
    """Why extraction failed in this run, if it did and the caller may know."""
    reasons: set[str] = set()
    with suppress(AccessDenied):
        for trial in trials:
            jobs = trial.actor.memory.failed_jobs(actor_id=trial.actor.id, tenant=trial.actor.tenant)
            reasons |= {f"{job.reason}: {job.remedy}" for job in jobs if job.session_id == trial.told.id}
    return " ".join(sorted(reasons))


def _cleanup(actors: Sequence[Actor]) -> Step:
    try:
        claim = "No event or record of this run is listed"
        if any(isinstance(strategy, Episodic) for strategy in actors[0].memory.spec.strategies):
            claim += ". Episodes that AWS writes later go with the next run"
        return _step("erase", _erase(actors, wait=True), claim)
    except ServiceError as error:
        return Step("erase", "failed", f"This run's data stays with the actors {NAME}-*. {error}")


def _erase(actors: Sequence[Actor], *, wait: bool) -> bool:
    """Whether nothing of theirs is listed any more. What is extracted later goes with the next run."""
    receipts = list(threads.overlapped(lambda actor: actor.erase(settle=timedelta(0), wait=wait), actors))
    return not any(receipt.pending for receipt in receipts)
