"""The stand-in's state. Each repository is a real bare git repository."""

import itertools
import re
import shutil
import tempfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from tests.rig.site import git

ROLES = ["read", "triage", "write", "admin"]
TEXT_LIMIT = 65_536

new_id = itertools.count(5_000_000_000).__next__  # past 32 bits, as GitHub's are


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Refusal(Exception):
    def __init__(self, status, message, *errors):
        self.status, self.message, self.errors = status, message, list(errors)


def invalid(resource, message):
    return Refusal(422, "Validation Failed", {"resource": resource, "code": "custom", "message": message})


def found(thing):
    if thing is None:
        raise Refusal(404, "Not Found")
    return thing


def bounded(text):
    if len(text or "") > TEXT_LIMIT:
        raise invalid("Issue", f"Body is too long (maximum is {TEXT_LIMIT} characters)")
    return text


@dataclass(kw_only=True, eq=False)
class Record:
    id: int = field(default_factory=new_id)
    at: str = field(default_factory=now)


@dataclass(eq=False)
class Label(Record):
    name: str
    color: str = "ededed"
    description: str | None = None


@dataclass(eq=False)
class Event(Record):
    kind: str
    actor: str
    label: Label


@dataclass(eq=False)
class Comment(Record):
    author: str
    body: str
    review: int | None = None


@dataclass(eq=False)
class Review(Record):
    author: str
    body: str
    state: str
    commit: str


@dataclass(eq=False)
class Thread(Record):
    path: str
    line: int
    commit: str
    comments: list[Comment]
    resolved: bool = False


@dataclass(eq=False)
class Status(Record):
    commit: str
    name: str
    state: str
    """For a check run: in_progress, or its conclusion."""
    summary: str | None


@dataclass(eq=False)
class Pull:
    source: Repository | None
    source_owner: str
    branch: str
    base: str
    draft: bool
    head: str = ""
    merge_commit: str | None = None
    reviews: list[Review] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)


@dataclass(eq=False)
class Issue(Record):
    number: int
    author: str
    title: str
    body: str | None
    pull: Pull | None = None
    state: str = "open"
    updated_at: str = field(default_factory=now)
    labels: list[Label] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)


@dataclass
class Protection:
    approvals: int
    checks: list[str]
    ruleset: bool
    linear: bool
    conversations: bool
    queue: bool


@dataclass(eq=False)
class Repository(Record):
    owner: str
    name: str
    folder: Path
    roles: dict[str, str]
    parent: Repository | None = None
    default_branch: str = "main"
    merge_methods: tuple[str, ...] = ("merge", "squash", "rebase")
    push_refusal: str = ""
    branches: dict[str, str] = field(default_factory=dict)
    labels: dict[str, Label] = field(default_factory=dict)
    issues: dict[int, Issue] = field(default_factory=dict)
    statuses: list[Status] = field(default_factory=list)
    check_runs: list[Status] = field(default_factory=list)
    protections: dict[str, Protection] = field(default_factory=dict)
    hooks: list = field(default_factory=list)

    @property
    def full_name(self):
        return f"{self.owner}/{self.name}"

    def git(self, *arguments):
        return git(self.folder, *arguments)

    def read_branches(self):
        lines = self.git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
        self.branches = dict(map(str.split, lines.splitlines()))

    def new_issue(self, author, title, body, pull=None):
        if len(title) > 256:
            raise invalid("Issue", "title is too long (maximum is 256 characters)")
        issue = Issue(len(self.issues) + 1, author, title, bounded(body) or None, pull)
        self.issues[issue.number] = issue
        return issue

    def follow_head(self, issue):
        pull = issue.pull
        self.git(
            "fetch", "--quiet", pull.source.folder, f"+refs/heads/{pull.branch}:refs/pull/{issue.number}/head"
        )
        pull.head = pull.source.branches[pull.branch]

    def hunks(self, base, commit, path):
        """The lines of the new file that the diff shows."""
        diff = self.git("--literal-pathspecs", "diff", f"refs/heads/{base}...{commit}", "--", path)
        spans = re.findall(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", diff, re.MULTILINE)
        return [range(int(start), int(start) + int(length or 1)) for start, length in spans]

    def merge(self, issue, method, by):
        pull, folder = issue.pull, tempfile.mkdtemp(dir=self.folder.parent)
        steps = {
            "merge": [("merge", "--no-ff", "--message", f"Merge pull request #{issue.number}", pull.head)],
            "squash": [
                ("merge", "--squash", pull.head),
                ("commit", "-m", f"{issue.title} (#{issue.number})"),
            ],
            "rebase": [("rebase", "--force-rebase", "HEAD", pull.head)],
        }
        git(folder, "clone", "--quiet", "--shared", "--branch", pull.base, self.folder, ".")
        try:
            for step in steps[method]:
                git(folder, *step, name=by)
            self.git("fetch", "--quiet", folder, f"HEAD:refs/heads/{pull.base}")
        except RuntimeError:
            raise Refusal(405, "Pull Request has merge conflicts") from None
        finally:
            shutil.rmtree(folder)
        pull.merge_commit = self.git("rev-parse", f"refs/heads/{pull.base}")
