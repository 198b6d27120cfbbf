"""Between the tester and Playwright MCP: passes on what is allowed, records it, and checks verdicts."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urljoin

import msgspec

from agents.engines.mcp_server import Answer, Json
from agents.prompt import clip
from containers.browser import tools, typescript
from containers.browser.claims import objection
from containers.browser.mcp import PlaywrightMcp
from containers.browser.player import BrowserError, Evidence, Replay
from containers.browser.recording import Recording
from containers.browser.replayer import Replayer
from containers.browser.steps import Call, NotAStep, Step, assertions
from containers.scenarios import Outcome

PAGE_CHARACTERS = 16_000
REASON_CHARACTERS = 2000
MOST_STEPS = 200
_CODE = re.compile(r"^### Ran Playwright code\n```js\n(.*?)\n```$\n?", re.MULTILINE | re.DOTALL)
_REF = re.compile(r"(f\d+)?e\d+")


class Refusal(Exception):
    """The tester is told why, and may try again."""


@dataclass
class Trial:
    """A scenario that the tester is to work out, and how far it has come."""

    scenario: Recording
    broken: Replay | None = None
    """The replay of the recording that is to be mended."""
    outcome: Outcome = Outcome.REFUSED
    detail: str = "The tester gave no verdict."
    replay: Replay | None = None

    @property
    def fixed(self) -> tuple[Step, ...]:
        return assertions(self.broken.recording.steps) if self.broken else ()


class Recorder:
    def __init__(
        self,
        trials: Sequence[Trial],
        playwright: PlaywrightMcp,
        replayer: Replayer,
        evidence: Evidence,
        output: Path,
        log: Callable[[str], None],
    ) -> None:
        """`output` is Playwright MCP's folder."""
        self._trials, self._playwright, self._replayer = trials, playwright, replayer
        self._evidence, self._log = evidence, log
        self._snapshot_link = re.compile(rf"^- \[Snapshot\]\(({re.escape(str(output))}/[\w.-]+)\)$", re.M)
        self._open: Trial | None = None
        self._steps: list[Step] = []
        self.fault: Exception | None = None
        """What went wrong with the app or the browser. The stage ends with it."""
        self._opening, self._browser_is_used = self._open_browser(), False

    def _open_browser(self) -> asyncio.Task[Answer]:
        """It opens while the agent or the app starts."""
        return asyncio.create_task(self._playwright.call("browser_snapshot", {}))

    async def aclose(self) -> None:
        self._opening.cancel()
        await asyncio.gather(self._opening, return_exceptions=True)

    async def call(self, name: str, arguments: Json) -> Answer:
        try:
            if self.fault is None:
                return await self._dispatch(name, arguments)
        except (Refusal, NotAStep, msgspec.ValidationError) as refusal:
            return Answer(str(refusal), failed=True)
        except Exception as fault:
            self.fault = fault
        return Answer(f"Testing cannot go on, so end now. {self.fault}", failed=True)

    async def _dispatch(self, name: str, arguments: Json) -> Answer:
        try:
            msgspec.json.encode(arguments)
        except UnicodeError:
            raise Refusal("The arguments are not Unicode text.") from None
        own = msgspec.convert(arguments, tools.OWN[name]) if name in tools.OWN else None
        if isinstance(own, tools.StartScenario):
            return await self._start(own.number)
        if (trial := self._open) is None:
            raise Refusal("No scenario is open. Call start_scenario first.")
        if isinstance(own, tools.FinishScenario):
            return await self._finish(trial, own.verdict, clip(own.reason.strip(), REASON_CHARACTERS))
        if len(self._steps) >= MOST_STEPS:
            raise Refusal(f"A recording holds at most {MOST_STEPS} steps.")
        if own is None:
            return await self._forward(name, arguments)
        added = await self._verify(trial, own) if isinstance(own, tools.Verify) else [self._keep(trial)]
        self._steps += added
        return Answer("\n".join(f"Recorded: {typescript.write_step(step)}" for step in added))

    async def _start(self, number: int) -> Answer:
        if not 1 <= number <= len(self._trials):
            raise Refusal(f"The scenarios are numbered from 1 to {len(self._trials)}.")
        if self._browser_is_used:
            await self._playwright.call("browser_close", {})
            self._opening = self._open_browser()
        self._browser_is_used = True
        await self._replayer.fresh_app()
        # The tester must not take a failure of the browser for a fault of the app.
        if (opened := await self._opening).failed:
            raise BrowserError(opened.text)
        self._open, self._steps = self._trials[number - 1], []
        return Answer(f"Scenario {number} is open. The app is fresh, and no page is loaded.")

    async def _forward(self, name: str, arguments: Json) -> Answer:
        if name not in tools.BORROWED:
            raise Refusal(f"There is no tool {name}.")
        arguments = {key: value for key, value in arguments.items() if key in tools.BORROWED[name]}
        if name == "browser_navigate":
            arguments["url"] = self._address(str(arguments.get("url", "")))
        answer = await self._playwright.call(name, arguments)
        if name in tools.ACTIONS and not answer.failed:
            if name == "browser_handle_dialog":
                self._answer_dialog(arguments)
            elif code := _CODE.match(answer.text):
                self._steps += typescript.read_steps(code[1])
        # The tester can read no file, and would otherwise spend a turn on asking for the page.
        text = self._snapshot_link.sub(lambda link: Path(link[1]).read_text("utf-8"), answer.text, count=1)
        return replace(answer, text=clip(text, PAGE_CHARACTERS))

    def _address(self, given: str) -> str:
        app = self._replayer.app
        try:
            url = urljoin(app.config.url, given.strip())
        except ValueError:
            url = ""
        if not f"{url}/".startswith(f"{app.origin}/"):
            raise Refusal(f"Only the app's own pages can be opened: {app.origin}/...")
        return url

    def _answer_dialog(self, arguments: Json) -> None:
        """In a test, the answer is laid ready before the action that opens the dialog."""
        text = arguments.get("promptText")
        answer = Call("accept", (str(text),) if text else ()) if arguments["accept"] else Call("dismiss")
        actions = [index for index, step in enumerate(self._steps) if not step.asserts]
        self._steps.insert(max(actions, default=0), Step((), answer))

    async def _verify(self, trial: Trial, wanted: tools.Verify) -> list[Step]:
        if trial.broken:
            raise Refusal(
                "This scenario's text has not changed, so nor may its assertions. Use keep_assertion."
            )
        locator = wanted.target.strip()
        if _REF.fullmatch(locator):
            answer = await self._playwright.call("browser_generate_locator", {"target": locator})
            if answer.failed:
                raise Refusal(answer.text)
            locator = answer.text.splitlines()[1]
        try:
            target = typescript.read_locator(locator) if locator else ()
        except NotAStep as fault:
            raise Refusal(f"The target is not a locator such as getByText('Saved'): {fault}") from None
        return tools.assertions_for(wanted.check, target, wanted.expected)

    def _keep(self, trial: Trial) -> Step:
        left = trial.fixed[len(assertions(self._steps)) :]
        if not left:
            raise Refusal("There is no assertion left to keep.")
        return left[0]

    async def _finish(self, trial: Trial, verdict: str, reason: str) -> Answer:
        recording = replace(trial.scenario, steps=tuple(self._steps))
        if verdict != "pass" and not reason:
            raise Refusal("Give the reason.")
        trial.outcome, trial.replay = Outcome.REFUSED, None
        if verdict == "pass":
            await self._prove(trial, recording)
        elif verdict == "fail":
            evidence = replace(self._evidence, trace=True, keep_trace=True)
            trial.replay = await self._replayer.alone(recording, evidence)
            trial.outcome, trial.detail = Outcome.FAIL, f"{reason}\n\n{trial.replay.problem}".strip()
        elif trial.broken:
            raise Refusal("A browser has shown this scenario before. It passes or it fails.")
        else:
            trial.outcome, trial.detail = Outcome.NOT_IN_BROWSER, reason
        self._open = None
        self._log(f"{trial.outcome}: {recording.key}")
        return Answer(f"The verdict is noted: {trial.outcome}.")

    async def _prove(self, trial: Trial, recording: Recording) -> None:
        if problem := objection(recording, trial.fixed):
            trial.detail = f"The tester claimed a pass. {problem}"
            raise Refusal(f"Refused. {problem} The scenario is still open.")
        trial.replay = await self._replayer.alone(recording, replace(self._evidence, trace=True))
        if not trial.replay.green:
            trial.detail = f"The tester claimed a pass, but the replay is red. {trial.replay.problem}"
            raise Refusal(
                f"Refused: the replay is red. {trial.replay.problem}\n\nIf the app is at fault, give the "
                "verdict fail. If the recording is, call start_scenario and record it again."
            )
        trial.outcome = Outcome.PASS
        trial.detail = "The tester mended its steps. Its assertions are the same." if trial.broken else ""
