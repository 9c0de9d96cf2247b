"""Queues that keep what a function has not handled."""

from aws_cdk import Duration, Stack
from aws_cdk import aws_kinesis as kinesis
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_lambda_event_sources as sources
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from agentcore_memory_cdk._acknowledge import acknowledge

SQS_LONGEST_DAYS = 14
_ATTEMPTS = 5


def new_queue(scope: Construct, id: str, dead_letters: sqs.IQueue | None = None) -> sqs.Queue:
    """Messages only point at a payload, so SQS's own key will do."""
    # A dead letter keeps its first timestamp, so the working queue must give up on it sooner.
    days = 4 if dead_letters else SQS_LONGEST_DAYS
    return sqs.Queue(
        scope,
        id,
        encryption=sqs.QueueEncryption.SQS_MANAGED,
        enforce_ssl=True,
        retention_period=Duration.days(days),
        dead_letter_queue=sqs.DeadLetterQueue(queue=dead_letters, max_receive_count=_ATTEMPTS)
        if dead_letters
        else None,
    )


def consume_changes(scope: Construct, stream: kinesis.IStream, function: lambda_.Function) -> sqs.Queue:
    """Returns the queue that notes each batch which the function gave up on."""
    name = function.node.path.removeprefix(f"{Stack.of(scope).node.path}/").replace("/", "-")
    dead_letters = new_queue(scope, f"{name}-DeadLetters")
    acknowledge(dead_letters, "AwsSolutions-SQS3", "This is the dead-letter queue of a Kinesis consumer.")
    function.add_event_source(
        sources.KinesisEventSource(
            stream,
            starting_position=lambda_.StartingPosition.TRIM_HORIZON,
            report_batch_item_failures=True,
            bisect_batch_on_error=True,
            retry_attempts=_ATTEMPTS,
            on_failure=sources.SqsDlq(dead_letters),
        )
    )
    return dead_letters
