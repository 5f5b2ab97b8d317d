"""The knowledge base, as agents use it."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from octitui.agent.flow_guard import is_credential_file
from octitui.agent.tool import Tool, ToolContext, ToolError, tool
from octitui.display import count
from octitui.knowledge.wording import progress_line, with_headings
from octitui.tools.results import Limit, Offset, as_tool_errors, page_of

if TYPE_CHECKING:
    from octitui.knowledge.library import Found, Library

OpenLibrary = Callable[[], Awaitable["Library"]]
SKIPS_SHOWN = 20


def cited(found: "Found", name_of: Callable[[Path], str]) -> str:
    hits = [
        f"[{name_of(Path(hit.path))}{hit.place}] {hit.trail}".rstrip() + f"\n{hit.text}"
        for hit in found.hits
    ]
    return "\n\n".join(filter(None, [*(hits or ["Nothing matches."]), found.note]))


def knowledge_tools(library: OpenLibrary) -> list[Tool]:
    @tool("knowledge", "read")
    @as_tool_errors
    async def knowledge__search(
        ctx: ToolContext,
        query: str,
        limit: Limit = 5,
        mode: Literal["hybrid", "semantic", "keyword"] = "hybrid",
    ) -> str:
        """Search the user's indexed documents. Cite each [source] that your answer uses."""
        opened = await library()
        found = await opened.search(query, limit, mode, may_read=ctx.may_read)
        if not (found.hits or await opened.store.sources()):
            return "Nothing is indexed yet. Add a folder with knowledge__index."
        return cited(found, ctx.name_of)

    @tool("knowledge", "read")
    @as_tool_errors
    async def knowledge__read(ctx: ToolContext, path: str, offset: Offset = 0) -> str:
        """Read an indexed document as text, PDF and DOCX too."""
        opened = await library()
        located = ctx.locate(path).resolve()
        files = [
            each for each in await opened.store.files(str(located)) if each.path == str(located)
        ]
        if not (files and ctx.may_read(located)):
            raise ToolError(f"{path} is not an indexed file. Add it with knowledge__index.")
        await opened.indexer.refresh([(files[0].path, files[0].stamp)])
        parts = [
            f"## {heading}\n\n{passage.text}" if heading else passage.text
            for heading, passage in with_headings(await opened.store.passages(str(located)))
        ]
        return page_of("\n\n".join(parts), offset, ctx) or files[0].problem or "It has no text."

    @tool("knowledge", "read", paths=("path",))
    @as_tool_errors
    async def knowledge__index(ctx: ToolContext, path: str) -> str:
        """Index a document, or a folder's documents, for search. Code is left to grep."""

        def progress(doing: str, done: int, total: int) -> None:
            ctx.agent.session.show_progress(
                progress_line(doing, done, total), agent=ctx.step.node.id
            )

        def may_read(file: Path) -> bool:
            return ctx.may_read(file) and not is_credential_file(file)

        report = await (await library()).index([ctx.locate(path)], progress, may_read, wait=False)
        skips = [f"{ctx.name_of(Path(file))}: {why}" for file, why in report.skipped.items()]
        return "\n".join([str(report), *skips[:SKIPS_SHOWN]])

    @tool("knowledge", "read")
    @as_tool_errors
    async def knowledge__stats(ctx: ToolContext) -> str:
        """List what is indexed."""
        opened = await library()
        lines = [
            f"{each.path}: {count(each.files, 'file')}, {count(each.passages, 'passage')}"
            for each in await opened.sources()
        ]
        return "\n".join([*lines, await opened.state()]) if lines else "Nothing is indexed yet."

    @tool("knowledge", "run")
    @as_tool_errors
    async def knowledge__forget(ctx: ToolContext, path: str) -> str:
        """Take a file or folder out of the index. It stays on disk."""
        return f"Forgot {count(await (await library()).forget(ctx.locate(path)), 'file')}."

    return [
        knowledge__search,
        knowledge__read,
        knowledge__index,
        knowledge__stats,
        knowledge__forget,
    ]
