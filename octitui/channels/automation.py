"""Runs schedules, the webhook listener and the chat channels, in one process at a time."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from octitui.engine import Engine
from octitui.errors import OctituiError
from octitui.tools.messaging.messenger import Tell

if TYPE_CHECKING:
    from octitui.hooks.scheduler import Scheduler

LOCK_SECONDS, RETRY_SECONDS = 2, 30
Duties = dict[tuple[object, ...], Callable[[], Awaitable[None]]]  # by all that each depends on


@asynccontextmanager
async def automation(
    engine: Engine, tell: Tell, webhook_port: int | None = None
) -> AsyncIterator[None]:
    """Leaving it stops the engine's hooks for good."""
    hooks, supervisor = engine.hooks, _Supervisor(engine, tell, webhook_port)
    hooks.messenger.terminal = tell
    await hooks.load()
    hooks.listeners.append(supervisor.changed.set)
    hooks.closing.push_async_callback(_end, asyncio.create_task(supervisor.run()))
    try:
        yield
    finally:
        await hooks.stop()


async def _end(*tasks: asyncio.Task[None]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


class _Supervisor:
    def __init__(self, engine: Engine, tell: Tell, webhook_port: int | None) -> None:
        self._engine, self._hooks, self._tell, self._port = engine, engine.hooks, tell, webhook_port
        self._running: dict[tuple[object, ...], asyncio.Task[None]] = {}
        self._scheduler: Scheduler | None = None
        self._since = time.time()
        self.changed = asyncio.Event()

    async def run(self) -> None:
        try:
            await self._keep_up(self._supervise)
        finally:
            await _end(*self._running.values())

    async def _supervise(self) -> None:
        hooks = self._hooks
        while True:
            self.changed.clear()
            duties = self._duties()
            was_elsewhere = hooks.is_elsewhere
            hooks.is_elsewhere = bool(duties) and not await hooks.take_lock()
            if hooks.is_elsewhere != was_elsewhere:
                hooks.changed()
            if not hooks.is_elsewhere:
                await _end(*(self._running.pop(key) for key in self._running.keys() - duties))
                for key in duties.keys() - self._running:
                    self._running[key] = asyncio.create_task(self._keep_up(duties[key]))
                if duties:
                    await (await hooks.runner()).recover()
                if self._scheduler:
                    self._scheduler.changed.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(LOCK_SECONDS if hooks.is_elsewhere else None):
                    await self.changed.wait()

    def _duties(self) -> Duties:
        config, hooks = self._engine.config, self._hooks
        duties: Duties = {}
        if any(hook.file.trigger.type == "schedule" for hook in hooks.by_key.values()):
            duties["schedules",] = self._keep_schedules
        if "webhook" in hooks.index.by_type:
            port = config.settings.hooks.port if self._port is None else self._port
            duties["webhooks", port] = partial(self._serve_webhooks, port)
        for kind, variable in (("telegram", "TELEGRAM_BOT_TOKEN"), ("slack", "SLACK_APP_TOKEN")):
            bot, token = hooks.messenger.bots[kind], config.secrets.get(variable)
            # A token that is merely in the environment may be another program's bot.
            if token and (bot.settings.users or variable in config.secrets.saved):
                key = kind, token, config.secrets.get(bot.variable), bot.settings.url
                duties[key] = partial(self._listen, kind)
        return duties

    async def _keep_up(self, duty: Callable[[], Awaitable[None]]) -> None:
        """Try again after a failure, which is told once."""
        told = ""
        while True:
            try:
                await duty()
            except Exception as error:
                is_known = isinstance(error, OctituiError)
                problem = str(error) if is_known else self._engine.config.report_bug(error)
                if problem != told:
                    self._tell(told := problem, "error")
            await asyncio.sleep(RETRY_SECONDS)

    async def _keep_schedules(self) -> None:
        runner = await self._hooks.runner()
        await asyncio.to_thread(__import__, "octitui.hooks.scheduler")
        from octitui.hooks.scheduler import Scheduler

        self._scheduler = Scheduler(self._hooks, runner, self._since)
        await self._scheduler.run()

    async def _serve_webhooks(self, port: int) -> None:
        await asyncio.to_thread(__import__, "octitui.channels.webhooks")
        from octitui.channels.webhooks import serve_webhooks

        await serve_webhooks(self._hooks, port)

    async def _listen(self, kind: str) -> None:
        from octitui.channels.chats import Chats
        from octitui.channels.slack import receive_slack
        from octitui.channels.telegram import receive_telegram

        chats = Chats(self._engine, kind, await self._hooks.runner())
        await chats.keep_connected(receive_slack if kind == "slack" else receive_telegram)
