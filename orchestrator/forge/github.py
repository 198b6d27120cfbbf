"""GitHub and GitHub Enterprise, with a token or as an App."""

import base64
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote, urlencode, urlsplit

from msgspec import Struct
from requests.utils import parse_header_links

from orchestrator.forge import github_checks, github_graphql, wire
from orchestrator.forge.base import (
    Access,
    Check,
    ForgeError,
    HeadMoved,
    InlineComment,
    Issue,
    LabelEvent,
    NotFound,
    NotMergeable,
    Pull,
    Remote,
    ReviewThread,
    Unavailable,
)
from orchestrator.forge.github_app import App
from orchestrator.forge.github_client import Client, locate
from orchestrator.forge.labels import look
from orchestrator.forge.rest import (
    MAX_PAGES,
    NEW_TOKEN,
    TITLE_LIMIT,
    Refused,
    Reply,
    RestForge,
    full_name,
    owned_by,
    owner_of,
    repo_path,
)
from orchestrator.text import shorten

_PAGE = 100
_MERGE_METHODS = {  # best first: a merge commit keeps the tested commit, and its parents show the base
    "merge": "allow_merge_commit",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase_merge",
}
_METHOD_REFUSED = re.compile("not allowed|merge commits|merge method", re.IGNORECASE)


class _Rights(Struct):
    triage: bool = False


class _Collaborator(Struct):
    permissions: _Rights | None = None


class _Permission(Struct):
    permission: str
    role_name: str = ""
    user: _Collaborator | None = None


class _Event(wire.Event):
    event: str = ""


class _Installed(Struct):
    repositories: list[wire.Repository]


class _Merge(Struct):
    sha: str


@dataclass(frozen=True)
class _IssuePage:
    etag: str
    issues: list[Issue]
    following: str | None


