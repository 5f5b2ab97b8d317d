"""Running shell commands."""

from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from octitui.agent.tool import Tool, ToolContext, ToolError, ToolResult, tool
from octitui.display import without_colours
from octitui.processes.commands import Command, shell_arguments
from octitui.tools.background import Jobs, note_start
from octitui.tools.results import Seconds

_NOT_INTERACTIVE = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
}


def environment_of(ctx: ToolContext) -> dict[str, str]:
    config, session = ctx.config, ctx.agent.session
    passed = config.settings.pass_env
    return config.secrets.for_commands(passed) | _NOT_INTERACTIVE | session.variables


async def _run(ctx: ToolContext, command: str, folder: Path, timeout: float) -> ToolResult:
    run = Command()
    ctx.output_so_far = lambda: without_colours(run.output()).rstrip()
    arguments, started = shell_arguments(command), partial(note_start, ctx)
    code = await run.run(arguments, folder, environment_of(ctx), timeout, started)
    ending = (
        f"[Timed out after {timeout:g} s and was ended.]" if code is None else f"[exit code {code}]"
    )
    if run.left_processes:
        ending = f"[What it left running in the background was ended.]\n{ending}"
    return ToolResult(
        f"{ctx.output_so_far()}\n{ending}".lstrip("\n"), failed=code != 0, exit_code=code
    )


def shell_tool(jobs: Jobs | None = None) -> Tool:
    """One tool starts both kinds of command, so that every rule for `shell` covers both."""

    @tool("shell", "run", paths=("cwd",), command="command", essential=True)
    async def shell(
        ctx: ToolContext,
        command: Annotated[str, Meta(min_length=1, max_length=100_000)],
        cwd: str = ".",
        timeout: Seconds = 120,
        background: bool = False,
    ) -> ToolResult | str:
        """Run a shell command.

        It returns the output and the exit code. Each call gets a new bash with no input, and all
        that it starts ends with it. `timeout` is in seconds. With `background` it goes on as a job.
        """
        if not (folder := ctx.locate(cwd)).is_dir():
            raise ToolError(f"The folder {cwd} does not exist.")
        if jobs and background:
            return await jobs.start(ctx, command, folder, environment_of(ctx))
        return await _run(ctx, command, folder, timeout)

    return shell


shell = shell_tool()  # for commands that the user types
