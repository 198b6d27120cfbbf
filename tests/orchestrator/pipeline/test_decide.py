"""Drives `decide` with random labels, pushes, duplicates, results and crashes.

The world keeps its own record of what each stage said about each commit, and holds the run to that.
"""

import itertools
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from containers.protocol import AUDITS, REVIEWS, Cause, Deferral, Result, Stage, error
from gates.app_config import App
from gates.config import RepoConfig
from gates.openspec.model import Task
from gates.results import Finding, GateResult, Status
from orchestrator.pipeline import facts
from orchestrator.pipeline.decide import decide
from orchestrator.pipeline.facts import Action
from orchestrator.pipeline.plan import likely_next_stage, next_stage
from orchestrator.pipeline.run import (
    Archive,
    Brief,
    Command,
    Phase,
    PullRef,
    Request,
    Run,
    RunKey,
    Spend,
    Start,
    Stop,
    Work,
    Yolo,
)
from orchestrator.publish.report import status_comment
from orchestrator.publish.statuses import wanted_labels, wanted_statuses
from orchestrator.store.runs import RUN

KEY = RunKey("forgejo", "team/app", 1)
APP = App(start="serve", url="http://127.0.0.1:8000")
WEAKENED = GateResult(id="weakened", status=Status.PASS, findings=(Finding(message="skipped", weakens=True),))
OWED_IN = {
    Phase.PREPARING: Action.PREPARE,
    Phase.RUNNING: Action.LAUNCH,
    Phase.MERGING: Action.MERGE,
    Phase.ARCHIVING: Action.ARCHIVE,
    Phase.WAITING: Action.SCHEDULE,
    Phase.QUEUED_TO_MERGE: Action.SCHEDULE,
}


