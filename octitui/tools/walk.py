"""Walks a folder as git sees it."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_NEVER_ENTERED = frozenset({".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__"})


class _IgnoreFile:
    def __init__(self, folder: Path, spec: "GitIgnoreSpec") -> None:
        self._start, self._spec = len(str(folder)) + 1, spec
        # Most paths match no line, and asking all lines at once is three times as fast.
        lines = (each.regex.pattern for each in spec.patterns if each.regex)
        self._any_line = re.compile(re.sub(r"\(\?P<\w+>/\)", "/", "|".join(map(str, lines))))

    def verdict(self, path: str) -> bool | None:
        name = path[self._start :].replace(os.sep, "/")
        return self._spec.check_file(name).include if self._any_line.search(name) else None


Ignores = list[_IgnoreFile]


def walk(top: Path, workspace: Path, hidden: bool = True) -> Iterator[os.DirEntry[str]]:
    """The files that no .gitignore hides, shallow ones first. Links are not followed."""
    above = [folder for folder in reversed(top.parents) if folder.is_relative_to(workspace)]
    inherited = [ignore for folder in above for ignore in _ignores(folder)]
    if _is_ignored(f"{top}/", inherited):
        inherited = []  # it was asked for by name
    pending = deque([(top, inherited)])
    while pending:
        folder, ignores = pending.popleft()
        ignores = ignores + _ignores(folder)
        entries = []
        with suppress(OSError), os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
        for entry in entries:
            if not hidden and entry.name.startswith("."):
                continue
            if not entry.is_dir(follow_symlinks=False):
                if not _is_ignored(entry.path, ignores):
                    yield entry
            elif entry.name not in _NEVER_ENTERED and not _is_ignored(f"{entry.path}/", ignores):
                pending.append((Path(entry.path), ignores))


def _ignores(folder: Path) -> Ignores:
    from pathspec import GitIgnoreSpec

    path = folder / ".gitignore"
    with suppress(OSError):
        if path.is_file():
            lines = path.read_text("utf-8-sig", errors="replace").splitlines()
            return [_IgnoreFile(folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines)))]
    return []


def _is_pattern(line: str) -> bool:
    """git skips a line that it cannot read, and so do we."""
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _is_ignored(path: str, ignores: Ignores) -> bool:
    for each in reversed(ignores):
        if (verdict := each.verdict(path)) is not None:
            return verdict
    return False
