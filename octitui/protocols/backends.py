"""Runs a declared tool: by a handler, by tools.py, or by asking for its result."""

import asyncio
from collections import Counter
from functools import partial
from pathlib import Path

from octitui.agent.tool import (
    Arguments,
    DeclaredTool,
    ToolContext,
    ToolError,
    ToolResult,
    Verdict,
)
from octitui.config.store import Config
from octitui.journal.events import ResultRequested
from octitui.processes.worker import Worker, WorkerError
from octitui.protocols.functions import call_function
from octitui.protocols.host import Host
from octitui.protocols.library import Entry
from octitui.protocols.protocol import Protocol


def allowed(*_: object, **__: object) -> Verdict:
    return Verdict("allow")


class Backends:
    """Each tools.py runs in a process of its own, so that a fault in it cannot reach the app."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._workers: dict[tuple[Path, str], Worker] = {}
        self._calls: Counter[Worker] = Counter()

    def tool(self, host: Host, entry: Entry, protocol: Protocol, name: str) -> DeclaredTool:
        declared = protocol.document.tools[name]
        defaults = {k: v.default for k, v in declared.parameters.items() if v.default is not None}
        make = partial(
            DeclaredTool,
            family="protocol",
            effect="run",
            declared_name=name,
            description=declared.description,
            parameters=protocol.types.of_all(declared.parameters),
        )

        async def by_handler(ctx: ToolContext, arguments: Arguments) -> ToolResult:
            try:
                return ToolResult.of(await call_function(host.handlers[name], defaults | arguments))
            except Exception as error:
                raise ToolError(f"{type(error).__name__}: {error}") from error

        async def by_file(ctx: ToolContext, arguments: Arguments) -> ToolResult:
            return await self._call(ctx, protocol, name, defaults | arguments)

        if name in host.handlers:
            return make(by_handler, ruling=allowed)
        if name not in protocol.functions:
            return make(partial(_ask, host, name), ruling=allowed, waits=True)
        if entry.origin == "found":
            reason = (
                f"It runs {protocol.folder / 'tools.py'}, which you have not named in this run."
            )
            return make(by_file, ruling=lambda *_, **__: Verdict("ask", reason, needs_person=True))
        return make(by_file)

    async def _call(
        self, ctx: ToolContext, protocol: Protocol, name: str, arguments: Arguments
    ) -> ToolResult:
        config, key = self._config, (protocol.folder, protocol.code_version)
        for old in [
            k
            for k, w in self._workers.items()
            if k[0] == key[0] and k != key and not self._calls[w]
        ]:
            await self._workers.pop(old).close()
        if key not in self._workers:
            environment = partial(config.secrets.for_commands, config.settings.pass_env)
            self._workers[key] = Worker("octitui.protocols.functions", environment)
        self._calls[worker := self._workers[key]] += 1
        try:
            answer = await worker.ask(
                "call",
                path=str(protocol.folder / "tools.py"),
                code=protocol.code,
                name=protocol.functions[name],
                arguments=arguments,
                folder=str(ctx.workspace),
            )
        except WorkerError as error:
            raise ToolError(f"tools.py failed: {error}.") from error
        finally:
            self._calls -= Counter([worker])
        if "error" in answer:
            raise ToolError(answer["error"])
        return ToolResult.of(answer["result"])

    async def close(self) -> None:
        await asyncio.gather(*(worker.close() for worker in self._workers.values()))


async def _ask(host: Host, name: str, ctx: ToolContext, arguments: Arguments) -> ToolResult:
    if not host.answers:
        raise ToolError(
            f"{name} has nothing to run, and nobody is here to give its result. "
            f"Its author can add {name.replace('-', '_')}() to tools.py."
        )
    waiting = host.waiting[ctx.step] = asyncio.Future[ToolResult]()
    ctx.agent.session.record(ResultRequested(ctx.step.number, name, agent=ctx.agent.node.id))
    try:
        return await waiting
    finally:
        host.waiting.pop(ctx.step, None)
