"""One of Hydra's processes. It is forked, so all of them share the libraries that are already loaded."""

import ctypes
import gc
import os
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable
from typing import NoReturn

from orchestrator.errors import HydraError
from orchestrator.sandbox.supervisor import pidfd_open

PR_SET_PDEATHSIG = 1
PR_SET_NAME = 15
STOPS = (signal.SIGINT, signal.SIGTERM)
LIBC = ctypes.CDLL(None)


class Part:
    def __init__(self, name: str, main: Callable[[], object]) -> None:
        self.name, self._main = name, main
        self.started = 0.0
        self._pid = self._handle = 0

    def start(self) -> None:
        sys.stdout.flush()
        gc.freeze()  # or the collector would write to, and so copy, each shared page
        # Until it has its own handlers, a signal would make the child unwind its parent's stack.
        signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)
        try:
            self.started, self._pid = time.monotonic(), os.fork()
            if not self._pid:
                self._live()
            self._handle = pidfd_open(self._pid)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)

    def fileno(self) -> int:
        """Becomes readable when the process ends."""
        return self._handle

    def has_ended(self, patience: float | None = 0) -> bool:
        if self._pid:
            ending = select.poll()
            ending.register(self)
            if ending.poll(None if patience is None else max(0, patience) * 1000):
                os.waitpid(self._pid, 0)
                os.close(self._handle)
                self._pid = 0
        return not self._pid

    def terminate(self) -> None:
        if self._pid:
            os.kill(self._pid, signal.SIGTERM)

    def end_by(self, deadline: float) -> None:
        if not self.has_ended(deadline - time.monotonic()):
            os.killpg(self._pid, signal.SIGKILL)
            self.has_ended(None)

    def _live(self) -> NoReturn:
        try:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            # Ctrl-C reaches only the parent, which stops the parts in order. If it is killed, they follow.
            os.setpgid(0, 0)
            LIBC.prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
            LIBC.prctl(PR_SET_NAME, f"hydra-{self.name}".encode())
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)
            self._main()
        except HydraError as problem:
            print(f"Error: {problem}", file=sys.stderr, flush=True)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)
