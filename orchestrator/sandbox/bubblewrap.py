"""Sandboxes on this machine, through bubblewrap. Each has a folder under `state` and a supervisor."""

import contextlib
import errno
import os
import select
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from containers.limits import PROCESSES_VARIABLE
from containers.preload import PRELOAD_VARIABLE
from orchestrator.sandbox import endings, supervisor
from orchestrator.sandbox.base import (
    CHECK_LIMITS,
    NAME,
    USER_ID,
    Ended,
    Launch,
    Limits,
    SandboxError,
    check_name,
    digest,
)
from orchestrator.sandbox.filesystem import PYTHON, Filesystem

PATIENCE_SECONDS = 30
SPARE_SECONDS = supervisor.WAITING_SECONDS - 60
"""An older spare could end itself just as it is taken."""
ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--uid", str(USER_ID), "--gid", str(USER_ID), "--hostname", "sandbox"),
    *("--as-pid-1", "--die-with-parent", "--chdir", "/"),
)
ADVICE = (
    "Hydra needs bubblewrap 0.8 or later, unprivileged user namespaces, and its own code and Python "
    "environment readable by every user (chmod -R a+rX). See docs/sandbox.md."
)

ENDINGS = {
    "": endings.KILLED,  # the supervisor itself, or the whole machine
    supervisor.STOPPED: endings.KILLED,
    supervisor.EXPIRED: endings.DEADLINE,
}


