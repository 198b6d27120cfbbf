"""What every task works with."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from orchestrator.forge.base import Access
from orchestrator.forge.registry import Forges
from orchestrator.git.mirror import Mirror
from orchestrator.pipeline.facts import Fact, Stopped
from orchestrator.pipeline.run import Phase, Run, RunKey, Stop
from orchestrator.sandbox.base import Sandbox
from orchestrator.settings import Settings, split_list
from orchestrator.store.store import Store


class Later(Exception):
    """Nothing is wrong, but the task cannot finish yet."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Halt(Exception):
    """The run cannot go on without a human."""

    def __init__(self, stop: Stop) -> None:
        self.stop = stop


@dataclass(frozen=True)
class Context:
    settings: Settings
    store: Store
    forges: Forges
    sandbox: Sandbox

    def mirror(self, key: RunKey) -> Mirror:
        source = self.forges.source(key.forge)
        root, name = self.settings.home / "mirrors", f"{key.forge}:{key.repo}"
        return Mirror(root, name, lambda: source.remote(key.repo), self.settings.author)

    @contextmanager
    def branch_of(self, key: RunKey) -> Iterator[Run]:
        """The run as it is now, while no other task moves its branch."""
        with self.store.leases.hold(f"branch {key}", wait=True):
            run = self.store.runs.get(key)
            assert run is not None
            yield run

    def advance(self, subject: str, step: Callable[[Context, Run], Fact], *phases: Phase) -> None:
        """If the run is still in one of these phases, takes the step and records its fact, or its stop."""
        with self.branch_of(RunKey.parse(subject)) as run:
            if run.phase not in phases:
                return
            try:
                fact = step(self, run)
            except Halt as halt:
                fact = Stopped(run.epoch, halt.stop)
            self.store.runs.apply(run.key, fact)

    def may_push(self, key: RunKey, user: str) -> bool:
        listed = split_list(self.settings.yolo_users)
        # One login can be two different people on two forges.
        names = {f"{key.forge}:{user.lower()}"} | ({user.lower()} if len(self.forges.names) == 1 else set())
        return not names.isdisjoint(listed) or self.forges[key.forge].access(key.repo, user) is Access.PUSH
