from pathlib import Path

from octitui.agent.parts import Parts
from octitui.errors import Issue
from octitui.models.embeddings import Embedder
from octitui.sandbox.service import Sandboxes
from octitui.tools.mcp.servers import McpServers


class Skills:
    def __init__(
        self, parts: Parts, embedder: Embedder, sandboxes: Sandboxes, mcp: McpServers
    ) -> None:
        self._parts = parts

    def check(self, folder: Path) -> list[Issue]:
        raise NotImplementedError
