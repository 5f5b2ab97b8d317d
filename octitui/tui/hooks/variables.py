"""Completes a template's variables, from the trigger and from events that really came."""

import re
from collections.abc import Sequence
from typing import Any

from textual.widgets import TextArea

from octitui.display import one_line
from octitui.hooks.templates import PLACEHOLDER, look_up
from octitui.tui.canvas import Canvas
from octitui.tui.form import Entry
from octitui.tui.text.lines import Line, Span, shortened, width_of
from octitui.tui.themes import Palette

MAX_SHOWN, SEARCHED_EVENTS = 100, 20
_BEGUN = re.compile(r"(\{\{\s*|\bfield:\s+)([\w.-]*)$")


def paths_after(begun: str, known: Sequence[str], events: Sequence[dict[str, Any]]) -> list[str]:
    """One level at a time. A path that goes deeper ends in a dot."""
    parent, found = begun.rpartition(".")[0], list(known)
    for values in events[:SEARCHED_EVENTS] if "." in parent else ():
        inner = look_up(values, parent)
        keys = (
            inner if isinstance(inner, dict) else range(isinstance(inner, list) and len(inner[:3]))
        )
        found += [f"{parent}.{key}" for key in keys]
    fitting = [each for each in dict.fromkeys(found) if each.lower().startswith(begun.lower())]
    usable = [each for each in fitting if PLACEHOLDER.fullmatch("{{" + each + "}}")][:MAX_SHOWN]
    return [each + "." * _has_parts(each, events[:SEARCHED_EVENTS]) for each in usable]


def _has_parts(path: str, events: Sequence[dict[str, Any]]) -> bool:
    found = (look_up(values, path) for values in events)
    return any(isinstance(each, dict | list) and each for each in found)


class Variables(Canvas):
    DEFAULT_CSS = "Variables { height: 1; display: none; }"

    def __init__(self) -> None:
        super().__init__()
        self.known: Sequence[str] = ()
        self.events: Sequence[dict[str, Any]] = ()
        self._options: list[str] = []
        self._begun: tuple[str, str] | None = None  # what opened it, and the path so far
        self._index = 0

    def follow(self) -> None:
        area, begun = self.app.focused, None
        if isinstance(area, TextArea) and self.parent and self.parent in area.ancestors:
            row, column = area.cursor_location
            before, after = area.document[row][:column], area.document[row][column:]
            is_condition = isinstance(area, Entry) and area.field.name == "conditions" and before
            match = _BEGUN.search(f"field: {before}" if is_condition else before)
            begun = (match[1], match[2]) if match and not re.match(r"[\w.]", after) else None
        if begun != self._begun:
            self._begun, self._index = begun, 0
            self._options = paths_after(begun[1], self.known, self.events) if begun else []
            self.display = bool(self._options)
        self.redraw()

    def take_key(self, key: str) -> bool:
        self.follow()
        area = self.app.focused
        if not (self.display and self._begun and isinstance(area, TextArea)):
            return False
        if key in ("up", "down"):
            self._index = (self._index + (1 if key == "down" else -1)) % len(self._options)
        elif key == "escape":
            self.display = False
        elif key == "tab":
            (opener, begun), path = self._begun, self._options[self._index]
            row, column = area.cursor_location
            is_open = opener.startswith("{") and not area.document[row][column:].strip().startswith(
                "}"
            )
            ending = "}}" if is_open and not path.endswith(".") else ""
            start = row, column - len(begun)
            area.replace(path + ending, start, (row, column), maintain_selection_offset=False)
        else:
            return False
        self.follow()
        return True

    def draw(self, width: int, height: int, palette: Palette) -> list[Line]:
        parent = self._begun[1].rpartition(".")[0] + "." if self._begun else ""
        spans: list[Span] = [
            (
                f" {one_line(each.removeprefix(parent))} ",
                palette.strong + palette.selected if n == self._index else palette.text,
            )
            for n, each in enumerate(self._options)
        ]
        lead, first = (" tab takes · ↑↓ ", palette.muted), 0
        while first < self._index and width_of([lead, *spans[first : self._index + 1]]) >= width:
            first += 1
        return [Line(shortened([lead, *spans[first:]], width), fill=palette.surface)]
