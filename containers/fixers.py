"""Runs formatters on the files that a change touches, and commits what they make of those files alone."""

from collections.abc import Mapping, Sequence
from itertools import batched

from containers.context import StageContext
from containers.gating import restore, runner_at, snapshot
from containers.workspace import Workspace
from gates.config import RepoConfig
from gates.judge import breakdown
from gates.process import run_command
from gates.protected import PROTECTED

_PLAIN_FILES = ("100644", "100755")
_FILES_AT_ONCE = 500


def may_format(path: str, config: RepoConfig) -> bool:
    """Never a spec, a recording or a protected path."""
    return not (
        path in PROTECTED
        or path.lower().startswith("openspec/")
        or any(path.startswith(f"{folder.rstrip('/')}/") for folder in config.adrs)
        or path.startswith(config.recordings)
    )


def formattable(context: StageContext) -> list[str]:
    job = context.job
    changed = _files(Workspace(context.workspace), job.base_commit, job.commit)
    return [path for path in changed if may_format(path, job.config)]


def format_files(context: StageContext, files: Mapping[str, Sequence[str]]) -> str:
    """Run each gate's `fix` on its files. The commit that is checked out afterwards is returned."""
    job, workspace = context.job, Workspace(context.workspace)
    subject = f"Format the changed files (#{job.number})\n" if job.number else "Format the changed files\n"
    head = job.commit
    for id, paths in files.items():
        if paths and _fix(context, id, paths):
            written = _files(workspace, head, snapshot(workspace, head))
            workspace.git("read-tree", head)
            entries = "".join(f"{written[path]}\t{path}\0" for path in paths if path in written)
            workspace.git("update-index", "-z", "--index-info", text=entries)
            tree = workspace.git("write-tree")
            same = tree == workspace.tree_of(job.commit)
            head = job.commit if same else workspace.commit(tree, subject, job.commit)
        if paths:
            restore(context, head)
    return head


def _fix(context: StageContext, id: str, paths: Sequence[str]) -> bool:
    """False if the formatter broke down, and so may have left a file half written."""
    gate, runner = context.job.config.gates[id], runner_at(context, context.job.commit)
    context.log(f"{id}: formatting")
    for some in batched(paths, _FILES_AT_ONCE, strict=False):
        done = run_command(
            gate.fix or "",
            arguments=[f"./{path}" for path in some],
            cwd=runner.root,
            env=runner.env,
            seconds=gate.timeout_seconds,
            output_bytes=runner.output_bytes,
        )
        # Any other exit code will do: some formatters end with 1 when they have changed a file.
        if problem := breakdown(done, gate, runner.output_bytes):
            context.log(f"{id}: the formatter's work is dropped: {problem}")
            return False
    return True


def _files(workspace: Workspace, old: str, new: str) -> dict[str, str]:
    """The mode and blob of each plain file that is new or changed."""
    fields = workspace.fields("diff-tree", "-r", "--no-renames", old, new)
    entries = ((entry.split(), path) for entry, path in zip(fields[::2], fields[1::2], strict=True))
    return {path: f"{words[1]} {words[3]}" for words, path in entries if words[1] in _PLAIN_FILES}
