"""What the runner hands to a stage."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from msgspec import Struct

from containers.protocol import ARTIFACTS, Job


class Document(Struct, frozen=True):
    path: str
    text: str

    @property
    def title(self) -> str:
        heading = re.search(r"^(?:#+|=+|title:) +(.+)", self.text, re.MULTILINE)
        return heading[1].strip() if heading else ""


class StageContext(Struct, frozen=True):
    job: Job
    workspace: Path
    """A checkout of `job.commit` on `job.branch`, with `setup` already run."""
    environment: Mapping[str, str]
    """The whole environment for the stage's commands: PATH, HOME, git identity, package settings."""
    model_url: str
    model_token: str
    log: Callable[[str], None]
    """Adds a line to the live log."""
    artifacts: Path = Path(ARTIFACTS)
    """A folder whose plain files are kept with the attempt."""
    standards: tuple[Document, ...] = ()
    """The standards repository's decision records, read before any of the checkout's code ran."""
