"""`hydra serve`, and its parts."""

import logging
import signal
import sys
from contextlib import suppress
from importlib import import_module

import click
from redis import RedisError
lazy from celery.signals import worker_ready

from orchestrator.errors import HydraError
from orchestrator.log_format import start_logging
from orchestrator.settings import Settings, load_settings, make_home
lazy from orchestrator.forge.registry import Forges
lazy from orchestrator.gateway.app import run_gateway
lazy from orchestrator.listener import listen
lazy from orchestrator.service import Main, Service, check_sandbox
lazy from orchestrator.store.store import Store
lazy from orchestrator.web.app import run_web
lazy from orchestrator.web.operations import Operations
lazy from orchestrator.worker.main import run_worker

log = logging.getLogger("hydra")

QUEUE_NAMES = ("control", "git", "forge")
SHARED_MODULES = ("kombu.transport.redis", "httpcore", "uvloop", "uvicorn.protocols.http.httptools_impl")
"""Several parts would load these after the fork, each into memory of its own."""


def _settings() -> Settings:
    settings = load_settings()
    start_logging(settings)
    return settings


@click.command()
def serve() -> None:
    """Run the webhooks and dashboard, the gateway, a worker and a private Redis."""
    settings = _settings()
    forges = Forges(settings)
    forges.check()
    settings.repository_defaults("", "")
    if not (settings.model_keys or settings.operator_file.providers):
        raise HydraError("Set HYDRA_MODEL_KEY.")
    listen(settings).close()
    for name in SHARED_MODULES:
        import_module(name)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    parts: dict[str, Main] = {"web": run_web, "gateway": run_gateway, "worker": run_worker}
    try:
        with Service(settings, parts) as service:
            service.wait_until_listening()
            hooks = (
                ", ".join(f"/webhooks/{name}" for name in forges.names)
                if settings.webhook_secret
                else "no webhooks"
            )
            log.info(
                "Hydra is ready at http://%s:%d (%s), and sweeps every %g s",
                settings.host,
                settings.port,
                hooks,
                settings.sweep_seconds,
            )
            with suppress(RedisError):  # `hydra dashboard` makes one later
                click.echo(f"Sign in to the dashboard: {Operations(settings, Store(settings)).sign_in().url}")
            service.keep_running()
    except KeyboardInterrupt:
        pass


@click.command()
def web() -> None:
    """Run only the webhooks, the dashboard and the API."""
    run_web(_settings())


@click.command()
def gateway() -> None:
    """Run only the gateway, which sandboxes talk to."""
    run_gateway(_settings())


@click.command()
@click.option(
    "-q", "--queue", "queues", multiple=True, type=click.Choice(QUEUE_NAMES), help="Default: all of them."
)
@click.option("--check", is_flag=True, help="Start only if a trial sandbox works, as `hydra serve` does.")
def worker(queues: tuple[str, ...], check: bool) -> None:
    """Run only a worker."""
    settings = _settings()
    ready = make_home(settings) / "worker-ready"  # for a cluster's readiness probe
    ready.unlink(missing_ok=True)
    worker_ready.connect(lambda **_: ready.touch(), weak=False)
    if check:
        check_sandbox(settings)
    run_worker(settings, queues)
