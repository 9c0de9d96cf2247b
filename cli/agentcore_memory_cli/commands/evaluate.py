"""`acmem eval`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from agentcore_memory_cli.terminal.options import AsJson, grouped, pairs
from agentcore_memory_cli.terminal.output import print_json, progress, say, table
from agentcore_memory_cli.terminal.target import Target
from agentcore_memory_cli.text import count, one_line

if TYPE_CHECKING:
    from agentcore_memory_cli.evaluation.baseline import Baseline, Figures
    from agentcore_memory_cli.evaluation.run import RunResult
    from agentcore_memory_cli.evaluation.trial import TrialOutcome

_STYLES = {"ok": "", "failed": "red", "skipped": "dim"}


@grouped
def evaluate(
    target: Target,
    file: Annotated[
        Path | None, Argument(metavar="CASES.yaml", help="Cases to run. Without them, a smoke test.")
    ] = None,
    min_hit_rate: Annotated[
        float, Option(metavar="0..1", help="Exit 1 if the cases' mean hit rate is lower.")
    ] = 1.0,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="An earlier --json result, to compare with.")
    ] = None,
    max_chars: Annotated[
        int | None, Option(metavar="N", min=200, help="The prompt's budget. By default the client's.")
    ] = None,
    timeout: Annotated[
        float | None,
        Option(metavar="SECONDS", help="The longest wait for a case. By default, as long as AWS may take."),
    ] = None,
    settle: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="Judge a case once its records are unchanged for so long. By default, three times as long "
            "as the first took to come.",
        ),
    ] = None,
    var: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="A namespace variable. Repeatable.")
    ] = None,
    write_shared: Annotated[
        bool, Option("--write-shared", help="Run even though a strategy shares its records among actors.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Measure what a memory recalls, or check that a deploy works.

    CASES.yaml is a list. Each case has `say` (what the user says in one conversation), `ask` (a question in
    another), and `must` and `must_not` (text that the prompt must and must not hold). Without it, this tests
    writing, extraction, recall, isolation and erasure. It uses and erases the actors acmem-eval-1, -2 and so
    on. Exits 1 if a step fails or the hit rate is too low.
    """
    from agentcore_memory import arguments
    from agentcore_memory.recall.prompt import MAX_CHARS
    from agentcore_memory_cli.evaluation.baseline import read_baseline
    from agentcore_memory_cli.evaluation.cases import read_cases
    from agentcore_memory_cli.evaluation.run import SMOKE, Evaluation, longest_wait
    from agentcore_memory_cli.evaluation.trial import Settings

    arguments.number(min_hit_rate, "--min-hit-rate", 1)
    arguments.number(timeout or 0, "--timeout")
    arguments.number(settle or 0, "--settle")
    cases = read_cases(file) if file else None
    earlier = read_baseline(baseline) if baseline else None
    memory = target.open(live=True, long_job=True)
    settings = Settings(max_chars or MAX_CHARS, longest_wait(memory) if timeout is None else timeout, settle)
    with progress("Waiting for extraction", len(cases or SMOKE)) as advance:
        evaluation = Evaluation(memory, settings, pairs(var, "--var"), write_shared, advance)
        result = evaluation.of_cases(cases) if cases else evaluation.smoke_test()

    passed = result.hit_rate >= min_hit_rate and all(step.status != "failed" for step in result.steps)
    if as_json:
        summary = {"memory": memory.id, "passed": passed, "hit_rate": result.hit_rate}
        print_json({**summary, "cases": result.cases, "steps": result.steps, "baseline": _plain(earlier)})
    else:
        _print(result, earlier)
        was = f" (was {earlier.hit_rate:.0%})" if earlier else ""
        say(
            f"{'Passed' if passed else 'Failed'}. The hit rate over {count(len(result.cases), 'case')} is "
            f"{result.hit_rate:.0%}{was}, and must be at least {min_hit_rate:.0%}.",
            style="green" if passed else "red",
        )
    raise typer.Exit(0 if passed else 1)


def _print(result: "RunResult", earlier: "Baseline | None") -> None:
    rows = []
    for case in result.cases:
        cells = _cells(case)
        if earlier:
            before = _cells(earlier.cases[case.name]) if case.name in earlier.cases else None
            cells = (
                [f"{now} (was {was})" for now, was in zip(cells, before, strict=True)] if before else cells
            )
        rows.append([*cells, case.name])
    table(["HIT RATE", "PROMPT CHARS", "TIME TO RECALL", "CASE"], rows)
    say()
    for case in result.cases:
        for problem in _problems(case):
            say(f"{one_line(case.name)}: {problem}", style="yellow")
    for name in earlier.cases.keys() - {case.name for case in result.cases} if earlier else ():
        say(f"{one_line(name)}: only the baseline has this case.", style="dim")
    for step in result.steps:
        say(step.message, lead=f"{step.status:<9}{step.name:<11}", style=_STYLES[step.status])
    say()


def _cells(case: "TrialOutcome | Figures") -> list[str]:
    seconds = "never" if case.seconds_to_recall is None else f"{case.seconds_to_recall:.1f} s"
    return [f"{case.hit_rate:.0%}", f"{case.prompt_chars:,}", seconds]


def _problems(case: "TrialOutcome") -> list[str]:
    if not case.records:
        return ["no record was extracted."]
    lacking = [f"the prompt lacks {text!r}." for text in case.missing]
    return lacking + [f"the prompt holds {text!r}, and must not." for text in case.forbidden]


def _plain(earlier: "Baseline | None") -> object:
    if earlier is None:
        return None
    cases = [{"name": name, **figures._asdict()} for name, figures in earlier.cases.items()]
    return {"hit_rate": earlier.hit_rate, "cases": cases}
