"""What all panes share."""

from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget

from octitui.display import one_line
from octitui.tui.document import Document

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp

TABS = ("chat", "swarm", "skills", "hooks", "protocols", "knowledge")


class Frame(Vertical):
    """A titled border, which lights up while the focus is inside."""

    DEFAULT_CSS = """
    Frame {
        border: round $border-blurred;
        border-title-color: $foreground;
        border-title-style: bold;
        border-subtitle-color: $text-muted;
        & > Canvas { height: 1fr; }
        &:focus-within { border: round $primary; }
    }
    """
    _titles = "", ""

    def entitle(self, title: str, subtitle: str = "") -> "Frame":
        if (title, subtitle) != self._titles:
            self._titles = title, subtitle
            self.border_title = Content(one_line(title))
            self.border_subtitle = Content(one_line(subtitle))
        return self


class Pane(Horizontal):
    DEFAULT_CSS = "Pane { height: 1fr; }"
    app: "OctituiApp"
    tab: ClassVar[str]

    @property
    def entrance(self) -> Widget | None:
        """What Tab moves to from the prompt."""
        return None

    @property
    def scrolled(self) -> Document | None:
        """What the page keys move."""
        return None

    @property
    def unsaved(self) -> str:
        """The name of a file whose edits would be lost if the app closed now."""
        return ""

    def update(self) -> None:
        """Called for each frame while the pane is shown, and after any file was reloaded."""

    def hints(self) -> list[tuple[str, str]]:
        """Keys and labels for the status bar, while the focus is in the pane."""
        return []

    async def press(self, key: str) -> None:
        """A hint was clicked."""
        self.app.post_message(events.Key(key, key if len(key) == 1 else None))

    async def take_key(self, event: events.Key) -> bool:
        """Whether the key was the pane's. While the focus is inside, it sees each key first."""
        return False
