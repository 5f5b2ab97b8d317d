"""What use has taught about each skill: runs, thumbs, and the requests that it served well."""

import asyncio
import os
import time
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from octitui.config.paths import Paths
from octitui.journal.database import Database

KEPT_FEEDBACK, KEPT_QUERIES, MAX_QUERY = 50, 10, 1000
FIRST_STARS, STEP, UNUSED_RATING = 3.0, 0.1, 0.6
SLOW_MS, COSTLY_TOKENS = 2000, 500
HERE = ""  # this device, in the tallies
MIGRATIONS = (
    (
        """CREATE TABLE tallies (
            skill TEXT NOT NULL,
            device TEXT NOT NULL,
            runs INTEGER NOT NULL DEFAULT 0,
            successes INTEGER NOT NULL DEFAULT 0,
            milliseconds INTEGER NOT NULL DEFAULT 0,
            tokens INTEGER NOT NULL DEFAULT 0,
            thumbs INTEGER NOT NULL DEFAULT 0,
            used_at REAL NOT NULL DEFAULT 0,
            PRIMARY KEY (skill, device)
        )""",
        """CREATE TABLE feedback (
            id TEXT PRIMARY KEY,
            skill TEXT NOT NULL,
            timestamp REAL NOT NULL,
            positive INTEGER NOT NULL,
            comment TEXT NOT NULL,
            source TEXT NOT NULL
        )""",
        "CREATE INDEX feedback_by_skill ON feedback (skill, timestamp)",
        "CREATE TABLE confirmed (skill TEXT NOT NULL, query TEXT NOT NULL, UNIQUE (skill, query))",
        """CREATE TABLE vectors (
            model TEXT NOT NULL,
            owner TEXT NOT NULL,
            digest BLOB NOT NULL,
            vector BLOB NOT NULL,
            UNIQUE (model, owner)
        )""",
        "CREATE TABLE device AS SELECT lower(hex(randomblob(8))) AS id",
    ),
)


class Tally(Struct, frozen=True, rename="camel"):
    runs: int = 0
    successes: int = 0
    milliseconds: int = 0
    tokens: int = 0
    thumbs: int = 0  # up less down
    used_at: float = 0

    @property
    def stars(self) -> float:
        return round(min(5, max(0, FIRST_STARS + STEP * self.thumbs)), 1)

    @property
    def rating(self) -> float:
        """From 0 to 1."""
        quality = 0.25 * self.stars / 5
        if not self.runs:
            return quality + 0.75 * UNUSED_RATING
        speed = max(0, 1 - self.milliseconds / self.runs / SLOW_MS)
        thrift = max(0, 1 - self.tokens / self.runs / COSTLY_TOKENS)
        return quality + 0.5 * self.successes / self.runs + 0.15 * speed + 0.1 * thrift


class Feedback(Struct, frozen=True):
    id: str
    skill: str
    timestamp: float
    positive: bool
    comment: str = ""
    source: str = ""


class Usage(NamedTuple):
    tallies: dict[str, Tally]  # summed over devices
    confirmed: dict[str, tuple[str, ...]]

    def of(self, name: str) -> Tally:
        return self.tallies.get(name, _UNUSED)


_UNUSED = Tally()


