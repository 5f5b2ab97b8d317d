"""Skills."""

from typing import TYPE_CHECKING

from octitui.tui.actions.table import action

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp


@action("skills", "f4,alt+3")
async def skills(app: "OctituiApp", argument: str) -> None:
    """Open the Skills pane."""
    from octitui.tui.skills.pane import SkillsPane

    await app.desk.open(SkillsPane, focus=True)
