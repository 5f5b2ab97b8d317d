"""Takes the user's messages to the root agent, and runs commands as turns of their own."""

from collections.abc import Awaitable, Callable

import msgspec
from msgspec.structs import replace

from octitui.agent.gate import Gate
from octitui.agent.loop import Agent, Work, start_node
from octitui.agent.session import Session
from octitui.agent.setup import AgentSetup, Part
from octitui.config.settings import Lane
from octitui.errors import SetupError
from octitui.journal.events import ModelChosen, Setting
from octitui.journal.nodes import AgentNode
from octitui.swarm.attachments import attachments
from octitui.swarm.casting import Casting


class Turns:
    def __init__(self, gate: Gate, casting: Casting) -> None:
        self._gate, self._casting, self._lanes = gate, casting, casting.lanes
        self.own_lane: Callable[[Session], Lane | None] = lambda _: None  # a protocol names its own
        self.beforehand: list[Callable[[Session], Awaitable[None]]] = []
        self.afterwards: list[Callable[[Session, AgentNode], Awaitable[None]]] = []

    @property
    def is_attended(self) -> bool:
        return self._gate.approvals.attended

    def root_lane(self, session: Session) -> Lane | None:
        """A session keeps its model, so that caches hit. -m changes it for one run."""
        if lane := self.own_lane(session):
            return lane
        usual = self._lanes.for_root()
        chosen = session.model or self._lanes.override or session.state.model
        return Lane(chosen, usual.backup if usual else None) if chosen else usual

    async def run(self, session: Session) -> None:
        """Work through all that waits. After a failure, the messages stay in the queue."""
        has_failed = False
        try:
            while session.jobs or (session.queued and not has_failed):
                async with session.locked():
                    if not session.jobs and (lane := self.root_lane(session)):
                        await self._gate.models.start_early(lane.primary)
                    for preparation in self.beforehand:
                        await preparation(session)
                    if not self.own_lane(session):  # a protocol has its own prompts and tools
                        await self._casting.prepare_turn(session)
                    if session.jobs:
                        while session.jobs:
                            await session.jobs.pop(0).run()
                    else:
                        await session.close_interrupted()
                        has_failed = (await self._take_turn(session)).status != "ok"
        finally:
            session.queued += [job.typed for job in session.jobs if job.typed]
            session.jobs.clear()

    def setup(self, session: Session, lane: Lane, role: str = "general") -> AgentSetup:
        general = self._casting.roles.items["general"]
        return replace(self._casting.setup(session, general, "everyday", lane), role=role)

    def setting(self, session: Session, model: str | None = None) -> int:
        tools = tuple(tool.name for tool in self._casting.tools)
        setting = Setting(session.mode, self._lanes.override or model, tools)
        return session.part("setting", msgspec.json.encode(setting).decode())

    def checked_lane(self, session: Session) -> Lane:
        if not (lane := self.root_lane(session)):
            raise SetupError("No model is set up. Run `octitui onboard`, or name one with -m.")
        if not lane.backup:
            self._gate.models.check(lane.primary)
        return lane

    async def _take_turn(self, session: Session) -> AgentNode:
        setup = self.setup(session, lane := self.checked_lane(session))
        attached = await setup.attach(session.queued[0])
        root = await self._run_root(session, setup, session.queued.pop(0), attached)
        if root.status == "ok" and not (session.state.model or self._lanes.override):
            session.record(ModelChosen(lane.primary))
        return root

    async def carry_out(self, session: Session, message: str, work: Work) -> AgentNode:
        """A message to the root that `work` takes up first. It is offered no skills."""
        setup = self.setup(session, lane := self.root_lane(session) or Lane(""))
        attached = await attachments(self._gate.config, session, lane.primary, message)
        return await self._run_root(session, setup, message, attached, work)

    async def _run_root(
        self,
        session: Session,
        setup: AgentSetup,
        message: str,
        parts: list[Part],
        work: Work | None = None,
    ) -> AgentNode:
        root = start_node(session, setup, message, parts, setting=self.setting(session))
        await Agent(self._gate, session, setup, root).run(work)
        for follow_up in self.afterwards:
            await follow_up(session, root)
        return root

    async def command(self, session: Session, role: str, typed: str, work: Work) -> AgentNode:
        """A turn that the engine carries out, with a node in the tree like any other."""
        setup = self.setup(session, self.root_lane(session) or Lane(""), role)
        root = start_node(
            session,
            setup,
            self._gate.config.secrets.mask(typed),
            is_command=True,
            setting=self.setting(session),
        )
        return await Agent(self._gate, session, setup, root).run(work)
