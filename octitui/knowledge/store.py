"""The knowledge base's SQLite file. It holds everything, so that Chroma can be rebuilt from it."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from octitui.journal.database import Database
from octitui.journal.migrations import Migrations
from octitui.knowledge.keywords import searchable
from octitui.tools.documents.passage import Passage

MIGRATIONS: Migrations = (
    (
        # One row. The id keeps two homes apart on one Chroma server. The rest is what was last
        # finished: embedding with that model, and giving Chroma the vectors.
        "CREATE TABLE library (id TEXT NOT NULL, model TEXT NOT NULL, in_chroma TEXT NOT NULL)",
        "INSERT INTO library VALUES (lower(hex(randomblob(8))), '', '')",
        "CREATE TABLE sources (path TEXT PRIMARY KEY, is_excluded INTEGER NOT NULL)",
        """CREATE TABLE files (
            id INTEGER PRIMARY KEY,
            path TEXT NOT NULL UNIQUE,
            stamp TEXT NOT NULL,
            problem TEXT NOT NULL,
            passages INTEGER NOT NULL
        )""",
        # Ids only grow, here and in `vectors`, so one number tells how far a later stage has come.
        """CREATE TABLE passages (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            file INTEGER NOT NULL,
            digest TEXT NOT NULL,
            position INTEGER NOT NULL,
            line INTEGER NOT NULL,
            page INTEGER NOT NULL,
            trail TEXT NOT NULL,
            text TEXT NOT NULL,
            heading TEXT NOT NULL,
            body TEXT,
            UNIQUE (file, digest)
        )""",
        """CREATE VIRTUAL TABLE words USING fts5 (
            heading, body, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
        )""",
        """CREATE TABLE vectors (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            passage INTEGER NOT NULL,
            model TEXT NOT NULL,
            data BLOB NOT NULL,
            UNIQUE (passage, model)
        )""",
        "CREATE INDEX vectors_by_model ON vectors (model, passage)",
        "CREATE TABLE removed_vectors (id INTEGER PRIMARY KEY, vector INTEGER NOT NULL)",
        """CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN
            INSERT INTO words (rowid, heading, body)
            VALUES (new.id, new.heading, coalesce(new.body, new.text));
        END""",
        """CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN
            INSERT INTO words (words, rowid, heading, body)
            VALUES ('delete', old.id, old.heading, coalesce(old.body, old.text));
            DELETE FROM vectors WHERE passage = old.id;
        END""",
        """CREATE TRIGGER vector_removed AFTER DELETE ON vectors BEGIN
            INSERT INTO removed_vectors (vector) VALUES (old.id);
        END""",
        """CREATE TRIGGER file_removed AFTER DELETE ON files BEGIN
            DELETE FROM passages WHERE file = old.id;
        END""",
    ),
)
# In every query that has it, ?1 is a file or a folder. "0" is the character after "/".
UNDER = "(path = ?1 OR path > rtrim(?1, '/') || '/' AND path < rtrim(?1, '/') || '0')"
_FILE = "(SELECT id FROM files WHERE path = ?1)"
_COLUMNS = "digest", "position", "line", "page", "trail", "text", "heading", "body"
_ADD_PASSAGES = f"""
    INSERT INTO passages (file, {", ".join(_COLUMNS)})
    SELECT {_FILE}, {", ".join(f"json_extract(value, '$[{n}]')" for n in range(len(_COLUMNS)))}
    FROM json_each(?2) WHERE true
    ON CONFLICT (file, digest) DO UPDATE
    SET position = excluded.position, line = excluded.line, page = excluded.page"""
_DROP_OTHERS = f"""
    DELETE FROM passages WHERE file = {_FILE} AND digest NOT IN (SELECT value FROM json_each(?2))"""


class StoredFile(NamedTuple):
    path: str
    stamp: str
    problem: str  # why it was skipped
    passages: int


def as_array(values: Iterable[Any]) -> str:
    """For json_each."""
    return msgspec.json.encode(list(values)).decode()


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database

    async def value(self, query: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        return next((row[0] for row in await self.database.read(query, *values)), None)

    async def sources(self, is_excluded: bool = False) -> list[str]:
        query = "SELECT path FROM sources WHERE is_excluded = ? ORDER BY path"
        return [path for (path,) in await self.database.read(query, is_excluded)]

    async def add_source(self, path: str) -> None:
        self.database.write("INSERT OR REPLACE INTO sources VALUES (?, false)", path)
        await self.database.commit()

    async def forget(self, path: str) -> int:
        """Returns how many files that was. A part of a source stays out when that is updated."""
        files = len(await self.files(path))
        self.database.write(f"DELETE FROM files WHERE {UNDER}", path)
        self.database.write(f"DELETE FROM sources WHERE {UNDER}", path)
        await self.database.commit()
        if files and is_under(path, await self.sources()):
            self.database.write("INSERT OR REPLACE INTO sources VALUES (?, true)", path)
            await self.database.commit()
        return files

    async def files(self, under: str) -> list[StoredFile]:
        query = f"SELECT path, stamp, problem, passages FROM files WHERE {UNDER} ORDER BY path"
        return list(map(StoredFile._make, await self.database.read(query, under)))

    async def skipped(self, limit: int) -> list[StoredFile]:
        query = "SELECT path, stamp, problem, passages FROM files WHERE problem != '' ORDER BY path"
        return list(map(StoredFile._make, await self.database.read(f"{query} LIMIT ?", limit)))

    async def put(
        self, path: str, stamp: str, passages: Sequence[Passage], problem: str = ""
    ) -> None:
        """Queued as one transaction. A passage that has not changed keeps its id and its vector."""
        digests, rows = await asyncio.to_thread(_rows, path, passages)
        self.database.write(
            """INSERT INTO files (path, stamp, problem, passages) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT (path) DO UPDATE SET stamp = ?2, problem = ?3, passages = ?4""",
            *(path, stamp, problem, len(passages)),
        )
        self.database.write(_DROP_OTHERS, path, digests)
        self.database.write(_ADD_PASSAGES, path, rows)

    def drop(self, paths: Iterable[str]) -> None:
        for path in paths:
            self.database.write("DELETE FROM files WHERE path = ?", path)

    async def passages(self, path: str) -> list[Passage]:
        query = (
            f"SELECT line, page, trail, text FROM passages WHERE file = {_FILE} ORDER BY position"
        )
        return list(map(Passage._make, await self.database.read(query, path)))


def is_under(path: str, folders: Iterable[str]) -> bool:
    return any(path == each or path.startswith(f"{each.rstrip('/')}/") for each in folders)


def _rows(path: str, passages: Sequence[Passage]) -> tuple[str, str]:
    rows, seen, name = [], Counter[str](), Path(path).name.partition(".")[0]
    for position, passage in enumerate(passages):
        digest = blake2b(f"{passage.trail}\n{passage.text}".encode(), digest_size=8).hexdigest()
        seen[digest] += 1
        heading, body = searchable(f"{name} › {passage.trail}"), searchable(passage.text)
        spelled_apart = None if body == passage.text else body
        rows.append((f"{digest}{seen[digest]}", position, *passage, heading, spelled_apart))
    return as_array(row[0] for row in rows), as_array(rows)
