"""Offers an agent tools that run in the stage's own process, over MCP."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

VERSION = "2025-06-18"
MESSAGE_BYTES = 64 << 20
"""A tool's result can hold a whole file, or an image."""


@dataclass(frozen=True)
class Answer:
    text: str
    failed: bool = False
    images: tuple[Json, ...] = ()


def as_line(**message: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"


def relay_command(path: Path) -> tuple[str, ...]:
    """What an engine starts to reach the server at that path."""
    return (sys.executable, "-I", "-m", "agents.engines.mcp_relay", str(path))


@asynccontextmanager
async def serving(
    path: Path, tools: list[Json], call: Callable[[str, Json], Awaitable[Answer]]
) -> AsyncIterator[None]:
    """Calls are answered one by one, in the order in which they were made. None outlives the server."""
    conversations: list[asyncio.Task[None]] = []

    async def reply(method: str, params: Json) -> Json:
        match method:
            case "initialize":
                server = {"name": "hydra", "version": "1"}
                return {
                    "result": {
                        "protocolVersion": VERSION,
                        "capabilities": {"tools": {}},
                        "serverInfo": server,
                    }
                }
            case "ping":
                return {"result": {}}
            case "tools/list":
                return {"result": {"tools": tools}}
            case "tools/call":
                answer = await call(params["name"], params.get("arguments") or {})
                content = [{"type": "text", "text": answer.text}, *answer.images]
                return {"result": {"content": content, "isError": answer.failed}}
        return {"error": {"code": -32601, "message": "Method not found"}}

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            async for line in reader:
                message = json.loads(line)
                if "id" in message and "method" in message:
                    answer = await reply(message["method"], message.get("params") or {})
                    writer.write(as_line(id=message["id"], **answer))
                    await writer.drain()
        except ConnectionError:
            pass  # an agent is killed as soon as it has reported
        finally:
            writer.close()

    def begin(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        conversations.append(asyncio.create_task(converse(reader, writer)))

    async with await asyncio.start_unix_server(begin, path, limit=MESSAGE_BYTES):
        try:
            yield
        finally:
            for conversation in conversations:
                conversation.cancel()
            await asyncio.gather(*conversations, return_exceptions=True)
