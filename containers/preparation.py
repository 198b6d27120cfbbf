"""From an empty sandbox to a checkout with its `setup` done. What few jobs need is imported only for them."""

import os
from collections.abc import Callable
from pathlib import Path

from containers.context import Document, StageContext
from containers.environment import HOME, WITHOUT_SETUP, prepare_home
from containers.package_settings import configure
from containers.protocol import SOURCE_OBJECTS, Authority, Job
from containers.provision import STANDARDS, STANDARDS_VARIABLE
from containers.workspace import GitError, workspace_of
from gates.environment import SetupError, with_variables
lazy from containers.layout import lay_out
lazy from containers.stages.material import standards
lazy from containers.supply import Supply, SupplyError
lazy from containers.warm import WarmStart, clear
lazy from gates.services import run_steps


class CheckoutError(Exception):
    def __init__(self, summary: str, problem: Exception) -> None:
        super().__init__(str(problem))
        self.summary = summary


def prepare(
    job: Job, gateway: str, token: str, authority: Authority, log: Callable[[str], None]
) -> StageContext:
    """Raises CheckoutError or SetupError."""
    if not job.provision.saving_token:
        return _prepare(job, gateway, token, authority, log)
    warm = WarmStart(job, Supply(gateway, token), log)
    if warm.restore():
        try:
            return _prepare(job, gateway, token, authority, log)
        except (CheckoutError, SetupError, OSError) as problem:
            log(f"cache: starting again without it. {problem}")
            clear()
    context = _prepare(job, gateway, token, authority, log)
    warm.save()
    return context


def _prepare(
    job: Job, gateway: str, token: str, authority: Authority, log: Callable[[str], None]
) -> StageContext:
    _check_out(job, gateway, token, log)
    environment = prepare_home(HOME) | configure(HOME, f"{gateway}/packages", token, authority)
    if job.config.standards:
        environment[STANDARDS_VARIABLE] = STANDARDS
    # Libraries that start programs, such as an agent's SDK, pass on this process's own variables.
    os.environ.clear()
    os.environ.update(environment)
    context = StageContext(
        job=job,
        workspace=workspace_of(job).path,
        environment=with_variables(environment, job.config.env),
        model_url=f"{gateway}/model",
        model_token=token,
        log=log,
        standards=_standards(job),
    )
    context.artifacts.mkdir(exist_ok=True)
    if job.config.setup and job.stage not in WITHOUT_SETUP:
        run_commands(context, "setup", job.config.setup)
    return context


def run_commands(context: StageContext, key: str, commands: tuple[str, ...]) -> None:
    run_steps(
        key,
        commands,
        cwd=context.workspace,
        env=context.environment,
        log=context.log,
        seconds=context.job.seconds,
        output_bytes=context.job.output_bytes,
    )


def _check_out(job: Job, gateway: str, token: str, log: Callable[[str], None]) -> None:
    if not (job.provision.trees or job.provision.lfs):
        try:
            return workspace_of(job).create(job, Path(SOURCE_OBJECTS))
        except (GitError, OSError) as problem:
            raise CheckoutError(f"Commit {job.commit[:12]} could not be checked out.", problem) from None
    try:
        lay_out(job, Supply(gateway, token), log)
    except (GitError, SupplyError, OSError) as problem:
        raise CheckoutError("The workspace could not be put together.", problem) from None


def _standards(job: Job) -> tuple[Document, ...]:
    if not (job.config.standards and job.model):
        return ()
    return standards(job.config.standards.adrs or job.config.adrs)
