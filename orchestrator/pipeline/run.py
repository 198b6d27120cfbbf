"""A run: everything that Hydra knows about one issue or pull request."""

from enum import StrEnum
from typing import Self

from msgspec import Struct

from containers.protocol import Deferral, Feedback, Note, Result, Stage
from gates.config import RepoConfig
from gates.openspec.model import Task

LOCAL = "local"
"""In place of a forge's name, for a run on a checkout."""


class RunKey(Struct, frozen=True):
    forge: str
    repo: str
    number: int

    def __str__(self) -> str:
        return f"{self.forge}:{self.repo}#{self.number}"

    @classmethod
    def parse(cls, text: str) -> Self:
        forge, _, rest = text.partition(":")
        repo, _, number = rest.rpartition("#")
        return cls(forge, repo, int(number))

    def at(self, number: int) -> RunKey:
        return RunKey(self.forge, self.repo, number)


class Command(StrEnum):
    """What people ask for, by the default name of its label."""

    BUILD = "ready-to-build"
    SPEC = "needs-spec"
    AUDIT = "ready-for-audit"
    REBUILD = "rebuild:queued"
    RETRY = "retry:queued"
    CODE_REVIEW = "code-review:queued"
    SECURITY_REVIEW = "security-review:queued"


class Phase(StrEnum):
    PREPARING = "preparing"
    BLOCKED = "blocked"
    """Until what the change depends on has merged."""
    WAITING = "waiting"
    """For a slot."""
    RUNNING = "running"
    QUEUED_TO_MERGE = "queued-to-merge"
    MERGING = "merging"
    ARCHIVING = "archiving"
    DONE = "done"
    OUTDATED = "outdated"
    """It was done, and then someone pushed."""
    NEEDS_INPUT = "needs-input"
    CANCELLED = "cancelled"

    @property
    def active(self) -> bool:
        return self not in (Phase.DONE, Phase.OUTDATED, Phase.NEEDS_INPUT, Phase.CANCELLED)


class Start(StrEnum):
    """How the branch is made ready before the stages."""

    BUILD = "build"
    REBUILD = "rebuild"
    FIX = "fix"
    RESUME = "resume"
    REVIEW = "review"


class Brief(Struct, frozen=True, kw_only=True):
    """The words that agents may see, fixed when a label is accepted."""

    title: str
    text: str
    notes: tuple[Note, ...] = ()


class Stop(Struct, frozen=True, kw_only=True):
    reason: str
    """A short, stable name for this kind of stop."""
    summary: str
    evidence: str = ""
    advice: str = ""
    label: Command = Command.RETRY
    error: bool = True
    """Hydra could not check, as opposed to a check that failed."""


class Work(Struct, frozen=True, kw_only=True):
    """Where the run works, and under which rules."""

    change: str
    """Empty for the review of a pull request that has no spec."""
    tasks_file: str = ""
    branch: str
    ref: str
    """Where the forge keeps the branch, which for a fork is under `refs/pull`."""
    base: str
    base_commit: str
    """The newest commit of the base that the branch holds."""
    rules_commit: str
    config: RepoConfig
    budget_usd: float
    fork: bool = False
    pushable: bool = True
    """False for a fork, and for a pull request from a branch that others build on."""
    replaces: str = ""
    """After a rebuild and until its first push, the old head that is still on the branch."""

    @property
    def base_ref(self) -> str:
        return f"refs/heads/{self.base}"


class Commit(Struct, frozen=True, kw_only=True):
    sha: str
    subject: str
    stage: Stage
    tasks: tuple[str, ...] = ()


class Spend(Struct, frozen=True, kw_only=True):
    cost_usd: float = 0
    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    models: tuple[str, ...] = ()


class Progress(Struct, frozen=True):
    """How far a sandbox's commits have been admitted."""

    theirs: str
    """The sandbox's own commit."""
    ours: str
    """Its admitted twin."""


class Suggestion(Struct, frozen=True, kw_only=True):
    """A reviewer's fix that Hydra may not push: new text for some lines."""

    path: str
    start: int
    end: int
    text: str


class Attempt(Struct, frozen=True, kw_only=True):
    name: str
    """Also its sandbox's name."""
    stage: Stage
    fixing: bool
    commit: str
    started: float
    progress: Progress
    ended: float = 0
    result: Result | None = None
    head: str = ""
    """The branch's head when it ended."""
    spend: Spend = Spend()
    void: bool = False
    """Someone pushed, or cancelled, before its verdict came."""
    kept: str = ""
    """Where commits that could not be pushed are kept."""
    suggestions: tuple[Suggestion, ...] = ()
    dropped: tuple[str, ...] = ()
    """Why some of a reviewer's fixes were not admitted."""


