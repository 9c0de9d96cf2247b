"""The list of commands. A command's module imports what it needs inside its functions, to start fast."""

import typer

from agentcore_memory_cli import local
from agentcore_memory_cli.archive.command import export, import_
from agentcore_memory_cli.backfill.command import backfill
from agentcore_memory_cli.check.command import check
from agentcore_memory_cli.commands import conversations, cost, doctor, erase, memories, records, redrive, tail
from agentcore_memory_cli.options import Command

app = typer.Typer(
    help="Check, run locally and operate Amazon Bedrock AgentCore Memory.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
command = app.command(cls=Command)
command(check)
app.add_typer(local.app, name="local")
app.command("list", cls=Command)(memories.list_memories)
command(memories.show)
command(conversations.actors)
command(conversations.sessions)
command(conversations.transcript)
command(records.records)
command(records.search)
command(conversations.context)
command(tail.tail)
command(doctor.doctor)
command(redrive.redrive)
command(backfill)
command(export)
app.command("import", cls=Command)(import_)
command(erase.erase)
command(cost.cost)
