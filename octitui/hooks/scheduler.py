"""Fires schedules. Each slot is written down with its run, so that no crash repeats or loses it."""

import asyncio
import time
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING

from octitui.hooks import schedules
from octitui.hooks.definition import Hook
from octitui.hooks.matching import Index, why_not
from octitui.hooks.occurrences import Occurrence, about_slot
from octitui.hooks.runner import Runner
from octitui.hooks.runs import Run

if TYPE_CHECKING:
    from octitui.hooks.service import Hooks

CHECK_SECONDS = 30  # timers stand still while the computer sleeps, and the clock does not
LATE_SECONDS = 60
OLDEST_REMINDER = 30 * 86400  # a new `at` that is older has a mistyped date


def signature(hook: Hook) -> str:
    """Times that passed while a hook was off, or had another schedule, were not missed."""
    trigger = hook.file.trigger
    if trigger.at:
        return str(schedules.moment(trigger).timestamp())
    return f"{trigger.cron}|{trigger.timezone}" if hook.file.enabled else ""


class Scheduler:
    def __init__(self, hooks: "Hooks", runner: Runner, since: float) -> None:
        """A time before `since` has been missed."""
        self._hooks, self._runner, self._since = hooks, runner, since
        self._index: Index | None = None
        self._due: dict[str, datetime] = {}
        self.changed = asyncio.Event()

    async def run(self) -> None:
        while True:
            self.changed.clear()
            await self.tick(time.time())
            soonest = min((each.timestamp() for each in self._due.values()), default=float("inf"))
            with suppress(TimeoutError):
                async with asyncio.timeout(min(CHECK_SECONDS, soonest - time.time())):
                    await self.changed.wait()

    async def tick(self, now: float) -> None:
        if self._index is not self._hooks.index:
            self._index = self._hooks.index
            await self._plan(now)
        for hook in self._index.by_type.get("schedule", ()):
            if (due := self._due.get(hook.key)) and due.timestamp() <= now:
                await self._fire(hook, schedules.latest_time(hook.file.trigger, due, now), now)
                del self._due[hook.key]
                self._due |= _next_due({hook.key: (hook, now)})

    async def _plan(self, now: float) -> None:
        store, starts = self._runner.store, {}
        states = await store.states()
        for hook in self._hooks.by_key.values():
            if hook.file.trigger.type == "schedule":
                state = states.get(hook.key)
                if state and state.schedule == signature(hook):
                    slot = state.slot
                else:
                    slot = now - OLDEST_REMINDER if hook.file.trigger.at else now
                    store.set_state(hook.key, schedule=signature(hook), slot=slot)
                if hook.file.enabled:
                    starts[hook.key] = hook, slot
        self._due = await asyncio.to_thread(_next_due, starts)

    async def _fire(self, hook: Hook, slot: datetime, now: float) -> None:
        runner, trigger = self._runner, hook.file.trigger
        run = Run(hook, Occurrence("schedule", about_slot(trigger, slot)), "recurring_task")
        reason = await asyncio.to_thread(why_not, hook.file, run.event)
        if trigger.missed == "skip" and slot.timestamp() < max(self._since, now - LATE_SECONDS):
            reason = f"Missed {schedules.time_text(slot)}, while octitui was not running."
        elif hook.key in runner.paused:
            reason = f"It is paused. {runner.paused[hook.key]}"
        elif hook.key in runner.active or any(r.hook.key == hook.key for r in runner.waiting):
            reason = "Its last run has not ended."
        runner.store.set_state(hook.key, slot=now)
        if reason:
            await runner.log(run, "skipped", reason)
        else:
            await runner.keep([run], run.event.encode())


def _next_due(starts: dict[str, tuple[Hook, float]]) -> dict[str, datetime]:
    return {
        key: due
        for key, (hook, after) in starts.items()
        for due in schedules.next_times(hook.file.trigger, after, 1)
    }
