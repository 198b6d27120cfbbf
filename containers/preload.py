"""What a spare sandbox imports while it waits for its stage. A wrong guess changes no result."""

import gc
import importlib
import os
import select
import socket
from contextlib import suppress

from agents.collector import collector_paused
from agents.options import ENGINE_MODULES, EngineName
from containers.protocol import AUDITS, REVIEWS, Stage

PRELOAD_VARIABLE = "HYDRA_PRELOAD"
SETUP_MODULES = ("gates.services", "containers.warm")
SHARED_MODULES = dict.fromkeys(REVIEWS, "review") | dict.fromkeys(AUDITS, "audit")


def stage_module(stage: Stage) -> str:
    return f"containers.stages.{SHARED_MODULES.get(stage, stage)}"


def modules_for(stage: Stage, engine: EngineName | None, *, setup: bool) -> tuple[str, ...]:
    modules = [*(SETUP_MODULES if setup else ()), stage_module(stage)]
    if engine:
        modules += ["containers.browser.tester"] if stage is Stage.BROWSER else []
        modules += [ENGINE_MODULES[engine]]
    return tuple(modules)


def preload(orders: socket.socket) -> None:
    """Until the order comes."""
    with collector_paused():
        for module in os.environ.get(PRELOAD_VARIABLE, "").split():
            if select.select([orders], [], [], 0)[0]:
                break
            with suppress(Exception):  # a stage that needs it meets the fault again, and reports it
                importlib.import_module(module)
        gc.freeze()
