"""A stateful stand-in for GitHub Enterprise Server: REST, GraphQL, git over HTTP and signed webhooks.

It follows GitHub's documentation, and has never been compared with the real service.
"""

import base64
import hashlib
import os
import subprocess
import threading
import traceback
import uuid
from contextlib import suppress
from functools import cached_property

import httpx
import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.rig.forge_http import Response, Server
from tests.rig.github import conformance, graph, hooks, issues, pulls, repos  # noqa: F401 (for their routes)
from tests.rig.github.model import Refusal, Repository, new_id
from tests.rig.github.routing import API, ROUTES, Call, Caller
from tests.rig.github.shapes import APP_ID, APP_LOGIN, Shapes
from tests.rig.site import LOGINS, git

_PRE_RECEIVE = """#!/bin/sh
[ -z "$REFUSAL" ] || { printf '%s\\n' "$REFUSAL" >&2; exit 1; }
while read -r _ _ ref; do
    case "$ref" in refs/pull/*) echo "deny updating a hidden ref" >&2; exit 1;; esac
    case " $PROTECTED " in *" $ref "*) echo "GH006: Protected branch update failed" >&2; exit 1;; esac
done
"""


class Hub:
    def __init__(self, folder):
        self.folder = folder
        self._exchanges, self._faults = [], []
        self.lock = threading.RLock()
        self.repos = {}
        self.installations = {}
        self.tokens = {f"ghp_{uuid.uuid4().hex}": Caller(login) for login in LOGINS.values()}
        self.unreplicated = None
        self.http = httpx.Client(timeout=10, trust_env=False)
        self._server = Server(self._respond)
        self.url = self._server.url
        self.shapes = Shapes(self.url)

    def close(self):
        self._server.close()
        for repo in self.repos.values():
            for hook in repo.hooks:
                hook.queue.shutdown(cancel_futures=True)

    def take_problems(self, validate):
        """Its own crashes since the last call and, with `validate`, what GitHub's description forbids."""
        with self.lock:
            exchanges, problems = self._exchanges, self._faults
            self._exchanges, self._faults = [], []
        if validate:
            problems += [problem for exchange in exchanges for problem in conformance.problems(*exchange)]
        return list(dict.fromkeys(problems))

    @cached_property
    def app_key(self):
        return rsa.generate_private_key(65537, 2048)

    def create(self, owner, name, roles, parent=None):
        repo = Repository(owner, name, self.folder / owner / f"{name}.git", roles, parent)
        start = ["clone", "--bare", parent.folder] if parent else ["init", "--bare", "--initial-branch=main"]
        git(self.folder, *start, repo.folder)
        hook = repo.folder / "hooks" / "pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(_PRE_RECEIVE)
        hook.chmod(0o755)
        repo.read_branches()
        with self.lock:
            self.repos[repo.full_name] = repo
            if not parent:
                self.installations.setdefault(owner, new_id())
        return repo

    def emit(self, repo, sender, event, **payload):
        payload |= {"repository": self.shapes.repository(repo), "sender": self.shapes.user(sender)}
        for hook in repo.hooks:
            hook.deliver(event, payload)

    def announce(self, repo, sender, issue, action, event=None, **more):
        if issue.pull and event != "issue_comment":
            subject = {"number": issue.number, "pull_request": self.shapes.pull(repo, issue)}
        else:
            subject = {"issue": self.shapes.issue(repo, issue)}
        self.emit(
            repo,
            sender,
            event or ("pull_request" if issue.pull else "issues"),
            action=action,
            **subject,
            **more,
        )

    def notice_push(self, repo, sender):
        before = repo.branches
        repo.read_branches()
        for name in before | repo.branches:
            old, new = before.get(name, "0" * 40), repo.branches.get(name, "0" * 40)
            if old != new:
                self.emit(repo, sender, "push", ref=f"refs/heads/{name}", before=old, after=new)
        for target in filter(None, [repo, repo.parent]):
            for issue in target.issues.values():
                pull = issue.pull
                if not pull or pull.source is not repo or issue.state != "open":
                    continue
                if pull.branch not in repo.branches:
                    issue.state = "closed"
                    self.announce(target, sender, issue, "closed")
                elif repo.branches[pull.branch] != pull.head:
                    old = pull.head
                    target.follow_head(issue)
                    self.announce(target, sender, issue, "synchronize", before=old, after=pull.head)

    def _respond(self, request):
        with self.lock:
            try:
                return self._git(request) if request.is_git else self._api(request)
            except Exception:
                self._faults.append(f"{request.method} {request.path}: {traceback.format_exc()}")
                return Response(500)

    def _api(self, request):
        path = "/graphql" if request.path == "/api/graphql" else request.path.removeprefix(API)
        matches = ((route, route.match(request.method, path)) for route in ROUTES if path != request.path)
        route, parameters = next(((r, p) for r, p in matches if p is not None), (None, None))
        if route is None:
            raise NotImplementedError("the stand-in has no such route")
        try:
            call = Call(self, request, self._caller(request, route.role == "app"), parameters)
            if "repo" in parameters:
                call.need(route.role)
            status, document, headers = route.status, route.handler(call), call.headers
        except Refusal as refusal:
            status, headers = refusal.status, {}
            document = {"message": refusal.message, "documentation_url": f"{self.url}/docs"}
            document |= {"errors": refusal.errors} if refusal.errors else {}
        self._exchanges.append((route.method, route.template, parameters, request, status, document))
        response = Response.of(status, document, headers)
        if request.method == "GET" and status == 200:
            etag = response.headers["ETag"] = f'W/"{hashlib.sha256(response.body).hexdigest()}"'
            if request.headers.get("if-none-match") == etag:
                return Response(304, headers={"ETag": etag})
        return response

    def _caller(self, request, as_app):
        token = request.headers.get("authorization", "").partition(" ")[2]
        if as_app:
            with suppress(jwt.PyJWTError):
                key = jwt.Key.load(self.app_key.public_key(), "RS256")
                claims = jwt.decode(token, key, ["RS256"], issuer=str(APP_ID))
                if claims["exp"] - claims["iat"] <= 660:
                    return Caller(APP_LOGIN)
        elif token in self.tokens:
            return self.tokens[token]
        raise Refusal(401, "Bad credentials")

    def _git(self, request):
        pushing = "git-receive-pack" in request.path + request.query_string
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        caller = None
        if scheme == "Basic":
            token = base64.b64decode(credentials).decode().partition(":")[2]
            if token in (self.unreplicated or ()):
                return Response(404, b"Repository not found.", {"Content-Type": "text/plain"})
            caller = self.tokens.get(token)
        if caller is None and (pushing or scheme):
            return Response(401, b"Invalid username or token.", {"WWW-Authenticate": 'Basic realm="GitHub"'})
        name, _, rest = request.path[1:].partition(".git/")
        repo = self.repos.get(name.lower())
        if repo is None:
            return Response(404)
        if pushing and not caller.may(repo, "write"):
            return Response(403, b"Permission denied.", {"Content-Type": "text/plain"})
        protected = repo.protections if pushing and not caller.may(repo, "admin") else ()
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_PROJECT_ROOT": str(repo.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
            "REMOTE_USER": caller.login if caller else "",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": f"/{rest}",
            "QUERY_STRING": request.query_string,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
            "REFUSAL": repo.push_refusal,
            "PROTECTED": " ".join(f"refs/heads/{branch}" for branch in protected),
        }
        done = subprocess.run(
            ["git", "http-backend"], input=request.body, env=environment, capture_output=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        if pushing and request.method == "POST":
            self.notice_push(repo, caller.login)
        return Response(int(headers.pop("Status", "200").split()[0]), body, headers)
