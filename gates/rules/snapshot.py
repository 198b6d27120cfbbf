"""The files of a commit or of the checkout, and the facts that readers take from them."""

import hashlib
import os
import stat
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from gates.rules.cache import Cache, Entry
from gates.rules.git import Objects, fields
from gates.rules.model import Reader
from gates.rules.paths import any_file
from gates.rules.source import Source, as_text

MAX_FILE_BYTES = 16 << 20
_KEPT_FILES = 500
_TOO_LARGE = "too large"


class CannotCheck(Exception):
    """A rule has no verdict. The message says why."""


class Library:
    """Reads each version of a file once, for all readers and all snapshots."""

    def __init__(self, root: Path, readers: Sequence[Reader[Any]], cache: Path | None = None) -> None:
        self.root = root
        self.readers = readers
        self.objects = Objects(root)
        self.cache = Cache(cache, root, [reader.name for reader in readers])
        self.changed: set[str] = set()
        """Paths that rules will come back to. Their trees are kept, so that they are parsed once."""
        self.kept: dict[tuple[str, str], Source] = {}
        self.decoded: dict[tuple[str, str, str], list[Any]] = {}

    def __enter__(self) -> Library:
        return self

    def __exit__(self, *_: object) -> None:
        self.objects.close()
        self.cache.save()

    def commit(self, name: str) -> Snapshot:
        blobs, too_large = {}, []
        for record in fields(self.root, "ls-tree", "-rl", "--end-of-options", f"{name}^{{commit}}"):
            if record.startswith("100"):  # neither a link nor a submodule
                details, _, path = record.partition("\t")
                _, _, blobs[path], size = details.split()
                if size.isdecimal() and int(size) > MAX_FILE_BYTES:
                    too_large.append(path)

        def load(path: str) -> bytes | None:
            return None if path in too_large else self.objects.read(blobs[path])

        return Snapshot(self, blobs, load, too_large)

    def checkout(self, wants: Callable[[str], bool] = any_file) -> Snapshot:
        """Tracked files and new ones that are not ignored. Their bytes count, never the index or a date."""
        prefix = f"{self.root}/"

        def read(path: str) -> bytes | None:
            with open(prefix + path, "rb", buffering=0) as file:  # noqa: PTH123
                return None if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES else file.readall()

        def load(path: str) -> bytes | None:
            data = read(path)
            if _blob_id(data) != blobs[path]:  # its facts would be cached under other content
                raise CannotCheck(f"{path} changed while it was being checked")
            return data

        blobs = {}
        for path in sorted(set(fields(self.root, "ls-files", "--cached", "--others", "--exclude-standard"))):
            try:
                if wants(path) and stat.S_ISREG(os.lstat(prefix + path).st_mode):
                    blobs[path] = _blob_id(read(path))
            except FileNotFoundError, NotADirectoryError:
                continue  # deleted, and not yet committed
        return Snapshot(self, blobs, load, [path for path, blob in blobs.items() if blob == _TOO_LARGE])

    def entry(self, tree: Snapshot, path: str) -> tuple[Entry, dict[str, str]]:
        """The file's facts and the crashes, both by reader."""
        blob = tree.blobs[path]
        if (entry := self.cache.get(path, blob)) is not None:
            return entry, {}
        entry, crashes = {}, {}
        source = tree.source(path)
        for reader in self.readers:
            if source.data and reader.wants(path):
                try:
                    if facts := list(reader.read(source)):
                        entry[reader.name] = msgspec.Raw(msgspec.msgpack.encode(facts))
                except Exception as problem:
                    crashes[reader.name] = f"crashed on {source.path}: {problem!r}"
        if not crashes:
            self.cache.put(path, blob, entry)
        return entry, crashes


