"""Sandboxes that bubblewrap starts ahead of their stage."""

import dataclasses
import os
import shutil
import time

import psutil
import pytest

from containers.protocol import Cause
from gates.results import Status
from orchestrator.sandbox.bubblewrap import SPARE_SECONDS
from tests.rig.sandboxes import LIMITS, eventually, long_sleep, processes

pytestmark = pytest.mark.parametrize("runtime", ["bubblewrap"], indirect=True)
RUN = "forgejo:acme/app#7"


def start_spare(bench, run=RUN, modules=("containers.stages.quality", "no_such_module")):
    """Its folder, and its runner once that has forked the stage's process."""
    before = set(bench.sandbox.spares())
    bench.sandbox.start_spare(run, bench.source.objects, LIMITS, modules)
    (folder,) = set(bench.sandbox.spares()) - before
    supervisor = eventually(lambda: processes(str(folder)))[0]
    return folder, eventually(lambda: supervisor.children(recursive=True)[2:])[0].parent()


def launch(bench, *gates, run=RUN, **limits):
    attempt = bench.prepare(bench.job(*gates), **limits)
    bench.sandbox.launch(dataclasses.replace(attempt.launch, run=run))
    return attempt


def runs_in(bench, runner, **how):
    sleep = long_sleep()
    launch(bench, sleep, **how)
    return runner in bench.eventually_running(sleep)[0].parents()


def test_a_spare_is_no_stage_until_it_serves_one_launch_of_its_run(bench):
    _, runner = start_spare(bench)
    assert bench.sandbox.names() == []
    assert not runs_in(bench, runner, run="forgejo:acme/app#8")
    assert not runs_in(bench, runner, processes=40)
    assert runs_in(bench, runner)
    assert not runs_in(bench, runner)
    assert (len(bench.sandbox.names()), bench.sandbox.spares()) == (4, [])


def test_a_spare_sees_a_commit_that_was_fetched_after_its_start(bench):
    start_spare(bench)
    bench.source.commit({"late.txt": "Late\n"})
    assert bench.result(launch(bench, "grep Late late.txt")).status is Status.PASS
    assert bench.sandbox.spares() == []


def test_the_deadline_is_the_launchs_and_holds_without_the_runner(bench):
    _, runner = start_spare(bench)
    runner.suspend()
    assert bench.ended(launch(bench, "true", seconds=0.5)).cause is Cause.DEADLINE
    assert not psutil.pid_exists(runner.pid)


@pytest.mark.parametrize("harm", ["runner killed", "stage's process killed", "old", "mirror made anew"])
def test_a_spare_that_could_not_do_the_work_is_passed_over(bench, harm):
    folder, runner = start_spare(bench)
    if harm == "old":
        os.utime(folder, (0, time.time() - SPARE_SECONDS))
    elif harm == "mirror made anew":
        copy = shutil.copytree(bench.source.objects, bench.home / "copy")
        shutil.rmtree(bench.source.objects)
        copy.rename(bench.source.objects)
    else:
        (runner if harm == "runner killed" else runner.children()[0]).kill()
        eventually(lambda: not processes(str(folder)))
    assert bench.result(launch(bench, "grep Hello README.md")).status is Status.PASS


def test_spares_are_dropped_with_their_processes(bench):
    (kept, _), (_, runner) = start_spare(bench), start_spare(bench, "forgejo:acme/app#8")
    bench.sandbox.drop_spares(keep=[RUN])
    assert bench.sandbox.spares() == [kept] and not psutil.pid_exists(runner.pid)


def test_a_second_launch_gives_the_ticket_that_a_dead_worker_did_not(bench):
    folder, _ = start_spare(bench)
    attempt = bench.prepare(bench.job("true"))
    folder.rename(bench.home / "sandboxes" / attempt.name)
    bench.sandbox.launch(attempt.launch)
    assert bench.result(attempt).status is Status.PASS
