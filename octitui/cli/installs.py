"""Adding, removing and syncing skills and their ratings."""

from typing import TYPE_CHECKING, Any

import click

from octitui.cli.common import has_terminal, say, with_engine
from octitui.cli.skill_setup import show_progress
from octitui.display import columns, count, one_line, printable
from octitui.errors import OctituiError, SetupError, suggest

if TYPE_CHECKING:
    from octitui.engine import Engine
    from octitui.skills.syncing import Sync

yes_option = click.option("-y", "--yes", is_flag=True, help="Ask nothing.")


@click.command()
@click.argument("source")
@click.option("--version", default="", help="A version on ClawHub, or a git branch or tag.")
@click.option("--skill", "only", multiple=True, metavar="NAME", help="Of several, only this one.")
@click.option("--force", is_flag=True, help="Replace an installed skill of that name.")
@yes_option
def add(source: str, version: str, only: tuple[str, ...], force: bool, yes: bool) -> None:
    """Install a skill from ClawHub, a git URL, a folder or a ZIP.

    It first shows what the skill needs, and which scripts it has.
    """
    with_engine(lambda engine: _add(engine, source, version, only, force, yes))


async def _add(
    engine: "Engine", source: str, version: str, only: tuple[str, ...], force: bool, yes: bool
) -> None:
    from octitui.cli.terminal import confirm
    from octitui.skills.installing import describe, install, target_of
    from octitui.skills.staging import staging
    from octitui.skills.syncing import find_candidates

    skills = engine.skills
    with staging(engine.config.paths) as scratch:
        show_progress(f"Fetching {source}")
        try:
            found = await find_candidates(skills, source, scratch, version)
        finally:
            show_progress("")
        names = [each.skill.folder.name for each in found]
        if unknown := next((name for name in only if name not in names), None):
            raise SetupError(f'It has no skill "{unknown}". {suggest(unknown, names)}')
        found = [each for each in found if not only or each.skill.folder.name in only]
        for each in found:
            target_of(skills, each.skill.folder.name, force)
        say("\n\n".join(describe(skills, each) for each in found))
        is_suspicious = any(each.is_suspicious for each in found)
        if has_terminal() and not yes:
            if not await confirm(f"\nInstall {count(len(found), 'skill')}?"):
                raise click.exceptions.Exit(1)
        elif is_suspicious and not yes:
            raise OctituiError("Nothing was installed. To install it all the same, add --yes.")
        for each in found:
            click.echo(printable(f"Installed {each.skill.name} in {install(skills, each, force)}"))


@click.command()
@click.argument("name")
def remove(name: str) -> None:
    """Delete an installed skill."""
    from octitui.skills import installing

    async def work(engine: "Engine") -> None:
        backup = installing.remove(engine.skills, (await engine.skills.library.shelf()).entry(name))
        say(f"Removed {name}. Its last copy is in {backup}.")

    with_engine(work)


