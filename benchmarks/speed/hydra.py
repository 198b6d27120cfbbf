"""Hydra's side, with its default settings but for the slots."""

import re
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks.speed.measuring import SECRET, SLOTS, STEPS, delivery, listens, running, until
from orchestrator.local.checkout import Checkout
from orchestrator.pipeline import facts
from orchestrator.pipeline.run import LOCAL, Brief, Command, Phase, Request, RunKey
from orchestrator.queues import connect
from orchestrator.settings import Settings
from tests.rig import calculator
from tests.rig.hydra import clean_environment, free_port, hydra_command
from tests.rig.site import write_files

TEXT = f"Build openspec/changes/{calculator.CHANGE}"
APP = "app: {start: 'true', url: 'http://127.0.0.1:8000'}\n"


@contextmanager
def hydra(folder, repo, *parts, **settings):
    """All of `hydra serve`, or only the named parts."""
    port = free_port()
    settings = {"home": folder, "port": port, "slots": SLOTS, "model_key": "unused"} | settings
    settings |= {"repos": repo.name, "webhook_secret": SECRET} if repo else {}
    given = {f"HYDRA_{name.upper()}": str(value) for name, value in settings.items()}
    environment = clean_environment(**given, **repo.site.settings() if repo else {})
    environment["PYTHONPATH"] = str(Path(__file__).parents[2])
    some = [sys.executable, "-m", "benchmarks.speed.hydra_parts", *parts]
    with running(some if parts else hydra_command("serve"), folder, env=environment) as process:
        until((folder / "ready").exists if parts else lambda: listens(port), "Hydra is ready", 60)
        time.sleep(2)
        yield Hydra(folder, repo, port, [process], environment)


@contextmanager
def hydra_without_forge(folder):
    write_files(folder / "files", calculator.files() | {".hydra.yml": calculator.CONFIG + APP})
    checkout = Checkout.create(folder / "app", folder / "files")
    with hydra(folder, None, "worker", "gateway", local_repo=checkout.root, local_base="main") as side:
        yield side


class Hydra:
    def __init__(self, folder, repo, port, processes, environment):
        self.processes, self.webhook = processes, f"http://127.0.0.1:{port}/webhooks/forgejo"
        self.store, self.environment = connect(Settings(home=folder)), environment
        self._repo, self._numbers = repo, 0
        self._http = httpx.Client(trust_env=False, timeout=60)

    def first_command(self):
        """The repository's `setup` prints the time and fails, which ends the run with that as evidence."""
        number = self._repo.open_issue("Subtract", TEXT, labels=["ready-to-build"])
        body, headers = self._labelled(self._repo.api("GET", f"/issues/{number}"))
        time.sleep(0.3)  # Gitea's own work on the new issue
        began = time.time()
        self._http.post(self.webhook, content=body, headers=headers).raise_for_status()
        time.sleep(0.8)
        until(lambda: "needs-input" in self._repo.labels(number), "the run ends", 60)
        stop = self.store.runs.get(RunKey("forgejo", self._repo.name, number)).stop
        return float(re.search(r"\d{10}\.\d{9}", stop.evidence)[0]) - began

    def deliveries(self, count):
        issue = self._repo.api("GET", f"/issues/{self._repo.open_issue('Subtract', TEXT)}")
        return [self._labelled(issue | {"number": 1_000_000 + number}) for number in range(count)]

    def stored(self):
        return len(self.store.redis.keys("hydra:witnesses:*"))

    def start_trivial_run(self):
        self._numbers += 1
        key = RunKey(LOCAL, "local/app", self._numbers)
        # A rebuild takes no stored baseline, so each run has all six stages.
        request = Request(command=Command.REBUILD, event="", actor="", brief=Brief(title="", text=TEXT))
        self.store.runs.apply(key, facts.Requested(request), new_builds=True)
        return key

    def trivial_runs(self, count):
        self.finish([self.start_trivial_run() for _ in range(count)])

    def finish(self, keys):
        until(lambda: not self.store.runs.any_active(), "every run ends", pause=0.1)
        for run in map(self.store.runs.get, keys):
            assert (run.phase, len(run.attempts)) == (Phase.DONE, STEPS), run

    def _labelled(self, issue):
        about = {"repository": {"full_name": self._repo.name}, "sender": {"login": "maintainer"}}
        return delivery("issues", {"action": "label_updated", "issue": issue, **about})
