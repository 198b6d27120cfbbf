"""Gets an agent's commits out of the sandbox, whatever state it leaves the repository in."""

import contextlib
import os
from collections.abc import Callable
from typing import BinaryIO

from containers.leftovers import Leftovers, unfinished_tree
from containers.memory_files import memory_file
from containers.protocol import Job, Stage
from containers.workspace import GitError, Workspace

BUNDLE_REF = "refs/hydra/head"
UNFINISHED = "Save unfinished work"
TAKEN_BACK = "Take back earlier commits"


class Keeper:
    """Each upload descends from the one before, and the first from the job's commit.

    An upload may have been pushed, so history that the agent rewrites is added on top of it instead.
    """

    def __init__(
        self, workspace: Workspace, job: Job, leftovers: Leftovers, upload: Callable[[str, BinaryIO], None]
    ) -> None:
        self._workspace = workspace
        self._job = job
        self._leftovers = leftovers
        self._upload = upload
        self._uploaded = job.commit
        self._original = job.commit
        """The agent's own commit that `_uploaded` stands for."""
        self._seen = job.commit

    @property
    def head(self) -> str:
        """The last commit that was uploaded; empty if none was."""
        return "" if self._uploaded == self._job.commit else self._uploaded

    def checkpoint(self) -> None:
        seen = self._workspace.commit_at("HEAD")
        if seen == self._seen or self._rebasing():
            return
        tip = self._tip(seen)
        # A step back is mostly the first half of something, such as a squash.
        if not self._workspace.contains(self._original, tip):
            self._keep(tip)
        self._seen = seen

    def finish(self) -> None:
        """Call this only when no other process is left."""
        (self._workspace.path / f".git/{BUNDLE_REF}.lock").unlink(missing_ok=True)
        head = "" if self._rebasing() else self._workspace.commit_at("HEAD")
        tip = self._tip(head)
        try:
            if self._job.stage is Stage.BUILD and head:
                tip = self._with_unfinished_work(head, tip)
        finally:
            self._keep(tip)

    def _rebasing(self) -> bool:
        return any(
            (self._workspace.path / ".git" / name).exists() for name in ("rebase-merge", "rebase-apply")
        )

    def _branch(self) -> str:
        return self._workspace.commit_at(f"refs/heads/{self._job.branch}")

    def _tip(self, head: str) -> str:
        """HEAD, unless the agent has only gone back to look at an older commit."""
        branch = self._branch()
        if head and not (branch and self._workspace.contains(branch, head)):
            return head
        return branch or self._original

    def _with_unfinished_work(self, head: str, tip: str) -> str:
        workspace, subject = self._workspace, self._subject(UNFINISHED)
        tree = unfinished_tree(workspace, self._leftovers, head)
        if tree == workspace.tree_of(head):
            return tip
        if tip != head:  # edits to an older commit must not undo the later ones, unless the two conflict
            with contextlib.suppress(GitError):
                tree = workspace.git("merge-tree", "--write-tree", tip, workspace.commit(tree, subject, head))
        return workspace.commit(tree, subject, tip, *filter(None, [workspace.commit_at("MERGE_HEAD")]))

    def _keep(self, tip: str) -> None:
        workspace = self._workspace
        if tip == self._uploaded or workspace.tree_of(tip) == workspace.tree_of(self._uploaded):
            return
        head = tip if workspace.contains(tip, self._uploaded) else self._replay(tip)
        workspace.git("update-ref", "--no-deref", BUNDLE_REF, head)
        with os.fdopen(memory_file("bundle"), "w+b") as bundle:  # the disk may be full
            workspace.git("bundle", "create", "--quiet", "-", BUNDLE_REF, f"^{self._job.commit}", into=bundle)
            self._upload(head, bundle)
        self._uploaded, self._original = head, tip

    def _replay(self, tip: str) -> str:
        workspace = self._workspace
        head = self._uploaded
        new = workspace.git("rev-list", "--reverse", "--first-parent", tip, f"^{self._original}", f"^{head}")
        for commit in new.split():
            message = workspace.git("cat-file", "commit", commit).partition("\n\n")[2]
            head = workspace.commit(workspace.tree_of(commit), f"{message}\n", head)
        return head if new else workspace.commit(workspace.tree_of(tip), self._subject(TAKEN_BACK), head)

    def _subject(self, words: str) -> str:
        return f"{words} (#{self._job.number})\n" if self._job.number else f"{words}\n"