@click.command(short_help="Update skills, and share ratings between devices.")
@click.option("--check", is_flag=True, help="List the skills that have a newer version.")
@click.option("--category", metavar="NAME", help="Install all of ClawHub's skills on one topic.")
@click.option("--cloud-url", metavar="URL", help="Take skills from another octitui's gateway.")
@click.option("--force", is_flag=True, help="Replace skills, even those that you have edited.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@click.option("--ratings", is_flag=True, help="Sync ratings through a secret Gist.")
@click.option("--pull", is_flag=True, help="Only fetch other devices' ratings.")
@click.option("--push", is_flag=True, help="Only send this device's ratings.")
@yes_option
def sync(**given: Any) -> None:
    """Update skills from ClawHub or another instance, and share ratings between devices."""
    from octitui.skills.syncing import Sync

    ratings = given["ratings"] or given["pull"] or given["push"]
    skills = given["check"] or given["category"] or given["cloud_url"] or not ratings
    is_bare, dry_run = (
        has_terminal() and not any(given.values()),
        given["dry_run"] or given["check"],
    )
    if is_bare:
        choices = click.Choice(["skills", "ratings", "both"], case_sensitive=False)
        chosen = click.prompt("Sync", "skills", type=choices, err=True)
        skills, ratings = chosen != "ratings", chosen != "skills"

    async def work(engine: "Engine") -> bool:
        job, has_failed = Sync(engine.skills, given["force"], dry_run, show_progress), False
        if skills:
            if given["cloud_url"]:
                await job.from_cloud(given["cloud_url"])
            elif given["category"]:
                await _add_category(job, given["category"], given["yes"])
            else:
                await job.update()
            _report(job)
        if skills and is_bare:
            await _browse(engine)
        if ratings:
            pull, push = given["pull"] or not given["push"], given["push"] or not given["pull"]
            has_failed = await _sync_ratings(engine, pull, push, dry_run)
        return has_failed or bool(job.report.errors)

    if with_engine(work):
        raise click.exceptions.Exit(1)


async def _add_category(job: "Sync", topic: str, yes: bool) -> None:
    from octitui.cli.terminal import confirm
    from octitui.skills.hub import Hub

    show_progress("Reading ClawHub's list")
    offers = [each async for each in Hub(job.skills).everything()]
    found = [each for each in offers if topic.lower() in map(str.lower, each.topics or ())]
    show_progress("")
    if not found:
        topics = sorted({name for each in offers for name in each.topics or ()})
        hint = suggest(topic, topics)[:500] if topics else ""
        raise SetupError(f'No skill on ClawHub has the topic "{topic}". {hint}')
    question = f'Install {count(len(found), "skill")} on "{topic}"?'
    if not (yes or job.dry_run or (has_terminal() and await confirm(question))):
        raise OctituiError(f"{count(len(found), 'skill')} not installed. To agree, add --yes.")
    await job.add(each.reference for each in found)


def _report(job: "Sync") -> None:
    report, would = job.report, "would be " * job.dry_run
    show_progress("")
    rows = [[name, f"{would}added", report.notes[name]] for name in report.added]
    rows += [[name, f"{would}updated", report.notes[name]] for name in sorted(report.updated)]
    rows += [[name, "skipped", note] for name in report.skipped if (note := report.notes[name])]
    if rows:
        click.echo(printable(columns(rows)))
    for error in report.errors:
        say(error, "red")
    counts = f"{len(report.added)} {would}added, {len(report.updated)} {would}updated"
    say(f"{counts}, {len(report.skipped)} left as they are.")


async def _browse(engine: "Engine") -> None:
    from octitui.cli.terminal import choose, read_line
    from octitui.skills.hub import Hub

    question = "\nSearch ClawHub (* for the most used, Enter to go on)"
    while text := await read_line(question):
        try:
            offers = await Hub(engine.skills).search(text.strip("*"), 15)
            rows = [
                [f"{n:2}", o.reference, one_line(o.summary or "", 70)]
                for n, o in enumerate(offers, 1)
            ]
            say(columns(rows) or "Nothing was found.")
            numbered = {str(number): each.reference for number, each in enumerate(offers, 1)}
            if offers and (key := await choose("Install which?", [*numbered, "n"], "n")) != "n":
                await _add(engine, numbered[key], "", (), False, False)
        except OctituiError as error:
            say(str(error), "red")
        except click.exceptions.Exit:
            continue


async def _sync_ratings(engine: "Engine", pull: bool, push: bool, dry_run: bool) -> bool:
    """Whether anything failed."""
    from octitui.skills.gist import RatingGist

    gist, problems = RatingGist(engine.skills), list[str]()
    if pull:
        devices, problems = await gist.pull(dry_run)
        others = count(devices, "other device")
        say(f"{'Would pull' if dry_run else 'Pulled'} the ratings of {others}.")
    for problem in problems:
        say(problem, "red")
    if push:
        skills = count(await gist.push(dry_run), "skill")
        say(f"{'Would push' if dry_run else 'Pushed'} this device's ratings of {skills}.")
    return bool(problems)
