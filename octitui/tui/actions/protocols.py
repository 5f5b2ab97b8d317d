"""Protocols."""

import asyncio
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from octitui.commands.table import first_word
from octitui.errors import OctituiError
from octitui.tui.actions.table import action

if TYPE_CHECKING:
    from octitui.protocols.library import Entry
    from octitui.tui.app import OctituiApp
    from octitui.tui.protocols.pane import ProtocolsPane


async def _pane(app: "OctituiApp") -> "ProtocolsPane":
    from octitui.tui.protocols.pane import ProtocolsPane

    return await app.desk.open(ProtocolsPane, focus=False)


async def _in_view(app: "OctituiApp") -> "Entry | None":
    """The one that is chosen in the pane, or else the chat's own."""
    if app.desk.shown.tab == "protocols":
        return (await _pane(app)).entry
    is_bound = app.engine.protocols.is_bound(app.session)
    return (await app.engine.protocols.host(app.session)).entry if is_bound else None


@action("protocols", "f10,alt+5")
async def protocols(app: "OctituiApp", argument: str) -> None:
    """Open the Protocols pane: edit an agent's files while you chat with it."""
    await (pane := await _pane(app)).show()
    if not app.engine.protocols.is_bound(app.session) and not app.desk.prompt.text:
        app.screen.set_focus(pane.files)


@action("protocol", usage="[name | folder | off | new | copy | file]")
async def protocol(app: "OctituiApp", argument: str) -> None:
    """Chat with a protocol. "new" starts one, "copy" makes a bundled one yours."""
    from octitui.tui.dialogs.picker import Option, Picker, among

    word, rest = first_word(argument)
    if word == "off":
        return app.switch_to(app.engine.new_session())
    if word in ("new", "copy", "file"):
        return await _make(app, word, rest)
    entry = await app.engine.protocols.find(argument) if argument else await _in_view(app)
    if not entry:
        options = [
            Option(each, each.slug, each.origin, each.protocol.description if each.protocol else "")
            for each in await asyncio.to_thread(app.engine.protocols.library.all)
        ]
        entry = await Picker("Protocols", among(options)).ask(app)
    if entry and await _start_chat(app, entry):
        app.desk.begin("")


async def _start_chat(app: "OctituiApp", entry: "Entry") -> bool:
    from octitui.protocols.templates import as_text
    from octitui.tui.protocols.forms import ask_for_inputs

    protocol, host = entry.usable(), app.engine.protocols.hosts.get(app.session)
    declared = {} if protocol.is_worker else protocol.document.input
    known = host.chosen.input if host and host.entry is entry else {}
    is_lacking = host and host.entry is entry and protocol.missing(known)
    typed = {name: as_text(value) for name, value in known.items()} if is_lacking else {}
    given = await ask_for_inputs(
        app, protocol.name, protocol.description, protocol, declared, typed
    )
    if given is None:
        return False
    if not is_lacking:
        app.switch_to(app.engine.new_session())
    app.engine.protocols.bind(app.session, entry, given)
    app.tell(protocol.greeting)
    return True


async def _make(app: "OctituiApp", what: str, name: str) -> None:
    from octitui.config.editing import save_edit
    from octitui.protocols.scaffold import copy_protocol, new_protocol
    from octitui.tui.dialogs.form import FormDialog
    from octitui.tui.form import Field

    config, entry, file = app.engine.config, await _in_view(app), None
    if what != "copy" and not name:
        hint = "my-agent" if what == "new" else "prompts/summary.md, references/faq.md or tools.py"
        title = "New protocol" if what == "new" else "New file"
        name = (
            await FormDialog(title, [Field("name", hint=hint)], lambda v: v["name"].strip()).ask(
                app
            )
            or ""
        )
        if not name:
            return
    if what == "new":
        lane = app.engine.lanes.for_root()
        model = lane.primary if lane and "/" in lane.primary else "anthropic/claude-sonnet-4-5"
        folder = await asyncio.to_thread(new_protocol, config.paths.home, name, model)
    elif not entry:
        raise OctituiError("Choose a protocol in /protocols first.")
    elif what == "copy":
        folder = await asyncio.to_thread(copy_protocol, config.paths.home, entry.folder)
    else:
        folder, file = entry.folder, entry.folder / name
        if (
            entry.origin == "bundled"
            or file.exists()
            or ".." in file.parts
            or Path(name).is_absolute()
        ):
            raise OctituiError(
                "Name a new file inside a protocol of your own, as in prompts/tone.md."
            )
        await asyncio.to_thread(save_edit, config, file, "")
    made = await asyncio.to_thread(app.engine.protocols.library.at, folder)
    await (pane := await _pane(app)).show(made, file)
    app.screen.set_focus(pane.editor.area)


@action("trigger", usage="[name] [NAME=value …]")
async def trigger(app: "OctituiApp", argument: str) -> None:
    """Fire one of the protocol's triggers. A form asks for its inputs."""
    from octitui.protocols.triggers import named_trigger
    from octitui.protocols.values import typed_inputs
    from octitui.tui.dialogs.picker import Option, Picker, among
    from octitui.tui.protocols.forms import ask_for_inputs

    entry = await _in_view(app) or (await app.engine.protocols.host(app.session)).entry
    protocol, host = entry.usable(), app.engine.protocols.hosts.get(app.session)
    try:
        words = shlex.split(argument)
    except ValueError as error:
        raise OctituiError(f"{error}. Close the quotes.") from error
    name: str | None = words.pop(0) if words and "=" not in words[0] else ""
    triggers = protocol.document.triggers
    if not name and triggers:
        options = [Option(each, each, note=triggers[each].description) for each in triggers]
        name = await Picker("Triggers", among(options)).ask(app)
    is_ready = host and host.entry is entry and not protocol.missing(host.chosen.input)
    if name is None or not (is_ready or await _start_chat(app, entry)):
        return
    name = named_trigger(protocol, name)
    about = triggers[name].description if name else protocol.description
    declared, typed = protocol.inputs(name), typed_inputs(words)
    if (
        given := await ask_for_inputs(app, name or protocol.name, about, protocol, declared, typed)
    ) is not None:
        app.engine.trigger(app.session, name, given)
