"""Mechanical checks on a child's result."""

import asyncio
import re
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from octitui.agent.tool import Tool
from octitui.journal.receipts import receipt

if TYPE_CHECKING:
    from octitui.agent.loop import Agent

MAX_SCORERS, MAX_PATTERN_CHARACTERS, PATTERN_SECONDS, QUOTED_CHARACTERS = 20, 200, 1, 2000
Count = Annotated[int, Meta(ge=0)]
Kind = Literal[
    "non_empty", "contains", "regex", "json", "file_exists", "side_effect", "command_exit_zero"
]
# Each kind's fields. Where it has one that it cannot do without, that comes first.
_FIELDS: dict[Kind, tuple[str, ...]] = {
    "non_empty": (),
    "contains": ("value",),
    "regex": ("pattern", "flags"),
    "json": ("requiredKeys",),
    "file_exists": ("path",),
    "side_effect": ("minFilesChanged", "minCommandsRun", "maxToolErrors"),
    "command_exit_zero": ("command", "timeoutMs"),
}
GUIDE = ", ".join(f"{kind}({', '.join(fields)})" for kind, fields in _FIELDS.items())


class Scorer(Struct, frozen=True, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    kind: Kind
    value: str | None = None
    pattern: str | None = None
    flags: str | None = None
    required_keys: tuple[str, ...] | None = None
    path: str | None = None
    min_files_changed: Count | None = None
    min_commands_run: Count | None = None
    max_tool_errors: Count | None = None
    command: str | None = None
    timeout_ms: int | None = None

    def __post_init__(self) -> None:
        given, fields = set(msgspec.to_builtins(self)) - {"kind"}, _FIELDS[self.kind]
        if extra := sorted(given - set(fields)):
            raise ValueError(f"{self.kind} takes no {extra[0]}. The scorers are: {GUIDE}")
        if self.kind == "side_effect" and not given:
            raise ValueError(f"side_effect needs one of: {', '.join(fields)}")
        if self.kind not in ("non_empty", "json", "side_effect") and not getattr(self, fields[0]):
            raise ValueError(f"{self.kind} needs a {fields[0]}")
        if not 0 < (self.timeout_ms or 1) <= 600_000 or self.timeout_ms == 0:
            raise ValueError("timeoutMs goes from 1 to 600000")
        if self.kind == "regex":
            self.compiled()

    def compiled(self) -> Any:
        import regex

        flags = (self.flags or "").replace("g", "").replace("u", "")
        if len(self.pattern or "") > MAX_PATTERN_CHARACTERS or set(flags) - set("imsx"):
            raise ValueError(
                "A pattern has at most 200 characters, and its flags are i, m, s and x"
            )
        try:
            return regex.compile(f"(?{flags}){self.pattern}" if flags else self.pattern or "")
        except regex.error as error:
            raise ValueError(f"The pattern is wrong: {error}") from error


Scorers = Annotated[tuple[Scorer, ...], Meta(max_length=MAX_SCORERS)]


class Failure(Struct, frozen=True):
    reason: str
    is_fixable: bool  # by the agent, with the tools that it has


def find_json(text: str) -> Any:
    """The text as JSON, or else its last fenced block. Raises ValueError if it is neither."""
    fenced = re.findall(r"```[\w]*[ \t]*\n(.*?)```", text, re.S)
    for candidate in (text, *fenced[-1:]):
        try:
            return msgspec.json.decode(candidate)
        except (msgspec.DecodeError, RecursionError):
            continue
    raise ValueError("the output is not JSON")


async def score(agent: "Agent", scorers: tuple[Scorer, ...], shell: Tool | None) -> list[Failure]:
    failures = []
    can_act = any(tool.effect in ("edit", "run") for tool in agent.tools.values())
    for scorer in scorers:
        is_fixable = can_act or scorer.kind not in ("file_exists", "side_effect")
        if scorer.kind == "command_exit_zero":
            problem, is_fixable = await _run_command(agent, scorer, shell)
        else:
            try:
                problem = await asyncio.to_thread(_check, agent, scorer)
            except (OSError, ValueError, RuntimeError) as error:  # one that crashes has failed
                problem = str(error)
        if problem:
            failures.append(Failure(f"{scorer.kind}: {problem}", is_fixable))
    return failures


def _check(agent: "Agent", scorer: Scorer) -> str:
    output, workspace = (
        agent.node.output,
        (agent.session.access or agent.gate.config.paths).workspace,
    )
    match scorer.kind:
        case "non_empty" if not output.strip():
            return "the output is blank"
        case "contains" if str(scorer.value) not in output:
            return f'the output does not hold "{scorer.value}"'
        case "regex" if not scorer.compiled().search(
            output, timeout=PATTERN_SECONDS, concurrent=True
        ):
            return f"the output does not match {scorer.pattern}"
        case "json":
            found = find_json(output)
            keys = found if isinstance(found, dict) else {}
            missing = [key for key in scorer.required_keys or () if key not in keys]
            return f"the output lacks {', '.join(missing)}" if missing else ""
        case "file_exists":
            if not (path := (workspace / str(scorer.path)).resolve()).is_relative_to(workspace):
                return f"{scorer.path} is outside the workspace"
            return "" if path.exists() else f"{scorer.path} is missing"
        case "side_effect":
            return _check_receipt(agent, scorer)
    return ""


def _check_receipt(agent: "Agent", scorer: Scorer) -> str:
    did, problems = receipt(agent.node), []
    if len(did.files_changed) < (scorer.min_files_changed or 0):
        problems.append(
            f"{len(did.files_changed)} of {scorer.min_files_changed} files were changed"
        )
    if did.commands_run < (scorer.min_commands_run or 0):
        problems.append(f"{did.commands_run} of {scorer.min_commands_run} commands were run")
    if scorer.max_tool_errors is not None and did.tool_errors > scorer.max_tool_errors:
        problems.append(f"{did.tool_errors} tool calls failed, and {scorer.max_tool_errors} may")
    return ", ".join(problems)


async def _run_command(agent: "Agent", scorer: Scorer, shell: Tool | None) -> tuple[str, bool]:
    if not shell:
        return "the role has no shell", False
    arguments = {"command": scorer.command, "timeout": (scorer.timeout_ms or 120_000) / 1000}
    step = await agent.call(shell, arguments, by="scorer")
    if step.status == "ok":
        return "", True
    output = step.result.output[-QUOTED_CHARACTERS:] if step.result else ""
    return f"`{scorer.command}` did not pass:\n{output}", step.status == "error"
