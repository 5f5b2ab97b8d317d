"""The Skills pane, and the workbench behind it. With no name, each acts on the chosen skill."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING

from octitui.commands import COMMANDS
from octitui.commands.table import first_word
from octitui.errors import OctituiError, SetupError
from octitui.tui.actions.table import action, show_result

if TYPE_CHECKING:
    from octitui.skills.library import Entry
    from octitui.tui.app import OctituiApp
    from octitui.tui.skills.pane import SkillsPane


async def _pane(app: "OctituiApp", select: Path | None = None) -> "SkillsPane":
    from octitui.tui.skills.pane import SkillsPane

    pane = await app.desk.open(
        SkillsPane, focus=app.desk.shown.tab != "skills" or app.desk.prompt.has_focus
    )
    await pane.browser.reload(select)
    return pane


async def _named(app: "OctituiApp", name: str) -> tuple["SkillsPane", "Entry"]:
    entry = (await app.engine.skills.library.shelf()).entry(name) if name else None
    pane = await _pane(app, entry.skill.folder if entry else None)
    if not (entry := entry or pane.view.entry):
        raise SetupError("No skill is chosen. Name one, or choose it in the list.")
    return pane, entry


async def _edit_folder(app: "OctituiApp", folder: Path) -> None:
    app.engine.skills.library.expire()
    pane = await _pane(app, folder)
    if pane.browser.entry:
        await pane.edit(pane.browser.entry)


@action("skills", "f4,alt+3", "[skill]")
async def skills(app: "OctituiApp", argument: str) -> None:
    """Open the Skills pane."""
    if argument:
        (await _named(app, argument))[0].show_list()
    else:
        await _pane(app)


@action("skill-new", usage="[name]")
async def new(app: "OctituiApp", argument: str) -> None:
    """Start a skill from a template, from pasted Markdown or from this chat."""
    from octitui.tui.skills.flows import create

    if folder := await create(app, argument):
        await _edit_folder(app, folder)


@action("skill-edit", usage="[skill]")
async def edit(app: "OctituiApp", argument: str) -> None:
    """Edit a skill, and see how requests route as you type."""
    from octitui.skills.authoring import copy_to_home
    from octitui.tui.skills.flows import choose

    pane, entry = await _named(app, argument)
    choice: str | None = "open"
    if not (entry.root.is_writable or entry.bar):
        options = {"open": "Just read it", "copy": "Edit a copy of my own, which takes its place"}
        choice = await choose(app, f"{entry.skill.name} is read-only", options)
    if choice == "copy":
        await _edit_folder(
            app, await asyncio.to_thread(copy_to_home, app.engine.config.paths, entry.skill)
        )
    elif choice:
        await pane.edit(entry)


@action("skill-file", usage="[path]")
async def file(app: "OctituiApp", argument: str) -> None:
    """Edit another of the skill's files, or a new one."""
    from octitui.skills.contents import visible_files
    from octitui.tui.dialogs.picker import Option, Picker, among

    pane, entry = await _named(app, "")
    names = await asyncio.to_thread(visible_files, entry.skill)

    async def search(text: str) -> list[Option[str]]:
        is_new = "." in text and text.strip() not in names
        found = await among([Option(name, name) for name in names])(text)
        return [*found, *[Option(text.strip(), text.strip(), "a new file")] * is_new]

    if name := argument or await Picker("Files", search, "Search, or type a new path").ask(app):
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise SetupError("Give a path inside the skill, such as scripts/run.py.")
        await pane.edit(entry, entry.skill.folder / name)


@action("should", usage="<request>")
async def should(app: "OctituiApp", argument: str) -> None:
    """List a request that should reach the skill in the editor."""
    await _list_request(app, argument, True)


@action("should-not", usage="<request>")
async def should_not(app: "OctituiApp", argument: str) -> None:
    """List a request that should not reach it."""
    await _list_request(app, argument, False)


async def _list_request(app: "OctituiApp", request: str, is_wanted: bool) -> None:
    if not request:
        raise SetupError("Add the request, in the words that a user would type.")
    await (await _pane(app)).workbench.list_request(request, is_wanted)


@action("skill-switch", usage="[skill]")
async def switch(app: "OctituiApp", argument: str) -> None:
    """Switch a skill off, or on again."""
    pane, entry = await _named(app, argument)
    if entry.bar == "shadowed":  # its name would switch the one that takes its place
        raise SetupError(entry.reason)
    app.flash(await app.engine.skills.switch(entry.skill.name, on=entry.bar == "off"))
    await pane.browser.reload()


@action("assign")
async def assign(app: "OctituiApp", argument: str) -> None:
    from octitui.tui.dialogs.picker import Option, Picker, among

    name, role = first_word(argument)
    if name and not role:
        assigned = app.engine.skills.offers.assigned
        options = [
            Option(each, each, "has it" * (name in assigned(each)))
            for each in app.engine.casting.roles.items
        ]
        if not (
            role := await Picker(f"Give {name} to a role, or take it away", among(options)).ask(app)
            or ""
        ):
            return
    await show_result(app, "assign", f"{name} {role}")


