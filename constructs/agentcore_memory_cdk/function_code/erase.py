"""The function of an `ErasureWorker`. It raises if an erasure cannot complete.

A request, which `request_erasure` sends, stays on the queue for as long as its erasure is pending. It is
hidden until the next sweep is due.
"""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import asdict
from functools import cache
from typing import Any

from agentcore_memory import ConfigurationError, Memory, PartialFailure, Throttled, Unavailable
from agentcore_memory.erasure import queue
from agentcore_memory.erasure.sweep import Erasure
from agentcore_memory.service import policy, wire
from agentcore_memory.service.transport import Transport
from agentcore_memory.spec import ids

_WRAP_UP_SECONDS = 20
_RESUME_SECONDS = 30
_LONGEST_HIDING_SECONDS = 40_000


def handler(event: Mapping[str, Any], context: Any) -> dict[str, Any]:
    pending = []
    for message in event["Records"]:
        left = context.get_remaining_time_in_millis() / 1000
        if not work_on(_memory().transport, message, max(left - _WRAP_UP_SECONDS, left / 2)):
            pending.append({"itemIdentifier": message["messageId"]})
    return {"batchItemFailures": pending}


@cache
def _memory() -> Memory:
    return Memory.from_env(os.environ["MEMORY_ENV_PREFIX"])


def work_on(transport: Transport, message: Mapping[str, Any], seconds: float) -> bool:
    """Erase for one SQS message within `seconds`, log the receipt, and say whether it is complete."""
    subject = queue.requested(message["body"], transport.memory_id)
    line: dict[str, object] = {"request": message["messageId"], "ledger": ids.ledger_namespace(*subject)}
    try:
        with policy.deadline(seconds):
            erasure = Erasure(transport, subject)
            if erasure.completed_since(wire.read_epoch(int(message["attributes"]["SentTimestamp"]))):
                print(json.dumps(line | {"status": "complete"}))  # A second sweep could hit their return.
                return True
            receipt = erasure.run()
    except (Throttled, Unavailable, PartialFailure) as error:
        print(json.dumps(line | {"status": "interrupted", "reason": str(error)}))
        _hide(transport, message, _RESUME_SECONDS)
        return False
    print(json.dumps(line | asdict(receipt), default=str))
    if receipt.obstacles:
        raise ConfigurationError(f"Erasure {message['messageId']} cannot complete. {receipt.obstacles[0]}")
    if receipt.rerun_at:
        _hide(transport, message, (receipt.rerun_at - transport.now()).total_seconds())
    return not receipt.pending


def _hide(transport: Transport, message: Mapping[str, Any], seconds: float) -> None:
    *_, account, name = message["eventSourceARN"].split(":")
    found = transport.clients.call("sqs", "GetQueueUrl", QueueName=name, QueueOwnerAWSAccountId=account)
    transport.clients.call(
        "sqs",
        "ChangeMessageVisibility",
        QueueUrl=found["QueueUrl"],
        ReceiptHandle=message["receiptHandle"],
        VisibilityTimeout=min(max(math.ceil(seconds), 1), _LONGEST_HIDING_SECONDS),
    )
