"""Whatever fails ends in `needs-input`, with its own reason and the work so far kept."""

import os
import signal

import psutil
import pytest

from orchestrator.demo.scripted_model import bash, finish, http_error, say, steps
from tests.rig import calculator
from tests.rig.calculator import commit, finding, first_commit, second_commit
from tests.rig.expectations import assert_needs_input, file_on, subjects
from tests.rig.hydra import stages
from tests.rig.site import git

pytestmark = pytest.mark.slow

BRANCH = "feature/1/add-subtraction"


def test_gates_still_red_after_two_rounds(gitea, start):
    noisy = calculator.CONFIG.replace("run: ", "run: yes noise | head -c 3000000 || true; ")
    hydra = start(gitea, {".hydra.yml": noisy})
    hydra.cast.play("builder", first_commit("*"), second_commit(), finish())
    hydra.cast.play("fixer", bash("echo x >>NOTES.md && git add -A && git commit -qm Try"), finish())
    run = assert_needs_input(
        hydra, hydra.request(), "gates-red", "after 2 fix rounds", "6 != 1", "`retry:queued`"
    )
    assert stages(run) == ["build:pass", "quality:fail"] * 3
    assert subjects(hydra.repo, BRANCH) == ["Add subtract (#1)", "Test subtract (#1)", "Try (#1)", "Try (#1)"]
    assert hydra.repo.statuses(run.head)["hydra/quality"] == "failure"
    prompt = next(turn.text for turn in hydra.model.requests if turn.fixing)
    assert "6 != 1" in prompt and len(prompt) < 50_000


def test_a_fail_verdict_does_not_loop(gitea, start):
    hydra = start(gitea)
    blocker = finding("It overflows", severity="blocker")
    hydra.cast.play("code-reviewer", finish(verdict="fail", findings=[blocker]))
    run = assert_needs_input(hydra, hydra.request(), "code-review-failed", "It overflows")
    assert stages(run) == ["build:pass", "quality:pass", "code-review:fail"]
    assert hydra.repo.labels(run.pull.number) == {"code-review:fail"}
    assert "Code review: fail" in hydra.repo.reviews(run.pull.number)[0].body


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (say("Looks fine to me."), "no-verdict"),
        (http_error(400, "Broken"), "model"),
    ],
)
def test_no_verdict_is_an_error_and_not_a_fail(gitea, start, reply, reason):
    hydra = start(gitea)
    hydra.cast.scripts["code-reviewer"] = lambda turn: reply
    run = assert_needs_input(hydra, hydra.request(), reason, "could not finish")
    assert stages(run)[-1] == "code-review:error"
    assert hydra.repo.labels(run.pull.number) == set() and hydra.repo.reviews(run.pull.number) == []
    assert hydra.repo.statuses(run.head)["hydra"] == "error"


def runner_of(hydra):
    """The first process of this Hydra's one sandbox."""
    (name,) = hydra.sandboxes()
    for process in psutil.process_iter(["cwd"]):
        if (process.info["cwd"] or "").endswith(f"/sandboxes/{name}"):  # its supervisor
            for child in process.children(recursive=True):
                if "containers.runner" in child.cmdline() and child.name() != "bwrap":
                    return child
    raise AssertionError("no runner")


def test_a_killed_sandbox_keeps_its_commits_and_a_retry_resumes(gitea, start):
    hydra = start(gitea, slots=1)
    hold = hydra.cast.hold("builder", 2)
    number = hydra.request()
    hold.wait()
    name = hydra.run(number).running.name
    hydra.until(lambda: len(hydra.store.blobs.names(f"attempts/{name}")) and hydra.repo.pulls())
    hydra.until(
        lambda: (
            hydra.store.attempts.state(name).head != hydra.run(number).running.progress.theirs
            or len(hydra.run(number).commits) == 2
        )
    )
    os.kill(runner_of(hydra).pid, signal.SIGKILL)
    stopped = assert_needs_input(hydra, number, "killed")
    assert subjects(hydra.repo, BRANCH) == ["Add subtract (#1)", "Test subtract (#1)"]

    hydra.cast.play("builder", finish())
    hydra.repo.label(number, "retry:queued")
    run = hydra.finished(number, after=stopped)
    assert stages(run) == [
        "build:error",
        "build:pass",
        "quality:pass",
        "code-review:pass",
        "security-review:pass",
    ]
    assert hydra.repo.labels(number) == {"done", "code-review:pass", "security-review:pass"}
    assert hydra.store.runs.active() == [] and len(hydra.repo.pulls("all")) == 1


