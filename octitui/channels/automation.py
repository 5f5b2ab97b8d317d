from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from octitui.engine import Engine
from octitui.journal.events import Level


@asynccontextmanager
async def automation(
    engine: Engine, tell: Callable[[str, Level], None], webhook_port: int | None = None
) -> AsyncIterator[None]:
    """Run schedules, the webhook listener and the chat channels."""
    yield
