"""What a bubblewrap sandbox sees, as bubblewrap's arguments."""

import os
import stat
import sys
from pathlib import Path

import msgspec

from containers.environment import BASE_PYTHON, HOME, PYTHON_NAME
from containers.memory_files import memory_file
from containers.protocol import GATEWAY_SOCKET, SOURCE_OBJECTS
from orchestrator.sandbox.base import USER_ID
from orchestrator.sandbox.supervisor import STAGING

VENV = "/run/hydra/python"
PYTHON = f"{VENV}/bin/python"
LIBRARIES = "/run/hydra/libraries"
PACKAGES = ("containers", "agents", "gates")

USR = Path("/usr")
HOST_PACKAGES = Path(__file__).resolve().parents[2]
HOST_LIBRARIES = Path(msgspec.__file__).resolve().parents[1]

# What compilers, interpreters and browsers need of /etc. None of it is where credentials go.
HOST_SETTINGS = (
    "alternatives",
    "chromium.d",
    "debian_version",
    "fonts",
    "java-*-openjdk",
    "ld.so.cache",
    "mime.types",
    "os-release",
    "php/*/cli",
    "php/*/mods-available",
    "pki/ca-trust/extracted",
    "pki/tls/certs",
    "protocols",
    "services",
    "ssl/certs",
)
OWN_SETTINGS = {
    "passwd": f"hydra:x:{USER_ID}:{USER_ID}::{HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
    "group": f"hydra:x:{USER_ID}:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}


class Filesystem:
    """Read-only but for `folders`, which are in memory."""

    def __init__(self, *, state: Path, gateway_folder: Path, objects: Path, folders: dict[str, int]) -> None:
        self.arguments: list[str] = []
        self.sources: list[str] = []
        """What the supervisor must put within an unprivileged user's reach."""
        self.descriptors: list[int] = []

        self._add_system()
        self._hide_under_usr(state)
        for folder, size in folders.items():
            self.arguments += ["--size", str(size), "--tmpfs", folder]
        self._add_python()
        self._add_hydra()
        self._share(gateway_folder, str(Path(GATEWAY_SOCKET).parent))
        self._share(objects, SOURCE_OBJECTS)
        self.arguments += ["--remount-ro", "/dev", "--remount-ro", "/"]

    def close(self) -> None:
        for descriptor in self.descriptors:
            os.close(descriptor)

    def _add_system(self) -> None:
        self.arguments += ["--proc", "/proc", "--dev", "/dev", "--symlink", "/tmp", "/var/tmp"]
        for path in map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")):
            if path.is_symlink():
                self.arguments += ["--symlink", str(path.readlink()), str(path)]
            else:
                self.arguments += ["--ro-bind-try", str(path), str(path)]
        for name, text in OWN_SETTINGS.items():
            self._write(f"/etc/{name}", text)
        for pattern in HOST_SETTINGS:
            for path in Path("/etc").glob(pattern):
                self.arguments += ["--ro-bind-try", str(path), str(path)]

    def _hide_under_usr(self, state: Path) -> None:
        """Hydra may be installed in a place such as /usr/src/app, with its `.env` and its home."""
        private = [folder for folder in (state, *state.parents) if not folder.stat().st_mode & stat.S_IROTH]
        checkout = [] if HOST_PACKAGES == HOST_LIBRARIES else [HOST_PACKAGES]
        folders = {folder for folder in (*private, *checkout, Path.home()) if USR in folder.parents}
        for folder in folders:
            if folder.is_dir() and folders.isdisjoint(folder.parents):
                self.arguments += ["--size", "4096", "--tmpfs", str(folder), "--remount-ro", str(folder)]

    def _add_python(self) -> None:
        """A Python from outside /usr keeps its path, which is compiled into it."""
        prefix = Path(sys.base_prefix).resolve()
        if prefix.is_relative_to(USR):
            return
        # A stage could rename a writable folder above it, and put its own modules in the runner's way.
        shield = ["--tmpfs", str(Path(*prefix.parts[:3]))] if prefix.is_relative_to("/tmp") else []
        self.arguments += shield
        for path in (BASE_PYTHON, *(prefix / part for part in ("lib", "lib64", "include", "share/zoneinfo"))):
            if path.exists():
                self._share(path, str(path))
        if shield:
            self.arguments += ["--remount-ro", shield[1]]

    def _add_hydra(self) -> None:
        site = f"{VENV}/lib/{PYTHON_NAME}/site-packages"
        self._write(
            f"{VENV}/pyvenv.cfg", f"home = {BASE_PYTHON.parent}\ninclude-system-site-packages = false\n"
        )
        self._write(f"{site}/libraries.pth", f"{LIBRARIES}\n")
        self.arguments += ["--symlink", str(BASE_PYTHON), PYTHON]
        self._share(HOST_LIBRARIES, LIBRARIES)
        for package in PACKAGES:
            self._share(HOST_PACKAGES / package, f"{site}/{package}")

    def _share(self, source: Path, target: str) -> None:
        path = str(source.resolve())
        reachable = f"{STAGING}/{len(self.sources)}" if os.geteuid() == 0 else path
        self.sources.append(path)
        self.arguments += ["--ro-bind", reachable, target]

    def _write(self, target: str, text: str) -> None:
        descriptor = memory_file("file")
        self.descriptors.append(descriptor)
        os.pwrite(descriptor, os.fsencode(text), 0)
        self.arguments += ["--file", str(descriptor), target]