def _simply_passed(run, fact):
    passed = isinstance(fact, facts.StageEnded) and fact.result.status is Status.PASS
    return passed and fact.admitted.head == run.head and not (fact.admitted.moved or run.queued or run.yolo)


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.run = Run(key=KEY, id="r", builds=self.chance(0.8))
        self.luck = self.random.choice([0.6, 0.9, 1])
        archive = self.random.choice(["after-merge", "after-merge", "in-pull-request", "off"])
        self.config = RepoConfig(app=APP if self.chance(0.5) else None, archive=archive)
        self.fork = not self.run.builds and self.chance(0.3)
        self.plain = self.chance(0.3)
        self.counter = itertools.count(1)
        self.base, self.branch = self.commit(), None
        self.history, self.launched, self.seen = [], [], Counter()
        self.since_label = Counter()
        self.passed = set()
        """(stage, commit)"""
        self.weakened = set()
        self.reviewed = set()
        """The reviews that passed since the Builder or a human last wrote."""
        self.unapplied = False

    def chance(self, odds):
        return self.random.random() < odds

    def commit(self):
        return f"{next(self.counter):040x}"

    def tell(self, fact):
        before = self.run
        self.run, effects = decide(before, fact, now=len(self.history) + 1)
        self.history.append(fact)
        assert decide(self.run, fact, now=0) == (self.run, []), "a fact that comes twice counts once"
        self.check(before, fact, effects)

    def check(self, before, fact, effects):
        run, actions = self.run, [effect.action for effect in effects]
        self.seen[run.phase] += 1
        assert (run == before) == (not effects)
        if run.epoch != before.epoch and run.phase in OWED_IN:
            assert OWED_IN[run.phase] in actions, "an active run always has work owed to it"
        if run.cycle != before.cycle or isinstance(fact, facts.Requested | facts.YoloSeen):
            self.since_label.clear()
        for effect in effects:
            if effect.action is Action.LAUNCH:
                assert effect.subject not in self.launched, "no stage starts twice"
                self.launched.append(effect.subject)
                self.since_label[run.running.stage] += run.running.fixing
                assert run.running.stage in (Stage.BASELINE, Stage.QUALITY) or run.budget_left > 0
        assert sum(attempt.result is None for attempt in run.attempts) == (run.phase is Phase.RUNNING)
        if before.running and not run.running:
            assert facts.Effect(Action.DISCARD, before.running.name) in effects, "no sandbox is left behind"
        if before.running and run.phase is Phase.WAITING and _simply_passed(before, fact):
            assert likely_next_stage(before) is next_stage(run), "the spare sandbox is for the right stage"
        assert (run.phase is Phase.NEEDS_INPUT) <= bool(run.stop and run.stop.summary), "every stop says why"
        assert all(count <= 2 for count in run.fix_rounds.values())
        assert not run.has_merge_turn or run.phase.active, "the merge queue is not held up"
        if before.phase is Phase.NEEDS_INPUT and run.phase.active:
            merged = isinstance(fact, facts.Merged | facts.PullClosed)
            assert merged or isinstance(fact, facts.Requested), "only a human takes a stop further"
        green = wanted_statuses(run).get("hydra", ("",))[0] == "success"
        if (green or run.phase is Phase.MERGING) and run.goal is Command.BUILD and not run.merged:
            self.check_green()
        if run.phase is Phase.DONE and run.builds and run.goal is Command.BUILD and not run.merged:
            assert "done" in wanted_labels(run)[KEY.number]
            self.check_green()
        if Action.MERGE in actions:  # The merge asks the forge about the label once more.
            assert any(mark.may_push for mark in run.yolo.values()) and run.goal is Command.BUILD
            assert not run.queued, "nothing merges over a request for changes"
            assert not (run.deferred or self.fork or run.head in self.weakened)

    def check_green(self):
        head = self.run.head
        assert (Stage.QUALITY, head) in self.passed, "the head that is called done has passed the gates"
        assert not self.config.app or (Stage.BROWSER, head) in self.passed
        assert self.reviewed == set(REVIEWS)
        assert not self.unapplied, "a reviewer's fix has been past the applier"

    def written(self):
        """The Builder or a human has changed the code."""
        self.branch = self.commit()
        self.reviewed, self.unapplied = set(), False

    def meddle(self):
        run, number = self.run, next(self.counter)
        kind = self.random.choices(
            ["label", "yolo", "push", "base", "repeat", "close", "cancel"], [5, 3, 2, 2, 4, 1, 1]
        )
        match kind[0]:
            case "label":
                brief = Brief(title="Do it", text="") if self.chance(0.9) else None
                command = self.random.choice([*Command, Command.BUILD, Command.RETRY, Command.RETRY])
                self.tell(
                    facts.Requested(Request(command=command, event=str(number), actor="a", brief=brief))
                )
            case "yolo":
                mark = Yolo(event=number, actor="a", may_push=self.chance(0.9)) if self.chance(0.8) else None
                self.tell(facts.YoloSeen(KEY.number, mark))
            case "push" if run.pushed and not run.merged:
                self.branch = self.commit()
                if run.phase is Phase.DONE:
                    self.written()
                    self.tell(facts.Pushed(run.head, self.branch))
            case "base":
                self.base = self.commit()
            case "repeat" if self.history:
                stale = self.random.choice(self.history)
                # These are read from the forge as it is now, so they cannot arrive late.
                fresh = facts.YoloSeen | facts.PullOpened | facts.PullClosed | facts.Cancelled | facts.Pushed
                if not isinstance(stale, fresh | facts.Checkpointed):
                    assert decide(run, stale, now=0) == (run, []), "late news changes nothing"
            case "close" if run.pull:
                self.tell(facts.PullClosed(run.pull.number, merged=self.chance(0.5)))
            case "cancel":
                self.tell(facts.Cancelled("a test said so"))

    def work(self):
        """Does what the run is owed."""
        run = self.run
        if run.pushed and not run.pull and not run.merged:
            self.tell(facts.PullOpened(PullRef(next(self.counter) + 1, "")))
        elif not self.chance(self.luck + 0.07):
            self.tell(facts.Stopped(run.epoch, Stop(reason="forge-error", summary="It crashed.")))
        elif run.phase in (Phase.PREPARING, Phase.BLOCKED):
            self.tell(self.prepared() if self.chance(0.9) else facts.Blocked(run.epoch, ("other",)))
        elif run.phase in (Phase.WAITING, Phase.QUEUED_TO_MERGE):
            self.tell(facts.Granted(run.epoch))
        elif run.phase is Phase.RUNNING:
            self.tell(self.stage_ended())
        elif run.phase is Phase.MERGING:
            self.tell(self.merged())
        elif run.phase is Phase.ARCHIVING:
            commit = self.commit()
            if not run.merged:
                self.branch = commit
                self.passed |= {
                    (Stage.BROWSER, commit) for each in self.passed if each == (Stage.BROWSER, run.head)
                }
            self.tell(facts.Archived(run.epoch, Archive(commit)))

    def prepared(self):
        run = self.run
        if run.merged:
            return facts.Prepared(
                epoch=run.epoch, work=run.placed, head=run.head, pushed=True, keeps_archive=True
            )
        if run.builds and (not run.pushed or run.goal is Command.AUDIT):
            self.branch, self.reviewed, self.unapplied = None, set(), False
        elif not run.builds and self.branch is None:
            self.branch = self.commit()
        moved = self.branch is not None and self.branch != run.head
        if moved:
            self.written()
        work = Work(
            change="it",
            branch="b",
            ref="b",
            base="main",
            base_commit=self.base,
            rules_commit=self.base,
            config=self.config,
            budget_usd=10,
            fork=self.fork,
            pushable=not self.fork,
        )
        return facts.Prepared(
            epoch=run.epoch,
            work=work,
            head=self.branch or self.base,
            pushed=self.branch is not None,
            tasks=(Task(id="1", title="Do it", done=False, line=1),) if run.builds else (),
            moved=moved,
            drafts=self.plain and run.builds and run.goal is Command.BUILD and not run.pushed,
            has_baseline=self.chance(0.5),
            keeps_archive=run.start is Start.REVIEW,
        )

    def stage_ended(self):
        run, attempt = self.run, self.run.running
        stage, head = attempt.stage, run.head
        status = Status.PASS if self.chance(self.luck) else self.random.choice([*Status, Status.FAIL])
        result = Result(status=status, commit=attempt.commit if self.chance(self.luck + 0.08) else "other")
        if status is Status.ERROR:
            result = error(self.random.choice(list(Cause)), "It broke.")
        on_branch = stage not in (Stage.BASELINE, *AUDITS) and not run.merged
        moved = on_branch and run.pushed and self.branch != head
        may_commit = stage in (*REVIEWS, Stage.BROWSER) or (stage is Stage.QUALITY and not self.reviewed)
        if moved or (stage in (Stage.SPEC, Stage.BUILD) and self.chance(0.9)):
            self.written()
            head = self.branch
        elif on_branch and may_commit and not self.fork and self.chance(0.3):
            head = self.branch = self.commit()
            self.unapplied |= stage in REVIEWS
        deferred = stage is Stage.BUILD and self.chance(0.1)
        if deferred:
            result = replace(result, deferred=(Deferral(task="1", reason="By hand."),))
        if result.status is Status.PASS and result.commit == attempt.commit and not moved:
            self.passed.add((stage, head))
            self.reviewed |= {stage} & set(REVIEWS)
            self.unapplied &= stage is not Stage.APPLIER
            self.weakened -= {head} if stage is Stage.QUALITY else set()
            if stage is Stage.QUALITY and self.chance(0.1):
                result = replace(result, gates=(WEAKENED,))
                self.weakened.add(head)
        tasks = (
            (Task(id="1", title="Do it", done=not deferred, line=1),)
            if stage in (Stage.SPEC, Stage.BUILD)
            else ()
        )
        admitted = facts.Admitted(
            head=head, progress=attempt.progress, moved=moved, tasks=tasks, has_code=bool(self.branch)
        )
        spend = Spend(cost_usd=self.random.choice([0, 0.5, 0.5, 4]))
        return facts.StageEnded(attempt=attempt.name, result=result, admitted=admitted, spend=spend)

    def merged(self):
        run = self.run
        if self.branch != run.head:
            return facts.Stopped(run.epoch, Stop(reason="head-moved", summary="Someone pushed."))
        if run.placed.base_commit != self.base:
            self.branch = self.commit()
            return facts.BaseMerged(run.epoch, self.branch, replace(run.placed, base_commit=self.base))
        if self.chance(0.1):
            return facts.MergeDeclined(run.epoch, "the yolo label was removed")
        return facts.Merged(self.commit(), as_tested=self.chance(0.8))

    def live(self):
        for _ in range(80):
            if self.run.phase.active and self.chance(0.85):
                self.work()
            else:
                self.meddle()
        for _ in range(200):
            if self.run.phase.active:
                self.work()
        assert not self.run.phase.active, "left alone, every run comes to an end"
        assert RUN.decode(RUN.encode(self.run)) == self.run
        assert status_comment(self.run, next_step="Add a label.")


