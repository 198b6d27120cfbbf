"""Runs the tester, with the recorder as its only tools."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from pathlib import Path

from msgspec import Struct

from agents.engines.base import McpServer
from agents.engines.driver import load_engine
from agents.engines.mcp_server import relay_command, serving
from containers.browser import mcp, tools
from containers.browser.player import Evidence
from containers.browser.recorder import Recorder, Trial
from containers.browser.replayer import Replayer
from containers.context import StageContext
from containers.protocol import Result
from containers.stages.agent import run_agent
from gates.results import Status


class TesterReport(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    summary: str


async def run_tester(
    context: StageContext, trials: Sequence[Trial], replayer: Replayer, evidence: Evidence, scratch: Path
) -> Result:
    """Fills in `trials`. The result only says how the agent ended."""
    app, output, socket = replayer.app.config, scratch / "mcp", scratch / "mcp.sock"
    # The engine loads while Playwright MCP starts, and the replays' browser starts while the agent does.
    loading = asyncio.create_task(asyncio.to_thread(load_engine, context.job.agent.engine))
    async with mcp.playwright_mcp(replayer.chromium.program, app, context.environment, output) as playwright:
        offered = tools.describe(await playwright.tools())
        recorder = Recorder(trials, playwright, replayer, evidence, output, context.log)
        async with aclosing(recorder), serving(socket, offered, recorder.call):
            await loading
            replayer.chromium.warm_up()
            result = await asyncio.to_thread(
                run_agent,
                context,
                "tester",
                TesterReport,
                lambda _, report: Result(status=Status.PASS, summary=report.summary),
                values={"app": app, "trials": trials},
                mcp_servers=(McpServer(name="browser", command=relay_command(socket), tools=tools.NAMES),),
            )
    if recorder.fault:
        raise recorder.fault
    return result
