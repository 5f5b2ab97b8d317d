"""Skills that improve with use."""

import time
from typing import TYPE_CHECKING

import click

from octitui.cli.common import has_terminal, model_option, say, with_engine
from octitui.display import columns, one_line, printable
from octitui.errors import OctituiError, SetupError

if TYPE_CHECKING:
    from octitui.engine import Engine
    from octitui.skills.evolution import Evolution
    from octitui.skills.skill import Skill


@click.command()
@click.option("--check", is_flag=True, help="Show how each skill stands. This is the default.")
@click.option("--propose", metavar="SKILL", help="Have the model analyse a skill now.")
@click.option("--review", is_flag=True, help="Approve or reject the changes that wait.")
@click.option("--log", metavar="SKILL", help="List a skill's snapshots.")
@click.option("--rollback", metavar="SKILL", help="Go back to a snapshot, by default the newest.")
@click.option("--to", type=int, metavar="N", help="The snapshot, counted from 0, the oldest.")
@click.option("-y", "--yes", is_flag=True, help="With --review, approve every change.")
@model_option
def evolve(
    check: bool,
    propose: str,
    review: bool,
    log: str,
    rollback: str,
    to: int | None,
    yes: bool,
    model: str | None,
) -> None:
    """Let a model improve skills from their runs and your thumbs."""
    from octitui.skills.evolution import OFF

    chosen = sum(map(bool, (propose, review, log, rollback)))
    if chosen + check > 1 or (to is not None and not rollback):
        raise SetupError("Give one of --check, --propose, --review, --log and --rollback [--to].")

    async def work(engine: "Engine") -> None:
        evolution = engine.skill_work.evolution
        if propose:
            said = await evolution.analyse(await evolution.skill(propose))
            click.echo(printable("\n".join(said)) or "The model found nothing to change.")
        elif review:
            await _review(evolution, yes)
        elif log:
            _log(await evolution.skill(log))
        elif rollback:
            snapshot = await evolution.roll_back(await evolution.skill(rollback), to)
            say(f"{rollback} is back at {snapshot.name}. What it replaced is the newest snapshot.")
        elif engine.config.settings.evolution.enabled:
            await _check(evolution)
        else:
            say(OFF)

    with_engine(work, model=model)


async def _check(evolution: "Evolution") -> None:
    rows = [["Skill", "Signals", "Thumbs down", "Snapshots", "State"]]
    for each in map(evolution.status, await evolution.evolving()):
        state = "waits for review" if each.has_proposal else each.due and f"due: {each.due}"
        counts = each.signals, each.thumbs_down, each.snapshots
        rows.append([each.skill.name, *map(str, counts), state or "fine"])
    click.echo(columns(rows) if rows[1:] else "You have no skills of your own to evolve.")


def _log(skill: "Skill") -> None:
    from octitui.skills.history import described

    rows = [
        [
            str(n),
            path.name,
            time.strftime("%Y-%m-%d %H:%M", time.localtime(at)),
            one_line(about, 70),
        ]
        for n, (path, at, about) in enumerate(described(skill))
    ]
    click.echo(columns(rows) or f"{skill.name} has no snapshots.")


async def _review(evolution: "Evolution", yes: bool) -> None:
    waiting, failures = await evolution.waiting(), 0
    if not waiting:
        say("No change waits for review.")
    for skill in waiting:
        try:
            review = evolution.review(skill)
            click.echo(printable(f"\n{skill.name}\n{review.proposal.reasons}\n"))
            for line in printable(review.diff).split("\n"):
                click.secho(line, fg={"+": "green", "-": "red"}.get(line[:1]))
            choice = "approve" if yes else await _decide(may_approve=True)
            if choice == "approve":
                await evolution.approve(review)
                say(f"Applied. To undo it, run: octitui evolve --rollback {skill.name}", "green")
        except OctituiError as error:
            say(str(error), "red")
            failures, choice = failures + 1, "skip" if yes else await _decide(may_approve=False)
        if choice == "reject":
            evolution.reject(skill)
    if waiting and not (yes or has_terminal()):
        say("There is no terminal to ask in, so nothing changed. To approve all, add --yes.")
    if failures:
        raise click.exceptions.Exit(1)


async def _decide(may_approve: bool) -> str:
    from octitui.cli.terminal import choose

    choices = {"y": "approve"} if may_approve else {}
    choices |= {"n": "reject", "s": "skip"}
    question = ", ".join(f"{key} {choice}" for key, choice in choices.items())
    return choices[await choose(question, choices, "s")] if has_terminal() else "skip"
