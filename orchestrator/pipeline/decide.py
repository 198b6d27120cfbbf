"""Moves one run. A fact that comes twice, or too late, changes nothing."""

from msgspec.structs import replace

from containers.protocol import Stage
from orchestrator.pipeline import facts, stops
from orchestrator.pipeline.facts import Action, Effect, Fact
from orchestrator.pipeline.outcomes import on_stage_ended, record_commits
from orchestrator.pipeline.plan import (
    abandon_attempt,
    advance,
    decline_merge,
    enter,
    halt,
    next_stage,
    notice,
    void_verdicts,
)
from orchestrator.pipeline.requests import obey, on_request, on_yolo
from orchestrator.pipeline.run import LOCAL, Attempt, Command, Phase, Progress, Run

MAX_BASE_MERGES = 5


def decide(run: Run, fact: Fact, now: float) -> tuple[Run, list[Effect]]:
    moved = _move(run, fact, now)
    if moved.queued and moved.phase in (Phase.QUEUED_TO_MERGE, Phase.MERGING):
        # Someone has asked for changes, so this is not what they want merged.
        moved = enter(moved, Phase.DONE)
    if moved.queued and moved.phase in (Phase.DONE, Phase.NEEDS_INPUT):
        moved = obey(replace(moved, queued=None), moved.queued)
    if moved == run:
        return run, []
    if moved.epoch != run.epoch:
        moved = replace(moved, since=now)
    if run.running and moved.attempts[len(run.attempts) - 1].result:
        moved = _update_attempt(moved, run.running.name, ended=now)
    return moved, _effects(run, moved)


def _move(run: Run, fact: Fact, now: float) -> Run:
    preparing = run.phase in (Phase.PREPARING, Phase.BLOCKED)
    running = run.running.name if run.running else None
    match fact:
        case facts.Requested(request):
            return on_request(run, request)
        case facts.YoloSeen():
            return on_yolo(run, fact)
        case facts.Prepared(epoch=run.epoch) if preparing:
            return _on_prepared(run, fact)
        case facts.Blocked(run.epoch, waits_for) if preparing:
            return replace(run, phase=Phase.BLOCKED, waits_for=waits_for)
        case facts.Stopped(run.epoch, stop) if run.phase.active or run.phase is Phase.DONE:
            return halt(run, stop)
        case facts.Lost(stop) if not run.epoch:
            return halt(run, stop)
        case facts.Granted(run.epoch) if run.phase is Phase.WAITING:
            return _start_stage(run, now)
        case facts.Granted(run.epoch) if run.phase is Phase.QUEUED_TO_MERGE:
            return advance(replace(run, has_merge_turn=True))
        case facts.Checkpointed(attempt, admitted) if attempt == running:
            return record_commits(run, admitted)
        case facts.StageEnded(attempt=attempt) if attempt == running:
            return on_stage_ended(run, fact)
        case facts.Salvaged(attempt, spend, kept) if attempt != running:
            return _update_attempt(run, attempt, spend=spend, kept=kept)
        case facts.PullOpened(pull):
            return replace(run, pull=pull)
        case facts.PullReplaced(number) if run.pull and run.pull.number == number:
            return _without_pull(run)
        case facts.PullClosed(number, merged) if run.pull and run.pull.number == number:
            return _on_pull_closed(run, merged)
        case facts.Pushed(run.head, new) if run.phase is Phase.DONE and not run.merged:
            return enter(replace(void_verdicts(run), head=new), Phase.OUTDATED)
        case facts.Cancelled(why) if run.phase.active and not run.merged:
            return _cancel(run, why)
        case facts.BaseMerged(run.epoch) if run.phase is Phase.MERGING:
            return _on_base_merged(run, fact)
        case facts.MergeDeclined(run.epoch, why) if run.phase is Phase.MERGING:
            return decline_merge(run, why)
        case facts.Merged(commit, as_tested) if not run.merged and run.work:
            return _on_merged(run, commit, as_tested)
        case facts.Archived(run.epoch) if run.phase is Phase.ARCHIVING:
            return _on_archived(run, fact)
    return run


def _on_prepared(run: Run, prepared: facts.Prepared) -> Run:
    if prepared.moved:
        run = void_verdicts(run)
    feedback = run.feedback
    if prepared.feedback.failed_checks or prepared.feedback.threads:
        feedback = replace(
            feedback, failed_checks=prepared.feedback.failed_checks, threads=prepared.feedback.threads
        )
    open_tasks = {task.id for task in prepared.tasks if not task.done}
    ready = replace(
        run,
        work=prepared.work,
        head=prepared.head,
        pushed=prepared.pushed,
        has_code=prepared.has_code,
        tasks=prepared.tasks,
        deferred=tuple(item for item in run.deferred if item.task in open_tasks),
        feedback=feedback,
        waits_for=(),
        notices=(*run.notices, *prepared.notices),
        wanted=run.wanted | {Stage.SPEC} if prepared.drafts else run.wanted,
        baselined=prepared.work.base_commit if prepared.has_baseline else "",
        archive=run.archive if prepared.keeps_archive else None,
    )
    return advance(notice(ready, stops.CONFIG_EDITED) if prepared.edits_config else ready)


