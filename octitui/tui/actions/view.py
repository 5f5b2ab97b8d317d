"""Finding your way, and moving through the chat."""

from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from octitui.commands import COMMANDS
from octitui.commands.workspace import FILE_MARK
from octitui.display import columns
from octitui.tui.actions.table import ACTIONS, Action, action
from octitui.tui.text.blocks import GAP, Block, MarkdownBlocks, diff_blocks, text_blocks
from octitui.tui.text.lines import Line, indent, wrap
from octitui.tui.themes import Palette

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp

_BASICS = """\
Enter sends. Up recalls earlier messages. `/` offers commands and `@` attaches a file, an image or \
a PDF. `!` runs a shell command. What you \
send during a turn reaches the agent before its next step. Click a folded line to open it, and \
drag over text to copy it. Change a key in config.yaml, as in `keys: {newline: ctrl+o}`.
"""


@action("help", "f1")
async def show_help(app: "OctituiApp", argument: str) -> None:
    """Show keys and commands."""
    from octitui.tui.dialogs.reader import Reader
    from octitui.tui.swarm.pane import KEYS

    blocks = list(MarkdownBlocks(margin=1).of(_BASICS))
    for group, actions in groupby(sorted(ACTIONS.values(), key=_group), _group):
        blocks += [GAP, *text_blocks(group, "heading", margin=1)]
        blocks += [
            Block(partial(_help_row, each, app.keys[each.name]), margin=1) for each in actions
        ]
    blocks += [GAP, *text_blocks("Swarm pane, after Tab", "heading", margin=1)]
    keys = [["↑↓ ←→", "choose, and move between the three parts"], ["esc", "back to the prompt"]]
    keys += [
        [key, "/" + command.format(agent="<it>", condition="<like it>")]
        for key, command in KEYS.items()
        if len(key) == 1
    ]
    blocks += text_blocks(columns(keys), margin=1)
    await Reader("Help", blocks).ask(app)


def _group(each: Action) -> str:
    return each.group


def _help_row(each: Action, keys: str, width: int, palette: Palette) -> list[Line]:
    usage = [(f"{each.usage} ", palette.accent)] if each.usage else []
    lines = wrap([*usage, (each.description, palette.text)], width - 27)
    lines = indent(lines, (f"/{each.name}".ljust(17), palette.accent))
    return indent(lines, (f"{keys.split(',')[0]:9} ", palette.primary))


@action("chat", "f3,alt+1")
def chat(app: "OctituiApp", argument: str) -> None:
    """Open the Chat pane."""
    app.desk.open_chat()


@action("swarm", "f2,alt+2")
async def swarm(app: "OctituiApp", argument: str) -> None:
    """Open the Swarm pane: every agent, its steps and its requests."""
    await app.desk.open_swarm(focus=False)


@action("commands", "ctrl+p")
async def command_palette(app: "OctituiApp", argument: str) -> None:
    """Search all commands."""
    from octitui.tui.dialogs.picker import Option, Picker, among

    options = [
        Option(name, f"/{name} · {each.description}", app.keys[name].split(",")[0])
        for name, each in ACTIONS.items()
    ]
    if chosen := await Picker("Commands", among(options)).ask(app):
        await app.action_do(chosen)


@action("changes")
async def changes(app: "OctituiApp", argument: str) -> None:
    from octitui.tui.dialogs.reader import Reader

    diff = await COMMANDS["changes"].run(app.engine, app.session, argument)
    if not diff.startswith(FILE_MARK):
        return app.tell(diff)
    blocks = []
    for section in f"\n{diff}".split(f"\n{FILE_MARK}")[1:]:
        header, marker, hunks = section.partition("\n@@")
        names, _, facts = header.partition("\n")
        name = names[len(names) // 2 + 1 :]  # git writes it twice
        blocks += [
            *text_blocks(name, "heading"),
            *diff_blocks(marker[1:] + hunks or facts, name),
            GAP,
        ]
    await Reader("Changes", blocks).ask(app)


@action("details", "ctrl+o")
def details(app: "OctituiApp", argument: str) -> None:
    """Open or fold all tool calls and thinking. Unfold a paste."""
    swarm, prompt = app.desk.shown_swarm, app.desk.prompt
    if prompt.draft != prompt.text:
        prompt.set_draft(prompt.draft, whole=True)
    else:
        (swarm.inspector if swarm else app.desk.chat.transcript).toggle_details()


@action("page-up", "pageup")
def page_up(app: "OctituiApp", argument: str) -> None:
    """Scroll up."""
    app.desk.scrolled.scroll_pages(-1)


@action("page-down", "pagedown")
def page_down(app: "OctituiApp", argument: str) -> None:
    """Scroll down."""
    app.desk.scrolled.scroll_pages(1)


@action("top", "ctrl+home")
def top(app: "OctituiApp", argument: str) -> None:
    """Go to the start of the chat."""
    app.desk.chat.transcript.jump(to_end=False)


@action("bottom", "ctrl+end")
def bottom(app: "OctituiApp", argument: str) -> None:
    """Go to the end, and follow the reply."""
    app.desk.chat.transcript.jump(to_end=True)
