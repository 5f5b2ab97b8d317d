"""Decides when the screen is redrawn, however fast events come."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

FRAME_SECONDS = 0.05
TICK_SECONDS = 0.2  # for spinners and clocks
ECHO_SECONDS, PAUSE_SECONDS = 0.008, 0.3
SEND_SECONDS = 1 / 60


class Frames:
    def __init__(self, draw: Callable[[], bool]) -> None:
        """`draw` returns whether something on the screen moves by itself."""
        self._draw = draw
        self._timer: asyncio.TimerHandle | None = None
        self._earliest = self._rested_at = self._typed_at = 0.0
        self._until_drawn = ExitStack()

    def note_key(self, is_typing: bool) -> None:
        """A key that arrives during a frame waits for it. So while the user types, frames come
        just after an echo, when the next key is furthest away, or once the typing pauses."""
        self._typed_at = time.monotonic() if is_typing else 0
        self._earliest = max(self._typed_at + ECHO_SECONDS, self._rested_at) if is_typing else 0
        if self._timer and is_typing:
            self.request()

    def note_send(self, no_painting: AbstractContextManager[None]) -> None:
        """A frame now would hold the message up, and show it in neither the prompt nor the chat."""
        self._until_drawn.enter_context(no_painting)
        self._earliest = time.monotonic() + SEND_SECONDS
        self.request()

    def request(self, at_once: bool = False) -> None:
        self._schedule(0 if at_once else self._earliest)

    def _schedule(self, when: float) -> None:
        if not self._timer or when < self._timer.when():
            self.stop()
            self._timer = asyncio.get_running_loop().call_at(when, self._run)

    def _run(self) -> None:
        self._timer, began = None, time.monotonic()
        with self._until_drawn:
            is_moving = self._draw()
        self._rested_at = began + max(FRAME_SECONDS * 0.9, 4 * (time.monotonic() - began))
        self._earliest = max(self._rested_at, self._typed_at + PAUSE_SECONDS)
        if is_moving:
            self._schedule(max(self._earliest, began + TICK_SECONDS))

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
