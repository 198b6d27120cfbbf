"""Carries what `setup` installed from one stage to a later one. `setup` still runs there, with little to do.

The stage's process does all of it, through the gateway.
"""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from containers.environment import BASE_PYTHON, HOME, SYSTEM_PATH
from containers.memory_files import memory_file
from containers.protocol import WORKSPACE, Job
from containers.provision import STANDARDS
from containers.supply import CHUNK_BYTES, Supply, SupplyError
from containers.warm_archive import DEPENDENCY_FOLDERS, HOME_FOLDERS, link_stays_inside
from containers.workspace import GitError, Workspace, workspace_of

TOOLCHAIN = ("python3", "uv", "node", "npm", "php", "composer", "cc", "ldd")
TAR = ("tar", "--directory=/", "--file=-")
ENVIRONMENT = {"PATH": SYSTEM_PATH}


class WarmStart:
    """A cache that fails costs time, and never the stage."""

    def __init__(self, job: Job, supply: Supply, log: Callable[[str], None]) -> None:
        self._job = job
        self._supply = supply
        self._log = log
        self._path = f"warm/{_toolchain()}"

    def restore(self) -> bool:
        """Call this on an empty workspace, so that the commit's files replace whatever is in their way."""
        try:
            with self._supply.request("GET", self._path) as response:
                if response.status == 204:
                    return False
                with subprocess.Popen([*TAR, "--extract"], stdin=subprocess.PIPE, env=ENVIRONMENT) as tar:
                    assert tar.stdin
                    shutil.copyfileobj(response, tar.stdin, CHUNK_BYTES)
            if tar.returncode:
                raise SupplyError(f"tar exited with status {tar.returncode}.")
        except (SupplyError, OSError) as problem:
            self._log(f"cache: not restored. {problem}")
            clear()
            return False
        self._log("cache: restored an earlier setup")
        return True

    def save(self) -> None:
        """Call this straight after `setup`, before a service, a gate or an agent has run."""
        provision = self._job.provision
        try:
            entries = [entry for folder in self._folders() for entry in _entries(folder)]
            # A file with several names is stored once.
            if sum({inode: size for _, inode, size in entries}.values()) > provision.saving_bytes:
                raise SupplyError(f"It is over HYDRA_SETUP_CACHE_SIZE, {provision.saving_bytes:,} bytes.")
            with os.fdopen(memory_file("names"), "w+b") as names:
                names.writelines(os.fsencode(f"{path[1:]}\0") for path, _, _ in entries)
                names.seek(0)
                options = ("--create", "--format=gnu", "--no-recursion", "--null", "--files-from=-")
                with subprocess.Popen(
                    [*TAR, *options], stdin=names, stdout=subprocess.PIPE, env=ENVIRONMENT
                ) as tar:
                    headers = {"X-Saving-Token": provision.saving_token}
                    with self._supply.request("PUT", self._path, tar.stdout, headers):
                        self._log("cache: saved this setup")
        except (SupplyError, GitError, OSError) as problem:
            self._log(f"cache: not saved. {problem}")

    def _folders(self) -> Iterator[Path]:
        """Never what a build step made of the commit's own files: that would be stale at another commit."""
        yield from (HOME / name for name in HOME_FOLDERS)
        roots = [workspace_of(self._job).path, *(Path(tree.folder) for tree in self._job.provision.trees)]
        for root in (root for root in roots if root.is_relative_to(WORKSPACE)):
            for name in Workspace(root).fields("ls-files", "--others", "--directory"):
                folder = root / name
                if folder.name in DEPENDENCY_FOLDERS and not any(
                    each.is_relative_to(folder) for each in roots
                ):
                    yield folder


def clear() -> None:
    """Back to an empty workspace and no home folder."""
    paths = [HOME, Path(STANDARDS), *Path(WORKSPACE).iterdir()]
    subprocess.run(["chmod", "-Rf", "u+rwX", "--", *paths], env=ENVIRONMENT)
    subprocess.run(["rm", "-rf", "--", *paths], env=ENVIRONMENT, check=True)


def _entries(folder: Path) -> Iterator[tuple[str, int, int]]:
    """Each path, with its inode and size. A folder comes before its files."""
    if folder.is_symlink() or not folder.is_dir():
        return
    yield str(folder), 0, 0
    waiting = [str(folder)]
    while waiting:
        for entry in os.scandir(waiting.pop()):
            if entry.is_symlink():
                if link_stays_inside(entry.path, str(Path(entry).readlink())):
                    yield entry.path, 0, 0
            elif entry.is_dir():
                waiting.append(entry.path)
                yield entry.path, 0, 0
            elif entry.is_file():
                yield entry.path, entry.inode(), entry.stat().st_size


def _toolchain() -> str:
    """Changes when an image's tag moves, or the host's programs are upgraded."""
    marks = [os.uname().machine]
    for program in (
        str(BASE_PYTHON),
        *filter(None, (shutil.which(name, path=SYSTEM_PATH) for name in TOOLCHAIN)),
    ):
        with suppress(OSError):
            status = Path(program).stat()
            marks.append(f"{Path(program).resolve()} {status.st_size} {status.st_mtime}")
    return hashlib.sha256("\n".join(marks).encode()).hexdigest()
