"""Starts a repository's services, waits until each is ready, and stops them."""

import os
import signal
import socket
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
lazy import tempfile

from gates.environment import EnvironmentConfig, Service, SetupError, with_variables
from gates.process import in_bash, run_command

FOLDER_VARIABLE = "HYDRA_SERVICE_DIR"
CHUNK_BYTES = 8000
STOP_SECONDS = 3
LONGEST_PAUSE = 0.5


def run_steps(
    key: str,
    commands: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    log: Callable[[str], None],
    seconds: float = 3600,
    output_bytes: int = 64 << 20,
) -> None:
    """Run the commands of `setup` or `after_services`, up to the first that fails."""
    for command in commands:
        log(f"{key}: {command}")
        done = run_command(command, cwd=cwd, env=env, seconds=seconds, output_bytes=output_bytes)
        if done.overflowed:
            fault = f"printed more than {output_bytes:,} bytes"
        elif done.timed_out:
            fault = "ran out of time"
        elif done.code:
            fault = f"exited with status {done.code}"
        else:
            continue
        first, _, more = command.strip().partition("\n")
        raise SetupError(f"The {key} command `{first}{' ...' if more else ''}` {fault}.", done.log)


@contextmanager
def running_services(
    config: EnvironmentConfig,
    *,
    cwd: Path,
    env: Mapping[str, str],
    log: Callable[[str], None],
    images_run: bool = False,
) -> Iterator[Callable[[], None]]:
    """Start the services and run `after_services`, or raise SetupError.

    Yields a check that raises SetupError if a service has ended since. `images_run` says that the sandbox's
    runtime has started the services that are images.
    """
    for name, service in config.services.items():
        if service.image and not images_run:
            raise SetupError(f"The service `{name}` is an image, which runs only on Docker and Kubernetes.")
    processes: list[_Process] = []

    def check() -> None:
        for process in processes:
            process.check()

    with ExitStack() as stack:
        for name, service in config.services.items():
            log(f"service: {name}")
            process, variables = None, dict(env)
            if service.run:
                if service.port and _listens(service.port):
                    raise SetupError(f"The service `{name}` cannot start: port {service.port} is taken.")
                folder = tempfile.TemporaryDirectory(prefix=f"{name}-", ignore_cleanup_errors=True)
                variables = with_variables({**env, FOLDER_VARIABLE: stack.enter_context(folder)}, service.env)
                process = _Process(name, service.run, cwd, variables)
                stack.callback(process.stop)
                processes.append(process)
            if fault := _await(service, cwd, variables, check):
                raise SetupError(
                    f"The service `{name}` was not ready after {service.ready_seconds:g} seconds.",
                    f"{process.log() if process else ''}\n{fault}".strip(),
                )
        run_steps("after_services", config.after_services, cwd=cwd, env=env, log=log)
        yield check


class _Process:
    def __init__(self, name: str, command: str, cwd: Path, env: Mapping[str, str]) -> None:
        self._name = name
        try:
            self._process = subprocess.Popen(
                in_bash(command),
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,
            )
        except OSError as problem:
            raise SetupError(f"The service `{name}` cannot start: {problem}") from None
        self._tail: deque[bytes] = deque(maxlen=200)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            self._tail.extend(iter(lambda: output.read(CHUNK_BYTES), b""))

    def log(self) -> str:
        return b"".join(self._tail.copy()).decode(errors="replace")

    def check(self) -> None:
        if (code := self._process.poll()) is None:
            return
        self._reader.join(LONGEST_PAUSE)
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        hint = "" if code else " Its command must stay in the foreground."
        raise SetupError(f"The service `{self._name}` {how}.{hint}", self.log())

    def stop(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGTERM)
        # The output ends with the last of its processes, which need not be the shell.
        self._reader.join(STOP_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


def _await(service: Service, cwd: Path, env: Mapping[str, str], check: Callable[[], None]) -> str:
    """Empty once it is ready; else what the last look found."""
    deadline = time.monotonic() + service.ready_seconds
    pause = 0.01
    while True:
        fault = ""
        if service.port and not _listens(service.port):
            fault = f"Nothing listens on port {service.port}."
        elif service.ready:
            left = max(deadline - time.monotonic(), 1)
            done = run_command(service.ready, cwd=cwd, env=env, seconds=left, output_bytes=1 << 20)
            if done.code:
                fault = f"`{service.ready}` exited with status {done.code}.\n{done.log[-2000:]}"
        check()
        if not fault or time.monotonic() > deadline:
            return fault
        time.sleep(pause)
        pause = min(pause * 1.3, LONGEST_PAUSE)


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex(("127.0.0.1", port)) == 0
