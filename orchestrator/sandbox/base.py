"""What the workers need from a sandbox runtime."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn, Protocol

from containers.limits import MEMORY_VARIABLE, SECONDS_VARIABLE
from containers.protocol import TICKET_VARIABLE, WORKSPACE, Cause
from gates.environment import Service

NAME = re.compile(r"[a-z0-9-]{1,63}")
USER_ID = 1000
RUNNERS_BYTES = 256 << 20


class SandboxError(Exception):
    """The runtime cannot start a sandbox. The message says how to mend that."""

    def __init__(self, message: str, cause: Cause = Cause.SANDBOX) -> None:
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True, kw_only=True)
class Limits:
    seconds: float
    memory_bytes: int
    processes: int
    disk_bytes: int
    cpus: float = 1

    @property
    def environment(self) -> dict[str, str]:
        return {MEMORY_VARIABLE: str(self.memory_bytes), "LANG": "C.UTF-8"}

    @property
    def folders(self) -> dict[str, int]:
        """The writable folders, which are in memory, with their sizes."""
        sixteenths = {WORKSPACE: 8, "/tmp": 7, "/dev/shm": 1}
        return {folder: self.disk_bytes * share // 16 for folder, share in sixteenths.items()}

    def service_folders(self, writable: Iterable[str]) -> dict[str, int]:
        folders = sorted({"/tmp", *writable})
        return dict.fromkeys(folders, self.disk_bytes // len(folders))

    @property
    def ceiling_bytes(self) -> int:
        """For the kernel, which counts the folders too. The runner stops a stage sooner."""
        return self.memory_bytes + self.disk_bytes + RUNNERS_BYTES


CHECK_LIMITS = Limits(seconds=30, memory_bytes=256 << 20, processes=16, disk_bytes=16 << 20)


@dataclass(frozen=True, kw_only=True)
class Launch:
    name: str
    """Lower-case letters, digits and hyphens; at most 63."""
    ticket: str
    objects: Path
    """The mirror's object folder."""
    limits: Limits
    commits: tuple[str, ...] = ()
    """What the stage needs of `objects`, with their history."""
    image: str = ""
    services: Mapping[str, Service] = field(default_factory=dict)
    """Images to run on the sandbox's loopback."""
    run: str = ""
    """A spare that was started for this run may serve."""

    @property
    def environment(self) -> dict[str, str]:
        limits = self.limits
        return limits.environment | {TICKET_VARIABLE: self.ticket, SECONDS_VARIABLE: str(limits.seconds)}


@dataclass(frozen=True)
class Ended:
    """How a sandbox that is no longer running came to its end."""

    cause: Cause
    detail: str


def refuse(ended: Ended) -> NoReturn:
    raise SandboxError(ended.detail, ended.cause) from None


def check_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise SandboxError(f"{name!r} is not a sandbox's name: use up to 63 of a-z, 0-9 and '-'.")
    return name


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


class Sandbox(Protocol):
    def check(self) -> None:
        """Raise SandboxError unless this machine can run a sandbox with every limit in force."""

    def launch(self, launch: Launch) -> None:
        """Start the runner and return. It outlives the caller. A name that exists is left as it is."""

    def inspect(self, name: str) -> Ended | None:
        """None while it runs. An unknown name has ended too."""

    def remove(self, name: str) -> None:
        """End every process in it and delete its files. An unknown name is no error."""

    def names(self) -> list[str]:
        """Every sandbox of this Hydra that has not been removed."""
