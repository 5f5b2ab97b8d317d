"""Commands that go on after their call has returned, such as a development server."""

import asyncio
import os
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from octitui.agent.tool import Tool, ToolContext, ToolError, tool
from octitui.display import one_line, without_colours
from octitui.journal.events import CommandStarted
from octitui.processes.commands import Command, shell_arguments
from octitui.tools.results import allowed

MAX_RUNNING, KEPT_ENDED, FIRST_WAIT_SECONDS = 16, 16, 1
# A subshell waits on a pipe from octitui. However octitui ends, that closes, and the group dies.
WATCHED = 'exec 9<&0 </dev/null; (read -r _ <&9; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 9<&-'


def note_start(ctx: ToolContext, pid: int) -> None:
    ctx.agent.session.record(CommandStarted(ctx.step.number, pid, agent=ctx.step.node.id))


class Job:
    def __init__(
        self, number: int, line: str, command: Command, run: asyncio.Task[int | None]
    ) -> None:
        self.number, self.line, self.command, self.run = number, line, command, run
        self.read_to = 0

    @property
    def status(self) -> str:
        if not self.run.done():
            return "running"
        return "killed" if self.run.cancelled() else f"exit code {self.run.result()}"

    def news(self) -> str:
        text, self.read_to = self.command.output_since(self.read_to)
        return f"{without_colours(text).rstrip()}\n[job {self.number}: {self.status}]".lstrip("\n")

    async def kill(self) -> None:
        self.run.cancel()
        await asyncio.wait([self.run])


class Jobs:
    """Each belongs to its session, and ends with the engine at the latest."""

    def __init__(self, closing: AsyncExitStack) -> None:
        self._jobs: dict[str, dict[int, Job]] = {}
        closing.push_async_callback(self._close)

    def of(self, session: str) -> dict[int, Job]:
        return self._jobs.setdefault(session, {})

    async def start(
        self, ctx: ToolContext, line: str, folder: Path, environment: dict[str, str]
    ) -> str:
        jobs = self.of(ctx.agent.session.id)
        ended = [number for number, job in jobs.items() if job.run.done()]
        if len(jobs) - len(ended) >= MAX_RUNNING:
            raise ToolError(
                f"{MAX_RUNNING} commands run in the background. End one with shell_kill."
            )
        number, command = max(jobs, default=0) + 1, Command()
        for old in ended[:-KEPT_ENDED]:
            del jobs[old]

        async def run() -> int | None:
            watched, held = os.pipe()
            try:
                arguments = ["sh", "-c", WATCHED, "sh", *shell_arguments(line)]
                return await command.run(
                    arguments, folder, environment, None, partial(note_start, ctx), watched
                )
            except (OSError, ValueError) as error:
                command.pipe_data_received(1, str(error).encode())
                return 126
            finally:
                os.close(watched)
                os.close(held)

        job = jobs[number] = Job(number, line, command, asyncio.create_task(run()))
        await asyncio.wait([job.run], timeout=FIRST_WAIT_SECONDS)  # most mistakes show at once
        return job.news()

    def _find(self, ctx: ToolContext, number: int) -> Job:
        jobs = self.of(ctx.agent.session.id)
        if number not in jobs:
            known = "; ".join(f"{n}: {one_line(job.line, 60)}" for n, job in jobs.items())
            raise ToolError(f"There is no job {number}. Jobs: {known or 'none'}.")
        return jobs[number]

    def tools(self) -> list[Tool]:
        @tool("shell", "read")
        async def shell_output(
            ctx: ToolContext, id: int, wait: Annotated[float, Meta(ge=0, le=600)] = 0
        ) -> str:
            """Read a background job's new output, waiting up to `wait` seconds for its end."""
            job = self._find(ctx, id)
            await asyncio.wait([job.run], timeout=wait)
            return job.news()

        @tool("shell", "run", ruling=allowed)
        async def shell_kill(ctx: ToolContext, id: int) -> str:
            """End a background job."""
            await (job := self._find(ctx, id)).kill()
            return job.news()

        return [shell_output, shell_kill]

    async def _close(self) -> None:
        await asyncio.gather(*(job.kill() for jobs in self._jobs.values() for job in jobs.values()))
