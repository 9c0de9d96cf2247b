"""Shards as Kinesis has them: a closed one keeps its records, takes no more, and its iterator ends.

moto moves a closed shard's records to its children, goes on writing to it, and fails a read that meets a
write.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any

from moto.kinesis.models import KinesisBackend, Shard, Stream
from moto.kinesis.utils import decompose_shard_iterator

from agentcore_memory_local import running

_Method = Callable[..., Any]

_lock = threading.RLock()


def extend_moto() -> None:
    _wrap(Stream, "split_shard", _keeping_records)
    _wrap(Stream, "merge_shards", _keeping_records)
    _wrap(Stream, "get_shard_for_key", _among_open_shards)
    _wrap(KinesisBackend, "get_shard_iterator", _naming_the_stream)
    _wrap(KinesisBackend, "get_records", _ending_with_the_shard)
    _wrap(Stream, "put_record", _unchanged)
    _wrap(Shard, "to_json", _unchanged)


def _wrap(owner: type, name: str, ours: _Method) -> None:
    """`ours` gets moto's method first, and runs under the lock."""
    motos = getattr(owner, name)

    @wraps(motos)
    def method(*args: Any, **kwargs: Any) -> Any:
        if not running.worlds:
            return motos(*args, **kwargs)
        with _lock:
            return ours(motos, *args, **kwargs)

    setattr(owner, name, method)


def _unchanged(motos: _Method, *args: Any, **kwargs: Any) -> Any:
    return motos(*args, **kwargs)


def _keeping_records(reshard: _Method, stream: Stream, *args: str) -> None:
    kept = [(shard, shard.records) for shard in stream.shards.values()]
    for shard, _ in kept:
        shard.records = OrderedDict()
    try:
        reshard(stream, *args)
    finally:
        for shard, records in kept:
            shard.records = records


def _among_open_shards(choose: _Method, stream: Stream, *keys: str) -> Any:
    view = copy(stream)
    view.shards = {name: shard for name, shard in stream.shards.items() if shard.is_open}
    return choose(view, *keys)


def _naming_the_stream(seek: _Method, backend: KinesisBackend, arn: str, name: str, *position: Any) -> Any:
    """An iterator holds its stream's name, which moto leaves out for a stream that was named by ARN."""
    return seek(backend, arn, backend.describe_stream(arn, name).stream_name, *position)


def _ending_with_the_shard(
    read: _Method, backend: KinesisBackend, arn: str, iterator: str, limit: int
) -> Any:
    following, records, behind = read(backend, arn, iterator, limit)
    name, shard_id, _ = decompose_shard_iterator(iterator)
    more = records or backend.describe_stream(arn, name).get_shard(shard_id).is_open
    return following if more else None, records, behind
