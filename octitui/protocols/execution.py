"""Runs a handler, or a worker's steps. Each block is a node in the tree, on the one agent loop."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from octitui.agent.loop import Agent, Work, start_node
from octitui.agent.setup import AgentFailedError, AgentSetup, Part
from octitui.agent.tool import Arguments, Tool, ToolContext, ToolError, ToolResult
from octitui.config.settings import Lane
from octitui.errors import SetupError
from octitui.journal import events as e
from octitui.journal.files import path_of
from octitui.journal.nodes import AgentNode, Message, ModelStep
from octitui.protocols.built_ins import image_tool
from octitui.protocols.shapes import KINDS, Block, Blocks, Thread, Value, mapping_of
from octitui.protocols.templates import as_text
from octitui.protocols.threads import block_setup, parsed_reply, reply_of, reply_setup, settings_of
from octitui.protocols.toolkit import Toolkit, distinct_names
from octitui.protocols.values import Scope, Values, checked, files_in
from octitui.swarm.attachments import attach_file

MAX_DEPTH = 10


class _Started(NamedTuple):
    thread: Thread
    settings: dict[str, Any]
    system: Part


class Execution:
    """After a crash it is made anew, and passes over the blocks that the journal shows as done."""

    def __init__(
        self, owner: Agent, toolkit: Toolkit, declared: Mapping[str, Value], given: Values
    ) -> None:
        self._owner, self._toolkit, self._session = owner, toolkit, owner.session
        self._protocol, self._document = toolkit.protocol, toolkit.protocol.document
        self._outputs = owner.gate.config.paths.outputs
        written = owner.node.values if self._protocol.is_worker else self._session.state.values
        self._scope = Scope(self._protocol, declared, given, written)
        self._threads: dict[str, _Started] = {}
        self._unread: list[str] = []  # results that the next reply must be told of

    async def run(self, blocks: Blocks) -> str:
        """Returns a worker's output, or else what was said in the chat."""
        await self._toolkit.open()
        try:
            for place, (name, block) in enumerate(blocks.items()):
                await self._run_block(name, block, list(blocks.values())[place + 1 :])
        finally:
            await self._toolkit.close()
        if self._protocol.is_worker:
            return as_text(self.result) if self.result is not None else ""
        children = self._owner.node.children
        said = (
            n.output if n.role == "next-message" and n.speaks_in_chat else n.announcement
            for n in children
        )
        return "\n\n".join(filter(None, said))

    @property
    def result(self) -> Any:
        return self._scope.get(self._document.output)

    async def _run_block(self, name: str, block: Block, later: Sequence[Block]) -> None:
        thread = block.thread or "main"
        match block.kind:
            case kind if not KINDS[kind].works_here:
                self._toolkit.warn(f'"{name}" was skipped: {kind} is not available here.')
            case "add-message":
                await self._add_message(name, block, thread)
            case "next-message":
                await self._next_message(name, block, thread)
            case "start-thread":
                await self._start_thread(name, block, block.thread or name)
            case "tool-call":
                await self._tool_call(name, block, later)
            case "generate-image":
                await self._generate_image(name, block)
            case "run-worker":
                await self._run_worker(name, block)
            case "set-resource":
                await self._assign(name, block, block.resource, self._scope.get(block.value))
            case "serialize-thread":
                history = self._session.state.thread(self._owner.node, thread).history
                await self._assign(name, block, block.output, _serialized(history, block.format))

    async def _node(
        self,
        name: str,
        setup: AgentSetup,
        about: e.Block,
        work: Work,
        parts: Sequence[Part] = (),
    ) -> AgentNode:
        """Run one block. A failure ends the execution."""
        owner, session = self._owner.node, self._session
        node = next((child for child in owner.children if child.start.task == name), None)
        node = node or start_node(session, setup, name, parts, parent=owner.id, block=about)
        if node.status == "running":
            await Agent(self._owner.gate, session, setup, node).run(work)
        if not node.succeeded:
            raise AgentFailedError(node.status, f"{name}: {node.error}")
        return node

    async def _enter(self, agent: Agent, arguments: Arguments | None = None) -> None:
        if self._session.replay:
            await self._session.replay.enter(agent, arguments)

    def _write(self, name: str, value: Any) -> None:
        if name:
            owner = self._owner.node.id if self._protocol.is_worker else ""
            self._session.record(
                e.ValueSet(name, value, name in self._document.resources, agent=owner)
            )

    async def _assign(self, name: str, block: Block, target: str, value: Any) -> None:
        async def work(agent: Agent) -> str:
            await self._enter(agent)
            self._write(target, value)
            return f"{target} = {as_text(value)[:2000]}"

        await self._node(name, block_setup(block.kind), e.Block(block.look(name)), work)

    def _files(self, names: Sequence[str]) -> list[e.File]:
        values = filter(None, map(self._scope.get, names))
        return [file for value in values for file in files_in(self._outputs, value)]

    async def _add_message(self, name: str, block: Block, thread: str) -> None:
        async def work(agent: Agent) -> str:
            await self._enter(agent)
            text, shown = (
                self._scope.render(block.prompt, block.input),
                self._scope.get(block.ui_content),
            )
            files, parts = await asyncio.to_thread(attach) if block.files else ([], [])
            added = e.MessageAdded(
                text,
                "user" if block.visible else "engine",
                tuple(self._session.part(*part) for part in parts),
                block.role,
                None if shown is None else as_text(shown),
                tuple(files),
                agent=agent.node.id,
            )
            self._session.record(added)
            return ""

        def attach() -> tuple[list[e.File], list[Part]]:
            config, model = (
                self._owner.gate.config,
                self._lane(self._thread(thread).settings).primary,
            )
            history = self._session.state.thread(self._owner.node, thread).history
            names = distinct_names(history, files := self._files(block.files))
            return files, [
                attach_file(config, path_of(self._outputs, f), model, names[f.id]) for f in files
            ]

        await self._node(name, block_setup(block.kind), e.Block(block.look(name), thread), work)

    def _render_thread(self, thread: Thread) -> _Started:
        system = Part(f"prompt {thread.system}", self._scope.render(thread.system, thread.input))
        return _Started(thread, settings_of(thread, self._scope), system)

    def _thread(self, name: str) -> _Started:
        if name in self._threads:
            return self._threads[name]
        assert self._document.agent
        return self._render_thread(self._document.agent)

    def _lane(self, settings: Mapping[str, Any]) -> Lane:
        chosen = self._session.state.setting_of(self._owner.node).model
        if override := self._session.model or self._toolkit.service.override or chosen:
            return Lane(override)
        main = settings_of(self._document.agent, self._scope) if self._document.agent else {}
        if not (model := settings.get("model") or main.get("model")):
            raise SetupError("The input that names the model has no value. Give it one, or use -m.")
        return Lane(model, settings.get("backup_model"))

    async def _start_thread(self, name: str, block: Block, thread: str) -> None:
        async def work(agent: Agent) -> str:
            await self._enter(agent)
            return ""

        started, about = self._render_thread(block), e.Block(block.look(name), thread)
        node = await self._node(name, block_setup(block.kind), about, work, [started.system])
        stored = self._session.state.parts[node.start.parts[0]]  # as it was before any crash
        self._threads[thread] = started._replace(system=Part(stored.source, stored.text))

    async def _next_message(self, name: str, block: Block, thread: str) -> None:
        own, settings, system = self._thread(thread)
        lane, owner = self._lane(settings), self._owner.node
        history = self._session.state.thread(owner, thread).history
        kit = await self._toolkit.for_thread(own, settings, history, self._call_worker)
        if own.anthropic and not lane.primary.startswith("anthropic/"):
            self._toolkit.warn(
                f'The "anthropic" options are dropped, since the model is {lane.primary}.'
            )
        kind = block.response_type
        response = (kind, self._protocol.types.named(kind)) if kind else None
        for text in self._unread if all(n.start.task != name for n in owner.children) else ():
            self._session.record(e.MessageAdded(text, "engine", thread=thread, agent=owner.id))
        self._unread.clear()

        async def work(agent: Agent) -> str:
            await agent.converse()
            text = reply_of(agent.node)
            self._write(block.output, parsed_reply(agent.node, *response) if response else text)
            if thread != "main" and not (block.independent or self._protocol.is_worker):
                copy = e.MessageAdded(
                    text, "thread", role="assistant", thread="main", agent=owner.id
                )
                self._session.record(copy)
            return ""

        is_aside = block.independent or self._protocol.is_worker
        about = e.Block(block.look(name), thread, is_aside, kind, kit.looks)
        await self._node(name, reply_setup(own, settings, lane, system, kit, response), about, work)

    async def _call(
        self,
        name: str,
        block: Block,
        look: e.Look,
        tool: Tool,
        arguments: Arguments,
        field: str = "",
    ) -> Any:
        """`field` is the part of the result that goes to the block's output."""

        async def work(agent: Agent) -> str:
            await self._enter(agent, arguments)
            made = agent.node.tool_steps  # before a crash. It is never made again.
            step = (
                made[-1] if made and made[-1].result else await agent.call(tool, arguments, "block")
            )
            if step.status != "ok":
                raise AgentFailedError(
                    "denied" if step.status == "denied" else "tool_error", step.output
                )
            self._write(block.output, step.value[field] if field else step.value)
            return ""

        about = e.Block(look, tools={tool.name: look})
        return (await self._node(name, block_setup(block.kind), about, work)).tool_steps[-1].value

    async def _tool_call(self, name: str, block: Block, later: Sequence[Block]) -> None:
        look = block.look(block.tool, self._document.tools[block.tool])
        tool, arguments = self._toolkit.declared(block.tool), self._scope.arguments(block.input)
        value = await self._call(name, block, look, tool, arguments)
        if not (block.output and any(block.output in self._reads(each) for each in later)):
            self._unread.append(f"The result of {block.tool}:\n{as_text(value)}")

    def _reads(self, block: Block) -> list[Any]:
        is_main = block.kind == "next-message" and block.thread in ("", "main")
        thread = self._document.agent if is_main and self._document.agent else block
        names = [block.value, block.ui_content, block.prompt, *block.files, *block.reference_images]
        names += [thread.model, thread.backup_model, thread.image_model, thread.max_steps]
        return [
            *names,
            thread.temperature,
            thread.thinking,
            *(mapping_of(thread.input) or {}).values(),
        ]

    async def _generate_image(self, name: str, block: Block) -> None:
        if not (model := settings_of(block, self._scope).get("image_model")):
            return self._toolkit.warn(f'"{name}" was skipped: {block.image_model} has no value.')
        files = await asyncio.to_thread(self._files, block.reference_images)
        arguments = {
            "prompt": as_text(self._scope.get(block.prompt) or ""),
            "aspectRatio": block.aspect_ratio,
            "size": block.size,
            "referenceImages": [path_of(self._outputs, file).as_uri() for file in files],
        }
        tool = image_tool(self._toolkit.host, model, block.resolution, may_skip=True)
        await self._call(
            name, block, block.look(name), tool, {k: v for k, v in arguments.items() if v}, "url"
        )

    async def _work_as(self, agent: Agent, slug: str, arguments: Arguments) -> "Execution":
        if agent.node.depth > MAX_DEPTH:
            raise AgentFailedError("budget", "Workers are nested too deep. Does one call itself?")
        toolkit = self._toolkit.of_worker(slug)
        document = toolkit.protocol.document
        execution = Execution(
            agent, toolkit, {}, checked(toolkit.protocol, document.input, arguments)
        )
        await execution.run(document.steps)
        return execution

    async def _run_worker(self, name: str, block: Block) -> None:
        async def work(agent: Agent) -> str:
            await self._enter(agent)
            worker = await self._work_as(agent, block.worker, self._scope.arguments(block.input))
            self._write(block.output, worker.result)
            return as_text(worker.result)

        about = e.Block(block.look(name, self._document.workers[block.worker]))
        await self._node(name, block_setup(block.kind), about, work)

    async def _call_worker(self, slug: str, ctx: ToolContext, arguments: Arguments) -> ToolResult:
        results = []

        async def work(agent: Agent) -> str:
            results.append((await self._work_as(agent, slug, arguments)).result)
            return as_text(results[0])

        setup, about = (
            block_setup("run-worker"),
            e.Block(self._document.workers[slug].look(slug, "stream")),
        )
        place = {"parent": ctx.agent.node.id, "spawn_step": ctx.step.number, "block": about}
        node = start_node(self._session, setup, slug, (), **place)
        if not (await Agent(ctx.agent.gate, self._session, setup, node).run(work)).succeeded:
            raise ToolError(node.error)
        return ToolResult.of(results[0])


def _serialized(history: Sequence[object], form: str) -> str:
    said = [
        (entry.role if isinstance(entry, Message) else "assistant", entry.text)
        for entry in history
        if isinstance(entry, ModelStep)
        or (isinstance(entry, Message) and entry.by in ("user", "thread"))
    ]
    said = [(role, text) for role, text in said if role != "system" and text.strip()]
    if form == "json":
        return msgspec.json.encode(
            [{"role": role, "content": text} for role, text in said]
        ).decode()
    return "\n\n".join(f"**{role.capitalize()}:** {text}" for role, text in said)
