"""Threads of their own for some effects, so that however slow those are, they hold up no others."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from orchestrator.pipeline.facts import Effect

log = logging.getLogger(__name__)


class Lane:
    """What waits here is still in the outbox, so it is not lost with the process."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads)
        self._waiting: set[Effect] = set()
        self._lock = threading.Lock()

    def add(self, effect: Effect, work: Callable[[Effect], object]) -> None:
        with self._lock:
            if effect not in self._waiting:
                self._waiting.add(effect)
                self._pool.submit(self._run, effect, work)

    def close(self) -> None:
        """Lets those that have begun finish."""
        self._pool.shutdown(cancel_futures=True)

    def _run(self, effect: Effect, work: Callable[[Effect], object]) -> None:
        with self._lock:
            self._waiting.remove(effect)
        try:
            work(effect)
        except Exception:
            log.exception("%s was interrupted, and will be sent again", effect)
