"""The parent's end of a worker: a child process that streams answers as JSON lines."""

import asyncio
import itertools
import sys
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Any

import msgspec

from octitui.processes.commands import end_tree

MAX_LINE_BYTES = 256 * 2**20
# Read at import time by the libraries that workers load. Each stops a request nobody asked for.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}


class WorkerError(Exception):
    """The call raised an error in the worker."""


class WorkerDiedError(WorkerError):
    pass


class Answer(msgspec.Struct, omit_defaults=True):
    call: int
    item: Any = None
    error: str | None = None
    done: bool = False


class Worker:
    """Starts when first needed, and again after a crash. It ends when its stdin closes."""

    def __init__(self, module: str, environment: Callable[[], Mapping[str, str]]) -> None:
        self._module, self._environment = module, environment
        self._process: asyncio.subprocess.Process | None = None
        self._reader: asyncio.Task[None] | None = None
        self._calls: dict[int, asyncio.Queue[Answer | None]] = {}
        self._numbers = itertools.count()
        self._starting = asyncio.Lock()

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    async def start(self) -> asyncio.subprocess.Process:
        async with self._starting:
            if not self._process:
                self._process = await asyncio.create_subprocess_exec(
                    # -P keeps the workspace off the import path: its files are not trusted.
                    *(sys.executable, "-P", "-m", "octitui.processes.launch", self._module),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=asyncio.subprocess.PIPE,
                    stderr=asyncio.subprocess.DEVNULL,
                    env={**self._environment(), **_OFFLINE, "PYTHONDONTWRITEBYTECODE": ""},
                    limit=MAX_LINE_BYTES,
                    start_new_session=True,
                )
                self._reader = asyncio.create_task(self._read(self._process))
            return self._process

    async def _read(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        try:
            while (line := await process.stdout.readline()).endswith(b"\n"):
                answer = msgspec.json.decode(line, type=Answer)
                if queue := self._calls.get(answer.call):
                    queue.put_nowait(answer)
        finally:
            self._process = None
            for queue in self._calls.values():
                queue.put_nowait(None)
        await process.wait()

    async def call(self, method: str, **arguments: Any) -> AsyncGenerator[Any, None]:
        """Yield what the worker's `method` yields. Closing this cancels it there."""
        stdin = (await self.start()).stdin
        assert stdin
        number = next(self._numbers)
        queue = self._calls[number] = asyncio.Queue()
        stdin.write(msgspec.json.encode([number, method, arguments]) + b"\n")
        try:
            while answer := await queue.get():
                if answer.error is not None:
                    raise WorkerError(answer.error)
                if answer.done:
                    return
                yield answer.item
            raise WorkerDiedError("its process ended unexpectedly")
        finally:
            del self._calls[number]
            if not stdin.is_closing():
                stdin.write(msgspec.json.encode([number, None, {}]) + b"\n")

    async def ask(self, method: str, /, **arguments: Any) -> Any:
        """The last thing that the worker's `method` yields."""
        return [item async for item in self.call(method, **arguments)][-1]

    async def close(self) -> None:
        async with self._starting:
            if self._process:
                await asyncio.to_thread(end_tree, self._process.pid)
            if self._reader:
                await self._reader
