"""Protocols with their files, handlers with their blocks, and values."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from octitui.display import duration, one_line
from octitui.journal.nodes import AgentNode
from octitui.journal.trace import shown_status, sign
from octitui.protocols.library import Entry
from octitui.protocols.protocol import Protocol
from octitui.tui.chooser import Chooser
from octitui.tui.text.lines import Span, spread
from octitui.tui.themes import Palette


class FileRow(NamedTuple):
    entry: Entry
    file: Path | None = None  # None: the protocol itself


class FileList(Chooser[FileRow]):
    in_use: Entry | None = None

    def row(self, item: FileRow, width: int, palette: Palette) -> list[list[Span]]:
        entry, file = item
        severities = [each.severity for each in entry.issues if file in (None, each.file)]
        marks = [
            (f" {mark}{severities.count(severity)}", getattr(palette, severity))
            for severity, mark in (("error", "✗"), ("warning", "!"))
            if severity in severities
        ]
        if file:
            name = one_line(file.relative_to(entry.folder).as_posix())
            return [spread([(f"  {name}", palette.text)], marks, width)]
        note = (
            ("● chat", palette.primary) if entry is self.in_use else (entry.origin, palette.muted)
        )
        return [spread([(one_line(entry.slug), palette.strong)], marks or [note], width)]


class HandlerRow(NamedTuple):
    trigger: str
    block: str | None = None  # None: the trigger itself


class HandlerList(Chooser[HandlerRow]):
    turn: AgentNode | None = None  # the newest, if it is this protocol's

    def follow(self, protocol: Protocol | None, turn: AgentNode | None) -> None:
        triggers = (
            [] if not protocol else [""] if protocol.is_worker else protocol.document.triggers
        )
        self.items = [
            HandlerRow(trigger, block)
            for trigger in triggers
            for block in (None, *(protocol.blocks(trigger) if protocol else ()))
        ]
        self.turn = turn
        if turn and turn.status == "running" and turn.children and turn.start.trigger:
            running = HandlerRow(turn.start.trigger.name, turn.children[-1].start.task)
            self.index = self.items.index(running) if running in self.items else self.index
        self.index = min(self.index, max(0, len(self.items) - 1))
        self.redraw()

    def row(self, item: HandlerRow, width: int, palette: Palette) -> list[list[Span]]:
        if item.block is None:
            return [spread([(one_line(item.trigger or "steps"), palette.accent)], [], width)]
        ran = self.turn and self.turn.start.trigger and self.turn.start.trigger.name == item.trigger
        blocks = self.turn.children if self.turn and ran else ()
        node = next((each for each in blocks if each.start.task == item.block), None)
        status = shown_status(node) if node else "pending"
        name = palette.heading if node and node.status == "running" else palette.text
        left = [(f" {sign(status)} ", palette.of_status(status)), (one_line(item.block), name)]
        return [spread(left, [(duration(node.seconds) if node else "", palette.muted)], width)]


class ValueList(Chooser[tuple[str, Any]]):
    def follow(self, protocol: Protocol | None, values: Mapping[str, Any]) -> None:
        declared = protocol.declared if protocol else {}
        self.items = list(({k: v.default for k, v in declared.items()} | dict(values)).items())
        self.index = min(self.index, max(0, len(self.items) - 1))
        self.redraw()

    def row(self, item: tuple[str, Any], width: int, palette: Palette) -> list[list[Span]]:
        name, value = item
        text = value if isinstance(value, str) and value else msgspec.json.encode(value).decode()
        shown = ("not set", palette.aside) if value is None else (one_line(text), palette.text)
        return [spread([(f"{one_line(name)} ", palette.accent), shown], [], width)]
