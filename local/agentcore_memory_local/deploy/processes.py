"""Child processes that get our signals, and that leave nothing running when they end."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from agentcore_memory.errors import ConfigurationError

_ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
_PASSED_ON = (*_ENDING, "SIGUSR1", "SIGUSR2", "SIGWINCH", "SIGTSTP")
_GRACE_SECONDS = 3


@contextmanager
def exit_on_signal() -> Iterator[None]:
    """Turn a request to end into SystemExit with a shell's status for it, so that cleanup runs."""

    def leave(number: int, _: object) -> None:
        for name in _ENDING:  # A second Ctrl-C must not cut the cleanup short.
            signal.signal(getattr(signal, name), signal.SIG_IGN)
        raise SystemExit(128 + number)

    with _handling(_ENDING, leave):
        yield


@contextmanager
def started(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Start `command` as a process group, and end whatever is left of that group afterwards."""
    try:
        process = subprocess.Popen(command, process_group=0, **options)
    except OSError as error:
        raise ConfigurationError(f"Cannot run {command[0]!r}: {error.strerror}.") from error
    try:
        yield process
    finally:
        _signal_group(process.pid, signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_SECONDS
        while time.monotonic() < deadline and (process.poll() is None or _signal_group(process.pid, 0)):
            time.sleep(0.02)
        _signal_group(process.pid, signal.SIGKILL)
        process.wait()


def run_in_foreground(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Run `command` as a shell would, and return its status: 128 plus the number if a signal ended it."""
    with started(command, env=environment) as process:
        with _handling(_PASSED_ON, lambda number, _: _signal_group(process.pid, number)):
            try:
                while os.WIFSTOPPED(status := os.waitpid(process.pid, os.WUNTRACED)[1]):
                    _resume(process.pid, os.WSTOPSIG(status))
            finally:
                _pass_terminal(process.pid, os.getpgrp())
        process.returncode = code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def _resume(group: int, stopped_by: int) -> None:
    """A command stops when it first wants the terminal, and on Ctrl-Z, when we must stop too."""
    if stopped_by == signal.SIGSTOP:  # Whoever sent that will continue it.
        return
    if stopped_by == signal.SIGTSTP or not _pass_terminal(os.getpgrp(), group):
        # If the command had the terminal, the rest of our job, such as make, has not heard the Ctrl-Z.
        whole_job = _pass_terminal(group, os.getpgrp())
        with _handling(["SIGTSTP"], signal.SIG_DFL):
            os.kill(-os.getpgrp() if whole_job else os.getpid(), signal.SIGTSTP)
    _signal_group(group, signal.SIGCONT)


def _pass_terminal(holder: int, group: int) -> bool:
    """Whether `holder` had the terminal to give."""
    with suppress(OSError), open(os.ctermid(), "rb") as terminal:  # noqa: PTH123
        if os.tcgetpgrp(terminal.fileno()) == holder:
            with _handling(["SIGTTOU"], signal.SIG_IGN):
                os.tcsetpgrp(terminal.fileno(), group)
            return True
    return False


def _signal_group(group: int, number: int) -> bool:
    """Whether the group still has a process."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


@contextmanager
def _handling(
    names: Sequence[str], handler: Callable[[int, Any], object] | signal.Handlers
) -> Iterator[None]:
    # What our own caller ignores, as nohup does, stays ignored.
    numbers = [n for name in names if signal.getsignal(n := getattr(signal, name)) != signal.SIG_IGN]
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
