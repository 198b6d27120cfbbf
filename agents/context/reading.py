"""A symbol, a range of lines or an outline of one file."""

import re
from typing import NamedTuple
lazy from difflib import get_close_matches

from agents.context.files import CannotLook, lines_of, load, numbered
from agents.context.symbols import Source, has_symbols


class Part(NamedTuple):
    name: str
    kind: str
    start: int
    end: int


class Reading(NamedTuple):
    """What was found, as data and as it is printed."""

    parts: list[Part]
    shown: list[str]
    lines: list[str]
    note: str = ""


def read_symbol(path: str, query: str, *, comments: bool = False) -> Reading:
    source, lines = _parsed(path)
    parts = [
        Part(each.name, each.kind, each.start, each.end) for each in source.find(query, comments=comments)
    ]
    if not parts:
        names = {each.parts[-1].lower(): each.name for each in source.symbols()}
        close = [names[each] for each in get_close_matches(re.split(r"[.:>]", query.lower())[-1], names)]
        hint = f"Closest: {', '.join(close)}." if close else "--outline lists what it does."
        unread = " The file has syntax errors." if source.errors_within(1, len(lines)) else ""
        return Reading([], [], lines, f"{path} does not define {query!r}. {hint}{unread}")
    shown, reached = [], 0
    for part in parts:
        shown.append(f"{path}:{part.start}-{part.end} {part.kind} {part.name}")
        shown += numbered(lines, max(part.start, reached + 1), part.end)
        reached = max(reached, part.end)
    doubtful = any(source.errors_within(part.start, part.end) for part in parts)
    return Reading(parts, shown, lines, "There is a syntax error here: the bounds may be wrong." * doubtful)


def read_lines(path: str, span: str) -> Reading:
    match = re.fullmatch(r"([0-9]{1,9})(?:([-:,])([0-9]{0,9}))?", span.replace(" ", ""))
    if not match or not 0 < int(match[1]) <= int(match[3] or match[1]):
        raise CannotLook(f"Expected lines such as 20-50, 20- or 20, not {span!r}.")
    lines = lines_of(load(path))
    start = int(match[1])
    if start > len(lines):
        return Reading([], [], lines, f"{path} has only {len(lines)} lines.")
    end = min(int(match[3] or len(lines)), len(lines)) if match[2] else start
    return Reading([Part("", "lines", start, end)], numbered(lines, start, end), lines)


def read_outline(path: str) -> Reading:
    source, lines = _parsed(path)
    symbols = [each for each in source.symbols() if not each.local]
    shown = [
        f"{'  ' * each.depth}{each.start}-{each.end} {each.kind} {'.'.join(each.parts[each.depth :])}"
        for each in symbols
    ]
    parts = [Part(each.name, each.kind, each.start, each.end) for each in symbols]
    if source.errors_within(1, len(lines)):
        return Reading(parts, shown, lines, "The file has syntax errors: the outline may be incomplete.")
    return Reading(parts, shown, lines, "" if parts else f"{path} defines nothing.")


def _parsed(path: str) -> tuple[Source, list[str]]:
    data = load(path)
    if not has_symbols(path):
        raise CannotLook(
            "Symbols are read in PHP, Python, JavaScript, TypeScript, Vue, Go and Rust. "
            f"For {path!r}, use --lines."
        )
    return Source(path, data), lines_of(data)
