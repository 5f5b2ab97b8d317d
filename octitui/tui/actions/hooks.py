"""Hooks."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from octitui.tui.actions.table import action

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp
    from octitui.tui.hooks.pane import HooksPane


async def _pane(app: "OctituiApp", name: str = "") -> "HooksPane":
    # Its libraries take longer to import than a frame may.
    module = await asyncio.to_thread(import_module, "octitui.tui.hooks.pane")
    pane: HooksPane = await app.desk.open(module.HooksPane, focus=True)
    if name:
        await pane.load()
        pane.choose(name)
    return pane


@action("hooks", "f9,alt+4", "[tasks|log|name]")
async def hooks(app: "OctituiApp", argument: str) -> None:
    """Open the Hooks pane."""
    if argument.lower() in ("tasks", "log"):
        (await _pane(app)).show_tab(argument.lower())
    else:
        await _pane(app, argument)


@action("hook-new")
async def new(app: "OctituiApp", argument: str) -> None:
    """Write a hook or a recurring task, from a starter."""
    await (await _pane(app)).new()


@action("hook-edit", usage="[name]")
async def edit(app: "OctituiApp", argument: str) -> None:
    """Edit a hook, as a form or as YAML."""
    await (await _pane(app, argument)).edit()


@action("hook-test", usage="[name]")
async def test(app: "OctituiApp", argument: str) -> None:
    """Try a hook on a sample or a past event: dry first, then for real if you say so."""
    await (await _pane(app, argument)).test()


@action("hook-delete", usage="[name]")
async def delete(app: "OctituiApp", argument: str) -> None:
    """Delete a hook's file."""
    await (await _pane(app, argument)).delete()
