"""Snapshots of a SKILL.md. Each is saved before the file changes, and both writes are atomic."""

from hashlib import sha256
from pathlib import Path

from filelock import FileLock
from msgspec.structs import replace

from octitui.config.files import read_bytes, write_atomically
from octitui.config.store import Config
from octitui.errors import OctituiError, SetupError
from octitui.skills.signals import Signal, add_signal, evolution_folder, read_signals
from octitui.skills.skill import Skill


def snapshots(skill: Skill) -> list[Path]:
    """Oldest first."""
    return sorted((evolution_folder(skill.folder) / "history").glob(f"{'[0-9]' * 8}.md"))


def described(skill: Skill) -> list[tuple[Path, float, str]]:
    """Each snapshot with its time, and with the change that followed it."""
    changes = [s for s in read_signals(skill.folder) if s.type in ("evolution", "rollback")]
    about = {signal.snapshot: f"before: {signal.comment}" for signal in changes}
    return [(path, path.stat().st_mtime, about.get(path.name, "")) for path in snapshots(skill)]


def replace_file(config: Config, skill: Skill, old: bytes, new: bytes, signal: Signal) -> None:
    """Unless the file is no longer `old`."""
    file, workspace = skill.file, config.paths.workspace
    with FileLock(config.paths.lock("evolution")):
        if read_bytes(file) != old:
            raise OctituiError(f"{file} has changed meanwhile, so it was left as it is.")
        earlier, folder = snapshots(skill), evolution_folder(skill.folder) / "history"
        folder.mkdir(parents=True, exist_ok=True)
        name = f"{int(earlier[-1].stem) + 1 if earlier else 1:08}.md"
        write_atomically(folder / name, old)
        is_trusted = file.is_relative_to(workspace) and config.trust.covers(file, old)
        write_atomically(file, new)
        if is_trusted:
            config.trust.grant({file.relative_to(workspace).as_posix(): sha256(new).hexdigest()})
        add_signal(skill.folder, replace(signal, snapshot=name))
        for snapshot in snapshots(skill)[: -config.settings.evolution.max_history_snapshots]:
            snapshot.unlink()


def roll_back(config: Config, skill: Skill, to: int | None = None) -> Path:
    """`to` counts from 0, the oldest. Returns the snapshot that is now the skill."""
    if not (found := snapshots(skill)):
        raise OctituiError(f"{skill.name} has no snapshots: evolution has never changed it.")
    if to is not None and not 0 <= to < len(found):
        raise SetupError(f"{skill.name} has the snapshots 0 to {len(found) - 1}, and no {to}.")
    chosen = found[-1 if to is None else to]
    signal = Signal("rollback", comment=f"Went back to {chosen.name}.")
    replace_file(config, skill, read_bytes(skill.file), read_bytes(chosen), signal)
    return chosen
