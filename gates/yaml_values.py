"""Turns YAML nodes into typed values.

The wanted type decides what a scalar means, not YAML's guess: `run: true` is a command, and `no` is a name.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Self, Union, cast, get_args, get_origin

import msgspec
import yaml
from yaml.constructor import SafeConstructor
from yaml.representer import SafeRepresenter

from gates.yaml_nodes import ConfigError, parse_nodes

_TAG = "tag:yaml.org,2002:"
_NULL = yaml.ScalarNode(_TAG + "null", "")
_SCALARS = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


@dataclass(frozen=True)
class Entry:
    """A value, and where it stands."""

    node: yaml.Node
    source: str
    line: int = 0
    path: str = ""

    @classmethod
    def from_file(cls, data: bytes, name: str) -> Self:
        node = parse_nodes(data, name) or _NULL
        return cls(node, name, _line(node) or 1)

    @classmethod
    def from_value(cls, value: object, name: str) -> Self:
        return cls(SafeRepresenter(sort_keys=False).represent_data(msgspec.to_builtins(value)), name)

    @property
    def is_empty(self) -> bool:
        return self.node.tag == _NULL.tag

    def error(self, problem: str) -> ConfigError:
        place = f"{self.source}:{self.line}" if self.line else self.source
        return ConfigError(": ".join(part for part in (place, self.path, problem) if part))

    def members(self) -> dict[str, Entry]:
        """A mapping's entries by key, with `<<` merged in."""
        if self.is_empty:
            return {}
        if not isinstance(self.node, yaml.MappingNode):
            raise self._expected('"key: value" lines')
        merged: dict[str, Entry] = {}
        own: dict[str, Entry] = {}
        for key, value in self.node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise replace(self, line=_line(key)).error(
                    "a key must be text; quote text that starts with {"
                )
            if key.tag == _TAG + "merge":
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = replace(self, node=other, line=_line(key)).members() | merged
                continue
            entry = Entry(value, self.source, _line(key), f"{self.path}.{_show(key.value)}".removeprefix("."))
            if key.value in own:
                raise entry.error(f"duplicate key; it is also on line {own[key.value].line}")
            own[key.value] = entry
        return merged | own

    def convert[T](self, wanted: type[T]) -> T:
        return cast(T, self._convert(wanted))

    def _convert(self, wanted: Any) -> Any:
        base, description = _unwrap(wanted)
        kind, arguments = get_origin(base) or base, get_args(base)
        value: object
        if self.is_empty and NoneType in get_args(wanted):
            return None
        if isinstance(kind, type) and issubclass(kind, msgspec.Struct):
            value = self._fields(kind)
        elif kind in (dict, Mapping) and arguments:
            value = {
                replace(entry, node=yaml.ScalarNode(_TAG + "str", key))._convert(arguments[0]): (
                    entry._convert(arguments[1])
                )
                for key, entry in self.members().items()
            }
        elif arguments[1:] == (...,) or (kind in (list, set, frozenset, Sequence) and arguments):
            value = [item._convert(arguments[0]) for item in self._items()]
        elif kind is Literal and all(isinstance(choice, str) for choice in arguments):
            value = self._choice(arguments)
        elif kind in _SCALARS:
            value = self._scalar(kind, description or _SCALARS[kind])
        else:
            value = self._untyped()
        try:
            return msgspec.convert(value, wanted)
        except msgspec.ValidationError as error:
            raise (self._expected(description) if description else self.error(str(error))) from None

    def _fields(self, struct: type[msgspec.Struct]) -> dict[str, object]:
        fields = {field.encode_name: field for field in msgspec.structs.fields(struct)}
        values = {}
        for key, entry in self.members().items():
            if key in fields:
                if fields[key].required or not entry.is_empty:
                    values[key] = entry._convert(fields[key].type)
            elif key == struct.__struct_config__.tag_field:
                values[key] = entry._untyped()
            else:
                raise entry.error(f"unknown key; {_suggest(key, fields)}")
        for key, field in fields.items():
            if field.required and key not in values:
                raise self.error(f'"{key}" is missing')
        return values

    def _items(self) -> list[Entry]:
        if self.is_empty:
            return []
        if not isinstance(self.node, yaml.SequenceNode):
            return [self]  # one value stands for a list of one
        return [
            Entry(node, self.source, _line(node), f"{self.path}[{index}]")
            for index, node in enumerate(self.node.value)
        ]

    def _choice(self, choices: tuple[str, ...]) -> str:
        text = self._scalar(str, "one of " + ", ".join(choices))
        for choice in choices:
            if choice.lower() == text.lower():
                return choice
        raise self.error(f'unknown value "{_show(text)}"; {_suggest(text, choices)}')

    def _scalar(self, kind: type, description: str) -> Any:
        if self.is_empty or not isinstance(self.node, yaml.ScalarNode):
            raise self._expected(description)
        text: str = self.node.value
        try:
            text.encode()  # an escape can spell half a surrogate pair
            value = SafeConstructor.bool_values[text.lower()] if kind is bool else kind(text)
        except KeyError, ValueError:
            raise self._expected(description) from None
        if isinstance(value, float) and not math.isfinite(value):
            raise self._expected(description)
        return value

    def _untyped(self) -> object:
        if isinstance(self.node, yaml.MappingNode):
            return {key: entry._untyped() for key, entry in self.members().items()}
        if isinstance(self.node, yaml.SequenceNode):
            return [item._untyped() for item in self._items()]
        if self.is_empty:
            return None
        # Only where no spelling is lost: `010`, `1:30` and `no` stay text.
        try:
            value = msgspec.json.decode(self.node.value) if self.node.tag != _TAG + "str" else None
        except msgspec.DecodeError:
            value = None
        return self._scalar(str, "text") if value is None else value

    def _expected(self, description: str) -> ConfigError:
        # The value is not shown: the operator's file holds keys.
        found = ""
        if self.is_empty:
            found = ", found nothing"
        elif isinstance(self.node, yaml.SequenceNode):
            found = ", found a list; quote text that starts with ["
        elif isinstance(self.node, yaml.MappingNode):
            found = ', found "key: value"; quote text that holds ": "'
        return self.error(f"expected {description}{found}")


def _unwrap(wanted: Any) -> tuple[Any, str]:
    """The type without `| None` and `Annotated`, and its description."""
    arguments = get_args(wanted)
    if get_origin(wanted) is Annotated:
        base, inner = _unwrap(arguments[0])
        return base, getattr(arguments[-1], "description", None) or inner
    others = [argument for argument in arguments if argument is not NoneType]
    if get_origin(wanted) in (Union, UnionType) and len(others) == 1:
        return _unwrap(others[0])
    return wanted, ""


def _suggest(text: str, known: Iterable[str]) -> str:
    close = get_close_matches(text.lower(), known, n=1)
    return f'did you mean "{close[0]}"?' if close else f"expected one of {', '.join(known)}"


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1 if node.start_mark else 0


def _show(text: str) -> str:
    return repr(text[:80])[1:-1]
