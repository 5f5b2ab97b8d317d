"""Offers commands and skills after / and files after @."""

import asyncio
import re
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

from octitui.display import one_line, printable
from octitui.tools.walk import walk
from octitui.tui.actions import ACTIONS
from octitui.tui.canvas import Canvas
from octitui.tui.fuzzy import best_matches
from octitui.tui.text.lines import Line, shortened
from octitui.tui.themes import Palette

SHOWN, MAX_FILES, MAX_SKILLS, FRESH_SECONDS = 8, 100_000, 100, 10


def _list_files(workspace: Path) -> list[str]:
    start = len(str(workspace).rstrip("/")) + 1
    names = (entry.path[start:] for entry in islice(walk(workspace, workspace), MAX_FILES))
    return [name for name in names if name.isprintable()]


class Completions(Canvas):
    def __init__(self, accept: Callable[[], None]) -> None:
        super().__init__()
        self.display = False
        self.word = ""
        self.options: list[tuple[str, str]] = []  # what is inserted, and a note on it
        self._accept, self._index, self._moved = accept, 0, False
        self._files: list[str] = []
        self._listed_at = float("-inf")

    @property
    def chosen(self) -> str:
        return self.options[self._index][0] + " "

    @property
    def enter_completes(self) -> bool:
        """Only where the user can expect it: a guess must not run, or change a message."""
        option = self.options[self._index][0]
        is_start = option.startswith(self.word) or Path(option[1:]).name.startswith(self.word[1:])
        return option != self.word and (self._moved or is_start)

    def offer_for(self, before_cursor: str, is_first_line: bool) -> None:
        is_command = is_first_line and re.fullmatch(r"/[\w-]*", before_cursor)
        mention = re.search(r"(?<!\S)@\S*$", before_cursor[-300:])
        word = before_cursor if is_command else mention[0] if mention else ""
        if word != self.word:
            self.word = word
            self._search()

    def _search(self) -> None:
        options = []
        if self.word.startswith("/"):
            usable = self.app.engine.skills.library.latest.usable
            skills = [
                name for name, skill in usable.items() if skill.for_users and name not in ACTIONS
            ]
            names = best_matches(self.word[1:], [*ACTIONS, *skills], len(ACTIONS) + MAX_SKILLS)
            about = ((ACTIONS.get(name) or usable[name]).description for name in names)
            options = [
                (f"/{name}", one_line(note)) for name, note in zip(names, about, strict=True)
            ]
        elif self.word:
            if time.monotonic() - self._listed_at > FRESH_SECONDS:
                self._listed_at = time.monotonic()
                self.run_worker(self._refresh_files())
            names = best_matches(self.word[1:], self._files, 50)
            options = [(f'@"{name}"' if " " in name else f"@{name}", "") for name in names]
        self._show(options)

    async def _refresh_files(self) -> None:
        self._files = await asyncio.to_thread(_list_files, self.app.engine.config.paths.workspace)
        if self.word.startswith("@") and not self._moved:
            self._search()

    def _show(self, options: list[tuple[str, str]]) -> None:
        self.options, self._index, self._moved = options, 0, False
        room = 3 if self.app.desk.card.subject else SHOWN  # a small screen cannot hold both
        self.display, self.styles.height = bool(options), min(len(options), room)
        self.redraw()

    def dismiss(self, draft: str | None = None) -> None:
        """Stay closed until the word changes."""
        if draft is not None:
            self.offer_for(draft.rpartition("\n")[2], "\n" not in draft)
        self._show([])

    def move(self, by: int) -> None:
        self._index, self._moved = (self._index + by) % len(self.options), True
        self.redraw()

    def _click(self, index: int) -> None:
        self._index = index
        self._accept()

    def draw(self, width: int, height: int, palette: Palette) -> list[Line]:
        lines = []
        for index in range(max(0, self._index - height + 1), len(self.options)):
            (text, note), is_chosen = self.options[index], index == self._index
            spans = [
                (" ❯ " if is_chosen else "   ", palette.primary),
                (f"{printable(text):18} ", palette.strong if is_chosen else palette.text),
                (note, palette.muted),
            ]
            fill = palette.selected if is_chosen else palette.surface
            target = 0, width, partial(self._click, index)
            lines.append(Line(shortened(spans, width), fill=fill, targets=[target]))
        return lines
