"""The process that stays with one bubblewrap sandbox, outside it, until it ends.

    python -I -S supervisor.py FOLDER COUNT SOURCE... COMMAND...

It alone signals the sandbox, as its parent, so no process id is ever stored. Others reach it through a FIFO
in FOLDER: it has a reader for as long as the sandbox lives. STOP ends the sandbox. The first line
"SECONDS TICKET" goes to the runner, and sets the deadline.
Every stage pays for this script, so it imports little, and nothing of Hydra's.
"""

# ruff: noqa: PTH102, PTH104, PTH106, PTH108, PTH112, PTH118, PTH120, PTH123

import ctypes
import errno
import os
import select
import sys
import time

CONTROL = "control"
LOG = "log"
ENDING = "ending"
"""Holds one of these two words, or bubblewrap's exit status."""
STOPPED = "stopped"
EXPIRED = "expired"
STOP = b"!"
WAITING_SECONDS = 2 * 3600
"""For a ticket."""

NOBODY = 65534
STAGING = "/tmp"

SIGKILL = 9
CLONE_NEWNS = 0x20000
MS_BIND, MS_REC, MS_SLAVE = 0x1000, 0x4000, 0x80000
PR_SET_CHILD_SUBREAPER = 36
KEYCTL = {"x86_64": 250, "aarch64": 219, "riscv64": 219, "ppc64le": 271, "s390x": 280}
KEYCTL_JOIN_SESSION_KEYRING = 1
PIDFD_OPEN = 434


def main(folder: str, sources: list[str], command: list[str]) -> None:
    draft = os.path.join(os.path.dirname(folder), f".new-{os.urandom(8).hex()}")
    os.mkdir(draft, 0o700)
    os.chdir(draft)
    os.mkfifo(CONTROL, 0o600)
    control = os.open(CONTROL, os.O_RDWR)
    try:
        os.rename(draft, folder)  # of several launches, one wins here
    except OSError as problem:
        os.unlink(CONTROL)
        os.rmdir(draft)
        if problem.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return
        raise
    log = os.open(LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    if os.fork():
        os._exit(0)
    for standard in (1, 2):
        os.dup2(log, standard)
    ending = supervise(control, sources, command)
    with open(ENDING, "w") as file:
        file.write(ending)


def supervise(control: int, sources: list[str], command: list[str]) -> str:
    call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    standard_input, tickets = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.dup2(standard_input, 0)
            become_sandbox(sources, command)
        except OSError as problem:
            print(problem, file=sys.stderr, flush=True)
        finally:
            os._exit(1)
    ending = follow(pidfd_open(child), control, tickets)

    # The child has not been collected, so its id is still its own. Its group holds the sandbox's first
    # process, which takes all others with it.
    os.kill(child, SIGKILL)
    try:  # noqa: SIM105
        os.killpg(child, SIGKILL)
    except ProcessLookupError:
        pass
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        while True:
            os.wait()
    except ChildProcessError:
        return ending or str(code)


def follow(exited: int, control: int, tickets: int) -> str:
    """Why the sandbox is to end; empty if it has ended by itself."""
    events = select.poll()
    for source in (exited, control):
        events.register(source, select.POLLIN)
    deadline, waiting = time.monotonic() + WAITING_SECONDS, True
    while ready := dict(events.poll(min(max(deadline - time.monotonic(), 0) * 1000, 2**31 - 1))):
        if exited in ready:
            return ""
        if STOP in (said := os.read(control, select.PIPE_BUF)):
            return STOPPED
        if waiting:
            deadline, waiting = time.monotonic() + float(said.split()[0]), False
            os.write(tickets, said)
            os.close(tickets)
    return EXPIRED


def become_sandbox(sources: list[str], command: list[str]) -> None:
    os.setsid()
    with open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")  # a machine that runs out of memory loses a stage, not Hydra
    os.umask(0o022)
    # The login's keyring passes through every namespace. The call fails where there are no keyrings.
    if keyctl := KEYCTL.get(os.uname().machine):
        ctypes.CDLL(None).syscall(keyctl, KEYCTL_JOIN_SESSION_KEYRING, None)
    if os.geteuid() == 0:
        stage_sources(sources)
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    os.chdir("/")
    os.execv(command[0], command)


def stage_sources(sources: list[str]) -> None:
    """Show the sources at STAGING/0, 1, ... in a private mount table: their own paths may be root's alone."""
    call("unshare", CLONE_NEWNS)
    mount("none", "/", MS_REC | MS_SLAVE)
    handles = [os.open(source, os.O_PATH) for source in sources]
    mount("tmpfs", STAGING, 0, b"tmpfs")
    for number, handle in enumerate(handles):
        target = f"{STAGING}/{number}"
        if os.path.isdir(f"/proc/self/fd/{handle}"):
            os.mkdir(target)
        else:
            os.mknod(target)
        mount(f"/proc/self/fd/{handle}", target, MS_BIND | MS_REC)


def mount(source: str, target: str, flags: int, kind: bytes | None = None) -> None:
    call("mount", source.encode(), target.encode(), kind, ctypes.c_ulong(flags), None)


def pidfd_open(pid: int) -> int:
    """Portable builds of Python, such as conda-forge's, have no `os.pidfd_open`."""
    return call("syscall", PIDFD_OPEN, pid, 0)


def call(function: str, *arguments: object) -> int:
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


if __name__ == "__main__":
    end = 3 + int(sys.argv[2])
    main(sys.argv[1], sys.argv[3:end], sys.argv[end:])
    os._exit(0)
