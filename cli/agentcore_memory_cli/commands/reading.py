"""The options and the report that `acmem backfill` and `acmem load-facts` share."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from agentcore_memory_cli.terminal import output
from agentcore_memory_cli.terminal.options import OptionGroup, pairs
from agentcore_memory_cli.text import count, when

if TYPE_CHECKING:
    from agentcore_memory_cli.backfill.columns import Reading
    from agentcore_memory_cli.backfill.rows import FileSummary

Source = Annotated[
    str, Argument(metavar="FILE", help="CSV, .xlsx, JSON or JSON Lines; also .gz, s3://, or - for stdin.")
]

_SHOWN_CHARACTERS = 70


@dataclass(frozen=True)
class FileOptions(OptionGroup):
    column: Annotated[
        list[str] | None,
        Option(metavar="FIELD=NAME", help="The column of a field, as actor=contact.id. Repeatable."),
    ] = None
    constant: Annotated[
        list[str] | None, Option("--set", metavar="FIELD=VALUE", help="One value for every row. Repeatable.")
    ] = None
    metadata: Annotated[
        list[str] | None, Option(metavar="KEY", help="Send this column as metadata. Repeatable.")
    ] = None
    timezone: Annotated[str | None, Option(metavar="ZONE", help="For times without an offset.")] = None
    time_format: Annotated[str | None, Option(metavar="FORMAT", help="As '%d/%m/%Y %H:%M'.")] = None
    encoding: Annotated[str, Option(metavar="NAME", help="For a file with no byte-order mark.")] = "utf-8"
    raw: Annotated[bool, Option("--raw", help="Ids are exactly as the service holds them.")] = False

    def reading(self, **more: Any) -> "Reading":
        """These options, with those that only one command has."""
        from agentcore_memory_cli.backfill.columns import Reading

        return Reading(
            columns=pairs(self.column, "--column"),
            constants=pairs(self.constant, "--set"),
            metadata=self.metadata or (),
            timezone=self.timezone,
            time_format=self.time_format,
            encoding=self.encoding,
            **more,
        )


def show_survey(survey: "FileSummary", more: dict[str, str], *, first_rows: bool) -> None:
    """How the file was understood. `more` is added to the table."""
    empty = f", {survey.empty_rows:,} of them empty" if survey.empty_rows else ""
    lines = {
        "Columns": ", ".join(
            name if name == own else f"{name}={own}" for name, own in survey.columns.items()
        ),
        "Ignored": ", ".join([*survey.ignored_columns, *(f"sheet {s}" for s in survey.ignored_sheets)]),
        "Rows": f"{survey.rows:,}{empty}",
        "Left out": ", ".join(f"{kind} ({number:,})" for kind, number in survey.left_out.items()),
        "Actors": f"{survey.actors:,}",
    } | more
    output.table((), [line for line in lines.items() if line[1]])
    if first_rows:
        output.say()
        headings = [name.upper() for name in survey.first_rows[0]]
        output.table(headings, [[_brief(value) for value in row.values()] for row in survey.first_rows])
        output.say()
    for ids in survey.look_alikes:
        output.say(
            f"Warning: {' and '.join(map(ascii, ids))} differ only by case, spacing, Unicode form or a final "
            "stop, and will be different people."
        )


def left_out_as_erased(number: int, noun: str) -> str:
    """Says how many rows an erasure covers, and how to send them all the same."""
    return f"{count(number, noun)} left out, since their people were erased. --include-erased sends them."


def _brief(value: object) -> str:
    if isinstance(value, datetime):
        return when(value)
    if value in (None, {}):
        return "-"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
