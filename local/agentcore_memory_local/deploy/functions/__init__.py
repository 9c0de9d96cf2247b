"""Lambda without Docker: Python handlers in child processes, fed from Kinesis and SQS."""
