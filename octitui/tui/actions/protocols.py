"""Protocols."""

from typing import TYPE_CHECKING

from octitui.tui.actions.table import action

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp


@action("protocols", "f10,alt+5")
async def protocols(app: "OctituiApp", argument: str) -> None:
    """Open the Protocols pane."""
    from octitui.tui.protocols.pane import ProtocolsPane

    await app.desk.open(ProtocolsPane, focus=True)
