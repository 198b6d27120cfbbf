"""What GitHub's and Forgejo's REST APIs do alike."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import cached_property
from urllib.parse import quote

import msgspec

from orchestrator.errors import kind_of
from orchestrator.forge import wire
from orchestrator.forge.base import (
    Access,
    Check,
    CheckState,
    Comment,
    ForgeError,
    HeadMoved,
    Issue,
    NotFound,
    NotMergeable,
    Pull,
    RateLimited,
    Unavailable,
    Webhook,
)
from orchestrator.text import shorten

MAX_PAGES = 400
TITLE_LIMIT = 250
SUMMARY_LIMIT = 140
DEFAULT_WAIT = 60.0
TOO_QUICK = "was submitted too quickly"
"""GitHub's limit on creating things, which comes as a failed validation."""
NEW_TOKEN = "hydra.newToken"
"""In a remote's settings, while not all of the forge's servers may know its token."""


class Refused(ForgeError):
    """A 4xx, or a redirect, that has no more exact meaning."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


UNREADABLE_RUNS = Check(
    name="check runs", state="error", required=False, summary="Hydra's token may not read check runs"
)


@dataclass(frozen=True)
class Reply:
    request: str
    """Method and path, for messages."""
    status: int
    headers: Mapping[str, str]
    """By lower-case name."""
    body: bytes | str

    def read[T](self, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.body, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Unavailable(f"{self.request}: the forge's reply is unreadable: {error}") from None

    def items[T](self, shape: type[list[T]]) -> list[T]:
        """Go writes an empty list as null."""
        return [] if self.body.strip() == b"null" else self.read(shape)

    def checked(self) -> Reply:
        """Itself, unless it is a failure: then raises what the caller can act on."""
        if self.status < 300 or self.status == 304:
            return self
        reason = self._reason()
        message = f"{self.request}: the forge answered {self.status}" + (f": {reason}" if reason else "")
        limited = (
            "retry-after" in self.headers
            or self.headers.get("x-ratelimit-remaining") == "0"
            or "rate limit" in reason.lower()
        )
        too_quick = self.status in (403, 422) and TOO_QUICK in reason
        if self.status == 429 or (self.status == 403 and limited) or too_quick:
            raise RateLimited(message, self.wait())
        if self.status >= 500 or self.status == 408:
            raise Unavailable(message)
        if self.status in (404, 410):
            raise NotFound(message)
        raise Refused(message, self.status)

    def wait(self) -> float:
        """Seconds until a rate limit ends. Dates count from the forge's clock, which may differ from ours."""
        now = _timestamp(self.headers.get("date", "")) or time.time()
        after, reset = self.headers.get("retry-after", ""), self.headers.get("x-ratelimit-reset", "")
        if after.isdecimal():
            return max(1.0, float(after))
        if until := _timestamp(after):
            return max(1.0, until - now)
        if self.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(1.0, float(reset) - now)
        return DEFAULT_WAIT

    def _reason(self) -> str:
        if self.status < 400:
            return "it has moved; check the forge's URL and the repository's name"
        try:
            problem = self.read(_Problem)
        except Unavailable:
            return ""  # a proxy's error page says nothing of use
        details = [
            str(error.get("message") or " ".join(map(str, error.values())))
            if isinstance(error, dict)
            else error
            for error in problem.errors or ()
        ]
        return "; ".join(filter(None, [problem.message, *details]))[:500]


class _Problem(msgspec.Struct):
    message: str = ""
    errors: list[str | dict[str, object]] | None = None


def _timestamp(http_date: str) -> float | None:
    parts = parsedate_tz(http_date)
    return mktime_tz(parts) if parts else None


def no_answer(request: str, error: Exception) -> Unavailable:
    return Unavailable(f"{request}: no answer from the forge ({kind_of(error)})")


def segment(text: object) -> str:
    """One part of a path, whatever the text holds."""
    if text in ("", ".", ".."):
        raise NotFound(f"{text!r} is not a name")
    return quote(str(text), safe="")


def full_name(repo: str) -> str:
    owner, _, name = repo.partition("/")
    return f"{segment(owner)}/{segment(name)}"


def owner_of(repo: str) -> str:
    return repo.partition("/")[0].lower()


def repo_path(repo: str, *parts: object) -> str:
    return "/".join(["/repos", full_name(repo), *map(segment, parts)])


def owned_by(owner: str, repositories: Iterable[wire.Repository]) -> list[str]:
    prefix = f"{owner.lower()}/"
    return sorted(
        r.full_name for r in repositories if r.full_name.lower().startswith(prefix) and not r.archived
    )


def not_begun(name: str) -> Check:
    return Check(name=name, state="pending", required=True, summary="Not begun")


