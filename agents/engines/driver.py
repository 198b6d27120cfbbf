"""Runs an agent on the engine that the operator chose, with its hooks and its subagent."""

import asyncio
import shlex
import sys
import time
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from agents.collector import collector_paused
from agents.engines.base import Assignment, Ending, Unfinished
from agents.engines.explore import with_explore
from agents.hooks.session import Engine, Hooks
from agents.hooks.shared import Shared, Tally
from agents.options import ENGINE_MODULES, EngineName


def drive(assignment: Assignment, tally: Tally) -> object:
    """The agent's report, as decoded JSON. Raises `Unfinished` if there is none."""
    engine = load_engine(assignment.options.engine)
    with TemporaryDirectory(prefix="hydra-", ignore_cleanup_errors=True) as scratch:
        shared = Shared(Path(scratch), tally)
        assignment = replace(assignment, environment=_environment(assignment, shared))
        assignment = with_explore(assignment, partial(_run, engine, shared))
        return asyncio.run(_watch(engine, shared, assignment))


def load_engine(name: EngineName) -> Engine:
    with collector_paused():
        engine: Engine = import_module(ENGINE_MODULES[name]).run
        return engine


def _environment(assignment: Assignment, shared: Shared) -> dict[str, str]:
    program = shared.scratch / "bin/hydra"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -I -m agents.toolbox "$@"\n')
    program.chmod(0o755)
    return {
        **assignment.environment,
        "PATH": f"{program.parent}:{assignment.environment['PATH']}",
        "HYDRA_CHECKPOINTS": str(shared.checkpoints),
    }


async def _run(engine: Engine, shared: Shared, assignment: Assignment) -> object:
    hooks = Hooks(assignment, shared)
    try:
        return await engine(assignment, hooks)
    except Unfinished as unfinished:
        # It stands by its report, and whoever reads that will see the same unfinished work.
        if hooks.standing_report is not None and unfinished.ending in (Ending.NO_REPORT, Ending.OUT_OF_TURNS):
            return hooks.standing_report
        raise


async def _watch(engine: Engine, shared: Shared, assignment: Assignment) -> object:
    agent = asyncio.create_task(_run(engine, shared, assignment))
    while not agent.done():
        patience = shared.heard_at + assignment.silence_seconds - time.monotonic()
        if patience <= 0:
            agent.cancel()
            await asyncio.gather(agent, return_exceptions=True)
            raise Unfinished(Ending.SILENT, shared.last_line)
        await asyncio.wait([agent], timeout=patience)
    return agent.result()
