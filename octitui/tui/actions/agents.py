"""Watching and stopping agents."""

from typing import TYPE_CHECKING

from octitui.errors import OctituiError
from octitui.tui.actions.debugger import find, running
from octitui.tui.actions.table import action
from octitui.tui.background import address

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp


@action("stop", "escape", "[agent]")
def stop(app: "OctituiApp", argument: str) -> None:
    """Stop the turn, or one agent and all below it."""
    session, name = running(app, argument) if argument else (app.session, None)
    session.stop(name)


@action("open", usage="<agent>")
def open_chat_of(app: "OctituiApp", argument: str) -> None:
    """Open the chat of an agent that a hook, a channel or the server started."""
    nodes = {n: address(app, n) for each in app.sessions[1:] for n in each.state.agents.values()}
    session = app.session_of(find(argument, nodes, "background"))
    if session.busy:
        raise OctituiError("It is still running. Wait for it, or stop it.")
    app.switch_to(session)


@action("tree", "ctrl+t")
def tree(app: "OctituiApp", argument: str) -> None:
    """Go to the agent tree beside the chat, where x stops an agent."""
    side_tree, had_focus = app.desk.chat.side_tree, app.desk.chat.side_tree.has_focus
    app.desk.open_chat()
    if not had_focus:
        side_tree.display = True
        app.screen.set_focus(side_tree)
