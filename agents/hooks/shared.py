"""What a stage's agent and its subagents have in common."""

import time
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path


@dataclass
class Tally:
    """The characters of tool output, before and after they were trimmed."""

    before: int = 0
    after: int = 0

    def add(self, before: int, after: int) -> None:
        self.before += before
        self.after += after


@dataclass
class Shared:
    scratch: Path
    """Outside the checkout. It lasts as long as the agent."""
    tally: Tally
    heard_at: float = field(default_factory=time.monotonic)
    last_line: str = ""
    _numbers: count[int] = field(default_factory=lambda: count(1))

    @property
    def checkpoints(self) -> Path:
        return self.scratch / "checkpoints"

    def new_log(self) -> Path:
        return self.scratch / f"{next(self._numbers)}.log"
