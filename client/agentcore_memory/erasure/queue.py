"""Requests to erase, which the function of an `ErasureWorker` carries out.

A request is `{"erase":1,"memory":<id>,"subject":[<tenant>,<actor>,<session>]}`, with wire ids or nulls.
"""

import json
from contextlib import suppress

from agentcore_memory.erasure.subject import Subject
from agentcore_memory.errors import ConfigurationError, InvalidInput
from agentcore_memory.service.transport import Transport
from agentcore_memory.spec import ids


def request(transport: Transport, queue_url: str | None, subject: Subject) -> str:
    """Put the erasure on the queue, and return the message's id."""
    if not queue_url:
        raise ConfigurationError(
            "This memory has no erasure queue. Add ErasureWorker(...) to the stack and call its "
            "grant_request(function), or pass Memory(..., erasure_queue=url)."
        )
    if transport.role:
        raise InvalidInput(
            "The queue erases anyone, so a memory from assume() cannot use it. Use the original."
        )
    body = json.dumps({"erase": 1, "memory": transport.memory_id, "subject": subject})
    sent = transport.clients.call("sqs", "SendMessage", QueueUrl=queue_url, MessageBody=body)
    return str(sent["MessageId"])


def requested(body: str, memory_id: str) -> Subject:
    """Whose erasure a message asks for."""
    with suppress(ValueError, LookupError, TypeError):
        fields = json.loads(body)
        subject = Subject(*fields["subject"])
        names_one = subject.actor_id or (subject.tenant_id and not subject.session_id)
        valid = all(id is None or ids.is_raw(id) for id in subject)
        if (fields["erase"], fields["memory"]) == (1, memory_id) and names_one and valid:
            return subject
    raise InvalidInput(f"This is not a request to erase in {memory_id}. Send it with request_erasure().")
