import asyncio

from agents.engines.mcp_server import as_line, serving


def test_a_call_that_is_still_running_ends_with_the_server(tmp_path):
    async def scenario():
        began, calls = asyncio.Event(), []

        async def call(name, arguments):
            calls.append(asyncio.current_task())
            began.set()
            await asyncio.Event().wait()

        async with serving(tmp_path / "socket", [], call):
            reader, writer = await asyncio.open_unix_connection(tmp_path / "socket")
            writer.write(as_line(id=1, method="tools/call", params={"name": "explore"}))
            await began.wait()
        assert calls[0].cancelled() and await reader.read() == b""
        writer.close()

    asyncio.run(scenario())