class Snapshot:
    def __init__(
        self,
        library: Library,
        blobs: dict[str, str],
        load: Callable[[str], bytes | None],
        too_large: Collection[str],
    ) -> None:
        self.library = library
        self.blobs = blobs
        """Git's id of each file's content, by path."""
        self.too_large = too_large
        """Files that read as empty."""
        self._load = load
        self.base: Snapshot | None = None
        self._facts: dict[str, dict[str, list[Any]]] = {}
        self._derived: dict[object, Any] = {}

    def __contains__(self, path: str) -> bool:
        return path in self.blobs

    def split(self, starts: tuple[str, ...]) -> tuple[Snapshot, Snapshot]:
        """The files whose paths do not start like that, and those whose paths do."""

        def part(inside: bool) -> Snapshot:
            blobs = {path: blob for path, blob in self.blobs.items() if path.startswith(starts) == inside}
            return Snapshot(
                self.library, blobs, self._load, [path for path in self.too_large if path in blobs]
            )

        return part(False), part(True)

    def source(self, path: str) -> Source:
        """Empty if the file is absent, binary or too large."""
        if path not in self.blobs:
            return Source(printable(path), b"")
        kept, key = self.library.kept, (path, self.blobs[path])
        source = kept.get(key) or Source(printable(path), as_text(self._load(path) or b""))
        if path in self.library.changed and len(kept) < _KEPT_FILES:
            kept[key] = source
        return source

    def read[T](self, reader: Reader[T], path: str) -> list[T]:
        """Facts that are needed of few files, and so are taken only when asked for."""
        if path not in self.blobs:
            return []
        cache, name, blob = self.library.cache, f"{path}\0{reader.name}", self.blobs[path]
        entry = cache.get(name, blob)
        if entry is None:
            source = self.source(path)
            facts = list(reader.read(source)) if source.data and reader.wants(path) else []
            entry = {reader.name: msgspec.Raw(msgspec.msgpack.encode(facts))}
            cache.put(name, blob, entry)
        return self._decode(reader, path, entry[reader.name])

    def text(self, path: str) -> str:
        return self.source(path).text

    def has_folder(self, folder: str) -> bool:
        return any(path.startswith(f"{folder}/") for path in self.blobs)

    def facts[T](self, reader: Reader[T]) -> dict[str, list[T]]:
        """By path, for the files in which the reader found any."""
        if reader.name not in self._facts:
            self._facts[reader.name] = {path: self.facts_of(reader, path) for path in self._raw(reader)}
        return self._facts[reader.name]

    def facts_of[T](self, reader: Reader[T], path: str) -> list[T]:
        raw = self._raw(reader).get(path)
        return [] if raw is None else self._decode(reader, path, raw)

    def _decode[T](self, reader: Reader[T], path: str, raw: msgspec.Raw) -> list[T]:
        decoded, key = self.library.decoded, (reader.name, path, self.blobs[path])
        if key not in decoded:
            decoded[key] = msgspec.msgpack.decode(raw, type=list[reader.fact])  # type: ignore[name-defined]
        return decoded[key]

    def derived[T](self, make: Callable[[Snapshot], T]) -> T:
        """What `make` gives for this tree, worked out once for all the rules that ask."""
        if make not in self._derived:
            self._derived[make] = make(self)
        result: T = self._derived[make]
        return result

    def _raw(self, reader: Reader[Any]) -> dict[str, msgspec.Raw]:
        found, crashes = self._index
        if reader.name in crashes:
            raise CannotCheck(crashes[reader.name])
        return found[reader.name]

    @cached_property
    def _index(self) -> tuple[dict[str, dict[str, msgspec.Raw]], dict[str, str]]:
        found: dict[str, dict[str, msgspec.Raw]] = {reader.name: {} for reader in self.library.readers}
        crashes: dict[str, str] = {}
        for path in self.blobs:
            entry, crashed = self.library.entry(self, path)
            crashes |= crashed
            for name, raw in entry.items():
                found[name][path] = raw
        return found, crashes


def printable(path: str) -> str:
    return path.encode(errors="replace").decode()


def _blob_id(data: bytes | None) -> str:
    if data is None:
        return _TOO_LARGE
    digest = hashlib.sha1(b"blob %d\0" % len(data))
    digest.update(data)
    return digest.hexdigest()
