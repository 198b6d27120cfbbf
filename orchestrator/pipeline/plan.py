"""Which stage a run needs next, and the moves between phases that every rule shares."""

from msgspec.structs import replace

from containers.protocol import AUDITS, REVIEWS, Cause, Feedback, Result, Stage, error
from containers.scenarios import Outcome
from gates.verdicts import blocks
from orchestrator.pipeline import stops
from orchestrator.pipeline.run import Command, Phase, Run, Stop

CHECKS = frozenset({Stage.QUALITY, *REVIEWS})
WRITING = frozenset({Stage.SPEC, Stage.BUILD})
"""The stages that make the work, as opposed to those that judge it."""
WITHOUT_MODEL = (Stage.BASELINE, Stage.QUALITY)
ORDER = (Stage.SPEC, Stage.BUILD, Stage.QUALITY, Stage.BROWSER, *REVIEWS, *AUDITS)
MAX_NOTICES = 10


def next_stage(run: Run) -> Stage | None:
    if run.merged:
        return Stage.QUALITY if run.landed_untested and run.gated != run.head else None
    stage = _next_on_branch(run)
    unmeasured = run.work is not None and run.baselined != run.work.base_commit
    # Before the first model is paid, so that a gate which cannot run costs nothing.
    uses_gates = stage is Stage.QUALITY or (stage in WRITING and Stage.QUALITY in run.wanted)
    return Stage.BASELINE if unmeasured and uses_gates else stage


def likely_next_stage(run: Run) -> Stage | None:
    """If the stage that is running passes, and no reviewer commits."""
    stage = run.attempts[-1].stage
    passed = replace(
        run,
        passed=run.passed | {stage},
        baselined=run.placed.base_commit if stage is Stage.BASELINE else run.baselined,
        gated=run.head if stage is Stage.QUALITY else run.gated,
        browsed=run.head if stage is Stage.BROWSER else run.browsed,
    )
    return next_stage(passed)


def _next_on_branch(run: Run) -> Stage | None:
    wanted = run.wanted | CHECKS if run.yolo and not yolo_refusal(run) else run.wanted
    if Stage.QUALITY in wanted:
        wanted |= checks_of(run) - CHECKS
    for stage in ORDER:
        if stage in wanted - run.passed:
            return stage
    if Stage.QUALITY in wanted or run.reviewed_from:
        if run.gated != run.head:
            return Stage.QUALITY
        if Stage.BROWSER in checks_of(run) and run.browsed != run.head:
            return Stage.BROWSER
    if run.reviewed_from and Stage.APPLIER not in run.passed:
        return Stage.APPLIER
    return None


def checks_of(run: Run) -> frozenset[Stage]:
    """What must pass before the run's work is fully checked."""
    return CHECKS | {Stage.BROWSER} if run.work and run.work.config.app else CHECKS


def yolo_refusal(run: Run) -> str:
    if not run.yolo:
        return "the yolo label was removed"
    if run.goal is not Command.BUILD:
        return f"yolo has no effect on {run.goal}"
    if not any(mark.may_push for mark in run.yolo.values()):
        actors = " and ".join(sorted({mark.actor for mark in run.yolo.values()}))
        return f"Hydra cannot prove that {actors}, who added yolo, may push to this repository"
    if run.work and run.work.fork:
        return "yolo never merges a pull request from a fork"
    if run.work and not run.work.pushable:
        return "yolo never merges a pull request from the repository's main line of work"
    if run.deferred:
        return f"task {', '.join(item.task for item in run.deferred)} was deferred to a human"
    return "; ".join(run.merge_blockers)


def advance(run: Run) -> Run:
    """Move a run that has nothing in flight towards its next stage, its merge or its end."""
    if stage := next_stage(run):
        if stage not in WITHOUT_MODEL and run.budget_left <= 0:
            return halt(run, stops.budget_spent(run, stage))
        return enter(run, Phase.WAITING)
    if _owes_archive(run):
        return enter(run, Phase.ARCHIVING)
    if run.merged or not run.yolo:
        return enter(run, Phase.DONE)
    if refusal := yolo_refusal(run):
        return decline_merge(run, refusal)
    return enter(run, Phase.MERGING if run.has_merge_turn else Phase.QUEUED_TO_MERGE)


def _owes_archive(run: Run) -> bool:
    if not (run.builds and run.goal is Command.BUILD and run.work) or run.archive:
        return False
    place = run.work.config.archive
    return place != "off" if run.merged else place == "in-pull-request"


def enter(run: Run, phase: Phase) -> Run:
    return replace(run, phase=phase, epoch=run.epoch + 1, has_merge_turn=run.has_merge_turn and phase.active)


def halt(run: Run, stop: Stop) -> Run:
    return replace(enter(abandon_attempt(run), Phase.NEEDS_INPUT), stop=stop)


def decline_merge(run: Run, why: str) -> Run:
    return notice(enter(run, Phase.DONE), f"Not merged: {why}.")


def abandon_attempt(run: Run) -> Run:
    if not run.attempts or run.attempts[-1].result:
        return run
    last = replace(
        run.attempts[-1], result=error(Cause.KILLED, "Stopped by Hydra."), head=run.head, void=True
    )
    return replace(run, attempts=(*run.attempts[:-1], last))


def void_verdicts(run: Run) -> Run:
    return replace(
        run,
        passed=run.passed & WRITING,
        failed=frozenset(),
        gated="",
        browsed="",
        reviewed_from="",
        merge_blockers=(),
    )


def what_failed(*results: Result) -> Feedback:
    """The gates and the scenarios that are the Builder's to mend."""
    return Feedback(
        gates=tuple(gate for result in results for gate in result.gates if blocks(gate)),
        scenarios=tuple(
            item for result in results for item in result.scenarios if item.outcome is Outcome.FAIL
        ),
    )


def may_format(run: Run) -> bool:
    """A formatter is the repository's own code, so what it writes must still come before the reviewers."""
    reviewed = run.reviewed_from or not run.passed.isdisjoint(REVIEWS)
    return run.builds and not (reviewed or run.has_merge_turn or run.merged)


def notice(run: Run, text: str) -> Run:
    return run if text in run.notices else replace(run, notices=(*run.notices, text)[-MAX_NOTICES:])
