"""Builds the parts and joins them. This is the public Python API, and all that the fronts call."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from octitui.agent.approvals import Approvals
from octitui.agent.forks import copy_into, name_after
from octitui.agent.gate import Gate
from octitui.agent.parts import Parts
from octitui.agent.permissions import idle_rules
from octitui.agent.replay_plan import Redo, ReplayPlan
from octitui.agent.session import Session
from octitui.agent.toolbox import Toolbox
from octitui.config.paths import Paths
from octitui.config.store import Config
from octitui.errors import OctituiError
from octitui.hooks.service import Hooks
from octitui.journal.events import Forked
from octitui.journal.recordings import Recording, read_export
from octitui.journal.store import Journal
from octitui.knowledge.service import Knowledge
from octitui.models import http, price_list
from octitui.models.client import Models
from octitui.models.embeddings import Embedder
from octitui.models.lanes import Lanes
from octitui.protocols.host import Handlers
from octitui.protocols.service import Protocols
from octitui.sandbox.service import Sandboxes
from octitui.skills.service import Skills
from octitui.swarm.service import Swarm
from octitui.tools.families import add_families
from octitui.tools.mcp.servers import McpServers


class Engine(Swarm):
    def __init__(
        self,
        config: Config,
        journal: Journal,
        model: str | None,
        approvals: Approvals,
        closing: AsyncExitStack,
    ) -> None:
        """Reads the bundled files and the user's, so `open` calls it in a thread."""
        self.models, self.lanes, self.toolbox = Models(config), Lanes(config, model), Toolbox()
        self.gate = Gate(config, self.models, approvals)
        self.closing = closing
        self.debugger = self.gate.debugger
        self.embedder = Embedder(config, self.models, spare_a_core=approvals.attended)  # for keys
        self.sandboxes = Sandboxes(config)
        closing.callback(self.gate.snapshots.close)
        for part in (self.models, self.embedder, self.sandboxes):
            closing.push_async_callback(part.close)
        parts = Parts(config, journal, self.models, self.lanes, self.gate, self.toolbox, closing)
        add_families(parts)
        self.mcp = McpServers(parts)
        self.knowledge = Knowledge(parts, self.embedder)
        self.skills = Skills(parts, self.embedder, self.sandboxes, self.mcp)
        super().__init__(parts, self.skills)
        self.route, self.ask = self.skills.route, self.skill_work.ask
        self.hooks = Hooks(parts, self)
        self.protocols = Protocols(parts, self, self.skills, self.sandboxes, self.mcp)
        closing.push_async_callback(self.stop_turns)

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        model: str | None = None,
        *,
        workspace: str | Path | None = None,
        home: str | Path | None = None,
        yes: bool = False,
        attended: bool = False,
    ) -> AsyncIterator["Engine"]:
        """`model` serves every lane. `yes` approves what would ask.

        With `attended`, a call that asks waits for `Session.answer`. Without, it is refused.
        """
        config = await asyncio.to_thread(lambda: Config(Paths.find(home, workspace)))
        async with AsyncExitStack() as stack:
            journal = await Journal.open(config.paths)
            stack.push_async_callback(journal.close)
            model = (model or os.environ.get("OCTITUI_MODEL", "")).strip() or None
            approvals = Approvals(attended, yes)
            yield await asyncio.to_thread(cls, config, journal, model, approvals, stack)

    @property
    def problems(self) -> list[str]:
        """What is wrong in the user's files. Each keeps its last good version."""
        found = [
            *map(str, (*self.config.problems, *self.mcp.problems)),
            *idle_rules(self.config, self.toolbox.known),
        ]
        return found + self.protocols.problems + list(filter(None, [self.casting.persona.problem]))

    async def open_protocol(
        self,
        name: str | Path,
        input: Mapping[str, Any] | None = None,
        tools: Handlers | None = None,
        session: Session | None = None,
    ) -> Session:
        """A chat with a protocol, by its slug or its folder. `tools` run those it declares."""
        session = session or self.new_session()
        self.protocols.bind(session, await self.protocols.find(name), input, tools)
        return session

    def trigger(
        self, session: Session, name: str, input: Mapping[str, Any] | None = None
    ) -> asyncio.Task[None]:
        """Start one of the protocol's triggers. `follow` yields its events."""
        return self.protocols.triggers.fire(session, name, input or {})

    def _deliver(self, session: Session, message: str) -> asyncio.Task[None]:
        if self.protocols.is_bound(session):
            return self.protocols.triggers.send(session, message)
        return super()._deliver(session, message)

    async def recording(self, source: Session | Path) -> Recording:
        """A path names an exported session."""
        if isinstance(source, Path):
            return await asyncio.to_thread(read_export, source)
        if source.busy or await self.journal.is_running(source.id):
            raise OctituiError("That session is still running. Wait for it, or stop it.")
        return Recording(source.id, await self.journal.events(source.id))

    async def plan_replay(
        self,
        source: Session | Path | Recording,
        redo: Redo | None = None,
        turn: str = "",
        check: bool = False,
    ) -> ReplayPlan:
        """Work out what a replay would do, without doing it."""
        recording = source if isinstance(source, Recording) else await self.recording(source)
        return await self.reruns.plan(recording, redo, turn, check)

    def start_replay(self, plan: ReplayPlan, session: Session | None = None) -> Session:
        """Start the turn in a new session, and return that."""
        session = session or self.new_session()
        self.submit(session, partial(self.reruns.replay, session, plan))
        return session

    async def check(self, source: Session | Path, turn: str = "") -> int:
        """Replay with no live step, and raise at the first difference. Returns the steps checked.

        Of a file all turns are checked, and of a session the last. Nothing is saved.
        """
        recording, names = await self.recording(source), [turn]
        if isinstance(source, Path) and not turn:
            names = [each.id for each in recording.replayable_turns()]
        return await self.reruns.check(recording, names, self._replay_to_the_end)

    async def _replay_to_the_end(self, plan: ReplayPlan, session: Session) -> None:
        async for _ in self.follow(self.start_replay(plan, session)):
            pass

    async def import_session(self, path: Path) -> Session:
        recording, session = await self.recording(path), self.new_session()
        async with session.locked():
            await copy_into(session, recording, Forked("import", recording.id, is_foreign=True))
            name_after(session, recording, "Imported")
        return await self.open_session(session.id)

    def preload(self, model: str) -> None:
        """What every first turn needs. It blocks, so call it in a thread."""
        http.begin_import()
        import filelock  # noqa: F401

        price_list.listing(model)
        for tool in self.toolbox.ready:
            _ = tool.schema

    async def warm_up(self, session: Session) -> None:
        """Load the model and the skills while the user types. A failure waits for the turn."""
        if session.state.protocol:
            await self.protocols.host(session)
        if (lane := self.turns.root_lane(session)) and lane.primary:
            with suppress(OctituiError):
                await self.models.prepare(lane.primary, session.show_progress)
            session.show_progress("")
        await self.skills.offers.warm_up(session)
