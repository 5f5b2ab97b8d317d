"""The work on skills that needs an agent: asking, calling one by name, and evolving."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import TYPE_CHECKING

from octitui.agent.access import Access, own_folders
from octitui.agent.loop import Agent
from octitui.agent.session import Session
from octitui.display import well_formed
from octitui.errors import OctituiError, SetupError
from octitui.journal.events import Noticed
from octitui.journal.nodes import AgentNode
from octitui.skills.tools import request_of

if TYPE_CHECKING:
    from octitui.skills.diagnosis import Explanation
    from octitui.skills.evolution import Evolution
    from octitui.swarm.asking import Answer, Asking
    from octitui.swarm.service import Swarm

MAX_QUERY = 1_000_000


class SkillWork:
    def __init__(self, swarm: "Swarm") -> None:
        self._swarm, self._skills = swarm, swarm.casting.skills
        swarm.turns.afterwards.append(self._after_turn)

    def start(
        self, session: Session, query: str, name: str = "", stop_at_setup: bool = False
    ) -> "Asking":
        """Queue a turn that routes the request, or with `name` gives it to that skill."""
        from octitui.swarm.asking import Asking

        if not (query.strip() or name) or len(query) > MAX_QUERY:
            raise SetupError("Say what you want done, in up to a million characters.")
        query = self._swarm.config.secrets.mask(well_formed(query))
        asking, typed = Asking(self._skills, query, name, stop_at_setup), query
        if name:
            typed = f"/{name} {query}".strip()
        else:
            self._swarm.turns.checked_lane(session)
        job = partial(self._swarm.turns.carry_out, session, typed, asking.work)
        self._swarm.submit(session, job, typed)
        return asking

    async def ask(
        self,
        query: str,
        session: Session | None = None,
        among: Collection[str] | None = None,
        stop_at_setup: bool = False,
    ) -> "Answer":
        """Run the skill that fits the request. If none does, the root agent answers.

        `among` names the only skills that the session has from now on. With `stop_at_setup`, a
        first pick that lacks a key or a program is not made up for by a direct answer.
        """
        session = session or self._swarm.new_session()
        if among is not None:
            self._skills.scopes[session] = self._skills.scope(session)._replace(among=among)
        asking = self.start(session, query, stop_at_setup=stop_at_setup)
        async for _ in self._swarm.follow(session):
            pass
        return asking.answer

    async def rate_turn(self, session: Session, positive: bool, comment: str = "") -> list[str]:
        """A thumb for the skills of the newest turn that used any. Returns what to tell."""
        await self._skills.library.shelf()
        if not (turn := next(filter(self._skills.used_in, _messages(session)), None)):
            raise OctituiError("No skill has run in this chat, so there is none to rate.")
        said, query = [], request_of(turn)
        for name in self._skills.used_in(turn):
            key = f"{session.id} {turn.id}"
            if await self._skills.rate(name, positive, comment, query=query, key=key):
                stars = (await self._skills.records.usage()).of(name).stars
                learned = " Requests like that one will find it sooner." * bool(positive and query)
                said.append(f"{name} now has {stars:.1f} stars.{learned}")
            else:
                said.append(f"You have given {name} that thumb for this answer already.")
        session.show_progress(f"{said[-1]} Looking for a way to improve it")
        try:
            return said + await self.evolve()
        finally:
            session.show_progress("")

    async def why(
        self, name: str, query: str = "", session: Session | None = None
    ) -> "Explanation":
        """With no `query`, for the session's last message. An earlier one is looked up."""
        from octitui.skills.diagnosis import explain

        if not session and (found := await self._swarm.journal.sessions(saying=query.strip())):
            session = await self._swarm.open_session(found[0].id)
        sent = _messages(session) if session else ()
        turn = next((each for each in sent if query.strip() in ("", each.start.task.strip())), None)
        if not (query := query.strip() or (request_of(turn) if turn else "")):
            raise SetupError(
                "There is no earlier message to explain. Add a request after the name."
            )
        return await explain(
            self._skills, name, query, (session.state, turn) if session and turn else None
        )

    async def _after_turn(self, session: Session, root: AgentNode) -> None:
        await self._skills.note_turn(session, root)
        if session.access:
            return
        is_routed = any(step.by == "router" for step in root.tool_steps)  # `ask` asks by itself
        used = ", ".join(self._skills.used_in(root))
        if used and not is_routed and self._swarm.turns.is_attended:
            session.show(
                Noticed(f"Did {used} help? /good or /bad teaches the router.", "narration")
            )
        for line in await self.evolve():
            session.show(Noticed(line))

    @property
    def evolution(self) -> "Evolution":
        from octitui.skills.evolution import Evolution

        return Evolution(self._skills, self.think)

    async def evolve(self) -> list[str]:
        is_due = self._swarm.config.settings.evolution.enabled and self._skills.signalled
        return await self.evolution.catch_up() if is_due else []

    async def think(self, title: str, instructions: str, text: str) -> str:
        """One request to a model, in a session of its own, so that it is journalled like any."""
        swarm, session = self._swarm, self._swarm.new_session()
        session.access = Access("skills", own_folders(swarm.config.paths) / "skills", ())
        lane = swarm.casting.lanes.find("background") or swarm.turns.checked_lane(session)
        session.model = lane.primary

        async def work(agent: Agent) -> str:
            return await agent.gate.aside(agent, await agent.prepare_model(), instructions, text)

        await swarm.command(session, "skills", title, work)
        if (root := session.state.turns[-1]).status != "ok":
            raise OctituiError(root.error)
        return root.output


def _messages(session: Session) -> Iterator[AgentNode]:
    """The turns that the user's messages began, newest first."""
    return (turn for turn in reversed(session.state.turns) if not turn.start.is_command)
