"""Runs a command in a process group of its own, so that all of it can be ended."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

KEPT_BYTES = 4 * 2**20  # of the start, and again of the end


def shell_arguments(command: str) -> list[str]:
    return [shutil.which("bash") or "sh", "-c", command]


class Command(asyncio.SubprocessProtocol):
    """One run. `output` can be read at any time, also after a time-out or a cancel."""

    def __init__(self) -> None:
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        self._exited, self._drained = asyncio.Event(), asyncio.Event()
        self.left_processes = False

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        (self._head if len(self._head) < KEPT_BYTES else self._tail).extend(data)
        if (excess := len(self._tail) - KEPT_BYTES) > 0:
            del self._tail[:excess]
            self._dropped += excess

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._drained.set()

    def process_exited(self) -> None:
        self._exited.set()

    def output(self) -> str:
        return self.output_since(0)[0]

    def output_since(self, start: int) -> tuple[str, int]:
        """What came after that many bytes, and how many have come by now."""
        tail_start = len(self._head) + self._dropped
        lost = min(self._dropped, tail_start - start)
        gap = f"\n[{lost:,} bytes were not kept]\n".encode() if lost > 0 else b""
        kept = self._head[start:] + gap + self._tail[max(0, start - tail_start) :]
        return kept.decode(errors="replace"), tail_start + len(self._tail)

    async def run(
        self,
        arguments: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        timeout: float | None,
        on_start: Callable[[int], None] = lambda pid: None,
        stdin: int | IO[bytes] = subprocess.DEVNULL,
        stderr: int | IO[bytes] = subprocess.STDOUT,
    ) -> int | None:
        """The exit code, or None after a time-out. Nothing of the command outlives this call."""
        start = asyncio.get_running_loop().subprocess_exec(
            lambda: self,
            *arguments,
            stdin=stdin,
            stderr=stderr,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )
        # Cancelled while it starts, asyncio would end the leader and leave the rest of its group.
        starting = asyncio.create_task(start)
        try:
            transport, _ = await asyncio.shield(starting)
            on_start(transport.get_pid())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._exited.wait(), timeout)
            return transport.get_returncode()
        finally:
            transport, _ = await starting
            pid = transport.get_pid()
            if self._exited.is_set():
                self.left_processes = _end_group(pid)
            else:
                await asyncio.to_thread(end_tree, pid)
            with suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._exited.wait()
                    await self._drained.wait()
            transport.close()


def _end_group(pid: int) -> bool:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
            return True
    return False


def end_tree(pid: int, started_at: float | None = None) -> None:
    """End a command, with the children that left its group.

    Numbers are reused, so given `started_at` this spares a process that began at another time.
    """
    import psutil

    members = []
    with suppress(psutil.Error):
        leader = psutil.Process(pid)
        if started_at is not None and abs(leader.create_time() - started_at) > 2:
            return
        members = [leader, *leader.children(recursive=True)]
    if members or started_at is None:
        _end_group(pid)
    for member in members:
        with suppress(psutil.Error):
            member.kill()


def children_of(pid: int) -> dict[int, float]:
    """Each with the time that it began, for `end_tree`."""
    import psutil

    found = {}
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children():
            with suppress(psutil.Error):
                found[child.pid] = child.create_time()
    return found


def end_children() -> None:
    for child in children_of(os.getpid()):
        end_tree(child)
