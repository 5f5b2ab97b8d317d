"""A line of the screen, and fitting spans of text into lines."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from octitui.display import printable

Span = tuple[str, Style]  # the text is always literal: nothing here parses markup
Target = tuple[int, int, Callable[[], object]]  # a range of columns, and what a click there does
_WORD = re.compile(r"\S+\s*|\s+")


@dataclass(slots=True)
class Line:
    spans: Sequence[Span] = ()
    margin: int = 0  # cells at the start that are layout, and are not copied
    wrapped: bool = False  # it continues the line above
    fill: Style | None = None  # a background for all that follows the margin's blank cells
    inset: int = 0  # where that background starts
    targets: Sequence[Target] = field(default=(), compare=False)
    _strip: Strip | None = field(default=None, compare=False)

    @property
    def text(self) -> str:
        return "".join(text for text, _ in self.spans)

    def strip(self, width: int, base: Style) -> Strip:
        if self._strip is None or self._strip.cell_length != width:
            filled = base + self.fill if self.fill else base
            segments, used = [], 0
            for text, style in self.spans:
                if text:
                    segments.append(Segment(text, (filled if used >= self.inset else base) + style))
                    used += cell_len(text)
            if used < width:
                segments.append(Segment(" " * (width - used), filled))
            self._strip = Strip(segments, max(used, width)).crop(0, width)
        return self._strip


BLANK = Line()
PLAIN = Style()


def clean(text: str) -> str:
    return printable(text).expandtabs(4)


def width_of(spans: Iterable[Span]) -> int:
    return sum(cell_len(text) for text, _ in spans)


def split_at_newlines(spans: Iterable[Span]) -> list[list[Span]]:
    rows: list[list[Span]] = [[]]
    for text, style in spans:
        first, *others = text.split("\n")
        rows[-1].append((first, style))
        rows += [[(other, style)] for other in others]
    return rows


def wrap(spans: Iterable[Span], width: int, words: bool = True) -> list[Line]:
    lines, width = [], max(width, 2)
    for row in split_at_newlines(spans):
        text = "".join(text for text, _ in row)
        if cell_len(text) <= width:
            lines.append(Line(row))
        else:
            lengths = _word_rows(text, width) if words else map(len, chop_cells(text, width))
            lines += [Line(part, wrapped=n > 0) for n, part in enumerate(_cut(row, lengths))]
    return lines


def _word_rows(text: str, width: int) -> Iterator[int]:
    """How many characters go on each row."""
    length = used = 0
    for word in _WORD.findall(text):
        size = cell_len(word.rstrip())
        if used + size > width and length and size <= width:
            yield length
            length = used = 0
        elif used + size > width:  # longer than any row: fill this one, then chop
            if width - used >= 2:
                head = chop_cells(word[: width * 2], width - used)[0]
                length, word = length + len(head), word[len(head) :]
            yield length
            *whole, last = chop_cells(word.rstrip(), width) or [""]
            yield from map(len, whole)
            word, length, used = last + word[len(word.rstrip()) :], 0, 0
        length, used = length + len(word), used + cell_len(word)
    yield length


def _cut(spans: Sequence[Span], lengths: Iterable[int]) -> Iterator[list[Span]]:
    index = offset = 0
    for length in lengths:
        row = []
        while length and index < len(spans):
            text, style = spans[index]
            taken = text[offset : offset + length]
            row.append((taken, style))
            length, offset = length - len(taken), offset + len(taken)
            if offset == len(text):
                index, offset = index + 1, 0
        yield row


def indent(lines: list[Line], first: Span, rest: Span | None = None) -> list[Line]:
    """Put `first` before the first line and `rest`, by default spaces, before the others."""
    size = cell_len(first[0])
    rest = rest or (" " * size, PLAIN)
    return [
        Line(
            [rest if number else first, *line.spans],
            line.margin + size,
            line.wrapped,
            line.fill,
            line.inset + size,
            [(start + size, end + size, click) for start, end, click in line.targets],
        )
        for number, line in enumerate(lines)
    ]


def padded(lines: list[Line], cells: int) -> list[Line]:
    return indent(lines, (" " * cells, PLAIN))


def shortened(spans: Iterable[Span], width: int) -> list[Span]:
    kept = list(spans)
    if width_of(kept) <= width:
        return kept
    row, room = list[Span](), width - 1
    for text, style in kept if width > 0 else ():
        if cell_len(text) > room:
            return [*row, (set_cell_size(text, room) + "…", style)]
        row.append((text, style))
        room -= cell_len(text)
    return row


def spread(left: Iterable[Span], right: Sequence[Span], width: int) -> list[Span]:
    """One row with `right` at its end. `left` gives way first."""
    right = shortened(right, width * 2 // 3)
    left = shortened(left, width - width_of(right) - bool(right))
    return [*left, (" " * (width - width_of(left) - width_of(right)), PLAIN), *right]


def buttons(items: Iterable[tuple[Sequence[Span], Callable[[], object]]], width: int) -> list[Line]:
    """Labels that can be clicked, on as many rows as they need."""
    rows: list[tuple[list[Span], list[Target]]] = [([], [])]
    start, gap = 0, "   "
    for label, click in items:
        size = width_of(label)
        if start and start + size > width:
            rows.append(([], []))
            start = 0
        spans, targets = rows[-1]
        targets.append((start, start + size, click))
        spans += [*label, (gap, PLAIN)]
        start += size + len(gap)
    return [Line(spans[:-1], targets=targets) for spans, targets in rows]