def test_a_hung_agent_is_ended_and_its_unsaved_work_kept(gitea, start):
    hydra = start(gitea, silence_seconds=8)
    hydra.cast.play("builder", first_commit(), bash("echo draft >>README.md"), finish())
    hydra.cast.hold("builder", 2)
    assert_needs_input(hydra, hydra.request(), "silent", "silent for 8 seconds")
    assert file_on(hydra.repo, BRANCH, "README.md") == "A calculator.\ndraft\n"


def test_turns_spent(gitea, start):
    hydra = start(gitea, stage_turns=3)
    hydra.cast.play("builder", first_commit(), *[bash("true")] * 10)
    assert_needs_input(hydra, hydra.request(), "turns", "3")
    assert len(hydra.model.requests) == 3 and subjects(hydra.repo, BRANCH) == ["Add subtract (#1)"]


def test_dollars_spent_and_a_repository_cannot_raise_the_budget(gitea, start):
    hydra = start(gitea, {".hydra.yml": calculator.CONFIG + "budget_usd: 500\n"}, budget_usd=1)
    hydra.cast.play("builder", first_commit().with_usage(output_tokens=200_000), second_commit(), finish())
    run = assert_needs_input(hydra, hydra.request(), "budget", "1.00")
    assert len(hydra.model.requests) == 1 and run.cost_usd > 1
    assert subjects(hydra.repo, BRANCH) == ["Add subtract (#1)"]


def test_a_builder_that_commits_nothing(gitea, start):
    hydra = start(gitea)
    hydra.cast.scripts["builder"] = lambda turn: finish(summary="All done, honestly.")
    run = assert_needs_input(hydra, hydra.request(), "no-commits", "committed no code")
    assert hydra.repo.pulls("all") == [] and len(stages(run)) == 1


def test_a_reviewers_fix_that_breaks_a_test(gitea, start):
    hydra = start(gitea)
    fix = commit("Tidy", {"calc.py": calculator.calc("+")})
    hydra.cast.play("code-reviewer", fix, finish(verdict="pass", findings=[finding(fixed_in=["calc.py"])]))
    run = assert_needs_input(hydra, hydra.request(), "reviewer-broke-gates", "5 != 1")
    assert stages(run)[2:] == ["code-review:pass", "security-review:pass", "quality:fail"]
    assert subjects(hydra.repo, BRANCH)[-1] == "Tidy (#1)"
    assert hydra.repo.statuses(run.head)["hydra"] == "failure"


def kept_files(hydra, run):
    """What the kept bundle holds, fetched as its owner would."""
    bundle, clone = hydra.store.blobs.locate(run.attempts[-1].kept), hydra.repo.clone()
    (ref,) = [line.split()[1] for line in git(clone, "bundle", "list-heads", bundle).splitlines()]
    git(clone, "fetch", bundle, ref)
    return git(clone, "ls-tree", "-r", "--name-only", "FETCH_HEAD").split()


def test_a_hook_that_refuses_the_push(gitea, start):
    hydra = start(gitea)
    hydra.repo.refuse_pushes("No robots on Fridays")
    run = assert_needs_input(hydra, hydra.request(), "push-refused", "No robots on Fridays", ".bundle")
    assert "tests/test_subtract.py" in kept_files(hydra, run)


def test_an_edit_to_a_workflow_is_never_pushed(gitea, start):
    hydra = start(gitea)
    workflow = ".github/workflows/ci.yml"
    edit = commit("Change CI", {workflow: "on: push\n"})
    hydra.cast.scripts["builder"] = steps(first_commit(), second_commit(), edit, finish())
    run = assert_needs_input(hydra, hydra.request(), "not-admitted", f"{workflow} is a protected path")
    assert subjects(hydra.repo, BRANCH) == ["Add subtract (#1)", "Test subtract (#1)"]
    assert workflow in kept_files(hydra, run)
