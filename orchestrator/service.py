"""Starts Hydra's parts as child processes, restarts any that dies, and stops them in order."""

import fcntl
import logging
import os
import select
import shutil
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import IO, NoReturn, Self

from redis import Redis, RedisError

from orchestrator.errors import HydraError
from orchestrator.log_format import start_logging
from orchestrator.part import Part
from orchestrator.sandbox.base import SandboxError
from orchestrator.sandbox.registry import open_bubblewrap, open_sandbox
from orchestrator.settings import Settings, make_home

log = logging.getLogger(__name__)

MAX_SOCKET_PATH = 107
START_SECONDS = 120
STOP_SECONDS = 10
RESTART_SECONDS = 2

Main = Callable[[Settings], object]


class Service:
    def __init__(
        self, settings: Settings, parts: Mapping[str, Main], output: IO[bytes] | None = None
    ) -> None:
        self._settings = settings
        self._output = output
        self._parts = [Part(name, partial(self._become, main)) for name, main in parts.items()]
        self._redis: list[Part] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        settings = self._settings
        with ExitStack() as cleanup:
            self._own_home(cleanup)
            cleanup.callback(_stop, self._redis)
            cleanup.callback(open_bubblewrap(settings).drop_spares)  # a worker that is killed leaves them
            cleanup.callback(_stop, self._parts)
            if not settings.redis_url:
                command = _redis_command(settings)
                self._redis.append(
                    Part("redis", partial(self._become, lambda _: os.execv(command[0], command)))
                )
                self._redis[0].start()
            self._wait_for_redis()
            for part in self._parts:
                part.start()
            check_sandbox(settings)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def stop_at_once(self) -> None:
        """When no work is in flight. A worker would take up to a second to notice a plea to stop."""
        for part in self._parts:
            part.end_by(0)

    def dead_parts(self) -> list[Part]:
        return [part for part in (*self._redis, *self._parts) if part.started and part.has_ended()]

    def keep_running(self) -> NoReturn:
        while True:
            if not self.dead_parts():
                select.select([*self._redis, *self._parts], [], [])
            for part in self.dead_parts():
                time.sleep(max(0, part.started + RESTART_SECONDS - time.monotonic()))
                log.error("%s ended unexpectedly; starting it again", part.name)
                part.start()

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self.dead_parts() and time.monotonic() < deadline:
            try:
                socket.create_connection((self._settings.host, self._settings.port), 1).close()
                return
            except OSError:
                time.sleep(0.05)
        raise HydraError("Hydra's parts did not start; the reason is above.")

    def _own_home(self, cleanup: ExitStack) -> None:
        home = make_home(self._settings)
        self._lock = cleanup.enter_context((home / "lock").open("w"))
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise HydraError(f"Another Hydra is running in {home}.") from None

    def _become(self, main: Main) -> None:
        self._lock.close()
        os.chdir(self._settings.home)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        if self._output:
            for standard in (1, 2):
                os.dup2(self._output.fileno(), standard)
        start_logging(self._settings)
        main(self._settings)

    def _wait_for_redis(self) -> None:
        deadline = time.monotonic() + (START_SECONDS if self._redis else 2)
        with Redis.from_url(self._settings.redis, socket_connect_timeout=2, retry=None) as redis:
            while True:
                try:
                    redis.ping()
                    return
                except RedisError as problem:
                    if self.dead_parts() or time.monotonic() > deadline:
                        where = (
                            f"see {self._settings.home / 'redis.log'}"
                            if self._redis
                            else "check HYDRA_REDIS_URL"
                        )
                        raise HydraError(f"Redis does not answer ({where}): {problem}") from None
                    time.sleep(0.005)


def check_sandbox(settings: Settings) -> None:
    try:
        open_sandbox(settings).check()
    except SandboxError as problem:
        raise HydraError(str(problem)) from None


def _stop(parts: Sequence[Part]) -> None:
    for part in parts:
        part.terminate()
    deadline = time.monotonic() + STOP_SECONDS
    for part in parts:
        part.end_by(deadline)


def _redis_command(settings: Settings) -> list[str]:
    program = shutil.which("redis-server")
    if program is None:
        raise HydraError("redis-server is not installed. Install it, or set HYDRA_REDIS_URL.")
    if len(bytes(settings.redis_socket)) > MAX_SOCKET_PATH:
        raise HydraError(f"HYDRA_HOME is too long a path to hold a socket: {settings.redis_socket}")
    options = {
        "port": "0",
        "unixsocket": str(settings.redis_socket),
        "unixsocketperm": "600",
        "logfile": "redis.log",
        "appendonly": "yes",
        "save": "",
        "maxmemory-policy": "noeviction",
    }
    return [program, *(word for name, value in options.items() for word in (f"--{name}", value))]
