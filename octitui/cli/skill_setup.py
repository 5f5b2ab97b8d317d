"""Setting up skills, and importing another tool's settings."""

import signal
from typing import TYPE_CHECKING

import click

from octitui.cli.common import has_terminal, open_config, say
from octitui.display import count, progress_text
from octitui.errors import SetupError

if TYPE_CHECKING:
    from octitui.config.store import Config
    from octitui.engine import Engine


def show_progress(doing: str, done: int = 0, total: int = 0) -> None:
    from octitui.cli.terminal import show_status

    show_status(progress_text(doing, done, total))


async def fetch_embedder(engine: "Engine") -> None:
    """Without it, skills are ranked by keywords."""
    try:
        await engine.embedder.fetch(show_progress)
    except SetupError as error:
        show_progress("")
        say(str(error), "yellow")
    show_progress("")


async def set_up_skills(engine: "Engine", asks: bool) -> None:
    from collections import Counter

    from octitui.cli.terminal import confirm, read_line

    config, skills = engine.config, engine.skills
    if asks:
        say("\nSkills are found by meaning, with an embedding model.")
        say("Keep the small one that runs here, or name one such as openai/text-embedding-3-small.")
        if name := await read_line(f"Embedding model [{engine.embedder.name}]"):
            config.save({("lanes", "embedding"): name})
    await fetch_embedder(engine)
    listing = await skills.listing()
    sources = Counter(each.entry.root.source for each in listing)
    places = ", ".join(f"{number:,} {source}" for source, number in sources.most_common())
    say(f"\nFound {count(len(listing), 'skill')}: {places}. `octitui sync` finds more.")
    if problem := (await (await skills.router()).index(show_progress)).problem:
        say(problem, "yellow")
    show_progress("")
    waiting = [each.entry.skill for each in listing if each.brief and not each.entry.bar]
    needed = {key.name: skill for skill in waiting for key in skill.needs.keys if key.required}
    needed = {name: skill for name, skill in needed.items() if not config.secrets.get(name)}
    if (
        asks
        and needed
        and await confirm(f"Skills wait for {count(len(needed), 'key')}. Enter any now?")
    ):
        for name, skill in needed.items():
            say(f"{skill.name} needs {name}. {skill.needs.homepage}")
            _ask_for_key(config, name)
    if asks and not config.settings.evolution.enabled:
        say("\nA model can improve your own skills from your thumbs. You review what is risky.")
        if await confirm("Turn that on?"):
            config.save({("evolution", "enabled"): True})


def _ask_for_key(config: "Config", name: str) -> bool:
    from octitui.config.secrets import save_variable

    usual = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # asyncio's would wait for Enter
    try:
        value = click.prompt(f"{name} (Enter to skip)", "", True, show_default=False, err=True)
    finally:
        signal.signal(signal.SIGINT, usual)
    if value := value.strip():
        save_variable(config.paths.env, name.upper(), value)
    return bool(value)


@click.group()
def connect() -> None:
    """Import settings from another tool."""


@connect.command()
def openclaw() -> None:
    """Use the model and the key that OpenClaw uses."""
    from pathlib import Path

    from octitui.config.secrets import save_variable
    from octitui.config.settings import TEXT_LANES
    from octitui.models.openclaw import read_openclaw
    from octitui.models.providers import provider_named

    config = open_config()
    found = read_openclaw(
        Path(config.secrets.get("OPENCLAW_STATE_DIR") or "~/.openclaw").expanduser()
    )
    for name, value in found.variables.items():
        save_variable(config.paths.env, name, value)
        say(f"Saved {name} in {config.paths.env}.")
    if found.model:
        config.save({("lanes", lane): found.model for lane in TEXT_LANES})
        say(f"{found.model} now serves the lanes {', '.join(TEXT_LANES)}.", "green")
    else:
        say(f"Now choose a model: octitui onboard -m {found.prefix}/<model>", "yellow")
    provider = provider_named(found.prefix)
    if provider.needs_key and not (found.key or config.secrets.get(provider.key)):
        say("OpenClaw's files hold no key for it.", "yellow")
        if not (has_terminal() and _ask_for_key(config, provider.key)):
            say(config.secrets.how_to_change(provider.key), "yellow")
