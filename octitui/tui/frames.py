"""Decides when the screen is redrawn, however fast events come."""

import asyncio
import time
from collections.abc import Callable

FRAME_SECONDS = 0.05
TICK_SECONDS = 0.2  # for spinners and clocks
TYPING_SECONDS = 0.5


class Frames:
    def __init__(self, draw: Callable[[], bool]) -> None:
        """`draw` returns whether something on the screen moves by itself."""
        self._draw = draw
        self._timer: asyncio.TimerHandle | None = None
        self._earliest = self._typed_at = 0.0

    def note_key(self, is_typing: bool) -> None:
        """Any other key, such as Enter, ends the typing."""
        self._typed_at = time.monotonic() if is_typing else 0
        if not is_typing:
            self._earliest = 0

    def request(self, at_once: bool = False) -> None:
        self._schedule(0 if at_once else self._earliest)

    def _schedule(self, when: float) -> None:
        if not self._timer or when < self._timer.when():
            self.stop()
            self._timer = asyncio.get_running_loop().call_at(when, self._run)

    def _run(self) -> None:
        self._timer, began = None, time.monotonic()
        is_moving = self._draw()
        # A key that arrives during a frame waits for it. So there are fewer frames while the user
        # types, and after a slow one.
        usual = TICK_SECONDS if began - self._typed_at < TYPING_SECONDS else FRAME_SECONDS * 0.9
        self._earliest = began + max(usual, 4 * (time.monotonic() - began))
        if is_moving:
            self._schedule(max(self._earliest, began + TICK_SECONDS))

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
