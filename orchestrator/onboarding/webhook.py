"""Makes a repository's webhook, and proves it with a real delivery."""

import ipaddress
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from socket import socket
from urllib.parse import urlsplit

from orchestrator.errors import HydraError
from orchestrator.forge.base import NotFound, Webhook
from orchestrator.forge.deliveries import verify
from orchestrator.forge.rest import Refused
from orchestrator.listener import listen
from orchestrator.onboarding.repository import Repository
from orchestrator.onboarding.results import CannotCheck, Outcome
from orchestrator.settings import SECRET_ADVICE, Settings

PATIENCE_SECONDS = 20.0
MAX_TEST_BYTES = 1 << 20
AS_ADMIN = "with `--admin-token-file FILE`, which holds the token of one of the repository's admins"


def set_up(repository: Repository, address: str | None) -> Outcome:
    """`address` is where the forge reaches Hydra."""
    settings = repository.settings
    if not settings.webhook_secret:
        return _off(settings)
    address = address or settings.public_url or _address_next_door(repository)
    if address is None:
        mend = (
            "Run this again with `--url https://hydra.example`: the address at which the forge reaches Hydra."
        )
        return Outcome("fail", "Hydra does not know its own address.", mend)
    url = address.rstrip("/").removesuffix(_path(repository)) + _path(repository)
    by_hand = (
        f"Run this again {AS_ADMIN}.\nOr have an admin add the webhook in the repository's settings:\n"
        f"  URL     {url}\n  type    application/json\n  secret  the value of HYDRA_WEBHOOK_SECRET\n"
        f"  events  {', '.join(repository.forge.webhook_events)}\nUntil then, the sweep finds labels."
    )
    before = _webhooks(repository, by_hand)
    try:
        repository.admin.set_webhook(repository.name, url, settings.webhook_secret)
    except (Refused, NotFound) as refusal:
        return Outcome("fail", str(refusal), by_hand)
    done = "Renewed" if any(hook.url == url for hook in before) else "Created"
    if others := [_shown(hook.url) for hook in before if hook.url != url]:
        mend = "Delete it in the repository's settings, unless it serves another Hydra."
        return Outcome("warning", f"{done} {_shown(url)}. There is also {', '.join(others)}.", mend)
    return Outcome("pass", f"{done} {_shown(url)}.")


def check(repository: Repository) -> Outcome | list[Outcome]:
    if not repository.settings.webhook_secret:
        return _off(repository.settings)
    hooks = _webhooks(repository, f"Run this again {AS_ADMIN}, or with `--skip webhook`.")
    if not hooks:
        mend = f"Run `hydra init {repository}`. If the organisation or an App has one, use `--skip webhook`."
        return Outcome("fail", f"No webhook of the repository ends in {_path(repository)}.", mend)
    return [_check_one(repository, hook) for hook in hooks]


def _check_one(repository: Repository, hook: Webhook) -> Outcome:
    url = _shown(hook.url)
    renew = f"Run `hydra init {repository} --url {url.removesuffix(_path(repository))}`."
    if not hook.active:
        return Outcome("fail", f"{url} is switched off.", renew)
    if hook.lacks:
        return Outcome("fail", f"{url} does not get the events {', '.join(hook.lacks)}.", renew)
    signed = _test_delivery(repository, hook)
    if signed is None:
        summary = f"A test delivery to {url} did not arrive in {PATIENCE_SECONDS:g} s."
        return Outcome("fail", summary, undelivered(repository.kind, hook.url, repository.settings))
    if not signed:
        return Outcome("fail", f"{url} has another secret than HYDRA_WEBHOOK_SECRET.", renew)
    return Outcome("pass", f"A signed test delivery to {url} arrived.")


def undelivered(kind: str, url: str, settings: Settings) -> str:
    host = urlsplit(url).hostname or ""
    route = f"See that it leads from the forge to {settings.host}:{settings.port} (HYDRA_HOST, HYDRA_PORT)."
    if kind == "github":
        return f"{route} github.com reaches only public addresses."
    return (
        "Gitea and Forgejo call no private or loopback address unless it is listed. If this is one, put "
        f"`ALLOWED_HOST_LIST = external,{'loopback' if _is_loopback(host) else host}` under `[webhook]` "
        f"in app.ini, and restart the forge.\n{route}"
    )


def _test_delivery(repository: Repository, hook: Webhook) -> bool | None:
    """Whether it was signed with Hydra's secret; None if it never came. Gitea's API does not tell."""
    try:
        listener = listen(repository.settings)
    except HydraError as problem:
        mend = "If `hydra serve` holds the port, stop it for this check, or use `--skip webhook`."
        raise CannotCheck(f"The webhook is set up, but no test delivery was sent. {problem}", mend) from None
    with _Receiver(listener, repository.settings.webhook_secret) as receiver:
        repository.admin.test_webhook(repository.name, hook.id)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while receiver.signed is None and time.monotonic() < deadline:
            receiver.handle_request()
        return receiver.signed


class _Receiver(HTTPServer):
    timeout = 0.2

    def __init__(self, listener: socket, secret: str) -> None:
        super().__init__(("", 0), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.secret = listener, secret
        self.signed: bool | None = None


class _Handler(BaseHTTPRequestHandler):
    server: _Receiver
    timeout = 5

    def do_POST(self) -> None:
        length = self.headers.get("content-length", "")
        body = self.rfile.read(min(int(length), MAX_TEST_BYTES) if length.isdecimal() else 0)
        if self.headers.get("x-github-event") in ("ping", "push"):
            self.server.signed = verify(self.server.secret, dict(self.headers), body)
            self.send_response(200 if self.server.signed else 401)
        else:
            self.send_response(503)  # real work, which the sweep will find
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass


def _webhooks(repository: Repository, mend: str) -> list[Webhook]:
    repository.admin.default_branch(repository.name)  # GitHub's 404 could also mean a wrong name
    try:
        hooks = repository.admin.webhooks(repository.name)
    except Refused, NotFound:
        raise CannotCheck("This token may not manage the repository's webhooks.", mend) from None
    return [hook for hook in hooks if urlsplit(hook.url).path.endswith(_path(repository))]


def _off(settings: Settings) -> Outcome:
    summary = f"Webhooks are off, so a label is found within {settings.sweep_seconds:g} s."
    return Outcome("skipped", summary, f"To start at once, set HYDRA_WEBHOOK_SECRET. {SECRET_ADVICE}")


def _address_next_door(repository: Repository) -> str | None:
    """Only a forge on this machine is sure to reach Hydra at its loopback address."""
    settings = repository.settings
    forge = settings.github_url if repository.kind == "github" else settings.forgejo_url or ""
    return settings.own_url if _is_loopback(urlsplit(forge).hostname or "") else None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _path(repository: Repository) -> str:
    return f"/webhooks/{repository.kind}"


def _shown(url: str) -> str:
    """Without a proxy's password."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
