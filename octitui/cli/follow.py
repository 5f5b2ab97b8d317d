"""Shows a turn on the command line as it runs."""

import asyncio
import sys
from contextlib import aclosing

import click

from octitui.agent.session import Session
from octitui.cli.common import print_json, say
from octitui.cli.protocols import ask_for_result
from octitui.cli.terminal import choose, confirm, show_status, shows_status
from octitui.commands import COMMANDS
from octitui.display import columns, duration, one_line, printable
from octitui.engine import Engine
from octitui.errors import OctituiError, SetupError, suggest
from octitui.journal import events as e
from octitui.journal.files import path_of
from octitui.journal.nodes import AgentNode, ModelStep, ToolStep
from octitui.journal.trace import activity, sign, turn_facts
from octitui.swarm.pipelines.cards import answers, describe

_ANSWERS: dict[str, e.Answer] = {"y": "once", "s": "session", "a": "always", "n": "no"}
_COLOURS = {"info": None, "narration": "bright_black", "warning": "yellow", "error": "red"}


async def run_command(engine: Engine, session: Session, name: str, argument: str) -> None:
    if name not in ("help", *COMMANDS) and await engine.skills.is_command(name):
        name, argument = "use", f"{name} {argument}".strip()
    if name == "help":
        said = columns(
            [[f"/{each.name} {each.usage}", each.description] for each in COMMANDS.values()]
        )
    elif name in COMMANDS:
        said = await COMMANDS[name].run(engine, session, argument)
    else:
        raise SetupError(f"There is no command /{name} outside the app. {suggest(name, COMMANDS)}")
    if said:
        _print_answer(said)


def _print_answer(text: str) -> None:
    click.echo((printable(text) if sys.stdout.isatty() else text).rstrip())


async def follow_turn(engine: Engine, session: Session, as_json: bool = False) -> None:
    """Print progress, then the answer. Raises if the turn did not end well."""
    engine.hooks.messenger.terminal = lambda text, level: say(text, _COLOURS[level])
    root = None
    async with aclosing(engine.follow(session)) as events:
        async for event in events:
            if as_json:
                print_json(event)
            else:
                _show_progress(session, event)
                for file in event.files if isinstance(event, e.ToolFinished) else ():
                    say(f"Saved {path_of(engine.config.paths.outputs, file)}")
            if isinstance(event, e.ApprovalRequested):
                await _approve(session, event)
            elif isinstance(event, e.ResultRequested):
                await ask_for_result(engine, session, event)
            elif isinstance(event, e.Held):
                await _extend(engine, session, event)
            elif (
                isinstance(event, e.AgentFinished) and not session.state.agents[event.agent].parent
            ):
                root = session.state.agents[event.agent]
    show_status("")
    for problem in (*engine.problems, *engine.hooks.warnings):
        say(f"Warning: {problem}", "yellow")
    if await asyncio.to_thread(engine.config.trust.untrusted):
        say("This project's .octitui files are off until you run `octitui trust`.", "yellow")
    try:
        if root:
            _report(session, root, as_json)
    finally:
        await engine.hooks.settle()


def _report(session: Session, root: AgentNode, as_json: bool) -> None:
    last = root.steps[-1] if root.steps else None
    if isinstance(last, ToolStep) and last.by == "user" and last.result and not as_json:
        _print_answer(last.result.output)
    if root.status != "ok":
        if isinstance(last, ModelStep) and last.text and not as_json:
            say(f"Unfinished reply:\n{last.text}")
        raise OctituiError(f"{root.error}\nThe chat is saved as session {session.id}.")
    if not as_json:
        if root.output:
            _print_answer(root.output)
        say(f"{turn_facts(root)} · session {session.id}", "bright_black")
    for card in session.state.cards:
        say(f"{card.attempts[-1].output}\n\n{describe(card)}", "yellow")
        say(f'As in: octitui run --session {session.id} "{answers(card).partition(",")[0]}"')
    pipelines = [each for each in session.state.pipelines.values() if each.start.agent == root.id]
    if failed := next((each for each in pipelines if each.place.status == "failed"), None):
        raise OctituiError(describe(failed))


def _show_progress(session: Session, event: e.Event) -> None:
    node = session.state.agents.get(event.agent)
    if node and node.start.block and node.start.block.look.display == "hidden":
        node = None
    indent = "  " * node.depth if node else ""
    line, colour = "", None
    match event:
        case e.Noticed():
            line, colour = event.text, _COLOURS[event.level]
        case e.ModelRetried():
            line, colour = f"{event.reason} Retrying in {event.wait:g} s.", "yellow"
        case e.ModelFinished(reply=reply) if reply.calls and node and not node.parent:
            line = reply.text.strip()
        case e.AgentStarted(parent=str()) if node:
            task = one_line(event.label or event.task, 100)
            line = f"{sign('running')} {event.role} {event.agent}: {task}"
        case e.AgentFinished() if node and node.parent:
            line = f"{sign(event.status)} {node.name} {duration(node.seconds)} {event.error}"
        case e.ToolFinished() if node:
            step = node.steps[event.step]
            if isinstance(step, ToolStep) and not (
                step.children or step.by == "user" or step.replayed
            ):
                why = "" if event.outcome == "ok" else f": {one_line(event.output[-300:], 300)}"
                line = (
                    f"  {sign(event.outcome)} {step.call.name} {one_line(step.subject, 100)}{why}"
                )
    if line:
        show_status("")
        say(indent + line.rstrip(), colour)
    if node and node.status == "running" and shows_status():
        current = node.current_step
        tail = current.text[-60:] if isinstance(current, ModelStep) else ""
        show_status(f"{node.role}: {activity(node)} {tail}")


async def _approve(session: Session, request: e.ApprovalRequested) -> None:
    node = session.state.agents[request.agent]
    if node.steps[request.step].status != "asking":
        return  # an earlier answer covered it
    show_status("")
    subject = "" if request.syntax == "shell" else f" on {request.subject}"
    say(f"\n{node.name} asks to use {request.tool}{subject}. {request.reason}", "yellow")
    say(request.detail)
    choices, question = ["y", "n"], "Allow? y once, n no"
    if request.rules:
        say(f"s and a would allow: {', '.join(request.rules)}")
        choices, question = list(_ANSWERS), "Allow? y once, s this session, a always, n no"
    key = await choose(question, choices, "n")
    session.answer(request.agent, request.step, _ANSWERS[key])


async def _extend(engine: Engine, session: Session, hold: e.Held) -> None:
    """Outside the app, only a cap holds an agent."""
    show_status("")
    say(f"\n{session.state.agents[hold.agent].role} {hold.agent}: {hold.reason}", "yellow")
    wants_more = await confirm("Extend it?")
    if wants_more and hold.agent in session.running:
        engine.debugger.go_on(session, hold.agent, subtree=False)
    else:
        session.stop(hold.agent)
