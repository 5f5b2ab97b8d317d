"""Searches as the user types. With no query, it lists what is indexed."""

import asyncio
from typing import get_args

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widget import Widget

from octitui.display import count
from octitui.knowledge.ranking import Hit, Mode
from octitui.knowledge.wording import progress_line, short, with_headings
from octitui.tui.chooser import MOVES
from octitui.tui.document import Document
from octitui.tui.form import Field, Form
from octitui.tui.knowledge.rows import Item, Rows, details
from octitui.tui.pane import Frame, Pane
from octitui.tui.text.blocks import GAP, Block, text_blocks

HITS, SKIPPED_SHOWN, TYPING_SECONDS = 20, 500, 0.08
KEYS = {"a": "add", "u": "update", "x": "forget", "m": "mode", "enter": "read", "y": "copy"}


class KnowledgePane(Pane):
    DEFAULT_CSS = """
    KnowledgePane {
        #left { width: 45%; max-width: 72; }
        #query { height: auto; }
        #query Label { display: none; }
        #query Entry:focus { background: $background; }
        #rows { height: 1fr; }
        #text { width: 1fr; padding-left: 1; }
    }
    """
    tab = "knowledge"

    def __init__(self) -> None:
        super().__init__()
        self._form = Form([Field("query", hint="Search by words or meaning")], self._typed)
        self._entry, self._rows, self._text = self._form.entries[0], Rows(), Document()
        parts = {"query": self._form, "rows": self._rows, "text": self._text}
        self._frames = {name: Frame(part, id=name) for name, part in parts.items()}
        self._mode: Mode = "hybrid"
        self._query = self._state = self._note = self._doing = ""
        self._shown: object = None
        self._loads = 0

    def compose(self) -> ComposeResult:
        yield Vertical(self._frames["query"], self._frames["rows"], id="left")
        yield self._frames["text"]

    async def on_mount(self) -> None:
        library = await self.app.engine.knowledge.open()
        library.watch = self._progressed
        self.app.in_background(library.warm_up())

    def _progressed(self, doing: str, done: int, total: int) -> None:
        is_new_stage = doing not in self._doing or not doing
        self._doing = progress_line(doing, done, total)
        if self.is_attached and self.display:
            self.app.request_frame()
            if is_new_stage and not self._query:
                self.app.in_background(self._load())

    @property
    def entrance(self) -> Widget:
        return self._entry

    @property
    def scrolled(self) -> Document:
        return self._text

    def _typed(self, name: str, text: str) -> None:
        self.app.in_background(self._load(after=TYPING_SECONDS))

    async def reload(self, query: str = "") -> None:
        if query:
            self._form.set_values({"query": query})
        await self._load()
        if not (self._rows.items or self._entry.text) and self._entry.has_focus:
            self.screen.set_focus(self._rows)  # where `a` adds the first source

    async def _load(self, after: float = 0) -> None:
        """A later call makes the result of this one void."""
        self._loads = number = self._loads + 1
        await asyncio.sleep(after)
        if number != self._loads:
            return
        library, query = await self.app.engine.knowledge.open(), self._entry.text.strip()
        items: list[Item]
        if query:
            hits, note = await library.search(query, HITS, self._mode)
            items = [*hits]
        else:
            items, note = (
                [*await library.sources(), *await library.store.skipped(SKIPPED_SHOWN)],
                "",
            )
        state = await library.state()
        if number == self._loads:
            index = self._rows.index if query == self._query else 0
            self._rows.items, self._query, self._note, self._state = items, query, note, state
            self._rows.empty = "Nothing matches." if query else "Nothing is indexed yet."
            self._rows.choose(index)

    def update(self) -> None:
        chosen, frames = self._rows.chosen, self._frames
        if (shown := (chosen, self._query, self._state, self._note)) != self._shown:
            title, blocks = details(
                chosen, self._query, self._state, self.app.engine.config.paths.workspace
            )
            note = text_blocks(f"{self._note}\n\n", "warning") if self._note else []
            self._shown = shown
            self._text.show([*note, *blocks])
            frames["text"].entitle(title)
        frames["query"].entitle("Search", self._mode)
        listed = count(len(self._rows.items), "hit") if self._query else "Sources"
        frames["rows"].entitle(listed, self._doing)
        self._rows.redraw()

    def hints(self) -> list[tuple[str, str]]:
        if self._entry.has_focus:
            return [*[("↑↓", "choose")] * (len(self._rows.items) > 1), ("tab", "to the list")]
        keys = ["enter", "y", "m"] if isinstance(self._rows.chosen, Hit) else ["a"]
        keys += ["u", "x"] if self._rows.items and not self._query else []
        return [
            *((key, KEYS[key]) for key in keys),
            *[("s", "stop")] * bool(self._doing),
            ("tab", "search"),
        ]

    async def take_key(self, event: events.Key) -> bool:
        key, is_typing = event.key, self.app.focused is self._entry
        if key in ("up", "down") or (key in MOVES and not is_typing and "page" not in key):
            self._rows.choose(self._rows.index + MOVES[key])
        elif key == "tab" or (key == "enter" and is_typing):
            self.screen.set_focus(self._rows if is_typing else self._entry)
            if self._entry.text.strip() != self._query:  # the next key is for the new hits
                self.app.in_background(self._load())
        elif key == "escape" or (key == "slash" and not (is_typing and self._entry.text)):
            self.app.desk.begin("/" if key == "slash" else "")
        elif not is_typing and (key in KEYS or key == "s"):
            await self._act(KEYS.get(key, "stop"), self._rows.chosen)
        else:
            return False
        return True

    async def _act(self, name: str, item: Item | None) -> None:
        path = short(item.path, self.app.engine.config.paths.workspace) if item else ""
        if name == "add":
            self.app.desk.begin("/index ")
        elif name in ("update", "stop"):
            await self.app.action_do("index", "stop" if name == "stop" else "")
        elif name == "forget" and item:
            self.app.desk.begin(f"/forget {path}")  # Enter confirms it
        elif name == "mode":
            modes = get_args(Mode)
            self._mode = modes[(modes.index(self._mode) + 1) % len(modes)]
            self.app.in_background(self._load())
        elif name == "copy" and isinstance(item, Hit):
            self.app.copy(f"{item.text}\n({path}{item.place})")
        elif name == "read" and isinstance(item, Hit):
            self.app.in_background(self._read(item, path))

    async def _read(self, hit: Hit, name: str) -> None:
        """The whole document, opened at the hit."""
        from octitui.tui.dialogs.reader import Reader

        library = await self.app.engine.knowledge.open()
        blocks, start = list[Block](), 0
        for heading, passage in with_headings(await library.store.passages(hit.path)):
            is_hit = (passage.line, passage.page, passage.text) == (hit.line, hit.page, hit.text)
            start = len(blocks) if is_hit else start
            blocks += text_blocks(heading, "heading", 1) if heading else []
            blocks += [*text_blocks(passage.text, "strong" if is_hit else "text", 1), GAP]
        await self.app.push_screen(reader := Reader(name, blocks))
        (document := reader.query_one(Document)).top = start, 0, 0
        document.redraw()
