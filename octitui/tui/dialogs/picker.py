"""Choose one of many by typing: sessions, models, themes and the command palette."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from octitui.display import one_line
from octitui.tui.canvas import Canvas
from octitui.tui.dialogs.dialog import Dialog
from octitui.tui.fuzzy import best_matches
from octitui.tui.keys import run_binding_now
from octitui.tui.text.lines import Line, clean, padded, spread, wrap
from octitui.tui.themes import Palette

T = TypeVar("T")
MAX_ROWS = 16
_MOVES = {"up": -1, "down,tab": 1, "pageup": -10, "pagedown": 10}


@dataclass(frozen=True, slots=True)
class Option(Generic[T]):
    value: T
    title: str
    aside: str = ""
    note: str = ""  # a second line


Search = Callable[[str], Awaitable[Sequence[Option[T]]]]


def among(options: Sequence[Option[T]]) -> Search[T]:
    by_text = {f"{option.title} {option.aside}": option for option in options}

    async def search(query: str) -> list[Option[T]]:
        return [by_text[text] for text in best_matches(query, list(by_text), 500)]

    return search


class _Field(Input):
    # An Input has these keys for scrolling, and would keep them from the picker.
    BINDINGS = [
        Binding("enter", "screen.submit"),
        *(Binding(key, f"screen.move({by})") for key, by in _MOVES.items()),
    ]

    async def _on_key(self, event: events.Key) -> None:
        await run_binding_now(self, event)


class _Options(Canvas):
    def __init__(self, intro: str, choose: Callable[[int], None]) -> None:
        super().__init__()
        self.options: Sequence[Option[Any]] | None = None
        self.index, self._intro, self._choose = 0, intro, choose

    def lines(self, width: int, palette: Palette) -> tuple[list[Line], list[Line], int]:
        """The intro, the options around the chosen one, and where that one ends."""
        intro = [*wrap([(clean(self._intro), palette.text)], width), Line()] if self._intro else []
        lines, end = [], 0
        first = max(0, self.index - MAX_ROWS)
        for index, option in enumerate((self.options or ())[first : first + 2 * MAX_ROWS], first):
            is_chosen = index == self.index
            left = [("❯ " if is_chosen else "  ", palette.primary)]
            left.append((one_line(option.title), palette.strong if is_chosen else palette.text))
            rows = [Line(spread(left, [(one_line(option.aside) + " ", palette.muted)], width))]
            rows += padded(wrap([(clean(option.note), palette.muted)], width - 2), 2) * bool(
                option.note
            )
            for row in rows:
                row.fill, row.inset = palette.selected if is_chosen else None, 0
                row.targets = [(0, width, partial(self._choose, index))]
            lines += rows
            end = len(lines) if is_chosen else end
        nothing = "  Looking…" if self.options is None else "  Nothing found."
        return intro, lines or [Line([(nothing, palette.muted)])], end

    def draw(self, width: int, height: int, palette: Palette) -> list[Line]:
        intro, lines, end = self.lines(width, palette)
        intro = intro[: max(0, height - 2)]
        return intro + lines[max(0, end + len(intro) - height) :]


class Picker(Dialog[T]):
    BINDINGS = [
        Binding("enter", "submit"),
        *(Binding(key, f"move({by})") for key, by in _MOVES.items()),
    ]
    DEFAULT_CSS = """
    Picker _Field, Picker _Field:focus {
        height: 2;
        padding: 0 0 0 2;
        border: none;
        border-bottom: solid $border-blurred;
        background: $background;
        background-tint: transparent;
    }
    """

    def __init__(
        self,
        title: str,
        search: Search[T],
        placeholder: str = "Type to search",
        intro: str = "",
        secret: bool = False,
        preview: Callable[[T], None] | None = None,
    ) -> None:
        """With no placeholder, there is no field to type in."""
        super().__init__()
        self._title, self._search, self._preview = title, search, preview
        self._field = _Field(placeholder=placeholder, password=secret)
        self._field.display = self._field.can_focus = bool(placeholder)
        self._options: Sequence[Option[T]] = ()
        self._list = _Options(intro, self._choose)
        self._searched: str | None = None
        self._tallest = 1

    def compose(self) -> ComposeResult:
        yield self.frame(self._title, "↑↓ choose · enter · esc", self._field, self._list)

    def on_mount(self) -> None:
        self._field.cursor_blink = False
        self._fit()
        self.on_input_changed()

    def on_input_changed(self) -> None:
        self.run_worker(self._find, exclusive=True)  # type: ignore[arg-type]

    async def _find(self) -> None:
        if (query := self._field.value) != self._searched:
            self._list.options = self._options = await self._search(query)
            self._searched, self._list.index = query, 0
            self._fit()
            self.action_move(0)

    def _fit(self) -> None:
        """It only grows, so that the list does not jump while the user types."""
        width, height = self.app.size
        intro, lines, _ = self._list.lines(min(width, 92) - 4, self.app.palette)
        self._tallest = max(self._tallest, len(intro) + min(len(lines), MAX_ROWS))
        self._list.styles.height = max(1, min(self._tallest, height - 2 - 2 * self._field.display))

    def on_resize(self) -> None:
        self._fit()

    def action_move(self, by: int) -> None:
        if self._options:
            self._list.index = max(0, min(self._list.index + by, len(self._options) - 1))
            if self._preview:
                self._preview(self._options[self._list.index].value)
        self._list.redraw()

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    async def action_submit(self) -> None:
        await self._find()
        self._choose(self._list.index)

    def _choose(self, index: int) -> None:
        if self._options:
            self.close(self._options[index].value)
