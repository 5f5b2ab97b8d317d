"""Edits files. A change on disk never overwrites unsaved text, nor the reverse."""

import asyncio
import os
import shlex
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding
from textual.containers import Vertical
from textual.widgets import TextArea

from octitui.config.editing import read_for_editing, save_edit
from octitui.display import one_line, printable
from octitui.errors import FileError, Issue, OctituiError
from octitui.tui.code_area import SIGNS, CodeArea
from octitui.tui.dialogs.picker import Option, Picker, among
from octitui.tui.document import Document
from octitui.tui.text.blocks import Block
from octitui.tui.text.code import language_of
from octitui.tui.text.lines import Line, indent, wrap
from octitui.tui.themes import Palette

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp

TYPING_PAUSE, ISSUE_ROWS = 0.04, 4
HINTS = [("ctrl+s", "save"), ("ctrl+e", "open in $EDITOR"), ("ctrl+z", "undo"), ("escape", "back")]
Lint = Callable[[Path, str], Sequence[Issue]]


@dataclass(slots=True)
class _Buffer:
    stored: str  # what the file held when the editing began
    text: str
    is_outdated: bool = False  # the file has changed since

    @property
    def is_modified(self) -> bool:
        return self.text != self.stored


class FileEditor(Vertical):
    """`lint` runs in a thread as the user types. `changed` follows each lint, save and reload."""

    BINDINGS = [
        Binding("ctrl+s", "save"),
        Binding("ctrl+e", "external", priority=True),
        Binding("escape", "leave"),
    ]
    DEFAULT_CSS = "FileEditor { height: 1fr; Document { height: 0; } }"
    app: "OctituiApp"

    def __init__(self, lint: Lint = lambda *_: (), changed: Callable[[], object] = str) -> None:
        super().__init__()
        self.area, self._notes = CodeArea(), Document()
        self.area.read_only = True
        self.path: Path | None = None
        self.issues: Sequence[Issue] = ()
        self._lint, self._changed = lint, changed
        self._buffers: dict[Path, _Buffer] = {}

    def compose(self) -> ComposeResult:
        yield from (self.area, self._notes)

    def on_mount(self) -> None:
        self.app.engine.config.listeners.append(self._after_reload)

    def on_unmount(self) -> None:
        self.app.engine.config.listeners.remove(self._after_reload)

    @property
    def unsaved(self) -> list[Path]:
        return [path for path, buffer in self._buffers.items() if buffer.is_modified]

    @property
    def title(self) -> str:
        """For the frame around it."""
        state = " · read-only" * self.area.read_only + " · unsaved" * (self.path in self.unsaved)
        return f"{self.path.name}{state}" if self.path else ""

    async def open(self, path: Path, read_only: bool = False, line: int = 0) -> None:
        """Unsaved text of the file that was open is kept, and comes back with that file."""
        if path != self.path:
            self._buffers = {each: self._buffers[each] for each in self.unsaved}
            try:
                stored = await asyncio.to_thread(read_for_editing, path)
            except FileError as error:
                stored, read_only = error.problem, True
            buffer = self._buffers.setdefault(path, _Buffer(stored, stored))
            buffer.is_outdated = buffer.stored != stored
            self.path, self.area.syntax = path, language_of(path.name)
            self.area.load_text(buffer.text)
        self.area.read_only = read_only
        if line:
            self.area.move_cursor((line - 1, 0), center=True)

    def close(self) -> None:
        self.path, self.area.read_only = None, True
        self.area.load_text("")

    def set_text(self, text: str) -> None:
        """As if the user had typed it: it is unsaved, and can be undone."""
        if text != self.area.text:
            cursor = self.area.cursor_location
            self.area.replace(text, (0, 0), self.area.document.end)
            self.area.move_cursor(cursor)
        if self.path:
            self._buffers[self.path].text = text

    def on_text_area_changed(self, event: TextArea.Changed) -> None:
        event.stop()
        if self.path:
            self._buffers[self.path].text = self.area.text
        self.check()

    def check(self) -> None:
        self.run_worker(self._check, group="lint", exclusive=True)  # type: ignore[arg-type]

    async def _check(self) -> None:
        await asyncio.sleep(TYPING_PAUSE)
        path, text = self.path, self.area.text
        try:
            self.issues = await asyncio.to_thread(self._lint, path, text) if path else ()
        except FileError as error:
            self.issues = [Issue.of(error)]
        self.area.mark(issue for issue in self.issues if issue.file == path)
        self._show_notes()
        self._changed()
        self.app.request_frame(at_once=True)
        self.area.paint(await asyncio.to_thread(self.area.lex, text))

    def _show_notes(self) -> None:
        issues = sorted(self.issues, key=lambda each: (each.severity, each.file != self.path))
        if self.path and self._buffers[self.path].is_outdated:
            changed = "The file has changed on disk. Saving asks which version to keep."
            issues.insert(0, Issue(self.path, 1, "warning", changed))
        blocks = [Block(partial(self._issue_lines, issue)) for issue in issues]
        width = max(self.size.width - 1, 20)
        rows = sum(len(block.lines(width, self.app.palette)) for block in blocks[:ISSUE_ROWS])
        self._notes.styles.height = min(rows, ISSUE_ROWS)
        self._notes.show(blocks)

    def _issue_lines(self, issue: Issue, width: int, palette: Palette) -> list[Line]:
        place = f"{issue.line}" if issue.file == self.path else f"{issue.file.name}:{issue.line}"
        style = getattr(palette, issue.severity)
        spans = [(f"{one_line(place)}  ", palette.muted), (printable(issue.message), style)]
        lines = indent(wrap(spans, width - 2), (f"{SIGNS[issue.severity]} ", style))
        for line in lines:
            line.targets = [(0, width, partial(self.app.call_later, self._go_to, issue))]
        return lines

    async def _go_to(self, issue: Issue) -> None:
        await self.open(issue.file, self.area.read_only, issue.line)
        self.area.focus()

    def _after_reload(self) -> None:
        self.app.in_background(self.take_from_disk())

    async def take_from_disk(self) -> None:
        if not (path := self.path):
            return
        with suppress(FileError):
            stored = await asyncio.to_thread(read_for_editing, path)
            if path == self.path:
                buffer = self._buffers[path]
                buffer.is_outdated = buffer.is_modified and stored not in (
                    buffer.stored,
                    buffer.text,
                )
                if not buffer.is_outdated and stored != buffer.stored:
                    buffer.stored = stored
                    self.set_text(stored)
        self.check()

    def action_save(self) -> None:
        self.app.in_background(self.save())

    async def save(self) -> None:
        if not (path := self.path):
            return
        if self.area.read_only:
            raise OctituiError(f"{path.name} is read-only. Make a copy of your own to edit it.")
        buffer, text = self._buffers[path], self.area.text
        stored = await asyncio.to_thread(read_for_editing, path)
        if stored not in (buffer.stored, text):
            options = [
                Option("wait", "Decide later"),
                Option("mine", "Keep my text, and overwrite the file"),
                Option("theirs", "Take the file's text (^z brings mine back)"),
            ]
            choice = await Picker(f"{path.name} has changed on disk", among(options)).ask(self.app)
            if choice not in ("mine", "theirs"):
                return
            self.set_text(text := stored if choice == "theirs" else text)
        await asyncio.to_thread(save_edit, self.app.engine.config, path, text)
        buffer.stored, buffer.is_outdated = text, False
        self.app.flash(f"Saved {path.name}")
        self.check()

    def action_external(self) -> None:
        self.app.in_background(self._edit_outside())

    async def _edit_outside(self) -> None:
        if self.area.read_only or self.path in self.unsaved:
            await self.save()
        if not self.path or self.path in self.unsaved:
            return
        editor, has_run = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "", False
        # After an error inside `suspend`, Textual would never take the terminal back.
        with suppress(SuspendNotSupported), self.app.suspend(), suppress(OSError, ValueError):
            command = [*(shlex.split(editor) or ["vi"]), str(self.path)]
            await asyncio.to_thread(subprocess.run, command)
            has_run = True
        if not has_run:
            raise OctituiError(f"Cannot start {editor or 'vi'}. Set EDITOR to your editor.")
        await self.take_from_disk()

    def action_leave(self) -> None:
        self.screen.set_focus(self.app.desk.shown.entrance or self.app.desk.prompt)
