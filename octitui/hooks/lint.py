"""Checks a hook against this set-up. A warning means that it loads, but may not do its job."""

import re
import time
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from octitui.errors import Issue, suggest
from octitui.hooks import schedules
from octitui.hooks.definition import Action, HookFile
from octitui.hooks.reader import Finding, locate, survey, unknown_variables, used_variables
from octitui.hooks.templates import SECRET, strings_in
from octitui.tools.messaging.addresses import read_channel

if TYPE_CHECKING:
    from octitui.hooks.service import Hooks


def lint(hooks: "Hooks", path: Path, text: str) -> list[Issue]:
    file, errors, lines = survey(path, text)
    if errors or not file:
        return errors
    found = [*warnings(hooks, file)]
    if file.trigger.at and not schedules.next_times(file.trigger, time.time()):
        found.append(Finding("trigger.at", "That time has passed."))
    return [locate(path, lines, each, "warning") for each in found]


def warnings(hooks: "Hooks", file: HookFile) -> Iterator[Finding]:
    trigger, action, roles = file.trigger, file.action, hooks.swarm.casting.roles.items
    yield from unknown_variables(file)
    for keys, names in (("trigger.tools", trigger.tools), ("action.tool", [action.tool])):
        for name in filter(None, names):
            if problem := _unknown_tool(hooks, name):
                yield Finding(keys, problem)
    yield from _unknown_arguments(hooks, file)
    for text in strings_in(msgspec.to_builtins(action, enc_hook=str)):
        if found := re.search(r"\{\{[^{}]*\[\d+\][^{}]*\}\}", text):
            yield Finding(
                "action", f"{found[0]} stays as written. Write an index as in items.0.id."
            )
    for entry in file.tools or ():
        if not hooks.parts.toolbox.accepts(entry.lower()):
            yield Finding("tools", f'There is no tool or family "{entry}".')
    for keys, names in (("trigger.roles", trigger.roles), ("action.role", [action.role])):
        for name in filter(None, names):
            if not any(fnmatchcase(role, name.lower()) for role in roles):
                yield Finding(keys, f'There is no role "{name}". {suggest(name, roles)}')
    used = [(f"action.{key}", path) for key, path in used_variables(action)]
    named = [(keys, path.removeprefix(SECRET)) for keys, path in used if path.startswith(SECRET)]
    for keys, name in [("trigger.secret", trigger.secret), *named]:
        if name and not hooks.parts.config.secrets.get(name):
            yield Finding(keys, f"{name} is not set. Run: octitui config set {name}")
    yield from _services_missing(hooks, action)
    tool = hooks.parts.toolbox.find(action.tool)
    asks = tool and tool.effect != "read" and not tool.ruling
    if asks and not any(rule.covers(action.tool) for rule in file.allow):
        yield Finding("action.tool", f"Nobody can approve this call. Add: allow: [{action.tool}]")


def _unknown_arguments(hooks: "Hooks", file: HookFile) -> Iterator[Finding]:
    """A condition on an argument that its tools lack is never true."""
    tools = list(filter(None, map(hooks.parts.toolbox.find, file.trigger.tools)))
    for number, condition in enumerate(
        file.conditions if len(tools) == len(file.trigger.tools) else ()
    ):
        if tools and (found := re.match(r"tool\.args\.(\w+)", condition.field)):
            names = [name for tool in tools for name in tool.argument_names]
            if found[1] not in names:
                problem = f'Its tools have no argument "{found[1]}". {suggest(found[1], names)}'
                yield Finding(f"conditions.{number}.field", problem)


def _unknown_tool(hooks: "Hooks", pattern: str) -> str:
    if (toolbox := hooks.parts.toolbox).find(pattern):
        return ""
    names = [tool.name.lower() for tool in toolbox.known]
    is_of_a_server = "__" in pattern and toolbox.accepts(pattern.lower())
    if is_of_a_server or any(fnmatchcase(name, pattern.lower()) for name in names):
        return ""
    hint = suggest(pattern, names)
    hint = hint if hint.startswith("Did") else "Name one as the model sees it, such as shell."
    return f'"{pattern}" matches no tool. {hint}'


def _services_missing(hooks: "Hooks", action: Action) -> Iterator[Finding]:
    for channel in map(read_channel, action.notify_channels):
        if (bot := hooks.messenger.bots.get(channel.type)) and not bot.is_configured:
            problem = f"{bot.name} is not configured. Run: octitui config set {bot.variable}"
            yield Finding("action.notifyChannels", problem)
    if action.type == "n8n_workflow" and (step := hooks.n8n.missing()):
        yield Finding("action.workflowId", f"n8n is not configured. {step}")
