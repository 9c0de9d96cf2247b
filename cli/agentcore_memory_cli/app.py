"""The list of commands. A command's module imports what it needs inside its functions, to start fast."""

import typer

app = typer.Typer(
    help="Check, run locally and operate Amazon Bedrock AgentCore Memory.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
