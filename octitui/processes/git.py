"""Runs git without a pager, a prompt, or any helper that a repository could name."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from octitui.errors import OctituiError

_OPTIONS = ("--no-pager", "--literal-pathspecs", "--no-optional-locks")
_SETTINGS = ("core.fsmonitor=false", "core.quotePath=false", f"core.hooksPath={os.devnull}")


async def git(
    folder: Path,
    *arguments: str,
    check: bool = True,
    stdin: bytes = b"",
    environment: Mapping[str, str] | None = None,
) -> str:
    """What it printed. Without `check`, a failure gives "" instead of an error."""
    start = asyncio.create_subprocess_exec(
        *("git", *_OPTIONS, *(part for each in _SETTINGS for part in ("-c", each)), *arguments),
        cwd=folder,
        env={**(environment or os.environ), "GIT_TERMINAL_PROMPT": "0"},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    starting = asyncio.create_task(start)  # cancelled while it starts, asyncio would kill it
    try:
        process = await asyncio.shield(starting)
        output, errors = await process.communicate(stdin)
    except asyncio.CancelledError:
        process = await starting
        with suppress(ProcessLookupError):
            process.terminate()  # unlike a kill, this lets git remove its lock files
        await process.wait()
        raise
    if process.returncode and check:
        raise OctituiError(f"git {arguments[0]} failed: {errors.decode(errors='replace').strip()}")
    return "" if process.returncode else os.fsdecode(output)
