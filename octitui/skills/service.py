"""What the engine and the fronts know of skills."""

import asyncio
import importlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from octitui.agent.parts import Parts
from octitui.agent.session import Session
from octitui.agent.toolbox import Family
from octitui.display import well_formed
from octitui.errors import FileError, Issue
from octitui.journal.nodes import AgentNode
from octitui.models.embeddings import Embedder
from octitui.sandbox.service import Sandboxes
from octitui.skills.library import Entry, Library
from octitui.skills.offers import Offers
from octitui.skills.records import Records, Tally
from octitui.skills.skill import Match, Skill
from octitui.skills.tools import GET, RUN, RUN_SCRIPT, SkillTools
from octitui.tools.mcp.servers import McpServers

if TYPE_CHECKING:
    from octitui.skills.router import Router


class Scope(NamedTuple):
    """How one session's skills differ from the library."""

    among: Collection[str] | None = None  # the only ones that it has
    draft: Skill | None = None  # it stands in for the installed skill of its name
    pinned: tuple[str, ...] = ()
    is_trial: bool = False  # its runs count for nothing
    may_run_draft: bool = False

    def is_approved(self, skill: Skill) -> bool:
        return self.may_run_draft and skill == self.draft


class Listing(NamedTuple):
    entry: Entry
    tally: Tally
    brief: str  # why it is not ready, in a few words
    reason: str

    def as_data(self) -> dict[str, Any]:
        skill = self.entry.skill
        return {
            "name": skill.name,
            "description": skill.description,
            "path": well_formed(skill.path),
            "ready": not self.brief,
            "rating": self.tally.stars,
            "invocations": self.tally.runs,
            "source": self.entry.root.source,
            "reason": well_formed(self.reason) or None,
            "warnings": [f"line {line}: {problem}" for line, problem in skill.faults],
        }