class Bubblewrap:
    def __init__(self, state: Path, gateway_folder: Path) -> None:
        self._state = state.resolve()
        self._spares = self._state / ".spares"
        self._gateway_folder = gateway_folder.resolve()

    def check(self) -> None:
        # In a folder of its own, so that nobody takes it for a stage's orphan.
        folder = self._state / ".checks" / uuid.uuid4().hex
        try:
            self._start(folder, self._gateway_folder, CHECK_LIMITS, module="self_check")
            with _control(folder) as control:
                _tell(control, f"{CHECK_LIMITS.seconds}\n".encode())
                _wait_for_end(control)
            ended = _ending(folder) or endings.DEADLINE
        finally:
            self._remove(folder)
        if ended != endings.FINISHED:
            raise SandboxError(f"{ended.detail}\n{ADVICE}")

    def launch(self, launch: Launch) -> None:
        folder = self._folder(launch.name)
        if not (folder.exists() or self._take_spare(launch, folder)):
            self._start(folder, launch.objects, launch.limits)
        # Also to one that exists, since whoever started it may have died before this.
        with _control(folder) as control:
            _tell(control, f"{launch.limits.seconds} {launch.ticket}\n".encode())

    def inspect(self, name: str) -> Ended | None:
        return _ending(self._folder(name))

    def remove(self, name: str) -> None:
        self._remove(self._folder(name))

    def names(self) -> list[str]:
        return sorted(folder.name for folder in self._state.glob("*") if NAME.fullmatch(folder.name))

    def start_spare(self, run: str, objects: Path, limits: Limits, modules: Sequence[str]) -> None:
        """A sandbox with no ticket yet, which imports these modules and waits for that run's next launch."""
        if not (folder := self._spare_folder(run, objects, limits)).exists():
            self._start(folder, objects, limits, modules)

    def spares(self) -> list[Path]:
        return [folder for folder in self._spares.glob("*") if NAME.fullmatch(folder.name)]

    def drop_spares(self, *, keep: Iterable[str] = (), grace_seconds: float = 0) -> None:
        """But for those of the runs to keep, and those that are younger than the grace."""
        spares = self.spares()
        kept = set(map(digest, keep)) if spares else set()
        for spare in spares:
            # It has been taken, or is slow to end and so is tried again later.
            with contextlib.suppress(FileNotFoundError, SandboxError):
                if spare.name.partition("-")[0] not in kept and _age(spare) >= grace_seconds:
                    self._drop(spare)

    def _spare_folder(self, run: str, objects: Path, limits: Limits) -> Path:
        # A folder that was deleted and made anew would look empty from inside.
        mounted = [folder.stat().st_ino for folder in (objects, self._gateway_folder)]
        return self._spares / f"{digest(run)}-{digest(repr((mounted, replace(limits, seconds=0))))}"

    def _take_spare(self, launch: Launch, folder: Path) -> bool:
        with contextlib.suppress(OSError, SandboxError):  # there is none, or someone else was first
            spare = self._spare_folder(launch.run, launch.objects, launch.limits)
            if _age(spare) < SPARE_SECONDS and _ending(spare) is None:
                spare.rename(folder)
                return True
            self._drop(spare)
        return False

    def _drop(self, spare: Path) -> None:
        """It is moved first, so that no launch can take it while it ends."""
        self._remove(spare.rename(self._spares / uuid.uuid4().hex))

    def _remove(self, folder: Path) -> None:
        with _control(folder) as control:
            _tell(control, supervisor.STOP)
            if not _wait_for_end(control):
                raise SandboxError(f"The processes of sandbox {folder.name} have not ended yet.")
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(folder.rename(self._state / f".removed-{uuid.uuid4().hex}"))

    def _start(
        self, folder: Path, objects: Path, limits: Limits, preload: Sequence[str] = (), module: str = "runner"
    ) -> None:
        program = shutil.which("bwrap")
        if program is None:
            raise SandboxError("bubblewrap is not installed. On Debian or Ubuntu: apt-get install bubblewrap")
        variables = {PROCESSES_VARIABLE: str(limits.processes), PRELOAD_VARIABLE: " ".join(preload)}
        try:
            for private in (self._state, folder.parent):
                private.mkdir(mode=0o700, parents=True, exist_ok=True)
            with contextlib.closing(self._filesystem(objects, limits)) as files:
                started = subprocess.run(
                    [
                        *(sys.executable, "-I", "-S", supervisor.__file__, folder),
                        *(str(len(files.sources)), *files.sources),
                        *(program, *ISOLATION, *files.arguments, PYTHON, "-I", "-m", f"containers.{module}"),
                    ],
                    env=limits.environment | variables,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    pass_fds=files.descriptors,
                    start_new_session=True,
                    timeout=PATIENCE_SECONDS,
                )
        except (OSError, subprocess.TimeoutExpired) as problem:
            raise SandboxError(f"The sandbox did not start: {problem}") from problem
        if started.returncode:
            reason = started.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise SandboxError(f"The sandbox did not start: {reason}")

    def _filesystem(self, objects: Path, limits: Limits) -> Filesystem:
        self._gateway_folder.mkdir(parents=True, exist_ok=True)
        self._gateway_folder.chmod(0o755)  # the sandbox may run as another user
        return Filesystem(
            state=self._state, gateway_folder=self._gateway_folder, objects=objects, folders=limits.folders
        )

    def _folder(self, name: str) -> Path:
        return self._state / check_name(name)


def _age(folder: Path) -> float:
    return abs(time.time() - folder.stat().st_mtime)  # the clock may have been set back


def _ending(folder: Path) -> Ended | None:
    # In this order: a folder appears with its supervisor already listening.
    if not folder.exists():
        return endings.GONE
    with _control(folder) as control:
        if control is not None:
            return None
    ending = _read(folder / supervisor.ENDING)
    return ENDINGS.get(ending) or endings.exited(int(ending), _read(folder / supervisor.LOG))


@contextlib.contextmanager
def _control(folder: Path) -> Iterator[int | None]:
    """The line to the supervisor; None if it has ended."""
    try:
        control = os.open(folder / supervisor.CONTROL, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as problem:
        if problem.errno not in (errno.ENXIO, errno.ENOENT):
            raise
        control = None
    try:
        yield control
    finally:
        if control is not None:
            os.close(control)


def _tell(control: int | None, message: bytes) -> None:
    if control is not None:
        with contextlib.suppress(BrokenPipeError):
            os.write(control, message)


def _wait_for_end(control: int | None) -> bool:
    if control is None:
        return True
    events = select.poll()
    events.register(control, select.POLLERR)
    return bool(events.poll(PATIENCE_SECONDS * 1000))


def _read(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except FileNotFoundError:
        return ""