def _start_stage(run: Run, now: float) -> Run:
    stage = next_stage(run)
    if stage is None:
        return advance(run)
    commit = run.placed.base_commit if stage is Stage.BASELINE else run.head
    attempt = Attempt(
        name=f"hydra-{run.id}-{len(run.attempts) + 1}-{stage}",
        stage=stage,
        fixing=run.fixing,
        commit=commit,
        started=now,
        progress=Progress(commit, commit),
    )
    return enter(replace(run, attempts=(*run.attempts, attempt), paused_until=0), Phase.RUNNING)


def _cancel(run: Run, why: str) -> Run:
    return notice(enter(replace(abandon_attempt(run), queued=None), Phase.CANCELLED), f"Cancelled: {why}.")


def _on_pull_closed(run: Run, merged: bool) -> Run:
    if run.merged or (merged and run.phase is Phase.MERGING):
        return run  # The merge reports for itself, with the check of what landed.
    if run.phase.active:
        run = _cancel(run, f"the pull request was {'merged' if merged else 'closed'}")
    if not merged:
        return _without_pull(run)
    if run.goal is Command.SPEC:
        # The spec is on the base now, and the issue is free to be built.
        run = replace(_without_pull(run), work=None, pushed=False, stop=None, queued=None, notices=())
        return notice(enter(run, Phase.DONE), f"The spec is merged. Add {Command.BUILD} to build it.")
    return advance(replace(run, merged=True, stop=None, queued=None, notices=()))


def _without_pull(run: Run) -> Run:
    return replace(run, pull=None, yolo={n: mark for n, mark in run.yolo.items() if n == run.key.number})


def _on_base_merged(run: Run, merged: facts.BaseMerged) -> Run:
    run = replace(
        run,
        head=merged.head,
        work=merged.work,
        baselined=merged.work.base_commit if merged.has_baseline else "",
        archive=None,
        base_merges=run.base_merges + 1,
    )
    return (
        halt(run, stops.base_keeps_moving(run.base_merges))
        if run.base_merges > MAX_BASE_MERGES
        else advance(run)
    )


def _on_merged(run: Run, commit: str, as_tested: bool) -> Run:
    run = replace(abandon_attempt(run), merged=True, queued=None, stop=None)
    if as_tested:
        return advance(run)
    said = "The base moved during the merge, so what landed was not what was tested. The gates run on it now."
    return advance(notice(replace(run, head=commit, landed_untested=True), said))


def _on_archived(run: Run, archived: facts.Archived) -> Run:
    run = replace(run, archive=archived.archive)
    if not run.merged:
        # The commit holds no code. The gates judge it all the same; no page can have changed.
        run = replace(run, head=archived.archive.commit, browsed=archived.archive.commit)
    return advance(notice(run, archived.notice) if archived.notice else run)


def _update_attempt(run: Run, name: str, **changes: object) -> Run:
    attempts = tuple(replace(item, **changes) if item.name == name else item for item in run.attempts)
    return replace(run, attempts=attempts)


def _effects(before: Run, after: Run) -> list[Effect]:
    key = str(after.key)
    effects = []
    if before.running and (after.running is None or after.running.name != before.running.name):
        effects.append(Effect(Action.DISCARD, before.running.name))
    if after.epoch != before.epoch:
        if after.running:
            effects.append(Effect(Action.LAUNCH, after.running.name))
        elif after.phase is Phase.PREPARING:
            effects.append(Effect(Action.PREPARE, key))
        elif after.phase is Phase.MERGING:
            effects.append(Effect(Action.MERGE, key))
        elif after.phase is Phase.ARCHIVING:
            effects.append(Effect(Action.ARCHIVE, key))
        elif after.phase in (Phase.DONE, Phase.NEEDS_INPUT):
            effects.append(Effect(Action.NOTIFY, key))
        if after.merged and after.phase is Phase.DONE:
            effects.append(Effect(Action.SYNC, str(after.key.at(0))))
        if not after.running:
            effects.append(Effect(Action.SCHEDULE))
    if after.merged and after.epoch != before.epoch and not after.phase.active:
        effects.append(Effect(Action.UNBLOCK))
    return effects if after.key.forge == LOCAL else [*effects, Effect(Action.PUBLISH, key)]