class RestForge(ABC):
    text_limit = 65_536
    only_writers_label = False  # both have issue templates
    webhook_events: tuple[str, ...]
    _author_parameter: str

    @abstractmethod
    def _send(self, method: str, path: str, body: object = None, *, as_approver: bool = False) -> Reply:
        """One request. Raises unless it succeeded."""

    @abstractmethod
    def _list[T](self, path: str, shape: type[list[T]], **query: str) -> list[T]:
        """Every page."""

    @abstractmethod
    def _access(self, repo: str, user: str) -> Access:
        """Of someone other than the owner."""

    def _get[T](self, path: str, shape: type[T]) -> T:
        return self._send("GET", path).read(shape)

    @cached_property
    def _login(self) -> str:
        return self._get("/user", wire.User).login

    def me(self) -> str:
        return self._login

    def default_branch(self, repo: str) -> str:
        return self._get(repo_path(repo), wire.Repository).default_branch

    def repositories(self, owner: str) -> list[str]:
        reachable = self._list("/user/repos", list[wire.Repository])
        return owned_by(owner, (r for r in reachable if r.permissions and r.permissions.push))

    def access(self, repo: str, user: str) -> Access:
        return Access.PUSH if user.lower() == owner_of(repo) else self._access(repo, user)

    def issue(self, repo: str, number: int) -> Issue:
        found = self._get(repo_path(repo, "issues", number), wire.Issue)
        if found.number != number:
            raise NotFound(f"#{number} has been moved out of {repo}")
        return self._issue(repo, found)

    def _issue(self, repo: str, found: wire.Issue) -> Issue:
        return found.value()

    def own_issues(self, repo: str) -> list[Issue]:
        query = {"state": "open", self._author_parameter: self.me()}
        found = (item.value() for item in self._list(repo_path(repo, "issues"), list[wire.Issue], **query))
        mine = [issue for issue in found if issue.author == self.me() and not issue.is_pull]
        return sorted(mine, key=lambda issue: issue.number)

    def create_issue(self, repo: str, *, title: str, body: str) -> int:
        created = self._send("POST", repo_path(repo, "issues"), {"title": title, "body": body})
        return created.read(wire.Issue).number

    def edit_issue_body(self, repo: str, number: int, body: str) -> None:
        self._send("PATCH", repo_path(repo, "issues", number), {"body": body})

    def close(self, repo: str, number: int) -> None:
        self._send("PATCH", repo_path(repo, "issues", number), {"state": "closed"})

    def comments(self, repo: str, number: int) -> list[Comment]:
        found = self._list(repo_path(repo, "issues", number, "comments"), list[wire.Comment])
        return [comment.value() for comment in found]

    def create_comment(self, repo: str, number: int, body: str) -> int:
        path = repo_path(repo, "issues", number, "comments")
        return self._send("POST", path, {"body": body}).read(wire.Created).id

    def edit_comment(self, repo: str, comment: int, body: str) -> None:
        self._send("PATCH", repo_path(repo, "issues", "comments", comment), {"body": body})

    def delete_comment(self, repo: str, comment: int) -> None:
        self._send("DELETE", repo_path(repo, "issues", "comments", comment))

    def pull(self, repo: str, number: int) -> Pull:
        return self._pull(self._get(repo_path(repo, "pulls", number), wire.Pull))

    def _pull(self, found: wire.Pull) -> Pull:
        return found.value()

    def _open_pulls(self, repo: str, branch: str, **query: str) -> list[Pull]:
        pulls = map(self._pull, self._list(repo_path(repo, "pulls"), list[wire.Pull], state="open", **query))
        return sorted((p for p in pulls if p.branch == branch and not p.fork), key=lambda p: p.number)

    def edit_pull_body(self, repo: str, number: int, body: str) -> None:
        self._send("PATCH", repo_path(repo, "pulls", number), {"body": body})

    def _submitted_reviews(self, repo: str, number: int) -> list[wire.Review]:
        found = self._list(repo_path(repo, "pulls", number, "reviews"), list[wire.Review])
        return sorted((review for review in found if review.submitted), key=lambda review: review.id)

    def reviews(self, repo: str, number: int) -> list[Comment]:
        return [review.value() for review in self._submitted_reviews(repo, number)]

    def _approve(self, repo: str, number: int, *, commit: str, body: str, event: str) -> bool:
        review = {"commit_id": commit, "body": body, "event": event}
        try:
            self._send("POST", repo_path(repo, "pulls", number, "reviews"), review, as_approver=True)
        except Refused as refusal:
            if refusal.status == 422 and "your own pull" in str(refusal):
                return False
            raise
        return True

    def set_status(self, repo: str, commit: str, *, name: str, state: CheckState, summary: str) -> None:
        # GitHub refuses a description with a character outside the basic plane, such as an emoji.
        description = shorten("".join(c for c in summary if ord(c) <= 0xFFFF), SUMMARY_LIMIT)
        status = {"context": name, "state": state, "description": description}
        self._send("POST", repo_path(repo, "statuses", commit), status)

    def _own_labels(self, repo: str) -> list[wire.Label]:
        return self._list(repo_path(repo, "labels"), list[wire.Label])

    def webhooks(self, repo: str) -> list[Webhook]:
        hooks = self._list(repo_path(repo, "hooks"), list[wire.Hook])
        return [hook.value(self.webhook_events) for hook in hooks]

    def _webhook(self, url: str, secret: str) -> dict[str, object]:
        config = {"url": url, "secret": secret, "content_type": "json"}
        return {"active": True, "config": config, "events": list(self.webhook_events)}

    def _after_merge(self, repo: str, number: int, commit: str, refusal: ForgeError | None) -> str:
        """The base's new commit, or why there is none. A refusal's status alone does not tell."""
        pull = self.pull(repo, number)
        if pull.head != commit:
            raise HeadMoved(f"the head of #{number} is now {pull.head}, not {commit}")
        if pull.merge_commit:
            return pull.merge_commit
        raise NotMergeable(str(refusal)) if refusal else Unavailable(f"#{number} is not shown as merged yet")
