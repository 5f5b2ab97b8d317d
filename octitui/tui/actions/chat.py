"""Writing, and moving between chats."""

import time
from typing import TYPE_CHECKING

from octitui.errors import OctituiError
from octitui.tui.actions.table import action

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp


_AGAIN = "Press again to leave"


@action("newline", "ctrl+j,shift+enter")
def newline(app: "OctituiApp", argument: str) -> None:
    """Add a line to the message."""
    prompt = app.desk.prompt
    prompt.replace("\n", *prompt.selection, maintain_selection_offset=False)


@action("new", "ctrl+l")
def new(app: "OctituiApp", argument: str) -> None:
    """Start a new chat."""
    host = app.engine.protocols.hosts.get(app.session)
    app.switch_to(app.engine.new_session())
    if host:
        app.engine.protocols.bind(app.session, host.entry, host.chosen.input)
        app.tell(host.entry.usable().greeting)


@action("sessions", "ctrl+r", "[id]")
async def sessions(app: "OctituiApp", argument: str) -> None:
    """Search earlier chats and open one."""
    from octitui.tui.dialogs.picker import Option, Picker

    async def search(text: str) -> list[Option[str]]:
        options = []
        for each in await app.engine.journal.sessions(saying=text.strip()):
            when = time.strftime("%b %d %H:%M", time.localtime(each.updated_at))
            aside = when if each.status == "ok" else f"{each.status} · {when}"
            options.append(Option(each.id, each.title, aside))
        return options

    picker = Picker("Sessions", search, "Search what was said")
    if (chosen := argument or await picker.ask(app)) and chosen != app.session.id:
        app.switch_to(await app.engine.open_session(chosen))


@action("copy")
def copy(app: "OctituiApp", argument: str) -> None:
    """Copy the last answer as Markdown."""
    answers = (turn.output for turn in reversed(app.session.state.turns))
    if not (answer := next(filter(None, answers), "")):
        raise OctituiError("There is no answer to copy yet.")
    app.copy(answer)


@action("cancel", "ctrl+c")
def cancel(app: "OctituiApp", argument: str) -> None:
    """Clear the draft, or stop the turn. Twice: leave."""
    prompt = app.desk.prompt
    if prompt.selected_text:
        app.copy(prompt.pastes.unfold(prompt.selected_text))
    elif prompt.text:
        app.desk.take_draft()
    elif app.session.busy:
        app.session.stop()
    elif app.status_bar.flash.endswith(_AGAIN):
        leave(app, "")
    else:
        app.flash(_AGAIN)


@action("quit", "ctrl+q")
def leave(app: "OctituiApp", argument: str) -> None:
    """Leave octitui."""
    unsaved = next(filter(None, (pane.unsaved for pane in app.desk.panes.values())), "")
    if unsaved and app.status_bar.flash != (warning := f"{unsaved} is unsaved. {_AGAIN}"):
        app.flash(warning)
    else:
        app.exit()
