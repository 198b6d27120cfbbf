"""What a rule is made of."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal
from zlib import crc32

from msgspec import Struct
from tree_sitter import Node

from gates.rules.source import Source
from gates.syntax import line_of
lazy from gates.rules.change import Change
lazy from gates.rules.snapshot import Snapshot

Group = Literal["general", "traceability", "nextcloud", "accessibility", "team"]


class Hit(Struct, frozen=True, array_like=True, gc=False):
    path: str
    line: int
    message: str
    """Holds no line number, as it also tells this hit from others when lines move."""
    code: int = 0
    """A checksum of the line."""
    context: int = 0
    """A checksum of the lines around it, which tells equal lines apart."""
    detail: str = ""
    """Shown after the message. It may change without making the hit a new one."""


class Place(Struct, frozen=True, array_like=True, gc=False):
    """Something in a file that a rule may object to, once it has seen the other files."""

    name: str
    line: int


def hit(source: Source, at: Node | int, message: str) -> Hit:
    """`at` is a node or a line number."""
    line = at if isinstance(at, int) else line_of(at)

    def checksum(*numbers: int) -> int:
        return crc32(b"".join(b"".join(source.line(number)[:500].split()) for number in numbers))

    return Hit(source.path, line, message, checksum(line), checksum(line - 2, line - 1, line + 1, line + 2))


@dataclass(frozen=True, eq=False)
class Reader[T]:
    """Takes facts from one file. They are cached, so they may depend only on its path and its text."""

    name: str
    wants: Callable[[str], bool]
    read: Callable[[Source], Iterable[T]]
    fact: type[T]


@dataclass(frozen=True, kw_only=True)
class Rule:
    id: str
    group: Group
    summary: str
    advice: str
    check: Callable[[Snapshot], Iterable[Hit]] | None = None
    """Judges a tree. It runs on the base too, to find what is inherited."""
    compare: Callable[[Change], Iterable[Hit]] | None = None
    """Judges the change itself, and so needs a base."""
    reads: tuple[Reader[Any], ...] = ()
    adopted: Callable[[Snapshot], bool] | None = None
    """Whether a repository follows the convention that the rule holds it to."""
    weakens: bool = False
    """Its findings are weakened checks."""


def file_rule(
    id: str,
    group: Group,
    wants: Callable[[str], bool],
    *,
    summary: str,
    advice: str,
    adopted: Callable[[Snapshot], bool] | None = None,
) -> Callable[[Callable[[Source], Iterable[Hit]]], Rule]:
    """Makes a rule of a function that judges one file on its own."""

    def make(read: Callable[[Source], Iterable[Hit]]) -> Rule:
        reader = Reader(id, wants, read, Hit)

        def check(tree: Snapshot) -> Iterator[Hit]:
            for hits in tree.facts(reader).values():
                yield from hits

        return Rule(
            id=id, group=group, summary=summary, advice=advice, check=check, reads=(reader,), adopted=adopted
        )

    return make
