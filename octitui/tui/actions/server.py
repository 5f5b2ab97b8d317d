"""The server."""

import asyncio
import importlib
from typing import TYPE_CHECKING

from octitui.commands.table import first_word
from octitui.errors import SetupError
from octitui.tui.actions.table import action

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp


@action("serve", usage="[port | off]")
async def serve(app: "OctituiApp", argument: str) -> None:
    """Serve the swarm and the protocols to other programs. Their runs show in the Swarm pane."""
    if argument.lower() == "off":
        return app.stop_serving.set()
    if app.served_at:
        return app.tell(f"Serving at {app.served_at}. /serve off ends it.")
    if argument and not argument.isdecimal():
        raise SetupError("Write /serve, /serve with a port, or /serve off.")
    server = await asyncio.to_thread(importlib.import_module, "octitui.server.app")

    def registered(key_id: str, email: str) -> None:
        app.tell(f"{email} asks for a key. To let it work: /keys approve {key_id}", "warning")

    port, fix = int(argument) if argument else None, "Pick another, as in /serve 3010."
    app.stop_serving.clear()
    try:
        async with server.serving(app.engine, port, fix, registered) as (app.served_at, _):
            app.tell(f"Serving at {app.served_at}. Callers need a key: /keys create <name>")
            await app.stop_serving.wait()
    finally:
        app.served_at = ""
    app.tell("The server has stopped.")


@action("keys", usage="[create <name> | approve <id> | revoke <id>]")
async def keys(app: "OctituiApp", argument: str) -> None:
    """List the server's API keys, or change one."""
    from octitui.server.keys import Keys, Terms, as_table

    (verb, name), own = first_word(argument), Keys(app.engine.config.paths)
    try:
        if verb == "create":
            _, token = await own.create(Terms(name or "unnamed"))
            app.tell(f"{token}\nKeep this key: it is not stored, and not shown again.")
        elif verb in ("approve", "revoke"):
            key = await own.set_status(name, "active" if verb == "approve" else "revoked")
            app.tell(f"{key.terms.name} is {verb}d.")
        elif verb in ("", "list"):
            app.tell(as_table(await own.all()))
        else:
            raise SetupError("Write /keys, or /keys with create, approve or revoke.")
    finally:
        await own.close()
