"""Finds the protocols, skills and hooks under a path, and checks each."""

import os
from collections.abc import Iterator
from pathlib import Path

from octitui.config.catalog import YAML
from octitui.engine import Engine
from octitui.errors import Issue
from octitui.protocols.folders import main_file
from octitui.protocols.loader import load_protocol

MAX_DEPTH = 6


def validate_path(engine: Engine, path: Path) -> list[list[Issue]]:
    """The issues of each thing that was found. It reads the disk."""
    if path.is_dir():
        found = list(_search(engine, path, MAX_DEPTH))
    elif path.name.lower() == "skill.md":
        found = [engine.skills.check(path.parent)]
    elif owner := next((each for each in path.parents[:4] if main_file(each).exists()), None):
        found = [load_protocol(owner, engine.skills.find)[1]]
    else:
        found = [engine.hooks.check(path)] if path.suffix.lower() in YAML else []
    problem = "There is no protocol.yaml, SKILL.md or hook here. Check the path."
    return found or [[Issue(path, 1, "error", problem)]]


def _search(engine: Engine, folder: Path, depth: int) -> Iterator[list[Issue]]:
    names = {name.lower(): folder / name for name in sorted(os.listdir(folder))}  # noqa: PTH208
    if main_file(folder).exists() or names.keys() >= {"prompts", "settings.json"}:
        yield load_protocol(folder, engine.skills.find)[1]
        names = {name: path for name, path in names.items() if name == "skills"}
    elif "skill.md" in names:
        yield engine.skills.check(folder)
        return
    for name, path in names.items():
        is_skipped = (name.startswith(".") and name != ".octitui") or name == "node_modules"
        if path.is_dir() and depth and not is_skipped:
            yield from _search(engine, path, depth - 1)
        elif path.suffix.lower() in YAML and (folder.name.lower() == "hooks" or _is_hook(path)):
            yield engine.hooks.check(path)


def _is_hook(path: Path) -> bool:
    with path.open("rb") as file:
        start = b"\n" + file.read(20_000).removeprefix(b"\xef\xbb\xbf")
    return b"\ntrigger:" in start and b"\naction:" in start
