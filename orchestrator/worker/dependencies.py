"""Finds which of a change's `depends_on` have not merged yet."""

from collections.abc import Sequence

from gates.openspec.model import Change, ChangeError
from orchestrator.forge.base import NotFound
from orchestrator.git.checkout import change_at, change_names, is_archived
from orchestrator.pipeline.run import LOCAL, Command, Run, RunKey, Stop
from orchestrator.worker.context import Context, Halt

MAX_CHAIN = 100


class Dependencies:
    """A dependency is written as a change's name in this repository, or as an issue, `owner/name#N`."""

    def __init__(self, context: Context, run: Run, base: str) -> None:
        self._context = context
        self._key = run.key
        self._mirror = context.mirror(run.key)
        self._base = base
        self._needs: dict[str, Sequence[str] | None] = {}
        self._walked: set[str] = set()

    def unmet(self, change: Change) -> tuple[str, ...]:
        direct = [self._qualified(name) for name in change.depends_on]
        selves = {change.name, f"{self._key.repo}#{self._key.number}"}
        for name in direct:
            self._walk([change.name, name], selves)
        return tuple(name for name in direct if self._needs[name] is not None)

    def _walk(self, chain: list[str], selves: set[str]) -> None:
        name = chain[-1]
        if name in selves or name in chain[:-1] or len(chain) > MAX_CHAIN:
            raise _stop("dependency-cycle", f"These changes wait for each other: {' -> '.join(chain)}.")
        if name not in self._walked:
            self._needs[name] = self._of_issue(name) if "#" in name else self._of_change(name)
            for needed in self._needs[name] or ():
                self._walk([*chain, needed], selves)
            self._walked.add(name)

    def _of_change(self, name: str) -> Sequence[str] | None:
        """What it needs in turn, or None once it has merged."""
        if name not in change_names(self._mirror, self._base):
            if is_archived(self._mirror, self._base, name):
                return None
            raise _stop(
                "unknown-dependency", f"The change depends on {name}, which the base branch does not have."
            )
        try:
            change = change_at(self._mirror, self._base, name)
        except ChangeError as problem:
            raise _stop(
                "unknown-dependency", f"The change depends on {name}, which cannot be read: {problem}"
            ) from None
        merged = self._context.store.runs.has_merged(self._key, name)
        if merged or (change.tasks and all(task.done for task in change.tasks)):
            return None
        return [self._qualified(needed) for needed in change.depends_on]

    def _of_issue(self, name: str) -> Sequence[str] | None:
        if not name.rpartition("#")[2].isdecimal():
            raise _stop(
                "unknown-dependency", f"The change depends on {name}, which is neither a change nor an issue."
            )
        key = RunKey.parse(f"{self._key.forge}:{name}")
        if key.forge == LOCAL or not self._context.forges.allows(key.forge, key.repo):
            raise _stop(
                "unknown-dependency", f"The change depends on {name}, which is not in Hydra's repositories."
            )
        forge, run = self._context.forges[key.forge], self._context.store.runs.get(key)
        try:
            issue = forge.issue(key.repo, key.number)
        except NotFound:
            raise _stop(
                "unknown-dependency", f"The change depends on {name}, which does not exist."
            ) from None
        pull = key.number if issue.is_pull else run.pull.number if run and run.pull else None
        if (run and run.merged) or (pull and forge.pull(key.repo, pull).merged):
            return None
        if issue.open:
            return (
                [needed for needed in run.waits_for if "#" in needed or key.repo == self._key.repo]
                if run
                else []
            )
        if issue.is_pull or (run and run.work):
            raise _stop(
                "unknown-dependency", f"The change depends on {name}, which was closed without a merge."
            )
        return None

    def _qualified(self, name: str) -> str:
        return self._key.repo + name if name.startswith("#") else name.lower() if "#" in name else name


def _stop(reason: str, summary: str) -> Halt:
    return Halt(
        Stop(
            reason=reason,
            summary=summary,
            advice="Mend `depends_on` on the base branch.",
            label=Command.BUILD,
        )
    )
