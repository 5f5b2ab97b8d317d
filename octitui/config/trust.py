"""A project's files are off until the user trusts their exact content."""

import textwrap
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path

import msgspec

from octitui.config.files import read_text, save_private
from octitui.config.paths import Paths
from octitui.config.sections.skills import LoadSettings
from octitui.config.skill_folders import files_of, find_skill_files, skill_roots
from octitui.errors import FileError

Hashes = dict[str, str]


class Trust:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._file = paths.home / "trust.json"
        self._hashes = self._read().get(str(paths.workspace), {})

    def _read(self) -> dict[str, Hashes]:
        try:
            return msgspec.json.decode(read_text(self._file) or "{}", type=dict[str, Hashes])
        except msgspec.DecodeError as error:
            problem = "The file is damaged. Delete it, then run `octitui trust` in each project."
            raise FileError(self._file, 1, problem) from error

    def _name(self, path: Path) -> str:
        return path.relative_to(self._paths.workspace).as_posix()

    def knows(self, path: Path) -> bool:
        return self._name(path) in self._hashes

    def covers(self, path: Path, content: bytes) -> bool:
        return self._hashes.get(self._name(path)) == sha256(content).hexdigest()

    def covers_skill(self, folder: Path) -> bool:
        return bool(self._hashes) and not self._changed(files_of(folder))

    def untrusted(self) -> Hashes:
        """The project's new and changed files, each with its hash."""
        project = self._paths.project
        files = [path for path in project.rglob("*") if path.is_file()] if project else []
        for root in skill_roots(self._paths, LoadSettings()):
            if root.needs_trust:
                files = [path for path in files if not path.is_relative_to(root.folder)]
                for name, _ in find_skill_files(root.folder, holds_many=True):
                    files += files_of(Path(name).parent)
        return self._changed(sorted(set(files)))

    def _changed(self, files: list[Path]) -> Hashes:
        found = {}
        for path in files:
            with suppress(OSError), path.open("rb") as file:  # what cannot be read cannot be run
                found[self._name(path)] = file_digest(file, "sha256").hexdigest()
        return {name: digest for name, digest in found.items() if self._hashes.get(name) != digest}

    def describe(self, files: Hashes) -> str:
        """The files with their text, for the user to judge."""
        sections = []
        for name in files:
            try:
                text = read_text(self._paths.workspace / name).rstrip()
            except FileError as error:
                text = f"(Not shown: {error.problem})"
            state = "changed" if name in self._hashes else "new"
            sections.append(f"{name} ({state})\n{textwrap.indent(text, '  │ ', lambda _: True)}")
        return "\n\n".join(sections)

    def grant(self, shown: Hashes) -> None:
        """Trust what the user was shown. A file that has changed since stays off."""
        self._hashes |= shown
        everything = self._read() | {str(self._paths.workspace): self._hashes}
        save_private(self._file, msgspec.json.format(msgspec.json.encode(everything)).decode())