class Request(Struct, frozen=True, kw_only=True):
    command: Command
    event: str
    """Identifies the act of labelling, so that it counts once."""
    actor: str
    brief: Brief | None
    """None when Hydra cannot show that the text is what a writer labelled."""


class Yolo(Struct, frozen=True, kw_only=True):
    event: int
    actor: str
    may_push: bool


class PullRef(Struct, frozen=True):
    number: int
    url: str


class Archive(Struct, frozen=True):
    commit: str
    """Empty if there was nothing to archive."""
    pull: PullRef | None = None
    """Carries the commit, where the base takes no push."""
    warnings: tuple[str, ...] = ()
    """What it left out, or read in a way that its author may not have meant."""


class Run(Struct, frozen=True, kw_only=True):
    key: RunKey
    id: str
    builds: bool
    """It belongs to an issue. Otherwise it reviews someone else's pull request."""
    goal: Command = Command.BUILD
    """The whole pipeline, a spec alone, or an audit."""
    drafted: str = ""
    """The change that Hydra has drafted for this issue."""
    phase: Phase = Phase.CANCELLED
    start: Start = Start.BUILD
    epoch: int = 0
    """Rises whenever work in flight is superseded, so that its late news is ignored."""
    since: float = 0
    """When this phase began."""
    events: tuple[str, ...] = ()
    queued: Request | None = None
    brief: Brief | None = None
    work: Work | None = None
    head: str = ""
    pushed: bool = False
    has_code: bool = False
    """Kept up to date for a run that only drafts a spec."""
    pull: PullRef | None = None
    tasks: tuple[Task, ...] = ()
    commits: tuple[Commit, ...] = ()
    deferred: tuple[Deferral, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    discarded: int = 0
    """How many of the attempts were made before the run last started over."""
    cycle: int = 0
    """The index of the first attempt since the last label. Limits count from there."""
    wanted: frozenset[Stage] = frozenset()
    passed: frozenset[Stage] = frozenset()
    failed: frozenset[Stage] = frozenset()
    gated: str = ""
    """The last commit that passed the gates."""
    browsed: str = ""
    """The last commit that passed in the browser."""
    baselined: str = ""
    """The commit of the base whose findings are known."""
    merge_blockers: tuple[str, ...] = ()
    """What the gates let pass, but `yolo` does not."""
    reviewed_from: str = ""
    """The head before the first reviewer's fix."""
    fixing: bool = False
    fix_rounds: dict[Stage, int] = {}
    """By the stage that failed."""
    feedback: Feedback = Feedback()
    waits_for: tuple[str, ...] = ()
    paused_until: float = 0
    yolo: dict[int, Yolo] = {}
    """By the number that carries the label: the issue's or its pull request's."""
    has_merge_turn: bool = False
    base_merges: int = 0
    merged: bool = False
    landed_untested: bool = False
    """The base moved during the merge, and `head` is what landed."""
    archive: Archive | None = None
    stop: Stop | None = None
    notices: tuple[str, ...] = ()

    @property
    def running(self) -> Attempt | None:
        return self.attempts[-1] if self.phase is Phase.RUNNING else None

    @property
    def cost_usd(self) -> float:
        return sum(attempt.spend.cost_usd for attempt in self.attempts)

    @property
    def budget_left(self) -> float:
        spent = sum(attempt.spend.cost_usd for attempt in self.attempts[self.cycle :])
        return self.placed.budget_usd - spent

    @property
    def spec_commit(self) -> str:
        """Where the change is read. Only ticks and writers' pushes can have changed it on the branch."""
        if self.placed.fork:
            return self.placed.rules_commit
        return f"{self.archive.commit}^" if self.archive and self.archive.commit else self.head

    def latest(self, stage: Stage) -> Result | None:
        """The newest verdict of this stage."""
        results = (
            item.result
            for item in reversed(self.attempts[self.discarded :])
            if item.stage is stage and not item.void
        )
        return next((result for result in results if result and not result.cause), None)

    @property
    def placed(self) -> Work:
        """The work of a run that is known to have been prepared."""
        assert self.work is not None
        return self.work
