"""Tells whether an edit of a tool's settings may have loosened a check."""

import configparser
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gates.rules.manifests import parse_object, without_xml_comments

_BASELINE = re.compile(
    r"(?i)(?:(?:phpstan|psalm|phpmd|phpcs|mypy|secrets).*baseline.*|eslint-suppressions\.json)"
)
_IGNORE_LIST = re.compile(r"\.(?:eslint|stylelint|prettier|semgrep|trivy)ignore")
_TOOL_FILE = re.compile(
    r"\.hydra\.yml|\.?(?:phpcs|phpmd|psalm|phpstan|phpunit|php-cs-fixer)(?:[.-][\w.-]*)?\.(?:xml|neon|php|dist)"
    r"|\.(?:eslint|stylelint|mocha|nyc|c8|coverage|pylint)rc(?:\.\w+)?|\.flake8|\.?(?:ruff|clippy)\.toml"
    r"|(?:eslint|stylelint|jest|vitest|playwright)\.config\.\w+|\.?(?:mypy|pytest)\.(?:ini|toml)"
    r"|tsconfig(?:\.\w+)?\.json|pyrightconfig\.json|biome\.jsonc?|\.(?:golangci|semgrep|codecov)\.\w+"
)
_SHARED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "composer.json")
_CHECK_KEY = re.compile(
    r"(?:tool[.:])?(?:ruff|mypy|pytest|coverage|pylint|pyright|bandit|flake8)\b|jest\.|eslint|stylelint\.|nyc\."
    r"|config\.audit\.|scripts\.[^.]*(?:test|lint|check|psalm|phpcs|phpmd|phpstan|phpunit|audit)"
)
_COMMENT_LINE = re.compile(r"#|//|;|/\*+(?:\s|$)|\*(?:\s|/$)")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_HIGHER_IS_STRICTER = re.compile(
    r"(?i)(?<!error)level\b|fail.under|threshold|\b(?:lines|branches|statements)\b"
)
_LOWER_IS_STRICTER = re.compile(r"(?i)errorLevel|max.?(?:warnings|complexity)|\bcount\b|occurrences")
_STRICT_SWITCH = re.compile(
    r"(?i)\W*(?:[\w.]*\.)?(?:strict|disallow|noImplicit|noUnused|failOn|warn_)\w*\W+true\W*"
)


def loosening(path: str, before: str, after: str) -> tuple[int, str] | None:
    """A line and a message, unless the edit is known to be harmless. An absent file is empty."""
    name = path.rpartition("/")[2]
    is_list = bool(_BASELINE.fullmatch(name) or _IGNORE_LIST.fullmatch(name))
    old, new = (Counter(_settings(name, text)) for text in (before, after))
    removed, added = list((old - new).elements()), list((new - old).elements())
    by_shape = {_NUMBER.sub("0", line): line for line in removed}
    for line in list(added):
        if _is_stricter(earlier := by_shape.pop(_NUMBER.sub("0", line), ""), line):
            added.remove(line)
            removed.remove(earlier)
    if name.endswith(".json"):  # a new script replaces no check
        names = {line.partition(" = ")[0] for line in old}
        added = [
            line for line in added if not line.startswith("scripts.") or line.partition(" = ")[0] in names
        ]
    added = [line for line in added if not _STRICT_SWITCH.fullmatch(line)]

    if added:
        what = "More is left unchecked" if is_list else "A check's settings changed, and may be looser"
        number = next((n for n, line in enumerate(after.split("\n"), 1) if _tidy(line) == added[0]), 0)
        return number, f"{what}: `{added[0][:150]}`" + (f" and {len(added) - 1} more." if added[1:] else ".")
    if removed and not is_list:
        return 0, f"A check lost a setting, and may be looser: `{removed[0][:150]}`."
    return None


def is_settings_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    return name in _SHARED_FILES or any(
        each.fullmatch(name) for each in (_BASELINE, _IGNORE_LIST, _TOOL_FILE)
    )


def _is_stricter(old: str, new: str) -> bool:
    if not old:
        return False
    pairs = [(float(a), float(b)) for a, b in zip(_NUMBER.findall(old), _NUMBER.findall(new), strict=True)]
    if _LOWER_IS_STRICTER.search(new):
        return all(a >= b for a, b in pairs)
    return bool(_HIGHER_IS_STRICTER.search(new)) and all(a <= b for a, b in pairs)


def _settings(name: str, text: str) -> Iterator[str]:
    """One line for each setting. Of a file that serves other ends too, only what concerns checks."""
    if name in _SHARED_FILES:
        with suppress(RecursionError):  # what is nested that deeply is lost, as if it could not be read
            yield from [line for line in _flatten("", _document(name, text)) if _CHECK_KEY.match(line)]
    else:
        lines = map(_tidy, without_xml_comments(text).split("\n"))
        yield from (line for line in lines if re.search(r"[\w*]", line) and not _COMMENT_LINE.match(line))


def _tidy(line: str) -> str:
    return " ".join(line.replace("'", '"').split()).rstrip(",;")


def _document(name: str, text: str) -> dict[str, Any]:
    """A file that cannot be read has lost all its settings."""
    try:
        if name.endswith(".toml"):
            return tomllib.loads(text)
        if name.endswith(".json"):
            return parse_object(text) or {}
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text)
        return {section: dict(parser[section]) for section in parser.sections()}
    except tomllib.TOMLDecodeError, configparser.Error:
        return {}


def _flatten(key: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _flatten(f"{key}.{name}" if key else name, member)
    elif isinstance(value, list):
        for member in value:
            yield from _flatten(key, member)
    else:
        yield f"{key} = {value}"
