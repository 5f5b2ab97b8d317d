"""Writing, testing and debugging a skill."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from octitui.cli.common import model_option, open_config, print_json, say, with_engine
from octitui.cli.skill_setup import fetch_embedder, show_progress
from octitui.display import printable

if TYPE_CHECKING:
    from octitui.engine import Engine
    from octitui.skills.results import Results


@click.group()
def skill() -> None:
    """Write, test and debug a skill."""


@skill.command()
@click.argument("name")
@click.option("-d", "--description", default="", help="What it does, and when to use it.")
@click.option(
    "-t", "--template", default="instructions", help="instructions, script, program or http."
)
@click.option("--from", "source", type=click.File(encoding="utf-8-sig"), help="Markdown, or -.")
def new(name: str, description: str, template: str, source: Any) -> None:
    """Start a skill in home's skills folder, and print its path."""
    from octitui.errors import SetupError
    from octitui.skills.authoring import from_template, from_text

    paths = open_config().paths
    try:
        text = source and source.read()
    except UnicodeDecodeError as error:
        raise SetupError(f"{source.name} is not UTF-8. Save it as UTF-8.") from error
    folder = (
        from_text(paths, text, name, description)
        if source
        else from_template(paths, name, description, template)
    )
    click.echo(printable(str(folder)))
    say(f"Edit its SKILL.md, or open it in the app with /skills {folder.name}")


async def _folder(engine: "Engine", name: str) -> Path:
    """A path is taken as it is, even if a skill of its name is installed."""
    from octitui.errors import SetupError
    from octitui.skills.reader import skill_file

    path = engine.config.paths.workspace / Path(name).expanduser()  # noqa: ASYNC240
    path, shelf = (
        path.parent if path.name.lower() == "skill.md" else path,
        await engine.skills.library.shelf(),
    )
    if "/" in name or name in (".", "..") or (skill_file(path).exists() and not shelf.get(name)):
        return path.resolve()
    if (entry := shelf.entry(name)).bar in ("broken", "untrusted", "system"):
        raise SetupError(f"{entry.skill.name} cannot be used. {entry.reason}")
    return entry.skill.folder


@skill.command()
@click.argument("name")
@click.option(
    "-n",
    "--repeat",
    "repeats",
    default=3,
    type=click.IntRange(1, 100),
    show_default=True,
    help="Runs of each test.",
)
@click.option(
    "-j",
    "--parallel",
    "at_once",
    default=4,
    type=click.IntRange(1, 16),
    show_default=True,
    help="Runs at a time.",
)
@click.option(
    "--timeout",
    "seconds",
    default=300.0,
    type=click.FloatRange(0.01),
    show_default=True,
    help="Seconds for one run.",
)
@click.option(
    "--baseline/--no-baseline", default=True, help="Also run the cases without the skill."
)
@click.option("--min-pass-rate", default=1.0, type=click.FloatRange(0, 1), help="Below it, exit 1.")
@click.option("-y", "--yes", "may_run", is_flag=True, help="Allow the skill's code, and commands.")
@click.option("--json", "as_json", is_flag=True, help="Print every run as JSON.")
@model_option
def test(name: str, min_pass_rate: float, as_json: bool, model: str | None, **plan: Any) -> None:
    """Test a skill. It runs the cases in evals/evals.json and the requests in evals/triggers.json.

    NAME is an installed skill, or a path. It exits 1 on a miss or an error.
    """
    from octitui.swarm.skill_trials import Plan, Trials, draft_of

    def progress(results: "Results") -> None:
        done = sum(trial.is_done for trial in results.trials)
        show_progress(f"Testing {results.skill}: {done} of {len(results.trials)} runs")

    async def work(engine: "Engine") -> "Results":
        draft, scratch = draft_of(engine, await _folder(engine, name), {})
        try:
            return await Trials(engine, draft, scratch, Plan(**plan)).run(progress)
        finally:
            show_progress("")

    results = with_engine(work, model=model)
    if as_json:
        print_json(results.as_data() | {"passed": results.passes(min_pass_rate)})
    else:
        for trial in results.notable:
            lines = [f"{trial.outcome}: {trial.label}", *trial.faults]
            lines += [f"See: octitui --session {trial.session.id}"] if trial.session else []
            click.echo(printable("\n  ".join(lines)) + "\n")
        click.echo(results.table())
    if not results.passes(min_pass_rate):
        raise click.exceptions.Exit(1)


@skill.command()
@click.argument("name")
@click.argument("query", nargs=-1)
@click.option("--session", metavar="ID", help="Look for the message in this session.")
def why(name: str, query: tuple[str, ...], session: str | None) -> None:
    """Explain why a skill does or does not get a request.

    With no QUERY, it takes the last message of the newest session.
    """

    async def work(engine: "Engine") -> None:
        await fetch_embedder(engine)
        opened = await engine.open_session(session) if session or not query else None
        click.echo(printable(str(await engine.skill_work.why(name, " ".join(query), opened))))

    with_engine(work)


@skill.command()
@click.argument("name")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="By default NAME.skill."
)
def pack(name: str, output: Path | None) -> None:
    """Write a skill as a ZIP that other tools accept. Its keys, history and tests stay out."""
    from octitui.errors import OctituiError
    from octitui.skills import authoring
    from octitui.skills.reader import read_skill

    async def work(engine: "Engine") -> None:
        issues = engine.skills.check(folder := await _folder(engine, name))
        for issue in issues:
            say(str(issue), "red" if issue.severity == "error" else "yellow")
        if any(issue.severity == "error" for issue in issues):
            raise OctituiError("Nothing was packed. Mend the errors first.")
        target = output or Path(f"{read_skill(folder).name}.skill")
        if moved := authoring.pack(folder, target):
            say(f"To meet the standard, these went under metadata: {', '.join(moved)}")
        click.echo(printable(str(target)))

    with_engine(work)


@skill.command()
@click.argument("name")
def copy(name: str) -> None:
    """Copy a read-only skill to home, where you can edit it."""
    from octitui.skills.authoring import copy_to_home

    async def work(engine: "Engine") -> None:
        found = (await engine.skills.library.shelf()).skill(name)
        click.echo(printable(str(copy_to_home(engine.config.paths, found))))

    with_engine(work)


@skill.command()
@click.argument("name")
def on(name: str) -> None:
    """Switch a skill back on."""
    say(with_engine(lambda engine: engine.skills.switch(name, on=True)))


@skill.command()
@click.argument("name")
def off(name: str) -> None:
    """Switch a skill off, without touching its files."""
    say(with_engine(lambda engine: engine.skills.switch(name, on=False)))
