"""The spec writer drafts a change from a plain issue. Only a draft that passes its checks is committed."""

import math
import shlex
import sys
from collections.abc import Iterable
from itertools import batched

from msgspec import Struct

from agents.prompt import clip
from agents.skill import load_skill
from containers.context import StageContext
from containers.protocol import Result
from containers.stages import listing
from containers.stages.agent import EVIDENCE_CHARACTERS, run_agent
from containers.workspace import Workspace
from gates.openspec.changed import SPECS
from gates.openspec.draft import belongs, draft_problems, oversized
from gates.openspec.model import Change, ChangeError
from gates.openspec.problems import errors
from gates.openspec.source import CHANGES
from gates.openspec.tree import FolderTree
from gates.results import Status


# A misspelt key is refused, and the model corrects it, rather than read as "no questions".
class SpecReport(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    summary: str
    questions: tuple[str, ...] = ()
    split: tuple[str, ...] = ()


def run(context: StageContext) -> Result:
    job, workspace = context.job, Workspace(context.workspace)
    check = [sys.executable, "-I", "-m", "gates.openspec.draft", job.new_change, str(job.max_tasks)]
    folder = f"{CHANGES}/{job.new_change}"
    values = {
        "method": load_skill("opsx-propose").text,
        "check": shlex.join(check),
        "folder": folder,
        "revising": bool(listing.files(context, folder)),
        "specs": "\n".join(listing.files(context, SPECS)),
        "files": listing.overview(listing.files(context)),
    }
    result = None
    try:
        result = run_agent(context, "spec-writer", SpecReport, _conclude, values=values)
        return result
    finally:
        if not result or result.status is not Status.PASS:
            _move_branch(workspace, job.branch, job.commit)


def _conclude(context: StageContext, report: SpecReport) -> Result:
    job, workspace = context.job, Workspace(context.workspace)
    if questions := _filled(report.questions):
        return Result(status=Status.FAIL, summary=report.summary, questions=questions)
    if split := _filled(report.split):
        return Result(status=Status.FAIL, summary=report.summary, split=split)
    try:
        _keep_only_the_draft(context)
    except ChangeError as failure:
        return _invalid([str(failure)])
    tree = FolderTree(context.workspace)
    change = oversized(tree, job.new_change, job.max_tasks)
    failures = errors(draft_problems(tree, job.new_change))
    if change or failures:
        context.artifacts.mkdir(exist_ok=True)
        with (context.artifacts / "refused-draft.patch").open("wb") as patch:
            workspace.git("diff", "--cached", "--no-ext-diff", "--no-textconv", into=patch)
    if change:
        summary = f"The draft has {len(change.tasks)} tasks, and one change may have {job.max_tasks}."
        return Result(status=Status.FAIL, summary=summary, split=_in_parts(change, job.max_tasks))
    if failures:
        return _invalid(map(str, failures))
    if (drafted := workspace.git("write-tree")) != workspace.tree_of(job.commit):
        subject = f"Propose {job.new_change}" + (f" (#{job.number})" if job.number else "")
        _move_branch(workspace, job.branch, workspace.commit(drafted, f"{subject}\n", job.commit))
    return Result(status=Status.PASS, summary=report.summary)


def _keep_only_the_draft(context: StageContext) -> None:
    """Leaves the job's commit plus the draft in the index and the checkout, whatever else the agent did."""
    job, workspace, tree = context.job, Workspace(context.workspace), FolderTree(context.workspace)
    folder = f"{CHANGES}/{job.new_change}"
    draft = {path: tree.read(path) for path in tree.paths(folder) if belongs(path[len(folder) + 1 :])}
    _move_branch(workspace, job.branch, job.commit)
    workspace.git("reset", "--quiet", "--hard", "--no-recurse-submodules")
    workspace.git("clean", "-ffdxq", "--", "openspec")
    for path in tree.paths(folder):
        if belongs(path[len(folder) + 1 :]):
            (context.workspace / path).unlink()
            workspace.git("update-index", "--remove", "--", path)
    for path, content in draft.items():
        file = context.workspace / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content or b"")
    workspace.git("update-index", "--add", "-z", "--stdin", text="\0".join(draft))


def _move_branch(workspace: Workspace, branch: str, commit: str) -> None:
    workspace.git("update-ref", f"refs/heads/{branch}", commit)
    workspace.git("symbolic-ref", "HEAD", f"refs/heads/{branch}")


def _invalid(problems: Iterable[str]) -> Result:
    listed = "\n".join(problems).encode(errors="replace").decode()
    return Result(
        status=Status.FAIL, summary=f"The draft is not valid.\n\n{clip(listed, EVIDENCE_CHARACTERS)}"
    )


def _in_parts(change: Change, max_tasks: int) -> tuple[str, ...]:
    """For a writer that proposed no split: runs of about equal length, as tasks are in building order."""
    tasks = change.tasks
    size = math.ceil(len(tasks) / math.ceil(len(tasks) / max_tasks))
    return tuple("; ".join(task.title for task in part) for part in batched(tasks, size, strict=False))


def _filled(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text.strip() for text in texts if text.strip()))
