"""The events that wait for one client."""

import asyncio

import msgspec

from octitui.server.wire import Json

MAX_BYTES = 8 * 2**20


class Outbox:
    """The agent never waits for a client. One that falls too far behind is dropped."""

    def __init__(self, is_socket: bool = False) -> None:
        self.is_socket = is_socket
        self.is_closed = False  # nothing more will be added
        self.dropped = asyncio.Event()
        self._lines: list[bytes] = []
        self._size = 0
        self._news = asyncio.Event()

    def put(self, event: Json) -> None:
        if self._size > MAX_BYTES:
            self.dropped.set()
        elif not self.is_closed:
            self._lines.append(line := msgspec.json.encode(event))
            self._size += len(line)
            self._news.set()

    def close(self) -> None:
        self.is_closed = True
        self._news.set()

    def discard(self) -> None:
        self._lines, self._size = [], 0

    async def take(self) -> list[bytes]:
        """Each as a line of JSON. None come only once it is closed."""
        while not (self._lines or self.is_closed):
            self._news.clear()
            await self._news.wait()
        lines = self._lines
        self.discard()
        return lines
