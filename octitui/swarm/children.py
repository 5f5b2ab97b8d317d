"""Runs one piece of delegated work, whether a spawn or a pipeline's stage."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from octitui.agent.loop import Agent, start_node
from octitui.agent.scorers import Scorer, score
from octitui.agent.setup import AgentFailedError, Part
from octitui.agent.tool import ToolError
from octitui.config.settings import Lane
from octitui.display import one_line
from octitui.journal.events import AgentStatus
from octitui.journal.nodes import AgentNode
from octitui.journal.receipts import calls_below, has_effects, is_tool_error
from octitui.models.lanes import UnboundLaneError
from octitui.swarm.casting import Casting
from octitui.swarm.roles import Role, WorkLane

Refusal = tuple[AgentStatus, str, str]  # a status for a child that never starts, why, its output


class Assignment(Struct, frozen=True):
    role: Role
    lane_name: str
    lane: Lane
    label: str
    scorers: tuple[Scorer, ...]
    within: frozenset[str] | None

    @property
    def unbound(self) -> str:
        """Why it has no model, if it has none."""
        return "" if self.lane.primary else str(UnboundLaneError(self.lane_name))


class Children:
    def __init__(self, casting: Casting) -> None:
        self._casting = casting

    def assign(
        self,
        parent: Agent | None,
        role: str,
        topic: str = "",
        model: str = "",
        scorers: tuple[Scorer, ...] = (),
    ) -> Assignment:
        """Check who is to do the work. Raises ToolError, before anything starts, if it is wrong."""
        roles, lanes, topic = self._casting.roles.items, self._casting.lanes, topic.strip()
        replay = parent.session.replay if parent else None
        if parent and not parent.session.asks_for_all:
            lanes = lanes.or_else(parent.session.state.setting_of(parent.node).model)
        if not (cast := roles.get(role.strip().lower())):
            raise ToolError(f'There is no role "{role}". Use one of: {", ".join(roles)}.')
        if topic.lower() in ("background", "embedding"):
            raise ToolError(
                f"No agent runs on that lane. Use one of: {', '.join(get_args(WorkLane))}."
            )
        if model and model not in (*lanes.models(), *(replay.models if replay else ())):
            raise ToolError(
                f"{model} is not set up. Leave model out, or use: {', '.join(lanes.models())}."
            )
        within = frozenset(parent.tools) if parent and parent.node.parent else None
        needs_shell = any(scorer.kind == "command_exit_zero" for scorer in scorers)
        if needs_shell and "shell" not in self._casting.tools_of(cast, 1, within):
            raise ToolError(
                f"command_exit_zero needs a role with shell, and {cast.name} has none here."
            )
        is_lane = topic.lower() in get_args(WorkLane)
        name, label = (topic.lower(), "") if is_lane else (cast.lane, topic)
        lane = Lane(model) if model else lanes.find(name) or Lane("")
        return Assignment(cast, name, lane, label, scorers, within)

    def _may_have_acted(self, node: AgentNode) -> bool:
        # The shell's calls say for themselves whether a command began.
        acting = {t.name for t in self._casting.tools if t.effect in ("send", "run")} - {"shell"}
        return any(
            has_effects(step) or (step.started_at and step.call.name in acting)
            for step in calls_below(node)
        )

    async def run(
        self,
        parent: Agent,
        work: Assignment,
        task: str,
        parts: Sequence[Part],
        placement: dict[str, Any],
        refusal: Refusal | None = None,
        review: Callable[[Agent], Awaitable[str]] | None = None,
        earlier: Sequence[AgentNode] = (),
    ) -> AgentNode:
        """Returns the last attempt. One whose tools all failed, to no effect, gets another.

        `earlier` are the attempts that a crash cut off or outlived. They are not started again.
        """
        session = parent.session
        setup = self._casting.setup(session, work.role, work.lane_name, work.lane, work.within)
        looks = any(each.kind in ("file_exists", "command_exit_zero") for each in work.scorers)
        setup = replace(
            setup, review=review or partial(review_result, work.scorers), checks_files=looks
        )
        placement = {"parent": parent.node.id, "label": work.label, **placement}
        known = iter(earlier := list(earlier))

        async def attempt(parts: Sequence[Part], refusal: Refusal | None) -> AgentNode:
            node = next(known, None) or start_node(session, setup, task, parts, **placement)
            child = Agent(parent.gate, session, setup, node)
            if node in earlier and (session.asks_for_all or self._casting.lanes.override):
                child.model_name = work.lane.primary  # -m was given, or a file named its model
            if session.replay and session.replay.settles_start(node):
                refusal = None
            if node.status == "running" and refusal and not node.steps:
                child.finish(*refusal)
            return await child.run() if node.status == "running" else node

        node = await attempt(parts, refusal)
        if node.status == "tool_error" and not self._may_have_acted(node):
            lesson = Part("first attempt", f"A first attempt at this failed. {node.error}")
            node = await attempt([*parts, lesson], None)
        if node.status not in ("cancelled", "cache_hit", "stale"):
            setup.narrate(
                "completion_ok" if node.status == "ok" else "completion_error", role=node.role
            )
        return node


async def review_result(scorers: tuple[Scorer, ...], child: Agent, may_retry: bool = True) -> str:
    """Judge a child by what it did. Returns the reasons if it gets one more try."""
    calls = [step for step in child.node.tool_steps if step.by == "model"]
    last_of_each = {step.call.name: step for step in calls}
    for step in last_of_each.values():
        if step.status == "denied":
            raise AgentFailedError(
                "denied", f"{step.call.name} was refused: {one_line(step.subject)}"
            )
    if calls and all(map(is_tool_error, calls)):
        last = one_line(calls[-1].result.output if calls[-1].result else "")
        raise AgentFailedError("tool_error", f"All of its tool calls failed. The last: {last}")
    failures = await score(child, scorers, child.tools.get("shell"))
    reasons = "\n".join(failure.reason for failure in failures)
    if not failures:
        return ""
    if may_retry and not child.node.objections and all(each.is_fixable for each in failures):
        return f"These checks failed. Fix that, then give your whole report again.\n{reasons}"
    raise AgentFailedError("contract_failed", reasons)
