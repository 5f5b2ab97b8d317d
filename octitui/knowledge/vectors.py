"""Search by meaning: each passage's vector, kept in SQLite and indexed by Chroma."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from octitui.knowledge.chroma import Chroma, Place
from octitui.knowledge.store import Store, as_array
from octitui.models.embeddings import BATCH, Embedder

if TYPE_CHECKING:
    from octitui.models.embeddings import Vectors

Progress = Callable[[str, int, int], None]  # what is going on, how much is done, and of how much
_LAST_EMBEDDED = "(SELECT coalesce(max(passage), 0) FROM vectors WHERE model = ?1)"


class VectorIndex:
    def __init__(self, store: Store, embedder: Embedder, chroma: Chroma, lock: Path) -> None:
        self._store, self._database, self._lock = store, store.database, lock
        self._embedder, self._chroma = embedder, chroma
        self.is_chroma_behind = False

    async def waiting(self) -> int:
        """How many passages have no vector from the model in use."""
        query = f"SELECT count(*) FROM passages WHERE id > {_LAST_EMBEDDED}"
        return int(await self._store.value(query, self._embedder.name))

    async def former_model(self) -> str:
        """The one that the library was last complete for, if another is now in use."""
        model = await self._store.value("SELECT model FROM library")
        return "" if model == self._embedder.name else str(model)

    async def embed_waiting(self, progress: Progress) -> None:
        """Each batch is saved, so a later run goes on from it."""
        query = f"SELECT id, heading, text FROM passages WHERE id > {_LAST_EMBEDDED} ORDER BY id"
        done = 0
        while waiting := await self.waiting():
            progress("Embedding passages", done, done + waiting)
            async with self._turn():
                model = self._embedder.name
                if rows := list(await self._database.read(f"{query} LIMIT {BATCH}", model)):
                    vectors = await self._embedder.embed([f"{row[1]}\n{row[2]}" for row in rows])
                    if await self._fits(model, vectors.shape[1]):
                        await self.save(model, [row[0] for row in rows], vectors)
            done += len(rows)
        if await self._store.value("SELECT model FROM library") != self._embedder.name:
            self._database.write("UPDATE library SET model = ?", self._embedder.name)
            await self._database.commit()

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Or two processes would each pay for the same batch."""
        from filelock import AsyncFileLock

        async with AsyncFileLock(self._lock, run_in_executor=False):
            yield

    async def save(self, model: str, passages: list[int], vectors: "Vectors") -> None:
        for passage, vector in zip(passages, vectors.astype("float16"), strict=True):
            self._database.write(
                """INSERT OR IGNORE INTO vectors (passage, model, data)
                SELECT id, ?, ? FROM passages WHERE id = ?""",
                *(model, vector.tobytes(), passage),
            )
        await self._database.commit()

    async def _dimensions(self, model: str) -> int:
        query = "SELECT length(data) / 2 FROM vectors WHERE model = ? LIMIT 1"
        return int(await self._store.value(query, model) or 0)

    async def _fits(self, model: str, dimensions: int) -> bool:
        """A server can put another model behind the same name. Its old vectors are then dropped."""
        if (stored := await self._dimensions(model)) in (0, dimensions):
            return True
        self._database.write("DELETE FROM vectors WHERE model = ?", model)
        self._database.write("UPDATE library SET model = ?", f"{model} with {stored} dimensions")
        await self._database.commit()
        return False

    async def _place(self, dimensions: int) -> Place:
        library = await self._store.value("SELECT id FROM library")
        return self._chroma.place(library, self._embedder.name, dimensions)

    async def update_chroma(self, progress: Progress, verify: bool = False) -> None:
        """If nothing is new since the last time, Chroma is opened only to `verify` that."""
        most = 0

        def report(left: int) -> None:
            nonlocal most
            most = max(most, left)
            progress("Building the vector index", most - left, most)

        place = await self._place(dimensions := await self._dimensions(self._embedder.name))
        [(done, *newest)] = await self._database.read(
            """SELECT in_chroma, (SELECT max(id) FROM vectors),
            (SELECT max(id) FROM removed_vectors) FROM library"""
        )
        mark = f"{place.collection} {zlib.crc32(place.url.encode())} {newest}"
        if dimensions and (verify or mark != done):
            await self._chroma.catch_up(place, report)
            self._database.write("UPDATE library SET in_chroma = ?", mark)
            await self._database.commit()
        self.is_chroma_behind = False

    async def embed_query(self, query: str) -> "Vectors":
        vector: Vectors = (await self._embedder.embed([query]))[0]
        await self._fits(self._embedder.name, len(vector))
        return vector

    async def nearest(self, vector: "Vectors", limit: int) -> dict[int, float]:
        """Cosines by passage. What Chroma has not been given yet is compared directly."""
        place = await self._place(len(vector))
        found, newest = await self._chroma.nearest(place, vector.tolist(), limit)
        columns = "SELECT passage, data FROM vectors WHERE +model = ?1"
        indexed = await self._database.read(
            f"{columns} AND id IN (SELECT value FROM json_each(?2))", place.model, as_array(found)
        )
        rest = list(await self._database.read(f"{columns} AND id > ?2", place.model, newest))
        self.is_chroma_behind = bool(rest) or len(list(indexed)) < len(found)
        return await _cosines(vector, [*indexed, *rest])

    async def compare(self, vector: "Vectors", passages: Collection[int]) -> dict[int, float]:
        query = """SELECT passage, data FROM vectors
            WHERE model = ? AND passage IN (SELECT value FROM json_each(?))"""
        rows = await self._database.read(query, self._embedder.name, as_array(passages))
        return await _cosines(vector, list(rows))


async def _cosines(vector: "Vectors", rows: list[Any]) -> dict[int, float]:
    import numpy as np

    def compute() -> dict[int, float]:
        stored = np.frombuffer(b"".join(data for _, data in rows), np.float16)
        cosines = stored.reshape(len(rows), len(vector)).astype(np.float32) @ vector
        return dict(zip((passage for passage, _ in rows), cosines.tolist(), strict=True))

    return await asyncio.to_thread(compute) if len(rows) > 500 else compute()
