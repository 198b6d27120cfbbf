"""The recorder's client of Playwright MCP."""

import asyncio
import itertools
import json
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from agents.engines.mcp_server import MESSAGE_BYTES, VERSION, Answer, Json, as_line
from containers.browser.player import BrowserError
from gates.app_config import App

CALL_SECONDS = 180


class PlaywrightMcp:
    def __init__(self, process: asyncio.subprocess.Process, log: Path) -> None:
        assert process.stdin and process.stdout
        self._input, self._output, self._log = process.stdin, process.stdout, log
        self._ids = itertools.count()

    async def greet(self) -> None:
        client = {"name": "hydra", "version": "1"}
        await self._request("initialize", protocolVersion=VERSION, capabilities={}, clientInfo=client)
        self._input.write(as_line(method="notifications/initialized"))

    async def tools(self) -> list[Json]:
        return list((await self._request("tools/list"))["tools"])

    async def call(self, name: str, arguments: Json) -> Answer:
        result = await self._request("tools/call", name=name, arguments=arguments)
        return Answer(
            "\n".join(part["text"] for part in result["content"] if part["type"] == "text"),
            bool(result.get("isError")),
            tuple(part for part in result["content"] if part["type"] == "image"),
        )

    async def _request(self, method: str, **params: object) -> Json:
        id = next(self._ids)
        self._input.write(as_line(id=id, method=method, params=params))
        with suppress(TimeoutError):
            async with asyncio.timeout(CALL_SECONDS):
                async for line in self._output:
                    message = json.loads(line)
                    if message.get("id") == id and "method" not in message:
                        if "error" in message:
                            raise BrowserError(f"Playwright MCP refused {method}: {message['error']}")
                        return dict(message["result"])
        raise BrowserError(f"Playwright MCP did not answer.\n{self._log.read_text(errors='replace')[-2000:]}")


@asynccontextmanager
async def playwright_mcp(
    chromium: str, app: App, environment: Mapping[str, str], folder: Path
) -> AsyncIterator[PlaywrightMcp]:
    """The server that comes with Playwright's Python package. It knows no folder but `folder`."""
    folder.mkdir()
    log = folder / "stderr.log"
    with log.open("wb") as errors:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-m", "playwright", "mcp", "--executable-path", chromium),
            *("--headless", "--isolated", "--no-sandbox", "--no-webmcp", "--ignore-https-errors"),
            *("--caps", "testing", "--codegen", "typescript", "--viewport-size", "1280x720"),
            *("--output-dir", str(folder), "--file-paths", "absolute"),
            *("--timeout-action", str(round(app.wait_seconds * 1000))),
            cwd=folder,
            env=environment,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=errors,
            limit=MESSAGE_BYTES,
        )
    try:
        server = PlaywrightMcp(process, log)
        await server.greet()
        yield server
    finally:
        with suppress(psutil.NoSuchProcess):
            top = psutil.Process(process.pid)
            for member in [top, *top.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        await process.communicate(b"")
