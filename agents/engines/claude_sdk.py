"""Loads claude-agent-sdk without the packages of its in-process MCP servers, which Hydra does not use.

They would be five sixths of the import. The SDK only names their classes while it loads, so empty ones do.
"""

import sys
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

UNUSED = frozenset({"mcp", "jsonschema"})


class _Empty:
    def __init_subclass__(cls, **options: object) -> None:
        pass


class _EmptyPackages(Loader):
    def __init__(self, names: frozenset[str]) -> None:
        self._names = names
        self.made: list[str] = []

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name.partition(".")[0] in self._names else None

    def exec_module(self, module: ModuleType) -> None:
        self.made.append(module.__name__)
        vars(module)["__getattr__"] = lambda name: _Empty


def _load() -> None:
    """Afterwards, whoever imports those packages gets the real ones."""
    packages = _EmptyPackages(UNUSED.difference(sys.modules))
    sys.meta_path.insert(0, packages)
    try:
        import_module("claude_agent_sdk")
    finally:
        sys.meta_path.remove(packages)
        for name in packages.made:
            del sys.modules[name]


_load()
