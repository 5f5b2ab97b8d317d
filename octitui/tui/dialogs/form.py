"""Asks for a few values, and stays open until they are valid."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Label

from octitui.display import printable
from octitui.errors import OctituiError
from octitui.tui.dialogs.dialog import Dialog
from octitui.tui.form import Field, Form, Values

T = TypeVar("T")


class FormDialog(Dialog[T]):
    AUTO_FOCUS = "Entry"
    BINDINGS = [Binding("ctrl+s", "submit")]
    DEFAULT_CSS = """
    FormDialog {
        Form { max-height: 60vh; }
        #about { width: 1fr; margin-bottom: 1; }
        #problem { width: 1fr; color: $error; }
    }
    """

    def __init__(
        self,
        title: str,
        fields: Sequence[Field],
        read: Callable[[Values], T],
        about: str = "",
        problem: str = "",
    ) -> None:
        """`read` gives the dialog's result, or raises an OctituiError to refuse the values."""
        super().__init__()
        self._title, self._read, self._about = title, read, about
        self._form, self._problem = (
            Form(fields, submitted=self.action_submit),
            Label(Content(printable(problem and f"✗ {problem}")), id="problem"),
        )

    def compose(self) -> ComposeResult:
        about = [Label(Content(printable(self._about)), id="about")] if self._about else []
        keys = "enter next · ^s done · esc cancel"
        yield self.frame(self._title, keys, *about, self._form, self._problem)

    def key_enter(self, event: events.Key) -> None:
        self.action_submit()  # with no field to take the key

    def action_submit(self) -> None:
        try:
            self.close(self._read(self._form.values))
        except OctituiError as error:
            self._problem.update(Content(f"✗ {printable(str(error))}"))
