"""The ways in which a skill that is a program is called: as a script, over HTTP, or over MCP."""

import asyncio
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec

from octitui.agent.scorers import find_json
from octitui.agent.tool import Arguments, ToolContext, ToolError
from octitui.config.files import read_text
from octitui.config.secrets import MASK_PREFIX
from octitui.config.sections.tools import McpServer
from octitui.config.store import Config
from octitui.display import as_json, duration, one_line, without_colours
from octitui.errors import FileError
from octitui.journal.events import CommandStarted
from octitui.processes.commands import KEPT_BYTES, Command
from octitui.skills.skill import Skill
from octitui.tools.service_calls import Service

if TYPE_CHECKING:
    from octitui.tools.mcp.connection import RemoteTool
    from octitui.tools.mcp.servers import McpServers

INHERITED = ("PATH", "HOME", "TMPDIR", "TEMP", "TMP", "LANG", "TZ", "TERM")
MAX_VARIABLE_BYTES = 100_000  # a longer input comes on stdin only
_INTERPRETERS = {"invoke.js": "node", "invoke.py": "python3", "invoke.sh": "bash"}
_CHOOSE_TOOL = """\
Choose the one tool that serves the request, and fill in its arguments. Reply with JSON only, as \
{"tool": "<name>", "arguments": {...}}."""


class _Choice(msgspec.Struct):
    tool: str
    arguments: Arguments = {}


class Adapter(NamedTuple):
    kind: Literal["mcp", "http", "subprocess", "instructions"]
    command: tuple[str, ...] = ()
    variables: dict[str, str] = {}
    url: str = ""

    def __str__(self) -> str:
        return f"POST {self.url}" if self.url else shlex.join(self.command)


def adapter_of(skill: Skill) -> Adapter:
    """It reads the disk. Raises FileError if the skill lacks what its adapter needs."""
    folder, declared = skill.folder, skill.adapter
    is_url = skill.endpoint.lower().startswith(("http://", "https://"))
    script = next((name for name in _INTERPRETERS if (folder / "scripts" / name).is_file()), "")
    if declared == "mcp" and skill.endpoint:
        try:
            words = shlex.split(skill.endpoint)
        except ValueError as error:
            raise FileError(skill.file, 1, "The endpoint has an open quote. Close it.") from error
        return Adapter("mcp", url=skill.endpoint) if is_url else _server(skill, words, {})
    if declared in ("", "mcp") and (file := folder / "mcp.json").is_file():
        entry = _read_server(file)
        return _server(skill, [entry.command, *entry.args], entry.env)
    if declared in ("", "http") and is_url:
        return Adapter("http", url=skill.endpoint)
    if declared in ("", "subprocess") and script:
        return Adapter(
            "subprocess", _with_python(skill, _INTERPRETERS[script], f"scripts/{script}")
        )
    if declared in ("", "instructions"):
        return Adapter("instructions")
    needed = {"mcp": "mcp.json, or a command as its endpoint", "http": "a URL as its endpoint"}
    fix = needed.get(declared, "scripts/invoke.py, .js or .sh")
    raise FileError(skill.file, 1, f"The adapter is {declared}, so the skill needs {fix}.")


def _read_server(file: Path) -> McpServer:
    try:
        found = msgspec.json.decode(read_text(file), type=dict)
        [own, *_] = dict(found.get("mcpServers") or {"": found}).values()
        if (entry := msgspec.convert(own, McpServer)).command:
            return entry
        problem = "It names no command"
    except (ValueError, TypeError, RecursionError) as error:
        problem = str(error)
    raise FileError(file, 1, f'{problem}. Write it as {{"command": "…", "args": [], "env": {{}}}}.')


def _server(skill: Skill, words: list[str], variables: dict[str, str]) -> Adapter:
    words = [word.replace("{baseDir}", str(skill.folder)) for word in words]
    return Adapter("mcp", _with_python(skill, *words), variables)


def _with_python(skill: Skill, program: str, *arguments: str) -> tuple[str, ...]:
    """-B writes no cache, which would count as a change to the skill."""
    if program not in ("python", "python3"):
        return program, *arguments
    is_ours = skill.is_bundled or not shutil.which(program)
    return sys.executable if is_ours else program, "-B", *arguments


def keys_of(skill: Skill, config: Config) -> dict[str, str]:
    """Those that it declares and that are set."""
    names = (key.name for key in skill.needs.keys)
    return {name: value for name in names if (value := config.secrets.get(name, name.upper()))}


