"""Indexing and searching documents, and signing in to services."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from octitui.cli.common import print_json, say, with_engine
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
        try:
            report = await library.index(paths, _show_progress)
        finally:
            _show_progress("", 0, 0)
        for path, why in report.skipped.items():
            say(f"Skipped {short(path, engine.config.paths.workspace)}: {why}", "yellow")
        click.echo(printable(str(report)))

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
    import textwrap

    from octitui.knowledge.wording import NOTHING_INDEXED, short

    async def work(engine: "Engine") -> None:
        library, problem = await engine.knowledge.open(), ""
        if mode != "keyword":
            if await library.vectors.former_model() and await library.vectors.waiting():
                say(await library.state(), "yellow")
            problem = await library.catch_up(_show_progress)
            _show_progress("", 0, 0)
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
        if library.background:  # or the next search would find the vector index as far behind
            library.watch_background = _show_progress
            await library.background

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


COMMANDS: tuple[click.Command, ...] = (knowledge,)
