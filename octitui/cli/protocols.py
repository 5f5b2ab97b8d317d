"""Checking files, and running a protocol from the command line."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from octitui.cli.common import print_json, say, with_engine
from octitui.display import as_json, count, printable, well_formed
from octitui.errors import Issue, suggest

if TYPE_CHECKING:
    from octitui.agent.session import Session
    from octitui.engine import Engine
    from octitui.journal.events import ResultRequested


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--json", "wants_json", is_flag=True, help="Print the issues as JSON.")
def validate(paths: tuple[Path, ...], wants_json: bool) -> None:
    """Check protocols, skills and hooks.

    Each of PATHS is one of those, or a folder to search for them. Nothing is run. The exit code is
    1 if there is an error, and 0 if there are only warnings.
    """
    import asyncio

    from octitui.commands.validation import validate_path

    async def work(engine: "Engine") -> list[list[Issue]]:
        return await asyncio.to_thread(lambda: [f for p in paths for f in validate_path(engine, p)])

    checked = with_engine(work)
    issues = list(dict.fromkeys(issue for each in checked for issue in each))
    errors = sum(issue.severity == "error" for issue in issues)
    if wants_json:
        print_json([issue._asdict() | {"file": well_formed(str(issue.file))} for issue in issues])
    else:
        for issue in issues:
            click.secho(printable(str(issue)), fg="red" if issue.severity == "error" else "yellow")
        found = count(errors, "error"), count(len(issues) - errors, "warning")
        say(f"{len(checked)} checked: {', '.join(found)}.")
    if errors:
        raise click.exceptions.Exit(1)


async def bind(
    engine: "Engine", session: "Session", name: str | None, pairs: Sequence[str]
) -> None:
    import asyncio

    from octitui.protocols.values import from_text, typed_inputs

    protocols, typed = engine.protocols, typed_inputs(pairs)
    entry = await protocols.find(name) if name else (await protocols.host(session)).entry
    protocol = entry.usable()
    document = protocol.document
    known = [*document.input, *(name for each in document.triggers.values() for name in each.input)]
    for unknown in typed.keys() - known:
        say(f"Warning: {protocol.slug} has no input {unknown}. {suggest(unknown, known)}", "yellow")
    given = await asyncio.to_thread(from_text, protocol, document.input, typed, engine.config.paths)
    protocols.bind(session, entry, given)


async def fire(
    engine: "Engine", session: "Session", name: str, pairs: Sequence[str], message: str
) -> None:
    import asyncio

    from octitui.protocols.triggers import named_trigger
    from octitui.protocols.values import from_text, typed_inputs

    protocol = (await engine.protocols.host(session)).entry.usable()
    declared = protocol.inputs(named_trigger(protocol, name))
    given = await asyncio.to_thread(
        from_text, protocol, declared, typed_inputs(pairs), engine.config.paths
    )
    engine.protocols.triggers.fire(
        session, name, given, engine.config.secrets.mask(well_formed(message))
    )


async def ask_for_result(engine: "Engine", session: "Session", request: "ResultRequested") -> None:
    from octitui.cli.terminal import read_line, show_status

    step = next(each for each in session.state.awaited if each.request is request)
    show_status("")
    say(f"\n{request.tool} has nothing to run, so you give its result.", "yellow")
    say(as_json(step.arguments))
    engine.send(
        session, await read_line('Result, as text or JSON ("error: why" fails the call)') or '""'
    )


COMMANDS = (validate,)
