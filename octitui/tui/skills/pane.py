"""Shows the library or one skill's workbench, and turns keys into commands on the chosen skill."""

from pathlib import Path

from textual import events
from textual.app import ComposeResult
from textual.widget import Widget

from octitui.skills.library import Entry
from octitui.tui.document import Document
from octitui.tui.pane import Pane
from octitui.tui.skills.browser import Browser
from octitui.tui.skills.workbench import Workbench

# By key, beside each view's own. One that ends in a space is only begun.
COMMANDS = {"w": "why {name} ", "t": "try {name} ", "r": "skill-test", "question_mark": "help"}


class SkillsPane(Pane):
    tab = "skills"

    def __init__(self) -> None:
        super().__init__()
        self.browser, self.workbench = Browser(), Workbench()
        self.view: Browser | Workbench = self.browser
        self._turn: object = None

    def compose(self) -> ComposeResult:
        yield from (self.browser, self.workbench)

    def on_mount(self) -> None:
        self.app.engine.config.listeners.append(self._after_change)

    def on_unmount(self) -> None:
        self.app.engine.config.listeners.remove(self._after_change)

    @property
    def entrance(self) -> Widget:
        return self.view.rows

    @property
    def scrolled(self) -> Document:
        return self.view.notes

    @property
    def unsaved(self) -> str:
        return next((f"{p.parent.name}/{p.name}" for p in self.workbench.editor.unsaved), "")

    def _after_change(self) -> None:
        if self.display:
            self.app.in_background(self.browser.reload())

    def update(self) -> None:
        if not self.app.session.busy and self._turn is not self.app.session.turn:
            self._turn = self.app.session.turn  # it may have run a skill
            self._after_change()
        self.view.update()

    async def edit(self, entry: Entry, file: Path | None = None) -> None:
        await self.workbench.open(entry, file)
        self._show(self.workbench, self.workbench.editor.area)

    def show_list(self) -> None:
        self._show(self.browser, self.browser.rows)

    def _show(self, view: Browser | Workbench, focus: Widget) -> None:
        self.view.display, view.display, self.view = False, True, view
        self.screen.set_focus(focus)

    def hints(self) -> list[tuple[str, str]]:
        return self.view.hints()

    async def take_key(self, event: events.Key) -> bool:
        if await self.view.take_key(event):
            return True
        if event.key == "escape":
            self.show_list()
        elif self.workbench.editor.has_focus_within:
            return False
        elif event.key == "slash":
            self.app.desk.begin("/")
        elif command := (COMMANDS | self.view.COMMANDS).get(event.key):
            await self._run(command)
        else:
            return False
        return True

    async def _run(self, command: str) -> None:
        if (entry := self.view.entry) or "{name}" not in command:
            command = command.format(name=entry.skill.name if entry else "")
            if command.endswith(" "):
                self.app.desk.begin(f"/{command}")
            else:
                await self.app.action_do(*command.split(" ", 1))
