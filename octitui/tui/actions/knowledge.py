"""Knowledge and tool families."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from octitui.commands.knowledge import family_states
from octitui.tui.actions.table import action
from octitui.tui.text.blocks import GAP, Block, text_blocks
from octitui.tui.text.lines import Line, clean, indent, wrap
from octitui.tui.themes import Palette

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp

NAME_COLUMNS = 18


@action("knowledge", "f12,alt+6", "[query]")
async def knowledge(app: "OctituiApp", argument: str) -> None:
    """Open the Knowledge pane, and search."""
    from octitui.tui.knowledge.pane import KnowledgePane

    await app.engine.knowledge.open()
    pane = await app.desk.open(KnowledgePane, focus=True)
    await pane.reload(argument)


@action("tools")
async def tools(app: "OctituiApp", argument: str) -> None:
    from octitui.tui.dialogs.reader import Reader

    app.flash("Checking the tools")
    states, blocks = await family_states(app.engine), list[Block]()
    for title, is_ready in (("Ready", True), ("Not set up", False)):
        if rows := [Block(partial(_family_row, *s), s[2], 1) for s in states if s[1] == is_ready]:
            blocks += [*text_blocks(title, "heading", margin=1), *rows, GAP]
    await Reader("Tools", [*blocks, *text_blocks("/roles says who has which.", "muted", 1)]).ask(
        app
    )


def _family_row(name: str, is_ready: bool, said: str, width: int, palette: Palette) -> list[Line]:
    label = f"{clean(name):{NAME_COLUMNS - 1}} "
    lines = wrap(
        [(clean(said), palette.muted if is_ready else palette.text)], width - len(label) - 2
    )
    sign = ("✓ ", palette.success) if is_ready else ("○ ", palette.warning)
    return indent(indent(lines, (label, palette.strong)), sign)


@action("signin", usage="<google | microsoft>")
async def signin(app: "OctituiApp", argument: str) -> None:
    """Sign in to Google Workspace or Microsoft 365."""
    from octitui.tools.office.providers import open_account
    from octitui.tui.knowledge.sign_in import SignIn

    account = await asyncio.to_thread(
        open_account, app.engine.config, app.engine.models.http, argument
    )
    if said := await SignIn(account, in_browser="browser" in argument).ask(app):
        await app.engine.toolbox.refresh()
        app.tell(*said)
