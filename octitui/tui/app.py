"""The app: it holds the open session, and joins the engine's events to the panes."""

import asyncio
import inspect
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial

from textual import events
from textual.app import App, ComposeResult
from textual.driver import Driver

from octitui.agent.session import Session
from octitui.channels.automation import automation
from octitui.display import count, one_line
from octitui.engine import Engine
from octitui.errors import OctituiError, suggest
from octitui.journal import events as e
from octitui.journal.nodes import AgentNode
from octitui.tui.actions import ACTIONS
from octitui.tui.background import Background
from octitui.tui.bars import StatusBar, TopBar
from octitui.tui.canvas import Canvas
from octitui.tui.desk import Desk
from octitui.tui.frames import Frames
from octitui.tui.key_order import KeyOrder
from octitui.tui.keymap import read_keys
from octitui.tui.keys import key_label
from octitui.tui.text import markdown
from octitui.tui.text.lines import Span
from octitui.tui.themes import Palette, theme_catalog, unknown_theme

FLASH_SECONDS, NOTE_SECONDS = 2, 6
WATCHED_SECONDS = 5  # an answer that comes sooner rings no bell, unless the window is not in front


class OctituiApp(App[str], inherit_bindings=False):
    TITLE = "octitui"
    ENABLE_COMMAND_PALETTE = False  # ours comes from the table of actions
    AUTO_FOCUS = "Prompt, Input"
    palette: Palette

    def __init__(self, engine: Engine, session: Session) -> None:
        super().__init__()
        self.engine, self.session = engine, session
        self.themes = theme_catalog(engine.config)
        self.keys, _ = read_keys(engine.config.settings.keys)
        self.top_bar, self.desk, self.status_bar = TopBar(), Desk(), StatusBar()
        self._frames, self._key_order = Frames(self._draw_frame), KeyOrder(self)
        self.request_frame = self._frames.request
        self._stop_listening = session.listen(self._on_event)
        self.background = Background(lambda: self.session, self._on_background_event)
        engine.session_listeners.append(self.background.watch)
        self._followed: asyncio.Task[None] | None = None
        self._reported: set[str] = set()
        self.served_at, self.stop_serving = "", asyncio.Event()
        self.preloading, self._expects_turns = asyncio.Lock(), False
        self.use_theme(engine.config.settings.theme)

    @property
    def sessions(self) -> list[Session]:
        """The open chat, then those that run beside it."""
        others = (each for each in self.background.sessions if each.id != self.session.id)
        return [self.session, *others]

    def session_of(self, node: AgentNode) -> Session:
        owners = (each for each in self.sessions if each.state.agents.get(node.id) is node)
        return next(owners, self.session)

    def get_driver_class(self) -> type[Driver]:
        if sys.platform == "win32":
            return super().get_driver_class()
        from octitui.tui.driver import QuietDriver

        return QuietDriver

    def compose(self) -> ComposeResult:
        yield from (self.top_bar, self.desk, self.status_bar)

    async def run_until_closed(self) -> str | None:
        """Returns "demo" if the user left in order to take the tour."""
        if sys.platform != "win32":
            for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, self.exit)
        result = await self.run_async()
        if self._exception:
            raise self._exception
        return result

    def _print_error_renderables(self) -> None:
        """Textual would print a traceback with every local variable, keys included."""

    def on_ready(self) -> None:
        self.request_frame()
        self.in_background(self._start())
        self.in_background(self.session.watch())

    def on_unmount(self) -> None:
        self._frames.stop()
        self.engine.session_listeners.remove(self.background.watch)
        self._stop_listening()
        if draft := self.desk.prompt.draft.strip():  # Up brings it back next time
            self.engine.journal.remember_prompt(self.engine.config.secrets.mask(draft))

    async def _start(self) -> None:
        self.desk.prompt.past[:0] = await self.engine.journal.prompts()
        if lane := self.engine.turns.root_lane(self.session):
            async with self.preloading:
                await asyncio.to_thread(self.engine.preload, lane.primary)
                await asyncio.to_thread(markdown.parser)
            self.in_background(self.engine.warm_up(self.session))
        else:
            await self.action_do("onboard")
        async with automation(self.engine, self._tell_from_hook):
            await self.apply_config()
            async for _ in self.engine.config.watch():
                await self.apply_config()

    async def apply_config(self) -> None:
        config = self.engine.config
        self.use_theme(config.settings.theme)
        self.keys, problems = read_keys(config.settings.keys)
        await self.engine.hooks.refresh()
        problems += [*self.engine.problems, *self.engine.hooks.warnings]
        if config.settings.theme.lower() not in self.themes.items:
            problems.append(unknown_theme(config.settings.theme, self.themes.items))
        if untrusted := await asyncio.to_thread(config.trust.untrusted):
            files = count(len(untrusted), "file")
            problems.append(f"{files} in .octitui not trusted, so off. Review with /trust.")
        for problem in problems:
            if problem not in self._reported:
                self.tell(problem, "warning")
        self._reported = set(problems)
        self.session.reconsider()
        self.request_frame()

    def use_theme(self, name: str) -> None:
        themes = self.themes.items
        theme = themes.get(name.lower()) or themes["abyss"]
        if not hasattr(self, "palette") or theme != self.palette.theme:
            self.palette = Palette(theme)
            # Textual restyles only when the name changes.
            self.register_theme(theme.for_textual(label := f"octitui-{hash(theme)}"))
            self.theme = label
            for screen in self.screen_stack:
                screen.query(Canvas).refresh()

    def _on_event(self, event: e.Event) -> None:
        node = self.session.state.agents.get(event.agent)
        root = node if isinstance(event, e.AgentFinished) and node and not node.parent else None
        self.request_frame(at_once=bool(root))
        if isinstance(event, e.ApprovalRequested) and len(self.session.state.asking) == 1:
            self._call_user("An agent needs your approval")
        elif isinstance(event, e.PipelineMoved) and event.card:
            self._call_user("A pipeline needs your approval")
        elif isinstance(event, e.Held) and event.cause != "pause":
            self._call_user("An agent has paused")
        elif (
            root
            and root.status != "cancelled"
            and not (self.session.replay and not root.spend.calls)
        ):
            self._call_user("The answer is ready", is_watching=root.seconds < WATCHED_SECONDS)

    def _on_background_event(self, session: Session, event: e.Event) -> None:
        is_waiting = isinstance(event, e.ApprovalRequested | e.Held)
        if self.is_running and (is_waiting or self.desk.shown_swarm or self.desk.card.subject):
            self.request_frame()
        if isinstance(event, e.Held) and event.cause != "pause":
            self._call_user("An agent has paused")

    def _tell_from_hook(self, text: str, level: e.Level) -> None:
        self.tell(text, level)
        self._call_user("A hook has a message", is_watching=level != "info")

    def _call_user(self, message: str, is_watching: bool = False) -> None:
        """The bell, and a desktop notification in the terminals that show them."""
        setting = self.engine.config.settings.notify
        if setting == "always" or (setting == "auto" and not (is_watching and self.app_focus)):
            self.bell()
            if self._driver and not self.app_focus:
                self._driver.write(f"\x1b]9;octitui: {message}\x1b\\")

    def _draw_frame(self) -> bool:
        if not self.is_running or not self.desk.is_mounted:
            return False
        try:
            self.before_frame()
            self.desk.update()
            self.top_bar.redraw()
            self.status_bar.redraw()
        except Exception as error:  # asyncio would only print it over the screen
            self._handle_exception(error)
        return any(
            each.busy for each in (self.sessions if self.desk.shown_swarm else [self.session])
        )

    def before_frame(self) -> None:
        """For subclasses."""

    def expect_a_turn(self) -> None:
        """The first message is being typed, and what it needs can start meanwhile."""
        if not (self._expects_turns or self.session.state.protocol):
            self._expects_turns = True
            self.in_background(self.engine.mcp.start())

    def send(self, message: str) -> bool:
        """Whether the engine took the message."""
        if not self.engine.turns.root_lane(self.session):
            self.call_later(self.action_do, "onboard")
            return False
        try:
            self.engine.send(self.session, message)
        except OctituiError as error:
            self.tell(str(error), "error")
            return False
        self._frames.note_send(self._painting_nothing())
        self.notice_new_turn()
        return True

    @contextmanager
    def _painting_nothing(self) -> Iterator[None]:
        with self.batch_update():
            yield
        self.screen.check_idle()  # what changed meanwhile would wait for the next change

    def notice_new_turn(self) -> None:
        """A message, a command or a card's button may each have started one."""
        if (turn := self.session.turn) and turn is not self._followed:
            self._followed = turn
            self.in_background(self.follow_turn(turn, len(self.session.state.turns)))
        self.request_frame()

    async def follow_turn(self, turn: asyncio.Task[None], before: int) -> None:
        """Wait for the turn's end, then put what the model never answered back in the prompt."""
        session = self.session
        await asyncio.wait([turn])
        origin = session.state.origin
        is_replay = origin and origin.kind == "replay" and not before
        unsent: list[str] = []
        if session.turn is turn:  # else the queue is that of a turn that began meanwhile
            unsent, session.queued[:] = session.queued[:], []
        root = session.state.turns[-1] if len(session.state.turns) > before else None
        if (
            root
            and root.status not in ("ok", "cancelled")
            and not (root.spend.calls or root.start.is_command or is_replay)
        ):
            unsent[:0] = [message.text for message in root.said_by_user]
            session.record(e.MessageWithdrawn(agent=root.id))
        self.desk.prompt.hand_back(unsent)
        self.request_frame()
        error = None if turn.cancelled() else turn.exception()
        if error and not (root and root.error == str(error)):
            raise error

    def switch_to(self, session: Session) -> None:
        if self.session.busy:
            raise OctituiError("A turn is running. Wait for it, or stop it with Esc.")
        self._stop_listening()
        self.session.is_elsewhere = False  # ends the watching of it
        self.in_background(session.watch())
        if not (session.access or self.session.access):
            session.mode = self.session.mode
        self.session, self._stop_listening = session, session.listen(self._on_event)
        self.request_frame(at_once=True)

    def tell(self, text: str, level: e.Level = "info") -> None:
        """Add a note to the chat. It is not stored, and no model sees it."""
        self.session.show(e.Noticed(text, level))
        if self.desk.shown is not self.desk.chat:
            self.desk.guide.say(one_line(text, 400))
            self.set_timer(NOTE_SECONDS, partial(self.desk.guide.forget_text, one_line(text, 400)))

    def flash(self, text: str) -> None:
        def clear() -> None:
            if self.status_bar.flash == text:
                self.status_bar.flash = ""
                self.request_frame()

        self.status_bar.flash = text
        self.set_timer(FLASH_SECONDS, clear)
        self.request_frame()

    def copy(self, text: str) -> None:
        self.copy_to_clipboard(text)
        self.flash(f"Copied {count(len(text), 'character')}")

    def in_background(self, work: Awaitable[None]) -> None:
        async def guarded() -> None:
            try:
                await work
            except OctituiError as error:
                self.tell(str(error), "error")
            except Exception as error:
                self.tell(self.engine.config.report_bug(error), "error")
            self.notice_new_turn()

        self.run_worker(guarded())

    def knows_command(self, name: str) -> bool:
        if name not in ACTIONS:
            self.tell(f"There is no command /{name}. {suggest(name, ACTIONS)}", "warning")
        return name in ACTIONS

    def action_for(self, key: str) -> str | None:
        return next((name for name, keys in self.keys.items() if key in keys.split(",")), None)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key) and not event.is_forwarded:
            self._frames.note_key(is_typing=event.is_printable or event.key == "backspace")
            await self._key_order.put(event)
        else:
            await super().on_event(event)

    async def on_key(self, event: events.Key) -> None:
        name = self.action_for(event.key)
        in_dialog = len(self.screen_stack) > 1
        is_taken = event.key in self.screen.active_bindings and name != "mode"
        if name and (name == "quit" if in_dialog else not is_taken):
            event.prevent_default()
            await self.action_do(name)

    async def action_do(self, name: str, argument: str = "") -> None:
        try:
            if inspect.isawaitable(work := ACTIONS[name].run(self, argument.strip())):
                self.in_background(work)
        except OctituiError as error:
            self.tell(str(error), "error")
        self.notice_new_turn()
        self.request_frame(at_once=True)

    def shortcut(self, name: str) -> str:
        """The action's key as hints show it, or its command if it has no key."""
        return key_label(self.keys[name]) or f"/{name}"

    def button(self, name: str, label: str) -> tuple[list[Span], Callable[[], object]]:
        key = self.shortcut(name)
        spans = [(key, self.palette.primary), (f" {label}".rstrip(), self.palette.muted)]
        return spans, partial(self.call_later, self.action_do, name)
