"""What the engine and the fronts know of skills."""

from pathlib import Path

from octitui.agent.parts import Parts
from octitui.errors import FileError, Issue
from octitui.models.embeddings import Embedder
from octitui.sandbox.service import Sandboxes
from octitui.skills.library import Library
from octitui.skills.skill import Skill
from octitui.tools.mcp.servers import McpServers


class Skills:
    def __init__(
        self, parts: Parts, embedder: Embedder, sandboxes: Sandboxes, mcp: McpServers
    ) -> None:
        self._parts = parts
        self.library = Library(parts.config)
        parts.config.trees.append(self.library)

    def find(self, name: str) -> Skill | None:
        """An installed skill that can be used. This may read the disk."""
        entry = self.library.read().get(name)
        return entry.skill if entry and not entry.bar else None

    def check(self, folder: Path) -> list[Issue]:
        from octitui.skills.reader import read_skill

        try:
            return read_skill(folder).warnings
        except FileError as error:
            return [Issue.of(error)]
