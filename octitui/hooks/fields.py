"""A hook's file as the flat fields of a form, and a field's text as changes to that file."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, get_args

import msgspec

from octitui.config.yaml_reader import read_yaml
from octitui.display import as_json
from octitui.hooks.definition import ACTIONS, TRIGGERS, Kind, Method, Missed
from octitui.hooks.templates import as_text

Changes = dict[tuple[str, ...], Any]
_KINDS: dict[str, dict[Any, Kind]] = {"trigger": TRIGGERS, "action": ACTIONS}
_LISTS = ("roles", "tools", "channelTypes", "notifyChannels")
_MAPPINGS = ("args", "headers", "body", "data")
_TYPED = ("enabled", "feedback", "priority", "cooldownSeconds", "maxExecutions")
_LAST = ("allow", "tools", "workspace", "cooldownSeconds", "maxExecutions", "priority", "enabled")


class Label(NamedTuple):
    label: str
    hint: str = ""
    choices: tuple[str, ...] = ()


LABELS = {
    "name": Label("Name"),
    "trigger.type": Label("When", choices=tuple(TRIGGERS)),
    "trigger.cron": Label("· Cron", "30 8 * * MON-FRI"),
    "trigger.at": Label("· Or once at", "2027-03-01T09:30"),
    "trigger.timezone": Label("· Time zone", "this computer's"),
    "trigger.missed": Label("· If missed", choices=get_args(Missed)),
    "trigger.path": Label("· Path", "github"),
    "trigger.secret": Label("· Secret", "a variable's name"),
    "trigger.channelTypes": Label("· From", "all, or: telegram, slack, chat"),
    "trigger.pattern": Label("· Pattern", "any text, or a regex"),
    "trigger.roles": Label("· Roles", "all, or: coding, qa"),
    "trigger.tools": Label("· Tools", "all, or: shell, git__*"),
    "trigger.feedback": Label("· Feedback", choices=("false", "true")),
    "conditions": Label("Only if", "field equals value (^j adds one)"),
    "action.type": Label("Do", choices=tuple(ACTIONS)),
    "action.prompt": Label("· Prompt", "{{ lists the variables"),
    "action.role": Label("· Role", "the root, which may delegate"),
    "action.model": Label("· Model", "the role's lane"),
    "action.notifyChannels": Label("· Send to", "telegram:55501234, chat:current"),
    "action.message": Label("· Message", "{{ lists the variables"),
    "action.tool": Label("· Tool", "shell"),
    "action.args": Label("· Arguments", "command: make test"),
    "action.url": Label("· URL", "https://example.com/in"),
    "action.method": Label("· Method", choices=get_args(Method)),
    "action.headers": Label("· Headers", "name: value"),
    "action.body": Label("· Body", "the event, or name: value"),
    "action.workflowId": Label("· Workflow", "its id in n8n"),
    "action.data": Label("· Data", "the event, or name: value"),
    "allow": Label("May do", "reads only, or: shell(make *)"),
    "tools": Label("Has tools", "its role's"),
    "workspace": Label("Folder", "one of its own"),
    "cooldownSeconds": Label("Cooldown", "seconds"),
    "maxExecutions": Label("At most", "runs"),
    "priority": Label("Priority", "0"),
    "enabled": Label("Enabled", choices=("true", "false")),
}


def _spelled(mapping: Any, key: str) -> str:
    """The key as the file has it."""
    names = mapping if isinstance(mapping, dict) else ()
    return next((name for name in names if re.sub("[-_ ]", "", name).lower() == key.lower()), key)


class Fields:
    def __init__(self, path: Path, text: str) -> None:
        """Raises FileError if the text is no YAML. It need not be a valid hook."""
        self._document = read_yaml(path, text, dict[str, Any])

    def _find(self, name: str) -> tuple[tuple[str, ...], Any]:
        keys: list[str] = []
        value: Any = self._document
        for key in name.split("."):
            keys.append(_spelled(value, key))
            value = value.get(keys[-1]) if isinstance(value, dict) else None
        return tuple(keys), value

    def _section(self, section: str, kind: str) -> list[str]:
        keys = _KINDS[section].get(kind.lower(), Kind(())).keys
        return [f"{section}.{key}" for key in keys]

    @property
    def values(self) -> dict[str, str]:
        """Of the fields that the hook's trigger and action have."""
        trigger, action = (self._section(each, self._text(f"{each}.type")) for each in _KINDS)
        names = "name", "trigger.type", *trigger, "conditions", "action.type", *action, *_LAST
        return {name: self._text(name) for name in names}

    def _text(self, name: str) -> str:
        key, value = name.rpartition(".")[2], self._find(name)[1]
        if isinstance(value, list) and key not in _MAPPINGS:
            shown = map(_condition_text if key == "conditions" else as_text, value)
            return (", " if key in _LISTS else "\n").join(shown)
        if isinstance(value, dict):
            lines = "\n".join(f"{k}: {as_text(v)}" for k, v in value.items())
            return lines if _read_mapping(lines) == value else as_json(value)
        return "" if value is None else as_text(value)

    def changes(self, name: str, text: str, typed: dict[str, str]) -> Changes:
        """Another type drops the keys that it lacks, and gets back what was `typed` for it."""
        section, _, key = name.rpartition(".")
        changes = {self._find(name)[0]: _read(key, text)}
        if key == "type" and text in _KINDS[section]:
            own = self._section(section, text)
            for each in (other for other in LABELS if other.startswith(f"{section}.")):
                keys, value = self._find(each)
                if each in own and value is None and typed.get(each):
                    changes[keys] = _read(keys[-1], typed[each])
                elif each not in (*own, name) and value is not None:
                    changes[keys] = None
        return changes


def _condition_text(condition: Any) -> str:
    given = condition if isinstance(condition, dict) else {}
    value = given.get("value", "")
    shown = ", ".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    return f"{given.get('field', '')} {given.get('operator', '')} {shown}".strip()


def _read(key: str, text: str) -> Any:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if not lines:
        return None
    if key in _LISTS:
        return re.findall(r"[^\s,]+", text)
    if key in _MAPPINGS:
        return _read_mapping(text)
    if key in ("allow", "conditions"):
        return lines if key == "allow" else [_read_condition(line) for line in lines]
    return _typed(text.strip()) if key in _TYPED else text


def _read_condition(line: str) -> dict[str, Any]:
    field, operator, value = [*line.split(None, 2), "", ""][:3]
    wanted = [each.strip() for each in value.split(",")] if operator == "in" else value
    return {"field": field, "operator": operator, "value": wanted}


def _read_mapping(text: str) -> Any:
    pairs = [re.fullmatch(r"([\w-]+):\s*(.*)", each.strip()) for each in text.strip().splitlines()]
    return {pair[1]: _typed(pair[2]) for pair in pairs if pair} if all(pairs) else _typed(text)


def _typed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        if not isinstance(value := msgspec.json.decode(text), str):
            return value
    return text
