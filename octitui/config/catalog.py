"""Finds one kind of file in three layers. A project's beats home's, which beats the bundled."""

from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from octitui.config.files import decode, read_bytes
from octitui.config.paths import Paths, bundled
from octitui.config.trust import Trust
from octitui.errors import FileError

T = TypeVar("T")
YAML, MARKDOWN = (".yaml", ".yml"), (".md",)


class Catalog(Generic[T]):
    def __init__(
        self, paths: Paths, kind: str, suffixes: tuple[str, ...], parse: Callable[[Path, str], T]
    ) -> None:
        self._project = paths.project and paths.project / kind
        self.folders = [bundled(kind), paths.home / kind, *filter(None, [self._project])]
        self._suffixes, self._parse = suffixes, parse
        self._good: dict[Path, tuple[bytes, T]] = {}
        self.items: dict[str, T] = {}
        self.problems: list[FileError] = []

    def load(self, trust: Trust) -> None:
        """Read what changed. A broken or newly untrusted file keeps its last good version."""
        good, problems = {}, []
        for folder, path in self._files():
            if path in self._good:
                good[path] = self._good[path]
            is_project = folder is self._project
            if is_project and not trust.knows(path):
                continue
            try:
                data = read_bytes(path)
                unchanged = path in good and good[path][0] == data
                if not unchanged and (not is_project or trust.covers(path, data)):
                    good[path] = data, self._parse(path, decode(path, data))
            except FileError as error:
                problems.append(error)
        self._good, self.problems = good, problems
        self.items = {path.stem.lower(): item for path, (_, item) in good.items()}

    def _files(self) -> list[tuple[Path, Path]]:
        return [
            (folder, path)
            for folder in self.folders
            for path in sorted(folder.glob("[!.]*"), key=str)
            if path.suffix.lower() in self._suffixes
        ]
