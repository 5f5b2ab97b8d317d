"""Reads a hook's file. Errors keep it from loading, and each names its line."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from octitui.config.yaml_reader import Lines, survey_yaml
from octitui.errors import FileError, Issue, suggest
from octitui.hooks import schedules
from octitui.hooks.definition import (
    ACTIONS,
    TRIGGERS,
    Action,
    Condition,
    HookFile,
    Kind,
    Trigger,
    variables_of,
)
from octitui.hooks.matching import compiled
from octitui.hooks.shell_templates import with_variables
from octitui.hooks.templates import PLACEHOLDER, SECRET, strings_in
from octitui.tools.messaging.addresses import channel_type, read_channel

_ADDRESS = re.compile(
    r"(?i)https?://[^\s/?#{}]+([/?#].*)?|\{\{\s*secret\.\w+\s*\}\}([/?].*)?", re.S
)


class Finding(NamedTuple):
    keys: str  # as in "action.notifyChannels.0"
    message: str


def read_hook(path: Path, text: str) -> HookFile:
    file, errors, _ = survey(path, text)
    if errors or not file:
        raise FileError(path, errors[0].line, errors[0].message)
    return file


def survey(path: Path, text: str) -> tuple[HookFile | None, list[Issue], Lines]:
    """The file if it has the right shape, its errors, and the line of each key."""
    file, issues, lines = survey_yaml(path, text, HookFile)
    if issues or not file:
        return None, [each._replace(severity="error") for each in issues], lines
    return file, [locate(path, lines, each, "error") for each in errors_in(file)], lines


def locate(
    path: Path, lines: Lines, found: Finding, severity: Literal["error", "warning"]
) -> Issue:
    """At the line of the last of its keys that the file has."""
    keys = tuple(found.keys.split("."))
    line = next((lines[keys[:n]] for n in range(len(keys), 0, -1) if keys[:n] in lines), 1)
    return Issue(path, line, severity, found.message, found.keys)


def errors_in(file: HookFile) -> Iterator[Finding]:
    if file.action.type == "deny" and (file.cooldown_seconds or file.max_executions):
        key = "cooldownSeconds" if file.cooldown_seconds else "maxExecutions"
        yield Finding(key, f"With {key}, later calls would get past this guard. Remove it.")
    trigger, action = file.trigger, file.action
    yield from _key_errors("trigger", trigger, TRIGGERS[trigger.type])
    yield from _key_errors("action", action, ACTIONS[action.type])
    yield from _trigger_errors(trigger)
    for number, condition in enumerate(file.conditions):
        yield from _failing(f"conditions.{number}.value", _check_condition, condition)
    yield from _action_errors(action)
    if action.type == "deny" and trigger.type != "before_tool":
        yield Finding("action.type", "Only a before_tool hook can deny. Change the trigger's type.")
    if file.gives_feedback and trigger.type != "tool_executed":
        yield Finding("feedback", "Only a tool_executed hook gives feedback. Remove the key.")


def _failing(keys: str, check: Callable[[Any], object], value: object) -> Iterator[Finding]:
    try:
        check(value)
    except ValueError as error:
        yield Finding(keys, str(error))


def _key_errors(section: str, part: Trigger | Action, kind: Kind) -> Iterator[Finding]:
    given = msgspec.to_builtins(part)
    for key in given:
        if key not in ("type", "feedback", *kind.keys):
            problem = f'A {part.type} {section} has no "{key}". {suggest(key, kind.keys)}'
            yield Finding(f"{section}.{key}", problem)
    for key in kind.keys[: kind.required]:
        if not given.get(key):
            yield Finding(f"{section}.{key}", f'A {part.type} {section} needs "{key}". Add it.')


def _trigger_errors(trigger: Trigger) -> Iterator[Finding]:
    if trigger.type == "schedule":
        zone_errors = list(_failing("trigger.timezone", schedules.zone, trigger.timezone))
        yield from zone_errors
        if bool(trigger.cron) == bool(trigger.at):
            problem = f'A schedule has either "cron" or "at". {schedules.EXAMPLE}'
            yield Finding("trigger.cron", problem)
        elif trigger.cron:
            yield from _failing("trigger.cron", schedules.check_cron, trigger.cron)
        elif not zone_errors:
            yield from _failing("trigger.at", schedules.moment, trigger)
    if trigger.path and not re.fullmatch(r"[\w-][\w.-]*(/[\w-][\w.-]*)*", trigger.route, re.ASCII):
        yield Finding("trigger.path", "A path has letters, digits, - and /, as in: github")
    if trigger.secret and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", trigger.secret):
        problem = "Name the variable that holds the secret, in capitals, and never the secret. "
        yield Finding("trigger.secret", f"{problem}Store it with: octitui config set HOOK_SECRET")
    if trigger.pattern:
        yield from _failing("trigger.pattern", compiled, trigger.pattern)
    for name in trigger.channel_types:
        if channel_type(name) not in (known := ("telegram", "slack", "chat")):
            problem = f'There is no channel type "{name}". {suggest(name, known)}'
            yield Finding("trigger.channelTypes", problem)


def _check_condition(condition: Condition) -> None:
    operator, values = condition.operator, condition.value
    if operator != "in" and len(values) != 1:
        raise ValueError(f'{operator} takes one value. For a list, use "operator: in".')
    if operator == "matches":
        compiled(values[0])
    if operator in ("gt", "lt") and not re.fullmatch(r"[-+]?\d*\.?\d+", values[0]):
        raise ValueError(f'{operator} compares numbers, and "{values[0]}" is not one.')


def _action_errors(action: Action) -> Iterator[Finding]:
    for number, channel in enumerate(action.notify_channels):
        yield from _failing(f"action.notifyChannels.{number}", read_channel, channel)
    if action.url and not _ADDRESS.fullmatch(action.url.strip()):
        problem = "Write the host out, as in https://example.com/builds/{{webhook.body.id}}"
        yield Finding("action.url", problem)
    for name in ("command", "code", "script"):
        if any(map(PLACEHOLDER.search, strings_in(action.args.get(name)))):
            if (action.tool, name) == ("shell", "command"):
                yield from _failing("action.args.command", with_variables, str(action.args[name]))
            else:
                problem = f'A value in "{name}" would be run as code. Only shell keeps it as text.'
                yield Finding(f"action.args.{name}", problem)
    for key, path in used_variables(action):
        if path.startswith(SECRET) and key not in ("url", "headers"):
            yield Finding(f"action.{key}", "A secret can go only into a webhook's url or headers.")


def used_variables(action: Action) -> Iterator[tuple[str, str]]:
    """Each key of the action that has a placeholder, with that placeholder's path."""
    for key, value in msgspec.to_builtins(action).items():
        for text in strings_in(value):
            yield from ((key, path) for path in PLACEHOLDER.findall(text))


def unknown_variables(file: HookFile) -> Iterator[Finding]:
    known = variables_of(file.trigger.type)
    wholes = {name.partition(".")[0] for name in known}
    used = [(f"action.{key}", path) for key, path in used_variables(file.action)]
    used += [(f"conditions.{n}.field", each.field) for n, each in enumerate(file.conditions)]
    for keys, path in used:
        start = ".".join(path.split(".")[:2])
        if not (start in known or start in wholes or path.startswith(SECRET)):
            yield Finding(keys, f"This trigger has no {start}. {suggest(start, known)}")
