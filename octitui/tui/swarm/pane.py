"""Lays out the tree, the steps and the inspector, and turns keys into actions on what is chosen."""

import shlex
from collections.abc import Iterator

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical

from octitui.display import one_line
from octitui.journal.nodes import AgentNode, ModelStep, Step
from octitui.journal.trace import branches, shown_status
from octitui.tui.background import address
from octitui.tui.chooser import MOVES
from octitui.tui.pane import Frame, Pane
from octitui.tui.swarm.inspector import Inspector
from octitui.tui.swarm.lists import AgentTree, StepList

Part = AgentTree | StepList | Inspector
# A key, and the command that it runs on the chosen agent. One that ends in a space is only begun.
KEYS = {
    "p": "pause {agent}",
    "P": "pause {agent} only",
    "s": "step {agent}",
    "c": "continue {agent}",
    "C": "continue {agent} only",
    "x": "stop {agent}",
    "e": "edit {agent}",
    "n": "skip {agent}",
    "m": "steer {agent} ",
    "b": "break {condition}",
    "r": "redo {agent}",
    "w": "rewind {agent}",
    "O": "open {agent}",
    "y": "request",
    "d": "compare",
    "f": "filter ",
    "o": "details",
    "question_mark": "help",
}
_OF_THE_OPEN_CHAT = "r", "w"  # for an agent from elsewhere, they open its session first
_SIDEWAYS = {"right": 1, "l": 1, "tab": 1, "enter": 1, "left": -1, "h": -1}


def _text_of(step: Step) -> str:
    if isinstance(step, ModelStep):
        return f"{step.text} {step.error}"
    return f"{step.call.name} {step.arguments_text} {step.output} {step.status}"


