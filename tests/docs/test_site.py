"""The site builds strictly, and its reference has all that is public."""

import inspect
import re
import subprocess
import sys
from html import unescape
from importlib import import_module

import pytest
import typer

import agentcore_memory
from agentcore_memory_cli.app import app
from tests.docs.blocks import ROOT
from tests.typing.test_public_api import public_members

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert built.returncode == 0, built.stderr
    return lambda page: (folder / f"{page}.html").read_text(encoding="utf-8")


def words(html):
    return " ".join(unescape(re.sub(r"<[^>]+>", "", html)).split())


@pytest.mark.parametrize("package", ["agentcore_memory", "agentcore_memory_checks", "agentcore_memory_local"])
def test_every_export_and_method_has_an_entry(site, package):
    module = import_module(package)
    expected = {f"{package}.{name}" for name in module.__all__}
    for name in module.__all__:
        members = public_members(export) if inspect.isclass(export := getattr(module, name)) else ()
        expected |= {f"{package}.{name}.{member}" for member, value in members if inspect.isfunction(value)}
    assert expected - set(re.findall(r'<h\d id="(.*?)"', site(f"reference/{package}"))) == set()


def test_an_async_method_has_the_signature_and_docstring_that_it_inherits(site):
    page = site("reference/agentcore_memory")
    entry = words(re.search(r'<h3 id="agentcore_memory.AsyncActor.erase".*?<h\d', page, re.S)[0])
    assert "async" in entry
    assert "dry_run: bool = False" in entry
    assert agentcore_memory.Actor.erase.__doc__.splitlines()[0] in entry


def test_keyword_options_are_spelt_out(site):
    assert "paced: bool" in words(site("reference/agentcore_memory"))


def test_every_option_of_every_command_has_an_entry(site):
    commands = dict(typer.main.get_command(app).commands)
    commands |= {f"local {name}": command for name, command in commands.pop("local").commands.items()}
    for name, command in commands.items():
        entry = re.search(
            rf'<h2 id="acmem-{name.replace(" ", "-")}".*?</table>', site("reference/commands"), re.S
        )
        options = {option for each in command.params for option in each.opts if option.startswith("--")}
        assert options <= set(re.findall(r"--[\w-]+", words(entry[0]))), name
