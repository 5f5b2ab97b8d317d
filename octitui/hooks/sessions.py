"""The actions that run in a session of their own: an agent, or one tool call."""

import asyncio
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from octitui.agent.access import Access, own_folders
from octitui.agent.loop import Agent
from octitui.agent.session import Job, Session
from octitui.agent.setup import AgentFailedError
from octitui.errors import OctituiError, SetupError
from octitui.hooks.definition import Action, subject_of
from octitui.hooks.delegating import CALL_ROLE, ROLE, delegate
from octitui.hooks.plans import Plan
from octitui.hooks.runs import Run
from octitui.hooks.store import Entry, Store
from octitui.journal.nodes import AgentNode

if TYPE_CHECKING:
    from octitui.hooks.service import Hooks

CUT_OFF = "octitui closed during this run. It may have had effects, so it was not repeated."


class HookSessions:
    def __init__(self, hooks: "Hooks", store: Store) -> None:
        self._hooks, self._store, self._swarm = hooks, store, hooks.swarm

    async def run(self, run: Run, plan: Plan, entry: Entry) -> None:
        """Puts the answer in the entry. Raises if there is none."""
        session = await self._earlier_session(run) or self._swarm.new_session()
        session.access = await asyncio.to_thread(self._access, run)
        session.variables, entry.session = plan.variables, session.id
        self._hooks.chains[session] = (*run.event.chain, run.hook.key)
        if run.is_kept:
            run.session = session.id
            await self._store.note_progress(run.id, session.id, False)
        try:
            if session.is_interrupted or not session.state.turns:
                await self._start(run, plan.action, session)
        finally:
            entry.cost = session.state.spend.cost
        root = session.state.turns[-1]
        entry.result = root.output
        if root.status != "ok":
            raise OctituiError(root.error or f"The agent ended as {root.status}.")

    def _access(self, run: Run) -> Access:
        file, paths, caller = run.hook.file, self._swarm.config.paths, run.event.session
        if file.workspace:
            workspace = (paths.workspace / Path(file.workspace).expanduser()).resolve()
            if not workspace.is_dir():
                raise SetupError(f"The hook's workspace, {workspace}, is not a folder.")
        elif subject_of(file.trigger.type) == "tool":  # where the call's own paths make sense
            workspace = ((caller and caller.access) or paths).workspace
        else:
            workspace = own_folders(paths) / "hooks" / run.hook.key
        return Access(f"hook {run.hook.id}", workspace, file.tools, file.allow)

    async def _earlier_session(self, run: Run) -> Session | None:
        """The one that an earlier process left, unless the run can simply begin again."""
        if not (run.session and await self._swarm.journal.updated_at(run.session)):
            return None
        session = await self._swarm.open_session(run.session)
        root = session.state.turns[-1]
        can_resume = session.is_interrupted and (root.children or not root.start.is_command)
        if can_resume or root.status not in ("interrupted", "cancelled"):
            return session
        if any(map(self._has_acted, root.subtree())):
            raise OctituiError(CUT_OFF)
        return None

    def _has_acted(self, node: AgentNode) -> bool:
        harmless = {t.name for t in self._swarm.casting.tools if t.effect in ("read", "delegate")}
        return any(step.started_at and step.call.name not in harmless for step in node.tool_steps)

    def _start(self, run: Run, action: Action, session: Session) -> asyncio.Task[None]:
        swarm = self._swarm
        if session.is_interrupted:
            return swarm.resume(session)
        session.jobs.append(Job(partial(self._note_sources, run, session)))
        if action.tool:
            return swarm.command(session, CALL_ROLE, run.hook.title, partial(self._call, action))
        if action.role:
            task = swarm.config.secrets.mask(action.prompt)
            work = partial(delegate, swarm.children, action.role, action.model, task)
            return swarm.command(session, ROLE, run.hook.title, work)
        session.model = action.model or None
        return swarm.send(session, action.prompt)

    async def _note_sources(self, run: Run, session: Session) -> None:
        """The flow guard must know what the values in the hook's templates have touched."""
        if run.event.type == "webhook":
            session.expose({"outside": "a webhook"})
        elif run.event.session and run.hook.file.action.prompt:
            session.expose(run.event.session.state.exposures)

    async def _call(self, action: Action, root: Agent) -> str:
        toolbox = self._hooks.parts.toolbox
        tool = toolbox.find(action.tool)
        if not tool or tool.effect == "delegate":
            raise AgentFailedError("tool_error", f'A hook has no tool "{action.tool}".')
        if step_needed := toolbox.missing[tool.family]:
            raise AgentFailedError("tool_error", f"{tool.family} is not set up. {step_needed}")
        step = await root.call(tool, action.args, by="user")
        if step.status != "ok":
            raise AgentFailedError(
                "denied" if step.status == "denied" else "tool_error", step.output
            )
        return step.output
