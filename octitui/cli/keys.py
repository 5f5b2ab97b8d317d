"""The server's API keys."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from octitui.cli.common import print_json, say
from octitui.display import printable, well_formed
from octitui.errors import SetupError

if TYPE_CHECKING:
    from octitui.server.keys import Keys

T = TypeVar("T")


def _with_keys(work: Callable[["Keys"], Awaitable[T]]) -> T:
    import asyncio

    from octitui.config.paths import Paths
    from octitui.server.keys import Keys

    async def main() -> T:
        own = Keys(Paths.find())
        try:
            return await work(own)
        finally:
            await own.close()

    return asyncio.run(main())


@click.group()
def keys() -> None:
    """Manage the server's API keys."""


@keys.command()
@click.argument("name", default="unnamed")
@click.option("--per-minute", type=click.IntRange(1), help="Requests a minute. [6000]")
@click.option("--per-day", type=click.IntRange(1), help="Requests a day. [1000000]")
@click.option("--tools", help="The swarm's tool families, with commas. [filesystem,swarm,skills]")
@click.option("--allow", multiple=True, metavar="RULE", help="Allow a call that would ask.")
@click.option(
    "--workspace",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="The folder that its agents work in. [an empty one]",
)
def create(name: str, tools: str | None, **given: Any) -> None:
    """Make a key, and print it. It is not shown again."""
    from octitui.config.rules import Rule
    from octitui.server.keys import Terms

    try:
        list(map(Rule, given["allow"]))
    except ValueError as error:
        raise SetupError(str(error)) from error
    given["tools"] = None if tools is None else tuple(tools.lower().replace(",", " ").split())
    terms = Terms(
        well_formed(name), **{key: value for key, value in given.items() if value is not None}
    )
    click.echo(_with_keys(lambda own: own.create(terms))[1])


@keys.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print them as JSON.")
def list_keys(as_json: bool) -> None:
    """List the keys, with their limits and today's use."""
    from octitui.server.keys import as_table

    found = _with_keys(lambda own: own.all())
    if as_json:
        print_json([each.as_data() for each in found])
    else:
        click.echo(printable(as_table(found)))


@keys.command()
@click.argument("key")
def approve(key: str) -> None:
    """Let a key from /agent/register work. KEY is its id or its email."""
    say(f"{_with_keys(lambda own: own.set_status(key, 'active')).terms.name} is approved.")


@keys.command()
@click.argument("key")
def revoke(key: str) -> None:
    """End a key for good. KEY is its id, its name or the key itself."""
    say(f"{_with_keys(lambda own: own.set_status(key, 'revoked')).terms.name} is revoked.")
