"""Decides whether a call is allowed, needs the user, or is denied."""

import glob
from collections.abc import Collection, Sequence
from pathlib import Path

from octitui.agent import flow_guard, shell_syntax
from octitui.agent.access import own_folders
from octitui.agent.tool import Arguments, Tool, ToolContext, Verdict
from octitui.config.paths import bundled
from octitui.config.rules import Rule
from octitui.config.skill_folders import skill_roots
from octitui.config.store import Config
from octitui.display import one_line
from octitui.errors import suggest

_PROTECTED_FOLDERS = frozenset({".git", ".octitui"})
_SKILL_OWNERS = frozenset({".claude", ".agents", ".codex", ".openclaw"})


def judge(tool: Tool, arguments: Arguments, context: ToolContext) -> Verdict:
    """Reads the disk to follow links, so call it in a thread."""
    config, session = context.config, context.agent.session
    access, workspace = session.access, context.workspace
    located = [context.locate(arguments[name]) for name in tool.paths]
    paths = list(dict.fromkeys([*located, *(path.resolve() for path in located)]))
    command = arguments.get(tool.command)
    if rule := _denying_rule(config, tool, paths, command) or _denying_text(config, tool, context):
        return Verdict("deny", f"The user's rule {rule} forbids this.")
    if (
        session.mode == "plan"
        and context.step.by != "user"
        and tool.effect not in ("read", "delegate")
    ):
        return Verdict("deny", "Plan mode is read-only. Describe the change instead of making it.")
    context.exposures |= flow_guard.exposures(tool, paths, command)
    rules = (*(access or config.settings.permissions).allow, *session.rules)
    allowing = [rule for rule in rules if rule.covers(tool.name)]
    if context.step.by == "user" and not access:
        # Making a call agrees to the call, but not to what it turns out to need.
        own = tool.ruling(context, **arguments) if tool.ruling else None
        needs_more = own and (own.needs_person or own.rules)
        return _unless_covered(own, allowing) if own and needs_more else Verdict("allow")
    exposed = context.exposures | session.state.exposures
    if reason := flow_guard.concern(tool, command, exposed):
        return Verdict("ask", reason, needs_person=True)
    if tool.effect == "edit" and any(_is_protected(path, config, workspace) for path in paths):
        reason = "It changes files that control git or octitui."
        return Verdict("ask", reason, needs_person=True)
    if session.asks_for_all and tool.effect != "delegate":
        return Verdict("ask", "This turn comes from an imported file.")
    if session.replay and (earlier := session.replay.earlier_call(tool)):
        return Verdict(
            "ask", f"The run that this replaces already did: {one_line(earlier.subject)}"
        )
    for path in paths:
        # Others may read a long result whose name they were given, and nothing else there.
        is_output = path.is_relative_to(outputs := config.paths.outputs)
        is_output &= not access or (path.parent == outputs and path.is_file())
        if not (path.is_relative_to(workspace) or (is_output and tool.effect == "read")):
            return Verdict("ask", f"{path} is outside the workspace.")
    own = tool.ruling(context, **arguments) if tool.ruling else None
    if own and (own.action != "ask" or (own.needs_person and not own.rules)):
        return own
    is_accepted = (tool.effect, session.mode) == ("edit", "accept-edits") and not access
    if not own and (tool.effect in ("read", "delegate") or is_accepted):
        return Verdict("allow")
    if own and own.rules:
        return _unless_covered(own, allowing)
    if command is not None:
        return _judge_command(tool, command, allowing)
    is_named = bool(paths) and all(
        any(_names(r, path, workspace) for r in allowing) for path in paths
    )
    if not tool.paths and (subject := context.step.subject):
        is_named = any(rule.matches(subject) for rule in allowing)
    if is_named or any(not rule.pattern for rule in allowing):
        return Verdict("allow")
    return Verdict("ask", own.reason if own else "", (tool.name,))


def _unless_covered(own: Verdict, allowing: Sequence[Rule]) -> Verdict:
    """Only the rules that a tool's own verdict names can cover it."""
    is_covered = own.rules and set(own.rules) <= set(map(str, allowing))
    return Verdict("allow") if is_covered and own.action == "ask" else own


def _denying_text(config: Config, tool: Tool, context: ToolContext) -> Rule | None:
    """For a tool with neither paths nor a command, a pattern may match any of its arguments."""
    if tool.paths or tool.command:
        return None
    given = (context.step.arguments or {}).values()
    texts = [str(each) for v in given for each in (v if isinstance(v, list) else [v])]
    own = (rule for rule in config.settings.permissions.deny if rule.covers(tool.name))
    return next((rule for rule in own if any(map(rule.matches, texts))), None)


