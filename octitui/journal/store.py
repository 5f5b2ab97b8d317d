"""Sessions and their events in the database."""

import asyncio
import time
from collections.abc import AsyncIterator
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import msgspec
from msgspec import Struct

from octitui.config.paths import Paths
from octitui.display import one_line, well_formed
from octitui.errors import SetupError
from octitui.journal import events as e
from octitui.journal.database import Database
from octitui.journal.migrations import MIGRATIONS

if TYPE_CHECKING:
    from filelock import BaseFileLock

DRAFT_SECONDS = 1.0
PAGE_EVENTS = 2000
KEPT_PROMPTS = 1000
# Not those that a hook or a remote caller started.
_OWN_SESSIONS = """SELECT id FROM sessions WHERE workspace = ? AND 'access' IS NOT (
    SELECT json_extract(data, '$.source') FROM events
    WHERE session = sessions.id ORDER BY id LIMIT 1
)"""
_decode_lines = msgspec.json.Decoder(e.Event).decode_lines


class SessionSummary(Struct, frozen=True):
    id: str
    title: str
    status: e.AgentStatus | Literal["awaiting_approval"]
    updated_at: float
    workspace: str
    cards: int  # pipelines that wait for the user


def _encode(event: e.Event) -> str:
    return msgspec.json.encode(event).decode()


