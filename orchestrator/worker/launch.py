"""Starts each stage's sandbox."""

import time
from pathlib import Path

from containers.protocol import Cause, Job, error
from gates.openspec.model import ChangeError
from orchestrator.pipeline import facts
from orchestrator.pipeline.run import RunKey
from orchestrator.sandbox.base import Launch, SandboxError
from orchestrator.sandbox.images import image_for, services_for
from orchestrator.settings import Settings
from orchestrator.worker.context import Context, Halt
from orchestrator.worker.jobs import job_for
from orchestrator.worker.spares import spare_for_next_stage

SAVING_SECONDS = 30
"""What a runner gets after its stage's time is up, to save the work and say why."""


def launch(context: Context, name: str) -> None:
    store, settings = context.store, context.settings
    run = store.runs.of_attempt(name)
    state = store.attempts.state(name)
    if not run or not run.running or run.running.name != name or state.launched or state.over:
        return
    mirror, work = context.mirror(run.key), run.placed
    if not all(map(mirror.has, {run.running.commit, work.rules_commit, work.base_commit})):
        mirror.fetch(work.ref, work.base_ref)
    try:
        job, fallback_model = job_for(context, run, run.running)
        ticket = store.attempts.open(name, job, fallback_model=fallback_model, budget_usd=run.budget_left)
        if not state.nonce and settings.sandbox != "bubblewrap":
            # Waiting for a node or an image is neither silence nor the stage's own time.
            begun = time.time() + settings.start_seconds
            store.attempts.note(name, heard=begun, deadline=begun + job.seconds)
        # A live sandbox may still lack its services, if a worker died while it started them.
        if not state.nonce or context.sandbox.inspect(name) is None:
            context.sandbox.launch(_launch_of(settings, run.key, name, ticket, job, mirror.objects))
    except ChangeError as problem:
        store.attempts.end(name, error(Cause.SETUP, "The change can no longer be read.", str(problem)))
    except Halt as halt:
        store.runs.apply(run.key, facts.Stopped(run.epoch, halt.stop))
    except SandboxError as problem:
        store.attempts.end(name, error(problem.cause, "Its sandbox did not start.", str(problem)))
    store.attempts.note(name, launched=1)
    spare_for_next_stage(context, run)


def _launch_of(settings: Settings, key: RunKey, name: str, ticket: str, job: Job, objects: Path) -> Launch:
    return Launch(
        name=name,
        ticket=ticket,
        objects=objects,
        commits=tuple(filter(None, (job.commit, job.base_commit, job.rules_commit, job.reviewed_from))),
        image=image_for(settings, job),
        services=services_for(settings, job),
        limits=settings.stage_limits(job.seconds + SAVING_SECONDS),
        run=str(key),
    )
