"""A list with a cursor."""

from collections.abc import Sequence
from functools import partial
from typing import Generic, TypeVar

from textual import events

from octitui.tui.canvas import Canvas
from octitui.tui.text.lines import Line, Span, wrap
from octitui.tui.themes import Palette

T = TypeVar("T")
MOVES = {"up": -1, "k": -1, "down": 1, "j": 1, "pageup": -10, "pagedown": 10}
MOVES |= {"home": -(10**9), "end": 10**9}


class Chooser(Canvas, Generic[T], can_focus=True):
    """Only the rows in view are drawn."""

    def __init__(self) -> None:
        super().__init__()
        self.items: Sequence[T] = ()
        self.index = self._first = 0
        self.empty = ""  # what to show instead of no rows

    @property
    def chosen(self) -> T | None:
        return self.items[self.index] if self.index < len(self.items) else None

    def row(self, item: T, width: int, palette: Palette) -> list[list[Span]]:
        """The lines of one item. Each item has as many."""
        return []

    def choose(self, index: int) -> None:
        self.index = max(0, min(index, len(self.items) - 1))
        self.app.request_frame(at_once=True)

    def draw(self, width: int, height: int, palette: Palette) -> list[Line]:
        if not self.items:
            return wrap([(self.empty, palette.muted)], width)
        fitting = max(1, height // len(self.row(self.items[0], width - 1, palette)))
        self._first = max(
            0, self.index - fitting + 1, min(self._first, self.index, len(self.items) - fitting)
        )
        lines = []
        for index, item in enumerate(self.items[self._first : self._first + fitting], self._first):
            is_chosen, target = index == self.index, (0, width, partial(self.choose, index))
            fill = (palette.selected if self.has_focus else palette.surface) if is_chosen else None
            mark = "▌" if is_chosen else " ", palette.primary
            lines += [
                Line([mark, *spans], fill=fill, targets=[target])
                for spans in self.row(item, width - 1, palette)
            ]
        return lines

    def on_mouse_scroll_down(self, event: events.MouseEvent) -> None:
        self.choose(self.index + 1)

    def on_mouse_scroll_up(self, event: events.MouseEvent) -> None:
        self.choose(self.index - 1)
