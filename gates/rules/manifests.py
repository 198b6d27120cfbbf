"""Reads the files that describe a package."""

import json
import re
from typing import Any

from gates.rules.snapshot import Snapshot

INFO_XML = "appinfo/info.xml"

_XML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


def parse_object(text: str) -> dict[str, Any] | None:
    """None unless the text is a JSON object."""
    try:
        value = json.loads(text)
    except ValueError, RecursionError:
        return None
    return value if isinstance(value, dict) else None


def read_json(tree: Snapshot, path: str) -> dict[str, Any]:
    """Empty if the file is absent or broken."""
    return parse_object(tree.text(path)) or {}


def section(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    """The members of these top-level objects together."""
    parts = (document.get(key) for key in keys)
    return {name: value for part in parts if isinstance(part, dict) for name, value in part.items()}


def without_xml_comments(text: str) -> str:
    return _XML_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)


def read_xml(tree: Snapshot, path: str) -> str:
    return without_xml_comments(tree.text(path))
