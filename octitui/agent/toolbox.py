"""Every tool that exists, by family, and which of them can be used here."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from msgspec import Struct

from octitui.agent.session import Session
from octitui.agent.tool import Tool

MCP = "mcp"  # as an entry, every server. One server is the family `mcp:<name>`.
# Their services need the swarm, whose roles and pipelines are read first and name them.
LATE_FAMILIES = "messaging", "scheduling", "n8n"


class Family(Struct, frozen=True):
    name: str
    tools: Sequence[Tool]
    missing: Callable[[], str] = str  # the step that enables it, or "". It may read the disk.


def grants(entry: str, tool: Tool) -> bool:
    """An entry is a family, `family:read` for its reads only, or a tool's name."""
    return any_grants((entry,), tool)


def any_grants(entries: tuple[str, ...], tool: Tool) -> bool:
    return _grants(entries, tool.family, tool.effect, tool.name)


@lru_cache(2**14)  # with a key's or a hook's list, asked for every tool before each model call
def _grants(entries: tuple[str, ...], family: str, effect: str, name: str) -> bool:
    families = {family, family.partition(":")[0]}
    names = *families, *(f"{each}:{effect}" for each in families), name.lower()
    return any(fnmatchcase(each, entry.lower()) for entry in entries for each in names)


class Toolbox:
    def __init__(self) -> None:
        self.families: dict[str, Family] = {}
        self.missing: dict[str, str] = {}  # by family
        self._by_name: dict[str, Tool] = {}
        self.preparations: list[Callable[[Session], Awaitable[None]]] = []  # before each turn

    def add(self, *families: Family) -> None:
        for family in families:
            self.families[family.name] = family
            self.missing[family.name] = family.missing()
        self._index()

    def remove(self, name: str) -> None:
        self.families.pop(name, None)
        self.missing.pop(name, None)
        self._index()

    def _index(self) -> None:
        self._by_name = {tool.name: tool for tool in reversed(self.known)}

    def find(self, name: str) -> Tool | None:
        return self._by_name.get(name)

    @property
    def known(self) -> list[Tool]:
        return [tool for family in self.families.values() for tool in family.tools]

    @property
    def ready(self) -> list[Tool]:
        usable = (each for each in self.families.values() if not self.missing[each.name])
        return [tool for family in usable for tool in family.tools]

    def accepted_entries(self) -> list[str]:
        """What a role may list."""
        return [*self.families, MCP, *LATE_FAMILIES, *(tool.name.lower() for tool in self.known)]

    def accepts(self, entry: str) -> bool:
        """A server's tools are known only once it runs, so a name like theirs is taken on trust."""
        if entry.removesuffix(":read") in self.families:
            return True
        own_prefixes = {tool.name.partition("__")[0] for tool in self.known}
        prefix, is_qualified, _ = entry.partition("__")
        if entry.partition(":")[0] == MCP or (is_qualified and prefix not in own_prefixes):
            return True
        return any(
            fnmatchcase(each, entry.removesuffix(":read")) for each in self.accepted_entries()
        )

    def guide(self, entries: Sequence[str]) -> str:
        """What an agent with these entries is told about the families that it lacks."""
        lacking = (name for name in entries if self.missing.get(name))
        return "\n".join(f"{name} is not set up. {self.missing[name]}" for name in lacking)

    async def refresh(self) -> None:
        families = list(self.families.values())
        steps = await asyncio.to_thread(lambda: [family.missing() for family in families])
        for family, step in zip(families, steps, strict=True):
            if self.families.get(family.name) is family:
                self.missing[family.name] = step

    async def prepare(self, session: Session) -> None:
        await self.refresh()
        for preparation in self.preparations:
            await preparation(session)
