"""A real `hydra serve` on a forge, with a scripted model. A pytest plugin with the fixture `start`.

hydra = start(gitea)
hold = hydra.cast.hold("code-reviewer")
number = hydra.request()
hold.wait()      # the reviewer is now inside its sandbox, waiting for the model
...              # do something on the forge
hold.release()
run = hydra.finished(number)
"""

import hashlib
import hmac
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from redis import RedisError

from orchestrator.demo.scripted_model import ScriptedModel
from orchestrator.pipeline.facts import Action, Effect
from orchestrator.pipeline.run import RunKey
from orchestrator.sandbox.registry import open_bubblewrap, open_sandbox
from orchestrator.settings import Settings
from orchestrator.store.store import Store
from tests.rig import calculator
from tests.rig.cast import Cast
from tests.rig.forge_proxy import ForgeProxy

SECRET = "the-webhook-secret"
MODEL_KEY = "the-model-key"
PATIENCE = int(os.environ.get("TEST_PATIENCE", "180"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def clean_environment(**settings):
    """What a process needs to find its programs and registries, and none of this machine's own settings."""
    kept = (
        "PATH",
        "HOME",
        "LANG",
        "TMPDIR",
        "PIP_",
        "NPM_",
        "npm_",
        "SSL_CERT",
        "NODE_EXTRA_CA",
        "DOCKER_",
        "KUBE",
    )
    return {name: value for name, value in os.environ.items() if name.startswith(kept)} | settings


def hydra_command(*arguments):
    return [sys.executable, "-I", "-m", "orchestrator", *map(str, arguments)]


def alone(command):
    """For a `Service` in a test: a part that starts afresh, and so shares no thread or file with pytest."""

    def become(settings):
        given = settings.model_dump(exclude_none=True)
        variables = {f"HYDRA_{name.upper()}": str(value) for name, value in given.items()}
        os.execve(sys.executable, hydra_command(command), clean_environment(**variables))

    return {command: become}


class Hydra:
    def __init__(self, stack, site, repo, *, webhook=True, app=False, also=(), **settings):
        """`settings` are HYDRA_* variables, without the prefix. `also` holds more repositories."""
        self.site, self.repo = site, repo
        self.cast = Cast(calculator.scripts())
        self.model = stack.enter_context(ScriptedModel(self.cast))
        stack.callback(self.cast.release_all)
        self.proxy = stack.enter_context(ForgeProxy(site))
        # pytest's own folders have paths too long for a socket.
        scratch = Path(tempfile.mkdtemp(prefix="hydra-"))
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        self.home, self._log = settings.get("home", scratch), scratch / "serve.log"
        self.expects_tracebacks = False
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        values = {
            "home": self.home,
            "port": port,
            "repos": ",".join(each.name for each in (repo, *also)),
            "model_url": self.model.url,
            "model_key": MODEL_KEY,
            "webhook_secret": SECRET if webhook else "",
            "sweep_seconds": 3600 if webhook else 1,
        } | settings
        forge = site.app_settings(self.proxy.url) if app else self.proxy.settings()
        self.env = clean_environment(
            **forge | {f"HYDRA_{name.upper()}": str(value) for name, value in values.items()}
        )
        self.store = Store(Settings(home=self.home))
        self.process = None
        stack.callback(self._close)
        self.serve()
        for each in (repo, *also) if webhook else ():
            each.add_webhook(f"{self.url}/webhooks/{site.kind}", SECRET)

    def serve(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                hydra_command("serve"), env=self.env, cwd=self.home, stdout=log, stderr=log
            )
        self.until(self._healthy, "Hydra answers")
        sweep = Effect(Action.SWEEP, self.site.kind)
        self.until(lambda: self.store.redis.exists("hydra:identities"), "the first sweep begins")
        if float(self.env["HYDRA_SWEEP_SECONDS"]) > 1:
            self.until(lambda: not self.store.outbox.stamp(sweep), "the first sweep ends")

    @contextmanager
    def extra(self, *command):
        """One more of Hydra's parts, such as a worker."""
        with subprocess.Popen(hydra_command(*command), env=self.env, cwd=self.home) as process:
            try:
                yield process
            finally:
                process.terminate()

    def _healthy(self):
        assert self.process.poll() is None, self.log
        try:
            return httpx.get(f"{self.url}/healthz", trust_env=False).is_success
        except httpx.TransportError:
            return False

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def _close(self):
        if self.process and self.process.poll() is None:
            for standing in self.store.runs.active():
                self.cli("cancel", standing.key)
            self.until(lambda: not self.sandboxes(), "every sandbox is gone")
            self.stop()
            assert not self.spares()
        print(self.log, file=sys.stderr)
        assert self.expects_tracebacks or "Traceback" not in self.log

    @property
    def log(self):
        return self._log.read_text()

    def sandboxes(self):
        given = {name.removeprefix("HYDRA_").lower(): value for name, value in self.env.items() if value}
        return open_sandbox(Settings.model_validate(given | {"home": self.home})).names()

    def spares(self):
        return open_bubblewrap(Settings(home=self.home)).spares()

    def cli(self, *arguments, cwd=None, **variables):
        return subprocess.run(
            hydra_command(*arguments),
            env=self.env | variables,
            cwd=cwd or self.home,
            capture_output=True,
            text=True,
        )

    def until(self, condition, what="it happens"):
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, f"waited in vain until {what}"
            time.sleep(0.05)
        return value

    def request(self, *labels, change=calculator.CHANGE, repo=None):
        """Opens an issue for the change, and labels it."""
        repo = repo or self.repo
        number = repo.open_issue("Subtract", f"Please build `openspec/changes/{change}`.")
        repo.label(number, "ready-to-build", *labels)
        return number

    def key(self, number, repo=None):
        return RunKey(self.site.kind, (repo or self.repo).name.lower(), number)

    def run(self, number, repo=None):
        return self.store.runs.get(self.key(number, repo))

    def finished(self, number, after=None, repo=None):
        """The run, once it has ended and all is published. `after` is how it had ended before."""

        def ended():
            run = self.run(number, repo)
            return run and not run.phase.active and (after is None or run.epoch > after.epoch) and self.idle()

        self.until(ended, f"#{number} ends")
        return self.run(number, repo)

    def idle(self):
        routine = (Action.WATCH, Action.SWEEP, Action.RECHECK, Action.CHECKPOINT)
        return all(
            Effect.parse(name).action in routine for name in self.store.redis.hkeys("hydra:outbox:stamps")
        )

    def settled(self):
        """After a fault."""
        with suppress(RedisError):
            return self._healthy() and self.idle()

    def deliver(self, payload, event="issues", secret=SECRET, delivery="1"):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        headers = {
            "X-GitHub-Event": event,
            "X-GitHub-Delivery": delivery,
            "X-Hub-Signature-256": "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest(),
            "Content-Type": "application/json",
        }
        return httpx.post(
            f"{self.url}/webhooks/{self.site.kind}",
            content=body,
            headers=headers,
            trust_env=False,
            timeout=60,
        )

    def payload(self, number, action="labeled", **changes):
        """A delivery about the issue as it is now."""
        return {
            "action": action,
            "repository": self.repo.api("GET", ""),
            "sender": {"login": "maintainer"},
            "issue": self.repo.api("GET", f"/issues/{number}") | changes,
        }

    def status_comment(self, number, repo=None):
        (comment,) = [item for item in (repo or self.repo).comments(number) if "hydra:status" in item.body]
        return comment.body


def stages(run, since=0):
    """Each attempt but the baseline's, as `stage:status`."""
    attempts = [attempt for attempt in run.attempts[since:] if attempt.stage != "baseline"]
    return [f"{attempt.stage}:{'void' if attempt.void else attempt.result.status}" for attempt in attempts]


CLEAN = ["build:pass", "quality:pass", "code-review:pass", "security-review:pass"]


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start_hydra(site, files=None, *, repo=None, **options):
            """`files` are added to the calculator's."""
            return Hydra(stack, site, repo or site.create_repo(calculator.files() | (files or {})), **options)

        yield start_hydra
