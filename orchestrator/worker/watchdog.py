"""Notices sandboxes that ended without a word, went silent or were left behind."""

import time

from containers.protocol import Cause, error
from orchestrator.pipeline.facts import Action, Effect
from orchestrator.pipeline.run import Phase
from orchestrator.worker.context import Context
from orchestrator.worker.spares import drop_unwanted_spares

HEARTBEAT_SECONDS = 120
GRACE_SECONDS = 120
STARTED = time.time()


def watch(context: Context, _: str) -> None:
    store = context.store
    # Listed first: a sandbox that starts meanwhile must not look like an orphan.
    existing = set(context.sandbox.names())
    active = store.runs.active()
    running = {standing.attempt for standing in active if standing.attempt}
    for name in running:
        _check(context, name)
    effects = [Effect(Action.DISCARD, name) for name in existing - running]
    if any(standing.phase in (Phase.WAITING, Phase.QUEUED_TO_MERGE) for standing in active):
        effects.append(Effect(Action.SCHEDULE))
    store.outbox.add(*effects)
    drop_unwanted_spares(context.sandbox, active)


def _check(context: Context, name: str) -> None:
    attempts, now = context.store.attempts, time.time()
    state = attempts.state(name)
    if not state.launched or state.over:
        return
    if ended := context.sandbox.inspect(name):
        attempts.end(name, error(ended.cause, ended.detail))
    elif now > state.deadline + GRACE_SECONDS:
        attempts.end(name, error(Cause.DEADLINE, "Its sandbox ran past its time limit."))
    elif now > max(state.heard, STARTED) + HEARTBEAT_SECONDS:
        attempts.end(name, error(Cause.SILENT, f"Its sandbox was silent for {HEARTBEAT_SECONDS} seconds."))
