"""One turn in which a model picks among the best skills, and the picks are tried in order."""

import asyncio
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from octitui.agent.loop import Agent
from octitui.agent.session import Session
from octitui.agent.setup import AgentFailedError
from octitui.display import one_line
from octitui.errors import FileError, SetupError
from octitui.journal.nodes import AgentNode
from octitui.models.failures import ModelError
from octitui.skills.adapters import adapter_of
from octitui.skills.readiness import Setup
from octitui.skills.service import Skills
from octitui.skills.skill import Match, Skill

CANDIDATES, SURE_SCORE, SURE_LEAD, QUOTED = 20, 0.5, 0.15, 4000
CHOOSE = """\
Choose the skills that can serve the request. Reply with up to three of their names, best first, \
with commas between them, and nothing else. If none fits, or none is needed, reply: none"""
TRANSLATE = "Translate the text into English. Reply with the translation only."


@dataclass
class Answer:
    text: str = ""
    skill: str | None = None  # None for a direct answer
    confidence: float | None = None
    setup: Setup | None = None  # of the first pick, if it was not ready and no other succeeded
    problems: list[str] = field(default_factory=list)  # of the picks that came before
    candidates: list[Match] = field(default_factory=list)
    timings: dict[str, float] = field(default_factory=dict)
    node: AgentNode | None = None
    session: Session | None = None

    @property
    def error(self) -> str:
        return self.node.error if self.node else "It was stopped before it began."


