"""Starts a run's next sandboxes before they are due. Only on bubblewrap: a container depends on its job."""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from containers.preload import SETUP_MODULES, modules_for
from containers.protocol import Stage
from orchestrator.pipeline.plan import likely_stages
from orchestrator.pipeline.run import Run, RunKey
from orchestrator.pipeline.schedule import Standing
from orchestrator.sandbox.base import Sandbox, SandboxError
from orchestrator.sandbox.bubblewrap import Bubblewrap
from orchestrator.worker.casting import engine_for
from orchestrator.worker.context import Context

SPARES_PER_SLOT = 2
BETWEEN_STAGES_SECONDS = 30


def spare_for_first_stage(context: Context, key: RunKey) -> None:
    """It starts while the caller goes on to read the forge."""
    threading.Thread(target=_start, args=(context, key, "", SETUP_MODULES), daemon=True).start()


def spares_for_next_stages(context: Context, run: Run) -> None:
    """Up to the next agent, whose engine may take longer to load than the gates before it take to run."""
    for stage in likely_stages(run):
        only_replays = stage is Stage.BROWSER and run.browsed
        engine = None if only_replays else engine_for(context.settings, stage)
        _start(context, run.key, stage, modules_for(stage, engine, setup=bool(run.placed.config.setup)))
        if engine:
            return


def drop_spares(sandbox: Sandbox, active: Iterable[Standing] = ()) -> None:
    """All but those whose run is about to use them."""
    if isinstance(sandbox, Bubblewrap):
        recent = time.time() - BETWEEN_STAGES_SECONDS
        sandbox.drop_spares(keep=(str(run.key) for run in active if run.attempt or run.since > recent))


def _start(context: Context, key: RunKey, stage: str, modules: tuple[str, ...]) -> None:
    sandbox, settings = context.sandbox, context.settings
    if isinstance(sandbox, Bubblewrap) and len(sandbox.spares()) < SPARES_PER_SLOT * settings.slots:
        objects, limits = context.mirror(key).objects, settings.stage_limits(0)
        with suppress(SandboxError, OSError):  # the stage's own launch says what is wrong
            sandbox.start_spare(str(key), stage, objects, limits, modules)
