"""Caps on what an agent, its ancestors and all runs together may spend."""

import asyncio
import datetime
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from octitui.agent.setup import AgentFailedError
from octitui.config.settings import Caps, Limits
from octitui.display import duration, money
from octitui.journal.events import BudgetExtended
from octitui.journal.nodes import AgentNode, ModelStep
from octitui.journal.store import Journal

if TYPE_CHECKING:
    from octitui.agent.loop import Agent

WARN_AT = 0.8
ANCESTORS_SHARE = 0.9  # the rest lets the parent write its answer
Unit = Literal["cost", "tokens", "calls", "minutes"]
_AMOUNTS: dict[Unit, Callable[[float], str]] = {
    "cost": money,
    "tokens": lambda number: f"{number:,.0f} tokens",
    "calls": lambda number: f"{number:,.0f} model calls",
    "minutes": lambda number: duration(number * 60),
}


class Meter(Struct, frozen=True):
    owner: str  # whose cap it is, in words
    setting: str
    unit: Unit
    used: float
    cap: float
    share: float = 1.0  # how much of the cap this agent may use

    @property
    def is_spent(self) -> bool:
        return self.used >= self.cap * self.share and (self.used > 0 or self.unit != "cost")

    def __str__(self) -> str:
        amount = _AMOUNTS[self.unit]
        return f"{self.owner} has used {amount(self.used)} of its {amount(self.cap)}"


class CapReachedError(AgentFailedError):
    def __init__(self, meter: Meter) -> None:
        status: Literal["timeout", "budget"] = "timeout" if meter.unit == "minutes" else "budget"
        super().__init__(status, f"Stopped at a cap: {meter} (limits.{meter.setting}).")


class Budget:
    def __init__(self, agent: "Agent") -> None:
        self._agent, self._node = agent, agent.node
        self._worked = sum(
            step.seconds
            for step in self._node.steps
            if step.ended_at and (isinstance(step, ModelStep) or not step.children)
        )
        self._calls = sum(isinstance(s, ModelStep) and bool(s.reply) for s in self._node.steps)
        self.has_warned = False

    @property
    def _limits(self) -> Limits:
        return self._agent.gate.config.settings.limits

    @property
    def _is_attended(self) -> bool:
        """Only the user extends a cap, and only of what the user started."""
        return self._agent.gate.approvals.attended and not self._agent.session.access

    def _lineage(self) -> Iterator[AgentNode]:
        """A pipeline's stage is outside the caps of the turn."""
        for node in self._node.lineage():
            yield node
            if node.start.stage:
                return

    def meters(self) -> Iterator[Meter]:
        attended, limits = self._is_attended, self._limits
        for node in self._lineage():
            name, caps = _caps_of(node, limits)
            owner = node.name if node.parent else "this turn"
            share = 1.0 if node is self._node else ANCESTORS_SHARE
            stages = [child.spend for child in node.children if child.start.stage]
            used: dict[Unit, float] = {"cost": node.spend.priced - sum(s.priced for s in stages)}
            # Where the price is unknown, tokens are the only guard on money.
            if not attended or node.spend.unpriced:
                used["tokens"] = node.spend.tokens - sum(s.tokens for s in stages)
            for unit, amount in used.items():
                cap = getattr(caps, unit) + node.extensions.get(unit, 0)
                yield Meter(owner, f"{name}.{unit}", unit, amount, cap, share)
            if node is self._node and not attended:
                yield Meter(owner, f"{name}.calls", "calls", self._calls, caps.calls)
            if node.start.stage:
                attempts = self._agent.session.state.pipelines[node.start.stage[0]].attempts
                cost = sum(attempt.spend.priced for attempt in attempts)
                cap = limits.pipeline_cost + sum(
                    each.extensions.get("cost", 0) for each in attempts
                )
                yield Meter("the pipeline", "pipeline_cost", "cost", cost, cap)
        yield from self._clocks()

    def _clocks(self) -> list[Meter]:
        if self._is_attended:
            return []
        name, caps = _caps_of(self._node, self._limits)
        own = Meter(
            self._node.name,
            f"{name}.minutes",
            "minutes",
            self._worked / 60,
            caps.minutes,
        )
        *_, top = self._lineage()
        since = top.seconds - sum(child.seconds for child in top.children if child.start.stage)
        return [
            own,
            Meter("this turn", "turn_minutes", "minutes", since / 60, self._limits.turn_minutes),
        ]

    async def admit_model_call(self) -> None:
        """At a cap this asks the user, or raises if there is none."""
        await _check_calendar(self._agent.session.journal, self._limits)
        while spent := next((meter for meter in self.meters() if meter.is_spent), None):
            if not self._is_attended:
                raise CapReachedError(spent)
            await self._ask_to_extend(spent)
        own = [
            meter
            for meter in self.meters()
            if meter.share == 1 and meter.used > WARN_AT * meter.cap
        ]
        if own and not self.has_warned:
            self.has_warned = True
            self._agent.setup.narrate("budget_warning", role=self._node.role)
            self._agent.session.notice(f"Close to a cap: {own[0]}.", "warning")
        self._calls += 1

    async def _ask_to_extend(self, spent: Meter) -> None:
        """By the agent's own cap, or by as much as it takes to get under the spent one."""
        own = getattr(_caps_of(self._node, self._limits)[1], spent.unit)
        amount = max(own, spent.used / spent.share * 1.1 - spent.cap)
        reason = f"At a cap: {spent}. Extending allows {_AMOUNTS[spent.unit](amount)} more."
        await self._agent.gate.debugger.hold(
            self._agent, len(self._node.steps), "before", "budget", reason
        )
        # Another agent's extension may have been enough for both.
        if any(meter.is_spent for meter in self.meters()):
            self._agent.session.record(BudgetExtended(spent.unit, amount, agent=self._node.id))

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """The agent's clock runs only in here: not while it waits for children or the user."""
        began, left = time.monotonic(), [(m.cap - m.used) * 60 for m in self._clocks()]
        limit = asyncio.timeout(min(left, default=None))
        try:
            try:
                async with limit:
                    yield
            finally:
                self._worked += time.monotonic() - began
        except TimeoutError:
            if not limit.expired():
                raise
            raise CapReachedError(min(self._clocks(), key=lambda m: m.cap - m.used)) from None


def _caps_of(node: AgentNode, limits: Limits) -> tuple[str, Caps]:
    return limits.at_depth(0 if node.start.block else min(node.depth, 2))


async def _check_calendar(journal: Journal, limits: Limits) -> None:
    today = datetime.date.today()
    month = today.replace(day=1)
    for name, cap, start, reset in (
        ("monthly", limits.monthly_cost, month, (month + datetime.timedelta(32)).replace(day=1)),
        ("daily", limits.daily_cost, today, today + datetime.timedelta(1)),
    ):
        if cap is not None and (spent := await journal.spent_since(start)) >= cap:
            raise AgentFailedError(
                "budget",
                f"The {name} cap of {money(cap)} is reached, with {money(spent)} spent "
                f"(limits.{name}_cost). It resets on {reset} at 00:00.",
            )
