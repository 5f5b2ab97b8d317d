"""One table gives each action its key, its slash command, its palette entry and its help."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from octitui.commands import COMMANDS

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp

# One that is async runs in the background, and may open dialogs. Others run in key order.
Handler = Callable[["OctituiApp", str], Awaitable[None] | None]


class Action(Struct, frozen=True):
    name: str
    description: str
    key: str
    usage: str
    group: str
    run: Handler


ACTIONS: dict[str, Action] = {}


async def show_result(app: "OctituiApp", name: str, argument: str) -> None:
    if said := await COMMANDS[name].run(app.engine, app.session, argument):
        app.tell(said)


def action(name: str, key: str = "", usage: str = "") -> Callable[[Handler], Handler]:
    """The handler's docstring is the description, and its module is its group in the help."""

    def register(run: Handler) -> Handler:
        group = run.__module__.rpartition(".")[2].capitalize()
        if shared := COMMANDS.get(name):  # the app's own way to show it
            ACTIONS[name] = Action(name, shared.description, key, shared.usage, shared.group, run)
        else:
            ACTIONS[name] = Action(name, (run.__doc__ or "").rstrip("."), key, usage, group, run)
        return run

    return register


def _shown(name: str) -> Handler:
    return lambda app, argument: show_result(app, name, argument)


for _name in COMMANDS:
    action(_name)(_shown(_name))
