"""`acmem` as a process, against a local server that each test file shares."""

import json
import os
import signal
import subprocess
import sys

import pytest

from agentcore_memory_local import LocalService


class Acmem:
    """`acmem("actors", "-m", memory.id)` runs the command, checks its exit status and returns the process."""

    def __init__(self, environment):
        self.environment = environment

    def start(self, *arguments, env=None, **options):
        """The running process. `options` are Popen's; by default stdin is empty and the rest are pipes."""
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, "-m", "agentcore_memory_cli", *map(str, arguments)],
            env=self.environment | (env or {}),
            encoding="utf-8",
            **(streams | options),
        )

    def __call__(self, *arguments, status=0, **options):
        with self.start(*arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(timeout=120)
            finally:
                process.kill()
        assert "Traceback" not in (stderr or ""), stderr
        assert status in (None, process.returncode), f"exit {process.returncode}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture(scope="module")
def service():
    with LocalService(server=True) as running:
        yield running


@pytest.fixture(scope="module")
def acmem(service):
    # A test run in a shell's background ignores Ctrl-C, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    unset = "AGENTCORE_MEMORY", "PYTHONUNBUFFERED"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
    return Acmem(inherited | {"AWS_ENDPOINT_URL": service.endpoint_url, "PYTHONUTF8": "1"})
