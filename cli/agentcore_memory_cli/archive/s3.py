"""Objects in S3, read and written under the client's request policy."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from tempfile import TemporaryFile
from threading import Event
from typing import IO, Any

from agentcore_memory import AgentCoreMemoryError, InvalidInput, ServiceError
from agentcore_memory.service import policy
from agentcore_memory.service.clients import Clients
from agentcore_memory.service.failures import translated
from agentcore_memory.service.wire import Json

_PART = 16 << 20  # An upload has at most 10,000 parts, so this allows 160 GB.
_ABSENT = ("404", "NoSuchKey", "NoSuchBucket")


def is_address(file: object) -> bool:
    """Whether a file's name is an S3 address. `Path` makes one slash of its two."""
    return str(file).startswith("s3:/")


@contextmanager
def download(address: str, clients: Clients) -> Iterator[IO[bytes]]:
    """The object's content. A download that breaks off raises."""
    with closing(_call(clients, address, "GetObject")["Body"]) as body, translated("GetObject", address):
        yield body


@contextmanager
def upload(address: str, clients: Clients, overwrite: bool) -> Iterator[IO[bytes]]:
    """What is written becomes the object if the block ends well. Until then it waits in a nameless file.

    The upload is opened first, so that a wrong bucket or a missing permission shows before the work.
    """
    if not overwrite and _exists(address, clients):
        raise InvalidInput(f"{address} exists. Name another key, or pass --overwrite.")
    call = partial(
        _call, clients, address, UploadId=_call(clients, address, "CreateMultipartUpload")["UploadId"]
    )
    try:
        with TemporaryFile() as content:
            yield content
            content.seek(0)
            parts = [
                {"PartNumber": number, "ETag": call("UploadPart", PartNumber=number, Body=part)["ETag"]}
                for number, part in enumerate(iter(partial(content.read, _PART), b""), 1)
            ]
        call("CompleteMultipartUpload", MultipartUpload={"Parts": parts})
    except BaseException:
        with suppress(AgentCoreMemoryError), policy.cancellable(Event()), policy.deadline(5):
            call("AbortMultipartUpload")  # Even after Ctrl-C: S3 would keep the parts.
        raise


def _exists(address: str, clients: Clients) -> bool:
    try:
        return bool(_call(clients, address, "HeadObject"))
    except InvalidInput:
        return False


def _call(clients: Clients, address: str, operation: str, **parameters: Any) -> Json:
    bucket, _, key = address.removeprefix("s3:").lstrip("/").partition("/")
    if not key or key.endswith("/"):
        raise InvalidInput(f"{address} names no object. Write it as s3://bucket/backup.jsonl.gz.")
    try:
        return clients.call("s3", operation, address, Bucket=bucket, Key=key, **parameters)
    except ServiceError as error:
        if error.code in _ABSENT:
            raise InvalidInput(f"Cannot reach {address}: there is no such bucket or object.") from None
        raise
