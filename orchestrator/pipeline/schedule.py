"""Decides between runs: who gets a free slot, and whose turn it is to merge."""

from collections import Counter
from collections.abc import Container, Mapping, Sequence

from msgspec import Struct

from orchestrator.pipeline.plan import WITHOUT_MODEL, next_stage
from orchestrator.pipeline.run import Phase, Run, RunKey


class Standing(Struct, frozen=True, kw_only=True):
    """As much of an active run as the scheduler needs."""

    key: RunKey
    epoch: int
    phase: Phase
    since: float
    base: str = ""
    progress: int = 0
    needs_model: bool = False
    paused_until: float = 0
    has_merge_turn: bool = False
    attempt: str = ""

    @property
    def repository(self) -> str:
        return f"{self.key.forge}:{self.key.repo}"


def standing(run: Run) -> Standing:
    return Standing(
        key=run.key,
        epoch=run.epoch,
        phase=run.phase,
        since=run.since,
        base=run.work.base if run.work else "",
        progress=(len(run.attempts) > run.cycle) + len(run.passed) + run.fixing + run.has_merge_turn,
        needs_model=next_stage(run) not in WITHOUT_MODEL,
        paused_until=run.paused_until,
        has_merge_turn=run.has_merge_turn,
        attempt=run.running.name if run.running else "",
    )


def paused_until(active: Sequence[Standing]) -> float:
    return max((run.paused_until for run in active), default=0)


def awaits_budget(run: Standing, over_budget: Container[str]) -> bool:
    return run.phase is Phase.WAITING and run.needs_model and run.repository in over_budget


def schedule(
    active: Sequence[Standing],
    capacity: int,
    last_served: Mapping[str, float],
    now: float,
    over_budget: Container[str] = (),
) -> list[Standing]:
    """The runs that may go ahead now. `last_served` says when each repository last got a slot."""
    return [*_merge_turns(active), *_slots(active, capacity, last_served, now, over_budget)]


def _merge_turns(active: Sequence[Standing]) -> list[Standing]:
    taken = {(run.repository, run.base) for run in active if run.has_merge_turn}
    granted = []
    for run in sorted(active, key=lambda run: run.since):
        if run.phase is Phase.QUEUED_TO_MERGE and (run.repository, run.base) not in taken:
            taken.add((run.repository, run.base))
            granted.append(run)
    return granted


def _slots(
    active: Sequence[Standing],
    capacity: int,
    last_served: Mapping[str, float],
    now: float,
    over_budget: Container[str],
) -> list[Standing]:
    held = Counter(run.repository for run in active if run.phase is Phase.RUNNING)
    paused = paused_until(active) > now
    waiting = [run for run in active if run.phase is Phase.WAITING and not (paused and run.needs_model)]
    waiting = [run for run in waiting if not awaits_budget(run, over_budget)]

    def priority(run: Standing) -> tuple[int, int, float, float]:
        return held[run.repository], -run.progress, last_served.get(run.repository, 0), run.since

    granted = []
    while waiting and held.total() < capacity:
        run = min(waiting, key=priority)
        waiting.remove(run)
        held[run.repository] += 1
        granted.append(run)
    return granted