@pytest.mark.parametrize(
    "seeds", [range(600), pytest.param(range(600, 10_000), marks=pytest.mark.slow)], ids=str
)
def test_no_guarantee_breaks_and_no_run_is_stuck(seeds):
    seen = Counter()
    for seed in seeds:
        world = World(seed)
        try:
            world.live()
        except AssertionError as failure:
            story = "\n".join(repr(fact).replace("0" * 36, "")[:400] for fact in world.history[-12:])
            raise AssertionError(f"seed {seed}: {failure}\n{story}") from failure
        seen += world.seen
    assert seen.keys() == set(Phase)


def lucky(goal=Command.BUILD):
    """A finished run in a world where nothing fails."""
    world = World(0)
    world.run, world.luck, world.plain, world.fork = replace(world.run, builds=True), 1, False, False
    world.chance = lambda odds: odds >= 0.5
    world.config = RepoConfig()
    label(world, goal)
    return settle(world)


def label(world, command):
    event = str(next(world.counter))
    world.tell(
        facts.Requested(Request(command=command, event=event, actor="a", brief=Brief(title="", text="")))
    )


def settle(world):
    while world.run.phase.active:
        world.work()
    return world


def test_both_review_labels_on_a_finished_run_run_both_again():
    world = lucky()
    label(world, Command.CODE_REVIEW)
    label(world, Command.SECURITY_REVIEW)
    run = settle(world).run
    assert [attempt.stage for attempt in run.attempts[run.cycle :]] == list(REVIEWS)


def test_code_on_the_branch_of_a_spec_is_never_shown_as_checked():
    world = lucky(Command.SPEC)
    world.tell(facts.PullOpened(PullRef(2, "")))
    world.tell(facts.Pushed(world.run.head, "theirs"))
    world.tell(facts.YoloSeen(KEY.number, Yolo(event=1, actor="a", may_push=True)))
    world.tell(replace(world.prepared(), head="theirs", has_code=True))
    assert world.run.phase is Phase.DONE and "hydra" not in wanted_statuses(world.run)


def test_a_rebuild_discards_the_old_verdicts():
    world = lucky()
    assert world.run.latest(Stage.CODE_REVIEW)
    label(world, Command.REBUILD)
    assert world.run.latest(Stage.CODE_REVIEW) is None
