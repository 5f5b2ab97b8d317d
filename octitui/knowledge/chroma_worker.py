"""The child process that holds Chroma, which keeps the GIL and cannot share its folder.

Processes take turns under a lock. A stamp tells each whether another has written since, and
whether a write was cut off. Then the folder is built anew from the vectors in SQLite.
"""

import asyncio
import os
import shutil
import sqlite3
from collections.abc import AsyncGenerator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import chromadb
import msgspec
import numpy as np
from filelock import FileLock

from octitui.knowledge.chroma import Place
from octitui.processes.serve import serve

BATCH, LOCK_WAIT_SECONDS, WRITING = 1000, 60, "writing"
_OPTIONS = {"hnsw": {"space": "cosine", "ef_search": 200}}


class _Chroma:
    def __init__(self) -> None:
        self._client: Any = None
        self._opened: tuple[str, str] | None = None  # the server's address, and the stamp
        self._collections: dict[str, Any] = {}

    @contextmanager
    def turn(self, place: Place) -> Iterator[Any]:
        """The collection, for this process alone."""
        folder = Path(place.folder)
        with FileLock(place.lock, timeout=LOCK_WAIT_SECONDS):
            stamp = "" if place.url else _read_stamp(folder)
            if (place.url, stamp) != self._opened:
                self._reopen(place, stamp)
            if place.url or place.collection not in self._collections:
                self._collections[place.collection] = self._client.get_or_create_collection(
                    place.collection,
                    configuration=_OPTIONS,
                    metadata={"added": 0, "removed": 0},
                    embedding_function=None,
                )
            yield self._collections[place.collection]

    def _reopen(self, place: Place, stamp: str) -> None:
        if self._client:
            self._client.close()
        self._client, self._opened, self._collections = None, None, {}
        settings = chromadb.Settings(anonymized_telemetry=False, _env_file=None)
        if place.url:
            url = urlsplit(place.url)
            port = url.port or (443 if url.scheme == "https" else 80)
            headers = {"X-Chroma-Token": place.token} if place.token else None
            self._client = chromadb.HttpClient(
                place.url, port, url.scheme == "https", headers, settings
            )
        else:
            if stamp == WRITING:
                shutil.rmtree(place.folder, ignore_errors=True)
                Path(place.folder).mkdir(exist_ok=True)
                stamp = _write_stamp(place)
            self._client = chromadb.PersistentClient(place.folder, settings)
        self._opened = place.url, stamp

    @contextmanager
    def writing(self, place: Place) -> Iterator[None]:
        if not place.url:
            _write_stamp(place, WRITING)
        yield
        self._opened = place.url, "" if place.url else _write_stamp(place)

    @contextmanager
    def mending(self, place: Place) -> Iterator[None]:
        """A folder that Chroma cannot use is built anew at the next turn."""
        try:
            yield
        except BaseException as error:  # a panic in Chroma's Rust is no Exception
            if not (place.url or isinstance(error, TimeoutError | sqlite3.Error)):
                _write_stamp(place, WRITING)
            self._opened = None
            raise RuntimeError(str(error) or type(error).__name__) from error


def _read_stamp(folder: Path) -> str:
    path = folder / "stamp"
    return (path.exists() and path.read_text()) or WRITING


def _write_stamp(place: Place, stamp: str = "") -> str:
    stamp = stamp or os.urandom(8).hex()
    Path(place.folder, "stamp").write_text(stamp)
    return stamp


_chroma = _Chroma()


def _copy_batch(place: Place) -> int:
    """Returns how many changes are left after this batch, or -1 if there were none."""
    with (
        _chroma.mending(place),
        _chroma.turn(place) as collection,
        closing(sqlite3.connect(place.database, timeout=LOCK_WAIT_SECONDS)) as database,
    ):
        marks = dict(collection.metadata)
        # Removals are read second, so that none of a vector in this batch is missed.
        added = database.execute(
            "SELECT id, data FROM vectors WHERE +model = ? AND id > ? ORDER BY id LIMIT ?",
            (place.model, marks["added"], BATCH),
        ).fetchall()
        removed = database.execute(
            "SELECT id, vector FROM removed_vectors WHERE id > ? ORDER BY id LIMIT ?",
            (marks["removed"], BATCH),
        ).fetchall()
        if not (added or removed):
            return -1
        with _chroma.writing(place):
            if added:
                vectors = np.array([np.frombuffer(data, np.float16) for _, data in added], "f4")
                collection.upsert([str(number) for number, _ in added], embeddings=vectors)
                marks["added"] = added[-1][0]
            if removed:
                collection.delete([str(vector) for _, vector in removed])
                marks["removed"] = removed[-1][0]
            collection.modify(metadata=marks)
        [(last,)] = database.execute("SELECT coalesce(max(id), 0) FROM vectors")
        return max(0, int(last - marks["added"]))


async def catch_up(place: dict[str, str]) -> AsyncGenerator[int, None]:
    while (left := _copy_batch(msgspec.convert(place, Place))) >= 0:
        yield left
        await asyncio.sleep(0.002)  # lets a search in, or a cancel


async def nearest(
    place: dict[str, str], vector: list[float], limit: int
) -> AsyncGenerator[Any, None]:
    """Yields the ids of the nearest vectors, and the highest id that Chroma has been given."""
    where = msgspec.convert(place, Place)
    with _chroma.mending(where), _chroma.turn(where) as collection:
        found = collection.query(query_embeddings=[vector], n_results=limit, include=[])
        answer = list(map(int, found["ids"][0])), collection.metadata["added"]
    yield answer


async def ping() -> AsyncGenerator[None, None]:
    yield None


if __name__ == "__main__":
    serve(catch_up, nearest, ping)
