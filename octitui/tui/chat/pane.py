"""The transcript, with the tree beside it where there is room."""

from textual.app import ComposeResult

from octitui.tui.chat.side_tree import SideTree
from octitui.tui.chat.transcript import Transcript
from octitui.tui.pane import Pane

SIDE_PANEL_COLUMNS = 100


class ChatPane(Pane):
    DEFAULT_CSS = """
    ChatPane {
        Transcript { width: 1fr; height: 1fr; }
        SideTree { width: 35%; min-width: 24; max-width: 56; height: 1fr; margin-left: 1; }
    }
    """
    tab = "chat"

    def __init__(self) -> None:
        super().__init__()
        self.transcript, self.side_tree = Transcript(), SideTree()

    def compose(self) -> ComposeResult:
        self.fit_side_panel()
        yield from (self.transcript, self.side_tree)

    @property
    def scrolled(self) -> Transcript:
        return self.transcript

    def update(self) -> None:
        self.transcript.follow(self.app.session.state)
        self.side_tree.redraw()

    def fit_side_panel(self) -> None:
        has_room = self.app.size.width >= SIDE_PANEL_COLUMNS
        self.side_tree.display = has_room or self.side_tree.has_focus

    def on_resize(self) -> None:
        self.fit_side_panel()

    def on_descendant_blur(self) -> None:
        self.fit_side_panel()
