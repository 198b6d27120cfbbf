"""Reads a repository's objects in this process. Starting git would cost far more than the reading."""

import posixpath
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.git.command import GitError, text
from orchestrator.git.libgit2 import ObjectType, RepositoryOpenFlag, pygit2

ABSENT = "000000"
LINK = "120000"
SUBMODULE = "160000"
MAX_TREE_ENTRIES = 2_000_000
"""A few small trees that name each other many times can hold billions."""


@dataclass(frozen=True)
class Entry:
    """A file in a tree."""

    path: str
    mode: str
    sha: str
    size: int


class Reader:
    """A commit is named by its id."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._repository: pygit2.Repository | None = None

    def has(self, commit: str) -> bool:
        with suppress(GitError), self._opened() as repository:
            return repository.odb.read_header(commit)[0] == ObjectType.COMMIT
        return False

    def tip(self, ref: str) -> str | None:
        with self._opened() as repository:
            found = repository.references.get(ref) if pygit2.reference_is_valid_name(ref) else None
            return str(found.target) if found else None

    def walk(self, commit: str, path: str = ".") -> Iterator[tuple[bytes, str, str]]:
        """The path, mode and id of the file at `path`, or of each one below it, in git's order."""
        with self._opened() as repository:
            top = _at(repository, commit, path)
            if top is None:
                return
            waiting, seen = [(posixpath.normpath(path).encode(), top)], 0
            while waiting:
                name, item = waiting.pop()
                if not isinstance(item, pygit2.Tree):
                    yield name, f"{item.filemode:o}", str(item.id)
                    continue
                if (seen := seen + len(item)) > MAX_TREE_ENTRIES:
                    raise GitError(f"The commit holds more than {MAX_TREE_ENTRIES:,} files and folders.")
                prefix = b"" if name == b"." else name + b"/"
                waiting += reversed([(prefix + (child.raw_name or b""), child) for child in item])

    def entries(self, commit: str, path: str) -> list[Entry]:
        """The file at this path, or all those below it."""
        with self._opened() as repository:
            return [_entry(repository, text(name), mode, sha) for name, mode, sha in self.walk(commit, path)]

    def entry(self, commit: str, path: str) -> Entry | None:
        """None for a folder too."""
        with self._opened() as repository:
            item = _at(repository, commit, path)
            if item is None or isinstance(item, pygit2.Tree):
                return None
            return _entry(repository, path, f"{item.filemode:o}", str(item.id))

    def folders(self, commit: str, path: str) -> list[str]:
        with self._opened() as repository:
            top = _at(repository, commit, path)
            children = top if isinstance(top, pygit2.Tree) else ()
            return [text(child.raw_name or b"") for child in children if isinstance(child, pygit2.Tree)]

    def sizes(self, blobs: Sequence[str]) -> list[int]:
        with self._opened() as repository:
            return [repository.odb.read_header(blob)[1] for blob in blobs]

    def contents(self, blobs: Sequence[str]) -> list[bytes]:
        with self._opened() as repository:
            return [repository.odb.read(blob)[1] for blob in blobs]

    @contextmanager
    def _opened(self) -> Iterator[pygit2.Repository]:
        """Once for each reader. libgit2 looks for new packs when it lacks an object."""
        try:
            if self._repository is None:
                flags = RepositoryOpenFlag.NO_SEARCH | RepositoryOpenFlag.BARE
                self._repository = pygit2.Repository(self._folder, flags)
                # It is part of a cycle, and would keep its packs open until a full collection.
                weakref.finalize(self, self._repository.free)
            yield self._repository
        except (pygit2.GitError, KeyError, ValueError) as problem:
            raise GitError(f"git cannot read the repository: {problem}") from None


def _at(repository: pygit2.Repository, commit: str, path: str) -> pygit2.Object | None:
    # libgit2 would refuse a commit with a malformed author, which git and the forges take.
    is_commit = repository.odb.read_header(commit)[0] == ObjectType.COMMIT
    tree = repository.odb.read(commit)[1].split(maxsplit=2)[1].decode() if is_commit else commit
    root, path = repository[tree].peel(pygit2.Tree), posixpath.normpath(path)
    try:
        return root if path == "." else root[path]
    except KeyError:
        return None


def _entry(repository: pygit2.Repository, path: str, mode: str, sha: str) -> Entry:
    return Entry(path, mode, sha, 0 if mode == SUBMODULE else repository.odb.read_header(sha)[1])
