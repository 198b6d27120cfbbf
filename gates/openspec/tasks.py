"""Reads a tasks file, and tells whether an edit of it only moved ticks."""

import re
from collections import Counter
from dataclasses import dataclass, field

from gates.openspec.markdown import BULLET, SEPARATORS, Line, decode, scan, unbold
from gates.openspec.model import ChangeError, Task

# As in the official CLI, a box holds at most one character and is not the text of a link.
_BOX = re.compile(
    rf"(?P<lead>[\s>\ufeff\u200b]*+{BULLET}\s*+)\[(?:\s++\]|\s*+(?P<mark>[^\]\s]?+)\s*+\](?![(\[]))(?P<text>.*)"
)
_NUMBER = r"[0-9]{1,9}+(?:[.-][0-9]{1,9}+){0,5}(?-i:[a-z])?"
_END = rf"(?:\s*+[{SEPARATORS}]++(?!\S)|:|(?!\S))"
_TASK_LABEL = re.compile(rf"(?:(?:task|taak)[\s#-]*+|(?=T[0-9]))(T?{_NUMBER}){_END}", re.IGNORECASE)
_DOTTED_NUMBER = re.compile(rf"(?=[0-9]++[a-z]?\.[0-9])((?:[0-9]{{1,9}}[a-z]?\.)?{_NUMBER}){_END}")
# "404 page" and "UTF-8 names" start with no id, so these need punctuation or bold type to be one.
_CODE = rf"((?:[A-Z]{{1,9}}[.-]){{0,3}}{_NUMBER})"
_MARKED_CODE = re.compile(rf"{_CODE}[:.)](?!\S)")
_BOLD_CODE = re.compile(rf"\*\*{_CODE}\*\*{_END}")
_STATUS_DONE = re.compile(r"[\s*+-]*+status[\s*:]++(?:done|completed?)[\s*.]*+$", re.IGNORECASE)
_LIST_ITEM = re.compile(rf"{BULLET}\s++(\S.*)")


@dataclass
class _Found:
    line: Line
    label: str | None
    title: str
    ticks: list[bool] = field(default_factory=list)
    marked_done: bool = False


def read_tasks(data: bytes, path: str = "tasks.md") -> tuple[Task, ...]:
    """The tasks in file order. `path` names the file in errors."""
    lines = scan(path, decode(path, data), must_see=_TASK_LABEL)
    found = _headings_and_boxes(lines) or _plain_items(lines)
    return tuple(
        Task(
            id=task_id,
            title=task.title,
            done=all(task.ticks) if task.ticks else task.marked_done,
            line=task.line.number,
            tickable=bool(task.ticks),
        )
        for task, task_id in zip(found, _unique_ids(found), strict=True)
    )


def only_ticks_differ(before: bytes, after: bytes) -> bool:
    """Whether `after` is `before` with boxes ticked or cleared. Line endings, at the end too, may differ."""
    try:
        old, new = (decode("tasks.md", data).rstrip("\n").split("\n") for data in (before, after))
    except ChangeError:
        return before == after
    return len(old) == len(new) and all(map(_same_but_for_tick, old, new, strict=True))


def _same_but_for_tick(old: str, new: str) -> bool:
    if old == new:
        return True
    box = _BOX.match(old)
    return box is not None and any(new == f"{box['lead']}[{mark}]{box['text']}" for mark in " xX")


def _headings_and_boxes(lines: list[Line]) -> list[_Found]:
    found: list[_Found] = []
    enclosing: list[_Found] = []
    titles = [line for line in lines if line.level == 1]
    # "# Task 42: Search" alone above the boxes is the file's title.
    title = titles[0] if len(titles) == 1 and any(_BOX.match(line.text) for line in lines) else None
    for line in lines:
        if line.level and line is not title:
            enclosing = [task for task in enclosing if task.line.level < line.level]
            if _TASK_LABEL.match(unbold(line.title)):
                found.append(_labelled(line, line.title))
                enclosing.append(found[-1])
        elif box := _BOX.match(line.text):
            if not enclosing:
                found.append(_labelled(line, box["text"]))
            for task in enclosing or found[-1:]:
                task.ticks.append(box["mark"] in ("x", "X"))
        elif enclosing and not line.fence and _STATUS_DONE.match(line.text):
            enclosing[-1].marked_done = True
    return found


def _plain_items(lines: list[Line]) -> list[_Found]:
    """The tasks of a file with no boxes: its `N.M` headings, or else its unindented list items."""
    return [_labelled(line, line.title) for line in lines if _DOTTED_NUMBER.match(line.title)] or [
        _labelled(line, item[1]) for line in lines if not line.fence and (item := _LIST_ITEM.match(line.text))
    ]


def _labelled(line: Line, text: str) -> _Found:
    plain = unbold(text)
    label = (
        _BOLD_CODE.match(text.strip())
        or _TASK_LABEL.match(plain)
        or _DOTTED_NUMBER.match(plain)
        or _MARKED_CODE.match(plain)
    )
    if not label:
        return _Found(line, None, plain)
    return _Found(line, label[1], unbold(label.string[label.end() :]) or plain)


def _unique_ids(found: list[_Found]) -> list[str]:
    """A task's own label, else its position. Labels go first, and none holds the `_` that marks a repeat."""
    uses: Counter[str] = Counter()
    ids = [""] * len(found)
    for index, task in sorted(enumerate(found), key=lambda entry: entry[1].label is None):
        wanted = task.label or str(index + 1)
        uses[wanted.lower()] += 1
        count = uses[wanted.lower()]
        ids[index] = wanted if count == 1 else f"{wanted}_{count}"
    return ids
