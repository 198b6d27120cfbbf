"""A spec in openspec/specs: how a new one starts, and whether the official CLI accepts one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gates.openspec import blocks
from gates.openspec.blocks import FENCED, HEADING, SECTION, Text
from gates.openspec.problems import Problem, error

_COMMENT = re.compile(r"<!--.*?(?:--!?>|\Z)", re.DOTALL)
_PURPOSE = re.compile(r"##\s++Purpose\s*+$", re.IGNORECASE)
_DELTA_HEADING = re.compile(r"##\s++(?:ADDED|MODIFIED|REMOVED|RENAMED)\s++Requirements\s*+$", re.IGNORECASE)


@dataclass
class _Section:
    line: int
    level: int
    title: str
    filled: bool = False
    children: list[_Section] = field(default_factory=list)


def spec_path(capability: str) -> str:
    return f"openspec/specs/{capability}/spec.md"


def skeleton(capability: str, change: str, delta: str) -> str:
    """A spec with no requirements yet. It takes the delta's Purpose, unless that would break it."""
    purpose = _purpose(delta)
    start = f"# {capability} Specification\n\n## Purpose\n"
    carried = f"{start}{purpose}\n\n## Requirements\n"
    if purpose and "<!--" not in carried and not misplaced("", carried):
        sections = _sections(blocks.split(carried))
        if _find(sections, "requirements") and (found := _find(sections, "purpose")) and found.filled:
            return carried
    placeholder = f"TBD - created by archiving change {change}. Update Purpose after archive."
    return f"{start}{placeholder}\n\n## Requirements\n"


def misplaced(path: str, content: str) -> list[Problem]:
    """The headings that keep the official CLI from merging into this spec."""
    text, found = blocks.split(content), []
    span, seen = blocks.requirements_span(text) or range(0), set()
    for index, line in enumerate(text.visible):
        if not line.startswith("##"):
            continue
        if _DELTA_HEADING.match(line):
            found.append(
                error(path, index + 1, "a delta heading stands in a main spec", "write '## Requirements'")
            )
        elif line[3:4].isspace() and (heading := blocks.REQUIREMENT.match(line)):
            name = blocks.clean_name(heading[1])
            if index not in span:
                found.append(
                    error(path, index + 1, f"'{name}' is outside '## Requirements'", "move it there")
                )
            elif name in seen:
                found.append(error(path, index + 1, f"'{name}' is stated twice", "keep one, or rename one"))
            seen.add(name)
    return found


def official_faults(path: str, content: str) -> Iterator[Problem]:
    """Why the official CLI calls this spec invalid."""
    yield from misplaced(path, content)
    sections = _sections(blocks.split(content))
    purpose, requirements = _find(sections, "purpose"), _find(sections, "requirements")
    if not purpose or not purpose.filled:
        yield error(path, 1, "the spec has no Purpose", "add '## Purpose' and a sentence")
    if not requirements or not requirements.children:
        yield error(path, 1, "the spec has nothing under '## Requirements'", "put its requirements there")
        return
    for child in requirements.children:
        if not any(scenario.filled for scenario in child.children):
            yield error(path, child.line, f"'{child.title}' has no scenario", "add '#### Scenario: <name>'")
    for block in blocks.read_layout(path, content).blocks:
        if not blocks.statement(block):
            yield error(
                path, block.line, f"'{block.name}' has no text", "say what SHALL hold, under the heading"
            )


def holds_only_purpose(content: str) -> bool:
    """Whether nothing but a title and a Purpose would go with this spec, which has no requirements."""
    in_purpose = titled = False
    for line in blocks.split(content).visible:
        if SECTION.match(line.lstrip()):
            in_purpose = bool(_PURPOSE.match(line.lstrip()))
            if not in_purpose and not blocks.REQUIREMENTS.match(line):
                return False
        elif line.lstrip().startswith("# "):
            if titled or in_purpose:
                return False
            titled = True
        elif line.strip() and not in_purpose:
            return False
    return True


def _purpose(delta: str) -> str:
    text = blocks.unix(delta)
    uncommented = _COMMENT.sub(lambda comment: re.sub(r"[^\n]", " ", comment[0]), text)
    visible = blocks.hide_fences(uncommented.split("\n"))
    start = next((i + 1 for i, line in enumerate(visible) if _PURPOSE.match(line)), len(visible))
    end = next((i for i in range(start, len(visible)) if SECTION.match(visible[i])), len(visible))
    if not any(line.strip() and line != FENCED for line in visible[start:end]):
        return ""
    return "\n".join(text.split("\n")[start:end]).strip()


def _sections(text: Text) -> list[_Section]:
    sections: list[_Section] = []
    enclosing: list[_Section] = []
    for number, line in enumerate(text.visible, 1):
        heading = HEADING.match(line)
        while heading and enclosing and enclosing[-1].level >= len(heading[1]):
            enclosing.pop()
        if enclosing and line.strip():
            enclosing[-1].filled = True
        if heading and line[heading.end() :]:
            sections.append(_Section(number, len(heading[1]), line[heading.end() :].strip()))
            if enclosing:
                enclosing[-1].children.append(sections[-1])
            enclosing.append(sections[-1])
    return sections


def _find(sections: list[_Section], title: str) -> _Section | None:
    return next((section for section in sections if section.title.lower() == title), None)
