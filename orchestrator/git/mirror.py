"""A bare copy of some of a repository's branches. It is a cache: deleting it loses nothing."""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from orchestrator.forge.base import ForgeError, Remote, Unavailable
from orchestrator.git.author import Author
from orchestrator.git.command import GitError, failure, git, text
from orchestrator.git.reader import Reader

MAX_FILES = 50
"""Of packs or of refs. git opens each of them, at nearly every command."""
KEPT_REFS = 10


class PushRefused(ForgeError):
    """The forge's own rules, such as a hook or branch protection, said no."""


class BranchMoved(Unavailable):
    """Someone pushed first. Looking again settles it."""


class Conflict(Exception):
    def __init__(self, paths: Sequence[str]) -> None:
        super().__init__("\n".join(paths))


@dataclass(frozen=True)
class FileChange:
    raw_path: bytes
    old_mode: str
    new_mode: str
    old: str
    new: str

    @property
    def path(self) -> str:
        return text(self.raw_path)


@dataclass(frozen=True)
class Snapshot:
    """A commit."""

    sha: str
    tree: str
    parents: tuple[str, ...]
    time: int
    message: str


class Mirror(Reader):
    def __init__(
        self, root: Path, name: str, remote: Callable[[], Remote], author: Author | None = None
    ) -> None:
        super().__init__(root / f"{hashlib.sha256(name.encode()).hexdigest()[:24]}.git")
        self._remote = remote
        self._author = author or Author()
        self.objects = self._folder / "objects"

    def read(self, *arguments: str, stdin: bytes = b"") -> str:
        return text(git(self._folder, *arguments, stdin=stdin).stdout)

    def fetch(self, *refs: str) -> list[str | None]:
        """Where each ref is on the forge now; None if it is not there."""
        # A pattern may match nothing, where a plain name that is missing would fail the whole fetch.
        specs = [f"+{ref}*:{ref}*" for ref in refs]
        with self._locked():
            options = ("--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            git(self._folder, "fetch", *options, "--update-shallow", "origin", *specs, remote=self._remote())
            return [self.tip(ref) for ref in refs]

    def push(self, commit: str, branch: str, *, expected: str | None) -> None:
        """Moves the branch only if it is still at `expected`, which is None for a new branch."""
        ref = f"refs/heads/{branch}"
        arguments = ("--porcelain", f"--force-with-lease={ref}:{expected or ''}", "origin", f"{commit}:{ref}")
        done = git(self._folder, "push", *arguments, remote=self._remote(), accept=(0, 1))
        report = text(done.stdout)
        if "[rejected]" in report or re.search(r"cannot lock ref|failed to update ref", report):
            raise BranchMoved(f"{branch} moved during the push.")
        if "[remote rejected]" in report:
            said = [
                line.removeprefix("remote:").strip()
                for line in text(done.stderr).splitlines()
                if "remote:" in line
            ]
            raise PushRefused(
                "\n".join([*said, *re.findall(r"\[remote rejected\] \((.*)\)", report)]).strip()[-4000:]
            )
        if done.returncode:
            raise failure("push", done.stderr, remote=True)

    def unbundle(self, bundle: IO[bytes], head: str) -> None:
        """Takes in a sandbox's objects, which git checks as strictly as it can."""
        for line in iter(lambda: bundle.readline(4096), b"\n"):
            if not line:
                raise GitError("The bundle is cut short.")
        git(self._folder, "index-pack", "--stdin", "--fix-thin", "--strict", stdin=bundle.read())
        if not self.has(head):
            raise GitError("The bundle does not hold the commit that it names.")

    def contains(self, commit: str, ancestor: str) -> bool:
        if commit == ancestor:
            return True
        return not git(
            self._folder, "merge-base", "--is-ancestor", ancestor, commit, accept=(0, 1, 128)
        ).returncode

    def merge_base(self, one: str, other: str) -> str | None:
        return text(git(self._folder, "merge-base", one, other, accept=(0, 1)).stdout).strip() or None

    def history(self, *revisions: str, limit: int) -> list[Snapshot]:
        """The newest commits along first parents, oldest first."""
        listed = self.read(
            "log",
            "-z",
            "--first-parent",
            "--reverse",
            f"-{limit}",
            "--format=%H%n%T%n%P%n%ct%n%B",
            *revisions,
            "--",
        )
        commits = []
        for record in listed.split("\0")[:-1]:
            sha, tree, parents, made, message = record.split("\n", 4)
            commits.append(Snapshot(sha, tree, tuple(parents.split()), int(made or 0), message))
        return commits

    def snapshot(self, commit: str) -> Snapshot:
        return self.history(commit, limit=1)[0]

    def store(self, content: bytes) -> str:
        return self.read("hash-object", "-w", "--no-filters", "--stdin", stdin=content).strip()

    def changes(self, old: str, new: str) -> list[FileChange]:
        if old == new:
            return []
        fields = git(self._folder, "diff-tree", "-r", "-z", "--no-renames", old, new).stdout.split(b"\0")
        return [
            FileChange(path, *text(details).lstrip(":").split()[:4])
            for details, path in zip(fields[0:-1:2], fields[1::2], strict=True)
        ]

    def tree_with(self, commit: str, changes: Sequence[FileChange]) -> str:
        listed = b"".join(
            f"{item.new_mode} {item.new}\t".encode() + item.raw_path + b"\0" for item in changes
        )
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            git(self._folder, "read-tree", commit, env=index)
            git(self._folder, "update-index", "-z", "--index-info", stdin=listed, env=index)
            return text(git(self._folder, "write-tree", env=index).stdout).strip()

    def commit(self, tree: str, parents: Sequence[str], message: str, time: int) -> str:
        """The same arguments give the same commit, so work repeated after a crash finds its own push."""
        content = self._author.commit_object(tree, list(parents), message, time)
        return self.read("hash-object", "-w", "-t", "commit", "--stdin", stdin=content).strip()

    def merge(self, ours: str, theirs: str, message: str) -> str:
        if self.contains(ours, theirs):
            return ours
        if self.contains(theirs, ours):
            return theirs
        if self.merge_base(ours, theirs) is None:
            raise Conflict(["The two have no commit in common."])
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        done = git(self._folder, "merge-tree", *options, ours, theirs, accept=(0, 1))
        tree, *conflicts = text(done.stdout).rstrip("\0").split("\0")
        if done.returncode:
            raise Conflict(conflicts)
        return self.commit(
            tree, (ours, theirs), message, max(self.snapshot(ours).time, self.snapshot(theirs).time)
        )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        with self._folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self._folder.exists():
                new = self._folder.with_suffix(".new")
                shutil.rmtree(new, ignore_errors=True)
                git(new, "init", "--quiet", "--bare", "--template=")
                new.rename(self._folder)
            refs = [Path(top, name) for top, _, names in os.walk(self._folder / "refs") for name in names]
            # Only the holder of this lock takes those, and a killed one leaves them behind.
            for stale in (*self._folder.glob("*.lock"), *(ref for ref in refs if ref.suffix == ".lock")):
                stale.unlink()
            if max(len(refs), len(list(self.objects.glob("pack/*.pack")))) > MAX_FILES:
                self._tidy()
            self._repository = None  # the folder, or its packs, may be new
            yield

    def _tidy(self) -> None:
        """No object is dropped, whether a ref leads to it or not. Refs only tell the forge what is here."""
        orders = git(
            self._folder, "for-each-ref", "--sort=-committerdate", "--format=delete %(refname)"
        ).stdout
        git(self._folder, "update-ref", "--stdin", stdin=b"".join(orders.splitlines(True)[KEPT_REFS:]))
        self.read("repack", "--geometric=2", "-d", "-n", "--quiet", "--no-write-bitmap-index")


def prune_mirrors(root: Path, *, unused_since: float, keep: Collection[Mirror]) -> None:
    """Deletes the mirrors that have long been idle. The next fetch makes them anew."""
    for folder in set(root.glob("*.git")) - {mirror.objects.parent for mirror in keep}:
        with folder.with_suffix(".lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            used = os.fstat(lock.fileno()).st_mtime  # Each fetch truncates the lock.
            if used < unused_since:
                shutil.rmtree(folder.with_suffix(".new"), ignore_errors=True)
                shutil.rmtree(folder.rename(folder.with_suffix(".new")))
