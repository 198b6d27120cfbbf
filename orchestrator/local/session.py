"""One run on a private Hydra: its own Redis, gateway and worker, for as long as the run lasts."""

import gc
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from agents.collector import collector_paused
from gates.config import CONFIG_FILE
from gates.openspec.mentions import valid_name
from orchestrator.commands.follow import Follower
from orchestrator.errors import HydraError
from orchestrator.local.checkout import Checkout
from orchestrator.local.report import write_report
from orchestrator.pipeline import facts
from orchestrator.pipeline.run import LOCAL, Brief, Command, Phase, Request, Run, RunKey, Stop
from orchestrator.queues import connect
from orchestrator.sandbox.registry import open_sandbox
from orchestrator.service import Service
from orchestrator.settings import Settings, make_home
from orchestrator.store.store import Store

NO_FORGE = dict.fromkeys(
    ("redis_url", "repos", "forgejo_token", "github_token", "github_app_id", "github_app_key"), ""
)


def _load_and_run(name: str, settings: Settings) -> None:
    """After the fork, so that the parts load side by side."""
    with collector_paused():
        main = resolve_name(name)
        gc.freeze()
    main(settings)


PARTS = {
    "worker": partial(_load_and_run, "orchestrator.worker.main:run_worker"),
    "gateway": partial(_load_and_run, "orchestrator.gateway.app:run_gateway"),
}


def new_home(settings: Settings) -> Path:
    folder = make_home(settings) / "local"
    folder.mkdir(exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%m%d-"), dir=folder))


def run_locally(
    settings: Settings,
    checkout: Checkout,
    change: str,
    number: int,
    command: Command,
    echo: Callable[[str], None],
) -> tuple[Run, Path]:
    """Returns the finished run, and its report."""
    if not valid_name(change):
        raise HydraError(f"{change!r} is not a change's name. `hydra spec list` shows them.")
    if unsaved := checkout.uncommitted(f"openspec/changes/{change}", CONFIG_FILE):
        raise HydraError(f"Hydra builds what is committed. Commit {', '.join(unsaved)} first.")
    if checkout.branch == f"feature/{number}/{change}":
        raise HydraError(f"Hydra writes to {checkout.branch}. Check out the branch that it should build on.")
    local = {"local_repo": checkout.root, "local_base": checkout.branch, "forgejo_url": None}
    settings = settings.model_copy(update=NO_FORGE | local)
    key = RunKey(LOCAL, f"local/{checkout.root.name}", number)
    brief = Brief(title=change, text=f"Build openspec/changes/{change}")
    log = settings.home / "hydra.log"
    try:
        with (
            log.open("wb") as output,
            Service(settings, PARTS, output) as service,
        ):
            store = connect(settings)
            store.runs.apply(
                key,
                facts.Requested(Request(command=command, event="", actor="", brief=brief)),
                new_builds=True,
            )
            follower = Follower(store, echo)
            try:
                run = _follow(store, key, follower, service, log)
            except KeyboardInterrupt:
                store.runs.apply(key, facts.Cancelled("you interrupted it"))
                run = _follow(store, key, follower, service, log)
            if not settings.notify_url:  # or the news may still be on its way
                service.stop_at_once()
            return run, write_report(run, store, settings.home)
    finally:
        sandbox = open_sandbox(settings)
        for name in sandbox.names():
            sandbox.remove(name)


def _follow(store: Store, key: RunKey, follower: Follower, service: Service, log: Path) -> Run:
    while True:
        run = store.runs.get(key)
        assert run is not None
        follower.show(run)
        discarding = run.attempts and store.outbox.stamp(
            facts.Effect(facts.Action.DISCARD, run.attempts[-1].name)
        )
        if not run.phase.active and not discarding:
            return store.runs.get(key) or run
        if dead := service.dead_parts():
            raise HydraError(f"Hydra's {dead[0].name} ended unexpectedly. See {log}.")
        if run.phase is Phase.BLOCKED:
            stop = Stop(
                reason="dependency",
                summary=f"The change depends on {', '.join(run.waits_for)}. Merge that first.",
            )
            store.runs.apply(key, facts.Stopped(run.epoch, stop))
        time.sleep(0.05)
