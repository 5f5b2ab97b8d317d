"""The parent's end of the process that holds Chroma."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress
from hashlib import blake2b

from msgspec import Struct

from octitui.config.store import Config
from octitui.display import one_line
from octitui.errors import OctituiError
from octitui.processes.worker import Worker, WorkerError

ANSWER_SECONDS = 30


class Place(Struct, frozen=True):
    database: str
    folder: str
    lock: str
    url: str
    token: str
    model: str
    collection: str


class Chroma:
    def __init__(self, config: Config, database: str) -> None:
        self._config, self._database = config, database
        self._worker = Worker("octitui.knowledge.chroma_worker", self._environment)
        self._has_written = False

    def _environment(self) -> dict[str, str]:
        """Chroma takes settings from variables, which could send it to another server."""
        variables = self._config.secrets.for_commands(()).items()
        return {name: value for name, value in variables if not name.upper().startswith("CHROMA")}

    def place(self, library: str, model: str, dimensions: int) -> Place:
        paths, digest = self._config.paths, blake2b(model.encode(), digest_size=6).hexdigest()
        return Place(
            self._database,
            str(paths.home / "chroma"),
            str(paths.lock("chroma")),
            self._config.settings.knowledge.chroma_url.rstrip("/"),
            self._config.secrets.get("CHROMA_API_KEY"),
            model,
            f"octitui-{library}-{digest}-{dimensions}",
        )

    async def start(self) -> None:
        await self._worker.start()

    async def catch_up(self, place: Place, progress: Callable[[int], None]) -> None:
        """Give Chroma what SQLite has and it lacks. `progress` is told how much is left."""
        self._has_written = True
        try:
            async with aclosing(self._worker.call("catch_up", place=place)) as steps:
                while (left := await asyncio.wait_for(anext(steps, None), 120)) is not None:
                    progress(left)
        except (WorkerError, TimeoutError) as error:
            raise await self._failure(place, error) from error

    async def nearest(self, place: Place, vector: list[float], limit: int) -> tuple[list[int], int]:
        try:
            asking = self._worker.ask("nearest", place=place, vector=vector, limit=limit)
            found, newest = await asyncio.wait_for(asking, ANSWER_SECONDS)
        except (WorkerError, TimeoutError) as error:
            raise await self._failure(place, error) from error
        return found, newest

    async def _failure(self, place: Place, error: Exception) -> OctituiError:
        await self._worker.close()
        cause = one_line(self._config.secrets.mask(str(error))).rstrip(".") or "no answer came"
        if place.url:
            return OctituiError(f"The Chroma server failed: {cause}. Check knowledge.chromaUrl.")
        return OctituiError(f"Chroma failed: {cause}. Run: octitui knowledge index")

    async def close(self) -> None:
        if self._has_written and self._worker.pid:
            with suppress(WorkerError, TimeoutError):  # a write that is cut off costs a rebuild
                await asyncio.wait_for(self._worker.ask("ping"), 5)
        await self._worker.close()
