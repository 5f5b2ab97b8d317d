"""Edits a text, and stays open until it is valid."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding

from octitui.display import printable
from octitui.errors import OctituiError
from octitui.tui.code_area import CodeArea
from octitui.tui.dialogs.dialog import Dialog
from octitui.tui.document import Document
from octitui.tui.text.blocks import text_blocks


class Editor(Dialog[str]):
    AUTO_FOCUS = "TextArea"
    BINDINGS = [Binding("ctrl+s", "save")]
    DEFAULT_CSS = """
    Editor > Vertical { width: 110; height: 80%; }
    Editor Document { height: 2; }
    """

    def __init__(self, title: str, text: str, save: Callable[[str], object] = str) -> None:
        """`save` raises an OctituiError to refuse the text."""
        super().__init__()
        self._title, self._save, self._problem = title, save, Document()
        self._area = CodeArea(printable(text))

    def compose(self) -> ComposeResult:
        yield self.frame(self._title, "^s save · esc cancel", self._area, self._problem)

    def action_save(self) -> None:
        try:
            self._save(self._area.text)
        except OctituiError as error:
            self._problem.show(text_blocks(f"✗ {error}", "error"))
        else:
            self.close(self._area.text)
