"""Every model call and every tool call is a step, and every step goes through here."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from octitui.agent.approvals import Approvals, DeniedError
from octitui.agent.budget import CapReachedError
from octitui.agent.debugger import Debugger
from octitui.agent.outputs import bounded
from octitui.agent.permissions import may_read
from octitui.agent.provider_calls import record_provider_calls
from octitui.agent.setup import AgentFailedError, Part, Prompt
from octitui.agent.snapshots import Snapshots
from octitui.agent.tool import Arguments, Tool, ToolContext, ToolError, ToolResult
from octitui.config.store import Config
from octitui.display import one_line, well_formed
from octitui.errors import OctituiError, suggest
from octitui.journal import events as e
from octitui.journal.database import JournalError
from octitui.journal.nodes import ModelStep, ToolStep
from octitui.journal.requests import INTERRUPTED, request_body
from octitui.models.client import Models
from octitui.models.failures import ModelError
from octitui.models.model import Model
from octitui.models.text_calls import with_calls_from_text

if TYPE_CHECKING:
    from octitui.agent.loop import Agent

RETRY_WAITS = (0.5, 1.0, 3.0)


class Gate:
    """The order is: recorded result, breakpoint, budget, permission, run, journal."""

    def __init__(self, config: Config, models: Models, approvals: Approvals) -> None:
        self.config, self.models, self.approvals = config, models, approvals
        self.debugger = Debugger(config)
        self.snapshots = Snapshots(config.paths)
        # A guard may refuse a call by raising DeniedError. A reviser may add to its result.
        self.guards: list[Callable[[ToolContext, Tool, Arguments], Awaitable[None]]] = []
        self.revisers: list[Callable[[ToolContext, Tool, ToolResult], Awaitable[ToolResult]]] = []

    async def model_step(self, agent: "Agent", model: Model, prompt: Prompt) -> ModelStep:
        wanted, current = _stored(agent, model, prompt), agent.node.conversation.prompt
        if not current or replace(current, agent=wanted.agent, at=wanted.at) != wanted:
            agent.session.record(wanted)
        edited = await self.debugger.before_model_call(agent)
        await agent.budget.admit_model_call()
        if not edited:
            await agent.read_inbox()  # what was sent to it while it was held
        started = e.ModelStarted(
            len(agent.node.steps), model.name, edited=edited, agent=agent.node.id
        )
        try:
            step = await self._call_model(agent, model, prompt.tools, started)
        except ModelError:
            await self.debugger.pass_by(agent, agent.node.steps[-1], "after")
            raise
        record_provider_calls(agent.session, step)
        await self.debugger.pass_by(agent, step, "after")
        return step

    async def aside(self, agent: "Agent", model: Model, instructions: str, text: str) -> str:
        """One request on the agent's account, outside its conversation."""
        prompt = _stored(agent, model, Prompt([Part("instructions", instructions)], {}))
        await agent.budget.admit_model_call()
        aside = replace(prompt, cache_marks=False), text
        started = e.ModelStarted(len(agent.node.steps), model.name, aside, agent=agent.node.id)
        return (await self._call_model(agent, model, (), started)).text

    async def _call_model(
        self, agent: "Agent", model: Model, offered: Collection[str], started: e.ModelStarted
    ) -> ModelStep:
        session, node = agent.session, agent.node
        session.record(started)
        step = node.steps[-1]
        assert isinstance(step, ModelStep)
        try:
            await session.commit()
            async with agent.budget.working():
                reply = await self._complete(agent, model, step)
        except BaseException as error:
            reason = str(error) if isinstance(error, OctituiError) else "Stopped."
            status = error.status if isinstance(error, ModelError) else None
            session.record(e.ModelFailed(step.number, reason, step.text, status, agent=node.id))
            raise
        session.record(
            e.ModelFinished(step.number, with_calls_from_text(reply, offered), agent=node.id)
        )
        if reply.usage.cost:
            session.journal.add_spend(reply.usage.cost)
        return step

    async def _complete(self, agent: "Agent", model: Model, step: ModelStep) -> e.Reply:
        session, node = agent.session, agent.node
        body = request_body(step, session.state.parts)

        def on_stream(text: str, thinking: str) -> None:
            session.record(e.TextStreamed(step.number, text, thinking, agent=node.id))

        for backoff in RETRY_WAITS:
            try:
                return await self.models.complete(model, body, on_stream)
            except ModelError as error:
                if error.retry_in is None:
                    raise
                wait = round(error.retry_in, 2) or backoff
                session.record(e.ModelRetried(step.number, error.problem, wait, agent=node.id))
                await asyncio.sleep(wait)
                model = await self.models.prepare(model.name)  # its server may need a new start
        return await self.models.complete(model, body, on_stream)

    async def tool_step(self, agent: "Agent", step: ToolStep, tools: dict[str, Tool]) -> None:
        session, replay = agent.session, agent.session.replay
        if replay and await replay.takes_recorded(agent, step, tools.get(step.call.name)):
            return
        is_recorded_spawn = replay and not replay.is_live(agent.node)
        if not is_recorded_spawn and await self.debugger.pass_by(agent, step, "before") == "skip":
            skipped = "The user skipped this call. Nothing ran."
            return session.record(
                e.ToolFinished(step.number, "skipped", skipped, agent=step.node.id)
            )
        context = self.context(agent, step)
        outcome: e.ToolOutcome = "error"
        try:
            result = await self._run_tool(context, _offered(step, tools))
            outcome = "error" if result.failed else "ok"
        except (asyncio.CancelledError, CapReachedError):
            context.cancelled.set()
            if step.status == "running":
                output = f"{context.output_so_far()}\n{INTERRUPTED}".strip()
                session.record(await self.finished(context, "interrupted", ToolResult(output)))
            raise
        except DeniedError as error:
            outcome, result = "denied", ToolResult(str(error))
        except (JournalError, AgentFailedError):
            raise
        except (ToolError, OctituiError) as error:
            result = ToolResult(str(error))
        except (OSError, ValueError, RuntimeError) as error:
            cause = getattr(error, "strerror", None) or error
            result = ToolResult(f"{step.call.name} failed on {one_line(step.subject)}: {cause}.")
        finished = await self.finished(context, outcome, result)
        session.record(await replay.reconcile(agent, step, finished) if replay else finished)
        if not step.replayed:
            await self.debugger.pass_by(agent, step, "after")

    def context(self, agent: "Agent", step: ToolStep) -> ToolContext:
        return ToolContext(agent, step, self.config, partial(may_read, self.config))

    async def _run_tool(self, context: ToolContext, tool: Tool) -> ToolResult:
        agent, step, session = context.agent, context.step, context.agent.session
        arguments = tool.parse(step.arguments or {})
        if step.status != "running":  # else it is a spawn, entered again after a crash
            for guard in self.guards:
                await guard(context, tool, arguments)
            await self.approvals.obtain(tool, arguments, context)
        async with self.snapshots.watching(context, tool, arguments):
            if step.status != "running":
                session.record(e.ToolStarted(step.number, agent=agent.node.id))
            session.expose(context.exposures)
            if tool.effect != "read":  # a read has no effect that a crash could leave unrecorded
                await session.commit()
            is_idle = tool.effect == "delegate" or tool.waits
            async with nullcontext() if is_idle else agent.budget.working():
                result = await tool.run(context, arguments)
        session.expose(context.exposures)
        for revise in self.revisers:
            result = await revise(context, tool, result)
        return result

    async def finished(
        self, context: ToolContext, outcome: e.ToolOutcome, result: ToolResult
    ) -> e.ToolFinished:
        """The result as it may be stored and sent: masked, and of a bounded size."""
        mask, limit = self.config.secrets.mask, context.agent.result_limit
        if len(result.output) <= limit or result.is_bounded:
            output = mask(well_formed(result.output))
        else:
            whole = await asyncio.to_thread(mask, well_formed(result.output))
            folder = None if context.agent.node.start.block else self.config.paths.outputs
            output = await asyncio.to_thread(bounded, whole, folder, limit)
        return e.ToolFinished(
            context.step.number,
            outcome,
            output or "(no output)",
            mask(well_formed(result.diff)),
            tuple(map(well_formed, result.changed)),
            {well_formed(name): digest for name, digest in result.seen.items()},
            result.exit_code,
            context.versions,
            files=result.files,
            is_json=result.is_json,
            agent=context.agent.node.id,
        )


def _stored(agent: "Agent", model: Model, prompt: Prompt) -> e.PromptSet:
    store = agent.session.part
    system = tuple(store(*part) for part in prompt.system if part.text)
    tools = tuple(
        store(f"tool {name}", tool.brief_schema if model.small else tool.schema)
        for name, tool in prompt.tools.items()
    )
    return e.PromptSet(
        system,
        tools,
        model.options | prompt.options,
        model.cache_marks and prompt.cache != "off",
        model.small,
        "1h" if prompt.cache == "extended" else "",
        agent=agent.node.id,
    )


def _offered(step: ToolStep, tools: dict[str, Tool]) -> Tool:
    name = step.call.name
    if name not in tools:
        hint = suggest(name, tools) if tools else "Answer without tools."
        if name.startswith("spawn_") and name != "spawn_child":
            hint = "Agents are started with spawn_child."
        raise ToolError(f'The tool "{name}" is not available to the {step.node.role} role. {hint}')
    if step.arguments is None:
        raise ToolError(
            "Nothing ran: the arguments are not a complete JSON object. Send the call again, "
            f"shorter if it was cut off. You wrote: {one_line(step.call.arguments, 500)}"
        )
    return tools[name]
