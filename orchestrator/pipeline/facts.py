"""What can happen to a run, and what a run can ask to have done."""

from enum import StrEnum

from msgspec import Struct

from containers.protocol import Feedback, Result
from gates.openspec.model import Task
from orchestrator.pipeline.run import (
    Archive,
    Commit,
    Progress,
    PullRef,
    Request,
    Spend,
    Stop,
    Suggestion,
    Work,
    Yolo,
)


class Requested(Struct, frozen=True):
    request: Request


class YoloSeen(Struct, frozen=True):
    number: int
    yolo: Yolo | None


class Prepared(Struct, frozen=True, kw_only=True):
    epoch: int
    work: Work
    head: str
    pushed: bool
    tasks: tuple[Task, ...] = ()
    moved: bool = False
    """Someone else has pushed since the run last looked."""
    feedback: Feedback = Feedback()
    """What the forge adds to a retry: failed checks and review threads."""
    notices: tuple[str, ...] = ()
    drafts: bool = False
    """The change has yet to be written."""
    has_baseline: bool = False
    has_code: bool = False
    edits_config: bool = False
    keeps_archive: bool = False
    """The branch still holds the archive of its change."""


class Blocked(Struct, frozen=True):
    epoch: int
    waits_for: tuple[str, ...]


class Stopped(Struct, frozen=True):
    epoch: int
    stop: Stop


class Lost(Struct, frozen=True):
    """The forge shows a stage running, and Hydra knows nothing of it."""

    stop: Stop


class Granted(Struct, frozen=True):
    """A slot, or the turn to merge."""

    epoch: int


class Admitted(Struct, frozen=True, kw_only=True):
    """What became of a sandbox's commits, and where the branch is now."""

    head: str
    progress: Progress
    commits: tuple[Commit, ...] = ()
    tasks: tuple[Task, ...] = ()
    has_code: bool = True
    """The branch changes something besides specs."""
    base_commit: str = ""
    """Set when someone has pushed, since they may have merged the base in."""
    moved: bool = False
    fixed_paths: frozenset[str] = frozenset()
    dropped_paths: frozenset[str] = frozenset()
    dropped: tuple[str, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
    refusal: Stop | None = None
    kept: str = ""
    edits_config: bool = False


class Checkpointed(Struct, frozen=True):
    attempt: str
    admitted: Admitted


class StageEnded(Struct, frozen=True, kw_only=True):
    attempt: str
    result: Result
    admitted: Admitted
    spend: Spend = Spend()
    resume_at: float = 0


class Salvaged(Struct, frozen=True):
    """The cost and the commits of an attempt that was cancelled."""

    attempt: str
    spend: Spend
    kept: str


class PullOpened(Struct, frozen=True):
    pull: PullRef


class PullReplaced(Struct, frozen=True):
    """Hydra closed it, because a rebuild went to another branch."""

    number: int


class PullClosed(Struct, frozen=True):
    number: int
    merged: bool


class Pushed(Struct, frozen=True):
    """Someone moved the branch of a run that had finished."""

    old: str
    new: str


class Cancelled(Struct, frozen=True):
    why: str


class BaseMerged(Struct, frozen=True):
    epoch: int
    head: str
    work: Work
    """With the new base's commit and rules."""
    has_baseline: bool = False


class MergeDeclined(Struct, frozen=True):
    epoch: int
    why: str


class Merged(Struct, frozen=True):
    commit: str
    as_tested: bool


class Archived(Struct, frozen=True):
    epoch: int
    archive: Archive
    notice: str = ""


Fact = (
    Requested
    | YoloSeen
    | Prepared
    | Blocked
    | Stopped
    | Lost
    | Granted
    | Checkpointed
    | StageEnded
    | Salvaged
    | PullOpened
    | PullReplaced
    | PullClosed
    | Pushed
    | Cancelled
    | BaseMerged
    | MergeDeclined
    | Merged
    | Archived
)


class Action(StrEnum):
    RECONCILE = "reconcile"
    PREPARE = "prepare"
    SCHEDULE = "schedule"
    UNBLOCK = "unblock"
    LAUNCH = "launch"
    CHECKPOINT = "checkpoint"
    CONCLUDE = "conclude"
    DISCARD = "discard"
    MERGE = "merge"
    ARCHIVE = "archive"
    PUBLISH = "publish"
    RECHECK = "recheck"
    """Publishes again, for as long as something on the forge may still change by itself."""
    SWEEP = "sweep"
    WATCH = "watch"
    NOTIFY = "notify"
    SYNC = "sync"
    """Sends a repository's changed specs to the catalogue."""
    PRUNE = "prune"


class Effect(Struct, frozen=True):
    """Work to do. It reads the current state, so doing it twice, or late, is harmless."""

    action: Action
    subject: str = ""
    """A run's key, or an attempt's name."""

    def __str__(self) -> str:
        return f"{self.action} {self.subject}"

    @classmethod
    def parse(cls, text: str) -> Effect:
        action, _, subject = text.partition(" ")
        return cls(Action(action), subject)
