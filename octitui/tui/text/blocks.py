"""A block is a short run of lines that is drawn only when it comes into view."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec import Struct

from octitui.tui.text.code import code_lines, diff_lines, diff_rows, language_of
from octitui.tui.text.lines import BLANK, Line, clean, padded, wrap
from octitui.tui.text.markdown import markdown_lines
from octitui.tui.text.splitter import Piece, Splitter
from octitui.tui.themes import Palette

Draw = Callable[[int, Palette], list[Line]]
BLOCK_LINES, BLOCK_CHARACTERS = 60, 6000


class Block(Struct, eq=False):
    draw: Draw
    source: str | None = None  # what is copied when all of the block is selected
    margin: int = 0
    gap: bool = False  # a blank line comes first

    def lines(self, width: int, palette: Palette) -> list[Line]:
        lines = self.draw(max(width - self.margin, 1), palette)
        lines = padded(lines, self.margin) if self.margin else lines
        return [BLANK, *lines] if self.gap and lines else lines


GAP = Block(lambda width, palette: [BLANK])


def _chunks(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > BLOCK_CHARACTERS:
        end = text.rfind("\n", start, start + BLOCK_CHARACTERS) + 1 or start + BLOCK_CHARACTERS
        yield text[start:end]
        start = end
    yield text[start:]


def _draw_text(text: str, style: str, width: int, palette: Palette) -> list[Line]:
    return wrap([(clean(text).removesuffix("\n"), getattr(palette, style))], width)


def text_blocks(text: str, style: str = "text", margin: int = 0) -> list[Block]:
    """`style` names one of the palette's."""
    return [Block(partial(_draw_text, chunk, style), chunk, margin) for chunk in _chunks(text)]


def code_blocks(code: str, language: str, margin: int = 0) -> list[Block]:
    return [
        Block(partial(code_lines, chunk.removesuffix("\n"), language), chunk, margin)
        for chunk in _chunks(code)
    ]


def diff_blocks(diff: str, path: str, margin: int = 0) -> list[Block]:
    rows, language = list(diff_rows(diff)), language_of(path)
    return [
        Block(partial(diff_lines, rows[start : start + BLOCK_LINES], language), margin=margin)
        for start in range(0, len(rows), BLOCK_LINES)
    ]


class MarkdownBlocks:
    """The blocks of a text that may still grow. Finished ones keep their identity."""

    def __init__(self, margin: int = 0) -> None:
        self._splitter, self._margin = Splitter(), margin
        self._finished: list[Block] = []

    def of(self, text: str) -> Sequence[Block]:
        last = self._splitter.feed(text)
        self._finished += map(self._block, self._splitter.finished[len(self._finished) :])
        return [*self._finished, self._block(last)]

    def _block(self, piece: Piece) -> Block:
        draw = partial(markdown_lines, piece.opening + piece.source)
        return Block(draw, piece.source, self._margin, gap=not piece.joined)
