"""Restarts, lost data, a full disk, and what is pruned."""

import os
import shutil
import subprocess
import time

import pytest

from orchestrator.demo.scripted_model import finish
from orchestrator.pipeline.facts import Action, Effect
from orchestrator.queues import VISIBILITY_SECONDS
from tests.rig.expectations import assert_needs_input, assert_one_reviewed_draft, subjects
from tests.rig.hydra import SECRET
from tests.rig.mischief import parts

pytestmark = pytest.mark.slow


def builder_starts(hydra):
    return sum((turn.persona, turn.step) == ("builder", 0) for turn in hydra.model.requests)


def test_a_restarted_hydra_takes_up_a_live_sandbox(gitea, start):
    hydra = start(gitea)
    hold = hydra.cast.hold("builder", 1)
    number = hydra.request()
    hold.wait()
    (sandbox,) = hydra.until(lambda: len(found := hydra.sandboxes()) == 1 and found)
    hydra.stop()
    hold.release()
    assert hydra.sandboxes() == [sandbox]
    hydra.serve()
    assert_one_reviewed_draft(hydra, number)
    assert builder_starts(hydra) == 1


def test_a_stage_that_outlasts_the_visibility_timeout_runs_once(gitea, start):
    hydra = start(gitea)
    hold = hydra.cast.hold("builder", 1)
    with hydra.extra("worker"):
        number = hydra.request()
        hold.wait()
        time.sleep(2.5 * VISIBILITY_SECONDS)
        hold.release()
        assert_one_reviewed_draft(hydra, number)
    assert builder_starts(hydra) == 1


def test_when_redis_loses_its_data_the_issue_says_so_and_can_go_on(gitea, start):
    hydra = start(gitea)
    hold = hydra.cast.hold("code-reviewer")
    number = hydra.request()
    hold.wait()
    hydra.until(lambda: "code-review:running" in hydra.repo.labels(number) and hydra.idle())
    hydra.store.redis.flushall()
    hydra.until(lambda: not hydra.sandboxes(), "the watchdog removes the sandbox that no run owns")
    lost = assert_needs_input(hydra, number, "state-lost", "`ready-to-build`")
    hold.release()
    hydra.cast.play("builder", finish())
    hydra.repo.label(number, "ready-to-build")
    run = hydra.finished(number, after=lost)
    assert run.phase == "done" and [pull.number for pull in hydra.repo.pulls("all")] == [run.pull.number]
    assert subjects(hydra.repo, run.work.branch) == ["Add subtract (#1)", "Test subtract (#1)"]


def assert_refused_and_picked_up(hydra, mend):
    hydra.expects_tracebacks = True
    number = hydra.request()
    payload = hydra.payload(number)
    refusal = hydra.until(lambda: (reply := hydra.deliver(payload)).status_code != 202 and reply)
    assert refusal.status_code == 503 and "cannot reach or write its store" in refusal.text
    mend()
    hydra.until(hydra.settled)
    assert_one_reviewed_draft(hydra, number)


def test_an_unreachable_redis(gitea, start):
    hydra = start(gitea, webhook=False, webhook_secret=SECRET)
    (redis,) = parts(hydra, "redis")
    redis.suspend()
    try:
        assert_refused_and_picked_up(hydra, redis.resume)
    finally:
        redis.resume()
    assert "was not stored: Timeout" in hydra.log


@pytest.fixture
def small_disk(tmp_path_factory):
    if os.geteuid():
        pytest.skip("only root can mount a small disk")
    folder = tmp_path_factory.mktemp("disk")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "hydra-test", folder], check=True)
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk(gitea, small_disk, start):
    hydra = start(gitea, webhook=False, webhook_secret=SECRET, home=small_disk)
    filler = small_disk / "filler"
    filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - 8192))
    with pytest.raises(OSError, match="No space"), filler.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(512))
    other = hydra.payload(hydra.repo.open_issue("Another issue", ""))
    hydra.until(lambda: hydra.deliver(other).is_error, "Redis has filled its file's last page")
    assert_refused_and_picked_up(hydra, filler.unlink)
    assert "No space left on device" in hydra.log


def test_old_runs_are_pruned_unless_their_pull_request_is_open(gitea, start):
    hydra = start(gitea, keep_run_days=1e-6, keep_artifact_days=1e-6)
    merged, waiting = hydra.request("yolo"), hydra.request()
    gone, kept = hydra.finished(merged), hydra.finished(waiting)
    assert gone.merged and hydra.store.log(gone.attempts[-1].name)
    hydra.store.outbox.add(Effect(Action.PRUNE))
    hydra.until(hydra.idle)
    assert (hydra.run(merged), hydra.store.runs.keys()) == (None, [kept.key])
    assert hydra.store.blobs.names("attempts") == sorted(f"attempts/{item.name}" for item in kept.attempts)
    assert hydra.store.blobs.names("baselines") == []


def test_an_api_that_hangs_delays_no_stage(gitea, start):
    hydra = start(gitea, forge_seconds=600)
    hold = hydra.cast.hold("builder")
    number = hydra.request()
    hold.wait()
    hanging = hydra.proxy.forward_late("GET", r"/issues/9\d\d$", status=None, times=None)
    hydra.store.outbox.add(*(Effect(Action.RECONCILE, str(hydra.key(other))) for other in range(900, 1000)))
    hydra.until(lambda: hanging.hits >= 26, "as many requests hang as a worker has threads")
    hold.release()
    hydra.until(lambda: hydra.run(number).phase == "done", "every stage has passed")
    hanging.release()
    assert hydra.finished(number).pull and "done" in hydra.repo.labels(number)
