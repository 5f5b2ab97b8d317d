"""The library on one screen, and behind each skill its editor and its bench."""

import asyncio
from pathlib import Path

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widget import Widget

from octitui.config.editing import save_edit
from octitui.config.files import read_text
from octitui.display import count, one_line
from octitui.errors import FileError, OctituiError
from octitui.skills.cases import REQUESTS_FILE, Request, parse_requests, requests_text
from octitui.skills.diagnosis import Placing
from octitui.skills.library import Entry
from octitui.skills.lint import lint, tokens
from octitui.skills.results import Trial
from octitui.skills.service import Listing
from octitui.tui.chooser import MOVES
from octitui.tui.document import Document
from octitui.tui.file_editor import FileEditor
from octitui.tui.pane import Frame, Pane
from octitui.tui.skills.bench import VIEWS, Bench
from octitui.tui.skills.details import detail_blocks
from octitui.tui.skills.lists import SkillList
from octitui.tui.text.blocks import GAP, text_blocks

WIDE = 100
# A key, its label, and its command on the chosen skill. One that ends in a space is only begun.
LIST_KEYS = {
    "enter": ("edit", "skill-edit"),
    "n": ("new", "skill-new"),
    "f": ("find", ""),
    "space": ("on/off", "skill-switch {name}"),
    "p": ("pin", "pin {name}"),
    "u": ("use", "{name} "),
    "h": ("ClawHub", "skill-hub"),
    "w": ("why", "why {name} "),
    "t": ("try", "try {name} "),
    "r": ("test", "skill-test"),
    "a": ("roles", "assign {name}"),
    "v": ("evolve", "evolve {name}"),
    "x": ("remove", "skill-remove"),
    "question_mark": ("help", "help"),
}
BENCH_KEYS = {
    "plus": ("should", "should "),
    "minus": ("should not", "should-not "),
    "t": ("try", "try {name} "),
    "r": ("test", "skill-test"),
    "w": ("why", "why {name} "),
}
_EDITOR_HINTS = [
    ("ctrl+s", "save"),
    ("ctrl+r", "bench"),
    ("ctrl+o", "files"),
    ("ctrl+e", "$EDITOR"),
    ("escape", "list"),
]


