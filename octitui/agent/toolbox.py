"""Every tool that exists, by family, and which of them can be used here."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from octitui.agent.session import Session
from octitui.agent.tool import Tool


@dataclass(frozen=True, slots=True)
class Family:
    name: str
    tools: Sequence[Tool]
    missing: Callable[[], str] = str  # the step that enables it, or "". It may read the disk.


def grants(entry: str, tool: Tool) -> bool:
    """An entry is a family, `family:read` for its reads only, or a tool's name."""
    names = tool.family, f"{tool.family}:{tool.effect}", tool.name
    return any(fnmatchcase(name, entry) for name in names)


class Toolbox:
    def __init__(self) -> None:
        self.families: dict[str, Family] = {}
        self.missing: dict[str, str] = {}  # by family
        self.preparations: list[Callable[[Session], Awaitable[None]]] = []  # before each turn

    def add(self, *families: Family) -> None:
        for family in families:
            self.families[family.name] = family
            self.missing[family.name] = family.missing()

    @property
    def known(self) -> list[Tool]:
        return [tool for family in self.families.values() for tool in family.tools]

    @property
    def ready(self) -> list[Tool]:
        usable = (each for each in self.families.values() if not self.missing[each.name])
        return [tool for family in usable for tool in family.tools]

    def accepted_entries(self) -> list[str]:
        """What a role may list."""
        planned = "git github docker websearch browser browser-ext knowledge notes tasks messaging"
        planned += " scheduling n8n google-workspace microsoft365"
        return [*self.families, *planned.split(), *(tool.name for tool in self.known)]

    def guide(self, entries: Sequence[str]) -> str:
        """What an agent with these entries is told about the families that it lacks."""
        lacking = (name for name in entries if self.missing.get(name))
        return "\n".join(f"{name} is not set up. {self.missing[name]}" for name in lacking)

    async def prepare(self, session: Session) -> None:
        await asyncio.to_thread(self.add, *self.families.values())
        for preparation in self.preparations:
            await preparation(session)
