"""The child process that holds every MCP connection. Its library would stall the app's loop."""

import asyncio
import os
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import httpx2
import msgspec
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError

from octitui.config.sections.tools import McpServer
from octitui.display import one_line, without_colours
from octitui.processes.serve import serve

START_SECONDS = 60  # npx and uvx download a server the first time
MAX_PAGES = 100
_links: dict[int, "_Link"] = {}


class _Link:
    """One connection. A task of its own holds it, since the library must leave where it entered."""

    def __init__(self, server: McpServer) -> None:
        self.server, self.ending = server, asyncio.Event()
        self.client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._incoming: Any = None
        self._refusal = 0
        self.task = asyncio.create_task(self._hold())

    @property
    def is_dead(self) -> bool:
        stream = self._incoming
        is_pipe = isinstance(stream, MemoryObjectReceiveStream)
        return self.task.done() or (is_pipe and not stream.statistics().open_send_streams)

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.status_code in (401, 403):
            self._refusal = response.status_code

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        server = self.server
        async with AsyncExitStack() as stack:
            if server.command:
                parameters = StdioServerParameters(
                    command=server.command, args=list(server.args), env=server.env, cwd=server.cwd
                )
                opening = stdio_client(parameters, self._log)  # type: ignore[arg-type]
            elif server.type.lower() == "sse":
                opening = sse_client(server.url, server.headers)
            else:
                http = httpx2.AsyncClient(
                    headers=server.headers,
                    timeout=httpx2.Timeout(30, read=None),
                    event_hooks={"response": [self._note_status]},
                )
                await stack.enter_async_context(http)
                opening = streamable_http_client(server.url, http_client=http)
            streams = await stack.enter_async_context(opening)
            self._incoming = streams[0]
            yield streams

    async def _hold(self) -> None:
        try:
            async with (
                asyncio.timeout(START_SECONDS) as starting,
                Client(self._transport(), validate_tool_results=False, cache=None) as client,
            ):
                starting.reschedule(None)
                self.client.set_result(client)
                await self.ending.wait()
        except Exception as error:
            if not self.client.done():
                self.client.set_exception(RuntimeError(self.explain(error, START_SECONDS)))

    def explain(self, error: BaseException, seconds: float) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._refusal:
            return f'it answered {self._refusal}. Check the key in its "headers"'
        if isinstance(error, TimeoutError):
            return f"it did not answer in {seconds:g} s"
        if isinstance(error, OSError) and self.server.command:
            return f"{error.filename or self.server.command} cannot be used: {error.strerror}"
        if isinstance(error, ConnectionClosedError) and self.server.command:
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 400))
            said = self._log.read().decode(errors="replace")
            return f"its process ended: {one_line(without_colours(said), 400)}".rstrip(": ")
        # The address may hold a key.
        text = str(error.__cause__ or error) or type(error).__name__
        return text.replace(self.server.url, "its address") if self.server.url else text

    async def close(self) -> None:
        self.ending.set()
        if not self.client.done():
            self.client.set_exception(RuntimeError("it was closed while it started"))
            self.task.cancel()
        await asyncio.wait([self.task])
        self._log.close()


@asynccontextmanager
async def _connected(key: int, server: dict[str, Any]) -> AsyncIterator[Client]:
    """A server that has died since its last use is started again."""
    old = _links.get(key)
    link = old if old and not old.is_dead else _Link(msgspec.convert(server, McpServer))
    _links[key] = link
    if old and old is not link:
        await old.close()
    client = await asyncio.shield(link.client)
    try:
        async with asyncio.timeout(link.server.timeout):
            yield client
    except Exception as error:
        problem = link.explain(error, link.server.timeout)
        if isinstance(error, TimeoutError | ConnectionClosedError):
            await link.close()
        raise RuntimeError(problem) from error


async def list_tools(key: int, server: dict[str, Any]) -> AsyncGenerator[Any, None]:
    tools, cursor = [], None
    async with _connected(key, server) as client:
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                break
    yield [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]


async def call_tool(
    key: int, server: dict[str, Any], name: str, arguments: dict[str, Any]
) -> AsyncGenerator[Any, None]:
    async with _connected(key, server) as client:
        result = await client.call_tool(name, arguments)
    yield result.model_dump(mode="json", by_alias=True, exclude_none=True)


async def disconnect(key: int) -> AsyncGenerator[None, None]:
    if link := _links.pop(key, None):
        await asyncio.shield(link.close())
    yield None


if __name__ == "__main__":
    serve(list_tools, call_tool, disconnect)
