"""The tools of Playwright's MCP server that agents get, described in fewer words than its own."""

from typing import Any, NamedTuple

from octitui.agent.tool import Effect

_TEXT, _FLAG, _NUMBER = {"type": "string"}, {"type": "boolean"}, {"type": "number"}
_TEXTS = {"type": "array", "items": _TEXT}
_TARGET = {"target": _TEXT, "element": _TEXT}


def _choice(*values: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(values)}


def _object(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(required)}


class Action(NamedTuple):
    description: str
    parameters: dict[str, Any]
    effect: Effect = "send"  # "read" for those that the server marks as read-only
    asks: bool = False  # even in the isolated browser


_FIELD = _object(
    {
        "target": _TEXT,
        "name": _TEXT,
        "type": _choice("textbox", "checkbox", "radio", "combobox", "slider"),
        "value": _TEXT,
    },
    *("target", "name", "type", "value"),
)
ACTIONS = {
    "navigate": Action("Open a URL.", _object({"url": _TEXT}, "url")),
    "navigate_back": Action("Go back.", _object({})),
    "snapshot": Action(
        "Read the page. A [ref=…] in it is a `target` for other calls, and `element` describes it.",
        _object({"target": _TEXT}),
        "read",
    ),
    "find": Action("Find text in the page.", _object({"text": _TEXT}, "text"), "read"),
    "take_screenshot": Action(
        "Save a picture for the user.", _object({"target": _TEXT, "fullPage": _FLAG}), "read"
    ),
    "click": Action("Click.", _object(_TARGET | {"doubleClick": _FLAG}, "target")),
    "type": Action(
        "Type into a field.", _object(_TARGET | {"text": _TEXT, "submit": _FLAG}, "target", "text")
    ),
    "fill_form": Action(
        "Fill several fields.", _object({"fields": {"type": "array", "items": _FIELD}}, "fields")
    ),
    "select_option": Action(
        "Choose in a dropdown.", _object(_TARGET | {"values": _TEXTS}, "target", "values")
    ),
    "press_key": Action("Press a key, such as Enter.", _object({"key": _TEXT}, "key")),
    "wait_for": Action(
        "Wait for text to come or go, or for some seconds.",
        _object({"text": _TEXT, "textGone": _TEXT, "time": _NUMBER}),
        "read",
    ),
    "tabs": Action(
        "Manage tabs.",
        _object({"action": _choice("list", "new", "close", "select"), "index": _NUMBER}, "action"),
    ),
    "handle_dialog": Action(
        "Answer a dialog.", _object({"accept": _FLAG, "promptText": _TEXT}, "accept")
    ),
    "console_messages": Action(
        "Read the console.", _object({"level": _choice("error", "warning", "info")}), "read"
    ),
    "evaluate": Action(
        "Run a JavaScript function in the page.",
        _object({"function": _TEXT, "target": _TEXT}, "function"),
        asks=True,
    ),
    "file_upload": Action(
        "Give files to an open file chooser.", _object({"paths": _TEXTS}, "paths"), asks=True
    ),
}
