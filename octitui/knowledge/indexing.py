"""Brings the stored text of a file or folder up to date with the disk."""

import asyncio
import os
import stat
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from octitui.agent.flow_guard import is_credential_file
from octitui.display import count, well_formed
from octitui.errors import SetupError
from octitui.knowledge.store import Store, is_under
from octitui.knowledge.vectors import Progress
from octitui.tools.documents.reader import DocumentError, DocumentReader, kind_of
from octitui.tools.walk import walk

MAX_FILES, MAX_FILE_BYTES, FILES_PER_COMMIT = 200_000, 100 * 10**6, 50
MayRead = Callable[[Path], bool]
FORMATS = "Markdown, text, PDF, DOCX and HTML"


@dataclass(slots=True)
class Report:
    indexed: int = 0  # files that were new or had changed
    unchanged: int = 0
    removed: int = 0
    skipped: dict[str, str] = field(default_factory=dict)  # why, by path
    note: str = ""

    def __str__(self) -> str:
        others = {
            "unchanged": self.unchanged,
            "removed": self.removed,
            "skipped": len(self.skipped),
        }
        said = [
            f"Indexed {count(self.indexed, 'file')}",
            *(f"{n:,} {word}" for word, n in others.items() if n),
        ]
        if not (self.indexed or said[1:]):
            return f"There are no documents here. {FORMATS} files are indexed."
        return f"{', '.join(said)}. {self.note}".strip()


def stamp_of(path: str) -> str:
    """Changes with the file. "" if it is gone, or is no regular file."""
    try:
        facts = os.stat(path)  # noqa: PTH116
    except OSError:
        return ""
    is_file = stat.S_ISREG(facts.st_mode)
    return f"{facts.st_size} {facts.st_mtime_ns} {facts.st_ctime_ns}" if is_file else ""


def _scan(top: Path, workspace: Path, excluded: list[str]) -> dict[str, str]:
    """The stamp of each document. Hidden files, and links that lead elsewhere, are left out."""
    if not top.is_dir():
        return {str(top): stamp} if (stamp := stamp_of(str(top))) else {}
    os.scandir(top).close()  # a folder that cannot be listed must not pass for an empty one
    found, start = {}, len(str(top).rstrip("/"))
    for entry in walk(top, workspace, hidden=False):
        if not kind_of(entry.name) or entry.name.startswith("~$") or is_under(entry.path, excluded):
            continue
        if entry.is_symlink() and not Path(entry.path).resolve().is_relative_to(top):
            continue
        if not is_credential_file(entry.path[start:]) and (stamp := stamp_of(entry.path)):
            found[entry.path] = stamp
        if len(found) > MAX_FILES:
            raise SetupError(f"{top} holds over {MAX_FILES:,} documents. Index a part of it.")
    return found


class Indexer:
    def __init__(self, store: Store, reader: DocumentReader, workspace: Path) -> None:
        self._store, self._reader, self._workspace = store, reader, workspace

    async def update(
        self, top: Path, report: Report, progress: Progress, may_read: MayRead
    ) -> None:
        """A source inside it is left alone: that may be a folder which this one ignores."""
        store = self._store
        listed = *await store.sources(), *await store.sources(is_excluded=True)
        excluded = [path for path in listed if is_under(path, [str(top)]) and path != str(top)]
        try:
            found = await asyncio.to_thread(_scan, top, self._workspace, excluded)
        except OSError as error:
            raise SetupError(f"Cannot read {top}: {error.strerror}.") from error
        known, changed = {file.path: file for file in await store.files(str(top))}, {}
        for path, stamp in found.items():
            if path != well_formed(path):
                report.skipped[well_formed(path)] = "Its name is not UTF-8. Rename it."
            elif path not in known or known[path].stamp != stamp:
                changed[path] = stamp
            elif known[path].problem:
                report.skipped[path] = known[path].problem
            else:
                report.unchanged += 1
        gone = [path for path in known.keys() - found.keys() if not is_under(path, excluded)]
        store.drop(gone)
        report.removed += len(gone)
        for number, (path, stamp) in enumerate(changed.items()):
            progress("Reading files", number, len(changed))
            if not may_read(Path(path)):
                report.skipped[path] = "A rule of the user's forbids reading it."
            elif problem := await self._read(path, stamp):
                report.skipped[path] = problem
            else:
                report.indexed += 1
            if number % FILES_PER_COMMIT == 0:
                await store.database.commit()
        await store.database.commit()

    async def refresh(self, files: Iterable[tuple[str, str]]) -> bool:
        """Read again those of these paths whose stamps have changed. Returns whether any had."""

        def changed() -> dict[str, str]:
            now = {path: new for path, old in files if (new := stamp_of(path)) != old}
            # Without its folder, a file may only be on a drive that is not mounted.
            return {path: new for path, new in now.items() if new or Path(path).parent.is_dir()}

        stamps = await asyncio.to_thread(changed)
        for path, stamp in stamps.items():
            await self._read(path, stamp) if stamp else self._store.drop([path])
        await self._store.database.commit()
        return bool(stamps)

    async def _read(self, path: str, stamp: str) -> str:
        """Returns why the file was skipped, if it was."""
        try:
            if int(stamp.split()[0]) > MAX_FILE_BYTES:
                raise DocumentError("It is over 100 MB. Split it.")
            passages, problem = await self._reader.passages(path), ""
        except DocumentError as error:
            passages, problem = [], str(error)
        await self._store.put(path, stamp, passages, problem)
        return problem
