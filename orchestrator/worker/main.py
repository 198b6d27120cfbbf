"""Runs a Celery worker, with Beat inside it. Any number may run: periodic work is claimed in Redis."""

import logging
import threading
import time
import warnings
from collections.abc import Sequence

from celery.beat import Scheduler, Service
from celery.exceptions import SecurityWarning
from celery.signals import setup_logging
from redis import RedisError

from orchestrator.forge.registry import Forges
from orchestrator.pipeline.facts import Action
from orchestrator.queues import QUEUES, celery_app, connect
from orchestrator.sandbox.registry import open_bubblewrap, open_sandbox
from orchestrator.settings import Settings
from orchestrator.worker.context import Context
from orchestrator.worker.lane import Lane
from orchestrator.worker.prune import PRUNE_SECONDS, prune_disk
from orchestrator.worker.tasks import register
from orchestrator.worker.ticks import register_tick

log = logging.getLogger(__name__)


def run_worker(settings: Settings, queues: Sequence[str] = ()) -> None:
    """With no queue named, it takes them all."""
    queues = queues or sorted(set(QUEUES.values()))
    app = celery_app(settings)
    context = Context(settings, connect(settings, app), Forges(settings), open_sandbox(settings))
    threads = 16 + 2 * settings.slots
    # Neither a slow API nor a burst of new runs may hold up the stages.
    lanes = dict.fromkeys((action for action in Action if QUEUES[action] == "forge"), Lane(threads))
    lanes[Action.PREPARE] = Lane(threads)
    register(app, context, lanes)
    register_tick(app, context)
    if "git" in queues:
        if settings.signing_key:
            settings.author.sign(b"A key that cannot sign is refused now, and not after a build.", 0)
        threading.Thread(target=_tidy_hourly, args=(context,), daemon=True).start()
    if "control" in queues:
        threading.Thread(
            target=Service(app, max_interval=1, scheduler_cls=Scheduler).start, daemon=True
        ).start()
    setup_logging.connect(lambda **_: None, weak=False)  # A listener tells Celery to leave logging alone.
    warnings.filterwarnings("ignore", category=SecurityWarning)  # About root and pickle; messages are JSON.
    logging.getLogger("kombu.transport.virtual.base").setLevel(logging.ERROR)  # It frets at each shutdown.
    worker = app.Worker(
        quiet=True,
        redirect_stdouts=False,
        queues=list(queues),
        pool_cls="threads",
        concurrency=threads,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    open_bubblewrap(settings).drop_spares()  # an older Hydra may have started them
    try:
        worker.start()
    finally:
        for lane in set(lanes.values()):
            lane.close()
        open_bubblewrap(settings).drop_spares()


def _tidy_hourly(context: Context) -> None:
    """Not a task, since any worker may take one of those, and each has a disk of its own."""
    while True:
        time.sleep(PRUNE_SECONDS)
        try:
            prune_disk(context)
        except (OSError, RedisError) as problem:
            log.warning("Could not prune this worker's disk: %s", problem)
