"""The MCP servers that the user has configured. Each is a tool family named `mcp:<server>`."""

import asyncio
import re
import zlib
from contextlib import suppress

from octitui.agent.parts import Parts
from octitui.agent.session import Session
from octitui.agent.tool import (
    Arguments,
    DeclaredTool,
    Effect,
    Tool,
    ToolContext,
    ToolError,
    ToolResult,
)
from octitui.agent.toolbox import MCP, Family
from octitui.errors import FileError, OctituiError, SetupError
from octitui.tools.mcp.connection import Client, Connection, McpError, RemoteTool
from octitui.tools.mcp.entries import read_entries, resolved

TURN_WAITS_SECONDS = 10  # a slower server joins once it is up
MAX_NAME, MAX_DESCRIPTION = 64, 2000  # providers refuse longer names


class _ServersTool(DeclaredTool, frozen=True):
    def parse(self, arguments: Arguments) -> Arguments:
        try:
            return super().parse(arguments)
        except ToolError:
            raise
        except Exception:  # a schema that is broken, or of an older draft. The server checks too.
            return {"arguments": arguments}


class _Configured:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.listing: asyncio.Task[None] | None = None
        self.tools: list[Tool] = []
        self.problem = self.reported = ""
        self.was_awaited = False  # only one turn waits for it


class McpServers:
    def __init__(self, parts: Parts) -> None:
        self._config, self._toolbox, self._client = (
            parts.config,
            parts.toolbox,
            Client(parts.config),
        )
        self.connect = self._client.connect
        self._servers: dict[str, _Configured] = {}
        self._reading = asyncio.Lock()
        self.problems: list[FileError] = []
        self._reported: list[str] = []
        read_entries(parts.config)  # so that the keys in them are masked from the first message on
        parts.toolbox.preparations.append(self._prepare)
        parts.closing.push_async_callback(self._close)

    async def names(self) -> list[str]:
        await self._read()
        return list(self._servers)

    async def tools(self, name: str) -> list[Tool]:
        """Those of a configured server, named `<server>__<tool>`. It is started if need be."""
        await self._read()
        if not (server := self._servers.get(name.lower())):
            raise McpError(f'No MCP server is named "{name}". Add it to mcpServers in config.yaml.')
        await asyncio.shield(self._start(server, again=bool(server.problem)))
        if server.problem:
            raise McpError(server.problem)
        return server.tools

    async def check(self, restart: bool = False) -> None:
        """Ask every server for its tools anew, so that the toolbox says how each stands."""
        await self._read()
        if restart:
            await asyncio.gather(*(each.connection.close() for each in self._servers.values()))
        if listings := [self._start(each, again=True) for each in self._servers.values()]:
            await asyncio.wait(listings)

    async def start(self) -> None:
        """Those that have yet to start. This waits for none."""
        await self._read()
        for server in self._servers.values():
            self._start(server)

    async def _prepare(self, session: Session) -> None:
        await self.start()
        known, self._reported = self._reported, list(map(str, self.problems))
        for problem in self._reported:
            if problem not in known:
                session.notice(problem, "warning")
        new = [each for each in self._servers.values() if not each.was_awaited]
        if starting := [task for task in map(self._start, new) if not task.done()]:
            session.show_progress("Starting MCP servers")
            await asyncio.wait(starting, timeout=TURN_WAITS_SECONDS)
            session.show_progress("")
        for server in self._servers.values():
            if server.problem and server.problem != server.reported:
                session.notice(f"{server.problem} /mcp tries again.", "warning")
            server.reported, server.was_awaited = server.problem, True

    async def _read(self) -> None:
        """Take in the entries as they are now. A server whose entry has changed is closed."""
        async with self._reading:
            entries, self.problems = await asyncio.to_thread(read_entries, self._config)
            old, self._servers = self._servers, {}
            for name, entry in entries.items():
                with suppress(SetupError):  # listing its tools reports that
                    entry = resolved(entry, self._config)
                connection = self.connect(name, entry)
                is_same = name in old and old[name].connection.server == connection.server
                self._servers[name] = old.pop(name) if is_same else _Configured(connection)
            for name, server in old.items():
                self._toolbox.remove(f"{MCP}:{name}")
                await self._end(server)

    def _start(self, server: _Configured, again: bool = False) -> asyncio.Task[None]:
        if not server.listing or (again and server.listing.done()):
            server.listing = asyncio.create_task(self._list(server))
        return server.listing

    async def _list(self, server: _Configured) -> None:
        connection = server.connection
        family = f"{MCP}:{connection.name}"
        if not server.tools:
            self._toolbox.add(Family(family, (), lambda: "It is still starting."))
        try:
            resolved(connection.server, self._config)
            remote = await connection.list_tools()
            server.tools, server.problem = [_as_tool(family, connection, t) for t in remote], ""
        except OctituiError as error:
            lead = (
                ""
                if isinstance(error, McpError)
                else f'The MCP server "{connection.name}" is off. '
            )
            server.tools, server.problem = [], f"{lead}{error}"
        self._toolbox.add(Family(family, server.tools, lambda: server.problem))

    async def _end(self, server: _Configured) -> None:
        if server.listing:
            server.listing.cancel()
        await server.connection.close()

    async def _close(self) -> None:
        await asyncio.gather(*map(self._end, self._servers.values()))
        await self._client.close()


def tool_name(server: str, tool: str) -> str:
    """In the letters and the length that every provider accepts, and still unique."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", whole := f"{server}__{tool}")
    if len(name) > MAX_NAME or not name.endswith(f"__{tool}"):
        return f"{name[: MAX_NAME - 9]}_{zlib.crc32(whole.encode()):08x}"
    return name


def _as_tool(family: str, connection: Connection, remote: RemoteTool) -> Tool:
    async def call(ctx: ToolContext, arguments: Arguments) -> ToolResult:
        try:
            return await connection.call(remote.name, arguments)
        except McpError as error:
            doubt = " The call may have had its effect. Check before you repeat it."
            raise McpError(f"{error}{doubt * (not remote.is_read_only)}") from error

    effect: Effect = "read" if remote.is_read_only else "send" if remote.is_open_world else "run"
    return _ServersTool(
        call,
        family,
        effect,
        exposes="outside" if remote.is_open_world else None,
        declared_name=tool_name(connection.name, remote.name),
        description=remote.description.strip()[:MAX_DESCRIPTION],
        parameters={key: value for key, value in remote.parameters.items() if key != "$schema"},
    )
