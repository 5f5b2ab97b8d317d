"""Putting files back as they were. It is planned first, so that the user can see it."""

import asyncio
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path, PurePath

from msgspec import Struct

from octitui.agent.snapshots import Snapshots
from octitui.config.files import write_atomically
from octitui.display import one_line
from octitui.errors import OctituiError
from octitui.journal.events import UNKNOWN_VERSION, FilesRestored, Versions
from octitui.journal.nodes import ToolStep

SHOWN_NAMES = 20
_LINK, _PROGRAM = "120000", "100755"


class Undoing(Struct):
    files: Versions = {}  # each as it is now, and as it would be
    conflicts: list[str] = []  # changed by someone else since
    unsaved: list[str] = []  # changed, but not stored as it was
    shared: list[str] = []  # changed while two agents ran commands

    def __str__(self) -> str:
        moves = [
            f"{'restore' if new else 'delete'} {name}" for name, (_, new) in self.files.items()
        ]
        lists = {
            "Files": moves,
            "Changed since by you or another agent": self.conflicts,
            "Cannot be put back, so left as they are": self.unsaved,
            "Perhaps another agent's work, so left as they are": self.shared,
        }
        lines = [f"{title}: {_some(names)}." for title, names in lists.items() if names]
        return "\n".join(lines) or "No files need putting back."


def _some(names: list[str]) -> str:
    more = f" and {len(names) - SHOWN_NAMES} more" if len(names) > SHOWN_NAMES else ""
    return ", ".join(names[:SHOWN_NAMES]) + more


async def plan_undo(
    snapshots: Snapshots,
    undone: Collection[ToolStep],
    kept: Iterable[ToolStep] = (),
    restorations: Iterable[FilesRestored] = (),
) -> Undoing:
    """Put back what the `undone` steps changed, but nothing that a `kept` step did."""
    makers: dict[tuple[str, str], list[ToolStep]] = {}
    for step in kept:
        for name, (_, new) in step.result.versions.items() if step.result else ():
            makers.setdefault((name, new), []).append(step)
    changes, shared = [(each.at, each.versions) for each in restorations], set()
    for step in undone:
        if not step.result:
            continue
        own = {}
        for name, (old, new) in step.result.versions.items():
            # A command that ran beside another agent saw that agent's writes as well as its own.
            others = makers.get((name, new), [])
            mine, theirs = (
                _claim(step, name),
                max((_claim(each, name) for each in others), default=-1),
            )
            if mine > theirs:
                own[name] = old, new
            elif mine == theirs:
                shared.add(name)
        changes.append((step.result.at, own))
    chains: dict[str, list[str]] = {}
    broken = set()
    for _, versions in sorted(changes, key=lambda change: change[0]):
        for name, (old, new) in versions.items():
            if old not in chains.setdefault(name, [old]):
                broken.add(name)  # someone changed it between two of the steps
            chains[name].append(new)
    undoing = await _plan(
        snapshots, {name: (chain[-1], chain[0]) for name, chain in chains.items()}
    )
    undoing.conflicts = sorted({*undoing.conflicts, *(broken & undoing.files.keys())})
    undoing.shared = sorted(shared - chains.keys())
    undoing.unsaved += await asyncio.to_thread(
        _beyond_snapshots, snapshots.workspace, undone, chains
    )
    return undoing


def _claim(step: ToolStep, name: str) -> int:
    """How sure it is that the step wrote the file. A file tool says so; a command may name it."""
    if step.result and step.result.changed:
        return 2
    return int(PurePath(name).name in re.findall(r"[\w.-]+", step.subject))


def _beyond_snapshots(
    workspace: Path, steps: Iterable[ToolStep], stored: Collection[str]
) -> list[str]:
    found = []
    for step in steps:
        if (
            step.command
            and not (step.result and step.result.versions)
            and step.status == "interrupted"
        ):
            found.append(f"whatever `{one_line(step.subject, 40)}` did before it was cut off")
        for name in step.result.changed if step.result else ():
            files = [path for path in (workspace / name).rglob("*") if not path.is_dir()]
            inside = [
                path.relative_to(workspace).as_posix()
                for path in files
                if path.is_relative_to(workspace)
            ]
            was_folder = any(each.startswith(f"{name}/") for each in stored)
            found += [each for each in inside or [name] * (not was_folder) if each not in stored]
    return list(dict.fromkeys(found))


async def _plan(snapshots: Snapshots, changes: Versions) -> Undoing:
    """`changes` has each file as it is expected to be now, and as it is wanted."""
    undoing, now = Undoing(), await snapshots.current(changes)
    for name, (expected, wanted) in sorted(changes.items()):
        if name not in now or wanted == UNKNOWN_VERSION:
            undoing.unsaved.append(name)
        elif now[name] != wanted:
            undoing.files[name] = now[name], wanted
            undoing.conflicts += [name] * (now[name] != expected)
    return undoing


async def restore(snapshots: Snapshots, files: Versions) -> None:
    """Everything is read and checked first, so that a refusal leaves all files as they are."""
    if (check := await _plan(snapshots, files)).conflicts or check.unsaved:
        raise OctituiError("Files have changed since this was planned. Try again.")
    try:
        contents = {name: await snapshots.content(new) for name, (_, new) in files.items() if new}
    except OctituiError as error:
        raise OctituiError("The snapshots of those files are gone. Nothing changed.") from error
    for name in sorted(files, key=contents.__contains__):  # deletions first
        mode = files[name][1].partition(" ")[0]
        await asyncio.to_thread(_put, snapshots, name, mode, contents.get(name, b""))


def _put(snapshots: Snapshots, name: str, mode: str, content: bytes) -> None:
    path = snapshots.workspace / name
    try:
        if not path.parent.resolve().is_relative_to(snapshots.workspace):
            raise OctituiError(f"{name} now leads outside the workspace, so it was not restored.")
        if path.is_symlink() or mode in ("", _LINK):
            path.unlink(missing_ok=True)
        if not mode:
            with suppress(OSError):  # the first folder that is not empty ends this
                for folder in path.parents[: len(PurePath(name).parents) - 1]:
                    folder.rmdir()
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        if mode == _LINK:
            return path.symlink_to(os.fsdecode(content))
        write_atomically(path, content, 0o600 if name in snapshots.private else 0o666)
        plain = path.stat().st_mode & 0o666
        path.chmod(plain | (plain & 0o444) >> 2 if mode == _PROGRAM else plain)
    except OSError as error:
        raise OctituiError(f"Cannot restore {name}: {error.strerror}.") from error
