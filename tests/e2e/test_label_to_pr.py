"""A label leads to one reviewed draft pull request."""

import json

import pytest

from orchestrator.demo.scripted_model import finish
from orchestrator.labels import OURS
from tests.rig import calculator
from tests.rig.expectations import assert_one_reviewed_draft
from tests.rig.sandboxes import processes


@pytest.mark.parametrize("webhook", [True, False], ids=["webhook", "sweep"])
def test_a_label_yields_one_reviewed_draft(site, start, webhook):
    hydra = start(site, webhook=webhook)
    assert_one_reviewed_draft(hydra, hydra.request())


def test_the_next_sandbox_waits_while_a_stage_runs_and_goes_with_its_run(gitea, start):
    hydra = start(gitea)
    building, reviewing = hydra.cast.hold("builder", 0), hydra.cast.hold("code-reviewer", 0)
    number = hydra.request()
    building.wait()
    (spare,) = hydra.until(hydra.spares, "a spare starts")
    supervisor = hydra.until(lambda: processes(str(spare)))[0]
    building.release()
    reviewing.wait()
    hydra.until(lambda: not supervisor.is_running() or supervisor.status() == "zombie", "it has served")
    hydra.until(hydra.spares, "the next one starts")
    hydra.cli("cancel", number)
    hydra.until(lambda: not hydra.spares(), "it is dropped")
    reviewing.release()


@pytest.mark.slow
def test_the_draft_opens_at_the_first_commit_and_later_pushes_are_batched(gitea, start):
    hydra = start(gitea)
    by_hand = [{"task": "1.2", "reason": "It needs a person."}]
    notes = [calculator.commit(f"Note {index}", {"NOTES.md": f"{index}\n"}) for index in range(3)]
    hydra.cast.play("builder", calculator.first_commit(), *notes, finish(deferred=by_hand))
    first, last = hydra.cast.hold("builder", 1), hydra.cast.hold("builder", 4)
    number = hydra.request()
    first.wait()
    (pull,) = hydra.until(hydra.repo.pulls, "the draft opens")
    hydra.until(lambda: hydra.repo.labels(number) == {"build:running"})
    assert "running build" in hydra.cli("status").stdout
    first.release()
    last.wait()
    assert hydra.repo.head(pull.branch) == pull.head
    last.release()

    assert hydra.finished(number).phase == "done"
    assert len([each for each in hydra.proxy.requests if each.path.endswith("/git-receive-pack")]) == 2
    assert "**deferred:** It needs a person." in hydra.repo.pulls()[0].body
    shown = json.loads(hydra.cli("status", f"{hydra.repo.name}#{pull.number}", "--json").stdout)
    assert (shown["outcome"], shown["branch"]) == ("done", pull.branch)
    assert "Note 2" in hydra.cli("logs", number).stdout
    assert hydra.stop() == 0


@pytest.mark.slow
def test_a_clean_run_makes_at_most_60_requests_and_creates_little(site, start):
    hydra = start(site, {".hydra.yml": calculator.CONFIG.replace("run: ", "run: sleep 2 && ")})
    holds = {
        "build": ("builder", 1),
        "code-review": ("code-reviewer", 0),
        "security-review": ("security-reviewer", 0),
    }
    holds = {stage: hydra.cast.hold(*where) for stage, where in holds.items()}
    hydra.repo.create_labels(OURS)
    hydra.proxy.requests.clear()
    number = hydra.request()
    for stage, hold in holds.items():
        hold.wait()
        hydra.until(lambda stage=stage: hydra.idle() and f"{stage}:running" in hydra.repo.labels(number))
        hold.release()
    assert_one_reviewed_draft(hydra, number)

    requests = hydra.proxy.api_requests()
    print(len(requests), "requests:", *(f"{each.method} {each.path}" for each in requests), sep="\n")
    assert len(requests) <= 60
    posts = [
        each.path.split("/")[-2 if "/statuses/" in each.path else -1]
        for each in requests
        if each.method == "POST"
    ]
    created = sorted(kind for kind in posts if kind != "labels")
    assert created == ["comments", "pulls", "reviews", "reviews", *["statuses"] * 4]
    assert not hydra.proxy.api_requests("POST", rf"{hydra.repo.name}/labels$")
