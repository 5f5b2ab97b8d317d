"""Hooks."""

from typing import TYPE_CHECKING

from octitui.tui.actions.table import action

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp


@action("hooks", "f9,alt+4")
async def hooks(app: "OctituiApp", argument: str) -> None:
    """Open the Hooks pane."""
    from octitui.tui.hooks.pane import HooksPane

    await app.desk.open(HooksPane, focus=True)
