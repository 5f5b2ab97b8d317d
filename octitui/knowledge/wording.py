"""How the app and the command line both speak of the knowledge base."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from octitui.display import progress_text
from octitui.tools.documents.passage import Passage

NOTHING_INDEXED = "Nothing is indexed yet. Run: octitui knowledge index <folder>"


def short(path: str, workspace: Path) -> str:
    for folder, lead in ((workspace, ""), (Path.home(), "~/")):
        if Path(path) != folder and Path(path).is_relative_to(folder):
            return lead + Path(path).relative_to(folder).as_posix()
    return path


def progress_line(doing: str, done: int, total: int) -> str:
    """A total of a million or more is a download's, in bytes."""
    if not 0 < total < 10**6:
        return progress_text(doing, done, total)
    filled = 10 * done // total
    return f"{'█' * filled}{'░' * (10 - filled)} {doing}: {done:,} of {total:,}"


def with_headings(passages: Iterable[Passage]) -> Iterator[tuple[str, Passage]]:
    """Each with its headings or its page, or "" if those are the same as before."""
    last = ""
    for passage in passages:
        heading = f"Page {passage.page}" if passage.page else passage.trail
        yield "" if heading == last else heading, passage
        last = heading
