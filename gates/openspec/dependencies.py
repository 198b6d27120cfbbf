"""Reads `depends_on` from hydra.json and from a proposal's front matter."""

import json
import re

lazy import yaml  # Slow to import, and few proposals need it.

from gates.openspec.markdown import scan
from gates.openspec.model import ChangeError

MAX_FRONT_MATTER_CHARS = 32_000

_FRONT_MATTER = re.compile(r"\s*+^---[ \t]*+(\n.*?)^(?:---|\.\.\.)[ \t]*+$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""["']?depends[_-]on["']?\s*+:\s*+(#[0-9])?""", re.IGNORECASE)
_ISSUE_URL = re.compile(r"https?://\S+/([\w.-]++/[\w.-]++)/(?:issues|pulls?)/([0-9]++)/?")
_HOW = "depends_on must list change names or issues; write an issue in quotes, as '#12'"


def front_matter_lines(text: str) -> int:
    """How many lines the front matter takes, with its rules; 0 if there is none."""
    match = _FRONT_MATTER.match(text)
    return match[0].count("\n") + 1 if match else 0


def from_json(path: str, text: str) -> list[str]:
    try:
        settings = json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        raise ChangeError.at(path, error.lineno, f"not valid JSON: {error.msg}") from None
    except RecursionError:
        raise ChangeError(f"{path}: nested too deeply") from None
    return _references(path, settings)


def from_proposal(path: str, text: str) -> list[str]:
    """Front matter is parsed only if it has the key, so a slip in one that Hydra never uses stops nothing."""
    keys = [
        (line.number, key) for line in scan(path, text) if not line.fence and (key := _KEY.match(line.text))
    ]
    if not keys:
        return []
    line, key = keys[0]
    match = _FRONT_MATTER.match(text)
    if not match or line > front_matter_lines(text):
        raise ChangeError.at(path, line, "depends_on must stand between two '---' lines that start the file")
    if key[1]:  # YAML would read the issue as a comment.
        raise ChangeError.at(path, line, _HOW)
    if len(keys) > 1 and keys[1][0] < front_matter_lines(text):
        raise ChangeError.at(path, keys[1][0], "depends_on is given twice")
    first_line = text.count("\n", 0, match.start(1)) + 1
    return _references(f"{path}:{line}", _parse_yaml(path, first_line, match[1]))


def _parse_yaml(path: str, first_line: int, text: str) -> object:
    if len(text) > MAX_FRONT_MATTER_CHARS:
        raise ChangeError.at(path, first_line, f"front matter is over {MAX_FRONT_MATTER_CHARS} characters")
    try:
        # BaseLoader builds only strings, lists and dicts, so a name such as 2026-05-01 stays a name.
        return yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        line = first_line + (mark.line if mark else 0)
        raise ChangeError.at(path, line, f"front matter is not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise ChangeError.at(path, first_line, f"front matter is not valid YAML: {error}") from None


def _references(where: str, settings: object) -> list[str]:
    if not isinstance(settings, dict):
        raise ChangeError(f"{where}: expected keys and values, such as depends_on")
    entries: list[object] = []
    for key, value in settings.items():
        if _KEY.fullmatch(f"{key}:") and value not in (None, "", "~", "null", "none", "None"):
            entries += (
                value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
            )
    return [_reference(where, entry) for entry in entries]


def _reference(where: str, entry: object) -> str:
    if not isinstance(entry, str) or not (text := entry.strip()) or not text.isprintable():
        raise ChangeError(f"{where}: {_HOW}")
    if url := _ISSUE_URL.fullmatch(text):
        return f"{url[1]}#{url[2]}"
    return f"#{text}" if text.isdecimal() else text.removeprefix("openspec/changes/").rstrip("/")
