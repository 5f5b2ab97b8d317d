"""The Hooks pane: hooks, recurring tasks and the log, with the editor in their place."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from octitui.errors import OctituiError
from octitui.hooks import managing, trials
from octitui.hooks.definition import Hook, id_of
from octitui.hooks.managing import Summary
from octitui.hooks.occurrences import Occurrence
from octitui.tui.chooser import MOVES
from octitui.tui.document import Document
from octitui.tui.hooks import details, dialogs
from octitui.tui.hooks.editor import HookEditor
from octitui.tui.hooks.lists import TABS, HookList, LogList, Tabs
from octitui.tui.pane import Frame, Pane

REFRESH_SECONDS, LOOK_SECONDS, LATEST_RUNS = 0.2, 3, 5
_EMPTY = {
    "hooks": "No hooks yet.",
    "tasks": "No recurring tasks yet.",
    "log": "No hook has run yet.",
}
_EDITING = [("ctrl+s", "save"), ("ctrl+t", "test"), ("ctrl+f", "form or YAML"), ("escape", "back")]


class HooksPane(Pane):
    DEFAULT_CSS = """
    HooksPane {
        #browser > Horizontal { height: 1fr; }
        #list { width: 1fr; max-width: 60; }
        #detail { width: 1fr; padding-left: 1; }
        HookEditor { display: none; }
    }
    """
    tab = "hooks"

    def __init__(self) -> None:
        super().__init__()
        self._hooks = self.app.engine.hooks
        self.tabs, self._detail = Tabs(self.show_tab), Document()
        self.list, self.runs, self.editor = HookList(), LogList(), HookEditor(self._hooks)
        self._frames = Frame(self.list, self.runs, id="list"), Frame(self._detail, id="detail")
        self._browser = Vertical(self.tabs, Horizontal(*self._frames), id="browser")
        self._all: list[Summary] = []
        self._only = ""  # the key of the one hook whose log is shown
        self._is_behind, self._is_loading = True, False
        self._described: object = None

    def compose(self) -> ComposeResult:
        yield from (self._browser, self.editor)

    def on_mount(self) -> None:
        self._hooks.changed = self._fall_behind
        self.set_interval(LOOK_SECONDS, self._fall_behind)  # other processes write to the log too
        self._arrange()

    def on_unmount(self) -> None:
        self._hooks.changed = str

    def _fall_behind(self) -> None:
        self._is_behind = True
        if self.display and self._browser.display:
            self.app.request_frame()

    @property
    def _chooser(self) -> HookList | LogList:
        return self.runs if self.tabs.chosen == "log" else self.list

    @property
    def entrance(self) -> Widget:
        return self._chooser if self._browser.display else self.editor.entrance

    @property
    def scrolled(self) -> Document:
        return self._detail if self._browser.display else self.editor.preview

    @property
    def unsaved(self) -> str:
        return ", ".join(path.name for path in self.editor.file.unsaved)

    def show_tab(self, name: str, only: str = "") -> None:
        self._is_behind |= only != self._only
        self.tabs.chosen, self._only = name, only
        self._browser.display, self.editor.display = True, False
        self._arrange()
        self.screen.set_focus(self._chooser)
        self.app.request_frame(at_once=True)

    def _arrange(self, key: str = "") -> None:
        tab, key = self.tabs.chosen, key or (self.list.chosen.key if self.list.chosen else "")
        tasks = [each for each in self._all if each.is_schedule]
        others = [each for each in self._all if not each.is_schedule]
        self.tabs.counts = {"hooks": len(others), "tasks": len(tasks)}
        self.list.display, self.runs.display = tab != "log", tab == "log"
        self._chooser.empty = _EMPTY[tab]
        if tab != "log":
            self.list.items, self.list.shows_times = (
                tasks if tab == "tasks" else others,
                tab == "tasks",
            )
            keys = [each.key for each in self.list.items]
            self.list.index = keys.index(key) if key in keys else 0

    async def load(self) -> None:
        self._is_behind, store = False, (await self._hooks.runner()).store
        self._all = await managing.summaries(self._hooks)
        await asyncio.to_thread(lambda: [each.when for each in self._all])  # which is then cached
        chosen, entries = self.runs.chosen, await store.entries(self._only)
        # At the top, the cursor follows the newest entry.
        index = entries.index(chosen) if self.runs.index and chosen and chosen in entries else 0
        self.runs.items, self.runs.index = entries, index
        self._arrange()
        self.app.request_frame()

    async def _catch_up(self) -> None:
        try:
            await self.load()
            await asyncio.sleep(REFRESH_SECONDS)
        finally:
            self._is_loading = False

    def update(self) -> None:
        if not self._browser.display:
            return self.editor.update()
        if self._is_behind and not self._is_loading:
            self._is_loading = True
            self.app.in_background(self._catch_up())
        chosen = self._chooser.chosen
        newest = self.runs.items[0].id if self.runs.items and isinstance(chosen, Summary) else 0
        if (described := (chosen or self.tabs.chosen, newest)) != self._described:
            self._described = described
            self.run_worker(self._describe, group="detail", exclusive=True)  # type: ignore[arg-type]
        title = f"Log of {id_of(self._only)}" if self._only else TABS[self.tabs.chosen]
        self._frames[0].entitle(title)
        self.tabs.redraw()
        return self._chooser.redraw()

    async def _describe(self) -> None:
        chosen, store = self._chooser.chosen, (await self._hooks.runner()).store
        title, blocks = "About", details.guide_blocks(self.tabs.chosen)
        if isinstance(chosen, Summary):
            entries = await store.entries(chosen.key, LATEST_RUNS)
            blocks = await asyncio.to_thread(details.hook_blocks, self._hooks, chosen, entries)
            title = chosen.path.name
        elif chosen:
            event = await store.event_of(chosen.id)
            blocks = await asyncio.to_thread(details.entry_blocks, chosen, event)
            title = f"Entry {chosen.id}"
        self._frames[1].entitle(title)
        self._detail.show(blocks)

    def hints(self) -> list[tuple[str, str]]:
        if not self._browser.display:
            return [*_EDITING, ("ctrl+e", "$EDITOR")]
        if self.tabs.chosen == "log":
            entry = self.runs.chosen
            own = [("t", "test on this"), ("e", "edit")] if entry else []
            return [
                *[("enter", "agents")] * bool(entry and entry.session),
                *own,
                ("tab", "next tab"),
            ]
        if not (chosen := self.list.chosen):
            return [("n", "new"), ("tab", "next tab")]
        switch = "space", "resume" if chosen.standing[0] == "paused" else "pause"
        return [("n", "new"), ("e", "edit"), ("t", "test"), switch, ("o", "log"), ("d", "delete")]

    async def take_key(self, event: events.Key) -> bool:
        key, tabs = event.key, list(TABS)
        step = {"tab": 1, "right": 1, "l": 1, "left": -1, "h": -1}.get(key)
        if not self._browser.display:
            return self._take_editor_key(key)
        if key in ("pageup", "pagedown"):
            self._detail.scroll_pages(1 if key == "pagedown" else -1)
        elif key in MOVES:
            self._chooser.choose(self._chooser.index + MOVES[key])
        elif key in ("1", "2", "3") or step:
            place = tabs.index(self.tabs.chosen) + step if step else int(key) - 1
            self.show_tab(tabs[place % len(tabs)])
        elif key in ("escape", "slash"):
            self.app.desk.begin("/" if key == "slash" else "")
        elif key == "o" and (summary := self._summary):
            self.show_tab("log", summary.key)
        elif work := self._work_for(key):
            self.app.in_background(work())
        else:
            return False
        return True

    def _take_editor_key(self, key: str) -> bool:
        if self.editor.variables.take_key(key):
            return True
        if key == "ctrl+s":
            self.editor.file.action_save()
        elif key == "ctrl+e":
            self.editor.file.action_external()
        elif key == "ctrl+f":
            self.editor.switch_side()
        elif key == "ctrl+t":
            self.app.in_background(self.test())
        elif key in ("pageup", "pagedown") and not self.editor.file.has_focus_within:
            self.editor.preview.scroll_pages(1 if key == "pagedown" else -1)
        elif key == "escape":
            self._leave_editor()
        else:
            self.app.request_frame()  # the cursor may come to a variable
            return False
        return True

    def _leave_editor(self) -> None:
        path, self._described = self.editor.file.path, None
        if path in self.editor.file.unsaved:
            self.app.in_background(self._settle_unsaved())
        else:
            self.show_tab(self.tabs.chosen)
            self.app.in_background(self._return_to(path))

    async def _settle_unsaved(self) -> None:
        choice = await dialogs.ask_about_unsaved(self.app, self.unsaved)
        if choice:
            await (self.editor.file.save() if choice == "save" else self.editor.discard())
            self._leave_editor()

    async def _return_to(self, path: Path | None) -> None:
        await self.load()
        if self._browser.display and (found := [e for e in self._all if e.path == path]):
            self.choose(found[0].id)

    def choose(self, name: str) -> None:
        found = next((each for each in self._all if each.id == name.lower()), None)
        key = found.key if found else self._hooks.find(name).key
        self.show_tab("tasks" if found and found.is_schedule else "hooks")
        self._arrange(key)

    def _work_for(self, key: str) -> Callable[[], Awaitable[None]] | None:
        enter = self.show_agents if self.tabs.chosen == "log" else self.edit
        own = {
            "e": self.edit,
            "enter": enter,
            "t": self.test,
            "space": self.switch,
            "d": self.delete,
        }
        return self.new if key == "n" else own.get(key) if self._chooser.chosen else None

    @property
    def _summary(self) -> Summary | None:
        chosen = self._chooser.chosen
        if chosen is None or isinstance(chosen, Summary):
            return chosen
        return next((each for each in self._all if each.key == chosen.hook), None)

    def _chosen(self) -> Summary:
        if not self._summary:
            raise OctituiError("Choose a hook that exists.")
        return self._summary

    def _chosen_hook(self) -> Hook:
        return self._hooks.find(self._chosen().id)

    async def _open_editor(self, path: Path, starter: str = "", line: int = 0) -> None:
        self._browser.display, self.editor.display = False, True
        await self.editor.open(path, starter, line)

    async def new(self) -> None:
        if found := await dialogs.ask_for_new(self.app, self.tabs.chosen == "tasks"):
            await self._open_editor(*found)

    async def edit(self) -> None:
        chosen = self._chosen()
        await self._open_editor(chosen.path, line=chosen.problem.line if chosen.problem else 0)

    async def test(self) -> None:
        event: Occurrence | None = None
        if self._browser.display and self.tabs.chosen == "log" and self.runs.chosen:
            event = await trials.logged_event(self._hooks, self.runs.chosen.id)
        hook = self._chosen_hook() if self._browser.display else self.editor.draft()
        if entry := await dialogs.try_hook(self.app, hook, event):
            said = f"Test of {hook.id}: {entry.status}. {entry.error or entry.result}"
            self.app.tell(said, "info" if entry.status == "success" else "warning")

    async def switch(self) -> None:
        hook = self._chosen_hook()
        is_off = not hook.file.enabled or bool(self._chosen().state.pause_of(hook))
        await managing.switch(self._hooks, hook, on=is_off)

    async def delete(self) -> None:
        if await dialogs.confirm_deletion(self.app, path := self._chosen().path):
            await managing.delete(self._hooks, path)

    async def show_agents(self) -> None:
        if not (self.runs.chosen and (name := self.runs.chosen.session)):
            raise OctituiError("This run started no agent.")
        session = self.app.background.show(await self.app.engine.open_session(name))
        (await self.app.desk.open_swarm(focus=True)).show_agent(session.state.turns[-1])
