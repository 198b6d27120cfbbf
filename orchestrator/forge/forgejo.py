"""Forgejo and Gitea, which share an API."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from math import ceil
from urllib.parse import urlencode

import httpx
from msgspec import Struct

from orchestrator.forge import wire
from orchestrator.forge.base import (
    Access,
    Check,
    CheckState,
    ForgeError,
    InlineComment,
    Issue,
    LabelEvent,
    NotFound,
    NotMergeable,
    Pull,
    RateLimited,
    Remote,
    ReviewThread,
    Unavailable,
)
from orchestrator.forge.forgejo_labels import LabelIds
from orchestrator.forge.rest import (
    MAX_PAGES,
    TITLE_LIMIT,
    Refused,
    Reply,
    RestForge,
    full_name,
    no_answer,
    not_begun,
    repo_path,
)
from orchestrator.text import shorten

_PAGE = 50
_SMALLEST_PAGE = 30
_DRAFT_PREFIX = re.compile(r"^(?:\s*(?:WIP:|\[WIP\]))+\s*", re.IGNORECASE)
_STATES: dict[str, CheckState] = {
    "pending": "pending",
    "success": "success",
    "skipped": "success",
    "warning": "failure",
    "failure": "failure",
}
_MERGE_STYLES = {  # best first: the earlier ones keep the tested commit
    "fast-forward-only": "allow_fast_forward_only_merge",
    "merge": "allow_merge_commits",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase",
    "rebase-merge": "allow_rebase_explicit",
}


class _Permission(Struct):
    permission: str


class _TimelineEntry(wire.Event):
    type: str = ""
    body: str | None = None
    pull_request_url: str = ""


class _ReviewComment(wire.Comment):
    path: str = ""
    position: int = 0
    original_position: int = 0
    resolver: wire.User | None = None


class _Status(Struct):
    id: int
    context: str
    status: str
    description: str | None = None
    target_url: str | None = None

    @property
    def skipped(self) -> bool:
        """A server without that state calls a skipped job a success, and says so only in words."""
        return self.status == "skipped" or (self.status, self.description) == ("success", "Has been skipped")


class _Branch(Struct):
    enable_status_check: bool = False
    status_check_contexts: list[str] | None = None


class _Comparison(Struct):
    total_commits: int


class Forgejo(RestForge):
    # A test delivery is a push, and goes only to a webhook that takes those.
    webhook_events: tuple[str, ...] = (
        "issues",
        "issue_label",
        "pull_request",
        "pull_request_label",
        "pull_request_sync",
        "push",
    )
    _author_parameter = "created_by"

    def __init__(
        self, url: str, token: str, *, approver_token: str | None = None, timeout: float = 15
    ) -> None:
        self._url = url.rstrip("/").removesuffix("/api/v1")
        self._token = token
        self._approver_token = approver_token or token
        self._http = httpx.Client(
            timeout=timeout, headers={"Content-Type": "application/json", "User-Agent": "Hydra"}
        )
        self._labels = LabelIds(self._send, lambda path: self._list(path, list[wire.Label]))

    def _send(self, method: str, path: str, body: object = None, *, as_approver: bool = False) -> Reply:
        request = f"{method} {path.partition('?')[0]}"
        headers = {"Authorization": f"token {self._approver_token if as_approver else self._token}"}
        # Escaped to ASCII: Gitea's decoder garbles a character that straddles two of its buffers.
        content = None if body is None else json.dumps(body)
        try:
            response = self._http.request(
                method, f"{self._url}/api/v1{path}", content=content, headers=headers
            )
        except httpx.HTTPError as error:
            raise no_answer(request, error) from None
        return Reply(request, response.status_code, response.headers, response.content).checked()

    def _pages[T](self, path: str, shape: type[list[T]], **query: str) -> Iterator[tuple[list[T], int]]:
        """Each page, with the length of the whole list. The server picks the size of a page."""
        seen = 0
        for page in range(1, MAX_PAGES + 1):
            reply = self._send("GET", f"{path}?{urlencode({**query, 'page': page, 'limit': _PAGE})}")
            items = reply.items(shape)
            seen += len(items)
            total = int(reply.headers.get("x-total-count", seen + 1))
            yield items, total
            if not items or seen >= total:
                return
        raise ForgeError(f"GET {path}: more than {MAX_PAGES} pages")

    def _list[T](self, path: str, shape: type[list[T]], **query: str) -> list[T]:
        return [item for items, _ in self._pages(path, shape, **query) for item in items]

    def remote(self, repo: str) -> Remote:
        header = f"Authorization: token {self._token}"
        return Remote(url=f"{self._url}/{full_name(repo)}.git", config={"http.extraHeader": header})

    def _access(self, repo: str, user: str) -> Access:
        try:
            found = self._get(repo_path(repo, "collaborators", user, "permission"), _Permission)
            if found.permission in ("owner", "admin", "write"):
                return Access.PUSH
        except NotFound:
            return Access.NONE
        except Refused as refusal:
            if refusal.status != 403:  # only a repository's admins may ask about others
                raise
        assignees = self._get(repo_path(repo, "assignees"), list[wire.User])
        return Access.LABEL if user.lower() in (a.login.lower() for a in assignees) else Access.NONE

    def _issue(self, repo: str, found: wire.Issue) -> Issue:
        self._labels.learn(repo, found.labels or ())
        return found.value()

    def labelled(self, repo: str, labels: Collection[str]) -> list[Issue]:
        # The forge's filter takes one exact name at a time, so it pays only where many issues are open.
        wanted = {label.lower() for label in labels}
        path = repo_path(repo, "issues")
        pages = self._pages(path, list[wire.Issue], state="open")
        found, total = next(pages)
        many = bool(found) and ceil(total / len(found)) > len(wanted) + 2
        if many and (spellings := self._labels.filters(repo, wanted)) is not None:
            for spelling in spellings:
                found += self._list(path, list[wire.Issue], state="open", labels=spelling)
        else:
            found += [issue for items, _ in pages for issue in items]
        issues = {issue.number: self._issue(repo, issue) for issue in found}
        return [issue for _, issue in sorted(issues.items()) if issue.labels & wanted]

    def _timeline(self, repo: str, number: int) -> list[_TimelineEntry]:
        """The forge gives no total, and drops inline comments from a page after cutting it.

        So only an empty page marks the end, and on a pull request only one that they cannot account for.
        """
        path = repo_path(repo, "issues", number, "timeline")
        entries: list[_TimelineEntry] = []
        hidden: int | None = None
        longest = 0
        for page in range(1, MAX_PAGES + 1):
            found = self._send("GET", f"{path}?page={page}&limit={_PAGE}").items(list[_TimelineEntry])
            entries += found
            longest = max(longest, len(found))
            if found:
                continue
            if hidden is None:
                is_pull = any(entry.pull_request_url for entry in entries)
                hidden = (
                    sum(r.comments_count for r in self._submitted_reviews(repo, number)) if is_pull else 0
                )
            hidden -= max(longest, _SMALLEST_PAGE)
            if hidden < 0:
                return entries
        raise ForgeError(f"GET {path}: more than {MAX_PAGES} pages")

    def label_events(self, repo: str, number: int) -> list[LabelEvent]:
        return wire.additions(e for e in self._timeline(repo, number) if e.type == "label" and e.body == "1")

    def add_labels(self, repo: str, number: int, labels: Collection[str]) -> None:
        self._labels.add(repo, number, {label.lower() for label in labels})

    def remove_label(self, repo: str, number: int, label: str) -> None:
        self._labels.remove(repo, number, label.lower())

    def label_names(self, repo: str) -> frozenset[str]:
        return self._labels.names(repo)

    def create_labels(self, repo: str, labels: Collection[str]) -> None:
        self._labels.create(repo, {label.lower() for label in labels})

    def touch_label(self, repo: str) -> bool:
        label = next(iter(self._own_labels(repo)), None)
        if label:
            self._send("PATCH", repo_path(repo, "labels", label.id), {"name": label.name})
        return label is not None

    def set_webhook(self, repo: str, url: str, secret: str) -> None:
        """An edit cannot change the secret, so a new webhook takes the old one's place."""
        old = [hook.id for hook in self.webhooks(repo) if hook.url == url]
        events = [*self.webhook_events, "status"]  # which not every version has
        new = self._webhook(url, secret) | {"type": "gitea", "events": events}
        self._send("POST", repo_path(repo, "hooks"), new)
        for hook in old:
            self._send("DELETE", repo_path(repo, "hooks", hook))

    def test_webhook(self, repo: str, webhook: int) -> None:
        self._send("POST", repo_path(repo, "hooks", webhook, "tests"))

    def _pull(self, found: wire.Pull) -> Pull:
        title = _DRAFT_PREFIX.sub("", found.title)
        pull = found.value()
        # A pull request pushed by AGit has no branch at all.
        return replace(pull, title=title, fork=pull.fork or (pull.open and pull.branch.startswith("refs/")))

    def open_pulls(self, repo: str, branch: str) -> list[Pull]:
        return self._open_pulls(repo, branch)

    def create_draft(self, repo: str, *, branch: str, base: str, title: str, body: str) -> Pull:
        draft = {"head": branch, "base": base, "title": f"WIP: {shorten(title, TITLE_LIMIT)}", "body": body}
        return self._pull(self._send("POST", repo_path(repo, "pulls"), draft).read(wire.Pull))

    def mark_ready(self, repo: str, number: int) -> None:
        pull = self.pull(repo, number)
        if pull.draft:
            edit = {"title": pull.title or pull.branch}
            if self._send("PATCH", repo_path(repo, "pulls", number), edit).read(wire.Pull).draft:
                raise ForgeError(
                    f"#{number} is still a draft: its title has a prefix that Hydra does not know"
                )

    def create_review(
        self, repo: str, number: int, *, commit: str, body: str, comments: Sequence[InlineComment]
    ) -> None:
        inline = [{"path": c.path, "new_position": c.line, "body": c.body} for c in comments]
        review = {"commit_id": commit, "body": body, "event": "COMMENT", "comments": inline}
        self._send("POST", repo_path(repo, "pulls", number, "reviews"), review)

    def approve(self, repo: str, number: int, *, commit: str, body: str) -> bool:
        return self._approve(repo, number, commit=commit, body=body, event="APPROVED")

    def threads(self, repo: str, number: int) -> list[ReviewThread]:
        # The forge has no threads: it shows the comments on one line of one side together.
        comments = [
            comment
            for review in self._submitted_reviews(repo, number)
            if review.comments_count
            for comment in self._get(
                repo_path(repo, "pulls", number, "reviews", review.id, "comments"), list[_ReviewComment]
            )
        ]
        places: dict[tuple[str, str, int], list[_ReviewComment]] = {}
        for c in sorted(comments, key=lambda comment: comment.id):
            place = ("new", c.path, c.position) if c.position else ("old", c.path, c.original_position)
            places.setdefault(place, []).append(c)
        return [
            ReviewThread(
                id=f"{side}:{said[0].id}",
                path=path,
                line=line,
                resolved=said[0].resolver is not None,
                comments=tuple(comment.value() for comment in said),
            )
            for (side, path, line), said in places.items()
        ]

    def reply(self, repo: str, number: int, thread: ReviewThread, body: str) -> None:
        side = thread.id.partition(":")[0]
        comment = {"path": thread.path, f"{side}_position": thread.line, "body": body}
        review = {"event": "COMMENT", "comments": [comment]}
        self._send("POST", repo_path(repo, "pulls", number, "reviews"), review)

    def checks(self, repo: str, commit: str, *, base: str) -> list[Check]:
        statuses = self._list(repo_path(repo, "commits", commit, "statuses"), list[_Status])
        latest = {status.context: status for status in sorted(statuses, key=lambda status: status.id)}
        branch = self._get(repo_path(repo, "branches", *base.split("/")), _Branch)
        # Required checks are glob patterns. With the rule on and none named, all are required.
        patterns = (branch.status_check_contexts or ["*"]) if branch.enable_status_check else []
        return [
            Check(
                name=name,
                state=_STATES.get(status.status, "error"),
                required=any(_matches(name, pattern) for pattern in patterns),
                summary=status.description or "",
                url=status.target_url or "",
                is_job="/actions/runs/" in (status.target_url or ""),
                skipped=status.skipped,
            )
            for name, status in latest.items()
        ] + [not_begun(p) for p in patterns if not any(_matches(name, p) for name in latest)]

    def merge(self, repo: str, number: int, *, commit: str) -> str:
        settings = self._get(repo_path(repo), dict[str, object])
        style = next((style for style, switch in _MERGE_STYLES.items() if settings.get(switch)), None)
        if style is None:
            raise NotMergeable(f"{repo} allows no way to merge")
        try:
            self._send(
                "POST", repo_path(repo, "pulls", number, "merge"), {"Do": style, "head_commit_id": commit}
            )
        except Refused as refusal:
            if refusal.status not in (405, 409):
                raise
            return self._after_merge(repo, number, commit, refusal)
        except RateLimited:
            raise
        except Unavailable:
            if style == "fast-forward-only":
                self._refuse_if_behind(repo, number, commit)
            raise
        return commit if style == "fast-forward-only" else self._after_merge(repo, number, commit, None)

    def _refuse_if_behind(self, repo: str, number: int, commit: str) -> None:
        """A fast-forward that is not possible is a bare 500."""
        with suppress(Unavailable, NotFound):
            pull = self.pull(repo, number)
            span = repo_path(repo, "compare", *f"{commit}...{pull.base}".split("/"))
            if not pull.merged and self._get(span, _Comparison).total_commits:
                raise NotMergeable(
                    f"{pull.base} has moved on, so #{number} cannot be fast-forwarded"
                ) from None


def _matches(name: str, pattern: str) -> bool:
    """The forge's globs also have `{this,that}`. Only the first such group is understood here."""
    group = re.search(r"\{([^{}]*)\}", pattern)
    choices = [pattern.replace(group[0], choice, 1) for choice in group[1].split(",")] if group else [pattern]
    return name == pattern or any(fnmatchcase(name, choice) for choice in choices)
