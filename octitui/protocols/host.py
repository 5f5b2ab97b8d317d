"""What stands behind a session's protocol in this process: its files, and its tools' code."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from octitui.agent.tool import ToolResult
from octitui.journal.events import File, ProtocolChosen
from octitui.journal.nodes import ToolStep
from octitui.protocols.library import Entry

Handlers = Mapping[str, Callable[..., Any]]


class Host(Struct):
    entry: Entry
    chosen: ProtocolChosen
    handlers: Handlers = {}
    answers: bool = False  # someone will give the result of a tool that has nothing to run
    announced: object = None  # the version that the user was last told of
    link: Callable[[File], str] | None = None  # for a remote caller, in place of a file's path
    warned: set[str] = set()
    waiting: dict[ToolStep, asyncio.Future[ToolResult]] = {}

    def answer(self, step: ToolStep, result: Any = None, error: str | None = None) -> None:
        if (future := self.waiting.pop(step, None)) and not future.done():
            future.set_result(ToolResult.of(result) if error is None else ToolResult(error, True))
