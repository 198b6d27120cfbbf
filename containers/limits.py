"""The limits that the runner holds from inside the sandbox, and how it tells its runtime about them."""

import contextlib
import os
import resource
import signal
import threading
import time
from enum import IntEnum
from pathlib import Path

from containers.protocol import Cause, Result, error

SECONDS_VARIABLE = "HYDRA_SECONDS"
"""When the runtime ends the sandbox."""
MEMORY_VARIABLE = "HYDRA_MEMORY_BYTES"
PROCESSES_VARIABLE = "HYDRA_PROCESSES"
"""Unset where the runtime holds the limit by itself."""

SECONDS_TO_SAVE = 15
RUNNERS_PROCESSES = 16
WATCH_INTERVAL = 0.1


class Exit(IntEnum):
    """The runner's exit status. Any other means that it was killed, or never started."""

    DONE = 0
    CRASHED = 70
    MEMORY = 71
    DEADLINE = 72
    DISMISSED = 73
    OPEN_NETWORK = 74
    NO_GATEWAY = 75


def limit_processes(*, reserve: int = 0) -> None:
    if allowed := os.environ.get(PROCESSES_VARIABLE):
        resource.setrlimit(resource.RLIMIT_NPROC, (int(allowed) + reserve,) * 2)


def kill_others() -> None:
    """Kill every other process in the sandbox."""
    if os.getpid() != 1:
        raise RuntimeError("Only a sandbox's first process may do this.")
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGKILL)


class Watch:
    """Ends the stage when it passes a limit, and leaves the runner to save the work."""

    def __init__(self) -> None:
        self.breach: Result | None = None

    def stop_stage(self, cause: Cause, summary: str) -> None:
        self.breach = self.breach or error(cause, summary)
        kill_others()

    def hold_time(self, seconds: float, over: threading.Event) -> None:
        if not over.wait(seconds):
            self.stop_stage(Cause.DEADLINE, f"The stage passed its time limit of {seconds:.0f} seconds.")

    def hold_memory(self, allowed: int) -> None:
        while True:
            time.sleep(WATCH_INTERVAL)
            processes = [path for path in Path("/proc").iterdir() if path.name.isdigit()]
            left = allowed - _unmapped(processes)
            # The first sum is cheap, but counts a page once for each process that shares it.
            if sum(map(_resident, processes)) > left and sum(map(_share, processes)) > left:
                self.stop_stage(Cause.MEMORY, f"The stage passed its memory limit of {allowed >> 20} MB.")


def _unmapped(processes: list[Path]) -> int:
    """Memory that need not show in any process: files that exist only there, and System V segments."""
    files = {}
    for process in processes:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError, PermissionError):
            for link in os.scandir(process / "fd"):
                with contextlib.suppress(FileNotFoundError):
                    if os.readlink(link).startswith("/memfd:"):  # noqa: PTH115
                        file = link.stat()
                        files[file.st_ino] = file.st_blocks * 512
    segments = [line.split() for line in _lines(Path("/proc/sysvipc/shm"))[1:] if line]
    return sum(files.values()) + sum(int(resident) + int(swapped) for *_, resident, swapped in segments)


def _resident(process: Path) -> int:
    # A process whose first thread has ended shows its memory only through the others.
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for thread in (process / "task").iterdir():
            if size := _bytes_in(thread / "status", (b"RssAnon:", b"RssShmem:", b"VmSwap:")):
                return size
    return 0


def _share(process: Path) -> int:
    try:
        size = _bytes_in(process / "smaps_rollup", (b"Pss_Anon:", b"Pss_Shmem:", b"SwapPss:"))
    except PermissionError:  # a process that is not dumpable
        size = 0
    return size or _resident(process)


def _bytes_in(file: Path, fields: tuple[bytes, ...]) -> int:
    return sum(int(line.split()[1]) << 10 for line in _lines(file) if line.startswith(fields))


def _lines(file: Path) -> list[bytes]:
    try:
        return file.read_bytes().split(b"\n")
    except FileNotFoundError, ProcessLookupError:
        return []
