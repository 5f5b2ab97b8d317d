"""The questions that the Hooks pane asks."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from octitui.hooks import managing, trials
from octitui.hooks.definition import Hook
from octitui.hooks.occurrences import Occurrence
from octitui.hooks.rewriting import edit_yaml
from octitui.hooks.store import Entry
from octitui.tui.dialogs.form import FormDialog
from octitui.tui.dialogs.picker import Option, Picker, among
from octitui.tui.dialogs.reader import Reader
from octitui.tui.form import Field
from octitui.tui.hooks.details import event_blocks, event_in_words, rehearsal_blocks

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp


async def ask_for_new(app: "OctituiApp", schedules_first: bool) -> tuple[Path, str] | None:
    """Where the new hook goes, and the text that it starts from."""
    hooks, starters = app.engine.hooks, await asyncio.to_thread(managing.starters)
    options = [Option(text, name, note=managing.purpose(text)) for name, text in starters.items()]
    options.sort(key=lambda each: ("type: schedule" in each.value) != schedules_first)
    if not (text := await Picker("Start from", among(options)).ask(app)):
        return None
    usual = hooks.read(hooks.folder / "new.yaml", text).title
    fields = [Field("name", "Name", hint=usual)]
    name = await FormDialog("New hook", fields, lambda given: given["name"].strip() or usual).ask(
        app
    )
    if not name:
        return None
    path = await asyncio.to_thread(managing.free_path, hooks, name)
    return path, edit_yaml(text.partition("\n")[2], {("name",): name})


async def try_hook(app: "OctituiApp", hook: Hook, event: Occurrence | None = None) -> Entry | None:
    """Show a dry run. Returns the log's entry if the user then has it run for real."""
    hooks = app.engine.hooks
    if not event:
        past = await trials.past_events(hooks, hook.file.trigger.type)
        options = [Option(event := trials.sample(hook.file), "A sample event")]
        options += [Option(e, event_in_words(e), managing.local_time(at)) for at, e in past]
        event = await Picker(f"Test {hook.title} on", among(options)).ask(app) if past else event
    if not event:
        return None
    tried = await asyncio.to_thread(trials.rehearse, hook.file, event)
    blocks = rehearsal_blocks(tried) + await asyncio.to_thread(event_blocks, event)
    agree = "run it for real" if tried.plan else ""
    if not await Reader(f"Dry run of {hook.title}", blocks, agree).ask(app):
        return None
    app.flash(f"Running {hook.id}")
    return await trials.run_for_real(hooks, hook, event)


async def confirm_deletion(app: "OctituiApp", path: Path) -> bool:
    options = [Option(False, "Keep it"), Option(True, "Delete the file")]
    return bool(await Picker(f"Delete {path.name}?", among(options)).ask(app))


async def ask_about_unsaved(app: "OctituiApp", name: str) -> str | None:
    options = [Option("save", "Save"), Option("discard", "Discard"), Option("", "Go on editing")]
    return await Picker(f"{name} is not saved", among(options)).ask(app)
