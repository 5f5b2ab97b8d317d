"""Looking at hooks, and trying them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from octitui.cli.common import model_option, print_json, say, with_engine
from octitui.cli.start import start
from octitui.display import printable
from octitui.errors import OctituiError, SetupError

if TYPE_CHECKING:
    from octitui.engine import Engine
    from octitui.hooks.definition import HookFile
    from octitui.hooks.occurrences import Occurrence
    from octitui.hooks.store import Entry

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group(invoke_without_command=True)
@click.pass_context
def hooks(context: click.Context) -> None:
    """List, test and switch hooks and recurring tasks."""
    if not context.invoked_subcommand:
        context.invoke(list_hooks)


@hooks.command("list")
@json_option
def list_hooks(as_json: bool) -> None:
    """Show each hook with its status and its next run."""
    from octitui.hooks.managing import hook_table, summaries

    async def work(engine: "Engine") -> None:
        found = await summaries(engine.hooks)
        if as_json:
            print_json([each.facts for each in found])
        elif found:
            click.echo(hook_table(found))
        else:
            say("There are no hooks yet. Start with: octitui hooks new")
        for warning in engine.hooks.warnings:
            say(f"Warning: {warning}", "yellow")
        if any("/hooks/" in name for name in engine.config.trust.untrusted()):
            say("This project's hooks are off until you run `octitui trust`.", "yellow")

    with_engine(work)


def _facts(entry: "Entry") -> dict[str, Any]:
    import msgspec

    from octitui.hooks.definition import id_of

    return {**msgspec.to_builtins(entry), "hook": id_of(entry.hook), "error": entry.error or None}


@hooks.command()
@click.argument("name", required=False)
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), help="At most this many entries.")
@click.option("--entry", type=click.IntRange(1, 10**18), help="Print this entry's event.")
@json_option
def log(name: str | None, limit: int | None, entry: int | None, as_json: bool) -> None:
    """Show what hooks did, newest first."""
    from octitui.display import as_json as indented
    from octitui.hooks.managing import log_table
    from octitui.hooks.trials import logged_event

    async def work(engine: "Engine") -> None:
        if entry:
            return click.echo(printable(indented((await logged_event(engine.hooks, entry)).values)))
        await engine.hooks.load()
        store = (await engine.hooks.runner()).store
        key = engine.hooks.find(name).key if name else ""
        entries = await store.entries(key, limit or (-1 if as_json else 30))
        if as_json:
            return print_json([_facts(each) for each in entries])
        return click.echo(log_table(entries)) if entries else say("No hook has run yet.")

    with_engine(work)


def _event_from(path: Path, file: "HookFile") -> "Occurrence":
    from octitui.config.files import read_text
    from octitui.hooks.trials import read_event

    return read_event(file, path, read_text(path))


@hooks.command()
@click.argument("name")
@click.option("--entry", type=click.IntRange(1, 10**18), help="Use this log entry's event.")
@click.option(
    "--event",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Use the event, or the webhook's body, in this JSON file.",
)
@click.option("--dry-run", is_flag=True, help="Show what it would do, and do nothing.")
@model_option
@json_option
def test(
    name: str,
    entry: int | None,
    event: Path | None,
    dry_run: bool,
    model: str | None,
    as_json: bool,
) -> None:
    """Run a hook now, on a sample event unless you name one."""
    from octitui.hooks import trials

    if entry and event:
        raise SetupError("Give --entry or --event, not both.")

    async def work(engine: "Engine") -> None:
        await engine.hooks.load()
        engine.hooks.messenger.terminal = lambda text, level: say(text)
        hook = engine.hooks.find(name)
        if entry:
            chosen = await trials.logged_event(engine.hooks, entry)
        else:
            chosen = _event_from(event, hook.file) if event else trials.sample(hook.file)
        if dry_run:
            tried = trials.rehearse(hook.file, chosen)
            facts = {"hook": hook.id, "matches": not tried.refusal, "plan": str(tried)}
            return print_json(facts) if as_json else click.echo(printable(str(tried)))
        done = await trials.run_for_real(engine.hooks, hook, chosen)
        await engine.hooks.settle()
        if as_json:
            print_json(_facts(done))
        elif done.result:
            click.echo(printable(done.result))
        if done.status != "success":
            raise OctituiError(done.error)
        return say(f"Warning: {done.warning}", "yellow") if done.warning else None

    with_engine(work, model=model)


def _hook_command(verb: str, argument: str) -> None:
    from octitui.commands.hooks import hook

    async def work(engine: "Engine") -> None:
        click.echo(printable(await hook(engine, engine.new_session(), f"{verb} {argument}")))

    with_engine(work)


@hooks.command()
@click.argument("starter", default="")
def new(starter: str) -> None:
    """Add a hook from a starter, switched off. With no name, list the starters."""
    _hook_command("new", starter)


@hooks.command()
@click.argument("name")
def pause(name: str) -> None:
    """Switch a hook off."""
    _hook_command("pause", name)


@hooks.command()
@click.argument("name")
def resume(name: str) -> None:
    """Switch a hook on, also after it has paused itself."""
    _hook_command("resume", name)


@hooks.command("slack-manifest")
def slack_manifest() -> None:
    """Print the manifest from which Slack creates the bot's app."""
    from importlib.resources import files

    click.echo(files("octitui").joinpath("bundled/slack-manifest.yaml").read_bytes(), nl=False)


COMMANDS: tuple[click.Command, ...] = (hooks, start)