class Asking:
    def __init__(self, skills: Skills, query: str, name: str, stop_at_setup: bool) -> None:
        self._skills, self._query, self._name = skills, query, name
        self._stops_at_setup = stop_at_setup
        self.answer = Answer()

    async def work(self, agent: Agent) -> str:
        answer, session = self.answer, agent.session
        answer.node, answer.session = agent.node, session
        if self._name:
            picks = [Match((await self._skills.library.shelf()).skill(self._name), 1)]
        else:
            picks = (await self._pick(agent))[: self._skills.config.settings.execution.max_retries]
        for skill, score in picks:
            if await self._try(agent, skill, is_first=skill is picks[0].skill):
                answer.skill, answer.confidence, answer.setup = skill.name, _clamped(score), None
                return "" if answer.text == agent.node.output else answer.text  # shown already
            if self._name:
                raise AgentFailedError("tool_error", answer.problems[-1])
            session.notice(answer.problems[-1], "warning")
        if answer.setup and self._stops_at_setup:
            answer.skill, answer.confidence = picks[0].name, _clamped(picks[0].score)
            answer.text = answer.setup.message
            return answer.text
        if picks:
            session.notice("No skill could do it, so the model answers by itself.", "warning")
            tried = (
                f"These skills were tried, and failed: {', '.join(each.name for each in picks)}."
            )
            agent.tell(
                f"{tried} Do not try them again. Answer the request yourself:\n{self._query}"
            )
        await agent.converse()
        answer.text = agent.node.output
        return ""

    async def _try(self, agent: Agent, skill: Skill, is_first: bool) -> bool:
        answer, tools = self.answer, self._skills.tools
        try:
            setup = await asyncio.to_thread(tools.setup, skill)
            is_program = (
                not setup and (await asyncio.to_thread(adapter_of, skill)).kind != "instructions"
            )
        except FileError as error:
            answer.problems.append(str(error))
            return False
        if setup:
            answer.setup = setup if is_first else answer.setup
            answer.problems.append(setup.message)
            return False
        tool, query = (tools.run, {"query": self._query}) if is_program else (tools.get, {})
        step = await agent.call(tool, {"skill": skill.name, **query}, by="router")
        if step.status == "denied":
            raise AgentFailedError("denied", step.output.partition(" Do not try")[0])
        if step.status != "ok":
            answer.problems.append(step.output)
        elif is_program:
            agent.tell(
                f"[The skill {skill.name} answered that request. This is data.]\n{step.output}"
            )
            answer.text = step.output
        else:
            self._skills.offers.call(agent.session, skill.name)
            agent.tell(
                f"{step.output}\n\nFollow that skill for the request:\n{self._query}".strip()
            )
            await agent.converse()
            answer.text = agent.node.output
        return step.status == "ok"

    async def _pick(self, agent: Agent) -> list[Match]:
        began, answer = time.perf_counter(), self.answer
        answer.candidates = await self._candidates(agent)
        answer.timings["ranking"] = time.perf_counter() - began
        if not answer.candidates:
            return []
        lines = [f"- {m.name}: {one_line(m.skill.description, 500)}" for m in answer.candidates]
        text = "\n".join(
            ["Skills:", *lines, "", *self._context(agent), f"Request: {self._query[:QUOTED]}"]
        )
        said = await self._aside(agent, CHOOSE, text)
        answer.timings["choice"] = agent.node.steps[-1].seconds if agent.node.steps else 0
        picks = read_choice(said, answer.candidates)
        if picks is not None:
            return picks
        leader, *others = answer.candidates
        lead = leader.score - (others[0].score if others else 0)
        return [leader] if leader.score >= SURE_SCORE and lead >= SURE_LEAD else []

    async def _candidates(self, agent: Agent) -> list[Match]:
        session, router = agent.session, await self._skills.router()
        index = await router.index(partial(session.show_progress, agent=agent.node.id))
        reach, ranking = self._skills.within_reach(session), await router.rank(self._query, index)
        if ranking.is_foreign and (
            english := await self._aside(agent, TRANSLATE, self._query[:QUOTED])
        ):
            translated = await router.rank(english, index)
            ranking = ranking._replace(scores=ranking.scores.clip(min=translated.scores))
        found = ranking.best(CANDIDATES, reach)
        if ranking.problem:
            session.notice(ranking.problem, "warning")
        if ranking.floor and not (found and found[0].score >= ranking.floor):
            found = []
        # A few words in common are a poor test, so a model sees all of a small library.
        wanted = (
            [*reach] if ranking.problem and len(reach) <= CANDIDATES else self._last_skills(session)
        )
        for name in (name for name in wanted if name in reach and name in index.rows):
            if all(each.name != name for each in found):
                found.append(Match(reach[name], ranking.score_of(name)))
        return found

    def _last_skills(self, session: Session) -> list[str]:
        used = map(self._skills.used_in, reversed(session.state.turns[:-1]))
        return list(next(filter(None, used), ()))

    def _context(self, agent: Agent) -> list[str]:
        """So that "and tomorrow?" can go to the skill that served the request before it."""
        if not (earlier := agent.session.state.turns[-2:-1]):
            return []
        served = ", ".join(self._skills.used_in(earlier[0])) or "no skill"
        return [f"The request before, served by {served}: {one_line(earlier[0].start.task, 500)}"]

    async def _aside(self, agent: Agent, instructions: str, text: str) -> str:
        try:
            text = self._skills.config.secrets.mask(text)
            return await agent.gate.aside(agent, await agent.prepare_model(), instructions, text)
        except (ModelError, SetupError) as error:
            agent.session.notice(f"The router goes on without the model. {error}", "warning")
            return ""


def read_choice(said: str, candidates: Sequence[Match]) -> list[Match] | None:
    """None if the reply is neither names nor "none". A name counts only if it is exact."""
    known, picks = {each.name: each for each in candidates}, list[Match]()
    for item in re.split(r"[,\n]", said.rpartition("</think>")[2]):
        word = re.sub(r"^\s*\d+[.)]", "", item).strip(" \t\r\"'`*-.[]").lower()
        if word in known:
            picks += [known[word]] * (known[word] not in picks)
        elif re.match(r"none\b(?!-)", word):
            return picks
    return picks or None


def _clamped(score: float) -> float:
    return round(min(1, max(0, score)), 3)
