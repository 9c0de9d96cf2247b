"""botocore's exceptions as ours: what failed, on which memory, and the likely fix."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from botocore import exceptions as aws
from botocore.parsers import ResponseParserError

from agentcore_memory import errors
from agentcore_memory.service.wire import without_values

_GRANTS = {
    "read": "GetEvent ListEvents ListSessions GetMemoryRecord ListMemoryRecords RetrieveMemoryRecords",
    "converse": "CreateEvent",
    "write_records": "BatchCreateMemoryRecords BatchUpdateMemoryRecords",
    "ingest": "IngestData",
    "erase": "DeleteEvent DeleteMemoryRecord BatchDeleteMemoryRecords",
    "operate": "ListActors ListMemoryExtractionJobs StartMemoryExtractionJob",
}
_OTHER_DENIALS = {
    "GetMemory": "Allow bedrock-agentcore:GetMemory, or do without it: pass spec=, or use from_env().",
    "AssumeRole": "The role must trust the caller for sts:AssumeRole and sts:TagSession.",
}
_BAD_CREDENTIALS = ("ExpiredToken", "UnrecognizedClient", "InvalidSignature", "InvalidClientTokenId")
_GARBLED = (json.JSONDecodeError, ResponseParserError)
_THROTTLING = ("Throttl", "Throughput", "LimitExceeded", "SlowDown")
_PASSING = ("RetryableConflictException", "RequestTimeout")


@contextmanager
def translated(operation: str, target: str) -> Iterator[None]:
    """Raise what botocore raises inside as one of our errors."""
    # The causes are dropped where they can quote the request, since tracebacks end up in logs.
    try:
        yield
    except aws.ClientError as error:
        raise _refusal(error, operation, target) from None
    except aws.ParamValidationError as error:
        problem = str(error).splitlines()[1].partition(", value:")[0]
        raise errors.InvalidInput(f"{operation} was not sent. {problem}.") from None
    except (aws.ConnectionError, aws.HTTPClientError, aws.IncompleteReadError, *_GARBLED) as error:
        message = f"{operation} on {target} got no usable reply: {error}. Check the network and the endpoint."
        raise errors.Unavailable(message, operation, type(error).__name__) from error
    except UnicodeEncodeError:
        raise errors.InvalidInput(
            f"{operation} was not sent. An id holds half of a surrogate pair."
        ) from None
    except aws.BotoCoreError as error:
        message = f"{operation} on {target} failed: {error}. Check the AWS credentials and settings."
        raise errors.ConfigurationError(message) from error


def _refusal(error: aws.ClientError, operation: str, target: str) -> errors.ServiceError:
    code = error.response.get("Error", {}).get("Code", "")
    said = without_values(error.response.get("Error", {}).get("Message") or "").rstrip(". ")
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    kind: type[errors.ServiceError]
    if code.startswith(_BAD_CREDENTIALS):
        kind, fix = errors.AccessDenied, "Renew the AWS credentials."
    elif status in (401, 403) or code.startswith("AccessDenied"):
        kind, fix = errors.AccessDenied, _grant_for(operation, said)
    elif status == 404 or "NotFound" in code:
        kind, fix = errors.NotFound, "Check the ids, the Region and the account."
        fix += " For a memory of another account, pass spec=." if operation == "GetMemory" else ""
    elif status == 429 or any(word in code for word in _THROTTLING):
        kind, fix = errors.Throttled, f"Slow down, or raise the {operation} quota."
    elif status == 402:
        kind, fix = errors.Rejected, "A quota is used up. Try again later, or have the quota raised."
    elif (status >= 500 and status != 501) or code in _PASSING:
        kind, fix = errors.Unavailable, "Try again; with the same idempotency key, a write is stored once."
    else:
        kind, fix = errors.Rejected, "Change the request; sending it again will not help."
    return kind(f"{operation} on {target} failed with {code}: {said}. {fix}", operation, code)


def _grant_for(operation: str, said: str) -> str:
    if "KMS" in said:
        return "The caller itself needs the memory's KMS key, which memory.grants gives with every grant."
    if "ExpirySpecification" in said:
        return "Setting a TTL needs memory.grants.write_records on a spec with TTLs, or with TTLs requested."
    for purpose, operations in _GRANTS.items():
        if operation in operations.split():
            return f"The caller needs memory.grants.{purpose}(...) with a scope that covers this request."
    return _OTHER_DENIALS.get(operation, f"Allow {operation} in the caller's IAM policy.")
