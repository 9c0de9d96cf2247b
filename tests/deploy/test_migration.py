"""docs/migrating.md, followed with the real CDK CLI."""

import pytest

from agentcore_memory import Memory
from agentcore_memory_local.deploy.launch import App, launch
from tests.deploy.tools import ACMEM, memory_names, run, session_in, succeed, write_app
from tests.docs.blocks import python_blocks

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("users_shell")]


def test_a_memory_of_the_l2_is_taken_over_with_its_data(tmp_path):
    theirs, ours = python_blocks("docs/migrating.md")
    write_app(tmp_path, theirs)
    with launch(App(tmp_path)) as environment:
        here, session = {"cwd": tmp_path, "env": environment}, session_in(environment)
        [listed] = session.client("bedrock-agentcore-control").list_memories()["memories"]
        Memory(listed["id"], session=session).actor("ana").session("s").add_turn(user="I live in Oslo.")

        write_app(tmp_path, ours.replace("Memory3232ACAB", "Forgotten"))
        succeed("cdk", "synth", **here)
        assert "logical-id-changed" in run(ACMEM, "check", "cdk.out", "--stack", "Support", **here).stdout

        write_app(tmp_path, ours)
        succeed("cdk", "synth", **here)
        succeed(ACMEM, "check", "cdk.out", "--stack", "Support", **here)
        succeed("cdk", "deploy", "--app=cdk.out", "--require-approval=never", **here)
        ana = Memory(listed["id"], session=session).actor("ana")
        assert [record.text for record in ana.search("Oslo")] == ["I live in Oslo."]
        assert (len(ana.session("s").turns()), memory_names(session)) == (1, ["support"])
