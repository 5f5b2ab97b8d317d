"""The SQLite connection. Writes queue up in order and are committed together."""

import asyncio
import itertools
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import aiosqlite

from octitui.errors import OctituiError
from octitui.journal.migrations import Migrations, migrate, stored_version

LOCK_WAIT_SECONDS = 30
Write = tuple[str, tuple[Any, ...]]  # a statement and its values


class JournalError(OctituiError):
    def __init__(self, path: Path, error: sqlite3.Error) -> None:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            fix = "The disk may be full. Free some space, then try again."
        elif code.startswith("SQLITE_BUSY"):
            fix = "Another program is holding it. Close that, then try again."
        elif code.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            fix = "Restore it from a backup, or move it away to start a new one."
        else:
            fix = "Check that you may write to the file and its folder."
        super().__init__(f"Cannot use the database at {path}: {error}. {fix}")


class _Connection(aiosqlite.Connection):
    async def write(self, batch: list[Write]) -> None:
        """All or none, in one visit to the thread, so that the lock never waits for the loop."""

        def write() -> None:
            with self._conn as transaction:
                for statement, rows in itertools.groupby(batch, lambda row: row[0]):
                    transaction.executemany(statement, [values for _, values in rows])

        await self._execute(write)  # type: ignore[no-untyped-call]


class Database:
    def __init__(self, path: Path, connection: _Connection) -> None:
        self._path, self._connection = path, connection
        self._queue: list[Write] = []
        self._queued = self._committed = 0
        self._writer: asyncio.Task[sqlite3.Error | None] | None = None

    @classmethod
    async def open(cls, path: Path, migrations: Migrations) -> "Database":
        connection = _Connection(
            lambda: sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, isolation_level="IMMEDIATE"),
            iter_chunk_size=64,
        )
        try:
            await connection
            try:
                if await stored_version(connection, path, migrations) < len(migrations):
                    await _use_wal(connection)
                    await migrate(connection, path, migrations)
                await connection.execute("PRAGMA synchronous = NORMAL")
            except BaseException:
                await connection.close()
                raise
        except sqlite3.Error as error:
            raise JournalError(path, error) from error
        return cls(path, connection)

    def write(self, statement: str, *values: Any) -> None:
        self._queue.append((statement, values))
        self._queued += 1
        self._start_writer()

    def _start_writer(self) -> asyncio.Task[sqlite3.Error | None]:
        if not self._writer or self._writer.done():
            self._writer = asyncio.create_task(self._write_batch())
        return self._writer

    async def _write_batch(self) -> sqlite3.Error | None:
        await asyncio.sleep(0)  # Textual starts tasks at once, which would leave one row to a batch
        batch = self._queue[:]
        try:
            await self._connection.write(batch)
        except sqlite3.Error as error:
            return error  # the rows stay queued, so they are saved once the cause is fixed
        del self._queue[: len(batch)]
        self._committed += len(batch)
        if self._queue:
            self._writer = asyncio.create_task(self._write_batch())
        return None

    async def commit(self) -> None:
        """Wait until everything that was written before this call is on disk."""
        needed = self._queued
        while self._committed < needed:
            if error := await asyncio.shield(self._start_writer()):
                raise JournalError(self._path, error) from error

    async def read(self, query: str, *values: Any) -> Iterable[Any]:
        try:
            return await self._connection.execute_fetchall(query, values)
        except sqlite3.Error as error:
            raise JournalError(self._path, error) from error

    async def close(self) -> None:
        try:
            await self.commit()
        finally:
            await self._connection.close()


async def _use_wal(connection: aiosqlite.Connection) -> None:
    # SQLite does not wait for a lock while it changes the journal mode.
    for tries_left in reversed(range(LOCK_WAIT_SECONDS * 20)):
        try:
            await connection.execute_fetchall("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not (tries_left and error.sqlite_errorname.startswith("SQLITE_BUSY")):
                raise
            await asyncio.sleep(0.05)
