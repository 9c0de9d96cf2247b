import json
import signal
from threading import Timer

import pytest
from moto.kinesis import models
from moto.kinesis.utils import decompose_shard_iterator

from agentcore_memory import RecordUpdate
from tests.cli.tools import HOSTILE, SPELLED_OUT, spec


@pytest.fixture
def kinesis(service):
    return service.session().client("kinesis")


@pytest.fixture
def memory(service, kinesis):
    declared = spec()
    kinesis.create_stream(StreamName=declared.name, ShardCount=2)
    arn = kinesis.describe_stream(StreamName=declared.name)["StreamDescription"]["StreamARN"]
    return service.memory(declared, stream_arn=arn, full_content=True)


@pytest.fixture
def closing_shards(monkeypatch):
    """Kinesis keeps a closed shard's records, then ends its iterator. moto moves them, and never ends it."""
    split, read = models.Stream.split_shard, models.KinesisBackend.get_records

    def split_shard(stream, shard_id, key):
        shard = stream.shards[shard_id]
        kept, shard.records = shard.records, type(shard.records)()
        split(stream, shard_id, key)
        shard.records = kept

    def get_records(backend, stream_arn, iterator, limit):
        name, shard_id, _ = decompose_shard_iterator(iterator)
        is_open = backend.describe_stream(stream_arn, name).get_shard(shard_id).is_open
        following, records, behind = read(backend, stream_arn, iterator, limit)
        return following if is_open or records else None, records, behind

    monkeypatch.setattr(models.Stream, "split_shard", split_shard)
    monkeypatch.setattr(models.KinesisBackend, "get_records", get_records)


def test_each_kind_of_change_is_printed(acmem, memory):
    ana = memory.actor("ana")
    ana.remember(HOSTILE)
    (record,) = ana.records()
    memory.update_records([RecordUpdate(record, text="Changed")])
    memory.delete_records([record])
    shown = acmem("tail", "-m", memory.id, "--no-follow").stdout
    assert SPELLED_OUT in shown
    assert [line.split()[2] for line in shown.splitlines() if record.id in line] == [
        "Created",
        "Updated",
        "Deleted",
    ]


def test_it_follows_every_shard_through_resharding(acmem, memory, kinesis, closing_shards):
    def write(batch):
        texts = [f"{batch} {number}" for number in range(20)]
        memory.actor("ana").remember(texts)
        return texts

    def split_all():
        for shard in kinesis.list_shards(StreamName=memory.spec.name)["Shards"]:
            if "EndingSequenceNumber" not in shard["SequenceNumberRange"]:
                middle = str(sum(map(int, shard["HashKeyRange"].values())) // 2)
                kinesis.split_shard(
                    StreamName=memory.spec.name, ShardToSplit=shard["ShardId"], NewStartingHashKey=middle
                )

    def read(number):
        return sorted(json.loads(process.stdout.readline())["text"] for _ in range(number))

    write("too early")
    with acmem.start("tail", "-m", memory.id, "--json") as process:
        (watchdog := Timer(60, process.kill)).start()
        try:
            assert "Following" in process.stderr.readline()
            assert sorted(write("before")) == read(20)
            split_all()
            between = write("between")
            split_all()
            assert sorted(between + write("after")) == read(40)
        finally:
            watchdog.cancel()
            process.send_signal(signal.SIGINT)
        assert process.communicate() == ("", "")
    assert process.returncode == 130
    assert len(acmem("tail", "-m", memory.id, "--no-follow", "--json").stdout.splitlines()) == 1 + 80


def test_a_memory_without_a_stream_says_so(acmem, service):
    assert "has no stream" in acmem("tail", "-m", service.memory(spec()).id, status=2).stderr
