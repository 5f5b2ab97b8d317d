"""Splits a document at its headings, and long sections at paragraphs and sentences."""

import re
from collections.abc import Iterator

from octitui.tools.documents.formats import PAGE_BREAK
from octitui.tools.documents.passage import Passage

PASSAGE_CHARACTERS, SLAB_CHARACTERS, MAX_TITLE = 1000, 20_000, 120
_INLINE_IMAGE = re.compile(r";base64,[\w+/=]{100,}")
_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r"""([=\-~^"'*+#])\1{2,}\s*""")
_FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
_FRONT_MATTER = re.compile(r"---[ \t]*\n.*?\n---[ \t]*$", re.S | re.M)


def passages(text: str, kind: str) -> list[Passage]:
    if kind == "pdf":
        pages = enumerate(text.split(PAGE_BREAK), 1)
        return [Passage(0, number, "", part) for number, page in pages for _, part in _parts(page)]
    has_lines = kind in ("markdown", "text")
    return [
        Passage(first + offset if has_lines else 0, 0, trail, part)
        for first, trail, body in _sections(text, is_markdown=kind != "text")
        for offset, part in _parts(body)
    ]


def _parts(body: str) -> Iterator[tuple[int, str]]:
    """Each with the number of lines before it."""
    from semantic_text_splitter import TextSplitter

    splitter, lines = TextSplitter(PASSAGE_CHARACTERS), 0
    for slab in _slabs(_INLINE_IMAGE.sub("", body)):
        counted = 0
        for start, part in splitter.chunk_indices(slab):
            lines, counted = lines + slab.count("\n", counted, start), start
            if any(map(str.isalnum, part)):
                yield lines, part
        lines += slab.count("\n", counted)


def _slabs(text: str) -> Iterator[str]:
    """On text without breaks, the splitter's time grows with the square of the length."""
    start = 0
    while (end := start + SLAB_CHARACTERS) < len(text):
        breaks = (text.rfind(mark, start + 1, end) for mark in ("\n\n", "\n", " "))
        end = next((place for place in breaks if place > 0), end)
        yield text[start:end]
        start = end
    yield text[start:]


def _sections(text: str, is_markdown: bool) -> Iterator[tuple[int, str, str]]:
    """The first line's number, the trail and the text of each."""
    lines, start = text.split("\n"), 0
    trail: list[tuple[int, str]] = []
    front = _FRONT_MATTER.match(text)
    headings = _headings(lines, front[0].count("\n") + 1 if front else 0, is_markdown)
    for first, after, level, title in [*headings, (len(lines), 0, 0, "")]:
        body = "\n".join(lines[start:first])
        if trail and level <= trail[-1][0] and not any(map(str.isalnum, body)):
            start, body = start - 1, trail[-1][1]  # a heading with nothing below can be found too
        yield start + 1, " › ".join(title for _, title in trail), body
        trail = [*(each for each in trail if each[0] < level), (level, title[:MAX_TITLE])]
        start = after


def _headings(
    lines: list[str], skip: int, is_markdown: bool
) -> Iterator[tuple[int, int, int, str]]:
    """Each one's first line, the line after it, its level and its title.

    Outside Markdown, underlines take their levels in the order in which they first appear.
    """
    fence, marks = "", ["=", "-"] if is_markdown else []
    for number in range(skip, len(lines)):
        line = lines[number]
        if fence:
            fence = "" if line.strip().startswith(fence) else fence
        elif is_markdown and (opening := _FENCE.match(line)):
            fence = opening[1]
        elif is_markdown and (hashes := _HASHES.match(line)):
            yield number, number + 1, len(hashes[1]), re.sub(r" #+$", "", hashes[2].strip())
        elif number > skip and (underline := _UNDERLINE.fullmatch(line)):
            title, above = lines[number - 1].strip(), lines[number - 2] if number - skip > 1 else ""
            has_overline = not is_markdown and above == line
            is_title = any(map(str.isalnum, title)) and len(title) <= MAX_TITLE
            if not is_title or (above.strip() and not has_overline) or _HASHES.match(title):
                continue
            mark = underline[1] * (1 + has_overline)
            if not is_markdown and mark not in marks:
                marks.append(mark)
            if mark in marks:
                yield number - 1 - has_overline, number + 1, marks.index(mark) + 1, title
