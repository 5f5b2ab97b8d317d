"""What a replay is to do, worked out before it does anything."""

from collections.abc import Collection
from itertools import zip_longest

from msgspec import Struct, field

from octitui.agent.setup import Prompt
from octitui.agent.snapshots import Snapshots
from octitui.agent.undoing import Undoing, plan_undo
from octitui.display import count, one_line
from octitui.errors import SetupError
from octitui.journal.events import Event
from octitui.journal.nodes import AgentNode, ModelStep, ToolStep
from octitui.journal.receipts import ran_command
from octitui.journal.recordings import Recording

_OF_THE_ROUTE = ("model", "stream", "stream_options", "usage", "num_ctx")
_PLAIN_REPLAY = (
    "Each step takes its recorded result. An agent whose input has changed runs live from there, "
    "once the files of its later steps are put back. `replay --check` tells whether one would."
)


class Redo(Struct, frozen=True):
    """One agent runs live: with another task or model, or from a step, where it then pauses."""

    agent: str
    task: str = ""
    model: str = ""
    step: int | None = None


class ReplayPlan(Struct):
    recording: Recording
    turn: AgentNode
    events: list[Event]  # of that turn
    redo: Redo | None
    check: bool  # allow no live step
    model: str | None  # from -m
    live_from: dict[str, int] = {}  # the step, by agent
    replaced: set[AgentNode] = set()  # below the redone agent
    discarded: list[ToolStep] = []
    undoing: Undoing = field(default_factory=Undoing)
    difference: str = ""  # once it has run: the first that made an agent live

    @property
    def target(self) -> AgentNode | None:
        return self.recording.state.agents[self.redo.agent] if self.redo else None

    def __str__(self) -> str:
        lines = self._about_redo(self.target) if self.target else [_PLAIN_REPLAY]
        if others := [n for n in self.turn.subtree() if self.model not in (None, n.start.model)]:
            lines.append(
                f"Live too, since -m gives them another model: {count(len(others), 'agent')}."
            )
        turns = self.recording.state.turns
        if later := len(turns) - turns.index(self.turn) - 1:
            lines.append(
                f"Left out of the new chat, their files kept: {count(later, 'later turn')}."
            )
        return "\n".join(lines)

    def _about_redo(self, target: AgentNode) -> list[str]:
        start = self.live_from[target.id]
        place = f" from step {start + 1}" if start else ""
        below = f", and {count(len(self.replaced), 'agent')} below it" if self.replaced else ""
        lines = [f"Runs live: {target.name}{place}{below}."]
        later = [
            node for node in target.lineage() if node is not target and not node.start.is_command
        ]
        if later:
            lines.append(f"Then live: the later steps of {', '.join(n.name for n in later)}.")
        others = len(list(self.turn.subtree())) - len(self.replaced) - target.depth - 1
        if others:
            lines.append(
                f"Replayed at no cost, unless their input changes: {count(others, 'agent')}."
            )
        if commands := [one_line(step.subject, 60) for step in self.discarded if ran_command(step)]:
            lines.append(f"Already ran, so a new command will ask: {'; '.join(commands[:5])}.")
        return [*lines, str(self.undoing)]


async def plan_replay(
    snapshots: Snapshots,
    recording: Recording,
    redo: Redo | None,
    turn: str,
    check: bool,
    model: str | None,
) -> ReplayPlan:
    """By default the last turn. An agent's id names the turn that it is in."""
    agents, name = recording.state.agents, redo.agent if redo else turn
    turns = recording.replayable_turns()
    if name and name not in agents:
        known = [f"{n.id} ({n.role})" for root in turns[-1:] for n in root.subtree()]
        raise SetupError(f'There is no agent "{name}". The last turn has: {", ".join(known)}.')
    if (
        not turns
        or (name and agents[name].root not in turns)
        or (redo and agents[name].start.is_command)
    ):
        raise SetupError("No model worked there, so there is nothing to run again.")
    if redo and redo.task and agents[name].start.block:
        raise SetupError("A protocol's block has no task to change. Edit its prompt, then replay.")
    root = agents[name].root if name else turns[-1]
    plan = ReplayPlan(recording, root, recording.during(root), redo, check, model)
    if redo and (target := plan.target):
        _mark_live(plan, target, redo.step or 0)
        kept = [s for node in root.subtree() for s in node.tool_steps if s not in plan.discarded]
        plan.undoing = await plan_undo(snapshots, plan.discarded, kept)
    return plan


