"""Tries a skill in the sandbox, as a turn of the chat that its model never sees."""

import asyncio
import shlex
from collections.abc import Callable

from msgspec.structs import replace

from octitui.agent.loop import Agent, start_node
from octitui.agent.session import Session
from octitui.agent.setup import AgentFailedError, Part, Prompt
from octitui.errors import SetupError
from octitui.journal.nodes import AgentNode
from octitui.skills.contents import visible_files, workspace_inputs
from octitui.skills.sandbox_tools import SkillBox
from octitui.skills.service import Scope
from octitui.skills.skill import Skill
from octitui.skills.tools import script_report
from octitui.swarm import prompts
from octitui.swarm.service import Swarm


def start_trying(
    swarm: Swarm,
    session: Session,
    skill: Skill,
    typed: str,
    on_start: Callable[[AgentNode], object] = str,
) -> asyncio.Task[None]:
    """`typed` is a script with its arguments, or else a request."""

    async def work(agent: Agent) -> str:
        on_start(agent.node)
        first, files = typed.split()[0], await asyncio.to_thread(visible_files, skill)
        is_script = f"scripts/{first.removeprefix('scripts/')}" in files
        return await (_script if is_script else _request)(swarm, agent, skill, typed)

    return swarm.command(session, "skills", f"/try {skill.name} {typed}", work)


async def _script(swarm: Swarm, agent: Agent, skill: Skill, typed: str) -> str:
    command, _, stdin = typed.partition(" <<< ")
    try:
        script, *args = shlex.split(command)
    except ValueError as error:
        raise SetupError("A quote is open in the arguments. Close it.") from error
    skills, session = swarm.casting.skills, agent.session
    usual, skills.scopes[session] = skills.scope(session), Scope(draft=skill, is_trial=True)
    try:
        arguments = {"skill": skill.name, "script": script, "args": args, "stdin": stdin}
        step = await agent.call(skills.tools.script, arguments, by="router")
    finally:
        skills.scopes[session] = usual
    if step.status != "ok":
        raise AgentFailedError(
            "denied" if step.status == "denied" else "tool_error", script_report(step.output)
        )
    return f"````text\n{script_report(step.output)}\n````"


async def _request(swarm: Swarm, parent: Agent, skill: Skill, request: str) -> str:
    session, own = parent.session, f"/skills/{skill.name}"
    words = tuple(word.strip("@\"'.,;?!") for word in request.split())
    workspace = (session.access or swarm.config.paths).workspace
    _, inputs = await asyncio.to_thread(workspace_inputs, swarm.config, workspace, words)
    box = SkillBox(swarm.casting.skills.sandboxes, {skill.name: skill}, inputs=inputs)
    system = [
        Part("preamble", prompts.PREAMBLE),
        Part("sandbox", box.guide([skill.name])),
        Part(f"skill {skill.name}", await asyncio.to_thread(skill.instructions, request, own)),
    ]
    prompt = Prompt(system, {tool.name: tool for tool in box.tools([skill.name])})
    setup = swarm.turns.setup(session, swarm.turns.checked_lane(session), skill.name)
    setup = replace(setup, prompt=lambda *_: prompt)
    node = start_node(
        session, setup, parent.gate.config.secrets.mask(request), parent=parent.node.id
    )
    try:
        await Agent(parent.gate, session, setup, node).run()
    finally:
        await box.close()
    if node.status != "ok":
        raise AgentFailedError(node.status, node.error, node.output)
    return node.output
