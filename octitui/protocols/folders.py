"""Finding protocols, and the files that belong to one."""

import os
import re
from contextlib import suppress
from pathlib import Path

MAX_FILES = 5000
_MAIN = ("protocol.yaml", "protocol.yml")
_FOLDERS = ("prompts", "references", "skills")


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(each for each in folder.iterdir() if not each.name.startswith("."))
    except OSError:
        return []


def main_file(folder: Path) -> Path:
    return next((p for p in _entries(folder) if p.name.lower() in _MAIN), folder / _MAIN[0])


def protocols_in(parent: Path) -> list[Path]:
    return [each for each in _entries(parent) if main_file(each).exists()]


def is_named(folder: Path, slug: str) -> bool:
    """By its folder or by its settings, which need not be valid for that."""
    with suppress(OSError):
        written = rf'"slug"\s*:\s*"{re.escape(slug)}"'.encode()
        return folder.name == slug or bool(
            re.search(written, (folder / "settings.json").read_bytes())
        )
    return False


def own_files(folder: Path) -> dict[str, Path]:
    """By their path from the folder, in lower case."""
    found = []
    for entry in _entries(folder):
        if entry.name.lower() in (*_MAIN, "settings.json") or entry.suffix.lower() == ".py":
            found.append(entry)
        for parent, folders, names in os.walk(entry) if entry.name.lower() in _FOLDERS else ():
            folders[:] = sorted(
                name for name in folders if name[0] != "." and name != "__pycache__"
            )
            found += (Path(parent, name) for name in sorted(names) if name[0] != ".")
            if len(found) > MAX_FILES:
                break
    return {path.relative_to(folder).as_posix().lower(): path for path in found}
