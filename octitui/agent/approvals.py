"""Gets a call its permission, from the rules or from the user."""

import asyncio
from functools import partial

import msgspec

from octitui.agent.permissions import judge
from octitui.agent.session import Session
from octitui.agent.tool import Arguments, Tool, ToolContext, ToolError, Verdict
from octitui.config.rules import Rule
from octitui.display import as_json, well_formed
from octitui.errors import SetupError
from octitui.journal import events as e


class DeniedError(ToolError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"Refused. {reason} Do not try another way to the same effect.")


class Approvals:
    def __init__(self, attended: bool, assume_yes: bool) -> None:
        self.attended, self.assume_yes = attended, assume_yes

    def can_ask(self, session: Session) -> bool:
        attended = session.access.attended if session.access else None
        return self.attended if attended is None else attended

    def says_yes(self, session: Session) -> bool:
        """`--yes` covers only what the user starts."""
        return self.assume_yes and not session.access

    async def obtain(self, tool: Tool, arguments: Arguments, context: ToolContext) -> None:
        """Returns once the call may run. Raises DeniedError if it may not."""
        session, step = context.agent.session, context.step
        while True:
            ruling = partial(judge, tool, arguments, context)
            verdict = await asyncio.to_thread(ruling) if tool.paths or tool.ruling else ruling()
            if verdict.action == "deny":
                raise DeniedError(verdict.reason)
            if verdict.action == "allow" or (self.says_yes(session) and not verdict.needs_person):
                return
            if not self.can_ask(session):
                fix = _how_to_allow(session, verdict)
                reason = f"{verdict.reason} It needs approval, and nobody is here to give it.{fix}"
                raise DeniedError(reason.strip())
            waiting = session.expect_answer(step)
            if step.status != "asking":
                request = await asyncio.to_thread(_request, tool, arguments, context, verdict)
                session.record(request)
            if answer := await waiting:
                break
        session.record(e.ApprovalAnswered(step.number, answer, agent=step.node.id))
        if answer == "no":
            raise DeniedError("The user said no.")
        if answer != "once":
            await _remember(verdict.rules, context, save=answer == "always" and not session.access)


def _how_to_allow(session: Session, verdict: Verdict) -> str:
    if not session.access:
        return "" if verdict.needs_person else " The user can allow it with --yes."
    rules = ", ".join(verdict.rules)
    return rules and f" The user can add this to the allow list of {session.access.name}: {rules}."


async def _remember(rules: tuple[str, ...], context: ToolContext, save: bool) -> None:
    session, config = context.agent.session, context.config
    session.rules += map(Rule, rules)
    session.reconsider()
    # A rule with a secret in it holds for the session, and is never written down.
    savable = [rule for rule in rules if config.secrets.mask(rule) == rule]
    if save and savable:
        try:
            await asyncio.to_thread(config.allow, savable)
        except SetupError as error:
            session.notice(f"The rule holds for this session only. {error}", "warning")


def _request(
    tool: Tool, arguments: Arguments, context: ToolContext, verdict: Verdict
) -> e.ApprovalRequested:
    step, mask = context.step, context.config.secrets.mask
    request = e.ApprovalRequested(
        step.number,
        tool.name,
        mask(step.subject),
        as_json(step.arguments),
        "text",
        well_formed(verdict.reason),
        tuple(map(mask, verdict.rules)),
        agent=step.node.id,
    )
    detail, syntax = request.detail, request.syntax
    if tool.describe:
        detail = tool.describe(context, **arguments)
    elif tool.command:
        folder = arguments.get("cwd", ".")
        detail, syntax = (
            ("" if folder == "." else f"# in {folder}\n") + arguments[tool.command],
            "shell",
        )
    elif tool.preview:
        try:
            detail, syntax = tool.preview(context, **arguments), "diff"
        except ToolError:
            # An edit that cannot work needs no question. But outside the workspace, the reason
            # why it cannot would tell the model about a file that it has no leave to see.
            if not verdict.reason:
                raise
    return msgspec.structs.replace(request, detail=mask(well_formed(detail)), syntax=syntax)
