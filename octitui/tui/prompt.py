"""Where the user types."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from textual import events
from textual.geometry import Region
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import TextArea

from octitui.swarm.attachments import MEDIA_SUFFIXES
from octitui.tui.keys import as_typed, run_binding_now
from octitui.tui.pastes import Pastes

if TYPE_CHECKING:
    from octitui.tui.completion import Completions

MAX_HEIGHT = 10


def _dropped_file(pasted: str) -> Path | None:
    """Dragging an image or a PDF onto a terminal pastes its path."""
    name = pasted.strip().strip("'\"").replace("\\ ", " ")
    if len(name) < 1000 and name.startswith("/") and name.lower().endswith(MEDIA_SUFFIXES):
        with suppress(OSError):
            return Path(name).resolve(strict=True)
    return None


class Prompt(TextArea):
    _drawn: tuple[Region, list[Strip]] | None = None
    _is_styled = False

    def __init__(
        self, completions: "Completions", submit: Callable[[str], Awaitable[None]]
    ) -> None:
        super().__init__(
            placeholder="Message, / for commands, @ for files", highlight_cursor_line=False
        )
        self.cursor_blink = False  # blinking would wake an idle app twice a second
        self._completions, self._submit = completions, submit
        self.past: list[str] = []
        self._recalled = 0  # how far back in the past the draft is
        self._drafts: dict[int, str] = {}  # what was left at each place, 0 being the present
        self._rows = 1
        self.pastes = Pastes()

    @property
    def draft(self) -> str:
        """The text, with each paste in place of its label."""
        return self.pastes.unfold(self.text)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual asks again whenever the chat moves, and TextArea restyles itself each time."""
        if not self._drawn or self._drawn[0] != crop:
            render = ScrollView.render_lines if self._is_styled else TextArea.render_lines
            self._drawn, self._is_styled = (crop, render(self, crop)), True
        return self._drawn[1]

    def refresh(self, *regions: Region, **options: bool) -> Self:
        self._drawn = None
        return super().refresh(*regions, **options)

    def notify_style_update(self) -> None:
        self._drawn, self._is_styled = None, False
        super().notify_style_update()

    def _set_theme(self, theme: str) -> None:
        self._is_styled = False
        super()._set_theme(theme)

    def set_draft(self, text: str, whole: bool = False) -> None:
        self.replace(text if whole else self.pastes.fold(text), (0, 0), self.document.end)
        self.move_cursor(self.document.end)

    def hand_back(self, messages: list[str]) -> None:
        """Return what could not be sent, ahead of whatever has been typed since."""
        if messages:
            self.set_draft("\n".join(filter(None, [*messages, self.draft])))

    def remember(self, text: str) -> None:
        if self.past[-1:] != [text]:
            self.past.append(text)

    def start_afresh(self) -> None:
        """A draft that was put aside to recall a message comes back."""
        self.set_draft(self._drafts.get(0, "") if self._recalled else "")
        self._recalled, self._drafts = 0, {}

    async def _on_key(self, event: events.Key) -> None:
        if event.is_printable:
            return None
        if any(use(event.key) for use in (self._complete_with, self._recall_with, self._unpaste)):
            pass
        elif event.key == "enter":
            await self._submit(self.draft)
        elif event.key == "tab" and (entrance := self._completions.app.desk.shown.entrance):
            self.screen.set_focus(entrance)
        elif action := self._completions.app.action_for(event.key):
            await self._completions.app.action_do(action)
        else:
            return await run_binding_now(self, event)
        event.stop()
        event.prevent_default()

    def _complete_with(self, key: str) -> bool:
        completions = self._completions
        row, column = self.cursor_location
        completions.offer_for(self.document[row][:column], is_first_line=row == 0)
        if not completions.options:
            return False
        if key in ("up", "down"):
            completions.move(-1 if key == "up" else 1)
        elif key == "escape":
            completions.dismiss()
        elif key == "tab" or (key == "enter" and completions.enter_completes):
            is_command = completions.word.startswith("/")
            self.accept_completion()
            return not (key == "enter" and is_command)  # Enter also runs a command
        else:
            return False
        return True

    def accept_completion(self) -> None:
        row, column = self.cursor_location
        start = row, column - len(self._completions.word)
        self.move_cursor(self.replace(self._completions.chosen, start, (row, column)).end_location)

    def _recall_with(self, key: str) -> bool:
        at_top = self.navigator.is_first_wrapped_line(self.cursor_location)
        at_bottom = self.navigator.is_last_wrapped_line(self.cursor_location)
        step = 1 if key == "up" and at_top else -1 if key == "down" and at_bottom else 0
        if not step or not 0 <= self._recalled + step <= len(self.past):
            return False
        self._drafts[self._recalled] = self.draft
        self._recalled += step
        self.set_draft(self._drafts.get(self._recalled, self.past[-self._recalled]))
        self._completions.dismiss(self.text)
        return True

    def _unpaste(self, key: str) -> bool:
        """Backspace takes all of a label, since a part of one stands for nothing."""
        if key != "backspace" or not self.selection.is_empty:
            return False
        row, column = self.cursor_location
        if label := self.pastes.label_at_the_end(self.document[row][:column]):
            self.delete((row, column - len(label)), (row, column))
        return bool(label)

    async def _on_paste(self, event: events.Paste) -> None:
        event.stop()
        app, pasted = self._completions.app, as_typed(event.text)
        event.text = self.pastes.fold(pasted)
        if event.text != pasted:
            app.flash(f"{app.shortcut('details')} unfolds the paste")
        elif dropped := _dropped_file(pasted):
            app.session.attachable.add(dropped)
            event.text = f'@"{dropped}" '

    def on_text_area_changed(self, event: TextArea.Changed) -> None:
        event.stop()
        self._fit()
        if self.document[0][:1].isalnum():
            self._completions.app.expect_a_turn()
        row, column = self.cursor_location
        self._completions.offer_for(self.document[row][:column], is_first_line=row == 0)

    def on_text_area_selection_changed(self, event: TextArea.SelectionChanged) -> None:
        event.stop()

    def on_resize(self) -> None:
        self.call_next(self._fit)

    def _fit(self) -> None:
        # An automatic height would lay out the screen on every key.
        if (rows := min(self.wrapped_document.height, MAX_HEIGHT)) != self._rows:
            self._rows, self.styles.height = rows, rows + 2
