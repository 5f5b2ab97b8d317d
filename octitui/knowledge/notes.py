"""Notes: Markdown files in one folder, with #tags and [[links]], indexed as they are saved."""

import asyncio
import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from octitui.agent.tool import Tool, ToolContext, ToolError, tool
from octitui.config.files import read_text, write_atomically
from octitui.config.secrets import MASK_PREFIX
from octitui.config.store import Config
from octitui.display import well_formed
from octitui.errors import FileError, OctituiError, SetupError
from octitui.knowledge.tools import OpenLibrary, cited
from octitui.tools.results import Limit, allowed, as_tool_errors, listing
from octitui.tools.walk import walk

_TAG = re.compile(r"(?<!\S)#([^\W\d][\w/-]*)")
_LINK = re.compile(r"\[\[([^\][|#\n]+)")
_BAD_NAME = re.compile(r'(^|/)(\.|/|$)|[\x00-\x1f\\:*?"<>|]|[^/]{121}')


def tags(text: str) -> list[str]:
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.S)
    return list(dict.fromkeys(tag.lower() for tag in _TAG.findall(prose)))


class Notes:
    def __init__(self, config: Config, library: OpenLibrary) -> None:
        self._config, self._library = config, library

    @property
    def folder(self) -> Path:
        chosen = Path(self._config.settings.knowledge.notes).expanduser()
        return (self._config.paths.home / chosen).resolve()

    def name_of(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()[:-3]

    def _all(self) -> list[Path]:
        """Newest first."""
        entries = walk(self.folder, self.folder, hidden=False)
        notes = [e for e in entries if e.name.lower().endswith(".md") and not e.is_symlink()]
        return [Path(e.path) for e in sorted(notes, key=lambda e: -e.stat().st_mtime_ns)]

    def _texts(self, ctx: ToolContext) -> Iterator[tuple[str, str]]:
        for path in filter(ctx.may_read, self._all()):
            with suppress(FileError):
                yield self.name_of(path), read_text(path)

    def _locate(self, name: str, in_any_folder: bool) -> Path:
        """In any letter case and, as a link finds it, any folder. Otherwise, where it would be."""
        name = re.sub(r"\.md$", "", well_formed(name).strip().strip("[]"), flags=re.I)
        path = self.folder / f"{name}.md"
        if _BAD_NAME.search(name) or not path.resolve().is_relative_to(self.folder):
            raise SetupError(f'"{name}" cannot name a note. Use words, with / between folders.')
        ending = f"/{name}.md" if in_any_folder else path.as_posix()
        alike = (each for each in self._all() if each.as_posix().lower().endswith(ending.lower()))
        return path if path.exists() else min(alike, key=lambda e: len(e.parts), default=path)

    def _permitted(self, ctx: ToolContext, name: str, must_exist: bool = True) -> Path:
        path = self._locate(name, in_any_folder=must_exist)
        if not ctx.may_read(path):
            raise ToolError(f'A rule of the user\'s forbids the note "{name}".')
        if must_exist and not path.exists():
            raise ToolError(f'There is no note "{name}". See notes__list.')
        return path

    async def index(self) -> None:
        """It also takes in what the user's editor has saved."""
        if await asyncio.to_thread(self.folder.is_dir):
            await (await self._library()).index([self.folder], wait=False)

    async def _saved(self) -> None:
        with suppress(OctituiError):  # the note is safe, and the next search indexes it
            await self.index()

    async def capture(self, text: str) -> Path:
        """Add a line to today's note."""
        if not text.strip():
            raise SetupError("There is nothing to capture. Write the text after the command.")
        now, line = datetime.datetime.now(), well_formed(text).strip().replace("\n", "\n  ")
        path = self.folder / "daily" / f"{now:%Y-%m-%d}.md"

        def append() -> None:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a+b") as file:
                file.seek(0)
                before = file.read()
                lead = "" if before.endswith(b"\n") else "\n" if before else f"# {now:%Y-%m-%d}\n\n"
                file.write(f"{lead}- {now:%H:%M} {line}\n".encode())

        await asyncio.to_thread(append)
        await self._saved()
        return path

    def _write(self, ctx: ToolContext, name: str, content: str) -> str:
        path = self._permitted(ctx, name, must_exist=False)
        if MASK_PREFIX in content:
            raise ToolError(f"The text has {MASK_PREFIX}…], which would replace a secret.")
        said = f'Saved "{self.name_of(path)}".'
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():  # nobody was asked, and no snapshot covers this folder
            said += f" Its old text is in {self._keep_copy(path)}."
        write_atomically(path, well_formed(content).encode())
        return said

    def _keep_copy(self, path: Path) -> Path:
        copy = self.folder / ".trash" / f"{path.stem} {datetime.datetime.now():%Y%m%d-%H%M%S-%f}.md"
        copy.parent.mkdir(exist_ok=True)
        write_atomically(copy, path.read_bytes(), 0o600)
        return copy

    def _read(self, ctx: ToolContext, name: str) -> str:
        path = self._permitted(ctx, name)
        own = {path.stem.lower(), self.name_of(path).lower()}
        linking = [
            other
            for other, text in self._texts(ctx)
            if any(link.strip().lower() in own for link in _LINK.findall(text))
        ]
        return read_text(path) + (f"\n\n[Linked from: {', '.join(linking)}]" if linking else "")

    def _list(self, ctx: ToolContext, tag: str, limit: int) -> str:
        wanted, lines = tag.lstrip("#").lower(), []
        for name, text in self._texts(ctx):
            own = tags(text)
            if not wanted or any(f"{each}/".startswith(f"{wanted}/") for each in own):
                lines.append(" #".join([name, *own]))
            if len(lines) > limit:
                break
        return listing(lines, limit, "There are no such notes.")

    def _delete(self, ctx: ToolContext, name: str) -> str:
        path = self._permitted(ctx, name)
        copy = self._keep_copy(path)
        path.unlink()
        return f'Moved "{self.name_of(path)}" to {copy}.'

    @cached_property
    def tools(self) -> list[Tool]:
        @tool("notes", "run", ruling=allowed)
        @as_tool_errors
        async def notes__write(ctx: ToolContext, name: str, content: str) -> str:
            """Save a Markdown note for later chats. It may have #tags and [[links]]."""
            said = await asyncio.to_thread(self._write, ctx, name, content)
            await self._saved()
            return said

        @tool("notes", "read")
        @as_tool_errors
        async def notes__read(ctx: ToolContext, name: str) -> str:
            """Read a note."""
            return await asyncio.to_thread(self._read, ctx, name)

        @tool("notes", "read")
        def notes__list(ctx: ToolContext, tag: str = "", limit: Limit = 30) -> str:
            """List notes, newest first."""
            return self._list(ctx, tag, limit)

        @tool("notes", "read")
        @as_tool_errors
        async def notes__search(ctx: ToolContext, query: str, limit: Limit = 5) -> str:
            """Search notes by words and meaning."""
            await self.index()
            library = await self._library()
            found = await library.search(query, limit, within=self.folder, may_read=ctx.may_read)
            return cited(found, self.name_of)

        @tool("notes", "run", ruling=allowed)
        @as_tool_errors
        async def notes__capture(ctx: ToolContext, text: str) -> str:
            """Add a line to today's note."""
            return f'Added to "{self.name_of(await self.capture(text))}".'

        @tool("notes", "run")
        @as_tool_errors
        async def notes__delete(ctx: ToolContext, name: str) -> str:
            """Delete a note."""
            said = await asyncio.to_thread(self._delete, ctx, name)
            await self._saved()
            return said

        return [
            notes__write,
            notes__read,
            notes__list,
            notes__search,
            notes__capture,
            notes__delete,
        ]
