import re

import aws_cdk
import pytest

from tests.cdk.synthesis import HARNESS, MEMORY, POLICY, ROOT, new_app, synth
from tests.docs.blocks import python_blocks


def run(blocks, monkeypatch):
    monkeypatch.setattr(aws_cdk, "App", new_app)
    names = {}
    for block in blocks:
        # The CDK's own process keeps the folder that it started in.
        exec(block.replace('"functions"', repr(str(ROOT / "stacks/functions"))), names)
    return synth(names["stack"])


@pytest.mark.parametrize("page", ["docs/constructs.md", "docs/access.md"])
def test_the_examples_synthesize(page, monkeypatch):
    assert run(python_blocks(page), monkeypatch).all(MEMORY)


def test_a_whole_deployment_takes_forty_lines_and_no_iam_or_escape_hatch(monkeypatch):
    whole = python_blocks("docs/constructs.md")[0]
    assert len(whole.splitlines()) <= 40
    assert not re.search(r"PolicyStatement|add_to_\w*policy|Cfn|_override|default_child|;", whole)
    template = run([whole], monkeypatch)
    assert len(template.properties(MEMORY)["MemoryStrategies"]) == 6
    kinds = [
        "KMS::Key",
        "Kinesis::Stream",
        "Lambda::EventSourceMapping",
        "CloudWatch::Alarm",
        "Logs::Delivery",
    ]
    assert all(template.all(kind) for kind in [POLICY, HARNESS, *(f"AWS::{kind}" for kind in kinds)])