class _Script(Command):
    def __init__(self) -> None:
        super().__init__()
        self.errors = b""

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if fd == 2 and isinstance(data, bytes):
            self.errors = (self.errors + data)[-KEPT_BYTES // 64 :]
        else:
            super().pipe_data_received(fd, data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            super().pipe_connection_lost(fd, exc)


class Caller:
    """One call. A failure is a ToolError, and no key's value is in what comes back."""

    def __init__(self, ctx: ToolContext, mcp: "McpServers", skill: Skill, adapter: Adapter) -> None:
        self._ctx, self._mcp, self._skill, self._adapter = ctx, mcp, skill, adapter
        self._keys = keys_of(skill, ctx.config)
        self._seconds = ctx.config.settings.execution.timeout_ms / 1000
        inherited = ctx.config.secrets.for_commands(())
        self._environment = {n: inherited[n] for n in INHERITED if n in inherited} | self._keys

    async def call(self, query: str) -> str:
        ways = {"subprocess": self._run_script, "http": self._post, "mcp": self._call_server}
        try:
            return self._hide(_shown(await ways[self._adapter.kind](query)))
        except ToolError as error:
            fix = f"\nRun: chmod +x {shlex.quote(str(self._skill.folder))}/scripts/*"
            is_locked = "Permission denied" in str(error) and "scripts/" in str(error)
            raise ToolError(self._hide(str(error)) + fix * is_locked) from None

    def _hide(self, text: str) -> str:
        for name, value in self._keys.items():
            text = text.replace(value, f"{MASK_PREFIX}{name}]") if len(value) >= 4 else text
        return text

    async def _run_script(self, query: str) -> str:
        given, run, step = msgspec.json.encode({"query": query}), _Script(), self._ctx.step
        variable = {"OCTOPUS_INPUT": given.decode()} if len(given) < MAX_VARIABLE_BYTES else {}

        def note_start(pid: int) -> None:
            self._ctx.agent.session.record(CommandStarted(step.number, pid, agent=step.node.id))

        with tempfile.TemporaryFile() as stdin:
            stdin.write(given)
            stdin.seek(0)
            code = await run.run(
                *(self._adapter.command, self._skill.folder, self._environment | variable),
                *(self._seconds, note_start),
                stdin=stdin,
                stderr=subprocess.PIPE,
            )
        if code == 0:
            return without_colours(run.output())
        said = without_colours(run.errors.decode(errors="replace") or run.output()).strip()[-2000:]
        ending = self._too_slow if code is None else f"{self._skill.name} exited with code {code}."
        raise ToolError(f"{ending}\n{said}".strip())

    @property
    def _too_slow(self) -> str:
        limit = f"{duration(self._seconds)} (execution.timeoutMs)"
        return f"{self._skill.name} timed out after {limit}, and was ended."

    async def _post(self, query: str) -> str:
        self._ctx.exposures["outside"] = self._skill.name
        key = self._keys.get(self._skill.bearer)
        service = Service(self._ctx.agent.gate.models.http, self._skill.name, self._keys.values())
        reply = await service.request(
            "POST",
            self._adapter.url,
            json={"query": query},
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=self._seconds,
        )
        return reply.text

    async def _call_server(self, query: str) -> str:
        self._ctx.exposures["outside"] = self._skill.name
        (program, *arguments), key = (
            self._adapter.command or ("",),
            self._keys.get(self._skill.bearer),
        )
        environment = {**self._environment}
        for name, value in self._adapter.variables.items():
            for (
                declared,
                secret,
            ) in self._keys.items():  # it can name only the keys that it declares
                value = value.replace(f"${{{declared}}}", secret)
            environment[name] = value
        entry = McpServer(
            *(program, tuple(arguments), environment, str(self._skill.folder), self._adapter.url),
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=self._seconds,
        )
        async with self._mcp.connect(self._skill.name, entry) as server:
            result = await server.call(*await self._choose(await server.list_tools(), query))
        if result.failed:
            raise ToolError(f"{self._skill.name} failed: {result.output}")
        return result.output

    async def _choose(self, tools: "list[RemoteTool]", query: str) -> tuple[str, Arguments]:
        own = [each for each in tools if each.name.replace("_", "-").lower() == self._skill.name]
        if own and set(own[0].parameters.get("required", ())) <= {"query"}:
            fields = own[0].parameters["properties"]
            if "query" in fields or not fields:
                return own[0].name, {"query": query}
        listing = [(each.name, each.description, each.parameters) for each in own or tools]
        body, agent = await asyncio.to_thread(self._skill.instructions, query), self._ctx.agent
        text = f"{body}\n\nTools: {msgspec.json.encode(listing).decode()}\n\nRequest: {query}"
        said = await agent.gate.aside(agent, await agent.prepare_model(), _CHOOSE_TOOL, text)
        with suppress(ValueError):
            choice = msgspec.convert(find_json(said), _Choice)
            if any(choice.tool == name for name, _, _ in listing):
                return choice.tool, choice.arguments
        raise ToolError(
            f"The model chose none of the tools of {self._skill.name}: {one_line(said)}"
        )


def _shown(output: str) -> str:
    with suppress(ValueError, RecursionError):
        found = msgspec.json.decode(output.removeprefix("\ufeff"), type=dict)
        for name in ("result", "text", "output", "translation"):
            if (value := found.get(name)) is not None:
                return value if isinstance(value, str) else as_json(value)
    return output.strip()
