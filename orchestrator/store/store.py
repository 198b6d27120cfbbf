"""One connection to everything that Hydra stores."""

from collections.abc import Callable

from redis import Redis

from orchestrator.pipeline.facts import Effect
from orchestrator.settings import Settings
from orchestrator.store.attempts import Attempts, log_name
from orchestrator.store.blobs import Blobs
from orchestrator.store.forge_notes import ForgeNotes
from orchestrator.store.leases import Leases
from orchestrator.store.outbox import Outbox
from orchestrator.store.runs import Runs
lazy from orchestrator.store.bucket import Bucket  # slow to import


def open_blobs(settings: Settings) -> Blobs:
    if not settings.s3_bucket:
        return Blobs(settings.home / "blobs")
    return Bucket(settings)


class Store:
    def __init__(self, settings: Settings, wake: Callable[[Effect], None] | None = None) -> None:
        """Without `wake`, workers find new work at their next tick."""
        self.redis = Redis.from_url(
            settings.redis,
            decode_responses=True,
            socket_timeout=5,
            socket_connect_timeout=2,
            max_connections=1000,
        )
        self.outbox = Outbox(self.redis, wake)
        self.runs = Runs(self.redis, self.outbox)
        self.attempts = Attempts(self.redis, self.outbox)
        self.notes = ForgeNotes(self.redis)
        self.leases = Leases(self.redis)
        self.blobs = open_blobs(settings)

    def once_per(self, name: str, seconds: float) -> bool:
        """True for one caller in each period, however many workers ask."""
        return bool(self.redis.set(f"hydra:period:{name}", 1, nx=True, px=int(seconds * 1000)))

    def log(self, attempt: str, start: int = 0) -> list[str]:
        """An attempt's log, live or archived."""
        if lines := self.attempts.log(attempt, start):
            return lines
        try:
            with self.blobs.open(log_name(attempt)) as file:
                return file.read().decode().splitlines()[start:]
        except FileNotFoundError:
            return []
