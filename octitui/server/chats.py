"""All that the server holds: its keys, and each key's sessions."""

import asyncio
import time
from collections.abc import Callable, Collection

import msgspec

from octitui.agent.session import Session
from octitui.engine import Engine
from octitui.protocols.library import Entry
from octitui.protocols.values import checked
from octitui.server.chat import IDLE_SECONDS, SWARM, Chat
from octitui.server.errors import RefusedError
from octitui.server.keys import Key, Keys
from octitui.server.wire import Json, Link
from octitui.skills.service import Scope

MAX_IN_MEMORY, MAX_RUNNING = 2000, 500


class Chats:
    """One that is idle leaves the memory, and is read from the journal when it is wanted again."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.keys = engine, Keys(engine.config.paths)
        self.registered: Callable[[str, str], object] = lambda key_id, email: None
        self._live: dict[str, Chat] = {}
        engine.closing.push_async_callback(self.keys.close)

    async def stop(self) -> None:
        await asyncio.gather(*(chat.stop() for chat in self._live.values()))

    async def agents(self) -> dict[str, Entry]:
        entries = await self.engine.protocols.all()
        return {each.slug: each for each in entries if each.protocol and each.slug != SWARM}

    async def agent(self, slug: str) -> Entry:
        known = (each for each in self.engine.protocols.library.listed or () if each.protocol)
        entry = next((each for each in known if each.slug == slug), None)
        if not (entry := entry or (await self.agents()).get(slug)):
            raise RefusedError(
                404, f'There is no agent "{slug[:100]}". GET /api/agents lists them.'
            )
        return entry

    async def published(self) -> Collection[str]:
        usable = (await self.engine.skills.library.shelf()).usable
        if (chosen := self.engine.config.settings.gateway.skills) is None:
            return [name for name, skill in usable.items() if skill.is_bundled]
        return [name.lower() for name in chosen if name.lower() in usable]

    async def session_for(self, key: Key, session: Session | None = None) -> Session:
        session = session or self.engine.new_session()
        session.access = key.access(self.engine.config.paths)
        self.engine.skills.scopes[session] = Scope(among=await self.published())
        return session

    async def create(self, key: Key, agent: str, input: Json, link: Link) -> Chat:
        if agent != SWARM:
            protocol = (await self.agent(agent)).usable()
            if protocol.is_worker:
                raise RefusedError(400, f"{agent} is a worker. Only another agent can run it.")
            input = checked(protocol, protocol.document.input, input)
        chat = await self._keep(key, await self.session_for(key), agent, input, link)
        (await self.keys.database()).write(
            "INSERT INTO chats VALUES (?, ?, ?, ?, ?)",
            *(chat.session.id, key.id, agent, msgspec.json.encode(input).decode(), chat.created_at),
        )
        return chat

    async def find(self, key: Key, session_id: str, link: Link) -> Chat:
        """Another key's session is answered like one that does not exist."""
        chat = self._live.get(session_id) or await self._reopen(key, session_id, link)
        if not chat or chat.key != key.id:
            raise RefusedError(404, f'There is no session "{session_id[:100]}".')
        chat.link, chat.used_at = link, time.time()
        return chat

    async def _reopen(self, key: Key, session_id: str, link: Link) -> Chat | None:
        await (database := await self.keys.database()).commit()
        query = "SELECT agent, input, created_at FROM chats WHERE session = ? AND key = ?"
        for agent, input, created_at in await database.read(query, session_id, key.id):
            await (session := self.engine.new_session(session_id)).load()
            await self.session_for(key, session)
            chat = await self._keep(key, session, agent, msgspec.json.decode(input), link)
            chat.created_at = created_at
            return chat
        return None

    async def _keep(self, key: Key, session: Session, agent: str, input: Json, link: Link) -> Chat:
        chat = Chat(self.engine, session, key.id, agent, link)
        if agent != SWARM:
            host = self.engine.protocols.bind(session, await self.agent(agent), input)
            host.answers, host.link = True, lambda file: chat.link(file)
        idle = [each for each in self._live.values() if not (each.session.busy or each.sockets)]
        for number, each in enumerate(idle):
            if each.used_at < time.time() - IDLE_SECONDS or number < len(idle) - MAX_IN_MEMORY:
                del self._live[each.session.id]
        return self._live.setdefault(session.id, chat)

    def admit(self) -> None:
        if self.engine.running_turns >= MAX_RUNNING:
            raise RefusedError(429, f"{MAX_RUNNING} runs are under way. Try again shortly.", 5)

    def publish(self, session_id: str, message: Json) -> None:
        """Send a custom event to the sockets that are bound to a session."""
        if chat := self._live.get(session_id):
            chat.publish(message)
