"""A chat in this process: its events, who listens to them, and what waits for the user."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from octitui.agent.access import PART, Access, stored_access
from octitui.config.rules import Rule
from octitui.config.settings import Mode
from octitui.display import progress_text, well_formed
from octitui.errors import OctituiError, SetupError
from octitui.journal import events as e
from octitui.journal.database import JournalError
from octitui.journal.nodes import ModelStep, ToolStep
from octitui.journal.requests import INTERRUPTED
from octitui.journal.state import SessionState
from octitui.journal.store import Journal
from octitui.processes.commands import end_tree

if TYPE_CHECKING:
    from octitui.agent.loop import Agent
    from octitui.agent.replay import Replay

__all__ = ["Access", "Job", "Listener", "Session"]
POLL_SECONDS = 0.25
Listener = Callable[[e.Event], None]


class Job(NamedTuple):
    run: Callable[[], Awaitable[object]]
    typed: str = ""  # by the user, who gets it back if the job is dropped


class Session:
    def __init__(self, journal: Journal, mode: Mode, session_id: str | None = None) -> None:
        self.id = session_id or os.urandom(5).hex()
        self.state = SessionState()
        self.mode = mode
        self._access: Access | None = None
        self.variables: dict[str, str] = {}  # for the environment of its commands
        self.model: str | None = None  # the root's, if the user has just chosen one
        self.rules: list[Rule] = []  # allowed until the app closes
        self.queued: list[str] = []  # typed during a turn, for the root's next model call
        self.jobs: list[Job] = []  # commands that wait for a turn of their own
        self.attachable: set[Path] = set()  # files outside the workspace that the user named
        self.running: dict[str, Agent] = {}
        self.turn: asyncio.Task[None] | None = None
        self.replay: Replay | None = None  # while a turn is being replayed
        self.starts_paused = False
        self.asks_for_all = False  # while a turn from a file is being replayed or resumed
        self.is_elsewhere = False  # another process is running it
        self.commit = journal.commit
        self.journal = journal
        self._listeners: list[Listener] = []
        self._answers: dict[tuple[str, int], asyncio.Future[e.Answer | None]] = {}
        self._unsaved_endings: list[e.Event] = []
        self._known_version = 0.0
        self._read_to = 0

    @property
    def access(self) -> Access | None:
        return self._access or stored_access(self.state)

    @access.setter
    def access(self, access: Access) -> None:
        """Set it before the first turn. Its workspace is made when a turn starts."""
        self._access, self.mode = access, "ask"

    @property
    def busy(self) -> bool:
        return bool(self.turn and not self.turn.done())

    def listen(self, listener: Listener) -> Callable[[], None]:
        """Returns the function that ends the listening."""
        self._listeners.append(listener)
        return lambda: self._listeners.remove(listener)

    def record(self, event: e.Event, quietly: bool = False) -> None:
        """`quietly` tells no listener: the event is a copy of something that happened earlier."""
        self.journal.append(self.id, event)
        (self.state.apply if quietly else self.show)(event)

    def show(self, event: e.Event) -> None:
        """Apply an event without storing it."""
        self.state.apply(event)
        for listener in self._listeners:
            listener(event)

    def show_progress(self, doing: str, done: int = 0, total: int = 0, agent: str = "") -> None:
        self.show(e.Progressed(progress_text(doing, done, total), agent=agent))

    def notice(self, text: str, level: e.Level = "info") -> None:
        self.record(e.Noticed(text, level))

    def expose(self, exposures: Mapping[e.Exposure, str]) -> None:
        for kind, source in exposures.items():
            if kind not in self.state.exposures:
                self.record(e.Exposed(kind, well_formed(source)))

    def part(self, source: str, text: str, media: str = "") -> int:
        """The number under which this piece of a prompt is stored."""
        if (source, text) not in self.state.part_numbers:
            self.record(e.PartStored(len(self.state.parts), source, text, media))
        return self.state.part_numbers[source, text]

    def stop(self, agent: str | None = None) -> None:
        """Stop one agent and all below it, or the whole turn."""
        if self.is_elsewhere:
            self.journal.signal(self.id, agent or "", 0, "stop")
        elif agent in self.running:
            self.running[agent].stop()
        elif agent is None:
            self.cancel_turn()

    def cancel_turn(self) -> None:
        """Only this process's."""
        if self.turn and not self.turn.cancelling():
            self.turn.cancel()

    def expect_answer(self, step: ToolStep) -> asyncio.Future[e.Answer | None]:
        """An answer of None means that the rules have changed: judge the call again."""
        key = step.node.id, step.number
        self._answers[key] = asyncio.get_running_loop().create_future()
        return self._answers[key]

    def answer(self, agent: str, step: int, answer: e.Answer | None) -> None:
        if self.is_elsewhere and answer:
            self.journal.signal(self.id, agent, step, answer)
        elif (waiting := self._answers.pop((agent, step), None)) and not waiting.done():
            waiting.set_result(answer)

    def reconsider(self) -> None:
        for agent, step in list(self._answers):
            self.answer(agent, step, None)

    def set_mode(self, mode: Mode) -> None:
        self.mode = mode
        self.reconsider()

    async def load(self, has_lock: bool = False, close_open: bool = True) -> None:
        """Read the session from the journal. What a dead process left shows as interrupted."""
        self.is_elsewhere = not has_lock and await self.journal.is_running(self.id)
        self._known_version = -1 if self.is_elsewhere else await self.journal.updated_at(self.id)
        state, self._read_to = SessionState(), 0
        await self._catch_up(state, state.apply)
        closes = close_open and not self.is_elsewhere
        self._unsaved_endings = state.endings(state.last_at) if closes else []
        for event in self._unsaved_endings:
            state.apply(event)
        self.state = state

    async def _catch_up(self, state: SessionState, apply: Listener) -> None:
        async for row, page in self.journal.pages(self.id, self._read_to):
            self._read_to = row
            for event in page:
                apply(event)
        drafts = await self.journal.drafts(self.id)
        for node in filter(None, {state.agents.get(draft.agent) for draft in drafts}):
            if isinstance(step := node.current_step, ModelStep):
                step.text = step.thinking = ""
                for draft in drafts:
                    if (draft.agent, draft.step) == (node.id, step.number):
                        apply(draft)

    async def watch(self) -> None:
        """Follow a turn that another process runs, until it ends."""
        while self.is_elsewhere:
            await asyncio.sleep(POLL_SECONDS)
            if await self.journal.is_running(self.id):
                await self._catch_up(self.state, self.show)
            else:
                await self.load()

    async def _obey_signals(self) -> None:
        with suppress(JournalError):  # the turn itself reports that
            while True:
                await asyncio.sleep(POLL_SECONDS)
                for agent, step, answer in await self.journal.take_signals(self.id):
                    if answer == "stop":
                        self.stop(agent or None)
                    else:
                        self.answer(agent, step, answer)

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """Own the session for one turn, starting from whatever other processes have added."""
        lock = await self.journal.lock(self.id)
        if not lock:
            raise OctituiError(
                f"Session {self.id} is running in another process. Wait for it, or start a new one."
            )
        obeying = asyncio.create_task(self._obey_signals())
        try:
            await self.commit()
            if await self.journal.updated_at(self.id) != self._known_version:
                await self.load(has_lock=True)
            self.journal.drop_signals(self.id)
            if self._access:
                await self._settle_in(self._access)
            try:
                yield
            finally:
                if self.state.turns and not self._unsaved_endings:
                    status = self.state.turns[-1].status
                    self._known_version = self.journal.set_status(self.id, status)
                await self.commit()
        finally:
            obeying.cancel()
            lock.release()

    async def _settle_in(self, access: Access) -> None:
        try:
            await asyncio.to_thread(access.workspace.mkdir, parents=True, exist_ok=True)
        except OSError as error:
            problem = f"Cannot use {access.workspace} as a workspace: {error.strerror}."
            raise SetupError(problem) from error
        if not self.state.parts:
            self.part(PART, access.encode())

    @property
    def is_interrupted(self) -> bool:
        """Whether a dead process left its last turn open."""
        return bool(self._unsaved_endings)

    async def close_interrupted(self) -> None:
        """Give up an interrupted turn, since something else is to follow it."""
        if self._unsaved_endings:
            await self._end_survivors()
        for event in self._unsaved_endings:
            self.journal.append(self.id, event)
        self._unsaved_endings = []

    async def reopen(self, reentered: Collection[str]) -> None:
        """Make an interrupted turn ready to go on. Calls to the `reentered` tools stay open."""
        await self._end_survivors()
        await self.load(has_lock=True, close_open=False)
        root, at = self.state.turns[-1], self.state.last_at
        for node in root.subtree():
            for step in (step for step in node.steps if step.status == "running"):
                if isinstance(step, ModelStep):
                    self.record(e.ModelFailed(step.number, "Interrupted.", agent=node.id, at=at))
                elif step.call.name not in reentered:
                    self.record(
                        e.ToolFinished(
                            step.number, "interrupted", INTERRUPTED, agent=node.id, at=at
                        )
                    )
        self.record(e.Resumed(at, agent=root.id))

    async def _end_survivors(self) -> None:
        for node in self.state.turns[-1].subtree():
            for step in node.tool_steps:
                if step.command and not step.result:
                    await asyncio.to_thread(end_tree, step.command.pid, step.command.at)
