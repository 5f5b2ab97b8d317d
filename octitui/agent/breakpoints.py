"""Where the debugger holds an agent. All of a breakpoint's conditions must be met."""

import shlex
from fnmatch import fnmatchcase
from typing import Any, Literal

from msgspec import Struct

from octitui.errors import SetupError, suggest
from octitui.journal.nodes import AgentNode, ModelStep, Step, ToolStep

When = Literal["before", "after"]
_WITH_VALUE, _ALONE = ("tool", "role", "text", "spend"), ("before", "after", "model", "error")


class Breakpoint(Struct):
    when: When = "before"
    tool: str = ""
    role: str = ""
    text: str = ""
    spend: float | None = None
    model: bool = False
    error: bool = False

    def __str__(self) -> str:
        values = [f"{name} {value}" for name in _WITH_VALUE if (value := getattr(self, name))]
        return " ".join([self.when, *["model"] * self.model, *["error"] * self.error, *values])

    def matches(self, node: AgentNode, step: Step | None, when: When, spent: float) -> bool:
        """`step` is None for a model call that has not been made yet."""
        call = step if isinstance(step, ToolStep) else None
        said = call.arguments_text if call else step.text if isinstance(step, ModelStep) else ""
        return (
            when == self.when
            and (not self.tool or bool(call and fnmatchcase(call.call.name.lower(), self.tool)))
            and not (self.model and call)
            and (not self.role or fnmatchcase(node.role, self.role))
            and (self.text in said or bool(call and self.text in call.subject))
            and (not self.error or bool(step and step.status in ("error", "denied")))
            and (self.spend is None or spent >= self.spend)
        )


def read_breakpoint(text: str) -> Breakpoint:
    """From words such as `after tool shell role qa`."""
    fields: dict[str, Any] = {}
    try:
        words = iter(shlex.split(text))
        for word in map(str.lower, words):
            if word in ("before", "after"):
                fields["when"] = word
            elif word in _ALONE:
                fields[word] = True
            elif word not in _WITH_VALUE:
                hint = suggest(word, (*_WITH_VALUE, *_ALONE))
                raise SetupError(f'A breakpoint has no condition "{word}". {hint}')
            elif not (value := next(words, "")):
                raise SetupError(f'"{word}" needs a value, as in: /break tool edit_*')
            else:
                lowered = value if word == "text" else value.lower()
                fields[word] = float(value.removeprefix("$")) if word == "spend" else lowered
    except ValueError as error:
        raise SetupError(
            "Close the quotes, and give spend in dollars: /break spend 0.50"
        ) from error
    if fields.get("model") and fields.get("tool"):
        raise SetupError("A step is a model call or a tool call. Make two breakpoints.")
    if fields.get("error") or (fields.get("model") and fields.get("text")):
        fields["when"] = "after"
    return Breakpoint(**fields)
