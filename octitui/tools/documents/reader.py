"""The parent's end of the process that parses documents."""

import asyncio
import os
from typing import Any

from octitui.agent.tool import ToolError
from octitui.config.store import Config
from octitui.processes.worker import Worker, WorkerDiedError, WorkerError
from octitui.tools.documents.passage import Passage

READ_SECONDS = 120
KINDS = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown"),
    **dict.fromkeys((".txt", ".text", ".rst", ".adoc", ".org"), "text"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    ".pdf": "pdf",
    ".docx": "docx",
}
_MEDIA = {"html": "html", "pdf": "pdf", "wordprocessingml": "docx"}
_TEXT_MEDIA = "text/", "json", "/xml", "+xml", "javascript", "yaml", "toml"


class DocumentError(ToolError):
    """Says why a document cannot be read, without naming it."""


def kind_of(name: str) -> str:
    """Empty for anything but a document."""
    return KINDS.get(name[name.rfind(".") :].lower(), "")


class DocumentReader:
    def __init__(self, config: Config) -> None:
        self._config, self._turn = config, asyncio.Lock()
        self._worker = Worker("octitui.tools.documents.worker", lambda: os.environ)
        self.close = self._worker.close

    async def passages(self, path: str) -> list[Passage]:
        """With secrets masked."""
        env, written = str(self._config.paths.env), self._config.secrets.written
        rows = await self._ask("split", path=path, kind=kind_of(path), env=env, written=written)
        return [Passage(*row) for row in rows]

    async def text(self, data: bytes, media: str, url: str = "", charset: str | None = None) -> str:
        """Of a download, by its media type."""
        if kind := next((kind for word, kind in _MEDIA.items() if word in media), ""):
            return str(await self._ask("convert", data=data, kind=kind, url=url, charset=charset))
        if not any(word in media for word in _TEXT_MEDIA):
            raise DocumentError(f"It is {media} ({len(data):,} bytes), which is not text.")
        try:
            return data.decode(charset or "utf-8-sig", errors="replace")
        except LookupError:
            raise DocumentError(f'It is in the unknown encoding "{charset}".') from None

    async def _ask(self, method: str, **arguments: Any) -> Any:
        async with self._turn:
            try:
                return await asyncio.wait_for(self._worker.ask(method, **arguments), READ_SECONDS)
            except TimeoutError:
                await self._worker.close()
                raise DocumentError(f"It took over {READ_SECONDS} s to read. Split it.") from None
            except WorkerDiedError:
                raise DocumentError("It is damaged: reading it crashed the parser.") from None
            except WorkerError as error:
                raise DocumentError(str(error)) from None
