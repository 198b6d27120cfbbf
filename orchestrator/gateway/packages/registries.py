"""Where packages come from."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from httpx import URL

from orchestrator.gateway.packages.addresses import folder
from orchestrator.gateway.packages.settings import Kind, LimitedSource, Source


@dataclass(frozen=True)
class Registry:
    url: str
    """Without credentials."""
    authorization: str = field(default="", repr=False)
    """The header's value. It goes only to this URL's scheme, host and port."""
    ca_path: str = ""
    """A file or folder of certificates to trust in place of the usual ones."""
    ca_text: str = field(default="", repr=False)
    scope: str = ""
    """For npm: the one `@scope` that it serves."""
    entry: LimitedSource | None = None
    """From the operator's file, with its credentials. None for one of the host's."""

    @cached_property
    def base(self) -> URL:
        return folder(self.url)


@dataclass(frozen=True)
class Registries:
    """The host's. Each is called in a thread, at the first download."""

    pip: Callable[[], Sequence[Registry]] = tuple
    npm: Callable[[], Sequence[Registry]] = tuple
    composer: Callable[[], Sequence[Registry]] = tuple
    built_in: Callable[[Kind], str] = lambda kind: ""
    """The registry that a tool with no settings asks, as those in a sandbox do."""


class Unavailable(Exception):
    """The sandbox sees the message, so it holds no credential and none of a registry's own words."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Absent(Unavailable):
    """Part of a tool's ordinary search, so not worth a word in a stage's error."""

    def __init__(self) -> None:
        super().__init__(404, "No such package or file.")


def basic(user: str, password: str) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


def credentials(source: Source) -> str:
    """A file is read each time, so that its token can be renewed."""
    token = source.token
    if source.token_file:
        try:
            token = Path(source.token_file).expanduser().read_text(encoding="utf-8-sig").strip()
        except OSError, UnicodeError:
            token = ""
        if not token:
            raise Unavailable(403, "Its `token_file` in `packages` is empty or cannot be read.")
    return basic(source.username, token) if source.username else token and f"Bearer {token}"
