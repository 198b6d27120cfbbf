"""The default engine: Claude Code, through claude-agent-sdk."""

import asyncio
import json
import logging
import os
import sys
from collections import deque
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import psutil

from agents.engines import claude_sdk  # noqa: F401

# isort: split
from claude_agent_sdk import (
    AssistantMessage,
    ClaudeAgentOptions,
    Message,
    ResultMessage,
    SystemMessage,
    TextBlock,
    ToolUseBlock,
    query,
)
from claude_agent_sdk._internal.transport.subprocess_cli import SubprocessCLITransport

from agents.engines.base import (
    COMMAND_SECONDS,
    REPORT_TRIES,
    Arguments,
    Assignment,
    Ending,
    OwnTool,
    Unfinished,
)
from agents.engines.claude_hooks import matchers, permission
from agents.engines.mcp_server import MESSAGE_BYTES, Answer, relay_command, serving
from agents.hooks.session import Hooks

SETTINGS = {"attribution": {"commit": "", "pr": ""}, "includeGitInstructions": False}
SWITCHES = {
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_ERROR_REPORTING": "1",
    "DISABLE_TELEMETRY": "1",
    "ENABLE_TOOL_SEARCH": "false",
    # The default, two minutes, is less than many test suites need.
    "BASH_DEFAULT_TIMEOUT_MS": str(COMMAND_SECONDS * 1000),
    "MAX_STRUCTURED_OUTPUT_RETRIES": str(REPORT_TRIES),
}
SOCKET = "tools.sock"
POLL_SECONDS = 0.1
LAST_WORDS_SECONDS = 1
"""How long to go on reading after Claude Code has exited."""

# The SDK logs our own kill as a fatal error. Real failures are raised as well, and reported from there.
logging.getLogger("claude_agent_sdk").setLevel(logging.CRITICAL)


async def run(assignment: Assignment, hooks: Hooks) -> object:
    scratch = Path(mkdtemp(dir=hooks.shared.scratch))
    async with _serving(assignment.own_tools, scratch) if assignment.own_tools else nullcontext():
        return _report(await _Session(assignment, hooks, options_for(assignment, hooks, scratch)).result())


def options_for(assignment: Assignment, hooks: Hooks, scratch: Path) -> ClaudeAgentOptions:
    servers: dict[str, Any] = {
        server.name: {
            "command": sys.executable,
            "args": ["-I", "-m", "agents.engines.mcp_filter", ",".join(server.tools), *server.command],
            "env": server.environment,
        }
        for server in assignment.mcp_servers
    }
    if assignment.own_tools:
        program, *arguments = relay_command(scratch / SOCKET)
        servers["hydra"] = {"command": program, "args": arguments}
    system = scratch / "system.md"
    system.write_text(assignment.system, encoding="utf-8")
    return ClaudeAgentOptions(
        system_prompt={"type": "file", "path": str(system)},
        output_format={"type": "json_schema", "schema": assignment.report_schema},
        model=assignment.model,
        max_turns=assignment.turns,
        cwd=assignment.workspace,
        tools=list(assignment.tools),
        mcp_servers=servers,
        hooks=matchers(hooks),
        # No tool is approved in advance, so a call that the hooks have not allowed can change nothing.
        permission_mode="default",
        can_use_tool=partial(permission, hooks),
        # Otherwise the checkout's own hooks and MCP servers start, with no question asked.
        setting_sources=[],
        strict_mcp_config=True,
        # Otherwise `@path` in an issue or a diff attaches that file.
        verbatim_prompts=True,
        settings=json.dumps(SETTINGS),
        extra_args={"no-session-persistence": None},
        max_buffer_size=MESSAGE_BYTES,
        env={
            **SWITCHES,
            **assignment.environment,
            "ANTHROPIC_BASE_URL": assignment.model_url,
            "ANTHROPIC_API_KEY": assignment.model_token,
            "CLAUDE_CONFIG_DIR": str(scratch / "config"),
        },
    )


