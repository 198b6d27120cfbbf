"""The application under test: start it, wait for it, seed it, and start it afresh."""

import http.client
import os
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
from collections import deque
from contextlib import suppress
from copy import replace
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

import psutil

from containers.browser.checkout import Snapshot
from containers.context import StageContext
from containers.preparation import run_commands
from gates.app_config import App
from gates.environment import SetupError
from gates.logs import trim_log
from gates.process import in_bash

POLL_SECONDS = 0.02
STOP_SECONDS = 5
LOG_LINES = 500
LINE_BYTES = 2000


class AppError(Exception):
    def __init__(self, summary: str, log: str = "") -> None:
        super().__init__(summary)
        self.summary, self.log = summary, log


class LiveApp:
    def __init__(self, context: StageContext, config: App, scratch: Path) -> None:
        self.config = config
        self._context = context
        self._url = urlsplit(config.url)
        self._host = self._url.hostname or ""
        self._port = self._url.port or (443 if self._url.scheme == "https" else 80)
        scratch.mkdir()
        self._backup = scratch / "checkout"
        self._snapshot: Snapshot | None = None
        self._temporary = scratch / "tmp"
        self.environment = {**context.environment, "TMPDIR": str(self._temporary), "APP_URL": config.url}
        self._process: subprocess.Popen[bytes] | None = None
        self._reader = threading.Thread()
        self._lines: deque[bytes] = deque(maxlen=LOG_LINES)

    @property
    def origin(self) -> str:
        return f"{self._url.scheme}://{self._url.netloc}"

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def log(self) -> str:
        return trim_log(b"".join(self._lines.copy()).decode(errors="replace"))

    def restart(self) -> None:
        self.stop()
        if self._listening():
            raise AppError(
                f"Something other than the app listens at {self.origin}. `app.start` must be the only "
                "command that starts it, and must keep it in the foreground."
            )
        self._temporary.mkdir()
        self._lines.clear()
        if self._snapshot is None:
            self._run("build", self.config.build)
            self._snapshot = Snapshot(self._context.workspace, self._backup)
        self._process = subprocess.Popen(
            in_bash(self.config.start),
            cwd=self._context.workspace,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._reader = threading.Thread(target=self._follow, args=(self._process.stdout,), daemon=True)
        self._reader.start()
        self._wait_until_ready(self._process)
        self._run("seed", self.config.seed)

    def stop(self) -> None:
        """Also undoes what the app did to the checkout and to its temporary folder."""
        if self._process is None:
            return
        process, self._process = self._process, None
        family = []
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
        # The pipe closes when the last of them has gone.
        self._reader.join(STOP_SECONDS)
        deadline = time.monotonic() + STOP_SECONDS
        while self._listening() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        shutil.rmtree(self._temporary, ignore_errors=True)
        self.restore_checkout()

    def restore_checkout(self) -> None:
        if self._snapshot:
            self._snapshot.restore()

    def _run(self, key: str, commands: tuple[str, ...]) -> None:
        try:
            run_commands(replace(self._context, environment=self.environment), key, commands)
        except SetupError as fault:
            log = f"{fault.log}\n\nThe app's log:\n{self.log}" if self._process else fault.log
            raise AppError(str(fault), log) from None

    def _follow(self, pipe: IO[bytes]) -> None:
        with pipe:
            while line := pipe.readline(LINE_BYTES):
                self._lines.append(line)

    def _wait_until_ready(self, process: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + self.config.ready_seconds
        path = self.config.ready or self._url.path or "/"
        pause, answer = POLL_SECONDS, "it did not answer"
        while (left := deadline - time.monotonic()) > 0:
            if process.poll() is not None:
                self._reader.join(1)
                hint = " It must stay in the foreground." if process.returncode == 0 else ""
                raise AppError(
                    f"The app ended with status {process.returncode} before it was ready.{hint}", self.log
                )
            with suppress(OSError, http.client.HTTPException):
                status = self._status(path, left)
                if status < (400 if self.config.ready else 500):
                    return
                # Each request may add to the log, and push the cause out of it.
                pause, answer = min(pause * 2, 1), f"it answered with status {status}"
            time.sleep(pause)
        raise AppError(
            f"The app was not ready at {self.origin}{path} within {self.config.ready_seconds:g} seconds: "
            f"{answer}.",
            self.log,
        )

    def _status(self, path: str, seconds: float) -> int:
        connection = http.client.HTTPConnection(self._host, self._port, timeout=seconds)
        if self._url.scheme == "https":
            # On loopback, a certificate is self-signed.
            trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
            connection = http.client.HTTPSConnection(
                self._host, self._port, timeout=seconds, context=trusting
            )
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            response.read(1 << 20)
            return response.status
        finally:
            connection.close()

    def _listening(self) -> bool:
        with suppress(OSError), socket.create_connection((self._host, self._port), 1):
            return True
        return False
