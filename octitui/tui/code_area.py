"""A text area with highlighted syntax, and a mark on each line that has an issue."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich.segment import Segment
from rich.text import Text
from textual import events
from textual.geometry import Offset
from textual.strip import Strip
from textual.widgets import TextArea

from octitui.errors import Issue
from octitui.tui.keys import as_typed, run_binding_now
from octitui.tui.text.code import highlight
from octitui.tui.text.lines import Span, split_at_newlines

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp

SIGNS = {"error": "✗", "warning": "!"}


class CodeArea(TextArea):
    DEFAULT_CSS = """
    CodeArea, CodeArea:focus {
        height: 1fr;
        padding: 0;
        border: none;
        background: $background;
        background-tint: transparent;
        scrollbar-size: 0 1;
        scrollbar-color: $border-blurred;
        scrollbar-background: $background;
        & .text-area--gutter { color: $text-muted; }
    }
    """
    app: "OctituiApp"

    def __init__(self, text: str = "", syntax: str = "") -> None:
        self.syntax = syntax
        self._marks: dict[int, Issue] = {}
        self._spans: dict[str, list[Span]] = {}
        super().__init__(text, show_line_numbers=True, highlight_cursor_line=False)
        self.cursor_blink, self.indent_width = False, 2

    def mark(self, issues: Iterable[Issue]) -> None:
        warnings_first = sorted(issues, key=lambda issue: issue.severity == "error")
        self._marks = {issue.line - 1: issue for issue in warnings_first}
        self.refresh()

    def lex(self, text: str) -> dict[str, list[Span]]:
        """Each line's spans in the light of the lines before it. Slow, so call it in a thread."""
        rows = split_at_newlines(highlight(text, self.syntax, self.app.palette))
        return {"".join(piece for piece, _ in row): row for row in rows}

    def paint(self, spans: dict[str, list[Span]]) -> None:
        self._spans = spans
        self.notify_style_update()
        self.refresh()

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        spans = self._spans.get(line.plain) or highlight(line.plain, self.syntax, self.app.palette)
        if sum(len(text) for text, _ in spans) == len(line):  # else it has tabs
            start = 0
            for text, style in spans:
                line.stylize(style, start, start := start + len(text))
        return line

    def render_line(self, y: int) -> Strip:
        strip, offset = super().render_line(y), Offset(0, y + self.scroll_offset.y)
        if not self._marks or offset.y >= self.wrapped_document.height:
            return strip
        row, column = self.wrapped_document.offset_to_location(offset)
        if column or not (issue := self._marks.get(row)):
            return strip
        palette, at = self.app.palette, self.gutter_width - 2
        style = palette.base + getattr(palette, issue.severity)
        sign = Strip([Segment(SIGNS[issue.severity], style)])
        return Strip.join([strip.crop(0, at), sign, strip.crop(at + 1)])

    async def _on_key(self, event: events.Key) -> None:
        if event.key in ("tab", "enter") and not self.read_only:
            event.stop()
            event.prevent_default()
            row, column = self.selection.start
            before = self.document[row][:column]
            indent = before[: len(before) - len(before.lstrip())]
            typed = " " * self.indent_width if event.key == "tab" else f"\n{indent}"
            self.replace(typed, *self.selection, maintain_selection_offset=False)
        else:
            await run_binding_now(self, event)

    async def _on_paste(self, event: events.Paste) -> None:
        event.text = as_typed(event.text)
