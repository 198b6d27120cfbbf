"""Runs one of a repository's shell commands, within limits."""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
lazy import shutil

from msgspec import Struct

from gates.logs import trim_log

BASH = "/bin/bash"
CANNOT_EXECUTE = 126
NOT_FOUND = 127
SIGNAL_BASE = 128

_PIPE_BYTES = 1 << 20  # the most that a pipe can hold
_POLL_SECONDS = 0.05


class Completed(Struct, frozen=True):
    code: int
    """As a shell reports it: 128 + N for signal N. Never 0 when a limit was hit."""
    log: str
    timed_out: bool
    overflowed: bool
    seconds: float


def in_bash(command: str) -> list[str]:
    """The arguments that run one of a repository's commands, with errexit and pipefail."""
    bash = BASH if Path(BASH).exists() else shutil.which("bash") or BASH
    return [bash, "-o", "errexit", "-o", "pipefail", "-c", "--", command]


def run_command(
    command: str,
    *,
    cwd: Path,
    env: Mapping[str, str],
    seconds: float,
    output_bytes: int,
    arguments: Sequence[str] = (),
    stop: threading.Event | None = None,
) -> Completed:
    """Run `command` in bash. Its whole process group ends with it.

    Setting `stop` ends it as if its time had run out.
    """
    started = time.monotonic()
    try:
        process = subprocess.Popen(
            [*in_bash(command), "bash", *arguments],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        return Completed(CANNOT_EXECUTE, f"Cannot start the command: {error}", False, False, 0)

    with process:
        assert process.stdout
        pipe = process.stdout.fileno()
        os.set_blocking(pipe, False)
        output = bytearray()
        try:
            timed_out = _follow(process, pipe, output, started + seconds, output_bytes, stop)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        # One read, not to the end: a child that left the group may hold the pipe open for good.
        with suppress(BlockingIOError):
            output += os.read(pipe, _PIPE_BYTES)

    elapsed = time.monotonic() - started
    overflowed = len(output) > output_bytes
    code = -signal.SIGKILL if timed_out or overflowed else process.returncode
    log = trim_log(output.decode(errors="replace"))
    return Completed(code if code >= 0 else SIGNAL_BASE - code, log, timed_out, overflowed, elapsed)


def _follow(
    process: subprocess.Popen[bytes],
    pipe: int,
    output: bytearray,
    deadline: float,
    output_bytes: int,
    stop: threading.Event | None,
) -> bool:
    """Collect output until the shell ends or a limit is hit. True if the time ran out."""
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while process.poll() is None and len(output) <= output_bytes:
            left = deadline - time.monotonic()
            if left <= 0 or (stop and stop.is_set()):
                return True
            if not selector.select(min(left, _POLL_SECONDS)):
                continue
            if chunk := os.read(pipe, _PIPE_BYTES):
                output += chunk
            else:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(min(left, _POLL_SECONDS))
    return False
