"""One MCP server, which starts when it is first asked something, and again after it has died."""

import asyncio
import itertools
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from octitui.agent.tool import Arguments, ToolError, ToolResult
from octitui.config.secrets import MASK_PREFIX
from octitui.config.sections.tools import McpServer
from octitui.config.store import Config
from octitui.config.written_keys import keys_in
from octitui.display import as_json
from octitui.errors import OctituiError
from octitui.journal.events import File
from octitui.journal.files import path_of, save_file
from octitui.processes.commands import children_of, end_tree
from octitui.processes.worker import Worker, WorkerDiedError, WorkerError

_keys = itertools.count()


class McpError(ToolError, OctituiError):
    pass


class RemoteTool(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]
    is_read_only: bool
    is_open_world: bool


class Connection:
    def __init__(self, worker: Worker, outputs: Path, name: str, server: McpServer) -> None:
        self.name, self.server = name, server
        self._worker, self._outputs, self._key = worker, outputs, next(_keys)
        self._was_used = False
        self._started: dict[int, float] | None = None  # the worker's children, with this one up

    async def __aenter__(self) -> "Connection":
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def list_tools(self) -> list[RemoteTool]:
        return [
            RemoteTool(
                each["name"],
                each.get("description", ""),
                {"type": "object", "properties": {}} | each["inputSchema"],
                each.get("annotations", {}).get("readOnlyHint", False),
                each.get("annotations", {}).get("openWorldHint", True),
            )
            for each in await self._ask("list_tools")
        ]

    async def call(self, tool: str, arguments: Arguments) -> ToolResult:
        """The result's parts, joined. Images and other bytes are saved, and their paths given."""
        result = await self._ask("call_tool", name=tool, arguments=arguments)
        files: list[File] = []
        output = await asyncio.to_thread(self._as_text, result, files)
        return ToolResult(self._hide(output), result.get("isError", False), files=tuple(files))

    async def close(self) -> None:
        if self._was_used and self._worker.pid:
            with suppress(WorkerError):
                await self._worker.ask("disconnect", key=self._key)
        self._was_used = False

    async def _ask(self, method: str, /, **arguments: Any) -> Any:
        self._was_used = True
        try:
            answer = await self._worker.ask(method, key=self._key, server=self.server, **arguments)
        except WorkerError as error:
            started, self._started = self._started or {}, None
            if isinstance(error, WorkerDiedError):  # a busy server does not see its input close
                for orphan in started.items():
                    await asyncio.to_thread(end_tree, *orphan)
            problem = self._hide(str(error)).rstrip(".")
            raise McpError(f'The MCP server "{self.name}" failed: {problem}.') from None
        if self._started is None and (pid := self._worker.pid):
            self._started = await asyncio.to_thread(children_of, pid)
        return answer

    def _hide(self, text: str) -> str:
        """A skill's or a protocol's entry may hold a key that is not among the known secrets."""
        for key, name in keys_in(self.server).items():
            if len(key) >= 8:
                text = text.replace(key, f"{MASK_PREFIX}{name}]")
        return text

    def _as_text(self, result: dict[str, Any], files: list[File]) -> str:
        parts = [
            self._part(each.get("resource", each), files) for each in result.get("content", ())
        ]
        if not parts and "structuredContent" in result:
            return as_json(result["structuredContent"])
        return "\n".join(parts)

    def _part(self, part: dict[str, Any], files: list[File]) -> str:
        import mimetypes

        if "text" in part:
            return str(part["text"])
        if not (encoded := part.get("data") or part.get("blob")):
            return f"{part.get('name', '')} {part.get('uri', '')}".strip()
        media = part.get("mimeType", "")
        name = f"{self.name}{mimetypes.guess_extension(media) or ''}"
        files.append(save_file(self._outputs, name, msgspec.convert(encoded, bytes), media))
        return f"[A file, saved to {path_of(self._outputs, files[-1])}]"


class Client:
    """The process that holds connections. It starts with the first of them."""

    def __init__(self, config: Config) -> None:
        self._paths = config.paths
        self._worker = Worker("octitui.tools.mcp.worker", lambda: config.secrets.for_commands(()))
        self.close = self._worker.close

    def connect(self, name: str, server: McpServer) -> Connection:
        """The caller closes it. Nothing starts until it is used."""
        server = replace(server, cwd=server.cwd or str(self._paths.workspace))
        return Connection(self._worker, self._paths.outputs, name, server)
