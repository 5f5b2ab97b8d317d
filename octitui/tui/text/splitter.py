"""Cuts growing Markdown into short pieces that each parse alone, so only the last is redrawn.

It looks at each line once and parses nothing: a piece that is never seen costs almost nothing.
"""

import re

from msgspec import Struct

SOFT_LINES, HARD_LINES, LONGEST_LINE = 24, 120, 4000
_FENCE = re.compile(r"([ \t]*(?:(?:[-*+]|\d+[.)])[ \t]+)*)(`{3,}(?!.*`)|~{3,})")
_TABLE_RULE = re.compile(r"[ |:-]*-[ |:-]*\s*")


class Piece(Struct, frozen=True):
    source: str
    opening: str = ""  # the fence or the table head that it is inside of
    joined: bool = False  # it goes on from the piece above, with no gap


class Splitter:
    def __init__(self) -> None:
        self.finished: list[Piece] = []
        self._start = self._position = self._lines = 0
        self._opening, self._joined = "", False
        self._fence: re.Match[str] | None = None
        self._table_head = self._previous = ""

    def feed(self, text: str) -> Piece:
        """`text` is all that has come so far. Returns the piece that is still open."""
        while True:
            limit = self._position + LONGEST_LINE
            if end := text.find("\n", self._position, limit) + 1:
                self._take_line(text, text[self._position : end])
                self._position = end
            elif len(text) >= limit:
                self._position = text.rfind(" ", limit - 200, limit) + 1 or limit
                self._cut(text, self._position, self._fence_line(), joined=True)
            else:
                return Piece(text[self._start :], self._opening, self._joined)

    def _cut(self, text: str, at: int, opening: str = "", joined: bool = False) -> None:
        if text[self._start : at].strip() or self._opening:
            self.finished.append(Piece(text[self._start : at], self._opening, self._joined))
            self._start, self._lines, self._opening, self._joined = at, 0, opening, joined

    def _fence_line(self) -> str:
        return self._fence.string[self._fence.start(2) :] if self._fence else ""

    def _take_line(self, text: str, line: str) -> None:
        if self._fence:
            self._take_code_line(text, line, self._fence)
        elif line.strip():
            self._take_prose_line(text, line)
        self._previous, self._lines = line, self._lines + 1

    def _take_code_line(self, text: str, line: str, fence: re.Match[str]) -> None:
        marks, depth = line.strip(), len(line) - len(line.lstrip())
        if (
            marks.startswith(fence[2])
            and not marks.strip(fence[2][0])
            and depth < len(fence[1]) + 4
        ):
            self._fence = None
        elif not fence[1] and self._lines >= SOFT_LINES:
            # Highlighting starts afresh in each piece, so try not to cut a string or a comment.
            code = text[self._start : self._position].replace(fence[2], "")
            is_open = any(code.count(quote) % 2 for quote in ('"""', "'''", "`"))
            if self._lines >= HARD_LINES or not (is_open or code.count("/*") > code.count("*/")):
                self._cut(text, self._position, self._fence_line(), joined=True)

    def _take_prose_line(self, text: str, line: str) -> None:
        is_indented = line[0] in " \t"
        if not self._previous.strip():
            self._table_head = ""
            if not is_indented or self._lines >= HARD_LINES:
                self._cut(text, self._position)
        elif "|" in line and "|" in self._previous and _TABLE_RULE.fullmatch(line):
            self._table_head = self._table_head or self._previous + line
        elif self._lines >= (HARD_LINES if is_indented else 2 * SOFT_LINES):
            head = self._table_head if "|" in line else ""
            self._cut(text, self._position, head, joined=not head)
        self._fence = _FENCE.match(line)
