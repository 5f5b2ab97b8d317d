"""The agent loop: ask the model, run its calls, and repeat until it answers."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any, Literal

import msgspec

from octitui.agent import compaction, symptoms
from octitui.agent.budget import Budget, CapReachedError
from octitui.agent.gate import Gate
from octitui.agent.session import Session
from octitui.agent.setup import Abilities, AgentFailedError, AgentSetup, Part
from octitui.agent.tool import Arguments, Tool
from octitui.errors import OctituiError, SetupError
from octitui.journal import events as e
from octitui.journal.database import JournalError
from octitui.journal.nodes import AgentNode, ModelStep, ToolStep
from octitui.models.assembly import new_call_id
from octitui.models.failures import ContextFullError, ModelError
from octitui.models.lanes import UnboundLaneError
from octitui.models.model import Model

MAX_REFUSALS = 5
_EMPTY_REPLY = "Your reply was empty. Go on with the task, or give your answer."
Work = Callable[["Agent"], Coroutine[Any, Any, str]]


def start_node(
    session: Session, setup: AgentSetup, task: str, parts: Sequence[Part] = (), **placement: Any
) -> AgentNode:
    """Put a new agent in the tree. `placement` holds further fields of AgentStarted."""
    stored = tuple(session.part(*part) for part in parts)
    model, lane, name = setup.lane.primary, setup.lane_name, session.state.unused_name()
    started = e.AgentStarted(setup.role, task, model, lane, parts=stored, agent=name, **placement)
    session.record(started := session.replay.cast(started) if session.replay else started)
    return session.state.agents[started.agent]


class Agent:
    def __init__(self, gate: Gate, session: Session, setup: AgentSetup, node: AgentNode) -> None:
        """The node may have steps already, from before a crash. The agent goes on from them."""
        self.gate, self.session, self.setup, self.node = gate, session, setup, node
        self.budget = Budget(self)
        self.tools: dict[str, Tool] = {}
        self.result_limit = setup.result_limit
        self.inbox = [] if node.parent else session.queued  # joins the history before the next call
        self.model_name = node.model
        self.holds: dict[int, asyncio.Future[str]] = {}
        parent = session.running.get(node.parent.id) if node.parent else None
        self.pauses_children: bool = parent.pauses_children if parent else session.starts_paused
        self.is_paused = self.pauses_children
        self.work: asyncio.Task[str] | None = None
        self._checks_made: list[ToolStep] = []

    def stop(self) -> None:
        if self.work and not self.work.cancelling():
            self.work.cancel()

    async def run(self, work: Work | None = None) -> AgentNode:
        """Work until done. However that ends, the node has its final status afterwards.

        `work` stands in for the loop in a turn that the engine carries out itself.
        """
        self.work = asyncio.create_task(work(self) if work else self.converse())
        self.session.running[self.node.id] = self
        self.session.starts_paused = False
        try:
            self.finish("ok", output=await self.work)
        except asyncio.CancelledError:
            self.finish("cancelled", "Stopped by the user.")
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
        except JournalError as error:
            self.finish("tool_error", str(error))
            raise
        except AgentFailedError as error:
            is_capped = isinstance(error, CapReachedError) and not self.node.parent
            self.finish(
                error.status,
                f"{error} {symptoms.unfinished(self.node)}" if is_capped else str(error),
                error.output,
            )
        except OctituiError as error:
            self.finish("provider_error", str(error))
        except Exception as error:
            self.finish("tool_error", self.gate.config.report_bug(error))
        finally:
            del self.session.running[self.node.id]
            for unread in self.inbox if self.node.parent else ():
                self.session.notice(f"{self.node.id} ended before it read: {unread}", "warning")
        return self.node

    def finish(self, status: e.AgentStatus, error: str = "", output: str = "") -> None:
        self.session.record(e.AgentFinished(status, error, output, agent=self.node.id))

    def tell(self, text: str, by: Literal["engine", "review"] = "engine") -> None:
        """Add a message to the agent's history."""
        self.session.record(e.MessageAdded(text, by, agent=self.node.id))

    async def prepare_model(self) -> Model:
        if not self.model_name:
            raise UnboundLaneError(self.setup.lane_name)
        show = partial(self.session.show_progress, agent=self.node.id)
        return await self.gate.models.prepare(self.model_name, show)

    async def call(self, tool: Tool, arguments: Arguments, by: e.Caller) -> ToolStep:
        """Make a call that no model asked for. It goes through the gate like any other."""
        if not self._checks_made:  # one from before a crash is never run again
            call = e.Call(new_call_id(), tool.name, msgspec.json.encode(arguments).decode())
            self.session.record(e.CallAdded(call, by, agent=self.node.id))
        step = self._checks_made.pop(0) if self._checks_made else self.node.tool_steps[-1]
        if not step.result:
            await self.gate.tool_step(self, step, {tool.name: tool})
        return step

    async def converse(self) -> str:
        if self.session.replay and await self.session.replay.follow(self):
            return ""
        step, was_empty = self._reply_in_hand(), False
        while True:
            step = step or await self._ask_or_fall_back()
            if step.calls and step.prompt.options.get("tool_choice") == "none":
                return ""  # it was told to answer, so these calls never run
            if calls := step.calls:
                await self.run_calls([call for call in calls if not call.result])
                if warning := symptoms.repetition(self.node):
                    self.session.notice(warning, "warning")
            elif step.provider_fields.get("stop_reason") != "pause_turn":
                symptoms.check_is_whole(step, bool(self.tools))
                if not step.text.strip():
                    if was_empty:
                        raise ModelError(f"{step.model} gave an empty reply twice.", "Try another.")
                    self.tell(_EMPTY_REPLY)
                elif not self.inbox:
                    if objection := self.setup.review and await self.setup.review(self):
                        self.tell(objection, by="review")
                    elif not self.inbox:  # a message may have come during the review
                        return ""
            was_empty = not (calls or step.text.strip())
            step = None

    def _reply_in_hand(self) -> ModelStep | None:
        """The reply that a crash or a replay left off at, if it has not been acted on in full."""
        history = self.node.conversation.history
        last = next((entry for entry in reversed(history) if not isinstance(entry, ToolStep)), None)
        if not (isinstance(last, ModelStep) and last.node is self.node and last.reply):
            return None
        self.tools = (
            self.setup.prompt(self.node, Abilities(last.prompt.small, model=last.model)).tools
            if last.prompt.tools
            else {}
        )
        self._checks_made = [
            s for s in self.node.tool_steps if s.number > last.number and s.by != "model"
        ]
        return last

    async def _ask_or_fall_back(self) -> ModelStep:
        try:
            return await self._ask()
        except (ModelError, SetupError) as error:
            backup = self.setup.lane.backup
            is_strict = self.node.start.block is not None
            if backup in (None, self.model_name) or (is_strict and not self._is_outage(error)):
                raise
            assert backup
            self.session.notice(
                f"{error} {self.node.name} goes on with the backup, {backup}.", "warning"
            )
            self.model_name = backup
            try:
                return await self._ask()
            except (ModelError, SetupError) as second:
                raise (error if is_strict else second) from None

    def _is_outage(self, error: OctituiError) -> bool:
        """A protocol's backup takes over only then, and only if the user has seen no text."""
        last = self.node.steps[-1] if self.node.steps else None
        has_spoken = isinstance(last, ModelStep) and last.text
        return isinstance(error, ModelError) and error.retry_in is not None and not has_spoken

    async def _ask(self) -> ModelStep:
        model = await self.prepare_model()
        if not model.calls_tools:
            problem = f"{model.name} cannot call tools."
            if self.node.parent:
                raise ModelError(problem, f"Run /lane {self.setup.lane_name} <model>.")
            self.session.notice(f"{problem} It can only chat. Pick another with /model.", "warning")
        await self.read_inbox()
        prompt = self.setup.prompt(self.node, Abilities(model.small, model.calls_tools, model.name))
        self.tools = prompt.tools
        self.result_limit = min(self.setup.result_limit, model.context or self.setup.result_limit)
        await compaction.make_room(self, model, prompt)
        for _ in range(MAX_REFUSALS):
            try:
                return await self.gate.model_step(self, model, prompt)
            except ContextFullError:
                if not await compaction.after_refusal(self, model):
                    raise
        return await self.gate.model_step(self, model, prompt)

    async def read_inbox(self) -> None:
        while self.inbox:
            try:
                attached = await self.setup.attach(self.inbox[0])
            except SetupError as error:  # a bad file must not end the work that is under way
                self.session.notice(f"Nothing was attached. {error}", "warning")
                attached = []
            parts = tuple(self.session.part(*part) for part in attached)
            self.session.record(e.MessageAdded(self.inbox.pop(0), parts=parts, agent=self.node.id))

    async def run_calls(self, steps: Sequence[ToolStep]) -> None:
        """In order, except that the spawns of one parallel group run together."""
        if self.setup.at_once:
            return await self._run_together(self._grouped(steps, _in_the_sandbox))
        for group in self._grouped(steps, _parallel_group):
            if len(group) == 1:
                await self._run_in_order(group)
            else:
                self.setup.narrate("spawn_parallel", count=len(group))
                await self._run_together([[step] for step in group])

    def _grouped(
        self, steps: Sequence[ToolStep], name_of: Callable[[Tool, ToolStep], object]
    ) -> list[list[ToolStep]]:
        groups: dict[object, list[ToolStep]] = {}
        for step in steps:
            tool = self.tools.get(step.call.name)
            groups.setdefault((tool and name_of(tool, step)) or step, []).append(step)
        return list(groups.values())

    async def _run_in_order(self, steps: Sequence[ToolStep]) -> None:
        for step in steps:
            await self.gate.tool_step(self, step, self.tools)

    async def _run_together(self, groups: list[list[ToolStep]]) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for group in groups:
                    tasks.create_task(self._run_in_order(group))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None


def _parallel_group(tool: Tool, step: ToolStep) -> str:
    group = (step.arguments or {}).get("parallelGroup")
    return str(group) if tool.effect == "delegate" and group is not None else ""


def _in_the_sandbox(tool: Tool, step: ToolStep) -> bool:
    return tool.family == "sandbox"
