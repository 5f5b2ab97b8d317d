"""Choosing a model, saving settings and trusting a project."""

import re
from typing import TYPE_CHECKING

import click

from octitui.cli.common import has_terminal, model_option, open_config, say, with_engine
from octitui.cli.skill_setup import set_up_skills, show_progress
from octitui.display import count, printable
from octitui.errors import SetupError

if TYPE_CHECKING:
    from octitui.agent.session import Session
    from octitui.engine import Engine
    from octitui.models.choices import Choice


@click.command()
@model_option
@click.option("--skills", "only_skills", is_flag=True, help="Keep the model, and set up skills.")
def onboard(model: str | None, only_skills: bool) -> None:
    """Choose the model that octitui uses, and set up skills.

    It finds provider keys and a running Ollama, and offers models that run on this machine.
    With -m it asks nothing, and saves that model.
    """
    from octitui.models.choices import Choice

    if not (model or only_skills or has_terminal()):
        raise SetupError("There is no terminal to ask in. Run: octitui onboard -m provider/model")

    async def work(engine: "Engine") -> None:
        if model:
            await _adopt(engine, Choice(model, model, ""))
        elif not only_skills:
            await _choose(engine)
        await set_up_skills(engine, asks=has_terminal() and not model)

    with_engine(work)


async def ensure_model(engine: "Engine", session: "Session") -> None:
    if not engine.turns.root_lane(session) and has_terminal():
        await _choose(engine)


async def _choose(engine: "Engine") -> None:
    from octitui.cli.terminal import choose, confirm
    from octitui.models.choices import NO_KEY_HINT, find_choices

    choices = await find_choices(engine.models)
    while choices:
        say("\nWhich model should octitui use?\n")
        for number, choice in enumerate(choices, 1):
            download = f" Downloads {choice.download}." if choice.download else ""
            say(f"  {number}. {choice.title}\n     {choice.note}{download}")
        say(f"\n{NO_KEY_HINT}\n")
        numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
        choice = numbered[await choose("Number", numbered, "1")]
        if choice.download and not await confirm(f"Download {choice.download}?"):
            continue
        try:
            return await _adopt(engine, choice)
        except SetupError as error:
            say(str(error), "red")
    raise SetupError(f"No model was found. {NO_KEY_HINT}")


async def _adopt(engine: "Engine", choice: "Choice") -> None:
    from octitui.models.choices import adopt

    try:
        lanes = await adopt(choice, engine.models, engine.config, show_progress)
    finally:
        show_progress("")
    say(f"{choice.model} now serves the lanes {', '.join(lanes)}.", "green")


@click.group(invoke_without_command=True)
@click.pass_context
def config(context: click.Context) -> None:
    """Show or change settings and keys."""
    if not context.invoked_subcommand:
        context.invoke(list_settings)


@config.command("set")
@click.argument("key")
@click.argument("value", required=False)
def set_value(key: str, value: str | None) -> None:
    """Save a key to .env, or a setting to config.yaml.

    \b
    octitui config set OPENAI_API_KEY        asks for it, so it stays out of your shell's history
    octitui config set lanes.build openai/gpt-6.2-sol
    """
    import os

    from octitui.config.paths import Paths
    from octitui.config.secrets import save_variable, variable_for
    from octitui.config.settings import Settings, save_settings

    paths, key = Paths.find(), variable_for(key) or key
    is_setting = "." in key or key in Settings.__struct_fields__
    if not (is_setting or re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII)):
        raise SetupError(f'"{key}" is neither a variable such as OPENAI_API_KEY nor a setting.')
    if value is None and not has_terminal():
        raise SetupError(f"Give a value: octitui config set {key} <value>")
    value = (value or click.prompt(key, hide_input=not is_setting, err=True)).strip()
    if is_setting:
        # A model's name may have dots of its own.
        of_model = re.fullmatch(r"(models)\.(.+)\.(\w+)", key)
        keys = of_model.groups() if of_model else tuple(key.split("."))
        save_settings(paths.config, {keys: value})
        say(f"Saved {key} in {paths.config}.")
    else:
        save_variable(paths.env, key.upper(), value)
        say(f"Saved {key.upper()} in {paths.env}.")
        if os.environ.get(key.upper(), value) != value:
            say(f"Your environment has another {key.upper()}, which wins. Unset it.", "yellow")


@config.command("list")
def list_settings() -> None:
    """Print the settings in force, with keys masked."""
    import yaml

    from octitui.config.secrets import is_secret
    from octitui.config.written_keys import for_showing
    from octitui.models.providers import PROVIDERS

    found = open_config()
    settings = for_showing(found.settings)
    listing = (
        f"# {found.paths.config}\n{yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)}"
    )
    listing += f"\n# {found.paths.env} and the environment"
    known = [name for each in PROVIDERS.values() for name in (each.key, *each.bases)]
    for name in filter(found.secrets.get, dict.fromkeys([*known, *found.secrets.saved])):
        is_address = not is_secret(name) and "@" not in found.secrets.get(name) and name in known
        listing += f"\n{name}={found.secrets.get(name) if is_address else '********'}"
    click.echo(printable(found.secrets.mask(listing)))


@click.command()
def trust() -> None:
    """Show this project's untrusted files, and trust them.

    Files in .octitui can change what agents do, so each is off until trusted, and again
    whenever it changes.
    """
    found = open_config()
    if not (files := found.trust.untrusted()):
        return say("This project has no untrusted files.")
    click.echo(printable(found.trust.describe(files)))
    if has_terminal() and not click.confirm(f"Trust {count(len(files), 'file')}?", err=True):
        raise click.exceptions.Exit(1)
    found.trust.grant(files)
    return say(f"Trusted {count(len(files), 'file')}.")
