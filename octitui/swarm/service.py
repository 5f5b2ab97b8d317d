"""Opens sessions and starts their turns."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from functools import partial

from octitui.agent.loop import Work
from octitui.agent.parts import Parts
from octitui.agent.session import Job, Session
from octitui.agent.toolbox import Family
from octitui.display import well_formed
from octitui.errors import OctituiError, SetupError
from octitui.journal.events import Event
from octitui.journal.nodes import Pipeline
from octitui.skills.service import Skills
from octitui.swarm.casting import Casting
from octitui.swarm.children import Children
from octitui.swarm.delegation import Delegation
from octitui.swarm.pipelines.cards import Decision, read_decision
from octitui.swarm.pipelines.service import Pipelines
from octitui.swarm.reruns import Reruns
from octitui.swarm.skill_work import SkillWork
from octitui.swarm.turns import Turns

MAX_MESSAGE_CHARACTERS = 4_000_000


class Swarm:
    def __init__(self, parts: Parts, skills: Skills) -> None:
        self.config, self.journal = parts.config, parts.journal
        self.casting = Casting(parts.config, parts.lanes, parts.toolbox, skills)
        self.children = Children(self.casting)
        self.pipelines = Pipelines(parts.config, self.casting, self.children)
        parts.toolbox.add(
            Family("swarm", [*Delegation(self.children).tools, *self.pipelines.tools])
        )
        self.turns = Turns(parts.gate, self.casting)
        self.reruns = Reruns(parts.gate, self.casting, self.turns, self.pipelines)
        self.skill_work = SkillWork(self)
        self.session_listeners: list[Callable[[Session], None]] = []  # told of each that is opened
        self._busy: set[Session] = set()

    async def stop_turns(self) -> None:
        turns = [session.turn for session in self._busy if session.turn]
        for session in self._busy:
            session.cancel_turn()
        await asyncio.gather(*turns, return_exceptions=True)

    @property
    def running_turns(self) -> int:
        return sum(session.busy for session in self._busy)

    def new_session(self, session_id: str | None = None) -> Session:
        session = Session(self.journal, self.config.settings.permissions.mode, session_id)
        for listener in self.session_listeners:
            listener(session)
        return session

    async def open_session(self, session_id: str | None = None) -> Session:
        """By its id or the start of it. With none, this workspace's newest."""
        session = self.new_session(await self.journal.find(session_id))
        await session.load()
        return session

    def send(self, session: Session, message: str) -> asyncio.Task[None]:
        """Start a turn, join the one that is running, or answer a pipeline's card."""
        if not message.strip():
            raise SetupError("The message is empty. Say what you want done.")
        if len(message) > MAX_MESSAGE_CHARACTERS:
            raise SetupError("The message is over 4 million characters. Put the text in a file.")
        return self._deliver(session, self.config.secrets.mask(well_formed(message)))

    def _deliver(self, session: Session, message: str) -> asyncio.Task[None]:
        cards = session.state.cards
        answered = [(card, said) for card in cards if (said := read_decision(message, card))]
        if answered and len(cards) > 1:
            names = ", ".join(f'{card.id} "{card.start.title}"' for card in cards)
            raise SetupError(
                f"Several pipelines wait: {names}. Pick one: /pipeline approve {cards[0].id}"
            )
        if answered:
            return self.drive_pipeline(session, message, *answered[0])
        session.queued.append(message)
        return self._work(session)

    def drive_pipeline(
        self, session: Session, typed: str, pipeline: Pipeline, decision: Decision | None = None
    ) -> asyncio.Task[None]:
        asked = pipeline.place

        async def job() -> None:
            current = session.state.pipelines[pipeline.id]
            # An answer is for the card that the user saw, never for a later one.
            if current.place != asked:
                raise OctituiError(
                    f"Pipeline {pipeline.id} has moved on since. See /pipeline list."
                )
            work = partial(self.pipelines.drive, pipeline=current, decision=decision)
            await self.turns.command(session, "pipeline", typed, work)

        return self.submit(session, job, typed)

    def command(self, session: Session, role: str, typed: str, work: Work) -> asyncio.Task[None]:
        """Queue a turn that `work` carries out instead of a model."""
        return self.submit(
            session, partial(self.turns.command, session, role, well_formed(typed), work), typed
        )

    def submit(
        self, session: Session, job: Callable[[], Awaitable[object]], typed: str = ""
    ) -> asyncio.Task[None]:
        """Run the job under the session's lock, once the turn that is running has ended."""
        session.jobs += [Job(session.close_interrupted), Job(job, typed)]
        return self._work(session)

    def resume(self, session: Session) -> asyncio.Task[None]:
        """Finish a turn that a crash cut off, or a pipeline that is paused."""
        session.jobs.append(Job(partial(self.reruns.resume, session)))
        return self._work(session)

    def _work(self, session: Session) -> asyncio.Task[None]:
        if not session.turn or session.turn.done():
            self._busy = {session, *(each for each in self._busy if each.busy)}
            session.turn = asyncio.create_task(self.turns.run(session))
        return session.turn

    async def run(
        self, message: str, session: Session | None = None
    ) -> AsyncGenerator[Event, None]:
        """Run one turn, in a new session unless one is given, and yield its events."""
        session = session or self.new_session()
        self.send(session, message)
        async with aclosing(self.follow(session)) as events:
            async for event in events:
                yield event

    async def follow(self, session: Session) -> AsyncGenerator[Event, None]:
        """Yield the events of the turn that has just been started. Closing this stops the turn."""
        if not (turn := session.turn):
            return
        events: asyncio.Queue[Event | None] = asyncio.Queue()
        stop_listening = session.listen(events.put_nowait)
        turn.add_done_callback(lambda _: events.put_nowait(None))
        try:
            while event := await events.get():
                yield event
            if not turn.cancelled():
                turn.result()
        finally:
            stop_listening()
            session.cancel_turn()
            await asyncio.wait([turn])
            session.queued.clear()
