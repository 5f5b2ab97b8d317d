"""One running sandbox."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple

from octitui.sandbox import guest
from octitui.sandbox.links import Link, SandboxError

GRACE_SECONDS = 30  # beyond a run's own limit, after which the whole sandbox is ended
InThread = Callable[..., Awaitable[Any]]


class Run(NamedTuple):
    exit_code: int | None  # None: it was stopped at the time limit
    stdout: str
    stderr: str


class Sandbox:
    """Its folders are /work, which is the current one, /skills, /tmp and /output."""

    def __init__(self, link: Link, in_thread: InThread) -> None:
        self.link, self._in_thread = link, in_thread
        self.is_open = True
        self._turn = asyncio.Lock()

    async def write(self, files: Mapping[str, bytes]) -> None:
        await self._ask("write", *(each for pair in files.items() for each in pair))

    async def read(self, path: str) -> bytes:
        return b"".join(await self._ask("read", path))

    async def new_files(self, folder: str = "output") -> dict[str, bytes]:
        """Those that are new or changed since the last call, by their path."""
        fields = await self._ask("new_files", folder)
        names = (name.decode(errors="replace") for name in fields[: 2 * guest.MAX_FILES : 2])
        return dict(zip(names, fields[1::2], strict=False))

    async def run(
        self,
        command: Sequence[str],
        seconds: float,
        stdin: str = "",
        variables: Mapping[str, str] | None = None,
    ) -> Run:
        pairs = "\0".join(f"{name}={value}" for name, value in (variables or {}).items())
        fields = await self._ask("run", str(seconds), pairs, stdin, *command, seconds=seconds)
        code, stdout, stderr = (field.decode(errors="replace") for field in fields)
        return Run(None if code == "timeout" else int(code), stdout, stderr)

    async def _ask(self, *fields: str | bytes, seconds: float = 0) -> list[bytes]:
        request = [each.encode() if isinstance(each, str) else each for each in fields]
        async with self._turn:
            try:
                async with asyncio.timeout(seconds + GRACE_SECONDS):
                    problem, *reply = await self._in_thread(self._exchange, request)
            except BaseException as error:
                await self.close()  # its answer may still come, and be taken for the next one's
                if isinstance(error, OSError | EOFError | ValueError):
                    raise SandboxError(
                        "The sandbox ended, with its files. It may have run out of memory."
                    ) from error
                raise
        if problem:
            raise SandboxError(f"{problem.decode(errors='replace')}.")
        return list(reply)

    def _exchange(self, request: list[bytes]) -> list[bytes]:
        held, allowed = bytearray(), guest.MAX_BYTES + 2**21

        def read(size: int) -> bytes:
            nonlocal allowed
            if (allowed := allowed - size - 1000) < 0:
                raise EOFError
            while len(held) < size:
                if not (data := self.link.receive()):
                    raise EOFError
                held.extend(data)
            taken = bytes(held[:size])
            del held[:size]
            return taken

        self.link.send(guest.pack(request))
        return guest.unpack(read)

    async def close(self) -> None:
        if self.is_open:
            self.is_open = False
            await asyncio.shield(self._in_thread(self.link.close))
