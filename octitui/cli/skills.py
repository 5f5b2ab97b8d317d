"""Finding skills and running them."""

import sys
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import click

from octitui.cli import evolve, installs, update, workbench
from octitui.cli.common import has_terminal, model_option, print_json, say, with_engine, yes_option
from octitui.cli.setup import ensure_model
from octitui.cli.skill_setup import connect, fetch_embedder, show_progress
from octitui.display import columns, one_line, printable
from octitui.errors import SetupError

if TYPE_CHECKING:
    from octitui.engine import Engine
    from octitui.skills.skill import Match
    from octitui.swarm.asking import Answer

RESULTS, NAME_COLUMN = 10, 28
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command()
@click.argument("query", nargs=-1)
@model_option
@yes_option
@click.option("--debug", is_flag=True, help="Show the embedder, scores, timings and full errors.")
@click.option("--no-prompt", is_flag=True, help="Do not ask for a thumb.")
def ask(query: tuple[str, ...], model: str | None, yes: bool, debug: bool, no_prompt: bool) -> None:
    """Find the skill that fits a request, and run it.

    If none fits, the model answers. A QUERY of - is read from stdin.
    """
    if (text := " ".join(query)) == "-":
        text = sys.stdin.buffer.read().decode("utf-8-sig", "replace").strip()
    if not text.strip():
        raise SetupError('Give a request: octitui ask "how many miles is 10 km?"')

    async def work(engine: "Engine") -> None:
        await _run(engine, text, "", debug, has_terminal() and not no_prompt)

    with_engine(work, model=model, yes=yes, attended=has_terminal())


async def _run(engine: "Engine", query: str, name: str, debug: bool, wants_thumb: bool) -> None:
    from octitui.cli.follow import follow_turn
    from octitui.cli.terminal import choose, read_line

    await ensure_model(engine, session := engine.new_session())
    if not name:
        engine.turns.checked_lane(session)
        await fetch_embedder(engine)
    answer = engine.skill_work.start(session, query, name).answer
    try:
        await follow_turn(engine, session)
    finally:
        if debug:
            _show_workings(engine, answer)
    if answer.skill and wants_thumb:
        question = f"Did {answer.skill} help? y, n, or Enter to skip"
        if (key := await choose(question, ("y", "n", "skip"), "skip")) != "skip":
            comment = await read_line("What was wrong? Enter to skip") if key == "n" else ""
            say("\n".join(await engine.skill_work.rate_turn(session, key == "y", comment)))


def _show_workings(engine: "Engine", answer: "Answer") -> None:
    embedder = engine.embedder
    say(f"Embedder: {embedder.name if embedder.is_available else 'none, so keywords only'}")
    marked = [
        [f"{m.score:.3f}", m.name, "← ran" * (m.name == answer.skill)] for m in answer.candidates
    ]
    say(columns(marked) or "No skill scored enough to be offered.")
    timings = answer.timings | {"whole turn": answer.node.seconds if answer.node else 0}
    say(" · ".join(f"{name} {seconds * 1000:,.0f} ms" for name, seconds in timings.items()))
    for problem in answer.problems:
        say(problem, "yellow")


@click.command("list", short_help="List the skills, and why any cannot run.")
@json_option
def list_skills(as_json: bool) -> None:
    """List the skills, with their stars and runs, and why any cannot run."""

    async def work(engine: "Engine") -> None:
        listing = await engine.skills.listing()
        if as_json:
            return print_json([each.as_data() for each in listing])
        rows = [["Skill", "Stars", "Runs", "From", "About"]]
        for (skill, root, bar, _), tally, brief, reason in listing:
            about = (
                f"✗ {one_line(reason, 500) if bar else brief}"
                if brief
                else one_line(skill.description, 70)
            )
            about = f"! {about}" if skill.faults and not brief else about
            rows.append([skill.name, f"{tally.stars:.1f}", str(tally.runs), root.source, about])
        if faulty := sum(bool(each.entry.skill.faults) for each in listing):
            say(f"Skills with faults: {faulty}. For lines and fixes, run: octitui validate FOLDER")
        width = min(NAME_COLUMN, max(len(row[0]) for row in rows))  # one long name moves one row
        lines = zip(rows, columns([row[1:] for row in rows]).split("\n"), strict=True)
        return click.echo(printable("\n".join(f"{row[0]:{width}}  {rest}" for row, rest in lines)))

    with_engine(work)


@click.command(short_help="Rank the installed skills for a request.")
@click.argument("query", nargs=-1, required=True)
@json_option
@click.option("--run", is_flag=True, help="Pick one of the results, and give it a request.")
@model_option
@yes_option
def search(query: tuple[str, ...], as_json: bool, run: bool, model: str | None, yes: bool) -> None:
    """Rank the installed skills for a request, on this machine and with no chat model.

    A QUERY of - reads one request from each line of stdin.
    """
    import asyncio
    from contextlib import suppress

    from octitui.cli.terminal import choose, read_line
    from octitui.errors import OctituiError

    text = " ".join(query)
    if run and (text == "-" or not has_terminal()):
        raise SetupError('--run needs a terminal. In a script, use: octitui run "/name request"')

    async def load_model(engine: "Engine") -> None:
        with suppress(OctituiError):  # ranking reports it
            await engine.embedder.load()

    async def work(engine: "Engine") -> None:
        await fetch_embedder(engine)
        loading, router = asyncio.create_task(load_model(engine)), await engine.skills.router()
        index, told = await router.index(show_progress), {""}
        await loading
        show_progress("")
        async for line in _lines() if text == "-" else _only(text):
            ranking = await router.rank(line, index)
            if ranking.problem not in told:
                told.add(ranking.problem)
                say(ranking.problem, "yellow")
            _print_matches(matches := ranking.best(RESULTS) if line.strip() else [], as_json)
        if run and matches:
            numbered = {str(number): each.name for number, each in enumerate(matches, 1)}
            name = numbered[await choose("Run which?", numbered, "1")]
            await _run(engine, await read_line(f"Request [{text}]") or text, name, False, True)

    with_engine(work, model=model, yes=yes, attended=has_terminal())


def _print_matches(matches: "list[Match]", as_json: bool) -> None:
    if as_json:
        print_json([{"name": each.name, "score": round(each.score, 4)} for each in matches])
    elif matches:
        rows = [
            [f"{number:2}", f"{score:5.2f}", skill.name, one_line(skill.description, 70)]
            for number, (skill, score) in enumerate(matches, 1)
        ]
        click.echo(columns(rows))
    else:
        say("No skill matches. To look on ClawHub, run: octitui sync")


async def _only(text: str) -> AsyncIterator[str]:
    yield text


async def _lines() -> AsyncIterator[str]:
    """Each as soon as it comes, so that a program can wait for one answer at a time."""
    from octitui.cli.terminal import next_line

    held = b""
    while data := await next_line():
        *lines, held = (held + data).split(b"\n")
        for line in lines:
            yield line.decode("utf-8-sig", "replace").strip()
    if held:
        yield held.decode("utf-8-sig", "replace").strip()


COMMANDS: tuple[click.Command, ...] = (
    *(ask, list_skills, search, installs.add, installs.remove, installs.sync),
    *(workbench.skill, evolve.evolve, update.update, connect),
)
