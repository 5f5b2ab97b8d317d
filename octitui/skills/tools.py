"""The three tools with which an agent uses a skill. `ask` and `/name` make the same calls."""

import asyncio
import re
import shlex
import shutil
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from octitui.agent.outputs import MAX_RESULT_CHARACTERS
from octitui.agent.tool import Tool, ToolContext, ToolError, ToolResult, Verdict
from octitui.config.files import read_text
from octitui.config.secrets import is_secret
from octitui.errors import OctituiError, suggest
from octitui.journal.nodes import AgentNode
from octitui.skills.contents import fingerprint, visible_files, workspace_inputs
from octitui.skills.skill import Skill

if TYPE_CHECKING:
    from octitui.skills.readiness import Setup
    from octitui.skills.sandbox_tools import SkillBox
    from octitui.skills.service import Skills

GET, RUN, RUN_SCRIPT = "get_skill", "run_skill", "run_skill_script"
MAX_INSTRUCTIONS, SHOWN_FILES = 80_000, 40
_COMMAND = re.compile(r"\A/[\w-]+(\s+|\Z)")


def request_of(node: AgentNode) -> str:
    """Without the /name that called a skill."""
    return _COMMAND.sub("", node.start.task)


def _request(ctx: ToolContext, skill: str, query: str) -> str:
    return query


def _command(ctx: ToolContext, skill: str, script: str, args: tuple[str, ...], stdin: str) -> str:
    return f"{skill}: {shlex.join([script, *args])}{f' <<< {stdin}' * bool(stdin)}"


