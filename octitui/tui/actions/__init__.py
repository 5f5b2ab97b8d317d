"""Everything that the user can do in the app. Importing a module puts its actions in the table."""

from octitui.tui.actions import (  # noqa: F401
    agents,
    chat,
    debugger,
    history,
    hooks,
    knowledge,
    permissions,
    protocols,
    server,
    settings,
    skills,
    view,
)
from octitui.tui.actions.table import ACTIONS

__all__ = ["ACTIONS"]
