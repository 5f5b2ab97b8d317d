"""Tools that run one program with a list of arguments: git, gh and docker."""

import asyncio
import shlex
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, NamedTuple

from octitui.agent.tool import Effect, Tool, ToolContext, ToolError, ToolResult, Verdict
from octitui.display import without_colours
from octitui.processes.commands import Command
from octitui.tools.background import note_start
from octitui.tools.service_calls import UNKNOWN_OUTCOME
from octitui.tools.shell import environment_of

RETRY_WAITS = (1.0, 4.0)


class Call(NamedTuple):
    arguments: Sequence[str]
    stdin: str = ""
    timeout: float = 60
    shape: Callable[[str], str] | None = None  # makes the result of stdout. Else stderr joins it.
    answers: tuple[int, ...] = ()  # exit codes that are no failure if something was printed
    undo: Sequence[str] = ()  # arguments that clean up after a time-out or a stop


class Program(NamedTuple):
    family: str
    name: str
    options: Sequence[str] = ()  # before the arguments of every call
    variables: Callable[[ToolContext], dict[str, str]] = lambda ctx: {}
    advice: Callable[[int, str], str] = lambda code, said: ""  # the fix for a failure
    is_passing: Callable[[str], bool] = lambda said: False  # whether a read may work if repeated

    def tool(self, effect: Effect, **options: Any) -> Callable[[Callable[..., Call]], Tool]:
        """The function only says what to run, so an approval can show exactly that."""

        def make(build: Callable[..., Call]) -> Tool:
            @wraps(build)
            async def run(ctx: ToolContext, **arguments: Any) -> ToolResult:
                return await self._result(ctx, build(ctx, **arguments), effect)

            def describe(ctx: ToolContext, **arguments: Any) -> str:
                call = build(ctx, **arguments)
                return f"{shlex.join([self.name, *call.arguments])}\n\n{call.stdin}".strip()

            def ruling(ctx: ToolContext, **arguments: Any) -> Verdict | None:
                """Who forbids `shell(git push *)` means no push at all."""
                words = [self.name, *build(ctx, **arguments).arguments]
                lines = [shlex.join(words), shlex.join(w for w in words if not w.startswith("-"))]
                for rule in ctx.config.settings.permissions.deny:
                    names_it = rule.covers("shell") and (rule.pattern or "").startswith(self.name)
                    if names_it and any(map(rule.matches, lines)):
                        return Verdict("deny", f"The user's rule {rule} forbids this.")
                return None

            return Tool(run, self.family, effect, describe=describe, ruling=ruling, **options)

        return make

    async def _result(self, ctx: ToolContext, call: Call, effect: Effect) -> ToolResult:
        for wait in (*RETRY_WAITS, None):
            code, output, errors = await self._run(ctx, call, is_read=effect == "read")
            if not (code and wait and effect == "read" and self.is_passing(output + errors)):
                break
            await asyncio.sleep(wait)
        exit_code = None if effect == "read" else code  # only a change counts as a command run
        if code == 0 or (code in call.answers and output.strip()):
            shaped = await asyncio.to_thread(call.shape, output) if call.shape else output
            return ToolResult(shaped.rstrip() or "Done.", exit_code=exit_code)
        # What a shape would have filtered must not get out through a failure.
        said = (errors if call.shape else output).strip()
        if code is None:
            ending = f"{self.name} was ended after {call.timeout:g} s."
            ending += f" {UNKNOWN_OUTCOME}" * (effect == "send" and not call.undo)
        else:
            ending = self.advice(code, said) or f"[exit code {code}]"
        return ToolResult(f"{said}\n{ending}".strip(), failed=True, exit_code=exit_code)

    async def _run(
        self, ctx: ToolContext, call: Call, is_read: bool
    ) -> tuple[int | None, str, str]:
        from tempfile import TemporaryFile

        command, code = Command(), None
        environment = environment_of(ctx) | self.variables(ctx)
        if not call.shape:
            ctx.output_so_far = lambda: without_colours(command.output())
        with TemporaryFile() as stdin, TemporaryFile() as stderr:
            stdin.write(call.stdin.encode(errors="replace"))
            stdin.seek(0)
            try:
                code = await command.run(
                    [self.name, *self.options, *call.arguments],
                    ctx.workspace,
                    environment,
                    call.timeout,
                    (lambda pid: None) if is_read else lambda pid: note_start(ctx, pid),
                    stdin,
                    stderr if call.shape else asyncio.subprocess.STDOUT,
                )
            finally:
                if code is None and call.undo:
                    await Command().run([self.name, *call.undo], ctx.workspace, environment, 20)
            stderr.seek(0)
            errors = stderr.read(2**16).decode(errors="replace")
        return code, without_colours(command.output()), errors


def plain(*names: str) -> list[str]:
    """Those that are not empty. A program would take one that starts with - as an option."""
    for name in names:
        if name.lstrip().startswith("-"):
            raise ToolError(f'"{name}" starts with "-", so it is no name. Give the name alone.')
    return list(filter(None, names))


def words(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise ToolError(f"The command cannot be split into words: {error}.") from error


def absent(program: str, step: str) -> str:
    import shutil

    return "" if shutil.which(program) else step
