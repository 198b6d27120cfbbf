"""Looks for what webhooks did not bring."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from orchestrator import labels
from orchestrator.forge.base import ForgeError, RateLimited
from orchestrator.pipeline.facts import Action, Effect
from orchestrator.pipeline.run import LOCAL, Phase, RunKey
from orchestrator.worker.context import Context

log = logging.getLogger(__name__)

SWEEPS_BETWEEN_IDLE_LOOKS = 10
REQUESTS_AT_ONCE = 4


def sweep(context: Context, forge_name: str) -> None:
    forge, store = context.forges[forge_name], context.store
    store.notes.set_identity(forge_name, forge.me())
    # What is less urgent is looked for less often, and at once if Redis has lost its data.
    thorough = store.once_per(
        f"idle {forge_name}", context.settings.sweep_seconds * SWEEPS_BETWEEN_IDLE_LOOKS
    )
    patterns = [pattern for name, pattern in context.forges.patterns if name == forge_name]
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as pool:
        repos = {
            repo
            for found in pool.map(partial(_repositories, context, forge_name), patterns)
            for repo in found
        }
        list(pool.map(partial(_sweep_repository, context, forge_name, thorough=thorough), sorted(repos)))
    store.outbox.add(*_follow_ups(context, forge_name, thorough=thorough))


@contextmanager
def _logging_refusals(forge_name: str, place: str) -> Iterator[None]:
    try:
        yield
    except RateLimited:
        raise
    except ForgeError as problem:
        log.warning("Could not sweep %s:%s: %s", forge_name, place, problem)


def _repositories(context: Context, forge_name: str, pattern: str) -> list[str]:
    owner, _, name = pattern.partition("/")
    with _logging_refusals(forge_name, pattern):
        return (
            [repo.lower() for repo in context.forges[forge_name].repositories(owner)]
            if name == "*"
            else [pattern]
        )
    return []


def _sweep_repository(context: Context, forge_name: str, repo: str, *, thorough: bool) -> None:
    runs, effects = context.store.runs, []
    commands = labels.command_labels(context.settings).keys()
    if thorough and context.settings.spec_sync_url:
        effects.append(Effect(Action.SYNC, str(RunKey(forge_name, repo, 0))))
    with _logging_refusals(forge_name, repo):
        wanted = [*commands, labels.YOLO, *(labels.RUNNING if thorough else ())]
        for issue in context.forges[forge_name].labelled(repo, wanted):
            key = RunKey(forge_name, repo, issue.number)
            run = runs.get(runs.owner(key))
            unseen_yolo = run and labels.YOLO in issue.labels and issue.number not in run.yolo
            if issue.labels & commands or unseen_yolo or (not run and issue.labels & labels.RUNNING):
                effects.append(Effect(Action.RECONCILE, str(key)))
    context.store.outbox.add(*effects)


def _follow_ups(context: Context, forge_name: str, *, thorough: bool) -> Iterator[Effect]:
    """Active runs may have been closed. So may finished ones, or pushed to, but that is less urgent."""
    store = context.store
    keys = {standing.key for standing in store.runs.active()}
    if thorough:
        keys.update(store.runs.with_open_pulls())
    for key in keys:
        if key.forge != forge_name or key.forge == LOCAL or not (run := store.runs.get(key)):
            continue
        if run.phase.active:
            yield Effect(Action.RECONCILE, str(key))
        if run.pull:
            yield Effect(Action.RECONCILE, str(key.at(run.pull.number)))
        if run.phase is Phase.BLOCKED:
            yield Effect(Action.PREPARE, str(key))
        if run.phase is Phase.DONE:
            yield Effect(Action.PUBLISH, str(key))
