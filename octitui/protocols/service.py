"""Binds sessions to protocols, and starts their triggers."""

import asyncio
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

from octitui.agent.loop import Agent
from octitui.agent.parts import Parts
from octitui.agent.session import Session
from octitui.config.settings import Lane
from octitui.errors import SetupError
from octitui.journal.events import Noticed, ProtocolChosen
from octitui.protocols.host import Handlers, Host
from octitui.protocols.library import Entry, Library
from octitui.sandbox.service import Sandboxes
from octitui.skills.service import Skills
from octitui.swarm.service import Swarm
from octitui.tools.mcp.servers import McpServers

if TYPE_CHECKING:
    from octitui.protocols.backends import Backends
    from octitui.protocols.triggers import Triggers

T = TypeVar("T")


class Protocols:
    """All that reads or runs a protocol is imported when the first one is used."""

    def __init__(
        self, parts: Parts, swarm: Swarm, skills: Skills, sandboxes: Sandboxes, mcp: McpServers
    ) -> None:
        self.parts, self.swarm = parts, swarm
        self.skills, self.sandboxes, self.mcp = skills, sandboxes, mcp
        self.override = parts.lanes.override
        self.library = Library(parts.config, skills.find)
        self.hosts: WeakKeyDictionary[Session, Host] = WeakKeyDictionary()
        parts.config.trees.append(self.library)
        parts.config.listeners.append(self._announce)
        swarm.reruns.trigger_work = self._carry_out
        swarm.turns.own_lane = self._lane
        parts.closing.push_async_callback(self._close)

    @cached_property
    def backends(self) -> "Backends":
        from octitui.protocols.backends import Backends

        return Backends(self.parts.config)

    @cached_property
    def triggers(self) -> "Triggers":
        from octitui.protocols.triggers import Triggers

        return Triggers(self)

    async def _close(self) -> None:
        if "backends" in vars(self):
            await self.backends.close()

    async def all(self) -> list[Entry]:
        return await self._read(self.library.all)

    async def _read(self, read: Callable[[], T]) -> T:
        await asyncio.to_thread(getattr, self, "triggers")  # its imports are slow
        return await asyncio.to_thread(read)

    async def find(self, name: str | Path) -> Entry:
        entry = await self._read(partial(self.library.find, name))
        if entry.origin == "named":
            self.parts.config.look_again(entry.folder)
        return entry

    def bind(
        self,
        session: Session,
        entry: Entry,
        input: Mapping[str, Any] | None = None,
        handlers: Handlers | None = None,
    ) -> Host:
        """A session may gain inputs, but none of them changes."""
        protocol, workspace = entry.usable(), self.parts.config.paths.workspace
        earlier = self.hosts[session].chosen if session in self.hosts else session.state.protocol
        if session.state.turns and not (earlier and earlier.slug == protocol.slug):
            raise SetupError(
                f"Session {session.id} is no chat with {protocol.slug}. Start a new one."
            )
        is_inside = entry.folder.is_relative_to(workspace)
        folder = entry.folder.relative_to(workspace) if is_inside else entry.folder
        given = {
            k: v
            for k, v in (input or {}).items()
            if k in protocol.document.input and v is not None and not protocol.is_worker
        }
        if changed := [
            k for k, v in (earlier.input if earlier else {}).items() if given.get(k, v) != v
        ]:
            raise SetupError(
                f"{changed[0]} was set when this session began. Start a new one to change it."
            )
        chosen = ProtocolChosen(
            protocol.slug, folder.as_posix(), given | (earlier.input if earlier else {})
        )
        answers = self.parts.gate.approvals.can_ask(session)
        self.hosts[session] = Host(entry, chosen, handlers or {}, answers, protocol)
        return self.hosts[session]

    def is_bound(self, session: Session) -> bool:
        return session in self.hosts or bool(session.state.protocol)

    async def host(self, session: Session) -> Host:
        """That of a session from the journal is found again. Its folder is not trusted for that."""
        if session not in self.hosts and (chosen := session.state.protocol):
            folder = (self.parts.config.paths.workspace / chosen.folder).resolve()

            def find() -> Entry:
                entry = self.library.at(folder)
                known = (each for each in self.library.all() if each.slug == chosen.slug)
                return entry if entry.files else next(known, entry)

            self.bind(session, await self._read(find))
            self.parts.config.look_again(folder)
        if session not in self.hosts:
            raise SetupError("This chat has no protocol. Start one that has with /protocol <name>.")
        return self.hosts[session]

    def _announce(self) -> None:
        for session, host in self.hosts.items():
            if host.announced is not host.entry.protocol:
                host.announced = host.entry.protocol
                session.show(Noticed(f"↻ {host.entry.slug} is reloaded.", "narration"))

    def _lane(self, session: Session) -> Lane | None:
        return self.triggers.lane(session) if self.is_bound(session) else None

    async def _carry_out(self, root: Agent) -> str:
        return await self.triggers.carry_out(root)

    @property
    def problems(self) -> list[str]:
        """Of the protocols that are in use."""
        broken = {host.entry for host in self.hosts.values() if host.entry.errors}
        return [f"{entry.errors[0]} The last good version is in use." for entry in broken]
