"""One turn of a conversation, for a backend that has authenticated the tenant and the user."""

import os

from agentcore_memory import Memory

memory = Memory.from_env()


def handle(event: dict[str, str], context: object) -> dict[str, list[str]]:
    fenced = memory.assume(os.environ["TENANT_ROLE_ARN"], tenant=event["tenant"])
    chat = fenced.actor(event["user"], tenant=event["tenant"]).session(event["session"])
    recalled = chat.context(event["message"])
    chat.add_turn(user=event["message"])
    return {"recalled": [record.text for record in recalled.records]}
