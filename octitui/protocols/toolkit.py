"""Gathers the tools of one execution's threads."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import copy
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from octitui.agent.session import Session
from octitui.agent.setup import Part
from octitui.agent.tool import Arguments, DeclaredTool, ToolContext, ToolResult
from octitui.errors import OctituiError
from octitui.journal.events import File, Look
from octitui.journal.files import path_of
from octitui.journal.nodes import Message
from octitui.protocols.built_ins import (
    image_tool,
    octavus_web_search,
    reference_guide,
    reference_tools,
)
from octitui.protocols.host import Host
from octitui.protocols.library import Entry
from octitui.protocols.shapes import Shown, Thread
from octitui.protocols.threads import Kit
from octitui.skills.sandbox_tools import DEFAULT_SECONDS, SkillBox

if TYPE_CHECKING:
    from octitui.protocols.service import Protocols

CallWorker = Callable[[str, ToolContext, Arguments], Awaitable[ToolResult]]
_CODE_EXECUTION = ("code_execution", "bash_code_execution", "text_editor_code_execution")


def _attached(history: Sequence[object]) -> list[File]:
    return [file for each in history if isinstance(each, Message) for file in each.files]


def distinct_names(history: Sequence[object], more: Sequence[File] = ()) -> dict[str, str]:
    """By id, what the model and the sandbox call a thread's files. A second a.txt is 2-a.txt."""
    names: dict[str, str] = {}
    for file in {each.id: each for each in (*_attached(history), *more)}.values():
        options = (f"{number}-" * (number > 1) + file.name for number in count(1))
        names[file.id] = next(name for name in options if name not in names.values())
    return names


class Toolkit:
    def __init__(
        self,
        service: "Protocols",
        host: Host,
        session: Session,
        entry: Entry,
        lent: Mapping[str, DeclaredTool] | None = None,
    ) -> None:
        """`lent` holds a caller's tools, by the names that its worker has for them."""
        self.service, self.host, self.session = service, host, session
        self.protocol, self._entry, self._lent = entry.usable(), entry, lent or {}
        self._box: SkillBox | None = None
        self._workers: dict[str, Entry | None] = {}

    async def open(self) -> None:
        """Take the files as they are now, for all of the execution."""
        document, library = self.protocol.document, self.service.library
        if not (document.skills or document.workers):
            return

        def read() -> None:
            found = {
                n: self.protocol.skills.get(n) or self.service.skills.find(n)
                for n in document.skills
            }
            on_device = [
                name for name, each in document.skills.items() if each.execution == "device"
            ]
            skills = {name: skill for name, skill in found.items() if skill}
            self._box = SkillBox(self.service.sandboxes, skills, on_device)
            siblings = {slug: library.beside(self._entry, slug) for slug in document.workers}
            self._workers = {slug: each and copy(each) for slug, each in siblings.items()}

        await asyncio.to_thread(read)

    async def close(self) -> None:
        if self._box:
            await self._box.close()

    def declared(self, name: str) -> DeclaredTool:
        own = self.service.backends.tool(self.host, self._entry, self.protocol, name)
        if not (lent := self._lent.get(name)):
            return own
        return replace(
            lent, declared_name=name, description=own.description, parameters=own.parameters
        )

    def of_worker(self, slug: str) -> "Toolkit":
        if not (entry := self._workers.get(slug)):
            raise OctituiError(
                f'No folder beside {self.protocol.folder} holds the worker "{slug}". Add it.'
            )
        if not entry.usable().is_worker:
            raise OctituiError(
                f'"{slug}" is no worker. Set "format": "worker" in its settings.json.'
            )
        mapping = self.protocol.document.workers[slug].tools
        lent = {theirs: self.declared(ours) for theirs, ours in mapping.items()}
        return Toolkit(self.service, self.host, self.session, entry, lent)

    async def for_thread(
        self,
        thread: Thread,
        settings: Mapping[str, Any],
        history: Sequence[object],
        call_worker: CallWorker,
    ) -> Kit:
        kit, document = Kit(), self.protocol.document
        for name in thread.tools:
            kit.add(self.declared(name), document.tools[name].look(name))
        self._add_skills(kit, thread, history)
        for slug in thread.workers:
            self._add_worker(kit, slug, call_worker)
        for name in thread.mcp_servers:
            await self._add_server(kit, name)
        if (listed := thread.listed_references).names:
            references = {name: self.protocol.references[name] for name in listed.names}
            kit.guides.append(Part("references", reference_guide(references)))
            for tool in reference_tools(references):
                kit.add(tool, listed.look("Reading a reference"))
        if model := settings.get("image_model"):
            kit.add(image_tool(self.host, model), Look("description", "Generating an image"))
        if thread.web_search:
            kit.add(octavus_web_search, Look("description", "Searching the web"))
        if provider := thread.anthropic:
            code = provider.tools.get("code-execution") or next(
                iter(provider.skills.values()), Shown()
            )
            kit.looks |= dict.fromkeys(_CODE_EXECUTION, code.look("code-execution"))
            kit.looks["web_search"] = provider.tools.get("web-search", Shown()).look("web-search")
        return kit

    def warn(self, text: str) -> None:
        """Once in a chat."""
        if text not in self.host.warned:
            self.host.warned.add(text)
            self.session.notice(text, "warning")

    def _add_skills(self, kit: Kit, thread: Thread, history: Sequence[object]) -> None:
        if not (self._box and thread.skills):
            return
        document, outputs = self.protocol.document, self.service.parts.config.paths.outputs
        names = distinct_names(history)
        self._box.inputs |= {names[f.id]: path_of(outputs, f) for f in _attached(history)}
        timeout = thread.sandbox_timeout or (document.agent and document.agent.sandbox_timeout)
        kit.guides.append(Part("protocol skills", self._box.guide(thread.skills)))
        looks = {name: document.skills[name].look(name) for name in thread.skills}
        kit.looks |= {f"skill {name}": look for name, look in looks.items()}
        for tool in self._box.tools(thread.skills, timeout / 1000 if timeout else DEFAULT_SECONDS):
            kit.add(tool, looks[thread.skills[0]])
        for name in (name for name in thread.skills if name not in self._box.skills):
            self.warn(f'The skill "{name}" is not installed, so the agent goes without it.')

    def _add_worker(self, kit: Kit, slug: str, call_worker: CallWorker) -> None:
        declared = self.protocol.document.workers[slug]
        try:
            worker = self.of_worker(slug).protocol
        except OctituiError as error:
            return self.warn(f"{error} The agent goes without it.")
        tool = DeclaredTool(
            partial(call_worker, slug),
            "protocol",
            "delegate",
            declared_name=slug,
            description=declared.description or worker.description or worker.name,
            parameters=worker.types.of_all(worker.document.input),
        )
        kit.add(tool, declared.look(slug, "stream"))

    async def _add_server(self, kit: Kit, name: str) -> None:
        try:
            for tool in await self.service.mcp.tools(name):
                kit.add(tool, self.protocol.document.mcp_servers[name].look(tool.name))
        except OctituiError as error:
            self.warn(f"{error} The agent goes without it.")
