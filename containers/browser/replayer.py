"""Replays many recordings against one app: together where that is sound, and alone where it is not."""

import asyncio
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace

from playwright.async_api import Browser, Error, async_playwright

from containers.browser.live_app import LiveApp
from containers.browser.player import BrowserError, Evidence, Replay, play
from containers.browser.recording import Recording

PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
"""The first opens a page with far less work, since it draws no window around it."""
MOST_CONFIRMATIONS = 10
"""Once so many have failed alone too, the other failures are believed."""

Wanted = Callable[[Recording], Evidence]


class Chromium:
    """Starts when it is first needed."""

    def __init__(self, stack: AsyncExitStack, environment: Mapping[str, str]) -> None:
        self._stack, self._environment = stack, environment
        self._start: asyncio.Task[Browser] | None = None

    @property
    def program(self) -> str:
        for name in PROGRAMS:
            if path := shutil.which(name, path=self._environment["PATH"]):
                return path
        raise BrowserError("There is no `chromium` on the sandbox's PATH. Install Debian's package.")

    def warm_up(self) -> asyncio.Task[Browser]:
        if self._start is None:
            opened = AsyncExitStack()
            self._start = asyncio.create_task(self._launch(opened))
            self._stack.push_async_callback(opened.aclose)
            self._stack.push_async_callback(_settle, self._start)
        return self._start

    async def browser(self) -> Browser:
        return await self.warm_up()

    async def _launch(self, stack: AsyncExitStack) -> Browser:
        program = self.program
        playwright = await stack.enter_async_context(async_playwright())
        try:
            browser = await playwright.chromium.launch(executable_path=program, env={**self._environment})
        except Error as fault:
            raise BrowserError(fault.message) from fault
        return await stack.enter_async_context(browser)


async def _settle(start: asyncio.Task[Browser]) -> None:
    """A failure has reached whoever needed the browser."""
    await asyncio.gather(start, return_exceptions=True)


class Replayer:
    def __init__(self, chromium: Chromium, app: LiveApp) -> None:
        self.chromium, self.app = chromium, app
        self._untouched = False

    async def start(self) -> None:
        await asyncio.to_thread(self.app.restart)
        self._untouched = True

    async def fresh_app(self) -> None:
        """For the caller to use up."""
        if not self._untouched:
            await self.start()
        self._untouched = False

    async def alone(self, recording: Recording, evidence: Evidence) -> Replay:
        return (await self._together([recording], lambda _: evidence))[0]

    async def check(self, recordings: Sequence[Recording], wanted: Wanted) -> list[Replay]:
        """They share the app, so one that fails may have been disturbed. It is judged alone, with a trace."""
        replays = await self._together(recordings, wanted)
        confirmed = 0
        for index, recording in enumerate(recordings):
            if not replays[index].green and confirmed < MOST_CONFIRMATIONS:
                replays[index] = await self.alone(recording, replace(wanted(recording), trace=True))
                confirmed += not replays[index].green
        return replays

    async def isolated(self, recordings: Sequence[Recording], wanted: Wanted) -> list[Replay]:
        """Green or red, no result owes anything to what another recording wrote."""
        replays = await self._together(recordings, wanted)
        writers = sum(replay.wrote for replay in replays)
        return [
            await self.alone(replay.recording, wanted(replay.recording)) if writers > replay.wrote else replay
            for replay in replays
        ]

    async def _together(self, recordings: Sequence[Recording], wanted: Wanted) -> list[Replay]:
        if not recordings:
            return []
        app_start, slots = asyncio.create_task(self.fresh_app()), asyncio.Semaphore(self.app.config.workers)

        async def one(recording: Recording) -> Replay:
            async with slots:
                return await play(
                    await self.chromium.browser(), self.app, recording, wanted(recording), app_start
                )

        replays = [asyncio.create_task(one(recording)) for recording in recordings]
        try:
            return await asyncio.gather(*replays)
        finally:
            for replay in replays:
                replay.cancel()
            await asyncio.gather(*replays, return_exceptions=True)
            await app_start
