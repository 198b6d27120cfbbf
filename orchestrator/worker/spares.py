"""Starts a run's next sandbox before it is due. Only on bubblewrap: a container depends on its job."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from containers.preload import SETUP_MODULES, modules_for
from containers.protocol import Stage
from orchestrator.pipeline.plan import likely_next_stage
from orchestrator.pipeline.run import Run, RunKey
from orchestrator.pipeline.schedule import Standing
from orchestrator.sandbox.base import Sandbox, SandboxError
from orchestrator.sandbox.bubblewrap import Bubblewrap
from orchestrator.worker.casting import engine_for
from orchestrator.worker.context import Context

HEAD_START_SECONDS = 0.1
"""For which a new stage has the machine to itself."""
BETWEEN_STAGES_SECONDS = 30
READING_SECONDS = 5
"""A first spare is there before its run, while the forge is read."""
_COUNTING = threading.Lock()


def spare_for_first_stage(context: Context, key: RunKey) -> None:
    """It starts while the caller goes on to read the forge."""
    threading.Thread(target=_start, args=(context, key, SETUP_MODULES), daemon=True).start()


def spare_for_next_stage(context: Context, run: Run) -> None:
    if stage := likely_next_stage(run):
        if len(run.attempts) == run.cycle + 1:  # the forge is busy with the label then
            time.sleep(HEAD_START_SECONDS)
            if not (now := context.store.runs.get(run.key)) or not now.running:
                return  # it has failed at once, and its spare would take the place of another run's
        only_replays = stage is Stage.BROWSER and run.browsed
        engine = None if only_replays else engine_for(context.settings, stage)
        _start(context, run.key, modules_for(stage, engine, setup=bool(run.placed.config.setup)))


def drop_unwanted_spares(sandbox: Sandbox, active: Iterable[Standing]) -> None:
    if isinstance(sandbox, Bubblewrap):
        recent = time.time() - BETWEEN_STAGES_SECONDS
        wanted = (str(run.key) for run in active if run.attempt or run.since > recent)
        sandbox.drop_spares(keep=wanted, grace_seconds=READING_SECONDS)


def _start(context: Context, key: RunKey, modules: tuple[str, ...]) -> None:
    sandbox, settings = context.sandbox, context.settings
    if isinstance(sandbox, Bubblewrap):
        with _COUNTING, suppress(SandboxError, OSError):  # the stage's own launch says what is wrong
            if len(sandbox.spares()) < settings.slots:
                sandbox.start_spare(str(key), context.mirror(key).objects, settings.stage_limits(0), modules)
