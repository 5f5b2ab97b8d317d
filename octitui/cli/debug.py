"""Resuming, replaying, stopping and carrying sessions."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from octitui.cli.common import has_terminal, model_option, say, with_engine, yes_option
from octitui.display import count, one_line
from octitui.errors import OctituiError, SetupError

if TYPE_CHECKING:
    from octitui.agent.replay_plan import ReplayPlan
    from octitui.agent.session import Session
    from octitui.engine import Engine

session_argument = click.argument("session_id", metavar="[SESSION]", required=False)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print each event as a line of JSON."
)


@click.command()
@session_argument
@model_option
@yes_option
@json_option
def resume(session_id: str | None, model: str | None, yes: bool, as_json: bool) -> None:
    """Finish an interrupted turn or pipeline.

    Finished steps are kept, and a command that had begun is not run again.
    """
    from octitui.cli.follow import follow_turn

    async def work(engine: "Engine") -> None:
        engine.resume(session := await engine.open_session(session_id))
        await follow_turn(engine, session, as_json)

    with_engine(work, model=model, yes=yes, attended=has_terminal())


@click.command()
@click.argument("source", metavar="[SESSION]", required=False)
@click.option("--agent", metavar="ID", help="Redo this agent's branch. `trace` shows the ids.")
@click.option("--task", metavar="TEXT", default="", help="Give that agent this task instead.")
@click.option("--use-model", metavar="NAME", default="", help="Give that agent this model instead.")
@click.option("--turn", metavar="ID", default="", help="Replay the turn that has this agent in it.")
@click.option("--check", is_flag=True, help="Allow no live step: exit 1 at the first difference.")
@click.option("--dry-run", is_flag=True, help="Only say what would run live.")
@click.option(
    "--undo", is_flag=True, help="Put the files back as they were before SESSION, a redo."
)
@model_option
@yes_option
@json_option
def replay(
    source: str | None,
    agent: str | None,
    task: str,
    use_model: str,
    turn: str,
    check: bool,
    dry_run: bool,
    undo: bool,
    model: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Run the last turn again as a new session, from its recording.

    A step whose input is unchanged costs nothing and has no effect. SESSION may be an export.
    """
    from octitui.agent.forks import undo_fork
    from octitui.agent.replay_plan import Redo
    from octitui.cli.follow import follow_turn

    if (task or use_model) and not agent:
        raise SetupError("--task and --use-model need --agent ID. `octitui trace` shows the ids.")
    if agent and check:
        raise SetupError("--check allows no live step, so it cannot redo an agent. Leave one out.")
    file = Path(source) if source and (not source.isalnum() or Path(source).is_file()) else None
    if undo and (file or agent or check or dry_run):
        raise SetupError("--undo takes only a session's id.")
    redo = Redo(agent.lower(), task, use_model) if agent else None

    async def work(engine: "Engine") -> None:
        recorded = file or await engine.open_session(source)
        if undo and not isinstance(recorded, Path):
            original = await undo_fork(engine.gate.snapshots.of(recorded.state), recorded)
            return say(f"The files are back as session {original} left them.")
        if check:
            steps = await engine.check(recorded, turn.lower())
            return click.echo(f"No difference in {count(steps, 'step')}.")
        say(str(plan := await engine.plan_replay(recorded, redo, turn.lower())))
        if dry_run:
            return
        session = engine.start_replay(plan)
        try:
            await follow_turn(engine, session, as_json)
        finally:
            _compare(plan, session)
            if any(each.versions for each in session.state.restorations):
                say(f"\nTo get the earlier files back: octitui replay --undo {session.id}")
        redone = session.state.agents.get(redo.agent) if redo else None
        if redone and redone.status != "ok":
            raise OctituiError(f"{redone.name} ended {redone.status}. {redone.error}")

    with_engine(work, model=model, yes=yes, attended=has_terminal())


def _compare(plan: "ReplayPlan", session: "Session") -> None:
    from octitui.journal.comparison import differing, facts

    after = session.state.agents.get(plan.turn.id)
    for pair in differing(plan.turn, after) if after else ():
        known = next(filter(None, pair))
        say(f"\n{known.name}")
        for name, node in zip(("before", "after "), pair, strict=True):
            told = f"{facts(node)}\n          {one_line(node.output)}" if node else "did not run"
            say(f"  {name}  {told}")
        if pair[1] and pair[1].status == "stale" and not known.start.stage:
            say(f"  Run it again: octitui replay {session.id} --agent {known.id}", "yellow")


@click.command()
@session_argument
@click.option("--agent", metavar="ID", help="Stop only this agent and those below it.")
def stop(session_id: str | None, agent: str | None) -> None:
    """Stop a turn that is running in another process."""

    async def work(engine: "Engine") -> None:
        session = await engine.open_session(session_id)
        if not session.is_elsewhere:
            raise OctituiError(f"Session {session.id} is not running.")
        if agent and agent not in session.state.agents:
            raise SetupError(f'There is no agent "{agent}". `octitui trace` shows the ids.')
        session.stop(agent)
        say(f"Asked session {session.id} to stop{f' {agent}' if agent else ''}.")

    with_engine(work)


@click.command()
@session_argument
@click.option(
    "-o", "--output", metavar="FILE", default="", help="A name ending in .md gives Markdown."
)
def export(session_id: str | None, output: str) -> None:
    """Write a session to one file, with secrets masked.

    `import` opens it on another machine, and `replay --check` uses it as a regression test.
    """
    from octitui.commands import COMMANDS

    async def work(engine: "Engine") -> None:
        session = await engine.open_session(session_id)
        say(await COMMANDS["export"].run(engine, session, output or f"octitui-{session.id}.json"))

    with_engine(work)


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path))
def import_session(file: Path) -> None:
    """Add an exported session to this folder's, and print its id. Nothing in it is run."""
    session = with_engine(lambda engine: engine.import_session(file))
    click.echo(session.id)
    say(f"Open it with: octitui --session {session.id}")


@click.command()
def demo() -> None:
    """Take a two-minute tour. It needs no key and no download."""
    from octitui.cli.run import open_demo

    open_demo()