class SwarmPane(Pane):
    DEFAULT_CSS = """
    SwarmPane {
        #side { width: 1fr; }
        #tree { width: 1fr; }
        #steps { height: 30%; min-height: 6; }
        #step { height: 1fr; padding-left: 1; }
    }
    """
    tab = "swarm"

    def __init__(self) -> None:
        super().__init__()
        self.agents: AgentTree = AgentTree()
        self.steps: StepList = StepList()
        self.inspector: Inspector = Inspector()
        self._parts: list[Part] = [self.agents, self.steps, self.inspector]
        self._frames = [
            Frame(part, id=name)
            for name, part in zip(("tree", "steps", "step"), self._parts, strict=True)
        ]
        self.filter = ""
        self._listed: object = None
        self._stepped: tuple[AgentNode | None, Step | None] = None, None

    def compose(self) -> ComposeResult:
        yield self._frames[0]
        yield Vertical(*self._frames[1:], id="side")

    @property
    def entrance(self) -> AgentTree:
        return self.agents

    @property
    def scrolled(self) -> Inspector:
        return self.inspector

    @property
    def chosen(self) -> AgentNode | None:
        return self.agents.chosen[1] if self.agents.chosen else None

    @property
    def node(self) -> AgentNode | None:
        """The chosen agent, if it is of the open chat."""
        node = self.chosen
        return node if node and self.app.session_of(node) is self.app.session else None

    @property
    def step(self) -> Step | None:
        return None if isinstance(self.steps.chosen, AgentNode) else self.steps.chosen

    def show_agent(self, node: AgentNode | None) -> None:
        self._list_agents()
        rows = enumerate(self.agents.items)
        self.agents.index = next(
            (index for index, (_, each) in rows if each is node), self.agents.index
        )

    def update(self) -> None:
        self._list_agents()
        self._list_steps()
        self.agents.redraw()
        self.steps.redraw()
        self.inspector.follow(self.steps.chosen)
        node, step = self.chosen, self.step
        titles = (
            f"Agents with “{one_line(self.filter, 30)}”" if self.filter else "Agents",
            f"Steps of {one_line(node.role)} {address(self.app, node)}" if node else "Steps",
            f"Step {step.number + 1}" if step else "Agent",
        )
        for frame, title in zip(self._frames, titles, strict=True):
            frame.entitle(title)

    def _matching(self, node: AgentNode) -> Iterator[Step]:
        return (step for step in node.steps if self.filter.lower() in _text_of(step).lower())

    def _is_wanted(self, node: AgentNode) -> bool:
        start = node.start
        own = " ".join(
            [node.role, node.id, node.model, shown_status(node), start.label, start.task]
        )
        return self.filter.lower() in own.lower() or any(self._matching(node))

    def _list_agents(self) -> None:
        state, sessions = self.app.session.state, self.app.sessions
        sizes = [(each.state, len(each.state.agents)) for each in sessions]
        progress = self.filter and [
            (len(each.state.model_steps), len(each.running), len(each.state.held))
            for each in sessions
        ]
        if (listed := (sizes, self.filter, progress)) == self._listed:
            return
        self._listed, chosen = listed, self.chosen
        turns = sorted((t for each in sessions for t in each.state.turns), key=lambda t: t.start.at)
        rows = [row for turn in turns for row in branches(turn)]
        if self.filter:
            shown = {each for _, node in rows if self._is_wanted(node) for each in node.lineage()}
            rows = [row for row in rows if row[1] in shown]
        # The newest turn is followed until the user chooses an agent below a root or an old turn.
        nodes = [node for _, node in rows]
        follows = chosen not in nodes or (
            chosen in state.turns[-2:-1] and not self.has_focus_within
        )
        wanted = (nodes[-1] if self.filter else nodes[-1].root) if follows and nodes else chosen
        self.agents.items, self.agents.index = rows, nodes.index(wanted) if wanted in nodes else 0
        self.agents.empty = (
            "Nothing matches. /filter alone shows everything again."
            if self.filter
            else "No agent has run yet. Send a message below, and watch it here. F5 pauses."
        )

    def _list_steps(self) -> None:
        node, items, was = self.chosen, list[Step | AgentNode](), self.steps.chosen
        if node:
            steps = list(self._matching(node)) if self.filter else []
            items = [node, *(steps or node.steps), *filter(None, [node.next_request])]
        held = node.held_step() if node else None
        is_at_end = self.steps.index > 0 and self.steps.index == len(self.steps.items) - 1
        if held in items and (node, held) != self._stepped:
            self.steps.index = items.index(held)
        elif node is not self._stepped[0]:
            self.steps.index = 1 if self.filter and len(items) > 1 else 0
        elif was not in items or (is_at_end and node and node.status == "running"):
            self.steps.index = max(0, len(items) - 1)
        else:
            self.steps.index = items.index(was)
        self.steps.items, self._stepped = items, (node, held)

    def hints(self) -> list[tuple[str, str]]:
        return [*self._agent_hints(), ("question_mark", "help")]

    def _agent_hints(self) -> list[tuple[str, str]]:
        """The keys that matter most for the chosen agent."""
        if not (node := self.chosen):
            return []
        if node.holds:
            return [
                ("c", "continue"),
                ("s", "step"),
                ("e", "edit"),
                ("n", "skip"),
                ("m", "steer"),
                ("x", "stop"),
            ]
        if node.status == "running":
            return [("p", "pause"), ("m", "steer"), ("x", "stop"), ("b", "break"), ("f", "filter")]
        return [
            ("r", "redo"),
            ("w", "rewind"),
            ("b", "break"),
            ("y", "copy request"),
            ("f", "filter"),
        ]

    async def press(self, key: str) -> None:
        node, step = self.chosen, self.step
        if not node and "{" in KEYS[key]:
            return
        tool = None if isinstance(step, ModelStep) else step
        condition = (
            f"tool {shlex.quote(tool.call.name)}"
            if tool
            else f"role {shlex.quote(node.role if node else '')}"
        )
        if node and not self.node and key in _OF_THE_OPEN_CHAT:
            await self.app.action_do("open", address(self.app, node))
            if not self.node:
                return
        agent = address(self.app, node) if node else ""
        command = KEYS[key].format(agent=agent, condition=condition)
        if command.endswith(" "):
            self.app.desk.begin(f"/{command}")
        else:
            name, _, argument = command.partition(" ")
            await self.app.action_do(name, argument)

    async def take_key(self, event: events.Key) -> bool:
        """Whether the key was the pane's."""
        if not (focused := next((part for part in self._parts if part is self.app.focused), None)):
            return False
        if event.key in KEYS:
            await self.press(event.key)
        elif event.key in MOVES and isinstance(focused, Inspector):
            focused.scroll_lines(MOVES[event.key])
        elif event.key in MOVES and not isinstance(focused, Inspector):
            focused.choose(focused.index + MOVES[event.key])
        elif event.key in _SIDEWAYS:
            self.screen.set_focus(
                self._parts[(self._parts.index(focused) + _SIDEWAYS[event.key]) % 3]
            )
        elif event.key in ("escape", "slash"):
            self.app.desk.begin("/" if event.key == "slash" else "")
        else:
            return False
        self.update()
        self.app.request_frame(at_once=True)
        return True
