"""The stage's checkout, and git as the runner uses it there."""

import os
import subprocess
from functools import cache
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from containers.environment import GIT_SETTINGS, SYSTEM_PATH
from containers.protocol import AUTHOR_EMAIL, AUTHOR_NAME, WORKSPACE, Job

GIT_SECONDS = 300
# An agent can change the repository's settings; these outrank them.
OVERRIDES = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "commit.gpgSign=false")
ENVIRONMENT = {
    "PATH": SYSTEM_PATH,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_AUTHOR_NAME": AUTHOR_NAME,
    "GIT_AUTHOR_EMAIL": AUTHOR_EMAIL,
    "GIT_COMMITTER_NAME": AUTHOR_NAME,
    "GIT_COMMITTER_EMAIL": AUTHOR_EMAIL,
}


class GitError(Exception):
    pass


class Workspace(Struct, frozen=True):
    path: Path

    def create(self, job: Job, objects: Path, settings: str = "") -> None:
        self.initialise(job.branch, settings)
        (self.path / ".git/objects/info/alternates").write_text(f"{objects}\n")
        self.check_out(job.commit)

    def initialise(self, branch: str, settings: str) -> None:
        """What `git init` makes, without starting it."""
        for folder in ("objects/info", "objects/pack", "refs/heads", "refs/tags"):
            (self.path / ".git" / folder).mkdir(parents=True, exist_ok=True)
        (self.path / ".git/HEAD").write_text(f"ref: refs/heads/{branch}\n")
        core = "[core]\nrepositoryformatversion = 0\nbare = false\n"
        (self.path / ".git/config").write_text(core + GIT_SETTINGS + settings)

    def check_out(self, commit: str) -> None:
        self.git("reset", "--quiet", "--hard", "--no-recurse-submodules", commit)

    def git(self, *arguments: str, text: str = "", into: BinaryIO | None = None) -> str:
        try:
            done = subprocess.run(
                ["git", *OVERRIDES, *arguments],
                cwd=self.path,
                env=ENVIRONMENT,
                input=os.fsencode(text),
                stdout=into or subprocess.PIPE,
                stderr=subprocess.PIPE,
                timeout=GIT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as problem:
            raise GitError(f"git {arguments[0]}: {problem}") from problem
        if done.returncode:
            raise GitError(f"git {arguments[0]}: {done.stderr[-2000:].decode(errors='replace').strip()}")
        return os.fsdecode(done.stdout or b"").removesuffix("\n")

    def fields(self, command: str, *arguments: str) -> list[str]:
        return self.git(command, "-z", *arguments).split("\0")[:-1]

    def commit_at(self, name: str) -> str:
        """Empty if the name stands for no commit."""
        return self.git("rev-parse", "--revs-only", f"{name}^{{commit}}")

    @cache  # noqa: B019
    def tree_of(self, commit: str) -> str:
        """The answer is kept, so name the commit by its id."""
        return self.git("rev-parse", f"{commit}^{{tree}}")

    def contains(self, commit: str, ancestor: str) -> bool:
        return commit == ancestor or not self.git("rev-list", "--max-count=1", ancestor, f"^{commit}")

    def commit(self, tree: str, message: str, *parents: str) -> str:
        return self.git("commit-tree", tree, *(f"-p{parent}" for parent in parents), text=message)


def workspace_of(job: Job) -> Workspace:
    """The job's checkout, which need not be at the top of `WORKSPACE`."""
    return Workspace(Path(WORKSPACE, job.provision.checkout))