@action("skill-hub", usage="[search]")
async def hub(app: "OctituiApp", argument: str) -> None:
    """Browse ClawHub, and install a skill."""
    from octitui.tui.skills.flows import browse_hub

    if reference := await browse_hub(app, argument):
        await app.action_do("skill-add", reference)


@action("skill-add", usage="<name, git URL or path>")
async def add(app: "OctituiApp", argument: str) -> None:
    """Install a skill, after a look at what it needs."""
    from octitui.tui.skills.flows import install

    if not argument:
        raise SetupError("Give a name on ClawHub, a git URL or a path. /skill-hub browses.")
    if folder := await install(app, argument):
        (await _pane(app, folder)).show_list()


@action("skill-remove", usage="[skill]")
async def remove(app: "OctituiApp", argument: str) -> None:
    """Delete an installed skill."""
    from octitui.skills import installing
    from octitui.tui.skills.flows import choose

    pane, entry = await _named(app, argument)
    installing.check_removable(entry)
    options = {"keep": "Keep it", "remove": "Remove it"}
    if (
        await choose(app, f"Remove {entry.skill.name}?", options, str(entry.skill.folder))
        == "remove"
    ):
        backup = await asyncio.to_thread(installing.remove, app.engine.skills, entry)
        app.tell(f"Removed {entry.skill.name}. Its last copy is in {backup}.")
        pane.show_list()
        await pane.browser.reload()


@action("skill-index")
async def index(app: "OctituiApp", argument: str) -> None:
    """Fetch the embedding model (23 MB), so that skills are found by meaning."""
    try:
        await app.engine.embedder.fetch(app.session.show_progress)
        built = await (await app.engine.skills.router()).index(app.session.show_progress)
    finally:
        app.session.show_progress("")
    app.tell(built.problem or "Skills are now found by meaning.")


@action("why")
async def why(app: "OctituiApp", argument: str) -> None:
    from octitui.tui.dialogs.reader import Reader
    from octitui.tui.text.blocks import GAP, text_blocks

    if app.desk.shown.tab != "skills":
        return await show_result(app, "why", argument)
    verdict, _, details = (await COMMANDS["why"].run(app.engine, app.session, argument)).partition(
        "\n"
    )
    await _pane(app)
    await Reader(
        f"Why: {argument}", [*text_blocks(verdict, "heading"), GAP, *text_blocks(details)]
    ).ask(app)
    return None


@action("try")
async def try_it(app: "OctituiApp", argument: str) -> None:
    from octitui.swarm.skill_trials import draft_of
    from octitui.swarm.skill_trying import start_trying

    name, typed = first_word(argument)
    if app.desk.shown.tab != "skills" or not typed:
        return await show_result(app, "try", argument)
    pane, entry = await _to_bench(app, name, "try")
    draft, _ = await asyncio.to_thread(
        draft_of, app.engine, entry.skill.folder, pane.workbench.drafts
    )
    pane.workbench.bench.say("try", [])
    await asyncio.wait(
        [start_trying(app.engine, app.session, draft, typed, pane.workbench.bench.show_turn)]
    )
    if pane.workbench.bench.tried:
        await pane.workbench.bench.show_files(pane.workbench.bench.tried)
    return None


async def _to_bench(app: "OctituiApp", name: str, view: str) -> tuple["SkillsPane", "Entry"]:
    pane, entry = await _named(app, "")
    if name and name != entry.skill.name:
        pane, entry = await _named(app, name)
    if entry.bar == "untrusted":
        raise SetupError(entry.reason)
    if pane.view is pane.browser or pane.view.entry is not entry:
        await pane.edit(entry)
    pane.workbench.bench.switch(view)
    app.screen.set_focus(pane.workbench.bench.rows)
    return pane, entry


@action("skill-test", usage="[skill]")
async def test(app: "OctituiApp", argument: str) -> None:
    """Run a skill's tests, with and without it."""
    from octitui.swarm.skill_trials import Trials, draft_of
    from octitui.tui.skills.flows import plan_tests

    pane, entry = await _to_bench(app, argument, "tests")
    if pane.workbench.testing:
        raise OctituiError("Tests are running already. In the Tests view, x stops them.")
    if plan := await plan_tests(app, entry.skill):
        draft, scratch = await asyncio.to_thread(
            draft_of, app.engine, entry.skill.folder, pane.workbench.drafts
        )
        pane.workbench.testing = asyncio.current_task()
        try:
            await Trials(app.engine, draft, scratch, plan).run(pane.workbench.bench.show_results)
        finally:
            pane.workbench.testing = None


@action("evolve", usage="[skill]")
async def evolve(app: "OctituiApp", argument: str) -> None:
    """Review proposed changes to skills, or see one's history and roll it back."""
    from octitui.tui.skills import flows

    await flows.evolve(app, argument)


@action("good", "ctrl+up")
async def good(app: "OctituiApp", argument: str) -> None:
    await show_result(app, "good", argument)


@action("bad", "ctrl+down")
async def bad(app: "OctituiApp", argument: str) -> None:
    await show_result(app, "bad", argument)
