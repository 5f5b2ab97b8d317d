"""A hook's action with one event's values filled in: what a run does, and what a dry run shows."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from octitui.display import as_json
from octitui.hooks.definition import Action
from octitui.hooks.occurrences import Occurrence
from octitui.hooks.shell_templates import with_variables
from octitui.hooks.templates import Filler, as_text


class Plan(NamedTuple):
    action: Action
    variables: dict[str, str]  # for a command's environment
    warning: str

    @property
    def heading(self) -> str:
        action, channels = self.action, ", ".join(self.action.notify_channels)
        return {
            "spawn_agent": f"Ask the {action.role or 'root'} agent"
            + (channels and f", and send its answer to {channels}"),
            "notify": f"Send to {channels}",
            "execute_tool": f"Call {action.tool}",
            "webhook": f"{action.method} {action.url}",
            "n8n_workflow": f"Start the n8n workflow {action.workflow_id}",
            "deny": "Refuse the call",
        }[action.type]

    @property
    def text(self) -> str:
        action = self.action
        if action.type == "execute_tool":
            command = action.args.get("command") if action.tool == "shell" else None
            values = [f"{name}={as_text([value])[1:-1]}" for name, value in self.variables.items()]
            return "\n".join([str(command or as_json(action.args)), *values])
        if action.type in ("webhook", "n8n_workflow"):
            content = action.body if action.type == "webhook" else action.data
            headers = [f"{name}: {value}" for name, value in action.headers.items()]
            return "\n".join([*headers, *([] if content is None else [as_json(content)])])
        return action.prompt or action.message


def _unrevealed(name: str) -> str:
    return f"[masked:{name}]"


def plan(action: Action, event: Occurrence, secret: Callable[[str], str] = _unrevealed) -> Plan:
    fill, variables = Filler(event.values, secret), {}
    arguments = dict(action.args)
    command = arguments.pop("command", None) if action.tool == "shell" else None
    arguments = fill.tree(arguments)
    if command is not None:
        arguments["command"], paths = with_variables(as_text(command))
        variables = {name: fill.value(path).replace("\0", "") for name, path in paths.items()}
    has_body = action.type == "webhook" and (action.method != "GET" or action.body is not None)
    filled = replace(
        action,
        message=fill.text(action.message),
        prompt=fill.prompt(action.prompt),
        url=fill.url(action.url),
        headers={name: fill.header(value) for name, value in action.headers.items()},
        body=fill.json(action.body) if has_body else None,
        data=fill.json(action.data) if action.type == "n8n_workflow" else None,
        args=arguments,
    )
    missing = ", ".join(fill.missing)
    return Plan(filled, variables, missing and f"Missing from the event, so left empty: {missing}")
