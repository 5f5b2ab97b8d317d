"""Images, drawn with two pixels in each cell."""

import asyncio
import math
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from rich.style import Style
from textual.cache import LRUCache

from octitui.tui.text.lines import Line
from octitui.tui.themes import Palette

if TYPE_CHECKING:
    from PIL.Image import Image

MAX_COLUMNS, MAX_ROWS, MAX_PIXELS = 72, 24, 50_000_000


def thumbnail(path: Path) -> "Image | None":
    from PIL import Image

    try:
        with Image.open(path, formats=("PNG", "JPEG", "GIF", "WEBP")) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                return None
            white = Image.new("RGBA", opened.size, "white")
            image = Image.alpha_composite(white, opened.convert("RGBA")).convert("RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
    # A QR code stays readable only if each of its squares becomes exactly one pixel.
    if (side := _side_of_squares(image)) and max(image.size) // side <= MAX_COLUMNS:
        return image.resize((image.width // side, image.height // side), Image.Resampling.NEAREST)
    image.thumbnail((MAX_COLUMNS, 2 * MAX_ROWS))
    return image


def _side_of_squares(image: "Image") -> int:
    if not image.getcolors(2):
        return 0
    row = image.crop((0, image.height // 2, image.width, image.height // 2 + 1)).convert("L")
    return math.gcd(image.height, *(len(list(run)) for _, run in groupby(row.tobytes())))


def picture_lines(image: "Image", width: int, palette: Palette) -> list[Line]:
    (image := image.copy()).thumbnail((width, image.height))
    data, size = image.tobytes(), image.width

    def colour(x: int, y: int) -> str | None:
        at = 3 * (y * size + x)
        return f"#{data[at : at + 3].hex()}" if y < image.height else None

    def cell(top: str | None, bottom: str | None) -> tuple[str, Style]:
        return "▀", Style(color=top, bgcolor=bottom)

    rows = range(0, image.height, 2)
    return [Line([cell(colour(x, y), colour(x, y + 1)) for x in range(size)], size) for y in rows]


class Pictures:
    """Reads images in a thread, and says when one is ready."""

    def __init__(self, ready: Callable[[], object]) -> None:
        self._ready = ready
        self._loading: LRUCache[Path, asyncio.Task[Image | None]] = LRUCache(100)

    def get(self, path: Path) -> "Image | None":
        if not (task := self._loading.get(path)):
            task = self._loading[path] = asyncio.create_task(asyncio.to_thread(thumbnail, path))
            task.add_done_callback(lambda _: self._ready())
        return task.result() if task.done() and not task.cancelled() else None
