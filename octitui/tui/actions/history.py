"""Running a turn again, and going back to an earlier one."""

import asyncio
from typing import TYPE_CHECKING

from octitui.agent.forks import Rewind, undo_fork
from octitui.agent.replay_plan import Redo
from octitui.commands.chat import typed_path
from octitui.commands.table import first_word
from octitui.display import count, one_line
from octitui.errors import OctituiError
from octitui.journal.nodes import AgentNode
from octitui.tui.actions.debugger import named
from octitui.tui.actions.settings import pick_model
from octitui.tui.actions.table import action

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp


async def _choose(app: "OctituiApp", title: str, intro: str, *labels: str) -> str | None:
    from octitui.tui.dialogs.picker import Option, Picker, among

    return await Picker(title, among([Option(label, label) for label in labels]), "", intro).ask(
        app
    )


async def _pick_agent(app: "OctituiApp", title: str, nodes: list[AgentNode]) -> str | None:
    from octitui.tui.dialogs.picker import Option, Picker, among

    if not nodes:
        raise OctituiError("This chat has no turns yet.")
    options = [Option(n.id, "· " * n.depth + n.start.task[:200], n.name) for n in nodes]
    return await Picker(title, among(options)).ask(app)


async def _ask_what_changes(app: "OctituiApp", node: AgentNode) -> Redo | None:
    from octitui.tui.dialogs.editor import Editor

    step = pane.step if (pane := app.desk.shown_swarm) and pane.node is node else None
    ways = ["With another task", "With another model", "Unchanged"]
    if step:
        ways.insert(0, f"From step {step.number + 1}, paused there so that you can edit it")
    way = await _choose(app, f"Redo {node.name}", one_line(node.start.task), *ways)
    if way == "With another task":
        task = await Editor("The new task", node.start.task).ask(app)
        return Redo(node.id, task=task.strip()) if task else None
    if way == "With another model":
        model = await pick_model(app, "The new model")
        return Redo(node.id, model=model) if model else None
    return Redo(node.id, step=step.number if step and way != "Unchanged" else None) if way else None


@action("redo", usage="[agent] [task]")
async def redo(app: "OctituiApp", argument: str) -> None:
    """Run one agent again with a change. The others replay at no cost."""
    state, (word, task) = app.session.state, first_word(argument)
    last = [node for turn in state.turns[-1:] for node in turn.subtree()]
    if word:
        name: str | None = word if word in state.agents else named(word, last, "recorded")
    else:
        name = await _pick_agent(app, "Redo which agent?", last)
    if name and (
        change := Redo(name, task.strip())
        if task.strip()
        else await _ask_what_changes(app, state.agents[name])
    ):
        await _run_again(app, change)


@action("replay")
async def replay(app: "OctituiApp", argument: str) -> None:
    """Run the last turn again from its recording, as a new chat."""
    pane = app.desk.shown_swarm
    await _run_again(app, None, pane.node.id if pane and pane.node else "")


async def _run_again(app: "OctituiApp", change: Redo | None, turn: str = "") -> None:
    plan = await app.engine.plan_replay(app.session, change, turn)
    if plan.undoing.conflicts:
        raise OctituiError(f"Nothing was redone, so that no work is lost.\n{plan.undoing}")
    if change and await _choose(app, "Redo", str(plan), "Redo it, as a new chat", "Cancel") in (
        None,
        "Cancel",
    ):
        return
    session = app.engine.new_session()
    app.switch_to(session)
    app.engine.start_replay(plan, session)
    app.notice_new_turn()
    await asyncio.wait(filter(None, [session.turn]))
    if change and app.session is session and plan.turn.id in session.state.agents:
        if app.desk.prompt.text or len(app.screen_stack) > 1:
            app.tell("/compare shows both runs side by side.")
        else:
            await app.action_do("compare")


@action("compare")
async def compare(app: "OctituiApp", argument: str) -> None:
    """Show a redone turn beside the original."""
    from octitui.tui.dialogs.reader import Reader
    from octitui.tui.swarm.comparison import comparison_blocks

    state = app.session.state
    if not (fork := state.origin) or fork.kind != "replay" or fork.turn not in state.agents:
        raise OctituiError("This chat is not a redo or a replay, so there is nothing to compare.")
    before = (await app.engine.open_session(fork.source)).state.agents[fork.turn]
    await Reader("Both runs", comparison_blocks(before, state.agents[fork.turn]), wide=True).ask(
        app
    )


@action("resume")
def resume(app: "OctituiApp", argument: str) -> None:
    """Finish a turn that was cut off."""
    if app.session.busy:
        raise OctituiError("A turn is running. To go on after a pause, use /continue.")
    app.engine.resume(app.session)


@action("rewind", usage="[undo]")
async def rewind(app: "OctituiApp", argument: str) -> None:
    """Go back to before a turn, files included. "undo" reverses a rewind or a redo."""
    engine, state = app.engine, app.session.state
    snapshots = engine.gate.snapshots.of(state)
    recording = await engine.recording(app.session)
    if argument.lower() == "undo":
        app.switch_to(await engine.open_session(await undo_fork(snapshots, app.session)))
        return app.tell("Undone. The files and the chat are as they were.")
    if argument:
        name: str | None = named(argument, state.agents.values(), "recorded")
    else:
        name = await _pick_agent(app, "Go back to before which message?", state.turns[::-1])
    if not name:
        return
    plan = await Rewind.plan(snapshots, recording, name)
    ways = ["Rewind"]
    if plan.undoing.conflicts:
        ways = ["Rewind, but leave the changed files alone", "Rewind, and overwrite them"]
    intro = f"Back to before: {one_line(plan.turn.start.task)}\n{plan.undoing}"
    if (way := await _choose(app, "Rewind", intro, *ways, "Cancel")) in ways:
        app.switch_to(session := engine.new_session())
        await plan.apply(snapshots, session, overwrite=way == ways[-1])
        restored = count(len(session.state.restorations[-1].versions), "file")
        app.tell(f"Rewound, with {restored} put back. /rewind undo reverses this.")
        app.desk.prompt.hand_back([plan.turn.start.task])


@action("import", usage="<path>")
async def import_session(app: "OctituiApp", argument: str) -> None:
    """Open a session that was exported as .json. Nothing in it is run."""
    path = typed_path(app.engine, argument)
    app.switch_to(await app.engine.import_session(path))
