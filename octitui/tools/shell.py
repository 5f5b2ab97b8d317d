"""Running shell commands."""

from typing import Annotated

from msgspec import Meta

from octitui.agent.tool import ToolContext, ToolError, ToolResult, tool
from octitui.display import without_colours
from octitui.journal.events import CommandStarted
from octitui.processes.commands import Command, shell_arguments

_NOT_INTERACTIVE = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
}


@tool("shell", "run", paths=("cwd",), command="command", essential=True)
async def shell(
    ctx: ToolContext,
    command: Annotated[str, Meta(min_length=1, max_length=100_000)],
    cwd: str = ".",
    timeout: Annotated[float, Meta(gt=0, le=600)] = 120,
) -> ToolResult:
    """Run a shell command.

    It returns the output and the exit code. Each call gets a new bash with no input, and all
    that it starts ends with it. `timeout` is in seconds.
    """
    folder, step, config = ctx.locate(cwd), ctx.step, ctx.config
    if not folder.is_dir():
        raise ToolError(f"The folder {cwd} does not exist.")
    run = Command()
    ctx.output_so_far = lambda: without_colours(run.output()).rstrip()

    def note_start(pid: int) -> None:
        ctx.agent.session.record(CommandStarted(step.number, pid, agent=step.node.id))

    environment = config.secrets.for_commands(config.settings.pass_env) | _NOT_INTERACTIVE
    code = await run.run(shell_arguments(command), folder, environment, timeout, note_start)
    ending = (
        f"[Timed out after {timeout:g} s and was ended.]" if code is None else f"[exit code {code}]"
    )
    if run.left_processes:
        ending = f"[What it left running in the background was ended.]\n{ending}"
    return ToolResult(
        f"{ctx.output_so_far()}\n{ending}".lstrip("\n"), failed=code != 0, exit_code=code
    )
