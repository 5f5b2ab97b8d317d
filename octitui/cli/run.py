"""Chatting: in the app, or one turn without it."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from octitui.cli.common import ChatOptions, chat_options, has_terminal, with_engine
from octitui.errors import SetupError


def _need_screen() -> None:
    if not (has_terminal() and sys.stdout.isatty()):
        raise SetupError('The app needs a terminal. In a script, use: octitui run "your message"')
    # Textual waits for its next frame before it echoes a key. We pace streamed text ourselves.
    os.environ.setdefault("TEXTUAL_FPS", "1000")
    # A key passes through three threads, and each would wait 5 ms for one that searches files.
    sys.setswitchinterval(0.0005)


def open_app(options: ChatOptions) -> None:
    _need_screen()
    from octitui.engine import Engine
    from octitui.journal.events import Noticed
    from octitui.tui.app import OctituiApp

    async def work(engine: Engine) -> str | None:
        session = await options.open_session(engine)
        is_fresh = not (session.state.turns or options.protocol)
        if is_fresh and (waiting := await engine.journal.newest_with_cards()):
            session = await engine.open_session(waiting)
            session.show(Noticed("A pipeline in this chat waits for you. /new starts another."))
        app = OctituiApp(engine, session)
        if (host := engine.protocols.hosts.get(session)) and (protocol := host.entry.protocol):
            if protocol.missing(host.chosen.input):
                app.call_later(app.action_do, "protocol")
            elif not session.state.turns:
                session.show(Noticed(protocol.greeting))
        return await app.run_until_closed()

    while with_engine(work, model=options.model, yes=options.yes, attended=True) == "demo":
        open_demo()


def open_demo() -> None:
    _need_screen()
    from tempfile import TemporaryDirectory

    from octitui.demo.script import MODEL, read_script, serving
    from octitui.demo.tour import TourApp
    from octitui.engine import Engine

    script = read_script()

    async def work(engine: Engine) -> None:
        async with serving(engine, script):
            await TourApp(engine, engine.new_session()).run_until_closed()

    with TemporaryDirectory(prefix="octitui-tour-") as scratch:
        (workspace := Path(scratch, "shop")).mkdir()
        for name, text in script.files.items():
            (workspace / name).write_text(text)
        with_engine(
            work, model=MODEL, workspace=workspace, home=Path(scratch, "home"), attended=True
        )


@click.command()
@click.argument("message", nargs=-1)
@chat_options
@click.option(
    "-a",
    "--attach",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path),
    help="Attach a text file, an image or a PDF. May be repeated.",
)
@click.option("--trigger", metavar="NAME", help="Fire this trigger of the protocol.")
@click.option("--json", "as_json", is_flag=True, help="Print each event as a line of JSON.")
def run(
    message: tuple[str, ...],
    attach: tuple[Path, ...],
    trigger: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Run one chat turn without the app.

    The answer goes to stdout and progress to stderr. A MESSAGE of - is read from stdin. One that
    starts with / or ! is a command, as in the app: try /help.
    """
    from octitui.models.http import begin_import

    begin_import()
    from octitui.cli.follow import follow_turn, run_command
    from octitui.cli.protocols import fire
    from octitui.cli.setup import ensure_model
    from octitui.commands import read_command
    from octitui.engine import Engine
    from octitui.swarm.service import MAX_MESSAGE_CHARACTERS

    options, text = ChatOptions(**given), " ".join(message)
    command = read_command(text)  # what comes on stdin may be anyone's text, and is never one
    needs_message = not (trigger or options.input)
    if text == "-" or (needs_message and not (message or sys.stdin.isatty())):
        data = sys.stdin.buffer.read(4 * MAX_MESSAGE_CHARACTERS + 1)
        text = data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip()
    if needs_message and not text.strip():
        raise SetupError('Give a message: octitui run "what does this project do?"')

    async def work(engine: Engine) -> None:
        session = await options.open_session(engine)
        session.attachable.update(attach)
        whole = text + "".join(f' @"{path}"' for path in attach)
        if command:
            await run_command(engine, session, *command)
        elif trigger or engine.protocols.is_bound(session):
            await fire(engine, session, trigger or "user-message", options.input, whole)
        else:
            await ensure_model(engine, session)
            engine.send(session, whole)
        await follow_turn(engine, session, as_json)

    with_engine(work, model=options.model, yes=options.yes, attended=has_terminal())
