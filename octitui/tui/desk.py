"""Holds the panes and the prompt below them, and takes what is typed to where it goes."""

from typing import TYPE_CHECKING, TypeVar, cast

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical

from octitui.commands import read_command
from octitui.display import one_line
from octitui.tui.actions import ACTIONS
from octitui.tui.canvas import Canvas
from octitui.tui.card import ApprovalCard
from octitui.tui.chat.pane import ChatPane
from octitui.tui.completion import Completions
from octitui.tui.document import START, Document
from octitui.tui.pane import Pane
from octitui.tui.prompt import Prompt
from octitui.tui.text.blocks import text_blocks
from octitui.tui.text.lines import Line, shortened
from octitui.tui.themes import Palette

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp
    from octitui.tui.swarm.pane import SwarmPane

P = TypeVar("P", bound=Pane)
SHOWN_QUEUED = 3


class _Queue(Canvas):
    """Messages that wait for the root's next model call, and commands that wait for the turn."""

    _messages: list[str] = []

    def follow(self, messages: list[str]) -> None:
        if (shown := messages[-SHOWN_QUEUED:]) != self._messages:
            self._messages, self.display, self.styles.height = shown, bool(shown), len(shown)
            self.redraw()

    def draw(self, width: int, height: int, palette: Palette) -> list[Line]:
        label = " queued  ", palette.accent
        return [
            Line(shortened([label, (one_line(text), palette.muted)], width))
            for text in self._messages
        ]


class Guide(Document):
    """A few lines above the prompt that stay until they are replaced."""

    _shown: tuple[str, int] = "", 0

    def say(self, text: str) -> None:
        if (shown := (text, self.app.size.width)) != self._shown:
            self._shown, self.display = shown, bool(text)
            blocks = text_blocks(text, "guide", margin=1)
            self.styles.height = len(blocks[0].lines(shown[1] - 1, self.app.palette))
            self.show(blocks)

    def forget_text(self, text: str) -> None:
        if self._shown[0] == text:
            self.say("")


class Desk(Vertical):
    DEFAULT_CSS = """
    Desk {
        /* Textual would draw it under its children in every frame. */
        visibility: hidden;
        & > * { visibility: visible; }
        & > ChatPane { visibility: hidden; & > * { visibility: visible; } }
        Guide { display: none; }
        _Queue { display: none; }
        ApprovalCard {
            height: auto;
            padding: 0 1;
            border: round $warning;
            border-title-style: bold;
            _Choices { height: 2; }
        }
        Prompt, Prompt:focus {
            height: 3;
            max-height: 50%;
            min-width: 8;
            dock: bottom;
            padding: 0 1;
            background: $background;
            background-tint: transparent;
            border: round $border-blurred;
            scrollbar-size: 0 0;
            & .text-area--placeholder { color: $text-muted; }
        }
        Prompt:focus { border: round $primary 70%; }
    }
    """
    app: "OctituiApp"

    def __init__(self) -> None:
        super().__init__()
        self.chat, self.card, self.guide, self._queue = (
            ChatPane(),
            ApprovalCard(),
            Guide(),
            _Queue(),
        )
        self.panes: dict[str, Pane] = {"chat": self.chat}
        self.shown: Pane = self.chat
        self.completions = Completions(lambda: self.prompt.accept_completion())
        self.prompt: Prompt = Prompt(self.completions, self._submit)

    def compose(self) -> ComposeResult:
        yield from (self.chat, self.card, self.guide, self._queue, self.completions, self.prompt)

    @property
    def shown_swarm(self) -> "SwarmPane | None":
        return cast("SwarmPane", self.shown) if self.shown.tab == "swarm" else None

    async def open(self, kind: type[P], focus: bool) -> P:
        """A pane is built when it is first opened."""
        with self.app.batch_update():
            if kind.tab not in self.panes:
                self.panes[kind.tab] = kind()
                await self.mount(self.panes[kind.tab], after=self.chat)
            self._show(pane := cast(P, self.panes[kind.tab]))
        pane.update()
        if focus and pane.entrance:
            self.screen.set_focus(pane.entrance)
        return pane

    def _show(self, pane: Pane) -> None:
        if pane is not self.shown and self.shown.has_focus_within:
            self.screen.set_focus(self.prompt)
        self.shown = pane
        for each in self.panes.values():
            each.display = each is pane

    async def open_swarm(self, focus: bool) -> "SwarmPane":
        from octitui.tui.swarm.pane import SwarmPane

        pane = await self.open(SwarmPane, focus)
        if held := [node for each in self.app.sessions for node in each.state.held]:
            pane.show_agent(held[0])
        return pane

    def open_chat(self) -> None:
        self._show(self.chat)
        self.begin("")

    def begin(self, text: str) -> None:
        """Go to the prompt. A command that is begun for the user puts any draft in the history."""
        if text:
            self.take_draft()
            self.prompt.set_draft(text)
        self.screen.set_focus(self.prompt)

    @property
    def scrolled(self) -> Document:
        """What the page keys move: a card that does not fit comes first."""
        body = self.card.body
        if self.card.subject and (body.more_below or body.top != START):
            return body
        return self.shown.scrolled or self.chat.transcript

    def update(self) -> None:
        session, swarm = self.app.session, self.shown_swarm
        states = [each.state for each in self.app.sessions]
        self.shown.update()
        # The Swarm pane shows a pause in place.
        held = [
            n
            for state in states
            for n in state.held
            if not swarm or next(iter(n.holds.values())).cause == "budget"
        ]
        asking = [step for state in states for step in state.asking]
        self.card.follow([*asking, *held, *session.state.cards])
        commands = [job.typed for job in session.jobs if job.typed]
        self._queue.follow([*commands, *session.queued] if session.running else [])

    def on_resize(self) -> None:
        self.app.request_frame()

    def on_descendant_focus(self) -> None:
        self.app.request_frame()

    def on_click(self, event: events.Click) -> None:
        if not (event.widget and event.widget.can_focus):
            self.prompt.focus()

    async def _submit(self, draft: str) -> None:
        if not (text := draft.strip()):
            return
        async with self.app.preloading:  # a turn would import the same, and slow both down
            pass
        if command := read_command(text):
            if command[0] not in ACTIONS and await self.app.engine.skills.is_command(command[0]):
                command = "use", " ".join(command)
            if self.app.knows_command(command[0]):
                self.take_draft()
                self.chat.transcript.top = None
                await self.app.action_do(*command)
        elif self.app.send(draft.strip("\n").rstrip()):
            self.take_draft()
            self.chat.transcript.top = None

    def take_draft(self) -> None:
        """Empty the prompt. The text stays in its history."""
        if text := self.app.engine.config.secrets.mask(self.prompt.draft.rstrip()):
            self.prompt.remember(text)
            self.app.engine.journal.remember_prompt(text)
        self.prompt.start_afresh()
