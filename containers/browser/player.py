"""Plays one recording in a browser context of its own, and gathers the evidence."""

import asyncio
import re
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from playwright.async_api import Browser, ConsoleMessage, Error, Page, Request, Response, expect

from agents.prompt import clip
from containers.browser import python
from containers.browser.accessibility import Auditor
from containers.browser.live_app import LiveApp
from containers.browser.recording import Recording, file_stem, one_line
from containers.browser.steps import DIALOG_ANSWERS, Call, Pattern, Step, Value
from containers.scenarios import Violation

NAVIGATION_SECONDS = 60
MOST_ERRORS = 10
PROBLEM_CHARACTERS = 2000
READING_METHODS = ("GET", "HEAD", "OPTIONS")


class BrowserError(Exception):
    """The browser failed, which says nothing about the app."""


@dataclass
class Replay:
    recording: Recording
    broke_at: int | None = None
    problem: str = ""
    wrote: bool = False
    """It sent a request that may have changed the app's state."""
    console_errors: list[str] = field(default_factory=list)
    network_errors: list[str] = field(default_factory=list)
    artifacts: tuple[str, ...] = ()
    pages: list[str] = field(default_factory=list)
    violations: tuple[Violation, ...] = ()
    unaudited: bool = False

    @property
    def green(self) -> bool:
        return self.broke_at is None


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What to gather. A failure always gets a screenshot, if there is a folder for it."""

    folder: Path | None = None
    screenshot: bool = False
    trace: bool = False
    """Kept after a failure."""
    keep_trace: bool = False
    auditor: Auditor | None = None
    also_audit: tuple[str, ...] = ()
    """Pages to visit at the end, wherever the replay stopped."""


async def play(
    browser: Browser, app: LiveApp, recording: Recording, evidence: Evidence, app_start: Awaitable[None]
) -> Replay:
    """The page is opened while the app starts."""
    replay = Replay(recording)
    try:
        async with await browser.new_context(ignore_https_errors=True) as context:
            context.set_default_timeout(app.config.wait_seconds * 1000)
            context.set_default_navigation_timeout(NAVIGATION_SECONDS * 1000)
            if evidence.trace:
                await context.tracing.start(screenshots=True, snapshots=True, title=recording.key)
            page = await context.new_page()
            await asyncio.shield(app_start)
            _listen(page, replay, app.origin)
            await _play_steps(page, app, replay, evidence.auditor)
            if evidence.folder:
                await _keep(page, replay, evidence, evidence.folder)
            if evidence.auditor:
                replay.unaudited = not await _audit(page, replay, evidence.auditor)
                for url in evidence.also_audit:
                    if url not in replay.pages:
                        with suppress(Error):
                            await page.goto(url)
                            await _audit(page, replay, evidence.auditor)
    except Error as fault:
        raise BrowserError(fault.message) from fault
    return replay


async def _play_steps(page: Page, app: LiveApp, replay: Replay, auditor: Auditor | None) -> None:
    steps = replay.recording.steps
    for index, step in enumerate(steps):
        # Never just before an assertion: what it looks for may be shown only briefly.
        if auditor and not step.asserts and page.url not in replay.pages:
            await _audit(page, replay, auditor)
        try:
            await _perform(page, step, app)
        except (Error, AssertionError, TypeError, ValueError, AttributeError) as fault:
            if page.is_closed() or re.search(r"(Page|Target) crashed", str(fault).partition("\n")[0]):
                raise BrowserError(str(fault)) from fault
            replay.broke_at = index
            line = replay.recording.lines[index]
            replay.problem = f"Step {index + 1} failed: {line}\n{clip(str(fault), PROBLEM_CHARACTERS)}"
            if not app.running or any(re.match(r"5\d\d ", error) for error in replay.network_errors):
                replay.problem += f"\n\nThe app's log:\n{app.log[-PROBLEM_CHARACTERS:]}"
            return


async def _perform(page: Page, step: Step, app: LiveApp) -> None:
    target: Any = page
    for call in step.target:
        target = getattr(target, python.snake(call.name))
        if call.name not in python.PROPERTIES:
            target = target(*map(_live, call.arguments), **_options(call))
    name, arguments, options = python.method(step), [*map(_live, step.call.arguments)], _options(step.call)
    if name in DIALOG_ANSWERS:
        page.once("dialog", lambda dialog: getattr(dialog, name)(*arguments))
        return
    if name == "goto":
        # The app may have moved to another port since this was recorded.
        arguments[0] = (
            app.origin + "/" + urlsplit(arguments[0])._replace(scheme="", netloc="").geturl().lstrip("/")
        )
    elif step.call.name == python.TAKES_A_DICT:
        arguments, options = [options], {}
    elif step.asserts:
        target, options = expect(target), {"timeout": app.config.wait_seconds * 1000, **options}
    await getattr(target, name)(*arguments, **options)


def _options(call: Call) -> dict[str, Any]:
    return {python.snake(name): _live(value) for name, value in call.options}


def _live(value: Value) -> Any:
    if isinstance(value, tuple):
        return [*map(_live, value)]
    return value.compile() if isinstance(value, Pattern) else value


def _listen(page: Page, replay: Replay, origin: str) -> None:
    def note(errors: list[str], text: str) -> None:
        text = one_line(text[:1000].replace(origin, ""))[:300]
        if len(errors) < MOST_ERRORS and text not in errors and not text.endswith("/favicon.ico"):
            errors.append(text)

    def on_console(message: ConsoleMessage) -> None:
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            note(replay.console_errors, message.text)

    def on_request(request: Request) -> None:
        replay.wrote |= request.method not in READING_METHODS

    def on_response(response: Response) -> None:
        if response.status >= 400:
            note(replay.network_errors, f"{response.status} {response.request.method} {response.url}")

    def on_failure(request: Request) -> None:
        if request.failure != "net::ERR_ABORTED":  # leaving a page aborts its requests
            note(replay.network_errors, f"{request.failure} {request.method} {request.url}")

    page.on("console", on_console)
    page.on("pageerror", lambda error: note(replay.console_errors, f"{error.name}: {error.message}"))
    page.on("request", on_request)
    page.on("websocket", lambda _: setattr(replay, "wrote", True))
    page.on("response", on_response)
    page.on("requestfailed", on_failure)


async def _keep(page: Page, replay: Replay, evidence: Evidence, folder: Path) -> None:
    stem = file_stem(replay.recording.key)
    picture, trace = folder / f"{stem}.png", folder / f"{stem}.zip"
    for earlier in (picture, trace):
        earlier.unlink(missing_ok=True)
    if evidence.screenshot or not replay.green:
        with suppress(Error):  # a page that hangs cannot be pictured
            await page.screenshot(path=picture, timeout=NAVIGATION_SECONDS * 500)
    if evidence.trace and (evidence.keep_trace or not replay.green):
        await page.context.tracing.stop(path=trace)
    replay.artifacts = tuple(path.name for path in (picture, trace) if path.exists())


async def _audit(page: Page, replay: Replay, auditor: Auditor) -> bool:
    if not page.url.startswith("http"):
        return True
    try:
        replay.violations += await auditor.audit(page)
    except Error, TimeoutError:  # the page was on its way elsewhere, or hangs
        return False
    replay.pages.append(page.url)
    return True
