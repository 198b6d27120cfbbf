"""A GitHub App's installation tokens. Each owner of repositories has an installation of its own."""

import time
from dataclasses import dataclass, field
from functools import cached_property

from github import Auth
from jwt import PyJWTError
from msgspec import Struct

from orchestrator.forge import wire
from orchestrator.forge.base import ForgeError, NotFound
from orchestrator.forge.github_client import Client
from orchestrator.forge.rest import Refused, Reply, owner_of, repo_path, segment

# Tokens last an hour. Counting from when we got one needs no agreement between the clocks.
_REUSE_SECONDS = 50 * 60
# A token keeps the permissions that it began with, and a refused push asks the operator for another.
_GIT_REUSE_SECONDS = 5 * 60
_REPLICATION_SECONDS = 45


class _Token(Struct):
    token: str


class _App(Struct):
    slug: str


@dataclass(frozen=True)
class Lease:
    token: str = field(repr=False)
    since: float

    @property
    def new(self) -> bool:
        """Some of GitHub's servers may not know it yet. Another token would only be newer."""
        return time.time() < self.since + _REPLICATION_SECONDS


class App:
    def __init__(self, client: Client, app_id: int | str, key: str) -> None:
        self._client = client
        # A key on one line of an .env file has its line ends written out.
        self._auth = Auth.AppAuth(app_id, key.replace("\\n", "\n"))
        self._installations: dict[str, int] = {}
        self._leases: dict[str, dict[str, Lease]] = {}

    @cached_property
    def login(self) -> str:
        return self._send("GET", "/app").read(_App).slug + "[bot]"

    def lease(self, owner: str) -> Lease:
        return self._lease(owner, "", _REUSE_SECONDS)

    def git_lease(self, repo: str) -> Lease:
        """Good for this repository alone. Git's refusals do not come back here, so it is tried first."""
        owner, name = owner_of(repo), repo.partition("/")[2]
        lease = self._lease(owner, name, _GIT_REUSE_SECONDS)
        if lease.new:
            return lease
        try:
            self._client.send(lease.token, "GET", repo_path(repo))
        except ForgeError as problem:  # git may work where the API does not
            if isinstance(problem, Refused) and problem.status == 401:
                self.forget(owner)
        return self._lease(owner, name, _GIT_REUSE_SECONDS)

    def forget(self, owner: str) -> None:
        self._leases.pop(owner, None)

    def _lease(self, owner: str, repository: str, seconds: float) -> Lease:
        leases = self._leases.setdefault(owner, {})
        if repository not in leases or leases[repository].since + seconds < time.time():
            token = self._mint(owner, {"repositories": [repository]} if repository else {})
            leases[repository] = Lease(token, time.time())
        return leases[repository]

    def _mint(self, owner: str, scope: dict[str, list[str]]) -> str:
        known = self._installations.get(owner)
        installation = known or self._find_installation(owner)
        self._installations[owner] = installation
        try:
            return (
                self._send("POST", f"/app/installations/{installation}/access_tokens", scope)
                .read(_Token)
                .token
            )
        except NotFound:
            self._installations.pop(owner, None)
            if known is None:
                raise
        return self._mint(owner, scope)  # installed anew, under another id

    def _find_installation(self, owner: str) -> int:
        for kind in ("orgs", "users"):
            try:
                return self._send("GET", f"/{kind}/{segment(owner)}/installation").read(wire.Created).id
            except NotFound:
                continue
        raise NotFound(f"the GitHub App is not installed for {owner}")

    def _send(self, method: str, path: str, body: object = None) -> Reply:
        try:
            signed = self._auth.token
        except PyJWTError, ValueError, TypeError, AttributeError:
            raise ForgeError("the GitHub App's key is not an RSA private key in PEM form") from None
        return self._client.send(signed, method, path, body)
