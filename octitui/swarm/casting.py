"""Gives an agent its role: the prompt, the tools and the model."""

import asyncio
from collections.abc import Collection
from functools import lru_cache, partial

from octitui.agent.session import Session
from octitui.agent.setup import Abilities, AgentSetup, Part, Prompt
from octitui.agent.tool import Tool
from octitui.agent.toolbox import Toolbox, any_grants, grants
from octitui.config.catalog import MARKDOWN
from octitui.config.settings import Lane
from octitui.config.store import Config
from octitui.errors import FileError, OctituiError
from octitui.journal.nodes import AgentNode, Message
from octitui.models.lanes import Lanes
from octitui.skills.offers import LISTED
from octitui.skills.service import Skills
from octitui.skills.tools import GET
from octitui.swarm import prompts
from octitui.swarm.attachments import attachments
from octitui.swarm.casual import is_casual
from octitui.swarm.instructions import project_instructions
from octitui.swarm.persona import Persona
from octitui.swarm.roles import Role, read_role

BRIEF_INSTRUCTIONS = 1500  # characters of AGENTS.md that a small model gets


class Casting:
    def __init__(self, config: Config, lanes: Lanes, toolbox: Toolbox, skills: Skills) -> None:
        self._config, self.lanes = config, lanes
        self.toolbox, self.skills = toolbox, skills
        self.roles = config.catalog("roles", MARKDOWN, partial(read_role, toolbox=toolbox))
        self.persona = Persona(config)
        self._instructions: list[Part] = []
        self._granted = lru_cache(_granted)  # asked before each model call

    @property
    def tools(self) -> list[Tool]:
        return self.toolbox.ready

    async def prepare_turn(self, session: Session) -> None:
        await self.toolbox.prepare(session)
        try:
            self._instructions = await asyncio.to_thread(project_instructions, self._config)
        except FileError as error:
            session.notice(f"{error} Until then, agents do not see it.", "warning")

    def readiness(self, role: Role) -> tuple[list[str], list[str]]:
        """The role's entries that give it a tool here, and those that give it none."""
        ready = [each for each in role.tools if any(grants(each, tool) for tool in self.tools)]
        return ready, [each for each in role.tools if each not in ready]

    def tools_of(self, role: Role, depth: int, within: Collection[str] | None) -> dict[str, Tool]:
        """`within` names the only tools that the agent may have, whatever its role allows."""
        granted = self._granted(role, depth, tuple(self.tools))
        return {name: tool for name, tool in granted.items() if within is None or name in within}

    def setup(
        self,
        session: Session,
        role: Role,
        lane_name: str,
        lane: Lane,
        within: Collection[str] | None = None,
    ) -> AgentSetup:
        def prompt(node: AgentNode, model: Abilities) -> Prompt:
            if _is_small_talk(node):
                voice = self.persona.prompt(model.small)
                preamble = [] if model.small else [Part("preamble", prompts.PREAMBLE)]
                return Prompt([*preamble, voice, Part("casual", prompts.CASUAL)], {})
            current = self.roles.items.get(role.name, role)
            listed = session.access.tools if session.access else None
            skills = self.skills.offers.layers(session, node, current.name, model.small)
            for_skills = {tool.name: tool for tool in self.skills.tools.all if skills is not None}
            tools = {
                name: tool
                for name, tool in (self.tools_of(current, node.depth, within) | for_skills).items()
                if model.calls_tools and (tool.essential or not model.small)
                if listed is None or any_grants(listed, tool)
            }
            layers = self._layers(session, current, node.depth, model.small, "spawn_child" in tools)
            # Skills change less often than the folder and the date, which come last.
            at = next((n for n, part in enumerate(layers) if part.source == "folder"), len(layers))
            layers[at:at] = [part for part in skills or () if GET in tools or part.source != LISTED]
            if session.mode == "plan":
                layers.append(Part("mode", prompts.PLAN_MODE))
            return Prompt(layers, tools)

        async def attach(message: str) -> list[Part]:
            files = await attachments(self._config, session, lane.primary, message)
            return files + await self._shortlist(session, lane, message)

        background = self.lanes.find("background")
        return AgentSetup(
            role.name,
            lane_name,
            lane,
            prompt,
            attach=attach,
            narrate=partial(self.persona.narrate, session),
            available=self.tools,
            summary_model=background.primary if background else None,
        )

    async def _shortlist(self, session: Session, lane: Lane, message: str) -> list[Part]:
        listed = session.access.tools if session.access else None
        may_use = listed is None or any_grants(listed, self.skills.tools.get)
        if is_casual(message) or not may_use:
            return []
        try:
            model = await self.skills.models.prepare(lane.primary, session.show_progress)
        except OctituiError:  # the turn reports it, or goes on with the backup
            return await self.skills.offers.shortlist(session, message, small=False)
        finally:
            if session.state.waiting_for:
                session.show_progress("")
        return (
            await self.skills.offers.shortlist(session, message, model.small)
            if model.calls_tools
            else []
        )

    def _layers(
        self, session: Session, role: Role, depth: int, small: bool, delegates: bool
    ) -> list[Part]:
        voice = [] if depth else [self.persona.prompt(small)]
        if small:
            job = [Part(f"role {role.name}", f"Your job: {role.description}")] if depth else []
            project = [
                Part(part.source, part.text[:BRIEF_INSTRUCTIONS]) for part in self._instructions
            ]
            return [Part("preamble", prompts.SMALL_MODEL), *voice, *job, *project]
        guide = [prompts.delegation_guide(self.roles.items.values())] if delegates else []
        return [
            Part("preamble", prompts.PREAMBLE),
            *voice,
            Part(f"role {role.name}", role.prompt),
            Part("audience", prompts.AS_CHILD if depth else prompts.AS_ROOT),
            *guide,
            Part("set-up", self.toolbox.guide(role.tools)),
            *([] if session.access else self._instructions),
            *prompts.surroundings((session.access or self._config.paths).workspace),
        ]


def _granted(role: Role, depth: int, tools: tuple[Tool, ...]) -> dict[str, Tool]:
    return {
        tool.name: tool
        for tool in tools
        if (role.allows(tool) if tool.depths is None else depth in tool.depths)
    }


def _is_small_talk(node: AgentNode) -> bool:
    """Not if the turn has become more, or if an earlier request is still unanswered."""
    if node.parent or node.steps:
        return False
    *before, last = node.conversation.history[-2:]
    follows_a_request = any(isinstance(entry, Message) and entry.by == "user" for entry in before)
    return isinstance(last, Message) and not follows_a_request and is_casual(last.text)
