"""Reads settings files. An error names the file, the line and the key."""

from collections.abc import Mapping
from typing import Any

from gates.config import CONFIG_FILE, RepoConfig
from gates.yaml_nodes import ConfigError
from gates.yaml_values import Entry

__all__ = ["ConfigError", "load_yaml", "parse_config"]


def load_yaml[T](data: bytes, type: type[T], *, name: str) -> T:
    """Read a YAML file as any type that msgspec knows. A Struct refuses unknown keys."""
    return Entry.from_file(data, name).convert(type)


def parse_config(
    data: bytes, *, name: str = CONFIG_FILE, defaults: Mapping[str, object] = frozendict()
) -> RepoConfig:
    """Read `.hydra.yml`. Each top-level key that it sets replaces that key of the operator's `defaults`."""
    operator = _settings(Entry.from_value(dict(defaults), "the operator's settings"))
    settings = operator | _settings(Entry.from_file(data, name))
    if settings.get("setup") == ():
        settings["setup"] = ("true",)  # a profile fills in only a setup that is absent
    return RepoConfig(**settings)


def _settings(root: Entry) -> dict[str, Any]:
    config = root.convert(RepoConfig)
    return {key: getattr(config, key) for key, entry in root.members().items() if not entry.is_empty}
