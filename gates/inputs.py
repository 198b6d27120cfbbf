"""Digests of what a gate's result can depend on, on a developer's machine."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

lazy from pathspec import GitIgnoreSpec

from gates.config import TEMPORARY_REPORT, Gate
from gates.rules.git import fields

# What tools write for themselves as they run.
_SCRATCH = re.compile(
    r"(^|/)(\.git|__pycache__|\.(mypy|ruff|pytest)_cache|\.phpunit(\.result)?\.cache|\.eslintcache"
    rf"|node_modules/\.(cache|vite|vite-temp)|{TEMPORARY_REPORT.format('[^/]*')})(/|\Z)"
)
_SETTINGS_ABOVE = re.compile(
    r"eslint|stylelint|prettier|phpcs\.xml|editorconfig|browserslist|^package\.json\Z"
)
_SHELL_STATE = ("_", "OLDPWD", "PWD", "SHLVL")
_CLOCK_TICK_NS = 2 * 10**9  # the coarsest of a file system: a second write within it may show in no date


class Inputs:
    """As they are when first asked for."""

    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self._root = root
        self._env = env
        self._digests: dict[str, str] = {}
        self._contents: dict[tuple[int, ...], str] = {}
        self._matched: dict[tuple[str, ...], set[str]] = {}

    def again(self) -> Inputs:
        """A new look, which reads only the files that may have been written since."""
        later = Inputs(self._root, self._env)
        later._contents = self._contents
        if self._matched and later._names == self._names:
            later._matched = self._matched
        return later

    def of_gate(self, gate: Gate, but: tuple[str, ...] = ()) -> str:
        """Every file counts, ignored ones too, but for those that the gate says it never reads."""
        unread = {os.path.normpath(gate.report or ""), *self.matching(gate.cache_ignore), *self.matching(but)}
        return digest([gate, self.of_files(name for name in self._names if name not in unread)])

    def of_files(self, names: Iterable[str]) -> str:
        lines = "\0".join(f"{name}\0{self._digest(name)}" for name in names)
        return hashlib.sha256(os.fsencode(self._machine + lines)).hexdigest()

    def matching(self, patterns: tuple[str, ...]) -> set[str]:
        if patterns not in self._matched:
            spec = GitIgnoreSpec.from_lines(patterns)
            self._matched[patterns] = set(filter(spec.match_file, self._names if patterns else ()))
        return self._matched[patterns]

    def own(self, paths: Iterable[str]) -> set[str]:
        """The names of those that lie in the checkout, and in no ignored folder such as `vendor`."""
        prefix = f"{self._root.resolve()}/"
        return {path.removeprefix(prefix) for path in paths}.intersection(self._names)

    def any_holds(self, names: Iterable[str], pattern: str) -> bool:
        search = re.compile(pattern.encode()).search
        for name in names:
            with suppress(OSError):
                if (path := self._root / name).is_file() and search(path.read_bytes()):
                    return True
        return False

    @cached_property
    def _names(self) -> list[str]:
        """An ignored folder is one name."""
        seen = fields(self._root, "ls-files", "--cached", "--others", "--exclude-standard")
        return sorted(name for name in {*seen, *ignored(self._root)} if not _SCRATCH.search(name))

    def _digest(self, name: str) -> str:
        if name not in self._digests:
            path = os.path.join(self._root, name)  # noqa: PTH118 (for speed)
            self._digests[name] = self._content(path) or digest(_walk(path, set()))
        return self._digests[name]

    def _content(self, path: str) -> str:
        with suppress(OSError):
            if stat.S_ISREG((status := os.stat(path)).st_mode):  # noqa: PTH116 (for speed)
                stamp = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
                if stamp in self._contents:
                    return self._contents[stamp]
                is_settled = time.time_ns() - status.st_ctime_ns > _CLOCK_TICK_NS
                content = f"{status.st_mode} {_sha256(path)}"
                if is_settled:
                    self._contents[stamp] = content
                return content
        return ""

    @cached_property
    def _machine(self) -> str:
        """The variables, installed programs and libraries, settings above the checkout, and Hydra itself."""
        programs = [self._root / folder for folder in self._env.get("PATH", "").split(os.pathsep)]
        libraries = [each for folder in programs for each in folder.parent.glob("lib/python*/site-packages")]
        installed = [entry for folder in (*programs, *libraries) for entry in _list(folder)]
        above = [entry for folder in self._root.resolve().parents for entry in _list(folder)]
        settings = [entry for entry in above if _SETTINGS_ABOVE.search(entry.name) and entry.is_file()]
        return digest(
            [
                sorted(item for item in self._env.items() if item[0] not in _SHELL_STATE),
                *(_stamp(entry.path) for entry in (*installed, *settings) if entry.name != "__pycache__"),
                *_walk(str(Path(__file__).parent), set()),
            ]
        )


def ignored(root: Path) -> list[str]:
    return fields(root, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory")


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(ascii(list(parts)).encode()).hexdigest()


def _sha256(path: str) -> str:
    """`hashlib.file_digest` clears a large buffer for each file, which takes longer than most files do."""
    total = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (for speed)
        while chunk := file.read(1 << 16):
            total.update(chunk)
    return total.hexdigest()


def _list(folder: Path | str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []


def _stamp(path: str) -> tuple[object, ...]:
    try:
        status = os.stat(path)  # noqa: PTH116 (for speed)
    except OSError:
        return (path,)
    return path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _walk(folder: str, seen: set[str]) -> Iterator[object]:
    """Installed packages are too many to read, and any write changes a file's ctime. Links are followed."""
    for entry in _list(folder):
        if entry.name.startswith((".", "_")) and _SCRATCH.search("/".join(entry.path.split("/")[-2:])):
            continue
        if not entry.is_dir():
            yield _stamp(entry.path)
        elif not entry.is_symlink():
            yield from _walk(entry.path, seen)
        else:
            yield entry.path, (target := os.path.realpath(entry.path))
            if target not in seen:
                seen.add(target)
                yield from _walk(target, seen)
