"""The runner's child: it prepares the workspace and runs the stage. It never holds the runner's token."""

import importlib
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
lazy import traceback

import msgspec

from containers.context import StageContext
from containers.environment import WITHOUT_SETUP
from containers.forwarder import start_forwarder
from containers.leftovers import Leftovers, note_leftovers
from containers.preload import preload, stage_module
from containers.preparation import CheckoutError, prepare, run_commands
from containers.protocol import AUDITS, Authority, Cause, Job, Result, Stage, error
from containers.workspace import workspace_of
from gates.environment import SetupError
from gates.results import Status
lazy from gates.services import running_services

READ_ONLY = (Stage.BASELINE, Stage.APPLIER, *AUDITS)
"""The stages whose commits stay in the sandbox."""
TESTING = (Stage.QUALITY, Stage.BROWSER)
EVIDENCE_CHARACTERS = 8000


class Order(msgspec.Struct, frozen=True, kw_only=True):
    job: Job
    agent_token: str
    authority: Authority


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """One line from the child to the runner."""

    leftovers: Leftovers | None = None
    """The workspace is ready, and commits are to be kept from here on."""
    result: Result | None = None


def serve(channel: socket.socket) -> None:
    def report(message: Report) -> None:
        channel.sendall(msgspec.json.encode(message) + b"\n")

    preload(channel)
    with channel.makefile("rb") as orders:
        order = msgspec.json.decode(orders.readline(), type=Order)
    try:
        result = _run(order, report)
    except Exception as problem:
        summary = f"The stage crashed: {type(problem).__name__}: {str(problem)[:300]}"
        result = error(Cause.CRASHED, _as_text(summary), _tail(_as_text(traceback.format_exc())))
    report(Report(result=result))


def _run(order: Order, report: Callable[[Report], None]) -> Result:
    job = order.job
    try:
        context = prepare(job, start_forwarder(), order.agent_token, order.authority, _log)
        with _services(context) as check_services:
            if job.stage not in READ_ONLY:
                # A hook that `setup` installed would slow each commit, or refuse work that must be kept.
                workspace_of(job).git("config", "--replace-all", "core.hooksPath", "/dev/null")
                report(Report(leftovers=note_leftovers(workspace_of(job), job.config)))
            module = importlib.import_module(stage_module(job.stage))
            result: Result = module.run(context)
            # What failed for want of a service has not been checked. An agent may restart one as it likes.
            if job.stage is Stage.BASELINE or (job.stage in TESTING and result.status is not Status.PASS):
                check_services()
            return result
    except CheckoutError as problem:
        return error(Cause.SANDBOX, problem.summary, _as_text(str(problem)))
    except SetupError as problem:
        return error(Cause.SETUP, str(problem), problem.log)


@contextmanager
def _services(context: StageContext) -> Iterator[Callable[[], None]]:
    job, config = context.job, context.job.config
    if job.stage in WITHOUT_SETUP or not (config.services or config.after_services):
        yield lambda: None
        return
    only_services = msgspec.structs.replace(config, after_services=())
    with running_services(
        only_services, cwd=context.workspace, env=context.environment, log=context.log, images_run=True
    ) as check:
        try:
            run_commands(context, "after_services", config.after_services)
        except SetupError as problem:
            # The branch's own migration may be at fault, and then only the Builder can mend it.
            if job.stage is not Stage.BUILD or job.commit == job.base_commit:
                raise
            context.log(f"{problem} The Builder starts all the same.\n{problem.log}")
        yield check


def _log(line: str) -> None:
    sys.stdout.buffer.write(f"{line}\n".encode(errors="replace"))
    sys.stdout.buffer.flush()


def _as_text(text: str) -> str:
    """A file's name may hold bytes that JSON cannot."""
    return text.encode(errors="replace").decode()


def _tail(text: str) -> str:
    return text[-EVIDENCE_CHARACTERS:]
