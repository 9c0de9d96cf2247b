from tests.docs.blocks import python_blocks
from tests.local.test_plugin import run_pytest


def test_the_examples_pass_as_a_users_own_tests(tmp_path):
    examples = "\n\n".join(python_blocks("docs/local-testing.md"))
    output = run_pytest(tmp_path, test_examples=examples)
    assert f"\n{examples.count('def test_')} passed" in output, output
