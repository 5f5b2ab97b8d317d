"""The schema, as numbered steps. A released step is never edited: add another."""

from pathlib import Path

import aiosqlite

from octitui.errors import SetupError

Migrations = tuple[tuple[str, ...], ...]
MIGRATIONS: Migrations = (
    (
        """CREATE TABLE sessions (
            id TEXT PRIMARY KEY,
            workspace TEXT NOT NULL,
            title TEXT NOT NULL,
            status TEXT NOT NULL,
            updated_at REAL NOT NULL,
            cards INTEGER NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX sessions_by_workspace ON sessions (workspace, updated_at)",
        """CREATE TABLE events (
            id INTEGER PRIMARY KEY,
            session TEXT NOT NULL,
            data TEXT NOT NULL
        )""",
        "CREATE INDEX events_by_session ON events (session)",
        # What other processes ask of a running session. An answer of "stop" stops the agent.
        """CREATE TABLE signals (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            session TEXT NOT NULL,
            agent TEXT NOT NULL,
            step INTEGER NOT NULL,
            answer TEXT NOT NULL
        )""",
        "CREATE TABLE spend (day TEXT PRIMARY KEY, dollars REAL NOT NULL)",
        # Text that is still streaming. Its rows go when the step's whole reply is stored.
        """CREATE TABLE drafts (
            id INTEGER PRIMARY KEY,
            session TEXT NOT NULL,
            agent TEXT NOT NULL,
            data TEXT NOT NULL
        )""",
        """CREATE TABLE prompts (
            id INTEGER PRIMARY KEY,
            workspace TEXT NOT NULL,
            text TEXT NOT NULL
        )""",
    ),
)


async def stored_version(database: aiosqlite.Connection, path: Path, steps: Migrations) -> int:
    [(version,)] = await database.execute_fetchall("PRAGMA user_version")
    if version > len(steps):
        raise SetupError(
            f"{path} was written by a newer octitui (format {version}; this one reads up to "
            f"{len(steps)}). It is untouched. Update octitui to open it."
        )
    return int(version)


async def migrate(database: aiosqlite.Connection, path: Path, steps: Migrations) -> None:
    await database.execute("BEGIN IMMEDIATE")
    # Read under the lock: another process may have just done the work.
    for step in steps[await stored_version(database, path, steps) :]:
        for statement in step:
            await database.execute(statement)
    await database.execute(f"PRAGMA user_version = {len(steps)}")
    await database.commit()
