import re
import shlex
from contextlib import closing
from copy import replace

import pytest

from containers.protocol import Cause, Note, Stage
from containers.stages import spec
from gates.results import Status
from orchestrator.demo.scripted_model import bash, finish, say, steps
from tests.rig import calculator, sandboxes
from tests.rig.agent_stage import Bench

NAME = calculator.CHANGE
FOLDER = f"openspec/changes/{NAME}"
DELTA = f"{FOLDER}/specs/{NAME}/spec.md"
DRAFT = calculator.change() | {f"{FOLDER}/design.md": "One function.\n"}
MODIFYING = DRAFT | {DELTA: DRAFT[DELTA].replace("ADDED", "MODIFIED")}


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path, {"calc.py": calculator.CALC, ".gitignore": "design.md\n"})


def writing(files, then="true"):
    commands = [f"mkdir -p $(dirname {p}) && printf %s {shlex.quote(t)} >{p}" for p, t in files.items()]
    return bash(" && ".join([*commands, then]))


def check_in(turn):
    return re.search(r"^ +(\S+ -I -m gates\.openspec\.draft .*)$", turn.text, re.MULTILINE)[1]


def draft(bench, script, **fields):
    return bench.run(script, Stage.SPEC, spec.run, new_change=NAME, title="Subtract", **fields)


def conclude(bench, files, **fields):
    """The stage's own work, after an agent that wrote `files`."""
    for path, text in files.items():
        (bench.workspace / path).parent.mkdir(parents=True, exist_ok=True)
        (bench.workspace / path).write_text(text)
    context = replace(bench.context(Stage.SPEC, new_change=NAME, **fields), artifacts=bench.workspace.parent)
    return spec._conclude(context, spec.SpecReport(summary="Done."))


def commits(bench):
    return bench.git("log", "--format=%s", f"{bench.base}..feature").splitlines()


def test_the_writer_mends_what_its_check_names_and_only_the_draft_is_committed(bench):
    def script(turn):
        check = check_in(turn)
        stray = {"calc.py": "", f"{FOLDER}/notes.txt": "", "openspec/specs/other/spec.md": "x"}
        commit = f"git add -A && git commit -qm Mine && git checkout -qb other && {check}"
        return steps(writing(MODIFYING, check), writing(DRAFT | stray, commit), finish())(turn)

    result = draft(bench, script, notes=(Note(author="maintainer", text="Whole numbers only"),))
    assert result.status is Status.PASS
    first, refused, accepted = bench.requests
    assert first.persona == "spec-writer"
    assert all(text in first.text for text in ("Whole numbers only", "calc.py", "at most 20 tasks"))
    assert refused.last_failed and f"{DELTA}:3: '{NAME}' is not in" in refused.last_result
    assert accepted.last_result.strip() == "Valid."
    assert commits(bench) == [f"Propose {NAME} (#7)"]
    assert bench.git("diff", "--name-only", bench.base, "HEAD").splitlines() == sorted(DRAFT)


@pytest.mark.parametrize("field", ["questions", "split"])
def test_questions_or_a_split_stop_the_run_and_commit_nothing(bench, field):
    script = steps(
        writing(DRAFT, "git add -A && git commit -qm Mine"), finish(**{field: ["A", " ", "B", "A"]})
    )
    result = draft(bench, script)
    assert (result.status, getattr(result, field)) == (Status.FAIL, ("A", "B"))
    assert commits(bench) == []


def test_a_writer_that_gives_no_report_leaves_no_commit(bench):
    result = draft(bench, steps(writing(DRAFT, "git add -A && git commit -qm Mine"), say("Bye")))
    assert (result.status, result.cause, commits(bench)) == (Status.ERROR, Cause.NO_VERDICT, [])


@pytest.mark.parametrize(("limit", "split"), [(5, ()), (4, ("A; B; C", "D; E")), (2, ("A; B", "C; D", "E"))])
def test_tasks_are_counted(bench, limit, split):
    result = conclude(bench, calculator.change(tasks="ABCDE"), max_tasks=limit)
    assert (result.status, result.split) == (Status.FAIL if split else Status.PASS, split)
    assert len(commits(bench)) == (not split)
    assert not split or "+- [ ] 1.5 E" in (bench.workspace.parent / "refused-draft.patch").read_text()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "there is no such change"),
        (MODIFYING, f"{DELTA}:3: '{NAME}' is not in openspec/specs"),
        (MODIFYING | {f"openspec/specs/{NAME}/spec.md": DRAFT[DELTA].replace("ADDED ", "")}, "is not in"),
        (DRAFT | {DELTA: DRAFT[DELTA].replace("Requirement:", "REQ-1:")}, "has no '### Requirement"),
        (
            DRAFT | {DELTA: DRAFT[DELTA] + "\n## Also\n### Requirement: B\nIt SHALL.\n"},
            "'B' would not be merged",
        ),
        (DRAFT | {DELTA: DRAFT[DELTA].partition("####")[0]}, "has no scenario"),
        (DRAFT | {calculator.TASKS: "- [x] 1.1 Done\n"}, "tasks.md:1: this task is ticked"),
        (DRAFT | {calculator.TASKS: "- Do it\n"}, "no task with a box"),
        (DRAFT | {f"{FOLDER}/proposal.md": "\n"}, "there is no proposal"),
    ],
)
def test_an_invalid_draft_fails_with_its_cause(bench, files, cause):
    result = conclude(bench, files)
    assert result.status is Status.FAIL and cause in result.summary
    assert commits(bench) == []


def test_a_link_is_not_followed(bench):
    (bench.workspace / FOLDER).mkdir(parents=True)
    (bench.workspace / FOLDER / "design.md").symlink_to("../../../calc.py")
    result = conclude(bench, calculator.change())
    assert result.status is Status.FAIL and "design.md: is a symbolic link" in result.summary


def test_a_revision_can_drop_its_deltas(bench):
    bench.commit(calculator.change())
    assert conclude(bench, {}).status is Status.PASS and len(commits(bench)) == 1
    (bench.workspace / DELTA).unlink()
    result = conclude(bench, {f"{FOLDER}/.openspec.yaml": "schema: spec-driven\nskip_specs: true\n"})
    assert result.status is Status.PASS
    assert bench.git("diff", "--name-status", "HEAD~").split() == [
        "A",
        f"{FOLDER}/.openspec.yaml",
        "D",
        DELTA,
    ]


def test_in_a_sandbox(tmp_path):
    def script(turn):
        return steps(writing(DRAFT, check_in(turn)), finish())(turn)

    bench = sandboxes.Bench(sandboxes.Runtime("bubblewrap"), tmp_path)
    with closing(bench), bench.model(script) as model:
        result = bench.received(bench.start(bench.job(stage=Stage.SPEC, new_change=NAME)))
    assert (result.status, model.requests[-1].last_result.strip()) == (Status.PASS, "Valid.")
    assert bench.source.subjects(result.head) == [f"Propose {NAME} (#7)"]
    assert bench.source.changes(result.head) == sorted(DRAFT)
