"""Makes each effect a Celery task that is safe to repeat, and that ends in a reason if it fails."""

import logging
from collections.abc import Callable, Mapping

from celery import Celery
from redis import RedisError

from orchestrator.errors import HydraError
from orchestrator.forge.base import ForgeError, RateLimited, Unavailable
from orchestrator.pipeline import facts
from orchestrator.pipeline.facts import Action, Effect
from orchestrator.pipeline.run import Run, RunKey, Stop
from orchestrator.publish.publisher import publish, recheck
from orchestrator.queues import task_name, wake
from orchestrator.worker.archive import archive
from orchestrator.worker.conclude import checkpoint, conclude, discard
from orchestrator.worker.context import Context, Later
from orchestrator.worker.intake import reconcile
from orchestrator.worker.lane import Lane
from orchestrator.worker.launch import launch
from orchestrator.worker.merge import merge
from orchestrator.worker.outgoing import notify, sync_specs
from orchestrator.worker.prepare import prepare, unblock
from orchestrator.worker.prune import prune
from orchestrator.worker.slots import grant_slots
from orchestrator.worker.sweep import sweep
from orchestrator.worker.ticks import TICK_SECONDS
from orchestrator.worker.watchdog import watch

log = logging.getLogger(__name__)

HANDLERS: dict[Action, Callable[[Context, str], None]] = {
    Action.RECONCILE: reconcile,
    Action.PREPARE: prepare,
    Action.SCHEDULE: grant_slots,
    Action.UNBLOCK: unblock,
    Action.LAUNCH: launch,
    Action.CHECKPOINT: checkpoint,
    Action.CONCLUDE: conclude,
    Action.DISCARD: discard,
    Action.MERGE: merge,
    Action.ARCHIVE: archive,
    Action.PUBLISH: publish,
    Action.RECHECK: recheck,
    Action.SWEEP: sweep,
    Action.WATCH: watch,
    Action.NOTIFY: notify,
    Action.SYNC: sync_specs,
    Action.PRUNE: prune,
}
USES_API = (Action.RECONCILE, Action.PUBLISH, Action.RECHECK, Action.MERGE, Action.SWEEP)
OUTLAST_OUTAGES = (Action.PUBLISH, Action.CONCLUDE)
"""What users see, and a stage that is paid for, must catch up whenever the forge is back."""
TRIES_WHEN_UNAVAILABLE = 40
TRIES_ON_A_FAULT = 3


def register(app: Celery, context: Context, lanes: Mapping[Action, Lane]) -> None:
    def work(effect: Effect) -> None:
        wait = carry_out(context, effect)
        # The tick re-sends anything that is due; a timer is only needed for what cannot wait for it.
        if wait is not None and wait < TICK_SECONDS:
            wake(app, effect, wait)

    def add_task(action: Action) -> None:
        @app.task(name=task_name(action), lazy=False, shared=False)
        def task(subject: str) -> None:
            if action in lanes:
                lanes[action].add(Effect(action, subject), work)
            else:
                work(Effect(action, subject))

    for action in Action:
        add_task(action)


def carry_out(context: Context, effect: Effect) -> float | None:
    """Does the effect if it is owed and nobody else is at it. Returns the wait, if it is still owed."""
    outbox = context.store.outbox
    # Looking again after the lease is released catches a message that found it taken.
    while outbox.stamp(effect):
        with context.store.leases.hold(str(effect), wait=False) as held:
            if not held or not (stamp := outbox.stamp(effect)):
                return None
            wait = _attempt(context, effect)
            if wait is None:
                outbox.finish(effect, stamp)
                continue
            outbox.defer(effect, wait)
        if outbox.stamp(effect) == stamp:
            return wait
    return None


def _attempt(context: Context, effect: Effect) -> float | None:
    store = context.store
    forge = effect.subject.partition(":")[0]
    if effect.action in USES_API and (held := store.notes.held(forge)):
        return held
    run = _run_of(context, effect)
    try:
        HANDLERS[effect.action](context, effect.subject)
    except Later as later:
        return later.seconds
    except RateLimited as limit:
        log.warning("%s: waiting %.0f s for the forge's rate limit", effect, limit.seconds)
        store.notes.hold(run.key.forge if run else forge, limit.seconds)
        return limit.seconds
    except RedisError:
        raise
    except Exception as problem:
        failures = store.outbox.count_failure(effect)
        expected = isinstance(problem, ForgeError)
        log.warning("%s failed (%d): %s", effect, failures, problem, exc_info=not expected)
        tries = TRIES_WHEN_UNAVAILABLE if isinstance(problem, Unavailable) else TRIES_ON_A_FAULT
        if failures < tries or (effect.action in OUTLAST_OUTAGES and isinstance(problem, Unavailable)):
            return float(min(0.1 * 2 ** min(failures, 10), 60))
        if run and effect.action is not Action.CHECKPOINT:
            store.runs.apply(run.key, facts.Stopped(run.epoch, _gave_up(effect, problem)))
    return None


def _run_of(context: Context, effect: Effect) -> Run | None:
    runs = context.store.runs
    if effect.action in (Action.PREPARE, Action.MERGE, Action.ARCHIVE):
        return runs.get(RunKey.parse(effect.subject))
    if effect.action in (Action.LAUNCH, Action.CHECKPOINT, Action.CONCLUDE):
        run = runs.of_attempt(effect.subject)
        return run if run and run.running and run.running.name == effect.subject else None
    return None


def _gave_up(effect: Effect, problem: Exception) -> Stop:
    if isinstance(problem, ForgeError):
        return Stop(
            reason="forge-error",
            summary=f"The forge failed Hydra's {effect.action} step.",
            evidence=str(problem),
        )
    if isinstance(problem, HydraError):
        return Stop(reason="internal-error", summary=str(problem), advice="The operator has to mend this.")
    cause = problem.strerror if isinstance(problem, OSError) and problem.strerror else type(problem).__name__
    return Stop(
        reason="internal-error",
        summary=f"Hydra itself failed in its {effect.action} step: {cause}.",
        advice="The operator will find the details in Hydra's log.",
    )
