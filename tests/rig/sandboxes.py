"""Real sandboxes around a small repository and the stand-in gateway."""

import contextlib
import dataclasses
import secrets
import subprocess
import time
from pathlib import Path

import httpx
import psutil
import pytest

from containers.protocol import Job, Stage
from gates.config import Gate, RepoConfig
from orchestrator.demo.scripted_model import ScriptedModel
from orchestrator.sandbox.base import Ended, Launch, Limits, SandboxError
from orchestrator.sandbox.images import image_for, services_for
from orchestrator.sandbox.registry import open_bubblewrap, open_sandbox
from orchestrator.settings import Settings
from orchestrator.store.store import open_blobs
from tests.rig.runtimes import Runtime
from tests.rig.stub_gateway import StubGateway

LIMITS = Limits(seconds=120, memory_bytes=2 << 30, processes=256, disk_bytes=1 << 30)
LAUNCHER = "import pickle, sys; s, launch = pickle.load(sys.stdin.buffer); s.launch(launch)"
"""A worker: it reads a runtime and a launch, and exits."""
BRANCH = "feature/7/greeting"


def eventually(condition, seconds=90, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(pause)
    return value


def processes(word):
    """This machine's processes with that word in their command line."""
    return [p for p in psutil.process_iter(["cmdline"]) if word in " ".join(p.info["cmdline"] or ())]


def long_sleep():
    """A command that no other test runs."""
    return f"sleep 600.{secrets.randbelow(10**12)}"


class Source:
    """The repository that stands for the mirror."""

    def __init__(self, path: Path):
        self.path = path
        self.objects = path / ".git/objects"
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--shared=0644", "--initial-branch=main")
        self.commit({"README.md": "Hello\n"})

    def git(self, *arguments):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
        environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1"}
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=self.path, env=environment, text=True).strip()

    def commit(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "--", *files)
        self.git("commit", "--quiet", "--message", "Add files")

    def job(self, stage, **fields):
        head = self.git("rev-parse", "HEAD")
        commits = {"commit": head, "base_commit": head, "rules_commit": head}
        fields = {"config": RepoConfig(), **fields}
        return Job(stage=stage, repository="acme/app", number=7, branch=BRANCH, **commits, **fields)

    def receive(self, head, bundle):
        file = self.path / ".git/received.bundle"
        file.write_bytes(bundle)
        assert [line.split()[0] for line in self.git("bundle", "unbundle", file).splitlines()] == [head]

    def subjects(self, head):
        return self.git("log", "--first-parent", "--reverse", "--format=%s", f"HEAD..{head}").splitlines()

    def changes(self, head):
        return self.git("diff", "--name-only", "--no-renames", "HEAD", head).splitlines()


class Bench:
    def __init__(self, runtime, folder: Path):
        self.home = folder / ("a-home-with-a-long-name-" * 5)
        self.home.mkdir(mode=0o700)
        self.source = Source(self.home / "mirror")
        self.runtime = runtime
        self.settings = Settings(home=self.home, **runtime.settings)
        address = (self.settings.host, self.settings.gateway_port) if runtime.name == "kubernetes" else None
        self.gateway = StubGateway(self.settings.gateway_folder, address, open_blobs(self.settings))
        self.gateway.start()
        self.sandbox = open_sandbox(self.settings)

    def configure(self, **settings):
        self.settings = self.settings.model_copy(update=settings)
        self.sandbox = open_sandbox(self.settings)

    def close(self):
        for name in self.sandbox.names():
            self.sandbox.remove(name)
        open_bubblewrap(self.settings).drop_spares()
        self.gateway.stop()

    def job(self, *gates, setup=(), stage=Stage.QUALITY, config=None, **fields):
        named = {f"gate-{number}": Gate(run=command) for number, command in enumerate(gates)}
        config = RepoConfig(setup=tuple(setup), gates=named, **config or {})
        return self.source.job(stage, config=config, **fields)

    def prepare(self, job, **limits):
        attempt = self.gateway.expect(job)
        attempt.name = f"test-{secrets.token_hex(6)}"
        attempt.launch = Launch(
            name=attempt.name,
            ticket=attempt.ticket,
            objects=self.source.objects,
            commits=(job.commit,),
            image=image_for(self.settings, job),
            services=services_for(self.settings, job),
            limits=dataclasses.replace(LIMITS, **limits),
        )
        return attempt

    def start(self, job, **limits):
        attempt = self.prepare(job, **limits)
        self.sandbox.launch(attempt.launch)
        return attempt

    @contextlib.contextmanager
    def model(self, script):
        """Serves the gateway's model route from a script."""

        def relay(request):
            headers = dict(request.headers)
            url = model.url + request.path.removeprefix("/model")
            with httpx.Client(trust_env=False, timeout=None) as client:
                answer = client.request(request.command, url, headers=headers, content=request.body())
            request.answer(answer.status_code, answer.content, answer.headers["content-type"])

        with ScriptedModel(script) as model:
            self.gateway.routes["model"] = relay
            yield model

    def received(self, attempt):
        """The result, with its commits now in the source."""
        result = self.result(attempt)
        for head, bundle in attempt.bundles:
            self.source.receive(head, bundle)
        return result

    def eventually_running(self, command, count=1):
        def running():
            found = [p for p in processes(command) if p.info["cmdline"] == command.split()]
            return found if len(found) >= count else None

        return eventually(running)

    def ended(self, attempt):
        pause = 0.02 if self.runtime.name == "bubblewrap" else 0.2
        return eventually(lambda: self.sandbox.inspect(attempt.name), pause=pause)

    def failure(self, launch):
        """Why it did not start, which a runtime may know at once or only later."""
        try:
            self.sandbox.launch(launch)
        except SandboxError as problem:
            return Ended(problem.cause, str(problem))
        return self.ended(launch)

    def result(self, attempt):
        ended = self.ended(attempt)
        assert len(attempt.results) == 1, ended
        return attempt.results[0]

    def run(self, job, **limits):
        return self.result(self.start(job, **limits))

    def output(self, script, **limits):
        """What a script prints as the `setup` of a stage."""
        result = self.run(self.job(setup=[f"set +e; ({script}\n); exit 99"]), **limits)
        assert "status 99" in result.summary, result
        return result.evidence.strip()


@pytest.fixture
def bench(tmp_path):
    """On bubblewrap. In tests/orchestrator/sandbox, it is on every runtime."""
    with contextlib.closing(Bench(Runtime("bubblewrap"), tmp_path)) as bench:
        yield bench