class Skills:
    def __init__(
        self, parts: Parts, embedder: Embedder, sandboxes: Sandboxes, mcp: McpServers
    ) -> None:
        self.config, self.models, self.http = parts.config, parts.models, parts.models.http
        self.embedder, self.sandboxes, self.mcp = embedder, sandboxes, mcp
        self.library, self.records = Library(parts.config), Records(parts.config.paths)
        self.tools, self.offers = SkillTools(self), Offers(self)
        self.scopes: WeakKeyDictionary[Session, Scope] = WeakKeyDictionary()
        self.signalled: set[str] = set()  # skills that evolution has yet to look at
        self._router: Router | None = None
        parts.config.trees.append(self.library)
        parts.toolbox.add(Family("skills", self.tools.all))
        parts.toolbox.preparations.append(self.offers.prepare)
        parts.closing.push_async_callback(self._close)

    def find(self, name: str) -> Skill | None:
        """An installed skill that can be used. This may read the disk."""
        entry = self.library.read().get(name)
        return entry.skill if entry and not entry.bar else None

    def check(self, folder: Path) -> list[Issue]:
        from octitui.skills.lint import check_folder

        try:
            return check_folder(folder, self.config)
        except FileError as error:
            return [Issue.of(error)]

    async def is_command(self, name: str) -> bool:
        entry = (await self.library.shelf()).get(name)
        return bool(entry and entry.skill.for_users)

    def scope(self, session: Session) -> Scope:
        return self.scopes.get(session, Scope())

    def within_reach(self, session: Session) -> Mapping[str, Skill]:
        scope, usable = self.scope(session), self.library.latest.usable
        if scope.among is not None:
            usable = {name: skill for name, skill in usable.items() if name in scope.among}
        return usable | {scope.draft.name: scope.draft} if scope.draft else usable

    async def listing(self) -> list[Listing]:
        """All skills by name, with those that cannot be used."""
        from octitui.skills.readiness import Readiness

        shelf, usage = await asyncio.gather(self.library.shelf(), self.records.usage())
        readiness = Readiness(self.config)

        def describe(entry: Entry) -> Listing:
            setup = None if entry.bar else readiness.setup(entry.skill)
            why = (setup.brief, setup.message) if setup else (entry.bar, entry.reason)
            return Listing(entry, usage.of(entry.skill.name), *why)

        ordered = sorted(shelf.entries, key=lambda entry: (entry.skill.name, bool(entry.bar)))
        return await asyncio.to_thread(list, map(describe, ordered))

    async def router(self) -> "Router":
        if not self._router:  # it needs numpy
            module = await asyncio.to_thread(importlib.import_module, "octitui.skills.router")
            self._router = self._router or module.Router(self.library, self.records, self.embedder)
        return self._router

    async def route(self, query: str, limit: int = 10) -> list[Match]:
        """The best skills for a request, by the local ranking. No chat model is called."""
        return (await (await self.router()).rank(query)).best(limit)

    def used_in(self, root: AgentNode) -> dict[str, AgentNode]:
        """The skills that a turn ran or read, each with the agent that did."""
        shelf = self.library.latest
        return {
            entry.skill.name: node
            for node in root.subtree()
            for step in node.tool_steps
            if step.call.name in (GET, RUN, RUN_SCRIPT) and step.status == "ok"
            if (entry := shelf.get(str((step.arguments or {}).get("skill"))))
        }

    async def note_turn(self, session: Session, root: AgentNode) -> None:
        """A skill of instructions succeeds or fails with the agent that follows it."""
        for name, node in self.used_in(root).items():
            calls = (
                step for step in node.tool_steps if (step.arguments or {}).get("skill") == name
            )
            is_counted = any(step.call.name == RUN or step.replayed for step in calls)
            skill = self.library.latest.usable.get(name)
            if skill and not is_counted and node.status != "cancelled":
                await self.note_run(session, skill, node.error, node.seconds, node.spend.tokens)

    async def note_run(
        self, session: Session, skill: Skill, error: str, seconds: float, tokens: int
    ) -> None:
        if self.scope(session).is_trial:
            return
        await self.records.add_run(skill.name, not error, round(seconds * 1000), tokens)
        if not session.access:  # what others send must not rewrite the user's skills
            await self._signal(
                skill.name,
                "invocation",
                success=not error,
                latency_ms=round(seconds * 1000),
                token_usage=tokens,
                error=self._brief(error) or None,
            )

    async def rate(
        self,
        name: str,
        positive: bool,
        comment: str = "",
        *,
        query: str = "",
        source: str = "user",
        key: str = "",
    ) -> bool:
        """A thumb up also confirms the query. Only the user's own thumbs drive evolution.

        Returns whether it counted, which it does once for each `key`.
        """
        name = (await self.library.shelf()).entry(name).skill.name
        comment, query = self._brief(comment), self._brief(query)
        key = key and sha256(f"{key} {name} {positive}".encode()).hexdigest()[:16]
        is_new = await self.records.add_thumb(name, positive, comment, source, query, key)
        if is_new and source == "user":
            await self._signal(
                name, "feedback", positive=positive, comment=comment or None, query=query or None
            )
        return is_new

    def _brief(self, text: str) -> str:
        return self.config.secrets.mask(well_formed(text[:10_000]))[:1000]

    async def _signal(self, name: str, kind: Any, **facts: Any) -> None:
        from octitui.skills.signals import Signal, add_signal

        entry = self.library.latest.get(name)
        if self.config.settings.evolution.enabled and entry and entry.root.is_writable:
            with suppress(OSError):  # a folder that cannot be written to does not evolve
                await asyncio.to_thread(add_signal, entry.skill.folder, Signal(kind, **facts))
                self.signalled.add(name)

    async def switch(self, name: str, on: bool) -> str:
        """In the settings, so that it works for a skill of any tool. Returns how it now stands."""
        name = (await self.library.shelf()).entry(name).skill.name
        off = [each for each in self.config.user.skills.off if each.lower() != name]
        await asyncio.to_thread(
            self.config.save, {("skills", "off"): off + [name] * (not on) or None}
        )
        reason = (await self.library.shelf()).entry(name).reason if on else ""
        return (
            f"{name} still cannot be used. {reason}"
            if reason
            else f"{name} is {'on' if on else 'off'}."
        )

    async def assign(self, name: str, role: str) -> bool:
        """Give a role the skill, or take it away. Returns whether the role now has it."""
        name, own = (await self.library.shelf()).entry(name).skill.name, self.offers.assigned(role)
        names = [each for each in own if each != name] if name in own else [*own, name]
        await asyncio.to_thread(self.config.save, {("skills", "roles", role): names or None})
        return name in names

    async def _close(self) -> None:
        if self._router:
            await self._router.close()
        await self.records.close()
