"""The list of skills, with a search, and the details of the chosen one."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal

from octitui.display import one_line
from octitui.skills.library import Entry
from octitui.skills.service import Listing
from octitui.tui.chooser import MOVES
from octitui.tui.document import Document
from octitui.tui.pane import Frame
from octitui.tui.skills.details import detail_blocks
from octitui.tui.skills.lists import SkillList
from octitui.tui.text.blocks import text_blocks

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp


class Browser(Horizontal):
    DEFAULT_CSS = """
    Browser {
        #list { width: 45%; max-width: 70; }
        #details { width: 1fr; padding-left: 1; }
    }
    """
    COMMANDS = {
        "enter": "skill-edit",
        "n": "skill-new",
        "space": "skill-switch",
        "p": "pin {name}",
        "u": "use {name} ",
        "h": "skill-hub",
        "a": "assign {name}",
        "v": "evolve {name}",
        "x": "skill-remove",
    }
    app: "OctituiApp"

    def __init__(self) -> None:
        super().__init__()
        self.rows, self.notes = SkillList(), Document()
        self.rows.empty = "Reading the skills…"
        self._frames = Frame(self.rows, id="list"), Frame(self.notes, id="details")
        self._all: list[Listing] = []
        self._search, self._is_searching = "", False
        self._described: Listing | None = None

    def compose(self) -> ComposeResult:
        yield from self._frames

    @property
    def entry(self) -> Entry | None:
        return self.rows.chosen.entry if self.rows.chosen else None

    async def reload(self, select: Path | None = None) -> None:
        """`select` is a skill's folder."""
        self._all = await self.app.engine.skills.listing()
        self._search = "" if select else self._search
        self._filter(select or (self.entry.skill.folder if self.entry else None))

    def _filter(self, select: Path | None = None) -> None:
        words, found, prefix = self._search.lower().split(), self._all, f"{select}/"
        if words:
            found = [each for each in found if all(map(_searched(each).__contains__, words))]
            found.sort(key=lambda each: words[0] not in each.entry.skill.name)
        places = (n for n, each in enumerate(found) if each.entry.skill.path.startswith(prefix))
        self.rows.items = found
        self.rows.empty = "Nothing matches. Esc shows all, and h looks on ClawHub."
        self.rows.choose(next(places, self.rows.index if select else 0))

    def update(self) -> None:
        search = f" with “{one_line(self._search, 30)}{'▏' * self._is_searching}”"
        title = "Skills" + search * (self._is_searching or bool(self._search))
        self._frames[0].entitle(title, f"{len(self.rows.items):,}")
        self._frames[1].entitle(self.entry.skill.name if self.entry else "")
        if self.rows.chosen is not self._described:
            self._described = self.rows.chosen
            self.run_worker(self._describe, exclusive=True)  # type: ignore[arg-type]
        self.rows.redraw()

    async def _describe(self) -> None:
        item, skills = self._described, self.app.engine.skills
        try:
            self.notes.show(await asyncio.to_thread(detail_blocks, skills, item) if item else [])
        except OSError as error:
            self.notes.show(text_blocks(f"Cannot read it: {error.strerror}.", "error"))

    def hints(self) -> list[tuple[str, str]]:
        if self._is_searching:
            return [("enter", "keep"), ("escape", "show all")]
        return [
            *(("enter", "edit"), ("n", "new"), ("f", "find"), ("space", "on/off"), ("p", "pin")),
            *(("u", "use"), ("h", "ClawHub"), ("w", "why"), ("t", "try"), ("r", "test")),
            *(("a", "roles"), ("v", "evolve"), ("x", "remove")),
        ]

    def on_paste(self, event: events.Paste) -> None:
        if self._is_searching:
            self._search += one_line(event.text)
            self._filter()

    async def take_key(self, event: events.Key) -> bool:
        key = event.key
        if self._is_searching and (event.is_printable or key == "backspace"):
            typed = self._search + (event.character or "")
            self._search = self._search[:-1] if key == "backspace" else typed
            self._filter()
        elif key == "f" or (key == "enter" and self._is_searching):
            self._is_searching = key == "f"
        elif key == "escape" and (self._search or self._is_searching):
            self._search, self._is_searching = "", False
            self._filter(self.entry.skill.folder if self.entry else None)
        elif key in ("escape", "tab"):
            self.app.desk.begin("")
        elif key in MOVES:
            self.rows.choose(self.rows.index + MOVES[key])
        else:
            return False
        return True


def _searched(item: Listing) -> str:
    skill, root, *_ = item.entry
    return " ".join((skill.name, skill.description, *skill.tags, root.source, item.brief)).lower()
