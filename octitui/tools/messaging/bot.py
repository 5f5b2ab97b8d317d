"""What the clients of chat services share."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, ClassVar

from octitui.config.sections.hooks import ChatSettings
from octitui.config.store import Config
from octitui.models.http import Http
from octitui.tools.messaging.addresses import Channel
from octitui.tools.service_calls import ServiceError

Before = Callable[[], Awaitable[None]] | None  # awaited at the last moment before a request
MAX_PIECES = 20
SEND_SECONDS = 1.0  # between two messages to one chat


class Bot(ABC):
    name: ClassVar[str]
    variable: ClassVar[str]  # holds the token

    def __init__(self, config: Config, http: Http) -> None:
        self.config, self.http = config, http
        self.connection = "not listening here"
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._free_at: defaultdict[str, float] = defaultdict(float)

    @property
    @abstractmethod
    def settings(self) -> ChatSettings: ...

    @abstractmethod
    def messages(self, channel: Channel, text: str, is_markdown: bool) -> list[dict[str, Any]]:
        """The text as request bodies, each short enough. It may import, so call it in a thread."""

    @abstractmethod
    async def post(self, message: dict[str, Any]) -> None: ...

    def pause_after(self, channel: Channel) -> float:
        return SEND_SECONDS

    @property
    def token(self) -> str:
        if not (token := self.config.secrets.get(self.variable)):
            fix = f"Run: octitui config set {self.variable}"
            raise ServiceError(f"{self.name} is not configured. {fix}")
        return token

    @property
    def is_configured(self) -> bool:
        return bool(self.config.secrets.get(self.variable))

    async def send(self, channel: Channel, text: str, is_markdown: bool, before: Before) -> None:
        messages = await asyncio.to_thread(self.messages, channel, text, is_markdown)
        if len(messages) > MAX_PIECES:
            raise ServiceError(f"The text would take over {MAX_PIECES} messages. Make it shorter.")
        async with self._turns[channel.id]:
            for message in messages:
                await asyncio.sleep(self._free_at[channel.id] - time.monotonic())
                if before:
                    await before()
                await self.post(message)
                self._free_at[channel.id] = time.monotonic() + self.pause_after(channel)