class GitHub(RestForge):
    """`url` is the site or its API root. Given both a token and an App, it is the App."""

    webhook_events: tuple[str, ...] = ("issues", "pull_request", "status", "check_run")
    _author_parameter = "creator"

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        app_id: int | str | None = None,
        app_key: str | None = None,
        approver_token: str | None = None,
        timeout: float = 15,
    ) -> None:
        if bool(app_id) != bool(app_key) or not (token or app_id):
            raise ValueError("GitHub needs either a token, or an App's id and key")
        self._site, api = locate(url)
        self._client = Client(api, timeout)
        self._token = token or ""
        self._app = App(self._client, app_id, app_key) if app_id and app_key else None
        self._approver_token = approver_token
        self._labels: dict[str, frozenset[str]] = {}
        self._issue_pages: dict[str, dict[str, _IssuePage]] = {}

    def _send(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        as_approver: bool = False,
        owner: str = "",
        etag: str = "",
    ) -> Reply:
        """`owner` picks the App's installation where the path names no repository."""
        if as_approver and self._approver_token:
            return self._client.send(self._approver_token, method, path, body)
        if self._app is None:
            return self._client.send(self._token, method, path, body, etag=etag)
        owner = (owner or unquote(path.split("/")[2])).lower()
        while True:
            lease = self._app.lease(owner)
            new = lease.new
            try:
                return self._client.send(lease.token, method, path, body, etag=etag)
            except Refused as refusal:
                if refusal.status != 401:
                    raise
                if new:
                    raise Unavailable(f"{refusal} (GitHub may not know the App's new token yet)") from None
            self._app.forget(owner)  # a 401 has stored nothing, so this is no repeated write

    def _pages(self, path: str, *, owner: str = "", **query: str) -> Iterator[Reply]:
        url: str | None = _first_page(path, **query)
        for _ in range(MAX_PAGES):
            if url is None:
                return
            reply = self._send("GET", url, owner=owner)
            yield reply
            url = _following(path, reply)
        raise ForgeError(f"GET {path}: more than {MAX_PAGES} pages")

    def _list[T](self, path: str, shape: type[list[T]], **query: str) -> list[T]:
        return [item for reply in self._pages(path, **query) for item in reply.read(shape)]

    def _graphql(self, repo: str) -> github_graphql.Send:
        return lambda body: self._send("POST", "/graphql", body, owner=owner_of(repo))

    def me(self) -> str:
        return self._app.login if self._app else super().me()

    def remote(self, repo: str) -> Remote:
        lease = self._app.git_lease(repo) if self._app else None
        token = lease.token if lease else self._token
        header = "Authorization: Basic " + base64.b64encode(f"x-access-token:{token}".encode()).decode()
        config = {"http.extraHeader": header} | ({NEW_TOKEN: "true"} if lease and lease.new else {})
        return Remote(url=f"{self._site}/{full_name(repo)}.git", config=config)

    def repositories(self, owner: str) -> list[str]:
        if self._app is None:
            return super().repositories(owner)
        pages = self._pages("/installation/repositories", owner=owner)
        return owned_by(owner, (repo for page in pages for repo in page.read(_Installed).repositories))

    def _access(self, repo: str, user: str) -> Access:
        try:
            found = self._get(repo_path(repo, "collaborators", user, "permission"), _Permission)
        except NotFound:
            return Access.NONE
        if found.permission in ("admin", "write"):
            return Access.PUSH
        rights = found.user and found.user.permissions  # a custom role has a name of its own
        return Access.LABEL if found.role_name == "triage" or (rights and rights.triage) else Access.NONE

    def labelled(self, repo: str, labels: Collection[str]) -> list[Issue]:
        """One request while a page holds all open issues, else one for each label. A 304 costs no quota."""
        wanted = {label.lower() for label in labels}
        path = repo_path(repo, "issues")
        earlier = self._issue_pages.get(repo, {})
        pages: dict[str, _IssuePage] = {}

        def read(url: str) -> str | None:
            if len(pages) >= MAX_PAGES:
                raise ForgeError(f"GET {path}: more than {MAX_PAGES} pages")
            pages[url] = self._issue_page(path, url, earlier.get(url))
            return pages[url].following

        if second := read(_first_page(path, state="open")):
            by_label = [_first_page(path, state="open", labels=label) for label in sorted(wanted)]
            for start in [second] if "," in "".join(wanted) else by_label:  # the filter splits at commas
                url: str | None = start
                while url:
                    url = read(url)
        self._issue_pages[repo] = pages
        issues = {issue.number: issue for page in pages.values() for issue in page.issues}
        return [issue for _, issue in sorted(issues.items()) if issue.labels & wanted]

    def _issue_page(self, path: str, url: str, earlier: _IssuePage | None) -> _IssuePage:
        reply = self._send("GET", url, etag=earlier.etag if earlier else "")
        if earlier and reply.status == 304:
            return earlier
        issues = [issue.value() for issue in reply.read(list[wire.Issue])]
        following = _following(path, reply)
        # A full last page can gain a successor and still keep its ETag.
        etag = "" if len(issues) == _PAGE and not following else reply.headers.get("etag", "")
        return _IssuePage(etag, issues, following)

    def label_events(self, repo: str, number: int) -> list[LabelEvent]:
        events = self._list(repo_path(repo, "issues", number, "events"), list[_Event])
        return wire.additions(event for event in events if event.event == "labeled")

    def add_labels(self, repo: str, number: int, labels: Collection[str]) -> None:
        names = sorted({label.lower() for label in labels})
        if not names:
            return
        # GitHub would create a missing label itself, but grey and with no description.
        self.create_labels(repo, names)
        self._send("POST", repo_path(repo, "issues", number, "labels"), {"labels": names})

    def label_names(self, repo: str) -> frozenset[str]:
        self._labels[repo] = wire.names(self._own_labels(repo))
        return self._labels[repo]

    def create_labels(self, repo: str, labels: Collection[str]) -> None:
        known = self._labels[repo] if repo in self._labels else self.label_names(repo)
        for name in sorted({label.lower() for label in labels} - known):
            self._create_label(repo, name)
            self._labels[repo] |= {name}

    def touch_label(self, repo: str) -> bool:
        label = next(iter(self._own_labels(repo)), None)
        if label:
            self._send("PATCH", repo_path(repo, "labels", label.name), {"new_name": label.name})
        return label is not None

    def set_webhook(self, repo: str, url: str, secret: str) -> None:
        old = [hook.id for hook in self.webhooks(repo) if hook.url == url]
        for hook in old[1:]:
            self._send("DELETE", repo_path(repo, "hooks", hook))
        path = repo_path(repo, "hooks", *old[:1])
        self._send("PATCH" if old else "POST", path, self._webhook(url, secret))

    def test_webhook(self, repo: str, webhook: int) -> None:
        self._send("POST", repo_path(repo, "hooks", webhook, "pings"))

    def _create_label(self, repo: str, name: str) -> None:
        try:
            self._send("POST", repo_path(repo, "labels"), {"name": name, **look(name)._asdict()})
        except Refused as refusal:
            if "already_exists" not in str(refusal):
                raise

    def remove_label(self, repo: str, number: int, label: str) -> None:
        with suppress(NotFound):
            self._send("DELETE", repo_path(repo, "issues", number, "labels", label))

    def open_pulls(self, repo: str, branch: str) -> list[Pull]:
        return self._open_pulls(repo, branch, head=f"{owner_of(repo)}:{branch}")

    def create_draft(self, repo: str, *, branch: str, base: str, title: str, body: str) -> Pull:
        draft = {
            "head": branch,
            "base": base,
            "title": shorten(title, TITLE_LIMIT),
            "body": body,
            "draft": True,
        }
        return self._send("POST", repo_path(repo, "pulls"), draft).read(wire.Pull).value()

    def mark_ready(self, repo: str, number: int) -> None:
        pull = self._get(repo_path(repo, "pulls", number), wire.Pull)
        if pull.draft:
            github_graphql.mark_ready(self._graphql(repo), pull.node_id)

    def create_review(
        self, repo: str, number: int, *, commit: str, body: str, comments: Sequence[InlineComment]
    ) -> None:
        inline = [
            {"path": c.path, "line": c.line, "side": "RIGHT", "body": c.body}
            | (
                {"start_line": c.start_line, "start_side": "RIGHT"}
                if c.start_line not in (None, c.line)
                else {}
            )
            for c in comments
        ]
        review = {"commit_id": commit, "body": body, "event": "COMMENT", "comments": inline}
        self._send("POST", repo_path(repo, "pulls", number, "reviews"), review)

    def approve(self, repo: str, number: int, *, commit: str, body: str) -> bool:
        return self._approve(repo, number, commit=commit, body=body, event="APPROVE")

    def threads(self, repo: str, number: int) -> list[ReviewThread]:
        return github_graphql.threads(self._graphql(repo), repo, number)

    def reply(self, repo: str, number: int, thread: ReviewThread, body: str) -> None:
        path = repo_path(repo, "pulls", number, "comments", thread.comments[0].id, "replies")
        self._send("POST", path, {"body": body})

    def checks(self, repo: str, commit: str, *, base: str) -> list[Check]:
        required = github_checks.required(
            self._send("GET", repo_path(repo, "branches", base)),
            self._pages(repo_path(repo, "rules", "branches", base)),
        )
        return github_checks.checks(
            required,
            statuses=self._pages(repo_path(repo, "commits", commit, "status")),
            runs=self._pages(repo_path(repo, "commits", commit, "check-runs")),
        )

    def merge(self, repo: str, number: int, *, commit: str) -> str:
        """GitHub cannot fast-forward, and `commit` does not pin the base: the caller checks the result."""
        settings = self._get(repo_path(repo), dict[str, object])
        refused: ForgeError = NotMergeable(f"{repo} allows no way to merge")
        for method in (method for method, switch in _MERGE_METHODS.items() if settings.get(switch, True)):
            merge = {"sha": commit, "merge_method": method}
            try:
                return self._send("PUT", repo_path(repo, "pulls", number, "merge"), merge).read(_Merge).sha
            except Refused as refusal:
                if refusal.status == 409:
                    raise HeadMoved(str(refusal)) from None
                if refusal.status not in (405, 422):
                    raise
                refused = refusal
            # A branch's rules can forbid a method, and only admins may read all of them.
            if not _METHOD_REFUSED.search(str(refused)):
                break
        return self._after_merge(repo, number, commit, refused)


def _first_page(path: str, **query: str) -> str:
    return f"{path}?{urlencode({**query, 'per_page': _PAGE})}"


def _following(path: str, reply: Reply) -> str | None:
    """Only the link's query is taken, so the token goes nowhere else."""
    links = parse_header_links(reply.headers.get("link", ""))
    return next(
        (f"{path}?{urlsplit(link['url']).query}" for link in links if link.get("rel") == "next"), None
    )