class SkillTools:
    def __init__(self, skills: "Skills") -> None:
        self._skills = skills
        options: dict[str, Any] = {"family": "skills", "essential": True}
        self.get = Tool(self.get_skill, effect="read", ruling=self._rule_keys, **options)
        self.run = Tool(
            self.run_skill, effect="send", ruling=self._rule_code, describe=_request, **options
        )
        self.script = Tool(
            self.run_skill_script,
            effect="run",
            ruling=self._rule_script,
            describe=_command,
            **options,
        )
        self.all = [self.get, self.run, self.script]

    def _find(self, ctx: ToolContext, name: str) -> Skill:
        """It may read the disk."""
        session, shelf = ctx.agent.session, self._skills.library.read()
        known = self._skills.within_reach(session)
        entry = None if name in known else shelf.get(name)
        skill = known.get(entry.skill.name if entry else name)
        is_chosen = ctx.step.by != "model" or name in self._skills.offers.chosen(session)
        if skill and (skill.for_models or is_chosen):
            return skill
        hint = suggest(name, [each for each in known if known[each].for_models])
        hint = hint if 0 < len(known) <= 20 or hint.startswith("Did") else "Go on without it."
        raise ToolError(f'There is no skill "{name}" here. {hint}')

    def setup(self, skill: Skill) -> "Setup | None":
        """All that would stop the skill from running. It reads the disk."""
        from octitui.skills.adapters import adapter_of
        from octitui.skills.readiness import Readiness, for_programs

        readiness = Readiness(self._skills.config)
        if setup := readiness.setup(skill):
            return setup
        if (adapter := adapter_of(skill)).kind == "instructions":
            return readiness.setup_of_instructions(skill)
        absent = [name for name in adapter.command[:1] if not ("/" in name or shutil.which(name))]
        return for_programs(skill, absent) if absent else None

    def _ready(self, ctx: ToolContext, name: str) -> Skill:
        if setup := self.setup(skill := self._find(ctx, name)):
            raise ToolError(f"{setup.message}\nTell the user this. Do not work around it.")
        return skill

    def _approval(self, ctx: ToolContext, tool: str, skill: Skill, doing: str) -> Verdict:
        """It covers the files, which hold the endpoint and the keys' names, and so any change."""
        from octitui.skills.adapters import keys_of

        if skill.is_bundled or self._skills.scope(ctx.agent.session).is_approved(skill):
            return Verdict("allow")
        rule = f"{tool}({skill.name}@{fingerprint(skill.folder)[:20]})"
        if rule in map(str, ctx.config.settings.permissions.allow):
            return Verdict("allow")  # also for a hook or a remote caller that may use the skill
        keys = ", ".join(keys_of(skill, ctx.config))
        reason = f"The skill {skill.name} is new or has changed. {doing}"
        return Verdict("ask", f"{reason}{f' It gets {keys}.' * bool(keys)}", (rule,))

    def _rule_keys(self, ctx: ToolContext, skill: str, path: str) -> Verdict | None:
        from octitui.skills.adapters import adapter_of, keys_of

        if path:
            return None
        found = self._ready(ctx, skill)
        if adapter_of(found).kind == "instructions" and any(
            map(is_secret, keys_of(found, ctx.config))
        ):
            return self._approval(ctx, GET, found, "It has the agent run commands.")
        return None

    def _rule_code(self, ctx: ToolContext, skill: str, query: str) -> Verdict:
        from octitui.skills.adapters import adapter_of

        if (adapter := adapter_of(found := self._ready(ctx, skill))).kind == "instructions":
            raise ToolError(f"{found.name} is a set of instructions. Read them with {GET}.")
        doing = "sends the request" if adapter.url else f"runs on this machine, in {found.folder}"
        return self._approval(ctx, RUN, found, f"It {doing}: {adapter}.")

    async def get_skill(self, ctx: ToolContext, skill: str, path: str = "") -> ToolResult:
        """Read a skill's instructions, or with `path` another of its files."""
        from octitui.skills.adapters import adapter_of, keys_of

        found = await asyncio.to_thread(self._find, ctx, skill)
        if path := path.removeprefix(f"{found.folder}/").removeprefix("./"):
            if path not in (names := await asyncio.to_thread(visible_files, found)):
                raise ToolError(
                    f'{skill} has no file "{path}". {suggest(path, names[:SHOWN_FILES])}'
                )
            return ToolResult(await asyncio.to_thread(read_text, found.folder / path))
        session = ctx.agent.session
        if (await asyncio.to_thread(adapter_of, found)).kind == "instructions":
            self._skills.offers.lend(session, keys_of(found, ctx.config))
        text = await asyncio.to_thread(whole_text, found, request_of(ctx.agent.node))
        # Half of a skill is of little use, so it may be longer than other results.
        has_room = ctx.agent.result_limit == MAX_RESULT_CHARACTERS
        return ToolResult(text, is_bounded=has_room and len(text) <= MAX_INSTRUCTIONS)

    async def run_skill(self, ctx: ToolContext, skill: str, query: str) -> str:
        """Give a request, in plain words, to a skill that is marked [run]."""
        from octitui.skills.adapters import Caller, adapter_of

        found = await asyncio.to_thread(self._ready, ctx, skill)
        caller = Caller(ctx, self._skills.mcp, found, await asyncio.to_thread(adapter_of, found))
        began, spend = time.monotonic(), ctx.agent.node.spend
        before, error = spend.tokens, ""
        try:
            output = await caller.call(query)
        except (ToolError, OctituiError, OSError) as failure:
            output = error = str(failure)
        seconds, tokens = time.monotonic() - began, spend.tokens - before
        await self._skills.note_run(ctx.agent.session, found, error, seconds, tokens)
        if error:
            raise ToolError(error)
        return output

    def _in_sandbox(self, skill: Skill, inputs: dict[str, bytes]) -> tuple["SkillBox", Tool]:
        from octitui.skills.sandbox_tools import SkillBox

        box = SkillBox(self._skills.sandboxes, {skill.name: skill}, inputs=inputs)
        return box, next(
            each for each in box.tools([skill.name]) if each.name.endswith("skill_run")
        )

    def _rule_script(self, ctx: ToolContext, skill: str, **arguments: Any) -> Verdict | None:
        found = self._find(ctx, skill)
        _, run = self._in_sandbox(found, {})
        verdict = run.ruling(ctx, skill=found.name) if run.ruling else None
        if verdict and verdict.rules:
            return Verdict("ask", verdict.reason, (f"{RUN_SCRIPT}(packages of {found.name})",))
        return verdict

    async def run_skill_script(
        self, ctx: ToolContext, skill: str, script: str, args: tuple[str, ...] = (), stdin: str = ""
    ) -> ToolResult:
        """Run one of a skill's scripts in a sandbox.

        Workspace files named in `args` are copied in. What it saves in /output goes to the user.
        """
        found = await asyncio.to_thread(self._find, ctx, skill)
        args, inputs = await asyncio.to_thread(workspace_inputs, ctx.config, ctx.workspace, args)
        box, run = self._in_sandbox(found, inputs)
        try:
            # A box learns from its ruling whether there is a sandbox.
            verdict = (
                await asyncio.to_thread(run.ruling, ctx, skill=found.name) if run.ruling else None
            )
            if verdict and verdict.needs_person and not ctx.step.approval:
                raise ToolError("The sandbox has just gone away. Try again.")
            given = {"skill": found.name, "script": script, "args": args, "input": stdin}
            return await run.run(ctx, given)
        finally:
            await box.close()


def script_report(output: str) -> str:
    """The result of a script's run, for a person."""
    with suppress(ValueError, KeyError):
        run = msgspec.json.decode(output, type=dict)
        return "\n".join(
            filter(
                None,
                [run["stdout"].rstrip(), run["stderr"].rstrip(), f"[exit code {run['exitCode']}]"],
            )
        )
    return output


def whole_text(skill: Skill, query: str = "") -> str:
    """The instructions, and how to reach what they mention."""
    from octitui.skills.adapters import adapter_of

    files = [name for name in visible_files(skill) if name != skill.file.name]
    files = [name for name in files if not name.startswith("evals/")]
    notes = []
    if adapter_of(skill).kind != "instructions":
        notes.append(f"It is a program: call {RUN} with the request.")
    elif files:
        notes.append(f"Its folder, {skill.folder}, also holds: {', '.join(files[:SHOWN_FILES])}.")
        notes.append(f"Read those with {GET}.")
        if any(name.startswith("scripts/") for name in files):
            notes.append(f"Run scripts with {RUN_SCRIPT}, or if they need the network, with shell.")
    text = f'<skill name="{skill.name}">\n{skill.instructions(query)}\n</skill>'
    return f"{text}\n{' '.join(notes)}".strip()
