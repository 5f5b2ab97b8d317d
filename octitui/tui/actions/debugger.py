"""Pausing, stepping and editing."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from octitui.agent.breakpoints import read_breakpoint
from octitui.agent.session import Session
from octitui.commands.table import first_word
from octitui.display import as_json
from octitui.errors import OctituiError
from octitui.journal.nodes import AgentNode, ModelStep
from octitui.journal.requests import request_body
from octitui.tui.actions.table import action
from octitui.tui.background import address

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp


def find(word: str, nodes: dict[AgentNode, str], kind: str) -> AgentNode:
    """The one agent that has this address or role. A role means the open chat's first."""
    found = [node for node, name in nodes.items() if word.lower() in (name, node.role)]
    found = [node for node in found if nodes[node] == node.id] or found
    if len(found) == 1:
        return found[0]
    choices = ", ".join(f"{nodes[node]} ({node.role})" for node in (found or list(nodes))[-12:])
    raise OctituiError(f"Name one {kind} agent: {choices}." if nodes else f"No agent is {kind}.")


def named(word: str, nodes: Iterable[AgentNode], kind: str) -> str:
    """The id of one of the open chat's agents."""
    return find(word, {node: node.id for node in nodes}, kind).id


def running(app: "OctituiApp", word: str) -> tuple[Session, str]:
    nodes = (n for each in app.sessions for turn in each.state.turns[-1:] for n in turn.subtree())
    node = find(word, {n: address(app, n) for n in nodes if n.status == "running"}, "running")
    return app.session_of(node), node.id


def _all_held(app: "OctituiApp") -> dict[AgentNode, str]:
    return {node: address(app, node) for each in app.sessions for node in each.state.held}


def _held(app: "OctituiApp", word: str) -> tuple[Session, str]:
    held = _all_held(app)
    node = find(word or next(iter(held.values()), ""), held, "paused")
    return app.session_of(node), node.id


def _scopes(app: "OctituiApp", argument: str) -> list[tuple[Session, str | None, bool]]:
    word, rest = first_word(argument)
    if word:
        return [(*running(app, word), rest.strip().lower() != "only")]
    return [(each, None, True) for each in app.sessions if each is app.session or each.running]


@action("pause", "f5", "[agent [only]]")
def pause(app: "OctituiApp", argument: str) -> None:
    """Hold all agents, or one and those below it, before their next step."""
    for scope in _scopes(app, argument):
        app.engine.debugger.pause(*scope)
    app.flash("The next turn starts paused" if app.session.starts_paused else "Pausing")


@action("step", "f6", "[agent]")
def step(app: "OctituiApp", argument: str) -> None:
    """Let a paused agent take one step."""
    app.engine.debugger.step(*_held(app, argument))


@action("continue", "f7", "[agent [only]]")
def go_on(app: "OctituiApp", argument: str) -> None:
    """Let paused agents go on. At a cap, this extends it."""
    held = _all_held(app)
    all_capped = all(hold.cause == "budget" for node in held for hold in node.holds.values())
    for scope in _scopes(app, argument or (next(iter(held.values()), "") if all_capped else "")):
        app.engine.debugger.go_on(*scope)


@action("edit", "f8", "[agent]")
async def edit(app: "OctituiApp", argument: str) -> None:
    """Change the arguments, result or request at which an agent is paused."""
    from octitui.tui.dialogs.editor import Editor

    debugger, (session, name) = app.engine.debugger, _held(app, argument)
    what, text = debugger.editable(session, name)
    title = f"Edit the {what} · {session.state.agents[name].name}"
    if await Editor(title, text, partial(debugger.edit, session, name)).ask(app):
        app.flash("Saved, and still paused")


@action("skip", usage="[agent]")
def skip(app: "OctituiApp", argument: str) -> None:
    """Leave out the call before which an agent is paused."""
    app.engine.debugger.skip(*_held(app, argument))


@action("steer", usage="<agent> <text>")
def steer(app: "OctituiApp", argument: str) -> None:
    """Send a running agent a message, which it gets before its next model call."""
    word, message = first_word(argument)
    try:
        session, name = running(app, word)
        if not message.strip():
            raise OctituiError(f"Write: /steer {word} <text>")
        app.engine.debugger.steer(session, name, message.strip())
    except OctituiError:
        app.desk.prompt.hand_back([f"/steer {argument}"])
        raise
    if any(hold.cause == "budget" for hold in session.state.agents[name].holds.values()):
        app.engine.debugger.go_on(session, name, subtree=False)
    app.flash(f"Sent to {name}")


@action("break", usage="[conditions]")
def set_breakpoint(app: "OctituiApp", argument: str) -> None:
    """Pause at: [after] tool GLOB, model, role NAME, text TEXT, error, spend USD. Or: clear [n]."""
    breakpoints, words = app.engine.debugger.breakpoints, argument.lower().split()
    if words[:1] == ["clear"]:
        numbered = dict(enumerate(breakpoints, 1))
        if any(word not in map(str, numbered) for word in words[1:]):
            raise OctituiError("There is no breakpoint with that number. /break lists them.")
        breakpoints[:] = [each for n, each in numbered.items() if words[1:] and str(n) not in words]
    elif words and (new := read_breakpoint(argument)) not in breakpoints:
        breakpoints.append(new)
    listed = [f"Breakpoint {number}: {each}" for number, each in enumerate(breakpoints, 1)]
    app.tell("\n".join(listed) or "No breakpoints. Set one as in: /break tool edit_*")


@action("filter", usage="[text]")
async def set_filter(app: "OctituiApp", argument: str) -> None:
    """In the Swarm pane, show only the agents and steps with this text."""
    pane = await app.desk.open_swarm(focus=bool(argument))
    pane.filter = argument


@action("request")
def copy_request(app: "OctituiApp", argument: str) -> None:
    """Copy the chosen model request, or else the last, as JSON."""
    node = pane.chosen if (pane := app.desk.shown_swarm) else None
    state = (app.session_of(node) if node else app.session).state
    steps = [*node.steps, node.next_request] if node else list(state.model_steps)
    if pane and pane.step:
        steps = steps[: pane.step.number + 1]
    if not (step := next((each for each in reversed(steps) if isinstance(each, ModelStep)), None)):
        raise OctituiError("There is no model request here yet.")
    app.copy(as_json(request_body(step, state.parts)))
