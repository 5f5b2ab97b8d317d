"""Turns that start from the journal instead of a message: resumed ones and replayed ones."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from msgspec.structs import replace

from octitui.agent.forks import copy_into, name_after
from octitui.agent.gate import Gate
from octitui.agent.loop import Agent, Work, start_node
from octitui.agent.replay import Replay
from octitui.agent.replay_plan import Redo, ReplayPlan, plan_replay
from octitui.agent.session import Session
from octitui.agent.setup import Part
from octitui.agent.undoing import restore
from octitui.config.settings import Lane
from octitui.display import well_formed
from octitui.errors import OctituiError
from octitui.journal import events as e
from octitui.journal.nodes import AgentNode
from octitui.journal.recordings import Recording
from octitui.journal.store import Journal
from octitui.swarm.casting import Casting
from octitui.swarm.pipelines.service import Pipelines
from octitui.swarm.turns import Turns

RunReplay = Callable[[ReplayPlan, Session], Awaitable[None]]


class Reruns:
    def __init__(self, gate: Gate, casting: Casting, turns: Turns, pipelines: Pipelines) -> None:
        self._gate, self._casting, self._turns, self._pipelines = gate, casting, turns, pipelines
        self.trigger_work: Work | None = None  # carries out a turn that has a trigger
        self.command_work: dict[str, Work] = {}  # carries on a command's turn, by its role

    async def resume(self, session: Session) -> None:
        state = session.state
        is_open = session.is_interrupted and state.turns[-1].status == "interrupted"
        paused = [
            each for each in state.pipelines.values() if each.place.status in ("paused", "failed")
        ]
        start = state.turns[-1].start if is_open else None
        if start and (
            paused or start.trigger or start.role in self.command_work or not start.is_command
        ):
            return await self._reenter(session)
        await session.close_interrupted()
        if paused:
            work = partial(self._pipelines.drive, pipeline=paused[-1])
            await self._turns.command(session, "pipeline", "/resume", work)
        elif (
            state.turns and state.turns[-1].status != "ok" and not state.turns[-1].start.is_command
        ):
            # A turn that was stopped or failed keeps its status. A new one takes over.
            last = state.turns[-1]
            session.queued.append(
                "Go on from where you stopped."
                if last.output or last.tool_steps
                else last.start.task
            )
        else:
            session.show(e.Noticed("There is nothing to resume: the last turn is finished."))

    async def _reenter(self, session: Session) -> None:
        await session.reopen(
            [tool.name for tool in self._casting.tools if tool.effect == "delegate"]
        )
        root, origin = session.state.turns[-1], session.state.origin
        session.journal.set_status(session.id, "running")
        await self._run(
            session, root, session.state.setting_of(root), bool(origin and origin.is_foreign)
        )

    async def _run(
        self, session: Session, root: AgentNode, setting: e.Setting, is_foreign: bool
    ) -> None:
        if setting.mode == "plan":
            session.mode = "plan"
        usual = self._turns.root_lane(session)
        setup = self._turns.setup(session, Lane(root.model, usual.backup if usual else None))
        agent = Agent(self._gate, session, setup, root)
        if not session.replay and (
            chosen := self._casting.lanes.override or (is_foreign and usual and usual.primary)
        ):
            agent.model_name = chosen
        session.asks_for_all = is_foreign
        try:
            own = self.trigger_work if root.start.trigger else self.command_work.get(root.role)
            await agent.run(own or self._pipeline_work(session) if root.start.is_command else None)
        finally:
            session.asks_for_all = False

    def _pipeline_work(self, session: Session) -> Work:
        async def work(driver: Agent) -> str:
            running = [p for p in session.state.pipelines.values() if p.place.status == "running"]
            return await self._pipelines.drive(driver, running[0]) if running else ""

        return work

    async def plan(
        self, recording: Recording, redo: Redo | None, turn: str, check: bool
    ) -> ReplayPlan:
        redo = redo and replace(redo, task=self._gate.config.secrets.mask(well_formed(redo.task)))
        snapshots, model = self._gate.snapshots.of(recording.state), self._casting.lanes.override
        return await plan_replay(snapshots, recording, redo, turn, check, model)

    async def check(self, recording: Recording, turns: Sequence[str], run: RunReplay) -> int:
        """Raises at the first difference. Returns how many steps were checked."""
        scratch, steps = await Journal.open(self._gate.config.paths, in_memory=True), 0
        try:
            for turn in turns:
                plan = await self.plan(recording, None, turn, check=True)
                steps += await self._check_turn(plan, Session(scratch, "ask"), run)
        finally:
            await scratch.close()
        return steps

    async def _check_turn(self, plan: ReplayPlan, session: Session, run: RunReplay) -> int:
        pipelines = plan.recording.state.pipelines
        for name in {child.start.stage[0] for child in plan.turn.children if child.start.stage}:
            if change := self._pipelines.change_since(pipelines[name]):
                raise OctituiError(f"The replay differs at {change}")
        await run(plan, session)
        root = session.state.turns[-1]
        if plan.difference or root.status != plan.turn.status:
            raise OctituiError(
                f"The replay differs at {plan.difference or f'its end: {root.error}'}"
            )
        return sum(len(node.steps) for node in root.subtree())

    async def replay(self, session: Session, plan: ReplayPlan) -> None:
        recording, turn, undoing = plan.recording, plan.turn, plan.undoing
        if undoing.conflicts:
            raise OctituiError(f"Nothing was redone, so that no work is lost.\n{undoing}")
        if plan.redo and plan.redo.model:
            await self._gate.models.examine(plan.redo.model, call=bool(undoing.files))
        await copy_into(
            session, recording, e.Forked("replay", recording.id, turn.id, recording.is_foreign)
        )
        setting = recording.state.setting_of(turn)
        session.mode = "plan" if setting.mode == "plan" else session.mode
        session.replay = Replay(plan)
        try:
            root = self._start_root(session, plan, None if recording.is_foreign else setting.model)
            name_after(session, recording, "Redo" if plan.redo else "Replay")
            session.record(e.FilesRestored(undoing.files))
            await session.commit()  # the way back is saved before a file is touched
            await restore(self._gate.snapshots.of(session.state), undoing.files)
            await self._run(session, root, setting, recording.is_foreign)
        finally:
            session.replay = None
        for node in root.subtree():
            if node.status == "stale" and not node.start.stage:
                session.notice(
                    f"{node.name} is stale. Run it again with /redo {node.id}", "warning"
                )

    def _start_root(self, session: Session, plan: ReplayPlan, model: str | None) -> AgentNode:
        start, parts = plan.turn.start, plan.recording.state.parts
        setup = self._turns.setup(session, self._turns.root_lane(session) or Lane(""), start.role)
        attached = [Part(parts[n].source, parts[n].text, parts[n].media) for n in start.parts]
        setting = self._turns.setting(session, model)
        root = start_node(
            session,
            setup,
            start.task,
            attached,
            is_command=start.is_command,
            setting=setting,
            trigger=start.trigger,
        )
        first_stage = plan.turn.children[0].start if start.is_command else None
        is_lead = start.is_command
        for event in plan.events:
            is_lead &= event is not first_stage
            # The user's decision on a card is what set this turn going.
            if isinstance(event, e.Exposed) or (
                is_lead and isinstance(event, e.PipelineStarted | e.PipelineMoved)
            ):
                session.record(event)
        return root
