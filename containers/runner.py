"""A sandbox's first process. It claims the job, watches the stage, and hands back commits and the result."""

# ruff: noqa: E402

import contextlib
import ctypes
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NoReturn
lazy import traceback

# msgspec prefers this for the sake of older Pythons, and it would add a seventh to every stage's start.
sys.modules["typing_extensions"] = None  # type: ignore[assignment]
import msgspec

del sys.modules["typing_extensions"]

from containers import limits, stage_process
from containers.artifacts import upload_artifacts
from containers.keeper import Keeper
from containers.limits import Exit, Watch
from containers.live_log import LiveLog
from containers.protocol import ARTIFACTS, TICKET_VARIABLE, Cause, Claim, Result, Stage, error
from containers.source import fetch_source
from containers.stage_process import Order, Report
from containers.uplink import ADDRESS, Dismissed, Refused, TooLarge, Uplink
from containers.workspace import GitError, workspace_of
from gates.results import Status

PR_SET_DUMPABLE = 4
CHECKPOINT_SECONDS = 0.25
EXITS = {Cause.MEMORY: Exit.MEMORY, Cause.DEADLINE: Exit.DEADLINE}


class StageProcess:
    """Forked before the claim, so that the runner's token is never in its memory."""

    def __init__(self) -> None:
        self._channel, theirs = socket.socketpair()
        output, their_output = os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            self._channel.close()
            os.setsid()
            with Path(os.devnull).open("rb") as nothing:
                os.dup2(nothing.fileno(), 0)
            for standard in (1, 2):
                os.dup2(their_output, standard)
            limits.limit_processes()
            stage_process.serve(theirs)
            os._exit(0)
        theirs.close()
        os.close(their_output)
        self.output: BinaryIO = os.fdopen(output, "rb")
        self.code: int | None = None
        self._unread = bytearray()

    def fileno(self) -> int:
        """Before its order, it becomes readable only if the process ends."""
        return self._channel.fileno()

    def order(self, order: Order) -> None:
        self._channel.sendall(msgspec.json.encode(order) + b"\n")

    def reports(self, seconds: float) -> list[Report] | None:
        """What it says within that time; None once it has ended."""
        if not select.select([self._channel], [], [], seconds)[0]:
            return [] if self.code is None else None
        if not (chunk := self._channel.recv(1 << 20)):
            return None
        self._unread += chunk
        if b"\n" not in chunk:
            return []
        *lines, self._unread = self._unread.split(b"\n")
        return [msgspec.json.decode(line, type=Report) for line in lines]

    def reap(self, options: int) -> None:
        """Collect orphans too. Only the thread that runs git may, or git's exit status could be lost."""
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, options))[0]:
                if ended[0] == self._pid and self.code is None:
                    self.code = os.waitstatus_to_exitcode(ended[1])

    def silent_end(self) -> Result:
        if self.code is not None and self.code < 0:
            return error(Cause.KILLED, f"The stage's process was killed by signal {-self.code}.")
        return error(Cause.CRASHED, f"The stage's process exited with status {self.code} and no result.")


