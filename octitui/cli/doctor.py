"""Checks the set-up, and names the fix for each fault."""

import shutil
import sys
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import click

from octitui.cli.common import model_option, with_engine
from octitui.display import count, printable
from octitui.errors import OctituiError

if TYPE_CHECKING:
    from octitui.engine import Engine

GOOD, NOTE, FAULT = ("✓", "green"), ("!", "yellow"), ("✗", "red")
Finding = tuple[tuple[str, str], str]
LOW_DISK_BYTES = 200 * 10**6


@click.command()
@model_option
@click.option("--call", is_flag=True, help="Also send each model a tiny request, to test its key.")
def doctor(model: str | None, call: bool) -> None:
    """Check the set-up, and name the fix for each fault."""

    async def work(engine: "Engine") -> list[Finding]:
        await engine.mcp.names()  # reads mcp.json, so that its faults are among the files'
        findings = [*await _check_hooks(engine), *_check_files(engine), *_check_machine(engine)]
        findings += [finding async for finding in _check_databases(engine)]
        findings += [finding async for finding in _check_models(engine, call)]
        return findings + [finding async for finding in _check_tools(engine)]

    try:
        findings = with_engine(work, model=model)
    except OctituiError as error:
        findings = [(FAULT, str(error))]
    for (sign, colour), text in findings:
        click.echo(f"{click.style(sign, fg=colour)} {printable(text)}")
    if any(kind == FAULT for kind, _ in findings):
        raise click.exceptions.Exit(1)


async def _check_hooks(engine: "Engine") -> list[Finding]:
    """Loading them puts those that are broken among the files' problems."""
    from octitui.hooks.managing import summaries

    try:
        await engine.hooks.load()
        hooks = await summaries(engine.hooks) if engine.hooks.by_key else []
    except OctituiError as error:
        return [(FAULT, str(error))]
    findings = [(NOTE, warning) for warning in engine.hooks.warnings]
    for each in hooks:
        if each.hook and (why := each.state.pause_of(each.hook)):
            findings.append((FAULT, f"The hook {each.id} has paused itself. {why}"))
        elif each.state.errors:
            findings.append((NOTE, f"The hook {each.id} last failed: {each.state.last_error}"))
    return findings


def _check_files(engine: "Engine") -> list[Finding]:
    from octitui.tui.themes import theme_catalog, unknown_theme

    config = engine.config
    themes = theme_catalog(config)
    findings = [(GOOD, f"Settings and journal open, in {config.paths.home}")]
    findings += [(FAULT, problem) for problem in engine.problems]
    if config.settings.theme.lower() not in themes.items:
        findings.append((FAULT, unknown_theme(config.settings.theme, themes.items)))
    for path in (config.paths.home, config.paths.env):
        if sys.platform != "win32" and path.exists() and path.stat().st_mode & 0o077:
            findings.append((NOTE, f"Other users may read {path}. Run: chmod go-rwx {path}"))
    if untrusted := config.trust.untrusted():
        files = count(len(untrusted), "file")
        findings.append((NOTE, f"{files} in .octitui not trusted, so off. Run: octitui trust"))
    return findings


async def _check_databases(engine: "Engine") -> AsyncIterator[Finding]:
    """Those that no other check opens."""
    from octitui.journal.database import Database
    from octitui.server import keys
    from octitui.skills import records
    from octitui.tools import tasks

    for name, owner in (("skills", records), ("tasks", tasks), ("server", keys)):
        if (path := engine.config.paths.home / f"{name}.db").exists():
            try:
                await (await Database.open(path, owner.MIGRATIONS)).close()
            except OctituiError as error:
                yield FAULT, str(error)


def _check_machine(engine: "Engine") -> list[Finding]:
    free = shutil.disk_usage(engine.config.paths.home).free
    findings = [(GOOD, f"{free / 1e9:.1f} GB of disk free")]
    if free < LOW_DISK_BYTES:
        findings = [(FAULT, f"Only {free / 1e6:.0f} MB of disk is free. Free some space.")]
    for program, use in (("bash", "the shell tool"), ("git", "showing changes")):
        if not shutil.which(program):
            findings.append((NOTE, f"{program} is missing. Install it for {use}."))
    return findings


async def _check_models(engine: "Engine", call: bool) -> AsyncIterator[Finding]:
    from octitui.config.settings import TEXT_LANES

    if not engine.lanes.for_root():
        yield FAULT, "No model is set up. Run: octitui onboard"
        return
    for lane in TEXT_LANES:
        if not engine.lanes.find(lane):
            yield NOTE, f'Lane "{lane}" has no model. Run: octitui config set lanes.{lane} <model>'
    for name in engine.lanes.models():
        try:
            yield GOOD, f"{name}: {await engine.models.examine(name, call)}"
        except OctituiError as error:
            yield FAULT, f"{name}: {error}"


async def _check_tools(engine: "Engine") -> AsyncIterator[Finding]:
    """A family that is not set up is no fault. An MCP server that fails is one."""
    from octitui.commands.knowledge import family_states

    states = await family_states(engine)
    yield GOOD, f"Tools: {', '.join(name for name, is_ready, _ in states if is_ready)}"
    for name, is_ready, step in states:
        if not is_ready:
            yield (
                (FAULT, step)
                if name.startswith("mcp:")
                else (NOTE, f"{name} is not set up. {step}")
            )
    step = engine.sandboxes.missing()
    yield (NOTE, f"The sandbox is off. {step}") if step else (GOOD, "The sandbox can reach Docker")
    if engine.embedder.is_available:
        yield GOOD, f"Embedding model: {engine.embedder.name}"
    else:
        yield (
            NOTE,
            f"{engine.embedder.name} is not downloaded yet. Run: octitui onboard",
        )
    if engine.knowledge.path.exists():
        try:
            library = await engine.knowledge.open()
            yield (
                NOTE if await library.vectors.waiting() else GOOD,
                f"Knowledge: {await library.state()}",
            )
        except OctituiError as error:
            yield FAULT, str(error)
