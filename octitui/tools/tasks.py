"""The user's to-do list, which lasts across chats."""

import asyncio
import datetime
import os
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, Literal

from octitui.agent.tool import Tool, ToolContext, ToolError, tool
from octitui.display import well_formed
from octitui.journal.database import Database
from octitui.journal.migrations import Migrations
from octitui.tools.results import Limit, Text, allowed, as_tool_errors, listing

MIGRATIONS: Migrations = (
    (
        """CREATE TABLE tasks (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            key TEXT NOT NULL UNIQUE,
            title TEXT NOT NULL,
            notes TEXT NOT NULL,
            status TEXT NOT NULL,
            priority TEXT NOT NULL,
            due TEXT NOT NULL
        )""",
    ),
)
Status = Literal["todo", "doing", "done"]
Priority = Literal["low", "normal", "high"]
_SELECT = "SELECT id, title, status, priority, due, notes FROM tasks"
_ORDER = "status = 'done', due = '', due, priority != 'high', priority = 'low', id"


def _due(text: str) -> str:
    """In local time, and in a form that sorts."""
    try:
        moment = datetime.datetime.fromisoformat(text.strip()) if text.strip() else None
    except ValueError:
        raise ToolError("Write `due` as 2030-01-31 or 2030-01-31T17:00.") from None
    if not moment:
        return ""
    return (
        f"{moment:%Y-%m-%d}" if len(text.strip()) <= 10 else f"{moment.astimezone():%Y-%m-%d %H:%M}"
    )


def _line(number: int, title: str, status: str, priority: str, due: str, notes: str) -> str:
    is_late = (
        due and status != "done" and due < f"{datetime.datetime.now():%Y-%m-%d %H:%M}"[: len(due)]
    )
    facts = (
        status,
        f"{priority} priority" * (priority != "normal"),
        due and f"due {due}",
        "overdue" * bool(is_late),
    )
    return f"{number}. {title} ({', '.join(filter(None, facts))})" + (notes and f": {notes}")


class Tasks:
    def __init__(self, path: Path, closing: AsyncExitStack) -> None:
        self._path, self._opening = path, asyncio.Lock()
        self._database: Database | None = None
        closing.push_async_callback(self._close)

    async def _open(self) -> Database:
        async with self._opening:
            self._database = self._database or await Database.open(self._path, MIGRATIONS)
            return self._database

    async def _close(self) -> None:
        if self._database:
            await self._database.close()

    async def _write(self, statement: str, *values: Any) -> None:
        database = await self._open()
        database.write(statement, *(well_formed(v) if isinstance(v, str) else v for v in values))
        await database.commit()

    async def lines(self, where: str, *values: Any, limit: int = 1) -> list[str]:
        query = f"{_SELECT} WHERE {where} ORDER BY {_ORDER} LIMIT {limit}"
        return [_line(*row) for row in await (await self._open()).read(query, *values)]

    async def _one(self, number: int) -> str:
        if not (0 < number < 2**63 and (found := await self.lines("id = ?", number))):
            raise ToolError(f"There is no task {number}. See tasks__list.")
        return found[0]

    async def _update(self, number: int, **fields: str | None) -> str:
        await self._one(number)
        if given := {name: value for name, value in fields.items() if value is not None}:
            changes = ", ".join(f"{name} = ?" for name in given)
            await self._write(f"UPDATE tasks SET {changes} WHERE id = ?", *given.values(), number)
        return await self._one(number)

    def tools(self) -> list[Tool]:
        @tool("tasks", "run", ruling=allowed)
        @as_tool_errors
        async def tasks__create(
            ctx: ToolContext,
            title: Text,
            notes: str = "",
            priority: Priority = "normal",
            due: str = "",
        ) -> str:
            """Add to the user's to-do list. `due` is an ISO date or time."""
            key = os.urandom(8).hex()  # finds the row again, whoever else is adding
            await self._write(
                "INSERT INTO tasks VALUES (NULL, ?, ?, ?, 'todo', ?, ?)",
                *(key, " ".join(title.split()), notes, priority, _due(due)),
            )
            return (await self.lines("key = ?", key))[0]

        @tool("tasks", "read")
        @as_tool_errors
        async def tasks__list(
            ctx: ToolContext, status: Literal["open", "done", "all"] = "open", limit: Limit = 30
        ) -> str:
            """List the user's tasks, soonest first."""
            where = {"open": "status != 'done'", "done": "status = 'done'", "all": "true"}[status]
            return listing(await self.lines(where, limit=limit + 1), limit, "There are none.")

        @tool("tasks", "run", ruling=allowed)
        @as_tool_errors
        async def tasks__update(
            ctx: ToolContext,
            id: int,
            title: str | None = None,
            notes: str | None = None,
            status: Status | None = None,
            priority: Priority | None = None,
            due: str | None = None,
        ) -> str:
            """Change a task."""
            return await self._update(
                id,
                title=title or None,
                notes=notes,
                status=status,
                priority=priority,
                due=due and _due(due),
            )

        @tool("tasks", "run", ruling=allowed)
        @as_tool_errors
        async def tasks__complete(ctx: ToolContext, id: int) -> str:
            """Mark a task done."""
            return await self._update(id, status="done")

        @tool("tasks", "run")
        @as_tool_errors
        async def tasks__delete(ctx: ToolContext, id: int) -> str:
            """Delete a task."""
            line = await self._one(id)
            await self._write("DELETE FROM tasks WHERE id = ?", id)
            return f"Deleted {line}"

        return [tasks__create, tasks__list, tasks__update, tasks__complete, tasks__delete]