def _judge_command(tool: Tool, command: str, allowing: Sequence[Rule]) -> Verdict:
    if any(rule.pattern in (None, "*") for rule in allowing):
        return Verdict("allow")
    script = shell_syntax.parse(command)
    if not (script.plain and script.commands):
        # Only a rule for this very line can cover it.
        exact = glob.escape(command.strip())
        is_allowed = any(rule.pattern == exact for rule in allowing)
        return Verdict("allow" if is_allowed else "ask", rules=(f"{tool.name}({exact})",))
    parts = dict.fromkeys(script.spelled)
    missing = [part for part in parts if not any(rule.matches(part) for rule in allowing)]
    rules = tuple(f"{tool.name}({glob.escape(part)})" for part in missing)
    return Verdict("ask" if missing else "allow", rules=rules)


def _denying_rule(
    config: Config, tool: Tool, paths: list[Path], command: str | None
) -> Rule | None:
    deny = config.settings.permissions.deny
    own = [rule for rule in deny if rule.covers(tool.name)]
    if own and command is not None:
        run = {command.strip(), *shell_syntax.everything_run(command)}
        if rule := next((rule for rule in own if any(map(rule.matches, run))), None):
            return rule
    if tool.effect == "edit" and any(
        rule.pattern for rule in deny
    ):  # moving a folder moves all of it
        paths = paths + [
            inner for path in paths if not path.is_symlink() for inner in path.rglob("*")
        ]
    # A file that may not be read, or not be changed, is closed to the tools beside that one too.
    twins = ("read_file", "write_file", "edit_file") if tool.effect == "edit" else ("read_file",)
    for rule in deny:
        if rule in own and not rule.pattern:
            return rule
        applies = command is None and (
            rule in own or (rule.pattern and any(map(rule.covers, twins)))
        )
        if applies and any(_forbids(rule, path, config) for path in paths):
            return rule
    return None


def may_read(config: Config, path: Path) -> bool:
    """For searches, which open files that their arguments do not name."""
    rules = config.settings.permissions.deny
    return not any(rule.covers("read_file") and _forbids(rule, path, config) for rule in rules)


def _names(rule: Rule, path: Path, workspace: Path) -> bool:
    return any(map(rule.matches, _spellings(path, workspace)))


def _forbids(rule: Rule, path: Path, config: Config) -> bool:
    """Wider than `_names`: in any letter case, at any depth, and for all that a folder holds."""
    pattern = (rule.pattern or "*").casefold().removeprefix("./").removeprefix("**/").rstrip("/")
    wide = [
        Rule(f"path({form})") for end in (pattern, f"{pattern}/*") for form in (end, f"*/{end}")
    ]
    relative, *others = (name.casefold() for name in _spellings(path, config.paths.workspace))
    # A leading slash may mean the disk's root or, as in .gitignore, the workspace.
    names = [*others, f"/{relative}"] if pattern.startswith(("/", "~")) else [relative]
    return any(each.matches(form) for each in wide for name in names for form in (name, f"{name}/"))


def _spellings(path: Path, workspace: Path) -> list[str]:
    """From the workspace first, then the other ways to write the path."""
    home = Path.home()
    relative = path.relative_to(workspace) if path.is_relative_to(workspace) else path
    from_home = ["~" / path.relative_to(home)] if path.is_relative_to(home) else []
    return [each.as_posix() for each in (relative, path, *from_home)] + [f"./{relative.as_posix()}"]


def _is_protected(path: Path, config: Config, workspace: Path) -> bool:
    inside = path.relative_to(workspace) if path.is_relative_to(workspace) else path
    parts = [part.casefold() for part in inside.parts]
    is_skill = "skills" in parts and not _SKILL_OWNERS.isdisjoint(parts)
    # A project's plain skills/ folder may be its product, and is left to trust.
    is_skill |= any(
        path.is_relative_to(root.folder)
        for root in skill_roots(config.paths, config.settings.skills.load)
        if root.source != "openclaw" or not root.needs_trust
    )
    holds_home = config.paths.home.is_relative_to(path)
    is_ours = holds_home or any(map(path.is_relative_to, (config.paths.home, bundled("skills"))))
    is_own_folder = (
        path.is_relative_to(workspace) and own_folders(config.paths) in workspace.parents
    )
    return (is_ours and not is_own_folder) or is_skill or not _PROTECTED_FOLDERS.isdisjoint(parts)


def idle_rules(config: Config, tools: Collection[Tool]) -> list[str]:
    """A warning for each rule that names no tool: the user believes that it does something."""
    names, rules = [tool.name for tool in tools], config.settings.permissions
    return [
        f'{config.paths.config}: the rule "{rule}" names no tool. {suggest(rule.tool, names)}'
        for rule in (*rules.allow, *rules.deny)
        if not any(map(rule.covers, names)) and _is_checkable(rule, names)
    ]


def _is_checkable(rule: Rule, names: Collection[str]) -> bool:
    """An MCP server's tools and a protocol's are not known until it runs."""
    if "-" in rule.tool or rule.tool.startswith("octavus_"):
        return False
    prefix, is_qualified, _ = rule.tool.partition("__")
    return not is_qualified or any(name.startswith(f"{prefix}__") for name in names)
