"""A git checkout on this machine, in place of a forge. It has branches, and nothing to publish to."""

from pathlib import Path

from orchestrator.forge.base import Remote


class LocalForge:
    def __init__(self, path: Path, base: str) -> None:
        self._path = path
        self._base = base

    def remote(self, repo: str) -> Remote:
        # The far end of a local push is a git process in the user's repository, which would run its hooks.
        no_hooks = (
            "git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c receive.autogc=false receive-pack"
        )
        return Remote(url=str(self._path), config={"remote.origin.receivepack": no_hooks})

    def default_branch(self, repo: str) -> str:
        return self._base
