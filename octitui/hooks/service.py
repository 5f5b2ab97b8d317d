"""The hooks of one engine. With none on disk it loads, opens and runs nothing."""

import asyncio
import hashlib
import os
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from octitui.agent.parts import Parts
from octitui.agent.session import Session
from octitui.agent.tool import Arguments, Tool, ToolContext, ToolResult
from octitui.config.cache import Cache
from octitui.config.catalog import YAML, Catalog
from octitui.config.files import decode, read_bytes
from octitui.errors import FileError, Issue, SetupError, suggest
from octitui.hooks import watching
from octitui.hooks.definition import Hook, HookFile, id_of
from octitui.hooks.delegating import ROLE, delegate_again
from octitui.hooks.matching import Index
from octitui.hooks.occurrences import Occurrence
from octitui.hooks.scheduling_tools import SchedulingTools
from octitui.journal.events import Event
from octitui.swarm.service import Swarm
from octitui.tools.messaging.messenger import Messenger
from octitui.tools.n8n import N8n

if TYPE_CHECKING:
    from filelock import BaseFileLock

    from octitui.hooks.runner import Runner


class Hooks:
    def __init__(self, parts: Parts, swarm: Swarm) -> None:
        self.parts, self.swarm = parts, swarm
        self.messenger, self.n8n = Messenger(parts), N8n(parts)
        self.folder, self._database = (parts.config.paths.home / n for n in ("hooks", "hooks.db"))
        self.by_key: dict[str, Hook] = {}
        self.index = Index()
        self.broken: dict[str, FileError] = {}  # by key. Each may have a last good version.
        self.broken_guards: list[tuple[FileError, list[str]]] = []  # those with none
        self.warnings: list[str] = []
        self.chains: WeakKeyDictionary[Session, tuple[str, ...]] = WeakKeyDictionary()
        self.listeners: list[Callable[[], object]] = []  # told when the hooks are not as they were
        self.changed: Callable[[], object] = str  # told of that too, and of each entry in the log
        self.webhook_address = ""  # while this process listens
        self.is_elsewhere = False  # another process has the lock
        self.closing = AsyncExitStack()  # for what feeds the runner
        self._catalog: Catalog[Hook] | None = None
        self._parsed: dict[str, HookFile] = {}  # in an earlier run, by digest
        self._runner: Runner | None = None
        self._lock: BaseFileLock | None = None
        self._loading, self._opening, self._stopping = (asyncio.Lock() for _ in range(3))
        parts.toolbox.add(SchedulingTools(self).family)
        swarm.turns.beforehand.append(self.load)
        parts.gate.guards.append(self._guard)
        parts.gate.revisers.append(self._revise)
        swarm.session_listeners.append(self._watch)
        swarm.reruns.command_work[ROLE] = partial(delegate_again, swarm.children)

    async def load(self, session: Session | None = None) -> None:
        """Before the first turn at the latest."""
        if not self._catalog:
            async with self._loading:
                if not self._catalog:
                    await self._take_in(await asyncio.to_thread(self._open_catalog))

    def _open_catalog(self) -> Catalog[Hook]:
        cache = Cache(self.parts.config.paths, "hooks-1", dict[str, HookFile])
        self._parsed = cache.read()
        catalog = self.parts.config.catalog("hooks", YAML, self.read)
        parsed = {hook.digest: hook.file for hook in catalog.items.values()}
        if parsed.keys() != self._parsed.keys():
            cache.save(parsed)
        return catalog

    async def refresh(self) -> None:
        """After the settings' files were read again."""
        await self.load()
        async with self._loading:
            assert self._catalog
            await self._take_in(self._catalog)

    async def reload(self) -> None:
        """After a hook's file was written."""
        await asyncio.to_thread(self.parts.config.reload)
        await self.refresh()

    def key_of(self, path: Path) -> str:
        """Two projects may each have a hook of one name."""
        if (folder := path.parent) == self.folder:
            return path.stem.lower()
        return f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}/{path.stem.lower()}"

    def read(self, path: Path, text: str) -> Hook:
        from octitui.hooks.reader import read_hook

        digest = hashlib.sha256(text.encode()).hexdigest()
        file = self._parsed.get(digest) or read_hook(path, text)
        return Hook(self.key_of(path), path, file, digest)

    async def _take_in(self, catalog: Catalog[Hook]) -> None:
        await asyncio.to_thread(self._survey, catalog)
        has_history = await asyncio.to_thread(self._database.exists)
        if self.by_key or has_history:
            await self._update_states(await self.runner())
        self._catalog = catalog
        for listener in (*self.listeners, self.changed):
            listener()

    def _survey(self, catalog: Catalog[Hook]) -> None:
        by_key = {hook.key: hook for hook in catalog.items.values()}
        self.broken = {self.key_of(problem.path): problem for problem in catalog.problems}
        self.broken_guards = [
            (problem, watching.guarded_by(_text_of(problem.path)))
            for key, problem in self.broken.items()
            if key not in by_key
        ]
        if by_key != self.by_key:
            self.by_key, self.index = by_key, Index(by_key.values())
        self.warnings = []
        if by_key:
            from octitui.hooks.lint import warnings

            enabled = (hook for hook in by_key.values() if hook.file.enabled)
            self.warnings = [
                f"{hook.path}: {each.message}"
                for hook in enabled
                for each in warnings(self, hook.file)
            ]

    async def _update_states(self, runner: "Runner") -> None:
        from octitui.hooks.store import Entry

        store = runner.store
        states = await store.states()
        for hook in self.index.by_type.get("before_tool", ()):
            if hook.key not in states or not states[hook.key].guard_file:
                store.set_state(hook.key, guard_file=str(hook.path))
        for key in states.keys() - self.by_key.keys() - self.broken.keys():
            guard_file = states[key].guard_file
            if guard_file and not await asyncio.to_thread(os.path.exists, guard_file):
                problem = f"The hook {id_of(key)} was deleted, and guards no tool call any more."
                store.add(Entry(key, "hook", "skipped", error=problem))
                self.warnings.append(problem)
                store.forget(key)
            elif key == id_of(key):
                store.forget(key)
        runner.take_states(states)

    async def runner(self) -> "Runner":
        async with self._opening:
            if not self._runner:
                await asyncio.to_thread(__import__, "octitui.hooks.runner")
                from octitui.hooks.runner import Runner
                from octitui.hooks.store import Store

                self._runner = Runner(self, await Store.open(self._database))
                # Added late, so that runs are stopped before the engine stops their turns.
                self.parts.closing.push_async_callback(self._close)
                self._runner.store.changed = lambda: self.changed()
            return self._runner

    async def take_lock(self) -> bool:
        """Whether this is the process that runs schedules, webhooks and chat channels."""
        self._lock = self._lock or await self.parts.journal.lock("automation", wait=0)
        return bool(self._lock)

    def set_webhook_address(self, address: str) -> None:
        self.webhook_address = address
        self.changed()

    async def stop(self) -> None:
        """The lock goes last, or its next holder could take over a run that is still going."""
        async with self._stopping:
            await self.closing.aclose()
            if self._runner:
                await self._runner.stop()
            if self._lock:
                self._lock.release()

    async def _close(self) -> None:
        await self.stop()
        if self._runner:
            await self._runner.store.close()

    def find(self, name: str) -> Hook:
        by_id = {hook.id: hook for hook in self.by_key.values()}
        name = name.strip().lower().removesuffix(".yaml")
        if name in by_id:
            return by_id[name]
        for key, problem in self.broken.items():
            if id_of(key) == name:
                raise problem
        hint = suggest(name, by_id) if by_id else f"There are none in {self.folder}."
        raise SetupError(f'There is no hook "{name}". {hint}')

    def check(self, path: Path, text: str | None = None) -> list[Issue]:
        """Reads the disk, unless `text` is given. Call it in a thread."""
        from octitui.hooks.lint import lint

        try:
            return lint(self, path, decode(path, read_bytes(path)) if text is None else text)
        except FileError as error:
            return [Issue.of(error)]

    def fire(self, event: Occurrence) -> None:
        """Queue a run of each hook that matches."""
        if self._runner and not self._runner.is_stopped and event.type in self.index.by_type:
            self._runner.in_background(self._runner.fire(event))

    async def settle(self) -> None:
        """Wait for all that has been fired, and for what that fires."""
        if self._runner:
            await self._runner.settle()

    def warn(self, text: str) -> None:
        if self.messenger.terminal:
            self.messenger.terminal(text, "warning")

    def _watch(self, session: Session) -> None:
        self.messenger.sessions.setdefault(session.id, session)
        session.listen(partial(self._hear, session))

    def _hear(self, session: Session, event: Event) -> None:
        if self.index.by_type:
            watching.hear(self, session, event)

    async def _guard(self, context: ToolContext, tool: Tool, arguments: Arguments) -> None:
        if self.broken_guards or "before_tool" in self.index.by_type:
            await watching.guard(self, context)

    async def _revise(self, context: ToolContext, tool: Tool, result: ToolResult) -> ToolResult:
        is_wanted = "tool_executed" in self.index.by_type
        return await watching.add_feedback(self, context, result) if is_wanted else result


def _text_of(path: Path) -> str:
    """As much of it as can be read, whatever its encoding."""
    try:
        return read_bytes(path).decode(errors="replace").replace("\0", "")
    except FileError:
        return ""
