"""Many runs, while every part is killed at random and the forge misbehaves.

FAULT_RUNS and FAULT_SEED set its length and its seed: `FAULT_RUNS=200 scripts/test --slow -n0 -sk mischief`.
"""

import os
import time
from collections import Counter
from contextlib import suppress

import pytest
from redis import RedisError

from orchestrator.pipeline.plan import WITHOUT_MODEL
from tests.rig import calculator
from tests.rig.hydra import SECRET
from tests.rig.mischief import Mischief

RUNS = int(os.environ.get("FAULT_RUNS", "6"))
SEED = int(os.environ.get("FAULT_SEED", "1"))
PER_REPOSITORY = 10


@pytest.mark.slow
@pytest.mark.timeout(600 + 60 * RUNS)
def test_mischief_loses_nothing_and_doubles_nothing(gitea, start):
    repos = [gitea.create_repo(calculator.files()) for _ in range(0, RUNS, PER_REPOSITORY)]
    hydra = start(
        gitea, repo=repos[0], also=repos[1:], webhook=False, webhook_secret=SECRET, sweep_seconds=20, slots=3
    )
    hydra.expects_tracebacks = True
    issues = []

    def unfinished():
        with suppress(RedisError):
            runs = [hydra.run(number, repo) for repo, number in issues]
            return sum(run is None or run.phase.active for run in runs)
        return len(issues)

    def wait_for(most):
        left, since = None, time.monotonic()
        while (now := unfinished()) > most:
            left, since = (now, time.monotonic()) if left is None or now < left else (left, since)
            assert time.monotonic() - since < 600, "no run has ended for ten minutes"
            time.sleep(1)

    with Mischief(hydra, SEED, seconds_between_kills=min(3 + RUNS / 10, 15)) as mischief:
        for repo in repos:
            repo.add_webhook(mischief.webhook_url, SECRET)
        for index in range(RUNS):
            wait_for(most=8)
            repo = repos[index // PER_REPOSITORY]
            issues.append((repo, hydra.request(repo=repo)))
        wait_for(most=0)
    hydra.until(hydra.settled, "every part is back, and all is published")

    runs = [hydra.run(number, repo) for repo, number in issues]
    endings = Counter(run.stop.reason if run.stop else run.phase for run in runs)
    print(f"\n{RUNS} runs, seed {SEED}: {dict(endings)}; {dict(mischief.done)}")
    print(*(run.stop for run in runs if run.stop), sep="\n")
    for (repo, number), run in zip(issues, runs, strict=True):
        pulls = [pull for pull in repo.pulls("all") if pull.branch.startswith(f"feature/{number}/")]
        comment, stages = hydra.status_comment(number, repo), Counter(item.stage for item in run.attempts)
        assert len(pulls) == run.pushed and max(stages.values(), default=1) == 1, run
        if run.phase == "done":
            assert "Hydra: done" in comment and len(repo.reviews(pulls[0].number)) == 2
            assert repo.labels(number) == {"done", "code-review:pass", "security-review:pass"}
        else:
            assert "needs-input" in repo.labels(number) and "**Next:**" in comment
    # Each start of the agent program has a session id of its own.
    sessions = {turn.body["metadata"]["user_id"] for turn in hydra.model.requests}
    agents = [item for run in runs for item in run.attempts if item.stage not in WITHOUT_MODEL]
    assert sum(item.result.status == "pass" for item in agents) <= len(sessions) <= len(agents)
    assert (hydra.sandboxes(), hydra.store.runs.active()) == ([], [])
    hydra.until(lambda: not hydra.spares(), "every spare is gone")
    assert endings["done"] >= 0.98 * RUNS
    assert all(mischief.done[f"killed {part}"] for part in ("web", "gateway", "worker", "redis"))
