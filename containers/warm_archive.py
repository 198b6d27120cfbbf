"""What an archive of a finished `setup` may hold. It is a plain GNU tar, so it is no larger unpacked."""

import os
import posixpath
import re
from typing import IO
lazy import tarfile  # only the gateway reads an archive

from containers.environment import HOME
from containers.protocol import WORKSPACE

HOME_FOLDERS = ("venv", ".cache", ".local", ".npm/_cacache", ".composer/cache")
DEPENDENCY_FOLDERS = ("node_modules", "vendor", ".venv", "venv")
"""Wherever they are in the workspace."""
MOST_ENTRIES = 1_000_000
NAME_BYTES = 4096

_PLACE = re.compile(
    rf"(?:{HOME}/(?:{'|'.join(map(re.escape, HOME_FOLDERS))})"
    rf"|{WORKSPACE}(?:/(?!\.git/)[^/]+)*?/(?:{'|'.join(map(re.escape, DEPENDENCY_FOLDERS))}))(?:/|\Z)"
)
_LINKABLE = (f"{HOME}/", f"{WORKSPACE}/", "/usr/")
_INTERPRETER = re.compile(r".*/bin/python[\d.]*")
"""An environment's link to Python, which need not be under /usr."""


class BadArchive(Exception):
    pass


def link_stays_inside(path: str, target: str) -> bool:
    """`path` is absolute. A `..` after a name is refused, since that name may be a link too."""
    climbs_late = ".." in re.sub(r"\A(\.\.?(/|\Z))*", "", target).split("/")
    end = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
    to_python = all(map(_INTERPRETER.fullmatch, (path, end)))
    return not climbs_late and (to_python or f"{end}/".startswith(_LINKABLE))


def check_archive(file: IO[bytes]) -> None:
    """Reads the headers alone, and stops at the first that is wrong."""
    length = file.seek(0, os.SEEK_END)
    file.seek(0)
    kinds: dict[str, bytes] = {}
    while entry := _next_entry(file):
        path = f"/{entry.name.removesuffix('/')}"
        if posixpath.normpath(path) != path or not _PLACE.match(path):
            raise BadArchive(f"{path[:200]!r} is outside the folders that are cached.")
        parent = posixpath.dirname(path)
        # Every folder is listed before its files, so nothing can be written through a link.
        if path in kinds or (_PLACE.match(parent) and kinds.get(parent) != tarfile.DIRTYPE):
            raise BadArchive(f"{path[:200]!r} is there twice, or is not in a folder of the archive.")
        if (entry.issym() and not link_stays_inside(path, entry.linkname)) or (
            entry.islnk() and kinds.get(f"/{entry.linkname}") != tarfile.REGTYPE
        ):
            raise BadArchive(f"The link {path[:200]!r} leads outside.")
        if entry.type != tarfile.REGTYPE and (
            entry.size or not (entry.isdir() or entry.issym() or entry.islnk())
        ):
            raise BadArchive(f"{path[:200]!r} is not a plain file, a folder or a link.")
        if not 0 <= entry.size <= length - file.tell():
            raise BadArchive(f"{path[:200]!r} is larger than the archive.")
        file.seek(_padded(entry.size), os.SEEK_CUR)
        kinds[path] = entry.type
        if len(kinds) > MOST_ENTRIES:
            raise BadArchive(f"It has more than {MOST_ENTRIES:,} entries.")
    if length - file.tell() > 2 * tarfile.RECORDSIZE or any(file.read()):
        raise BadArchive("It goes on after its end.")


def _next_entry(file: IO[bytes]) -> tarfile.TarInfo | None:
    """Not through `TarFile`, which reads a long name of any size into memory."""
    names: dict[bytes, str] = {}
    while (block := file.read(tarfile.BLOCKSIZE)) != bytes(tarfile.BLOCKSIZE):
        try:
            entry = tarfile.TarInfo.frombuf(block, "utf-8", "surrogateescape")
        except tarfile.HeaderError:
            raise BadArchive("It is not a whole, uncompressed tar archive.") from None
        if entry.type not in (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK):
            entry.name = names.get(tarfile.GNUTYPE_LONGNAME, entry.name)
            entry.linkname = names.get(tarfile.GNUTYPE_LONGLINK, entry.linkname)
            return entry
        if entry.type in names or not 0 < entry.size <= NAME_BYTES:
            raise BadArchive(f"A name is longer than {NAME_BYTES} bytes.")
        names[entry.type] = os.fsdecode(file.read(_padded(entry.size)).partition(b"\0")[0])
    return None


def _padded(size: int) -> int:
    return size + -size % tarfile.BLOCKSIZE
