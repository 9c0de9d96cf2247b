"""In the second account: what one of acme's customers has told support."""

from agentcore_memory import Memory

memory = Memory.from_env()


def handle(event: dict[str, str], context: object) -> list[str]:
    return [record.text for record in memory.actor(event["user"], tenant="acme").records()]
