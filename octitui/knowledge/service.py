"""The knowledge base, notes and tasks. Their files are opened on first use."""

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING

from octitui.agent.parts import Parts
from octitui.agent.session import Session
from octitui.agent.toolbox import Family
from octitui.errors import OctituiError
from octitui.journal.database import Database
from octitui.knowledge.notes import Notes
from octitui.knowledge.tools import knowledge_tools
from octitui.models.embeddings import Embedder

if TYPE_CHECKING:
    from octitui.knowledge.library import Library


class Knowledge:
    def __init__(self, parts: Parts, embedder: Embedder) -> None:
        self._parts, self._embedder = parts, embedder
        self.path = parts.config.paths.home / "knowledge.db"
        self.notes = Notes(parts.config, self.open)
        self._library: Library | None = None
        self._opening, self._checked_model = asyncio.Lock(), ""
        parts.toolbox.add(
            Family("knowledge", knowledge_tools(self.open)), Family("notes", self.notes.tools)
        )
        parts.toolbox.preparations.append(self._tell_of_new_model)
        # Pushed now, so that it closes after the turns that use it have ended.
        parts.closing.push_async_callback(self._close)

    async def open(self) -> "Library":
        async with self._opening:
            if not self._library:
                from octitui.knowledge.library import Library
                from octitui.knowledge.store import MIGRATIONS

                database, for_words = [await Database.open(self.path, MIGRATIONS) for _ in range(2)]
                self._library = Library(
                    self._parts.config, self._embedder, database, for_words, self.path
                )
            return self._library

    async def _tell_of_new_model(self, session: Session) -> None:
        if self._checked_model != self._embedder.name and self.path.exists():
            self._checked_model = self._embedder.name
            with suppress(OctituiError):  # a broken file must not stop the chat
                vectors = (library := await self.open()).vectors
                if await vectors.former_model() and await vectors.waiting():
                    session.notice(await library.state(), "warning")

    async def _close(self) -> None:
        if self._library:
            await self._library.close()