class Journal:
    def __init__(self, paths: Paths, database: Database) -> None:
        self._paths, self._database = paths, database
        self._workspace = well_formed(str(paths.workspace))
        # By session and agent: when its streaming text was last saved, and what has come since.
        self._streams: dict[tuple[str, str], tuple[float, list[e.TextStreamed]]] = {}
        self.commit, self.close = database.commit, database.close

    @classmethod
    async def open(cls, paths: Paths, in_memory: bool = False) -> "Journal":
        path = Path(":memory:") if in_memory else paths.database
        return cls(paths, await Database.open(path, MIGRATIONS))

    def append(self, session: str, event: e.Event) -> None:
        write = self._database.write
        match event:
            case e.Progressed():
                return None
            case e.TextStreamed():
                return self._save_draft(session, event)
            case e.ModelFinished() | e.ModelFailed() | e.ModelRetried():
                saved_at, _ = self._streams.pop((session, event.agent), (0.0, []))
                if saved_at or not isinstance(event, e.ModelFinished):
                    write(
                        "DELETE FROM drafts WHERE session = ? AND agent = ?", session, event.agent
                    )
            case e.AgentStarted(parent=None):
                write(
                    "INSERT INTO sessions VALUES (?, ?, ?, 'running', ?, 0) ON CONFLICT DO UPDATE "
                    "SET status = 'running', updated_at = excluded.updated_at",
                    *(session, self._workspace, one_line(event.task, 100), event.at),
                )
        write("INSERT INTO events (session, data) VALUES (?, ?)", session, _encode(event))

    def _save_draft(self, session: str, event: e.TextStreamed) -> None:
        _, unsaved = self._streams.setdefault((session, event.agent), (0.0, []))
        unsaved.append(event)
        if event.at - unsaved[0].at < DRAFT_SECONDS:
            return
        text = "".join(each.text for each in unsaved)
        thinking = "".join(each.thinking for each in unsaved)
        batch = _encode(msgspec.structs.replace(event, text=text, thinking=thinking))
        insert = "INSERT INTO drafts (session, agent, data) VALUES (?, ?, ?)"
        self._database.write(insert, session, event.agent, batch)
        self._streams[session, event.agent] = event.at, []

    def set_status(self, session: str, status: e.AgentStatus) -> float:
        """Returns the session's new `updated_at`."""
        update = "UPDATE sessions SET status = ?, updated_at = ? WHERE id = ?"
        self._database.write(update, status, now := time.time(), session)
        return now

    def set_cards(self, session: str, cards: int) -> None:
        self._database.write("UPDATE sessions SET cards = ? WHERE id = ?", cards, session)

    def add_spend(self, dollars: float) -> None:
        self._database.write(
            "INSERT INTO spend VALUES (date('now', 'localtime'), ?) "
            "ON CONFLICT DO UPDATE SET dollars = dollars + excluded.dollars",
            dollars,
        )

    async def spent_since(self, day: date) -> float:
        """By all sessions and processes."""
        await self.commit()
        query = "SELECT total(dollars) FROM spend WHERE day >= ?"
        [(dollars,)] = await self._database.read(query, day.isoformat())
        return float(dollars)

    def set_title(self, session: str, title: str) -> None:
        self._database.write(
            "UPDATE sessions SET title = ? WHERE id = ?", one_line(title, 100), session
        )

    def signal(
        self, session: str, agent: str, step: int, answer: e.Answer | Literal["stop"]
    ) -> None:
        insert = "INSERT INTO signals (session, agent, step, answer) VALUES (?, ?, ?, ?)"
        self._database.write(insert, session, agent, step, answer)

    async def take_signals(self, session: str) -> list[tuple[str, int, e.Answer | Literal["stop"]]]:
        query = "SELECT id, agent, step, answer FROM signals WHERE session = ? ORDER BY id"
        rows = list(await self._database.read(query, session))
        if rows:
            self._database.write(
                "DELETE FROM signals WHERE session = ? AND id <= ?", session, rows[-1][0]
            )
        return [(agent, step, answer) for _, agent, step, answer in rows]

    def drop_signals(self, session: str) -> None:
        self._database.write("DELETE FROM signals WHERE session = ?", session)

    async def pages(self, session: str, after: int = 0) -> AsyncIterator[tuple[int, list[e.Event]]]:
        """Events in pages, each with its last row, so that no session holds up the event loop."""
        query = """SELECT max(id), group_concat(data, char(10)) FROM (
            SELECT id, data FROM events WHERE session = ? AND id > ? ORDER BY id LIMIT ?
        )"""
        while True:
            [(after, lines)] = await self._database.read(query, session, after, PAGE_EVENTS)
            if not lines:
                return
            try:
                page = _decode_lines(lines)
            except msgspec.DecodeError as error:
                problem = f"Session {session} is damaged, or needs a newer octitui: {error}."
                raise SetupError(problem) from error
            yield after, page

    async def events(self, session: str) -> list[e.Event]:
        await self.commit()
        return [event async for _, page in self.pages(session) for event in page]

    async def drafts(self, session: str) -> list[e.TextStreamed]:
        query = "SELECT data FROM drafts WHERE session = ? ORDER BY id"
        rows = await self._database.read(query, session)
        return [msgspec.json.decode(data, type=e.TextStreamed) for (data,) in rows]

    async def updated_at(self, session: str) -> float:
        rows = await self._database.read("SELECT updated_at FROM sessions WHERE id = ?", session)
        return next((float(at) for (at,) in rows), 0.0)

    async def sessions(self, everywhere: bool = False, saying: str = "") -> list[SessionSummary]:
        """Newest first. `saying` keeps those in which the user or a model wrote that text.

        A hook may make a call after each edit. Those sessions are listed only `everywhere`.
        """
        rows = await self._database.read(
            """SELECT id, title, status, updated_at, workspace, cards FROM sessions
            WHERE (?1 OR (workspace = ?2 AND NOT EXISTS (
                SELECT 1 FROM (
                    SELECT data FROM events WHERE session = sessions.id ORDER BY id LIMIT 4
                ) WHERE json_extract(data, '$.role') = 'hook-call'
            ))) AND (?3 = '' OR id = ?3 OR EXISTS (
                SELECT 1 FROM events WHERE session = sessions.id AND instr(lower(coalesce(
                    json_extract(data, '$.task'), json_extract(data, '$.reply.text'), ''
                )), lower(?3))
            )) ORDER BY updated_at DESC""",
            *(everywhere, self._workspace, saying),
        )
        summaries = []
        for session, title, status, *rest in rows:
            if status == "running" and not await self.is_running(session):
                status = "interrupted"
            if status != "running" and rest[-1]:
                status = "awaiting_approval"
            summaries.append(SessionSummary(session, title, status, *rest))
        return summaries

    async def newest_with_cards(self) -> str | None:
        query = f"{_OWN_SESSIONS} AND cards ORDER BY updated_at DESC"
        return next((row[0] for row in await self._database.read(query, self._workspace)), None)

    async def find(self, prefix: str | None) -> str:
        """The session whose id starts so, or else this workspace's newest."""
        if not prefix:
            query = f"{_OWN_SESSIONS} ORDER BY updated_at DESC LIMIT 1"
            for (session,) in await self._database.read(query, self._workspace):
                return str(session)
            raise SetupError("This folder has no sessions yet. Start one with `octitui`.")
        query = "SELECT id FROM sessions WHERE instr(id, ?) = 1 LIMIT 2"
        found = [str(row[0]) for row in await self._database.read(query, prefix.strip().lower())]
        if len(found) != 1:
            problem = "Several sessions start with" if found else "There is no session"
            raise SetupError(f'{problem} "{prefix}". See `octitui sessions --all`.')
        return found[0]

    async def lock(self, session: str, wait: float = 0.2) -> "BaseFileLock | None":
        """The lock that a running session holds, or None if another has it."""

        def acquire() -> "BaseFileLock | None":
            from filelock import FileLock, Timeout

            lock = FileLock(self._paths.lock(session), thread_local=False)
            try:
                lock.acquire(timeout=wait, poll_interval=0.005)
            except Timeout:
                return None
            except OSError as error:
                problem = f"Cannot write in {self._paths.home}: {error.strerror}."
                raise SetupError(f"{problem} Fix that, then try again.") from error
            return lock

        return await asyncio.to_thread(acquire)

    async def is_running(self, session: str) -> bool:
        if lock := await self.lock(session, wait=0):
            lock.release()
        return not lock

    def remember_prompt(self, text: str) -> None:
        write = self._database.write
        write("INSERT INTO prompts (workspace, text) VALUES (?, ?)", self._workspace, text)
        write("DELETE FROM prompts WHERE id <= (SELECT max(id) FROM prompts) - ?", KEPT_PROMPTS)

    async def prompts(self) -> list[str]:
        query = "SELECT text FROM prompts WHERE workspace = ? ORDER BY id"
        return [text for (text,) in await self._database.read(query, self._workspace)]
