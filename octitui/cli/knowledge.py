"""Indexing and searching documents, and signing in to services."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from octitui.cli.common import has_terminal, print_json, say, with_engine
from octitui.display import columns, count, printable

if TYPE_CHECKING:
    from octitui.engine import Engine
    from octitui.knowledge.ranking import Mode

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _show_progress(doing: str, done: int, total: int) -> None:
    from octitui.cli.terminal import show_status
    from octitui.knowledge.wording import progress_line

    show_status(progress_line(doing, done, total))


@click.group()
def knowledge() -> None:
    """Index documents, and search them."""


@knowledge.command()
@click.argument("paths", nargs=-1, metavar="[PATH]...")
def index(paths: tuple[str, ...]) -> None:
    """Index files and folders. With no PATH, update all that is indexed."""
    from octitui.knowledge.wording import short

    async def work(engine: "Engine") -> None:
        library = await engine.knowledge.open()
        if not (paths or await library.store.sources()):
            raise click.UsageError("Nothing is indexed yet. Name a file or a folder.")
        report = await library.index(paths, _show_progress)
        for path, why in report.skipped.items():
            say(f"Skipped {short(path, engine.config.paths.workspace)}: {why}", "yellow")
        click.echo(printable(str(report)))
        if report.skipped and not (report.indexed or report.unchanged):
            raise click.exceptions.Exit(1)

    with_engine(work)


@knowledge.command()
@click.argument("query", nargs=-1, required=True)
@click.option("-n", "--limit", type=click.IntRange(1, 100), default=5, help="How many hits.")
@click.option(
    "--mode",
    type=click.Choice(["hybrid", "semantic", "keyword"], case_sensitive=False),
    default="hybrid",
    help="Search by meaning, by words, or both.",
)
@json_option
def search(query: tuple[str, ...], limit: int, mode: "Mode", as_json: bool) -> None:
    """Search what is indexed, best hit first."""
    import asyncio
    import textwrap

    from octitui.knowledge.wording import NOTHING_INDEXED, short

    async def work(engine: "Engine") -> None:
        library, problem = await engine.knowledge.open(), ""
        if mode != "keyword":
            if await library.vectors.former_model() and await library.vectors.waiting():
                say(await library.state(), "yellow")
            problem = await library.catch_up(_show_progress)
        hits, note = await library.search(" ".join(query), limit, "keyword" if problem else mode)
        if problem or note:
            say(f"Searched by keyword only. {problem}" if problem else note, "yellow")
        if as_json:
            fields = "path", "text", "score", "trail", "line", "page"
            print_json([{name: getattr(hit, name) for name in fields} for hit in hits])
        for hit in () if as_json else hits:
            source = printable(short(hit.path, engine.config.paths.workspace) + hit.place)
            click.echo(f"{click.style(source, bold=True)}  {printable(hit.trail)}".rstrip())
            click.echo(textwrap.indent(printable(hit.text), "  ") + "\n")
        if not hits:
            say("Nothing matches." if await library.store.sources() else NOTHING_INDEXED)
        library.watch = _show_progress
        await asyncio.gather(*library.running)  # or the next search would find Chroma as far behind

    with_engine(work)


@knowledge.command()
@json_option
def stats(as_json: bool) -> None:
    """List what is indexed."""
    from octitui.knowledge.wording import NOTHING_INDEXED

    async def work(engine: "Engine") -> None:
        library = await engine.knowledge.open()
        sources = await library.sources()
        rows = [[each.path, *(f"{figure:,}" for figure in each[1:])] for each in sources]
        if as_json:
            print_json([each._asdict() for each in sources])
        elif sources:
            click.echo(printable(columns([["Source", "Files", "Passages", "Skipped"], *rows])))
        say(await library.state() if sources else NOTHING_INDEXED)

    with_engine(work)


@knowledge.command()
@click.argument("path", type=click.Path(path_type=Path))
def forget(path: Path) -> None:
    """Take a file or folder out of the index. It stays on disk."""

    async def work(engine: "Engine") -> int:
        return await (await engine.knowledge.open()).forget(path)

    click.echo(f"Forgot {count(with_engine(work), 'file')}.")


@click.command()
@click.argument("service", type=click.Choice(["google", "microsoft"], case_sensitive=False))
@click.option("--browser", is_flag=True, help="For Microsoft: sign in without a device code.")
@click.option("--out", is_flag=True, help="Forget the sign-in on this machine.")
def signin(service: str, browser: bool, out: bool) -> None:
    """Sign in to Google Workspace or Microsoft 365."""
    import asyncio

    from octitui.cli.terminal import next_line
    from octitui.tools.office.account import Prompts
    from octitui.tools.office.providers import open_account
    from octitui.tools.office.redirect import open_in_browser

    def show(steps: str, url: str) -> None:
        say(f"{steps}\n\n{url}\n")
        if has_terminal():
            open_in_browser(url)

    async def pasted() -> str:
        if not (line := await next_line()):
            await asyncio.Future()  # with no input, only the browser can answer
        return line.decode(errors="replace")

    async def work(engine: "Engine") -> None:
        account = open_account(engine.config, engine.models.http, service)
        account.sign_out() if out else await account.sign_in(Prompts(show, pasted), browser)
        click.echo(f"Signed {'out of' if out else 'in to'} {account.name}.")

    with_engine(work)


COMMANDS: tuple[click.Command, ...] = (knowledge, signin)