def _mark_live(plan: ReplayPlan, target: AgentNode, start: int) -> None:
    if not 0 <= start < max(1, len(target.steps)):
        raise SetupError(f"{target.name} has {count(len(target.steps), 'step')}.")
    plan.live_from[target.id] = start
    began = target.steps[start].started_at or 0 if start else 0
    for child in target.children:
        spawn = child.start.spawn_step
        if child.start.at >= began if spawn is None else spawn >= start:
            plan.replaced |= set(child.subtree())
    for child in target.lineage():
        if parent := child.parent:
            after = (s for s in parent.steps if isinstance(s, ModelStep) and _follows(s, child))
            plan.live_from[parent.id] = next((step.number for step in after), len(parent.steps))
    for node in plan.turn.subtree():
        first = 0 if node in plan.replaced else plan.live_from.get(node.id, len(node.steps))
        plan.discarded += [step for step in node.tool_steps if step.number >= first]


def _follows(step: ModelStep, child: AgentNode) -> bool:
    spawn = child.start.spawn_step
    return (step.started_at or 0) >= (child.ended_at or 0) if spawn is None else step.number > spawn


def prompt_difference(
    plan: ReplayPlan, prompt: Prompt, recorded: ModelStep, here: Collection[str]
) -> str:
    """How the request that would be sent now differs from the recorded one, or "" if it does not.

    The date is the recording's. A check also takes the folder and the tools from it, so that it
    can pass on another machine: only a tool that both have can count as given or taken away.
    """
    state = plan.recording.state
    if plan.model and plan.model != recorded.node.start.model:
        return f"the model was {recorded.node.start.model}"
    ignored = ("date", "folder", "skills", "set-up") if plan.check else ("date",)
    then = [state.parts[number] for number in (*recorded.prompt.system, *recorded.prompt.tools)]
    before = [(part.source, part.text) for part in then]
    after = [(part.source, part.text) for part in prompt.system if part.text]
    small = recorded.prompt.small
    after += [
        (f"tool {name}", t.brief_schema if small else t.schema) for name, t in prompt.tools.items()
    ]
    shared = {f"tool {name}" for name in state.setting_of(plan.turn).tools if name in here}

    def compared(parts: list[tuple[str, str]]) -> dict[str, str]:
        kept: dict[str, str] = {}
        for source, text in parts:
            is_tool = plan.check and source.startswith("tool ")
            if source not in ignored and (not is_tool or source in shared):
                kept[source] = kept.get(source, "") + ("" if is_tool else text)
        return kept

    old, new = compared(before), compared(after)
    for source in old | new:
        if source not in old or source not in new:
            return f'"{source}" {"is new" if source in new else "is gone"}'
        if old[source] != new[source]:
            return f'"{source}" has changed.\n{first_change(old[source], new[source])}'
    return ""


def block_difference(node: AgentNode, prompt: Prompt, recorded: ModelStep) -> str:
    """A block's thread is no copy: the blocks before it wrote to it afresh."""
    if node.start.model != recorded.node.start.model:
        return f"the model was {recorded.node.start.model}"
    own = {k: v for k, v in recorded.prompt.options.items() if k not in _OF_THE_ROUTE}
    if changed := [
        name for name in own | prompt.options if own.get(name) != prompt.options.get(name)
    ]:
        return f'"{changed[0]}" has changed'
    before, after = (
        "\n".join(entry.output if isinstance(entry, ToolStep) else entry.text for entry in history)
        for history in (recorded.history[: recorded.history_length], node.conversation.history)
    )
    return "" if before == after else f"its thread has changed.\n{first_change(before, after)}"


def first_change(before: str, after: str) -> str:
    lines = zip_longest(before.split("\n"), after.split("\n"), fillvalue="")
    was, now = next(((a, b) for a, b in lines if a != b), ("", ""))
    return f"- {one_line(was)}\n+ {one_line(now)}"