class SkillsPane(Pane):
    DEFAULT_CSS = """
    SkillsPane {
        #library, #workbench { width: 1fr; }
        #list { width: 45%; max-width: 70; }
        #details { width: 1fr; padding-left: 1; }
        #workbench { display: none; }
        #editor { width: 3fr; }
        Bench { width: 2fr; min-width: 46; }
        #workbench.-narrow { layout: vertical; }
        .-narrow #editor, .-narrow Bench { width: 1fr; min-width: 0; height: 1fr; }
        .-narrow Bench:focus-within { height: 3fr; }
    }
    """
    tab = "skills"

    def __init__(self) -> None:
        super().__init__()
        self.list, self._details, self.bench = SkillList(), Document(), Bench()
        self.editor = FileEditor(lambda *file: lint(self.app.engine.config, *file), self._edited)
        self._frames = (
            Frame(self.list, id="list"),
            Frame(self._details, id="details"),
            Frame(self.editor, id="editor"),
        )
        self._library = Horizontal(*self._frames[:2], id="library")
        self._workbench = Horizontal(self._frames[2], self.bench, id="workbench")
        self.open: Entry | None = None  # in the editor
        self.testing: asyncio.Task[object] | None = None
        self._all: list[Listing] = []
        self._texts: dict[Path, str] = {}
        self._search, self._is_searching = "", False
        self._described: Listing | None = None
        self._turn: object = None

    def compose(self) -> ComposeResult:
        yield from (self._library, self._workbench)

    def on_mount(self) -> None:
        self.list.empty = "Reading the skills…"
        self.app.engine.config.listeners.append(self._after_change)

    def on_unmount(self) -> None:
        self.app.engine.config.listeners.remove(self._after_change)

    @property
    def entrance(self) -> Widget:
        return self.bench.rows if self.open else self.list

    @property
    def scrolled(self) -> Document:
        return self.bench.notes if self.open else self._details

    @property
    def unsaved(self) -> str:
        return next((f"{path.parent.name}/{path.name}" for path in self.editor.unsaved), "")

    @property
    def chosen(self) -> Entry | None:
        return self.open or (self.list.chosen.entry if self.list.chosen else None)

    @property
    def drafts(self) -> dict[Path, str]:
        """The text of each file that has unsaved edits."""
        if self.editor.path:
            self._texts[self.editor.path] = self.editor.area.text
        return {path: self._texts[path] for path in self.editor.unsaved if path in self._texts}

    def _after_change(self) -> None:
        if self.display:
            self.app.in_background(self.reload())

    async def reload(self, select: Path | None = None) -> None:
        """`select` is a skill's folder."""
        self._all, self._described = await self.app.engine.skills.listing(), None
        self._search = "" if select else self._search
        self._filter(select or (self.list.chosen and self.list.chosen.entry.skill.folder))

    def _filter(self, select: Path | None = None) -> None:
        words, found = self._search.lower().split(), self._all
        if words:
            found = [each for each in found if all(map(_searched(each).__contains__, words))]
            found.sort(key=lambda each: words[0] not in each.entry.skill.name)
        prefix = f"{select}/"
        places = (n for n, each in enumerate(found) if each.entry.skill.path.startswith(prefix))
        self.list.items, self.list.empty = (
            found,
            "Nothing matches. Esc shows all, and h looks on ClawHub.",
        )
        self.list.choose(next(places, self.list.index if select else 0))

    def update(self) -> None:
        self._workbench.set_class(self.app.size.width < WIDE, "-narrow")
        if not self.app.session.busy and self._turn is not self.app.session.turn:
            self._turn = self.app.session.turn  # it may have run a skill
            self._after_change()
        if self.open:
            cost = f"about {count(tokens(self.editor.area.text), 'token')}"
            self._frames[2].entitle(f"{self.open.skill.name} · {self.editor.title}", cost)
            return self.bench.update()
        search = f" with “{one_line(self._search, 30)}{'▏' * self._is_searching}”"
        title = "Skills" + search * (self._is_searching or bool(self._search))
        self._frames[0].entitle(title, f"{len(self.list.items):,}")
        self._frames[1].entitle(self.chosen.skill.name if self.chosen else "")
        if self.list.chosen is not self._described:
            self._described = self.list.chosen
            self.run_worker(self._describe, group="details", exclusive=True)  # type: ignore[arg-type]
        return self.list.redraw()

    async def _describe(self) -> None:
        item = self._described
        try:
            self._details.show(
                await asyncio.to_thread(detail_blocks, self.app.engine.skills, item) if item else []
            )
        except OSError as error:
            self._details.show(text_blocks(f"Cannot read it: {error.strerror}.", "error"))

    async def edit(self, entry: Entry, file: Path | None = None) -> None:
        if not self.open or self.open.skill.path != entry.skill.path:
            self.bench.clear()
        self._texts = self.drafts
        await self.editor.open(file or entry.skill.file, read_only=not entry.root.is_writable)
        self._enter(entry, self.editor.area)
        self._edited()

    def _enter(self, entry: Entry | None, focus: Widget) -> None:
        self.open, self._library.display, self._workbench.display = entry, not entry, bool(entry)
        self.screen.set_focus(focus)

    def show_list(self) -> None:
        self._enter(None, self.list)

    def _edited(self) -> None:
        if set(self._texts) - set(self.drafts) - {self.editor.path} or not self.editor.unsaved:
            self.app.engine.skills.library.expire()  # the chat need not wait for the watcher
        self.run_worker(self._route, group="routing", exclusive=True)  # type: ignore[arg-type]

    async def _text_of(self, file: Path) -> str:
        drafts = self.drafts
        return drafts[file] if file in drafts else await asyncio.to_thread(read_text, file)

    async def _requests(self, file: Path) -> list[Request]:
        return parse_requests(file, await self._text_of(file))

    async def _route(self) -> None:
        if not self.open:
            return
        skill = self.open.skill
        try:
            requests = await self._requests(skill.folder / REQUESTS_FILE)
            await self.bench.follow(
                skill.file, await self._text_of(skill.file), skill.name, requests
            )
        except OctituiError as error:
            problem = (
                f"{error.path.name}:{error.line}: {error.problem}"
                if isinstance(error, FileError)
                else str(error)
            )
            self.bench.say("routing", [GAP, *text_blocks(problem, "error")])

    async def list_request(self, query: str, should: bool | None) -> None:
        """Add a request, change what is expected of it, or with None remove it."""
        if not (self.open and self.open.root.is_writable):
            raise OctituiError("First open a skill of your own, with /skill-edit.")
        file = self.open.skill.folder / REQUESTS_FILE
        listed = {each.query: each.should_trigger for each in await self._requests(file)}
        wanted = (listed | {query: should}).items()
        text = requests_text([Request(*each) for each in wanted if each[1] is not None])  # type: ignore[arg-type]
        if file in self.drafts:
            raise OctituiError(f"{file.name} has unsaved edits. Save them first.")
        await asyncio.to_thread(save_edit, self.app.engine.config, file, text)
        self.bench.view = "routing"
        self.screen.set_focus(self.bench.rows)
        self._edited()

    def hints(self) -> list[tuple[str, str]]:
        if self._is_searching:
            return [("enter", "keep"), ("escape", "show all")]
        if not self.open:
            return [(key, label) for key, (label, _) in LIST_KEYS.items()]
        if self.editor.has_focus_within:
            return _EDITOR_HINTS
        row, own = self.bench.rows.chosen, list[tuple[str, str]]()
        if row:
            own = (
                [("enter", "why"), ("x", "remove")]
                if isinstance(row, Placing)
                else [("enter", "debug")]
            )
        own += [("x", "stop")] * bool(self.testing and self.bench.view == "tests")
        keys = [(key, label) for key, (label, _) in BENCH_KEYS.items() if key != "w"]
        return [
            ("e", "edit"),
            *keys[:2] * (self.bench.view == "routing"),
            *own,
            *keys[2:],
            ("tab", "view"),
            ("escape", "list"),
        ]

    def on_paste(self, event: events.Paste) -> None:
        if self._is_searching:
            self._search += one_line(event.text)
            self._filter()

    async def take_key(self, event: events.Key) -> bool:
        key = event.key
        if self.open and key in ("ctrl+r", "ctrl+o", "escape"):
            await self._move_around(key)
        elif self.editor.has_focus_within:
            return False
        elif self._is_searching and (event.is_printable or key in ("backspace", "enter", "escape")):
            self._type(event)
        elif key in MOVES:
            rows = self.bench.rows if self.open else self.list
            if self.open and not rows.items:
                self.bench.notes.scroll_lines(MOVES[key])
            rows.choose(rows.index + MOVES[key])
        elif not (await self._bench_key(key) if self.open else self._list_key(key)):
            if key == "slash":
                self.app.desk.begin("/")
            elif key in (keys := BENCH_KEYS if self.open else LIST_KEYS):
                await self._run(keys[key][1])
            else:
                return False
        return True

    async def _move_around(self, key: str) -> None:
        if key == "escape":
            self.show_list()
        elif key == "ctrl+o":
            await self.app.action_do("skill-file")
        else:
            self.screen.set_focus(
                self.editor.area if self.bench.has_focus_within else self.bench.rows
            )

    def _type(self, event: events.Key) -> None:
        self._is_searching = event.key not in ("enter", "escape")
        if event.key != "enter":
            typed = self._search + (event.character or "")
            self._search = {"escape": "", "backspace": self._search[:-1]}.get(event.key, typed)
            self._filter()

    def _list_key(self, key: str) -> bool:
        if key == "f":
            self._is_searching = True
        elif key == "escape" and self._search:
            self._search = ""
            self._filter(self.chosen.skill.folder if self.chosen else None)
        elif key in ("escape", "tab"):
            self.app.desk.begin("")
        return key in ("f", "escape", "tab")

    async def _bench_key(self, key: str) -> bool:
        row, bench = self.bench.rows.chosen, self.bench
        if step := {"tab": 1, "right": 1, "left": -1}.get(key):
            bench.switch(VIEWS[(VIEWS.index(bench.view) + step) % len(VIEWS)])
        elif key == "e":
            self.screen.set_focus(self.editor.area)
        elif key == "ctrl+s" and not self.app.desk.card.subject:
            self.editor.action_save()
        elif key == "x" and self.testing and bench.view == "tests":
            self.testing.cancel()
        elif isinstance(row, Placing) and key in ("x", "space"):
            should = None if key == "x" else not row.request.should_trigger
            self.app.in_background(self.list_request(row.request.query, should))
        elif isinstance(row, Placing) and key == "enter" and self.open:
            await self.app.action_do("why", f"{self.open.skill.name} {row.request.query}")
        elif isinstance(row, Trial) and row.session and key == "enter":
            self.app.background.show(row.session)
            (await self.app.desk.open_swarm(focus=True)).show_agent(row.node)
        else:
            return False
        return True

    async def _run(self, command: str) -> None:
        if "{name}" in command and not self.chosen:
            return
        command = command.format(name=self.chosen.skill.name if self.chosen else "")
        if command.endswith(" "):
            self.app.desk.begin(f"/{command}")
        else:
            await self.app.action_do(*command.split(" ", 1))


def _searched(item: Listing) -> str:
    skill = item.entry.skill
    return " ".join(
        (skill.name, skill.description, *skill.tags, item.entry.root.source, item.brief)
    ).lower()
