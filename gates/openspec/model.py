"""What a change holds, whichever dialect it was written in."""

from typing import Literal

from msgspec import Struct

Operation = Literal["added", "modified", "removed", "renamed"]


class ChangeError(Exception):
    """A change is missing or cannot be read. The message names the file and the cause."""

    @classmethod
    def at(cls, path: str, line: int, cause: str) -> ChangeError:
        return cls(f"{path}:{line}: {cause}")


class Task(Struct, frozen=True, kw_only=True):
    id: str
    """Unique in its change. Code refers to it as `tasks.md#task-<id>`."""
    title: str
    done: bool
    line: int
    tickable: bool = True
    """False if the task has no box, so that the tasks file cannot record that it was done."""


class Scenario(Struct, frozen=True, kw_only=True):
    name: str
    text: str
    line: int


class Requirement(Struct, frozen=True, kw_only=True):
    name: str
    operation: Operation
    capability: str
    text: str
    scenarios: tuple[Scenario, ...]
    path: str
    line: int
    renamed_from: str | None = None
    end_line: int = 0
    """The last line of its block, scenarios included."""


class Change(Struct, frozen=True, kw_only=True):
    name: str
    title: str
    proposal: str
    design: str
    tasks_file: str
    """Relative to the change's folder."""
    tasks: tuple[Task, ...]
    requirements: tuple[Requirement, ...]
    depends_on: tuple[str, ...] = ()
    """Change names, or issues as `#12` and `owner/name#12`. Any other reference is kept as written."""
    notes: tuple[str, ...] = ()
    """Where text that may hold a requirement was read as prose, each as `path:line: what`."""

    @property
    def folder(self) -> str:
        return f"openspec/changes/{self.name}"
