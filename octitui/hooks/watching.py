"""Turns what happens in sessions into occurrences, and lets hooks refuse or add to a call."""

import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from octitui.agent.approvals import DeniedError
from octitui.agent.session import Session
from octitui.agent.tool import ToolContext, ToolResult
from octitui.display import one_line
from octitui.hooks.definition import TriggerType
from octitui.hooks.occurrences import (
    Occurrence,
    about_agent,
    about_call,
    about_message,
    ending_of,
    is_agent,
)
from octitui.journal import events as e
from octitui.journal.nodes import AgentNode, ToolStep

if TYPE_CHECKING:
    from octitui.hooks.service import Hooks

_TOOLS = re.compile(r"tools\W*?:[ \t]*(\[[^\]:]*|(?:\s*\n\s*-.*)+|[^\n,}]*)", re.I)


def guarded_by(broken_text: str) -> list[str]:
    """The tools that a file which cannot be read was meant to guard, erring towards all."""
    if not re.search(r"(?im)^[^#\n]*before[-_ ]?tool", broken_text):
        return []
    named = re.findall(r"[\w*?][\w*?-]*", " ".join(_TOOLS.findall(broken_text)).lower())
    return named or ["*"]


def hear(hooks: "Hooks", session: Session, event: e.Event) -> None:
    if not (node := session.state.agents.get(event.agent)) or session.is_elsewhere:
        return
    if session.replay and not session.replay.is_live(node):
        return

    def fire(kind: TriggerType | None, values: dict[str, Any]) -> None:
        if kind:
            hooks.fire(Occurrence(kind, values, hooks.chains.get(session, ()), session))

    match event:
        case e.AgentStarted(task=text) | e.MessageAdded(by="user", text=text) if is_agent(node):
            if not (node.parent or session.access or session.replay):
                fire("message_received", about_message(text, "chat", session.id, "user"))
            if isinstance(event, e.AgentStarted):
                fire("agent_started", about_agent(node))
        case e.AgentFinished() if is_agent(node):
            fire(ending_of(node), about_agent(node))
        case e.ApprovalRequested():
            fire("permission_requested", about_call(_call(node, event.step), ""))
        case e.ToolFinished(outcome="ok" | "error", replayed=False):
            if (step := _call(node, event.step)).started_at:
                fire("tool_executed", about_call(step, event.output))


def _call(node: AgentNode, number: int) -> ToolStep:
    step = node.steps[number]
    assert isinstance(step, ToolStep)
    return step


def _occurrence(hooks: "Hooks", kind: TriggerType, context: ToolContext, said: str) -> Occurrence:
    session = context.agent.session
    return Occurrence(kind, about_call(context.step, said), hooks.chains.get(session, ()), session)


async def guard(hooks: "Hooks", context: ToolContext) -> None:
    """Raises DeniedError if a hook refuses the call, or fails to judge it."""
    name = context.step.call.name.lower()
    for error, globs in hooks.broken_guards:
        if any(fnmatchcase(name, each) for each in globs):
            raise DeniedError(f"A hook that guards this tool is broken. The user must fix {error}")
    event = _occurrence(hooks, "before_tool", context, "")
    for match in await hooks.index.matches(event, awaited=True):
        entry, hook = await (await hooks.runner()).awaited(match, event), match.hook
        if entry.status == "error":
            problem = f"The hook {hook.id} did not pass this call:"
            context.agent.session.notice(f"{problem} {one_line(entry.error, 300)}", "warning")
            raise DeniedError(f"{problem}\n{entry.error}\n")
        if entry.status == "success" and hook.file.action.type == "deny":
            raise DeniedError(f"The hook {hook.id} forbids this. {entry.result}".strip())


async def add_feedback(hooks: "Hooks", context: ToolContext, result: ToolResult) -> ToolResult:
    event = _occurrence(hooks, "tool_executed", context, result.output)
    for match in await hooks.index.matches(event, awaited=True):
        entry = await (await hooks.runner()).awaited(match, event)
        if entry.status != "skipped" and (said := entry.error or entry.result):
            output = f"{result.output}\n\nFrom the hook {match.hook.id}:\n{said}"
            result = replace(result, output=output)
    return result
