"""The YAML beside the specs: a change's .openspec.yaml, and a spec's front matter."""

import re
from functools import cache
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType
lazy import yaml  # Slow to import, and few changes need it.

from gates.openspec.blocks import unix
from gates.openspec.dependencies import MAX_FRONT_MATTER_CHARS, front_matter_lines
from gates.openspec.tree import Tree

_Filled = Annotated[str, Meta(min_length=1)]
_Kebab = Annotated[str, Meta(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$")]
_CORE_TYPES = {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "null": r"~|null|Null|NULL|",
    "int": r"[-+]?(?:0|[1-9][0-9]*)",
    "float": r"[-+]?[0-9]+\.[0-9]+",
}


class _Initiative(Struct, forbid_unknown_fields=True):
    store: _Kebab
    id: _Kebab


class _Metadata(Struct):
    schema: _Filled
    created: Annotated[str, Meta(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$")] | UnsetType = UNSET
    goal: _Filled | UnsetType = UNSET
    affected_areas: list[_Filled] | UnsetType = UNSET
    initiative: _Initiative | UnsetType = UNSET
    skip_specs: bool = False
    retire_capabilities: bool = False


class Marker(NamedTuple):
    wanted: bool = False
    fault: str = ""
    """Why the official CLI would not honour it."""


def read_marker(tree: Tree, text: str, key: str) -> Marker:
    """`skip_specs` or `retire_capabilities`, from the text of .openspec.yaml."""
    if key not in text:
        return Marker()
    try:
        values = _load(text)
    except ValueError as error:
        mentioned = re.search(rf"""^[ \t]*+(['"]?){key}\1\s*+:""", text, re.MULTILINE)
        return Marker(fault=str(error) if mentioned else "")
    if not isinstance(values, dict) or values.get(key, False) is False:
        return Marker()
    try:
        schema = msgspec.convert(values, _Metadata).schema
    except msgspec.ValidationError as error:
        return Marker(values[key] is True, str(error))
    known = schema == "spec-driven" or f"openspec/schemas/{schema}/schema.yaml" in tree.paths(
        "openspec/schemas"
    )
    return Marker(True, "" if known else f"there is no schema '{schema}'")


def front_matter(content: str) -> dict[str, Any]:
    """As values that JSON can hold. Raises ValueError if it is not YAML with keys and values."""
    text = unix(content.removeprefix("\ufeff")).lstrip()
    if not (count := front_matter_lines(text)):
        return {}
    values = _load("\n".join(text.split("\n")[1 : count - 1])) or {}
    if not isinstance(values, dict):
        raise ValueError("expected keys and values")
    return values


def _load(text: str) -> Any:
    if len(text) > MAX_FRONT_MATTER_CHARS:
        raise ValueError(f"it is over {MAX_FRONT_MATTER_CHARS} characters")
    try:
        # A few nested aliases can stand for gigabytes.
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise ValueError("YAML aliases are not supported")
        return msgspec.to_builtins(yaml.load(text, _loader()), str_keys=True)
    except (yaml.YAMLError, RecursionError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise ValueError(f"it is not valid YAML: {getattr(error, 'problem', error)}") from None


@cache
def _loader() -> Any:
    """YAML 1.2's plain types, as in the official CLI: a date and `yes` are text."""
    loader: Any = type("CoreLoader", (yaml.SafeLoader,), {"yaml_implicit_resolvers": {}})
    for name, pattern in _CORE_TYPES.items():
        loader.add_implicit_resolver(f"tag:yaml.org,2002:{name}", re.compile(rf"(?:{pattern})\Z"), None)
    return loader
