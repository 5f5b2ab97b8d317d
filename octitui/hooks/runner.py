"""Decides which runs may start and when, and logs how each ended."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from octitui.display import count, duration, one_line, well_formed
from octitui.errors import OctituiError
from octitui.hooks.actions import Actions
from octitui.hooks.definition import Hook, id_of
from octitui.hooks.matching import Match
from octitui.hooks.occurrences import Occurrence
from octitui.hooks.runs import Run
from octitui.hooks.store import Entry, State, Status, Store

if TYPE_CHECKING:
    from octitui.hooks.service import Hooks

MAX_CHAIN, MAX_ACTIVE, MAX_ERRORS, MAX_RUNS_A_MINUTE, MAX_WAITING_EACH = 3, 4, 5, 30, 1000
MAX_LOGGED_EVENT, MAX_LOGGED_TEXT = 1_000_000, 100_000
CLOSING_SECONDS = 3


class Runner:
    def __init__(self, hooks: "Hooks", store: Store) -> None:
        self._hooks, self.store, self._actions = hooks, store, Actions(hooks, store)
        self.waiting: list[Run] = []
        self.active: dict[str, Run] = {}  # by hook
        self.paused: dict[str, str] = {}  # why, by hook
        self._starts: defaultdict[str, deque[float]] = defaultdict(deque)
        self._tasks: set[asyncio.Task[None]] = set()
        self._in_order = asyncio.Lock()
        self._known: set[str] = set()  # kept runs that are, or lately were, in this process
        self.is_stopped = False

    def in_background(self, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._hooks.warn(self.explain(error))

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(done)

    def explain(self, error: BaseException) -> str:
        is_known = isinstance(error, OctituiError)
        return str(error) if is_known else self._hooks.parts.config.report_bug(error)

    async def fire(self, event: Occurrence) -> None:
        async with self._in_order:
            for match in await self._hooks.index.matches(event):
                run = Run(match.hook, event)
                if reason := match.error or self._loop_in(run) or self._no_room_for(run):
                    await self.log(run, "error" if match.error else "skipped", reason)
                else:
                    self.waiting.append(run)
            self.dispatch()

    def _loop_in(self, run: Run) -> str:
        """Why the run would go round in circles, or "". A guard is never too deep to run."""
        chain = run.event.chain
        story = " → ".join(map(id_of, (*chain, run.hook.key)))
        if run.hook.key in chain:
            return f"Stopped a loop: {run.hook.id} caused this event itself ({story})."
        is_too_long = len(chain) >= MAX_CHAIN and run.event.type != "before_tool"
        return f"Stopped a chain of more than {MAX_CHAIN} hooks ({story})." * is_too_long

    def _no_room_for(self, run: Run) -> str:
        if reason := self.paused.get(run.hook.key):
            return f"It is paused. {reason}"
        is_full = len(self.waiting) >= MAX_WAITING_EACH and (
            sum(each.hook.key == run.hook.key for each in self.waiting) >= MAX_WAITING_EACH
        )
        return f"{MAX_WAITING_EACH:,} of its runs are waiting already." * is_full

    async def keep(self, runs: list[Run], event: str) -> None:
        """Queue runs that no crash may lose. The writes just before are committed with them."""
        for run in runs:
            run.is_kept = True
            self._known.add(run.id)
            self.store.keep(run.id, run.hook.key, run.source, event)
        self.waiting += runs
        await self.store.commit()
        self.dispatch()

    async def recover(self) -> None:
        """Take over the runs that another process kept. Only the lock's holder may."""
        self._known = {run.id for run in (*self.waiting, *self.active.values())}
        for name, key, source, session, is_sending, text in await self.store.kept():
            if name in self._known:
                continue
            if hook := self._hooks.by_key.get(key):
                event = await asyncio.to_thread(Occurrence.decode, text)
                self.waiting.append(Run(hook, event, source, name, True, session, is_sending))
            elif key == id_of(key) and key not in self._hooks.broken:
                self.store.release(name)
                self.store.add(Entry(key, source, "skipped", error="Its file was deleted."))
        self.dispatch()

    def take_states(self, states: dict[str, State]) -> None:
        hooks = self._hooks.by_key
        pauses = {key: state.pause_of(hooks[key]) for key, state in states.items() if key in hooks}
        off = {key: "It is switched off." for key, hook in hooks.items() if not hook.file.enabled}
        self.paused = off | {key: reason for key, reason in pauses.items() if reason}
        self.dispatch()

    def dispatch(self) -> None:
        while len(self.active) < MAX_ACTIVE and not self.is_stopped:
            held = self.active.keys() | self.paused.keys()
            free = (run for run in self.waiting if run.hook.key not in held)
            if not (run := max(free, key=lambda each: each.hook.file.priority, default=None)):
                return
            starts = self._starts[run.hook.key]
            if len(starts) == MAX_RUNS_A_MINUTE and time.monotonic() - starts[0] < 60:
                self._pause(run.hook, f"It was fired over {MAX_RUNS_A_MINUTE} times in a minute.")
                continue
            self.waiting.remove(run)
            self.active[run.hook.key] = run
            self.in_background(self._take_turn(run))

    async def _take_turn(self, run: Run) -> None:
        key = run.hook.key
        try:
            current = self._hooks.by_key.get(key)
            if not (current and current.file.enabled):
                await self.log(run, "skipped", "It was switched off or deleted while this waited.")
                return
            run.hook, began = current, time.monotonic()
            entry = await self.carry_out(run)
            if entry.status != "skipped":
                self._starts[key] = deque([*self._starts[key], began], MAX_RUNS_A_MINUTE)
            if entry.status == "error":
                self._hooks.warn(f"The hook {current.id} failed: {one_line(entry.error, 500)}")
                if (await self.store.state(key)).errors >= MAX_ERRORS:
                    self._pause(current, f"It failed {MAX_ERRORS} times in a row.")
        finally:
            del self.active[key]
            self.dispatch()

    def _pause(self, hook: Hook, reason: str) -> None:
        self.paused[hook.key] = reason
        self._starts.pop(hook.key, None)
        self.store.set_state(hook.key, pause=reason, paused_digest=hook.digest, errors=0)
        self.store.add(Entry(hook.key, "hook", "skipped", error=f"Paused. {reason}"))
        waiting = sum(run.hook.key == hook.key for run in self.waiting)
        kept = f" Its {count(waiting, 'waiting run')} will be kept." if waiting else ""
        fix = f"Edit it, or run: octitui hooks resume {hook.id}"
        self._hooks.warn(f"The hook {hook.id} has paused. {reason}{kept} {fix}")

    async def awaited(self, match: Match, event: Occurrence) -> Entry:
        """Run a hook that a tool call waits for. Behind the queue it could wait for itself."""
        run = Run(match.hook, event)
        if reason := match.error or self._loop_in(run):
            return await self.log(run, "error" if match.error else "skipped", reason)
        return await self.carry_out(run)

    async def carry_out(self, run: Run) -> Entry:
        if run.source != "manual_test" and (reason := await self._limit_on(run.hook)):
            return await self.log(run, "skipped", reason)
        entry = Entry(run.hook.key, run.source)
        try:
            await self._actions.perform(run, entry)
        except asyncio.CancelledError:
            if not run.is_kept:  # else the next process goes on with it
                entry.status, entry.error = "error", "Stopped before it was done."
                await self._record(run, entry)
            raise
        except Exception as error:
            entry.status, entry.error = "error", self.explain(error)
        return await self._record(run, entry)

    async def _limit_on(self, hook: Hook) -> str:
        cooldown, most = hook.file.cooldown_seconds, hook.file.max_executions
        if not (cooldown or most):
            return ""
        state = await self.store.state(hook.key)
        if most and state.runs >= most:
            return f"It has run {count(most, 'time')}, which is its maxExecutions."
        left = state.last_at + cooldown - time.time()
        return f"It cools down for another {duration(left)}." if left > 0 else ""

    async def log(self, run: Run, status: Status, reason: str) -> Entry:
        """For a run that never began."""
        return await self._record(run, Entry(run.hook.key, run.source, status, error=reason))

    async def _record(self, run: Run, entry: Entry) -> Entry:
        mask = self._hooks.parts.config.secrets.mask

        def masked() -> str:
            entry.result = mask(well_formed(entry.result))[:MAX_LOGGED_TEXT]
            entry.error = mask(well_formed(entry.error))[:MAX_LOGGED_TEXT]
            event = run.event.encode()
            return mask(event) if len(event) <= MAX_LOGGED_EVENT else ""

        entry.duration_ms = round((time.time() - entry.at) * 1000)
        event = await asyncio.to_thread(masked)
        if run.is_kept:
            self.store.release(run.id)
        if entry.status != "skipped" and run.source != "manual_test":
            self.store.count_run(entry)
        self.store.add(entry, run.event.type if event else "", event)
        return entry

    async def settle(self) -> None:
        """Wait until nothing runs. The runs of a paused hook stay where they are."""
        while self._tasks:
            await asyncio.wait(self._tasks)
        await self.store.commit()

    async def stop(self) -> None:
        self.is_stopped = True
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=CLOSING_SECONDS)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        left, self.waiting = self.waiting, []
        for run in (each for each in left if not each.is_kept):
            await self.log(run, "skipped", "octitui closed while this waited.")
        await self.store.commit()
