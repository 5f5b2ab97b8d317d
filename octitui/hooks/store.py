"""What hooks keep in their database: the log, the runs that wait, and each hook's state."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field, structs

from octitui.hooks.definition import Hook, TriggerType
from octitui.hooks.occurrences import Occurrence
from octitui.journal.database import Database
from octitui.journal.migrations import Migrations

KEPT_ENTRIES, DELIVERY_SECONDS = 1000, 24 * 3600
Source = Literal["hook", "recurring_task", "manual_test"]
Status = Literal["success", "error", "skipped"]
MIGRATIONS: Migrations = (
    (
        """CREATE TABLE log (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            hook TEXT NOT NULL,
            source TEXT NOT NULL,
            status TEXT NOT NULL,
            at REAL NOT NULL,
            duration_ms INTEGER NOT NULL,
            cost REAL,
            result TEXT NOT NULL,
            error TEXT NOT NULL,
            warning TEXT NOT NULL,
            session TEXT NOT NULL,
            trigger TEXT NOT NULL,
            event TEXT NOT NULL
        )""",
        "CREATE INDEX log_by_hook ON log (hook, id)",
        "CREATE INDEX log_by_trigger ON log (trigger, id)",
        """CREATE TABLE queue (
            id TEXT PRIMARY KEY,
            hook TEXT NOT NULL,
            source TEXT NOT NULL,
            session TEXT NOT NULL DEFAULT '',
            is_sending INTEGER NOT NULL DEFAULT 0,
            event TEXT NOT NULL
        )""",
        "CREATE TABLE deliveries (id TEXT PRIMARY KEY, at REAL NOT NULL)",
        "CREATE INDEX deliveries_by_time ON deliveries (at)",
        """CREATE TABLE states (
            hook TEXT PRIMARY KEY,
            runs INTEGER NOT NULL DEFAULT 0,
            errors INTEGER NOT NULL DEFAULT 0,
            last_at REAL NOT NULL DEFAULT 0,
            last_error TEXT NOT NULL DEFAULT '',
            pause TEXT NOT NULL DEFAULT '',
            paused_digest TEXT NOT NULL DEFAULT '',
            schedule TEXT NOT NULL DEFAULT '',
            slot REAL NOT NULL DEFAULT 0,
            guard_file TEXT NOT NULL DEFAULT ''
        )""",
        "CREATE TABLE marks (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    ),
)


class Entry(Struct, rename="camel"):
    hook: str
    source: Source
    status: Status = "success"
    at: float = field(default_factory=time.time)
    duration_ms: int = 0
    cost: float | None = field(default=0.0, name="costUsd")
    result: str = ""
    error: str = ""  # or why it was skipped
    warning: str = ""
    session: str = ""
    id: int = 0


class State(Struct):
    runs: int = 0
    errors: int = 0  # in a row
    last_at: float = 0
    last_error: str = ""
    pause: str = ""
    paused_digest: str = ""
    schedule: str = ""  # the one that `slot` belongs to
    slot: float = 0  # all of its times up to this one have been dealt with
    guard_file: str = ""

    def pause_of(self, hook: Hook) -> str:
        """Why the hook has paused itself. A change to its file ends that."""
        return self.pause if self.paused_digest == hook.digest else ""


_ENTRY, _STATE = ", ".join(Entry.__struct_fields__), ", ".join(State.__struct_fields__)


class Store:
    def __init__(self, database: Database) -> None:
        self._write, self._database = database.write, database
        self.commit, self.close = database.commit, database.close
        self.changed: Callable[[], object] = str

    @classmethod
    async def open(cls, path: Path) -> "Store":
        return cls(await Database.open(path, MIGRATIONS))

    async def _read(self, query: str, *values: Any) -> list[Any]:
        await self.commit()
        return list(await self._database.read(query, *values))

    def add(self, entry: Entry, trigger: str = "", event: str = "") -> None:
        values = (*structs.astuple(entry)[:-1], None, trigger, event)
        marks = ", ".join("?" * len(values))
        self._write(f"INSERT INTO log ({_ENTRY}, trigger, event) VALUES ({marks})", *values)
        self._write(
            "DELETE FROM log WHERE hook = ?1 AND id <= "
            "(SELECT id FROM log WHERE hook = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)",
            *(entry.hook, KEPT_ENTRIES),
        )
        self.changed()

    async def entries(
        self, key: str = "", limit: int = KEPT_ENTRIES, after: int = 0
    ) -> list[Entry]:
        """Newest first."""
        which = "hook = ?1" if key else "?1 = ''"
        query = f"SELECT {_ENTRY} FROM log WHERE {which} AND id > ?2 ORDER BY id DESC LIMIT ?3"
        return [Entry(*row) for row in await self._read(query, key, after, limit)]

    async def event_of(self, entry: int) -> Occurrence | None:
        rows = await self._read("SELECT event FROM log WHERE id = ? AND event != ''", entry)
        return Occurrence.decode(rows[0][0]) if rows else None

    async def events(self, trigger: TriggerType, limit: int) -> list[tuple[float, str]]:
        """The latest that any hook saw, each with its time."""
        query = "SELECT at, event FROM log WHERE trigger = ? AND source != 'manual_test'"
        return await self._read(f"{query} ORDER BY id DESC LIMIT ?", trigger, limit)

    async def states(self) -> dict[str, State]:
        rows = await self._read(f"SELECT hook, {_STATE} FROM states")
        return {key: State(*values) for key, *values in rows}

    async def state(self, key: str) -> State:
        rows = await self._read(f"SELECT {_STATE} FROM states WHERE hook = ?", key)
        return State(*rows[0]) if rows else State()

    def set_state(self, key: str, **values: object) -> None:
        changes = ", ".join(f"{name} = excluded.{name}" for name in values)
        self._write(
            f"INSERT INTO states (hook, {', '.join(values)}) VALUES (?{', ?' * len(values)}) "
            f"ON CONFLICT DO UPDATE SET {changes}",
            *(key, *values.values()),
        )

    def count_run(self, entry: Entry) -> None:
        self.set_state(entry.hook, last_at=entry.at, last_error=entry.error)
        self._write(
            "UPDATE states SET runs = runs + 1, errors = (errors + 1) * ? WHERE hook = ?",
            *(entry.status == "error", entry.hook),
        )

    def forget(self, key: str) -> None:
        """A new hook of that name starts afresh. The log stays."""
        self._write("DELETE FROM states WHERE hook = ?", key)

    def keep(self, run: str, key: str, source: Source, event: str) -> None:
        insert = "INSERT INTO queue (id, hook, source, event) VALUES (?, ?, ?, ?)"
        self._write(insert, run, key, source, event)

    async def note_progress(self, run: str, session: str, is_sending: bool) -> None:
        update = "UPDATE queue SET session = ?, is_sending = ? WHERE id = ?"
        self._write(update, session, is_sending, run)
        await self.commit()

    def release(self, run: str) -> None:
        self._write("DELETE FROM queue WHERE id = ?", run)

    async def kept(self) -> list[tuple[str, str, Source, str, bool, str]]:
        return await self._read("SELECT * FROM queue ORDER BY rowid")

    async def has_seen(self, delivery: str) -> bool:
        query = "SELECT 1 FROM deliveries WHERE id = ? AND at > ?"
        return bool(await self._read(query, delivery, time.time() - DELIVERY_SECONDS))

    def see(self, delivery: str) -> None:
        self._write("DELETE FROM deliveries WHERE at <= ?", time.time() - DELIVERY_SECONDS)
        self._write("INSERT OR REPLACE INTO deliveries VALUES (?, ?)", delivery, time.time())

    async def mark(self, name: str) -> str:
        rows = await self._read("SELECT value FROM marks WHERE name = ?", name)
        return str(rows[0][0]) if rows else ""

    async def set_mark(self, name: str, value: str) -> None:
        self._write("INSERT OR REPLACE INTO marks VALUES (?, ?)", name, value)
        await self.commit()
