"""One skill's editor, and the bench beside it."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal

from octitui.config.editing import save_edit
from octitui.config.files import read_text
from octitui.display import count
from octitui.errors import OctituiError
from octitui.skills.cases import REQUESTS_FILE, Request, parse_requests, requests_text
from octitui.skills.diagnosis import Placing
from octitui.skills.library import Entry
from octitui.skills.lint import lint, tokens
from octitui.skills.results import Trial
from octitui.tui.chooser import MOVES
from octitui.tui.file_editor import FileEditor
from octitui.tui.pane import Frame
from octitui.tui.skills.bench import VIEWS, Bench
from octitui.tui.text.blocks import GAP, text_blocks

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp

WIDE = 100
_SIDEWAYS = {"tab": 1, "right": 1, "left": -1}


class Workbench(Horizontal):
    DEFAULT_CSS = """
    Workbench {
        display: none;
        #editor { width: 3fr; }
        Bench { width: 2fr; min-width: 46; }
        &.-narrow { layout: vertical; }
        &.-narrow #editor, &.-narrow Bench { width: 1fr; min-width: 0; height: 1fr; }
        &.-narrow Bench:focus-within { height: 3fr; }
    }
    """
    COMMANDS = {"plus": "should ", "minus": "should-not "}
    app: "OctituiApp"

    def __init__(self) -> None:
        super().__init__()
        self.editor = FileEditor(lambda *file: lint(self.app.engine.config, *file), self._edited)
        self._frame, self.bench = Frame(self.editor, id="editor"), Bench()
        self.rows, self.notes = self.bench.rows, self.bench.notes
        self.entry: Entry | None = None
        self.testing: asyncio.Task[object] | None = None
        self._texts: dict[Path, str] = {}
        self._unsaved: set[Path] = set()

    def compose(self) -> ComposeResult:
        yield from (self._frame, self.bench)

    def on_mount(self) -> None:
        self.watch(self.editor.area, "selection", self._moved, init=False)

    def _moved(self) -> None:
        """Ranking does not wait for the pause in typing that linting waits for."""
        if self.editor.path and self._texts.get(self.editor.path) != self.editor.area.text:
            self._edited()

    @property
    def drafts(self) -> dict[Path, str]:
        """The text of each file that has unsaved edits."""
        if self.editor.path:
            self._texts[self.editor.path] = self.editor.area.text
        return {path: self._texts[path] for path in self.editor.unsaved if path in self._texts}

    async def open(self, entry: Entry, file: Path | None) -> None:
        if not self.entry or self.entry.skill.path != entry.skill.path:
            self.bench.clear()
        self._texts, self.entry = self.drafts, entry
        await self.editor.open(file or entry.skill.file, read_only=not entry.root.is_writable)
        self._edited()

    def update(self) -> None:
        self.set_class(self.app.size.width < WIDE, "-narrow")
        name, size = self.entry.skill.name if self.entry else "", tokens(self.editor.area.text)
        self._frame.entitle(f"{name} · {self.editor.title}", f"about {count(size, 'token')}")
        self.bench.update()

    def _edited(self) -> None:
        if self._unsaved - (unsaved := set(self.editor.unsaved)):
            self.app.engine.skills.library.expire()  # the chat need not wait for the watcher
        self._unsaved = unsaved
        self.run_worker(self._route, exclusive=True)  # type: ignore[arg-type]

    async def _text_of(self, file: Path) -> str:
        drafts = self.drafts
        return drafts[file] if file in drafts else await asyncio.to_thread(read_text, file)

    async def _requests(self, file: Path) -> list[Request]:
        return parse_requests(file, await self._text_of(file))

    async def _route(self) -> None:
        if not (self.entry and self.display):
            return
        skill = self.entry.skill
        try:
            requests = await self._requests(skill.folder / REQUESTS_FILE)
            text = await self._text_of(skill.file)
            await self.bench.follow(skill.file, text, skill.name, requests)
        except OctituiError as error:
            problem = str(error).removeprefix(f"{skill.folder}/")
            self.bench.say("routing", [GAP, *text_blocks(problem, "error")])

    async def list_request(self, query: str, should: bool | None) -> None:
        """Add a request, change what is expected of it, or with None remove it."""
        if not (self.display and self.entry and self.entry.root.is_writable):
            raise OctituiError("First open a skill of your own, with /skill-edit.")
        if (file := self.entry.skill.folder / REQUESTS_FILE) in self.drafts:
            raise OctituiError(f"{file.name} has unsaved edits. Save them first.")
        listed = {each.query: each.should_trigger for each in await self._requests(file)}
        kept = [Request(k, v) for k, v in (listed | {query: should}).items() if v is not None]
        await asyncio.to_thread(save_edit, self.app.engine.config, file, requests_text(kept))
        self.bench.view = "routing"
        self.screen.set_focus(self.rows)
        self._edited()

    def hints(self) -> list[tuple[str, str]]:
        if self.editor.has_focus_within:
            files = ("ctrl+o", "files"), ("ctrl+e", "$EDITOR")
            return [("ctrl+s", "save"), ("ctrl+r", "bench"), *files, ("escape", "list")]
        hints, row = [("e", "edit")], self.rows.chosen
        hints += [("plus", "should"), ("minus", "should not")] * (self.bench.view == "routing")
        hints += [("enter", "why"), ("x", "remove")] * isinstance(row, Placing)
        hints += [("enter", "debug")] * isinstance(row, Trial)
        hints += [("x", "stop")] * bool(self.testing and self.bench.view == "tests")
        return [*hints, ("t", "try"), ("r", "test"), ("tab", "view"), ("escape", "list")]

    async def take_key(self, event: events.Key) -> bool:
        key, is_typing = event.key, self.editor.has_focus_within
        if key == "ctrl+o":
            await self.app.action_do("skill-file")
        elif key == "ctrl+r" or (key == "e" and not is_typing):
            self.screen.set_focus(self.rows if is_typing else self.editor.area)
        else:
            return not is_typing and await self._bench_key(key)
        return True

    async def _bench_key(self, key: str) -> bool:
        row, bench = self.rows.chosen, self.bench
        if key in _SIDEWAYS:
            bench.switch(VIEWS[(VIEWS.index(bench.view) + _SIDEWAYS[key]) % len(VIEWS)])
        elif key in MOVES and row:
            self.rows.choose(self.rows.index + MOVES[key])
        elif key in MOVES:
            self.notes.scroll_lines(MOVES[key])
        elif key == "ctrl+s" and not self.app.desk.card.subject:
            self.editor.action_save()
        elif key == "x" and self.testing and bench.view == "tests":
            self.testing.cancel()
        elif isinstance(row, Placing) and key in ("x", "space"):
            should = None if key == "x" else not row.request.should_trigger
            self.app.in_background(self.list_request(row.request.query, should))
        elif isinstance(row, Placing) and key == "enter" and self.entry:
            await self.app.action_do("why", f"{self.entry.skill.name} {row.request.query}")
        elif isinstance(row, Trial) and row.session and key == "enter":
            self.app.background.show(row.session)
            (await self.app.desk.open_swarm(focus=True)).show_agent(row.node)
        else:
            return False
        return True
