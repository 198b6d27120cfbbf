"""The repository's own browser tests."""

import asyncio
import json
import shlex
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from containers.browser import typescript
from containers.browser.live_app import AppError
from containers.browser.replayer import Replayer
from containers.context import StageContext
from containers.scenarios import Outcome, ScenarioResult
from gates.judge import ran_no_test
from gates.process import CANNOT_EXECUTE, NOT_FOUND, Completed, run_command

KEY = "suite"
PLAYWRIGHT = f"node_modules/.bin/playwright test --grep-invert {typescript.TAG}"
# Playwright's own browsers cannot be downloaded here, and the app is already running.
CONFIG = """\
import theirs from {path};
const here = (use) => ({{
  ...use, channel: undefined, headless: true, video: "off",
  launchOptions: {{ ...use?.launchOptions, executablePath: process.env.CHROMIUM_PATH }},
}});
const engine = (use) => use?.browserName ?? use?.defaultBrowserType;
export default {{
  ...theirs,
  webServer: undefined,
  use: {{ baseURL: process.env.APP_URL, ...here(theirs.use) }},
  projects: theirs.projects
    ?.filter((project) => (engine(project.use) ?? "chromium") === "chromium")
    .map((project) => ({{ ...project, use: here({{ ...theirs.use, ...project.use }}) }})),
}};
"""


def playwright_config(workspace: Path) -> Path | None:
    found = (workspace / f"playwright.config.{suffix}" for suffix in ("ts", "js", "mts", "mjs", "cts", "cjs"))
    return next(filter(Path.is_file, found), None)


async def run_suite(context: StageContext, replayer: Replayer) -> ScenarioResult | None:
    """None if the repository has none."""
    app, theirs = replayer.app, playwright_config(context.workspace)
    if not (command := app.config.suite) and not theirs:
        return None
    await replayer.fresh_app()
    shell = partial(_run, context, app.environment | {"CHROMIUM_PATH": replayer.chromium.program})
    done = None
    if command:
        done = await asyncio.to_thread(run_own, shell, command)
    elif theirs:
        done = await asyncio.to_thread(run_playwright, shell, theirs)
    if done is None:
        return None
    return ScenarioResult(
        key=KEY,
        requirement="The repository's own browser tests",
        scenario=command or "playwright test",
        outcome=Outcome.FAIL if done.code else Outcome.PASS,
        detail=done.log if done.code else "",
        older=True,
    )


def run_own(shell: Callable[[str], Completed], command: str) -> Completed:
    done = shell(command)
    if ran_no_test(done.log) or "Error: No tests found" in done.log:
        raise AppError("`app.suite` ran no test.", done.log)
    return done


def run_playwright(shell: Callable[[str], Completed], theirs: Path) -> Completed | None:
    """None if the config has no tests but the recordings."""
    # Beside theirs, so that its relative paths hold. It goes when the app stops.
    ours = theirs.with_name(f"hydra.{theirs.name.replace('.cjs', '.cts').replace('.js', '.ts')}")
    ours.write_text(CONFIG.format(path=json.dumps(f"./{theirs.name}")))
    with TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        done = shell(
            f"PLAYWRIGHT_JSON_OUTPUT_NAME={shlex.quote(str(report))} {PLAYWRIGHT} --config {ours.name}"
            " --reporter line,json --pass-with-no-tests"
        )
        try:
            stats = json.loads(report.read_bytes())["stats"]
            ran = stats["expected"] + stats["unexpected"] + stats["flaky"]
        except OSError, ValueError, LookupError, TypeError:
            raise AppError(f"Playwright wrote no report. Can it load {theirs.name}?", done.log) from None
    if ran or done.code:
        return done
    listed = shell(f"{PLAYWRIGHT} --config {theirs.name} --reporter list --list")
    if "Error: No tests found" in listed.log:
        return None
    raise AppError(
        "None of the repository's browser tests ran: each is skipped, or is not for Chromium. "
        "Mend that, or name a command in `app.suite`.",
        f"{done.log}\n{listed.log}",
    )


def _run(context: StageContext, environment: Mapping[str, str], command: str) -> Completed:
    context.log(f"suite: {command}")
    done = run_command(
        command,
        cwd=context.workspace,
        env=environment,
        seconds=context.job.seconds,
        output_bytes=context.job.output_bytes,
    )
    if done.timed_out or done.overflowed or done.code in (CANNOT_EXECUTE, NOT_FOUND) or done.code > 128:
        raise AppError(
            f"The repository's browser tests could not run to their end (status {done.code}). "
            "Does `setup` install them?",
            done.log,
        )
    return done
