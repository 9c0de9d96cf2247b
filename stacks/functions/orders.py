"""The self-managed strategy: remember which orders a customer has asked about."""

import re
from collections.abc import Iterator

from agentcore_memory.handlers import Conversation, on_conversation


@on_conversation(ttl_days=90)
def handle(conversation: Conversation) -> Iterator[str]:
    said = " ".join(message.text for message in conversation.messages if message.role == "user")
    for number in sorted(set(re.findall(r"\border #?(\d+)", said, re.IGNORECASE))):
        yield f"Asked about order {number}."
