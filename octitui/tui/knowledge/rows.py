"""The Knowledge pane's list, and the text beside it."""

import re
from functools import partial
from pathlib import Path

from octitui.display import count, one_line
from octitui.knowledge.indexing import FORMATS
from octitui.knowledge.keywords import terms
from octitui.knowledge.library import Source
from octitui.knowledge.ranking import Hit
from octitui.knowledge.store import StoredFile
from octitui.knowledge.wording import short
from octitui.tui.chooser import Chooser
from octitui.tui.text.blocks import GAP, Block, text_blocks
from octitui.tui.text.lines import Line, Span, clean, shortened, spread, wrap
from octitui.tui.themes import Palette

Item = Hit | Source | StoredFile  # a file is listed only if it was skipped
WELCOME = (
    "Agents search what you index here, and cite it.\n\n"
    f"{FORMATS} files are read. Code is left to grep.\n\n"
    "Press a to add a file or a folder, or type /index docs."
)
NO_HIT = "Try other words. Empty the search to see what is indexed."


def ending(text: str, width: int) -> str:
    """The end of a path says the most."""
    text = one_line(text, 1000)
    return text if len(text) <= width else "…" + text[len(text) - max(1, width - 1) :]


class Rows(Chooser[Item]):
    def row(self, item: Item, width: int, palette: Palette) -> list[list[Span]]:
        name = short(item.path, self.app.engine.config.paths.workspace)
        match item:
            case Hit():
                name, figure = name + item.place, f"{item.score:.2f}"
                words = filter(None, (item.trail.rpartition(" › ")[2], item.text))
                below = one_line(" · ".join(words)), palette.muted
            case Source():
                figure = count(item.files, "file")
                skipped = f" · {item.skipped:,} skipped" * bool(item.skipped)
                below = count(item.passages, "passage") + skipped, palette.muted
            case StoredFile():
                figure, below = "skipped", (one_line(item.problem), palette.warning)
        title = ending(name, width - len(figure) - 2), palette.strong
        return [
            spread([title], [(f"{figure} ", palette.muted)], width),
            shortened([("  ", palette.text), below], width - 1),
        ]


def _marked(text: str, query: str, width: int, palette: Palette) -> list[Line]:
    words = [re.escape(term.strip('"')) for term in terms(query)]
    parts = (
        re.split(rf"(\b(?:{'|'.join(words)})\w*)", clean(text), flags=re.I)
        if words
        else [clean(text)]
    )
    return wrap(
        [(part, palette.guide if n % 2 else palette.text) for n, part in enumerate(parts)], width
    )


def details(item: Item | None, query: str, state: str, workspace: Path) -> tuple[str, list[Block]]:
    """The title and the text."""
    match item:
        case Hit():
            trail = [*text_blocks(item.trail, "heading"), GAP] if item.trail else []
            text = Block(partial(_marked, item.text, query), item.text)
            return Path(item.path).name + item.place, [*trail, text]
        case Source():
            size = f"{count(item.files, 'file')}, {count(item.passages, 'passage')}"
            lines = text_blocks(item.path, "strong") + text_blocks(size)
            return "Source", [*lines, GAP, *text_blocks(state, "muted")]
        case StoredFile():
            name = text_blocks(short(item.path, workspace), "strong")
            return "Skipped", [*name, GAP, *text_blocks(item.problem, "warning")]
    return (
        ("Passage", text_blocks(NO_HIT, "muted")) if query else ("Knowledge", text_blocks(WELCOME))
    )
