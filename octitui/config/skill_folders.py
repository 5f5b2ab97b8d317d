"""Where skills are kept, by us and by other tools, and how they are found there."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from octitui.config.paths import Paths, bundled
from octitui.config.sections.skills import LoadSettings

SKILL_FILE = "SKILL.md"
MAX_DEPTH = 6
BOOKKEEPING = frozenset({".git", ".DS_Store", ".evolution", ".clawhub"})  # none of it can run
LITTER = BOOKKEEPING | {".venv", "node_modules", "__pycache__"}
_IN_PROJECT = {
    ".agents/skills": "agents",
    ".claude/skills": "claude",
    ".cursor/skills": "cursor",
    "skills": "openclaw",
}
_IN_HOME = {
    ".agents/skills": "agents",
    ".claude/skills": "claude",
    ".cursor/skills": "cursor",
    ".codex/skills": "codex",
    ".gemini/skills": "gemini",
    ".copilot/skills": "copilot",
    ".config/opencode/skills": "opencode",
    ".openclaw/skills": "openclaw",
    ".openclaw/workspace/skills": "openclaw",
    ".agentoctopus/skills": "agentoctopus",
}


class Root(NamedTuple):
    folder: Path
    source: str
    needs_trust: bool = False

    @property
    def is_writable(self) -> bool:
        return self.source in ("project", "home", "extra")


def skill_roots(paths: Paths, settings: LoadSettings) -> list[Root]:
    """The first that has a name wins it."""
    ours = [Root(paths.project / "skills", "project", True)] if paths.project else []
    ours.append(Root(paths.home / "skills", "home"))
    ours += [Root(paths.home / Path(name).expanduser(), "extra") for name in settings.extra_dirs]
    users = [Root(Path.home() / name, tool) for name, tool in _IN_HOME.items()]
    shipped = Root(bundled("skills"), "bundled")
    taken = {root.folder for root in (*ours, *users, shipped)}
    projects = [Root(paths.workspace / name, tool, True) for name, tool in _IN_PROJECT.items()]
    projects = [root for root in projects if root.folder not in taken]
    return [*ours, *(projects + users if settings.other_tools else ()), shipped]


def find_skill_files(
    folder: Path, holds_many: bool = False
) -> Iterator[tuple[str, os.stat_result]]:
    """Plain strings, since making a Path of each would take longer than the search.

    With `holds_many`, a SKILL.md that has strayed into the folder itself does not end the search.
    """
    return _search(str(folder), MAX_DEPTH, set(), holds_many)


def _search(
    folder: str, depth: int, followed: set[str], holds_many: bool = False
) -> Iterator[tuple[str, os.stat_result]]:
    with suppress(OSError):
        if not holds_many:
            yield (file := f"{folder}/{SKILL_FILE}"), os.stat(file)  # noqa: PTH116
            return
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        if own := next((each for each in entries if each.name.lower() == "skill.md"), None):
            yield own.path, own.stat(follow_symlinks=False)
            if not holds_many:
                return
    except OSError:
        return
    for entry in entries if depth else ():
        if entry.is_symlink():
            if (target := os.path.realpath(entry)) in followed:
                continue
            followed.add(target)
        if entry.name not in LITTER:
            yield from _search(entry.path, depth - 1, followed)


def files_of(folder: Path, skipped: frozenset[str] = LITTER) -> list[Path]:
    """All that a skill consists of."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in skipped]
        found += [Path(parent, name) for name in names if name not in skipped]
    return sorted(filter(Path.is_file, found))
