"""Runs a recorded turn again. An agent follows its recording until its input differs.

From there it is live, and goes on as it would after a crash: from whatever the journal holds.
Its history is a copy, so only its prompt, its task and its results need comparing.
"""

import asyncio
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING

from msgspec import json
from msgspec.structs import replace

from octitui.agent.permissions import judge
from octitui.agent.replay_plan import ReplayPlan, block_difference, prompt_difference
from octitui.agent.setup import Abilities, AgentFailedError
from octitui.agent.tool import Tool, ToolError
from octitui.agent.undoing import plan_undo, restore
from octitui.journal import events as e
from octitui.journal.nodes import AgentNode, ModelStep, ToolStep
from octitui.journal.receipts import has_effects, ran_command
from octitui.journal.requests import INTERRUPTED

if TYPE_CHECKING:
    from octitui.agent.loop import Agent

STALE = "stale: it ran before files changed"


class Replay:
    def __init__(self, plan: ReplayPlan) -> None:
        self.plan, self._recorded = plan, plan.recording.state.agents
        self.models = {node.start.model for node in plan.turn.subtree()}
        self._cast: set[str] = set()
        self._live: set[str] = set()
        self._discarded = list(plan.discarded)
        self._changed_files = set(plan.undoing.files)
        self._has_run_command = False

    def is_live(self, node: AgentNode) -> bool:
        return node.id in self._live or node.id not in self._recorded

    @property
    def _has_world_changed(self) -> bool:
        return bool(self._changed_files or self._has_run_command)

    def cast(self, started: e.AgentStarted) -> e.AgentStarted:
        """Give a new agent the id, and so the recording, of the one that had its place."""
        twin, redo, plan = self._twin_of(started), self.plan.redo, self.plan
        numbers = count(len(self._recorded) + 1)
        fresh = next(
            f"n{n}" for n in numbers if f"n{n}" not in self._cast and f"n{n}" not in self._recorded
        )
        self._cast.add(name := twin.id if twin else fresh)
        if not twin:
            return replace(started, agent=name)
        # A file from elsewhere must not choose the model that a live step calls.
        model = started.model if plan.model or plan.recording.is_foreign else twin.start.model
        if started.block and not plan.check:
            model = started.model  # the protocol's file names it, and may have changed
        task = twin.start.task
        if redo and redo.agent == twin.id:
            # A child takes its lane's model of today: the user may just have mended the lane.
            task, model = (
                redo.task or task,
                redo.model or (started.parent and started.model) or model,
            )
        return replace(started, agent=name, task=task, model=model or started.model)

    def _twin_of(self, started: e.AgentStarted) -> AgentNode | None:
        if not started.parent:
            return self.plan.turn
        parent = self._recorded.get(started.parent)
        for child in parent.children if parent else ():
            if child.id in self._cast or child in self.plan.replaced or child.role != started.role:
                continue
            is_same_spawn = started.parent not in self._live and started.spawn_step is not None
            if (
                child.start.spawn_step == started.spawn_step
                if is_same_spawn
                else child.start.task == started.task
            ):
                return child
        return None

    def settles_start(self, node: AgentNode) -> bool:
        """Whether the recording decides if it starts. A duplicate is a matter of timing."""
        twin = self._recorded.get(node.id)
        is_target = self.plan.redo and self.plan.redo.agent == node.id
        is_trusted = not self._live and node.parent and not self.is_live(node.parent)
        return bool(twin and (is_target or twin.steps or is_trusted))

    def had_children(self, step: ToolStep) -> bool:
        return not self.is_live(step.node) and bool(self._recorded_call(step).children)

    def had_card_after(self, stage: AgentNode) -> bool:
        moves = (each for each in self.plan.events if isinstance(each, e.PipelineMoved))
        return any(move.card and move.result == stage.id for move in moves)

    def earlier_call(self, tool: Tool) -> ToolStep | None:
        """A command or a send that a discarded step has already made with this tool."""
        made = (step for step in self._discarded if step.call.name == tool.name and step.started_at)
        return next(made, None) if tool.effect in ("run", "send") else None

    def _recorded_call(self, step: ToolStep) -> ToolStep:
        recorded = self._recorded[step.node.id].steps[step.number]
        assert isinstance(recorded, ToolStep)
        return recorded

    async def enter(self, agent: "Agent", arguments: object = None) -> None:
        """Begin a protocol's block that calls no model. `arguments` are those of its one call."""
        twin = self._recorded.get(agent.node.id)
        if not twin or twin.start.parts != agent.node.start.parts:
            await self._go_live(agent, "it has changed" if twin else "it was not in the recording")
        elif arguments is not None:
            made = [json.decode(step.call.arguments) for step in twin.tool_steps if step.result]
            if made != [arguments]:
                await self._go_live(agent, "its arguments have changed")

    async def follow(self, agent: "Agent") -> bool:
        """Whether the agent came to its recorded end. If not, it is live from where it stands."""
        node, session = agent.node, agent.session
        if not (twin := self._recorded.get(node.id)):
            return await self._go_live(agent, "it was not in the recording")
        if self.plan.live_from.get(node.id) == 0:
            return await self._go_live(agent)
        if node.start.parts != twin.start.parts:
            return await self._go_live(agent, "what comes with its task has changed")
        for event in self.plan.recording.by_agent[node.id]:
            match event:
                case e.ModelStarted() | e.CallAdded() | e.AgentFinished() | e.MessageAdded() if (
                    self._is_redone(node, len(node.steps))
                ):
                    return await self._go_live(agent)
                case e.ModelStarted() if not event.aside and (
                    why := self._prompt_change(agent, twin.steps[event.step])
                ):
                    return await self._go_live(agent, why)
                case e.ModelFinished():
                    session.record(replace(event, replayed=True, at=e.now()))
                    reply = node.steps[event.step]
                    assert isinstance(reply, ModelStep)
                    await agent.run_calls(reply.calls)
                case e.CallAdded():
                    session.record(replace(event, at=e.now()))
                    self._copy_call(agent, node.tool_steps[-1])
                case e.StepEdited() if isinstance(twin.steps[event.step], ModelStep):
                    session.record(replace(event, at=e.now()))
                case (
                    e.ModelStarted()
                    | e.ModelFailed()
                    | e.PromptSet()
                    | e.MessageAdded()
                    | e.HistoryCompacted()
                ):
                    session.record(replace(event, at=e.now()))
                case e.AgentFinished() if event.status != "interrupted":
                    return self._end(agent, event)
            if self.is_live(node):
                return False
        return await self._go_live(agent, "the recording ends here")

    def _end(self, agent: "Agent", ending: e.AgentFinished) -> bool:
        is_stale = any(step.stale for step in agent.node.tool_steps)
        if ending.status == "ok" and (
            is_stale or (agent.setup.checks_files and self._has_world_changed)
        ):
            raise AgentFailedError("stale", STALE)
        if ending.status != "ok":
            raise AgentFailedError(ending.status, ending.error, ending.output)
        return True

    def _is_redone(self, node: AgentNode, step: int) -> bool:
        return step >= self.plan.live_from.get(node.id, step + 1)

    def _prompt_change(self, agent: "Agent", recorded: ModelStep | ToolStep) -> str:
        assert isinstance(recorded, ModelStep)
        prompt = agent.setup.prompt(
            agent.node,
            Abilities(recorded.prompt.small, bool(recorded.prompt.tools), recorded.model),
        )
        agent.tools = prompt.tools
        if agent.node.start.block and (change := block_difference(agent.node, prompt, recorded)):
            return change
        return prompt_difference(
            self.plan, prompt, recorded, {tool.name for tool in agent.setup.available}
        )

    async def _go_live(self, agent: "Agent", difference: str = "", at: int | None = None) -> bool:
        node, session, redo = agent.node, agent.session, self.plan.redo
        at = len(node.steps) if at is None else at
        if difference and not self.plan.difference:
            self.plan.difference = f"{node.name}, step {at + 1}: {difference}"
        if self.plan.check:
            session.stop()
            raise asyncio.CancelledError
        self._live.add(node.id)
        agent.is_paused |= bool(redo and (redo.agent, redo.step) == (node.id, at))
        if twin := self._recorded.get(node.id):
            if difference:
                session.notice(f"{node.name} runs live from step {at + 1}: {difference}")
            # What the user said to it later still applies.
            agent.inbox += [message.text for message in twin.said_by_user[len(node.said_by_user) :]]
            await self._discard(
                agent, [s for s in twin.tool_steps if s.number >= at and s not in self._discarded]
            )
        return False

    async def _discard(self, agent: "Agent", steps: list[ToolStep]) -> None:
        self._discarded += steps
        if any(map(has_effects, steps)):
            snapshots = agent.gate.snapshots.of(agent.session.state)
            kept = (
                s
                for node in self.plan.turn.subtree()
                for s in node.tool_steps
                if s not in self._discarded
            )
            undoing = await plan_undo(snapshots, steps, kept)
            if undoing.conflicts:
                raise AgentFailedError("stale", f"It must run again, but cannot. {undoing}")
            agent.session.notice(str(undoing))
            agent.session.record(e.FilesRestored(undoing.files))
            await restore(snapshots, undoing.files)
            self._changed_files |= undoing.files.keys()

    async def takes_recorded(self, agent: "Agent", step: ToolStep, tool: Tool | None) -> bool:
        """Whether the recording settled the call. In a spawn, the child follows its own."""
        if self.is_live(step.node):
            return False
        recorded = self._recorded_call(step)
        if recorded.edited_arguments:
            agent.session.record(
                e.StepEdited(
                    step.number, "arguments", recorded.edited_arguments, agent=step.node.id
                )
            )
        if self._is_redone(step.node, step.number):
            return await self._go_live(agent, at=step.number)
        if tool and tool.effect == "delegate" and recorded.started_at:
            return False
        await self._wait_for_redone_branch(agent, recorded)
        is_local = tool and tool.family in ("filesystem", "git")
        if (
            tool
            and is_local
            and tool.effect == "read"
            and await self._reads_differently(agent, step, tool)
        ):
            return await self._go_live(
                agent, f"{tool.name} {step.subject} gives another result", step.number
            )
        self._copy_call(agent, step)
        return True

    async def _wait_for_redone_branch(self, agent: "Agent", recorded: ToolStep) -> None:
        """Recorded steps take no time. One that ran beside the branch must see what it does now."""
        if not (target := self.plan.target) or (recorded.ended_at or 0) < target.start.at:
            return
        own = {node.id for node in agent.node.lineage()}
        await asyncio.sleep(0)  # a sibling in the same group is only just starting
        for node in reversed(list(target.lineage())):
            if (
                node.id not in own
                and (branch := agent.session.running.get(node.id))
                and branch.work
            ):
                await asyncio.wait([branch.work])
                return

    async def _reads_differently(self, agent: "Agent", step: ToolStep, tool: Tool) -> bool:
        result = self._recorded_call(step).result
        if not (result and result.outcome in ("ok", "error") and self._has_world_changed):
            return False
        if (
            result.seen
            and not self._has_run_command
            and self._changed_files.isdisjoint(result.seen)
        ):
            return False
        context, output = agent.gate.context(agent, step), ""
        with suppress(OSError, ValueError, RuntimeError):
            try:
                arguments = tool.parse(step.arguments or {})
                if (await asyncio.to_thread(judge, tool, arguments, context)).action == "allow":
                    output = (
                        await agent.gate.finished(context, "ok", await tool.run(context, arguments))
                    ).output
            except ToolError as error:
                output = str(error)
        return output != result.output

    def _copy_call(self, agent: "Agent", step: ToolStep) -> None:
        recorded, record = self._recorded_call(step), agent.session.record
        if recorded.started_at:
            record(e.ToolStarted(step.number, agent=step.node.id))
        if recorded.result:
            is_stale = recorded.stale or (ran_command(recorded) and self._has_world_changed)
            record(replace(recorded.result, replayed=True, stale=is_stale, at=e.now()))
        elif recorded.started_at:  # a crash cut it off, and it may have had its effect
            record(
                e.ToolFinished(
                    step.number, "interrupted", INTERRUPTED, replayed=True, agent=step.node.id
                )
            )
        if recorded.edited_output:
            record(e.StepEdited(step.number, "result", recorded.edited_output, agent=step.node.id))

    async def reconcile(
        self, agent: "Agent", step: ToolStep, finished: e.ToolFinished
    ) -> e.ToolFinished:
        """The result of a call that ran. A spawn whose child only replayed keeps its old one."""
        self._changed_files |= {*finished.changed, *finished.versions}
        self._has_run_command |= bool(step.command)
        if self.is_live(step.node):
            return finished
        recorded = self._recorded_call(step)
        now, then = _started_by(step), _started_by(recorded)
        is_same = [(n.id, n.status) for n in now] == [(n.id, n.status) for n in then]
        is_same &= not any(map(self.is_live, now)) and bool(
            now or finished.output == recorded.output
        )
        if is_same and recorded.result:
            return replace(recorded.result, output=recorded.output, replayed=True, at=e.now())
        # The calls beside this one still follow the recording. The next request cannot.
        following = len(step.node.steps)
        self.plan.live_from[step.node.id] = min(
            following, self.plan.live_from.get(step.node.id, following)
        )
        if self.plan.check:
            await self._go_live(
                agent,
                f"{step.call.name} gives another result: {finished.output[:300]}",
                step.number,
            )
        return finished


def _started_by(step: ToolStep) -> list[AgentNode]:
    is_pipeline = step.call.name == "create_pipeline" and step.status != "error"
    children = (
        [child for child in step.node.children if child.start.stage]
        if is_pipeline
        else step.children
    )
    return [node for child in children for node in child.subtree()]
