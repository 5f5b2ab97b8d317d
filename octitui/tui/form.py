"""Labelled fields, one on each row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Label, TextArea

from octitui.display import one_line, printable
from octitui.tui.keys import as_typed, run_binding_now

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp

MAX_LABEL = 22
Values = dict[str, str]


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    label: str = ""  # by default its name
    value: str = ""
    hint: str = ""  # shown while it is empty
    choices: Sequence[str] = ()  # space and the side arrows go through them


class Entry(TextArea):
    """It grows with its text. Ctrl+J adds a line."""

    def __init__(self, field: Field, form: "Form") -> None:
        hint = field.hint or " · ".join(filter(None, field.choices))
        super().__init__(
            printable(field.value), placeholder=Content(one_line(hint)), highlight_cursor_line=False
        )
        self.field, self._form, self.cursor_blink = field, form, False
        self.known = self.text  # so that text which the program put here is no edit

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def put(self, text: str) -> None:
        self.replace(text, (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    async def _on_key(self, event: events.Key) -> None:
        key, at, choices = event.key, self.cursor_location, list(self.field.choices)
        if choices and key in ("space", "left", "right"):
            place = choices.index(self.text) if self.text in choices else -1
            self.put(choices[(place + (-1 if key == "left" else 1)) % len(choices)])
        elif key == "ctrl+j":
            self.replace("\n", *self.selection, maintain_selection_offset=False)
        elif key == "enter":
            self._form.enter(self)
        elif key == "tab" or (key == "down" and self.navigator.is_last_wrapped_line(at)):
            self._form.move(self, 1)
        elif key == "shift+tab" or (key == "up" and self.navigator.is_first_wrapped_line(at)):
            self._form.move(self, -1)
        else:
            return await run_binding_now(self, event)
        event.stop()
        event.prevent_default()

    async def _on_paste(self, event: events.Paste) -> None:
        event.text = as_typed(event.text)


class Form(VerticalScroll, can_focus=False):
    """`changed` gets the name and the text of an edited field. Enter on the last one submits."""

    DEFAULT_CSS = """
    Form {
        height: auto;
        scrollbar-size: 0 1;
        & > Horizontal { height: auto; }
        Label { color: $text-muted; }
        Entry, Entry:focus {
            width: 1fr;
            height: auto;
            max-height: 8;
            padding: 0 1;
            border: none;
            background: $background;
            scrollbar-size: 0 0;
            & .text-area--placeholder { color: $text-muted 60%; }
        }
        Entry:focus { background: $surface; }
    }
    """
    app: "OctituiApp"

    def __init__(
        self,
        fields: Sequence[Field] = (),
        changed: Callable[[str, str], object] = lambda *_: None,
        submitted: Callable[[], object] = str,
    ) -> None:
        super().__init__()
        self._changed, self._submitted = changed, submitted
        self.entries = [Entry(field, self) for field in fields]

    def compose(self) -> ComposeResult:
        labels = [one_line(e.field.label or e.field.name, MAX_LABEL) for e in self.entries]
        for label, entry in zip(labels, self.entries, strict=True):
            yield Horizontal(Label(Content(label.ljust(max(map(len, labels)) + 1))), entry)

    @property
    def values(self) -> Values:
        return {entry.field.name: entry.text for entry in self.entries}

    async def set_fields(self, fields: Sequence[Field]) -> None:
        """If the focus was in a field that stays, it is there again afterwards."""
        focused = next((entry.field.name for entry in self.entries if entry.has_focus), None)
        self.entries = [Entry(field, self) for field in fields]
        await self.recompose()
        for entry in self.entries:
            if entry.field.name == focused:
                self.screen.set_focus(entry)

    def set_values(self, values: Mapping[str, str]) -> None:
        for entry in self.entries:
            if (text := printable(values.get(entry.field.name, entry.text))) != entry.text:
                entry.known = text
                entry.put(text)

    def move(self, entry: Entry, by: int) -> None:
        self.screen.set_focus(self.entries[(self.entries.index(entry) + by) % len(self.entries)])

    def enter(self, entry: Entry) -> None:
        if entry is self.entries[-1]:
            self._submitted()
        else:
            self.move(entry, 1)

    def on_text_area_changed(self, event: TextArea.Changed) -> None:
        event.stop()
        if isinstance(entry := event.text_area, Entry) and entry.text != entry.known:
            entry.known = entry.text
            self._changed(entry.field.name, entry.text)