class Records:
    def __init__(self, paths: Paths) -> None:
        self._path = paths.home / "skills.db"
        self._database: Database | None = None
        self._opening = asyncio.Lock()
        self._version: object = None
        self.latest = Usage({}, {})

    async def _open(self) -> Database:
        async with self._opening:
            self._database = self._database or await Database.open(self._path, MIGRATIONS)
        return self._database

    async def usage(self) -> Usage:
        """The same object until this process or another has changed something."""
        database = await self._open()
        [version] = await database.read(
            "SELECT data_version, total_changes() FROM pragma_data_version"
        )
        if version != self._version:
            rows = await database.read(
                "SELECT skill, sum(runs), sum(successes), sum(milliseconds), sum(tokens), "
                "sum(thumbs), max(used_at) FROM tallies GROUP BY skill"
            )
            usage = Usage({name: Tally(*row) for name, *row in rows}, {})
            for name, query in await database.read("SELECT * FROM confirmed ORDER BY rowid"):
                usage.confirmed[name] = (*usage.confirmed.get(name, ()), query)
            self._version, self.latest = version, self.latest if usage == self.latest else usage
        return self.latest

    async def add_run(self, name: str, success: bool, milliseconds: int, tokens: int) -> None:
        (database := await self._open()).write(
            "INSERT INTO tallies VALUES (?1, ?2, 1, ?3, ?4, ?5, 0, ?6) ON CONFLICT DO UPDATE SET "
            "runs = runs + 1, successes = successes + ?3, milliseconds = milliseconds + ?4, "
            "tokens = tokens + ?5, used_at = ?6",
            *(name, HERE, success, milliseconds, tokens, time.time()),
        )
        await database.commit()

    async def add_thumb(
        self, name: str, positive: bool, comment: str, source: str, query: str, key: str = ""
    ) -> bool:
        """Whether it counted: one with the `key` of an earlier one does not."""
        database, query = await self._open(), " ".join(query.split())[:MAX_QUERY]
        if list(await database.read("SELECT 1 FROM feedback WHERE id = ?", key)):
            return False
        database.write(
            "INSERT INTO tallies (skill, device, thumbs) VALUES (?1, ?2, ?3) "
            "ON CONFLICT DO UPDATE SET thumbs = max(-30, min(20, thumbs + ?3))",
            *(name, HERE, 1 if positive else -1),
        )
        database.write("DELETE FROM confirmed WHERE skill = ? AND query = ?", name, query)
        if positive and query:
            database.write("INSERT INTO confirmed VALUES (?, ?)", name, query)
            database.write(_trim("confirmed", "rowid", KEPT_QUERIES), name)
        key = key or os.urandom(8).hex()
        await self.add_feedback([Feedback(key, name, time.time(), positive, comment, source)])
        return True

    async def add_feedback(self, entries: list[Feedback]) -> None:
        database = await self._open()
        for each in entries:
            database.write(
                "INSERT OR IGNORE INTO feedback VALUES (?, ?, ?, ?, ?, ?)",
                *(each.id, each.skill, each.timestamp, each.positive, each.comment, each.source),
            )
        for name in {each.skill for each in entries}:
            database.write(_trim("feedback", "timestamp", KEPT_FEEDBACK), name)
        await database.commit()

    async def feedback(self) -> list[Feedback]:
        rows = await (await self._open()).read("SELECT * FROM feedback ORDER BY timestamp")
        return [Feedback(key, name, at, bool(up), *rest) for key, name, at, up, *rest in rows]

    async def own_tallies(self) -> tuple[str, dict[str, Tally]]:
        """With this device's id."""
        database = await self._open()
        [(device,)] = await database.read("SELECT id FROM device")
        rows = await database.read("SELECT * FROM tallies WHERE device = ?", HERE)
        return device, {name: Tally(*row) for name, _, *row in rows}

    async def set_tallies(self, device: str, tallies: dict[str, Tally]) -> None:
        """Another device's. They replace its earlier ones, so nothing is counted twice."""
        (database := await self._open()).write("DELETE FROM tallies WHERE device = ?", device)
        for name, each in tallies.items():
            database.write(
                "INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                *(name, device, each.runs, each.successes, each.milliseconds, each.tokens),
                *(each.thumbs, each.used_at),
            )
        await database.commit()

    async def vectors(self, model: str) -> dict[bytes, bytes]:
        """By the digest of their texts."""
        query = "SELECT digest, vector FROM vectors WHERE model = ?"
        return dict(await (await self._open()).read(query, model))

    async def save_vectors(self, model: str, rows: Iterable[tuple[str, bytes, bytes]]) -> None:
        database = await self._open()
        for row in rows:
            database.write("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)", model, *row)
        await database.commit()

    async def close(self) -> None:
        if self._database:
            await self._database.close()


def _trim(table: str, order: str, kept: int) -> str:
    newest = f"SELECT rowid FROM {table} WHERE skill = ?1 ORDER BY {order} DESC LIMIT {kept}"
    return f"DELETE FROM {table} WHERE skill = ?1 AND rowid NOT IN ({newest})"
