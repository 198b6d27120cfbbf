"""The Celery application. Its messages only wake workers; the outbox says what is owed."""

from functools import partial

from celery import Celery

from orchestrator.pipeline.facts import Action, Effect
from orchestrator.settings import Settings
from orchestrator.store.store import Store

VISIBILITY_SECONDS = 10
"""A message that comes again does no harm, so one that a dead worker held need not wait long."""
QUEUES = {
    Action.SCHEDULE: "control",
    Action.UNBLOCK: "control",
    Action.DISCARD: "control",
    Action.WATCH: "control",
    Action.PREPARE: "git",
    Action.LAUNCH: "git",
    Action.CHECKPOINT: "git",
    Action.CONCLUDE: "git",
    Action.MERGE: "git",
    Action.ARCHIVE: "git",
    Action.SYNC: "git",
    Action.PRUNE: "git",
    Action.NOTIFY: "forge",
    Action.RECONCILE: "forge",
    Action.PUBLISH: "forge",
    Action.RECHECK: "forge",
    Action.SWEEP: "forge",
}


def task_name(action: Action) -> str:
    return f"hydra.{action}"


def celery_app(settings: Settings) -> Celery:
    app = Celery("hydra", set_as_current=False, fixups=[])
    broker = settings.redis.replace("unix://", "redis+socket://", 1)
    app.conf.update(
        # Celery lets CELERY_BROKER_URL override `broker_url`; it may belong to another program.
        broker_read_url=broker,
        broker_write_url=broker,
        broker_transport_options={
            "global_keyprefix": "hydra:celery:",
            "socket_timeout": 5,
            "visibility_timeout": VISIBILITY_SECONDS,
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        task_publish_retry=False,
        task_ignore_result=True,
        task_routes={task_name(action): {"queue": queue} for action, queue in QUEUES.items()},
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
    )
    return app


def wake(app: Celery, effect: Effect, after_seconds: float | None = None) -> None:
    app.send_task(task_name(effect.action), (effect.subject,), countdown=after_seconds, ignore_result=True)


def connect(settings: Settings, app: Celery | None = None) -> Store:
    """A store that wakes the workers whenever it is given work for them."""
    return Store(settings, partial(wake, app or celery_app(settings)))
