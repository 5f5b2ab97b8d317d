"""Knowledge and tool families."""

from typing import TYPE_CHECKING

from octitui.tui.actions.table import action

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp


@action("knowledge", "f12,alt+6")
async def knowledge(app: "OctituiApp", argument: str) -> None:
    """Open the Knowledge pane."""
    from octitui.tui.knowledge.pane import KnowledgePane

    await app.desk.open(KnowledgePane, focus=True)