class Attempt:
    def __init__(self, claim: Claim, stage: StageProcess, uplink: Uplink) -> None:
        self._job = claim.job
        self._order = Order(job=claim.job, agent_token=claim.agent_token, authority=claim.authority)
        self._stage = stage
        self._uplink = uplink
        self._watch = Watch()
        self._log = LiveLog(uplink)
        self._keeper: Keeper | None = None

    def run(self, seconds: float) -> Result:
        over = threading.Event()
        background(lambda: self._watch.hold_time(seconds, over))
        if memory := os.environ.get(limits.MEMORY_VARIABLE):
            background(lambda: self._watch.hold_memory(int(memory)))
        background(self._log.keep_sending)
        reader = background(
            lambda: self._log.read(self._stage.output, self._job.output_bytes, self._overflow)
        )

        result = self._begin() or self._follow()
        over.set()
        limits.kill_others()
        self._stage.reap(0)
        reader.join()
        result = self._save(self._watch.breach or result or self._stage.silent_end())
        for line in upload_artifacts(ARTIFACTS, self._uplink.put_artifact):
            self._log.add(line.encode(errors="replace"))
        self._log.flush()
        return self._post(result)

    def _begin(self) -> Result | None:
        try:
            if ADDRESS:
                fetch_source(self._uplink)
            self._stage.order(self._order)
        except (OSError, Refused) as problem:
            return error(Cause.SANDBOX, "The stage did not get its source and its job.", str(problem))
        return None

    def _follow(self) -> Result | None:
        while (reports := self._stage.reports(CHECKPOINT_SECONDS)) is not None:
            for report in reports:
                if report.result:
                    return report.result
                if report.leftovers:
                    workspace = workspace_of(self._job)
                    self._keeper = Keeper(workspace, self._job, report.leftovers, self._uplink.put_commits)
            self._stage.reap(os.WNOHANG)
            if self._keeper and self._job.stage is Stage.BUILD:
                try:
                    self._keeper.checkpoint()
                except GitError, OSError:
                    continue  # the agent is at work in the repository; the last upload reports what lasts
                except Refused as refusal:
                    return _not_kept(refusal)
        return None

    def _overflow(self) -> None:
        self._watch.stop_stage(Cause.OUTPUT, f"The stage printed more than {self._job.output_bytes:,} bytes.")

    def _save(self, result: Result) -> Result:
        if self._keeper:
            try:
                self._keeper.finish()
            except (GitError, OSError, Refused) as problem:
                self._log.add(f"Some work could not be saved: {problem}".encode(errors="replace"))
                if result.status is not Status.ERROR:
                    return _not_kept(problem)
        return result

    def _post(self, result: Result) -> Result:
        commits = {"commit": self._job.commit, "head": self._keeper.head if self._keeper else ""}
        try:
            self._uplink.post_result(msgspec.structs.replace(result, **commits))
        except TooLarge:
            result = error(Cause.OUTPUT, "The stage's result is too large to hand back.")
            self._uplink.post_result(msgspec.structs.replace(result, **commits))
        return result


def _not_kept(problem: Exception) -> Result:
    if isinstance(problem, TooLarge):
        return error(Cause.OUTPUT, "The stage's commits are too large to hand back.", str(problem))
    return error(Cause.SANDBOX, "The stage's work could not be saved.", str(problem))


def background(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=or_exit, args=(work,), daemon=True)
    thread.start()
    return thread


def or_exit(work: Callable[[], object]) -> None:
    """A sandbox does not go on without any of its watchers."""
    try:
        work()
    except Dismissed:
        os._exit(Exit.DISMISSED)
    except BaseException:
        try:
            traceback.print_exc()
        finally:
            os._exit(Exit.CRASHED)


def end_after(seconds: float) -> NoReturn:
    time.sleep(seconds)
    os._exit(Exit.DEADLINE)


def claim_or_stand_by(uplink: Uplink) -> Claim:
    try:
        return uplink.claim()
    except Refused:
        # Kubernetes can start a Job's pod twice. If this one ended, the Job would, and the other with it.
        if ADDRESS:
            signal.pause()
        raise


def ticket_and_lifetime(stage: StageProcess) -> tuple[str, float]:
    """bubblewrap starts a sandbox first, and sends these when its stage is due."""
    if TICKET_VARIABLE in os.environ:
        return os.environ.pop(TICKET_VARIABLE), float(os.environ[limits.SECONDS_VARIABLE])
    if stage in select.select([sys.stdin, stage], [], [])[0]:
        raise OSError("The stage's process ended before it had a job.")
    seconds, ticket = sys.stdin.readline().split()
    return ticket, float(seconds)


def main() -> NoReturn:
    # The stage's commands run as the same user. This closes /proc/1 and ptrace to them.
    if ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0):
        raise OSError("The runner cannot protect its memory.")
    # A first process gets only the signals that it handles, and Python handles this one.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    limits.limit_processes(reserve=limits.RUNNERS_PROCESSES)

    Path(ARTIFACTS).mkdir()
    stage = StageProcess()
    ticket, lifetime = ticket_and_lifetime(stage)
    uplink = Uplink(ticket)
    latest_stop = time.monotonic() + lifetime - min(limits.SECONDS_TO_SAVE, lifetime / 4)
    background(lambda: end_after(lifetime))
    claim = claim_or_stand_by(uplink)
    result = Attempt(claim, stage, uplink).run(min(claim.job.seconds, latest_stop - time.monotonic()))
    os._exit(EXITS.get(result.cause, Exit.DONE) if result.cause else Exit.DONE)


if __name__ == "__main__":
    if os.getpid() != 1 or os.getuid() == 0:
        sys.exit("The runner works only as the first process of a sandbox, and never as root.")
    or_exit(main)
