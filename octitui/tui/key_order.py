"""In a burst of keys, as over SSH, each must find the screen that the one before it left."""

import asyncio
import time
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

from textual import events
from textual.app import App
from textual.widgets import TextArea
from textual.worker import Worker

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp

FIELD_SECONDS, WORK_SECONDS = 0.2, 1.0  # the longest that a key waits for the one before it


class KeyOrder:
    def __init__(self, app: "OctituiApp") -> None:
        self._app = app
        self._held: deque[events.Key] | None = None
        self._work: set[Worker[object]] = set()  # the last that a pane began

    async def put(self, key: events.Key) -> None:
        if self._held is not None:
            self._held.append(key)
        elif started := await self._deliver(key):
            # The app's own queue must go on meanwhile: the work may be waiting for it.
            self._held = deque()
            self._app.run_worker(self._release(self._held, started), group="keys")

    async def _release(self, held: deque[events.Key], started: Collection[Worker[object]]) -> None:
        try:
            await self._until_settled(started)
            while held:
                await self._until_settled(await self._deliver(held.popleft()))
        finally:
            self._held = None

    async def _until_settled(self, started: Collection[Worker[object]]) -> None:
        """Until the work is done, or has opened a dialog."""
        app, deadline = self._app, time.monotonic() + WORK_SECONDS
        while not all(each.is_finished for each in started) and time.monotonic() < deadline:
            if len(app.screen_stack) > 1 and app.screen.is_mounted and app.screen.size:
                return
            await asyncio.sleep(0.005)

    async def _deliver(self, key: events.Key) -> Collection[Worker[object]]:
        """Returns the work that a pane began for it, or that goes on now that a dialog is shut."""
        app, before = self._app, set(self._app.workers)
        pane, focused, screen = app.desk.shown, app.focused, app.screen
        if focused and pane in focused.ancestors and await pane.take_key(key):
            app.request_frame(at_once=True)
            self._work = set(app.workers) - before
            return self._work
        await App.on_event(app, key)
        is_in_field = isinstance(focused, TextArea) and focused is not app.desk.prompt
        may_leave = key.key == "tab" or (key.key == "enter" and len(app.screen_stack) > 1)
        if focused and (is_in_field or may_leave):
            # Like the key, this goes through the screen's queue and then the field's.
            screen.call_later(focused.call_later, (handled := asyncio.Event()).set)
            with suppress(TimeoutError):
                await asyncio.wait_for(handled.wait(), FIELD_SECONDS)
        return self._work if app.screen is not screen else ()
