import json
import signal
from threading import Timer

import pytest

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


def test_it_follows_every_shard_through_resharding(acmem, memory, kinesis):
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
        (watchdog := Timer(120, process.kill)).start()
        try:
            assert "Following" in process.stderr.readline()
            assert sorted(write("before")) == read(20)
            split_all()
            between = write("between")
            kinesis.update_shard_count(
                StreamName=memory.spec.name, TargetShardCount=2, ScalingType="UNIFORM_SCALING"
            )
            assert sorted(between + write("after")) == read(40)
        finally:
            watchdog.cancel()
            process.send_signal(signal.SIGINT)
        assert process.communicate() == ("", "")
    assert process.returncode == 130
    assert len(acmem("tail", "-m", memory.id, "--no-follow", "--json").stdout.splitlines()) == 1 + 80


def test_a_memory_without_a_stream_says_so(acmem, service):
    assert "has no stream" in acmem("tail", "-m", service.memory(spec()).id, status=2).stderr
