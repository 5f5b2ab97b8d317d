"""Edit a protocol on the right, and watch it run below and beside."""

import asyncio
from pathlib import Path

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widget import Widget

from octitui.errors import Issue
from octitui.protocols.folders import main_file
from octitui.protocols.host import Host
from octitui.protocols.library import Entry
from octitui.protocols.loader import load_protocol
from octitui.protocols.templates import as_text
from octitui.tui.chat.transcript import Transcript
from octitui.tui.chooser import MOVES
from octitui.tui.dialogs.reader import Reader
from octitui.tui.file_editor import HINTS, FileEditor
from octitui.tui.pane import Frame, Pane
from octitui.tui.protocols.lists import FileList, FileRow, HandlerList, ValueList
from octitui.tui.text.blocks import text_blocks

_COMMANDS = {"n": "new", "c": "copy", "a": "file"}


class ProtocolsPane(Pane):
    DEFAULT_CSS = """
    ProtocolsPane {
        #lists { width: 30%; min-width: 26; max-width: 44; }
        #work { width: 1fr; }
        #files, #handlers { height: 2fr; }
        #values { height: 1fr; min-height: 4; }
        #editor { height: 3fr; }
        #chat { height: 2fr; }
    }
    """
    tab = "protocols"

    def __init__(self) -> None:
        super().__init__()
        self.files, self.handlers, self.values = FileList(), HandlerList(), ValueList()
        self.editor, self.transcript = FileEditor(self._lint), Transcript()
        self.files.empty, self.values.empty = "Loading…", "It declares no values."
        self.handlers.empty = "Mend the errors, and its handlers show here."
        parts: tuple[Widget, ...] = (
            self.files,
            self.handlers,
            self.values,
            self.editor,
            self.transcript,
        )
        names = "files", "handlers", "values", "editor", "chat"
        self._frames = [Frame(part, id=name) for name, part in zip(names, parts, strict=True)]
        self._opened: FileRow | None = None
        self._unfolded: Entry | None = None

    def compose(self) -> ComposeResult:
        yield Vertical(*self._frames[:3], id="lists")
        yield Vertical(*self._frames[3:], id="work")

    @property
    def entrance(self) -> FileList:
        return self.files

    @property
    def scrolled(self) -> Transcript:
        return self.transcript

    @property
    def unsaved(self) -> str:
        return next((path.name for path in self.editor.unsaved), "")

    @property
    def entry(self) -> Entry | None:
        return self.files.chosen.entry if self.files.chosen else None

    @property
    def _host(self) -> Host | None:
        return self.app.engine.protocols.hosts.get(self.app.session)

    async def show(self, entry: Entry | None = None, file: Path | None = None) -> None:
        """By default, the chat's own protocol."""
        await asyncio.to_thread(self.app.engine.protocols.library.all)
        if entry := entry or (self._host.entry if self._host else None):
            self._unfolded = entry
            self._list_files(FileRow(entry, file))
        self.update()

    def _list_files(self, chosen: FileRow | None) -> None:
        """Only the protocol that is being edited shows its files."""
        entries = list(self.app.engine.protocols.library.listed or ())
        if self._host and self._host.entry not in entries:
            entries.append(self._host.entry)
        entry = chosen.entry if chosen and chosen.entry in entries else next(iter(entries), None)
        rows = []
        for each in entries:
            own = sorted(each.files, key=lambda path: (path.suffix != ".yaml", len(path.parts)))
            rows += [
                FileRow(each, file) for file in (None, *(own if each is self._unfolded else ()))
            ]
        wanted = (row for row in (chosen, entry and FileRow(entry)) if row in rows)
        self.files.items, self.files.index = rows, next(map(rows.index, wanted), 0)

    def update(self) -> None:
        self._list_files(self.files.chosen)
        state, host, entry = self.app.session.state, self._host, self.entry
        is_in_use = bool(host and host.entry is entry)
        self.files.in_use = host.entry if host else None
        self.files.redraw()
        turn = state.turns[-1] if is_in_use and state.turns else None
        values = (
            host.chosen.input | state.values | (turn.values if turn else {})
            if host and is_in_use
            else {}
        )
        self.handlers.follow(entry.protocol if entry else None, turn)
        self.values.follow(entry.protocol if entry else None, values)
        self.transcript.follow(state)
        if (row := self.files.chosen) and row != self._opened:
            self._opened = row
            self.run_worker(self._open(row), group="open", exclusive=True)
        is_behind = entry and entry.errors and entry.protocol
        titles = (
            ("Protocols", ""),
            ("Handlers", ""),
            ("Values", ""),
            (self.editor.title, "the last good version runs" if is_behind else ""),
            (f"Chat with {host.entry.slug if host else 'the swarm'}", ""),
        )
        for frame, title in zip(self._frames, titles, strict=True):
            frame.entitle(*title)

    async def _open(self, row: FileRow, line: int = 0) -> None:
        path = row.file or await asyncio.to_thread(main_file, row.entry.folder)
        await self.editor.open(path, row.entry.origin == "bundled", line)

    def _lint(self, path: Path, text: str) -> list[Issue]:
        if not (self._opened and path.is_relative_to(folder := self._opened.entry.folder)):
            return []
        return load_protocol(folder, self.app.engine.skills.find, {path: text})[1]

    def hints(self) -> list[tuple[str, str]]:
        if self.editor.has_focus_within:
            return [("escape", "back")] if self.editor.area.read_only else HINTS
        if self.app.focused is self.handlers:
            return [("enter", "fire the trigger"), ("e", "go to its line"), ("tab", "next")]
        if self.app.focused is self.values:
            return [("enter", "show in full"), ("tab", "next")]
        is_bundled = self.entry and self.entry.origin == "bundled"
        is_file = self.files.chosen and self.files.chosen.file
        return [
            ("enter", "edit" if is_file else "chat"),
            ("e", "read" if is_bundled else "edit"),
            *[("c", "copy to edit")] * bool(is_bundled),
            ("n", "new"),
            *[("a", "add a file")] * (not is_bundled),
            ("tab", "handlers"),
            ("escape", "prompt"),
        ]

    async def take_key(self, event: events.Key) -> bool:
        lists = self.files, self.handlers, self.values
        if not (focused := next((each for each in lists if each is self.app.focused), None)):
            return False
        if event.key in MOVES:
            focused.choose(focused.index + MOVES[event.key])
        elif event.key == "tab":
            self.screen.set_focus(lists[(lists.index(focused) + 1) % 3])
        elif event.key in ("escape", "slash"):
            self.app.desk.begin("/" if event.key == "slash" else "")
        elif event.key in _COMMANDS:
            await self.app.action_do("protocol", _COMMANDS[event.key])
        elif event.key in ("e", "right"):
            await self._edit()
        elif event.key == "enter":
            await self._enter()
        else:
            return False
        self.update()
        return True

    async def _edit(self) -> None:
        row, block, self._unfolded = self.files.chosen, self.handlers.chosen, self.entry
        if row and self.app.focused is self.handlers and block and (protocol := row.entry.protocol):
            keys = ("handlers", block.trigger) if block.trigger else ("steps",)
            self._list_files(row := FileRow(row.entry, protocol.file))
            self._opened = row
            await self._open(row, protocol.line((*keys, block.block or "")))
        elif row:
            await self._open(row)
        self.screen.set_focus(self.editor.area)

    async def _enter(self) -> None:
        if self.app.focused is self.values and (value := self.values.chosen):
            self.app.push_screen(Reader(value[0], text_blocks(as_text(value[1]))))
        elif self.app.focused is self.handlers and (row := self.handlers.chosen):
            await self.app.action_do("trigger", row.trigger)
        elif self.files.chosen and self.files.chosen.file:
            await self._edit()
        elif self.entry:
            await self.app.action_do("protocol")
