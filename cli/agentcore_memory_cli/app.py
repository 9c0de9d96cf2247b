"""The list of commands. A command's module imports what it needs inside its functions, to start fast."""

import typer

from agentcore_memory_cli import local
from agentcore_memory_cli.archive.command import export, import_
from agentcore_memory_cli.backfill.command import backfill
from agentcore_memory_cli.check.command import check
from agentcore_memory_cli.commands import conversations, cost, doctor, erase, memories, records, redrive, tail

app = typer.Typer(
    help="Check, run locally and operate Amazon Bedrock AgentCore Memory.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(check)
app.add_typer(local.app, name="local")
app.command("list")(memories.list_memories)
app.command()(memories.show)
app.command()(conversations.actors)
app.command()(conversations.sessions)
app.command()(conversations.transcript)
app.command()(records.records)
app.command()(records.search)
app.command()(conversations.context)
app.command()(tail.tail)
app.command()(doctor.doctor)
app.command()(redrive.redrive)
app.command()(backfill)
app.command()(export)
app.command("import")(import_)
app.command()(erase.erase)
app.command()(cost.cost)