def _serving(own_tools: Sequence[OwnTool], scratch: Path) -> AbstractAsyncContextManager[None]:
    tools = {tool.name.removeprefix("mcp__hydra__"): tool for tool in own_tools}

    async def call(name: str, arguments: Arguments) -> Answer:
        try:
            return Answer(*await tools[name].run(arguments))
        except Exception as fault:  # such as arguments that do not fit; the agent can go on without it
            return Answer(str(fault), failed=True)

    offered = [
        {"name": name, "description": tool.description, "inputSchema": tool.schema}
        for name, tool in tools.items()
    ]
    return serving(scratch / SOCKET, offered, call)


class _Process(SubprocessCLITransport):
    """The SDK's own transport passes on our whole environment, and notices an exit only as a closed pipe."""

    def _build_command(self) -> list[str]:
        inherited = os.environ.keys() - self._options.env.keys()
        return ["/usr/bin/env", *(f"--unset={name}" for name in inherited), *super()._build_command()]

    @property
    def exit_code(self) -> int | None:
        return self._process.returncode if self._process else None

    async def kill(self) -> None:
        if self._process is None or self.exit_code is not None:
            return
        with suppress(psutil.NoSuchProcess):
            agent = psutil.Process(self._process.pid)
            for process in [agent, *agent.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        # `wait()` would also wait for whoever still holds the pipes.
        while self._process is not None and self.exit_code is None:
            await asyncio.sleep(0.005)

    async def close(self) -> None:
        process = self._process
        await super().close()
        if process is not None:
            await process.aclose()  # our ends of the pipes, which a surviving child keeps from closing


class _Session:
    def __init__(self, assignment: Assignment, hooks: Hooks, options: ClaudeAgentOptions) -> None:
        self._journal = hooks.journal
        self._assignment = assignment
        self._stderr: deque[str] = deque(maxlen=20)
        options.stderr = self._stderr.append
        self._options = options
        # The SDK adds this for `can_use_tool` only to a transport of its own making.
        self._process = _Process(assignment.task, replace(options, permission_prompt_tool_name="stdio"))
        self._result: ResultMessage | None = None

    async def result(self) -> ResultMessage:
        listener = asyncio.create_task(self._listen())
        try:
            return await self._watch(listener)
        finally:
            await self._process.kill()
            listener.cancel()
            await asyncio.gather(listener, return_exceptions=True)

    async def _watch(self, listener: asyncio.Task[None]) -> ResultMessage:
        while not listener.done() and self._result is None and self._process.exit_code is None:
            await asyncio.wait([listener], timeout=POLL_SECONDS)
        if self._result is None:
            await asyncio.wait([listener], timeout=LAST_WORDS_SECONDS)
        if self._result is None:
            failure = listener.exception() if listener.done() else None
            cause = str(failure or f"Claude Code exited with code {self._process.exit_code}")
            raise Unfinished(Ending.CRASHED, "\n".join([cause, *self._stderr]))
        return self._result

    async def _listen(self) -> None:
        messages = query(prompt=self._assignment.task, options=self._options, transport=self._process)
        async for message in messages:
            self._journal.heard()
            if isinstance(message, ResultMessage):
                self._result = message
                await self._process.kill()
            self._log(message)

    def _log(self, message: Message) -> None:
        if isinstance(message, SystemMessage) and message.subtype == "api_retry":
            self._journal.note(f"Retrying the model request (status {message.data.get('error_status')})")
        elif isinstance(message, AssistantMessage):
            if not message.error:
                self._journal.model = message.model
            for block in message.content:
                if isinstance(block, TextBlock):
                    self._journal.note(block.text)
                elif isinstance(block, ToolUseBlock):
                    self._journal.call(block.name, block.input)


def _report(result: ResultMessage) -> object:
    evidence = "\n".join(filter(None, [result.result, *(result.errors or [])]))
    if result.subtype == "error_max_turns":
        raise Unfinished(Ending.OUT_OF_TURNS, evidence)
    if result.subtype == "error_max_structured_output_retries":
        raise Unfinished(Ending.NO_REPORT, evidence)
    if result.subtype != "success":
        raise Unfinished(Ending.CRASHED, evidence or result.subtype)
    if result.is_error:
        raise Unfinished(Ending.MODEL_FAILED, evidence)
    if result.structured_output is None:
        raise Unfinished(Ending.NO_REPORT, evidence)
    return result.structured_output
