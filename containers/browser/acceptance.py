"""The browser stage's course: replay what is recorded, have the rest worked out, and try it on the base."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from containers.browser.accessibility import Auditor, new_violations
from containers.browser.base import replay_on_base
from containers.browser.live_app import AppError
from containers.browser.plan import Plan
from containers.browser.player import Evidence, Replay
from containers.browser.recorder import Trial
from containers.browser.recording import Recording
from containers.browser.replayer import Replayer
from containers.browser.suite import run_suite
from containers.context import StageContext
from containers.protocol import Result
from containers.scenarios import Outcome, ScenarioResult
lazy from containers.browser.tester import run_tester  # a replay need not pay for it

MOST_VIOLATIONS = 20
ALSO_ON_BASE = "Its recording is green on the base too, so it does not show what this change adds."
NOT_ON_BASE = "It could not be tried on the base."
NOT_AUDITED = "axe-core could not check its last page."


class Acceptance:
    def __init__(self, context: StageContext, plan: Plan, replayer: Replayer) -> None:
        self._context, self._plan, self._replayer = context, plan, replayer
        self._earlier = {result.key: result for result in context.job.feedback.scenarios}
        self._full = Evidence(folder=context.artifacts, screenshot=True, auditor=Auditor())
        self._results: dict[str, ScenarioResult] = {}
        self._green: dict[str, Replay] = {}
        """Of the change's own scenarios."""
        self.recorded: list[Recording] = []
        """New or mended."""
        self.tester: Result | None = None

    @property
    def results(self) -> tuple[ScenarioResult, ...]:
        """The change's scenarios in the spec's order, then the older ones."""
        keys = dict.fromkeys([*self._plan.wanted, *self._results])
        return tuple(self._results[key] for key in keys if key in self._results)

    async def run(self, scratch: Path) -> None:
        if self._plan.recorded and not self._replayer.app.config.build:  # which may need all the memory
            self._replayer.chromium.warm_up()
        await self._replayer.start()
        trials = await self._replay_recorded()
        if suite := await run_suite(self._context, self._replayer):
            self._results[suite.key] = suite
        mendable = {trial.scenario.key for trial in trials}
        regressed = any(result.regression and result.key not in mendable for result in self.results)
        trials += self._unrecorded()
        if trials and not regressed:
            await self._work_out(trials, scratch)
        await self._compare_with_base(scratch)

    async def _replay_recorded(self) -> list[Trial]:
        """Returns those that the tester may mend."""
        plan = self._plan
        if plan.recorded:
            self._context.log(f"Replaying {len(plan.recorded)} recordings")
        sparing = Evidence(folder=self._full.folder)
        replays = await self._replayer.check(
            plan.recorded, lambda recording: self._full if recording.key in plan.wanted else sparing
        )
        # Two files may name one scenario. Then a red one has the last word.
        for replay in sorted(replays, key=lambda replay: not replay.green):
            outcome = Outcome.PASS if replay.green else Outcome.FAIL
            self._note(replay.recording, outcome, replay.problem, replay, replay.recording.path)
            self._context.log(f"{outcome}: {replay.recording.key}")
        return [Trial(replay.recording, replay) for replay in replays if self._may_mend(replay)]

    def _may_mend(self, replay: Replay) -> bool:
        """A page that the change has no business with is for the Builder to put right first."""
        change, recording = self._context.job.change, replay.recording
        if change is None or replay.broke_at is None or recording.steps[replay.broke_at].asserts:
            return False
        touched = {"-".join(requirement.capability.split()) for requirement in change.requirements}
        earlier = self._earlier.get(recording.key)
        texts = [change.proposal, change.design, *(requirement.text for requirement in change.requirements)]
        told = " ".join([*texts, *(scenario.text for scenario in self._plan.wanted.values())]).casefold()
        return (
            recording.capability in touched
            or any(f'"{name.casefold()}"' in told for name in recording.steps[replay.broke_at].names)
            or (earlier is not None and earlier.outcome is Outcome.FAIL)
        )

    def _unrecorded(self) -> list[Trial]:
        trials = []
        for key, scenario in self._plan.wanted.items():
            if key in self._results:
                continue
            earlier = self._unchanged(scenario)
            if earlier and earlier.outcome is Outcome.NOT_IN_BROWSER:
                self._note(scenario, earlier.outcome, earlier.detail)
            else:
                trials.append(Trial(scenario))
        return trials

    async def _work_out(self, trials: Sequence[Trial], scratch: Path) -> None:
        try:
            self.tester = await run_tester(self._context, trials, self._replayer, self._full, scratch)
        finally:
            for trial in trials:
                passed = trial.outcome is Outcome.PASS
                if trial.broken and trial.outcome is Outcome.REFUSED:
                    continue  # its replay's failure stands
                path = trial.scenario.path if passed or trial.broken else ""
                self._note(trial.scenario, trial.outcome, trial.detail, trial.replay, path)
                if passed and trial.replay:
                    self.recorded.append(trial.replay.recording)

    async def _compare_with_base(self, scratch: Path) -> None:
        doubtful = []
        for key, replay in self._green.items():
            earlier = self._unchanged(replay.recording) if replay.recording not in self.recorded else None
            proven = earlier and earlier.outcome is Outcome.PASS and NOT_ON_BASE not in earlier.detail
            if replay.violations or (key in self._plan.new_behaviour and not proven):
                doubtful.append(replay)
        if not doubtful:
            return
        self._context.log(f"Trying {len(doubtful)} recordings on the base")
        try:
            on_base = await replay_on_base(self._context, self._replayer, doubtful, scratch)
        except AppError as fault:
            on_base = {}
            for replay in doubtful:
                self._remark(replay.recording.key, f"{NOT_ON_BASE} {fault.summary}")
        known = tuple(violation for replay in on_base.values() for violation in replay.violations)
        for replay in doubtful:
            key = replay.recording.key
            violations = new_violations(replay.violations, known)[:MOST_VIOLATIONS]
            self._results[key] = replace(self._results[key], accessibility=violations)
            if key in on_base and on_base[key].green and key in self._plan.new_behaviour:
                self._results[key] = replace(self._results[key], outcome=Outcome.PROVES_NOTHING)
                self._remark(key, ALSO_ON_BASE)

    def _unchanged(self, scenario: Recording) -> ScenarioResult | None:
        earlier = self._earlier.get(scenario.key)
        return earlier if earlier and earlier.digest == scenario.digest else None

    def _note(
        self, scenario: Recording, outcome: Outcome, detail: str, replay: Replay | None = None, path: str = ""
    ) -> None:
        key, own = scenario.key, scenario.key in self._plan.wanted
        self._green.pop(key, None)
        if own and replay and outcome is Outcome.PASS:
            self._green[key] = replay
        replay = replay or Replay(scenario)
        self._results[key] = ScenarioResult(
            key=key,
            requirement=scenario.requirement,
            scenario=scenario.scenario,
            outcome=outcome,
            detail=detail.encode(errors="replace").decode(),
            # A thousand older recordings that pass need not fill the result.
            steps=replay.recording.lines if own or outcome is not Outcome.PASS else (),
            recording=path,
            artifacts=replay.artifacts,
            console_errors=tuple(sorted(replay.console_errors)),
            network_errors=tuple(sorted(replay.network_errors)),
            older=not own,
            digest=scenario.digest,
        )
        if replay.unaudited:
            self._remark(key, NOT_AUDITED)

    def _remark(self, key: str, remark: str) -> None:
        result = self._results[key]
        self._results[key] = replace(result, detail=f"{result.detail} {remark}".strip())
