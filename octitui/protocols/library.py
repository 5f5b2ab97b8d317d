"""The protocols that can be run, each at its last good version."""

import threading
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from octitui.config.files import read_bytes
from octitui.config.paths import bundled
from octitui.config.store import Config
from octitui.config.trust import Trust
from octitui.errors import FileError, Issue, SetupError, suggest
from octitui.protocols.folders import is_named, main_file, own_files, protocols_in

if TYPE_CHECKING:
    from octitui.protocols.protocol import Protocol

# A folder that was "found" is one that a session or another protocol led to.
Origin = Literal["bundled", "home", "project", "named", "found"]
MAX_SHOWN_ERRORS = 10


@dataclass(eq=False)
class Entry:
    folder: Path
    origin: Origin
    protocol: "Protocol | None" = None
    issues: list[Issue] = field(default_factory=list)  # of the files as they are now
    files: list[Path] = field(default_factory=list)
    version: object = None

    @property
    def slug(self) -> str:
        return self.protocol.slug if self.protocol else self.folder.name

    @property
    def errors(self) -> list[Issue]:
        return [issue for issue in self.issues if issue.severity == "error"]

    def usable(self) -> "Protocol":
        if not self.protocol:
            raise SetupError("\n".join(map(str, self.errors[:MAX_SHOWN_ERRORS])))
        return self.protocol


class Library:
    """Nothing is read until it is asked for. All of it blocks, so call it in a thread."""

    def __init__(self, config: Config, has_skill: Callable[[str], object]) -> None:
        self._config, self.has_skill = config, has_skill
        self._layers: dict[Path, Origin] = {bundled("protocols"): "bundled"}
        self._layers[config.paths.home / "protocols"] = "home"
        if config.paths.project:
            self._layers[config.paths.project / "protocols"] = "project"
        self._entries: dict[Path, Entry] = {}
        self._lock = threading.RLock()
        self.listed: list[Entry] | None = None

    @property
    def folders(self) -> list[Path]:
        others = [
            each.folder
            for each in list(self._entries.values())
            if each.folder.parent not in self._layers
        ]
        return [*self._layers, *others]

    def load(self, trust: Trust, changed: Collection[Path] | None = None) -> None:
        with self._lock:
            for entry in self._entries.values():
                if changed is None or any(path.is_relative_to(entry.folder) for path in changed):
                    self._refresh(entry)
            if self.listed is not None:
                self.all()

    def all(self) -> list[Entry]:
        """Of two with one slug, the later layer's."""
        with self._lock:
            found = [folder for layer in self._layers for folder in protocols_in(layer)]
            found += [e.folder for e in self._entries.values() if e.origin == "named"]
            entries = {entry.slug: entry for entry in map(self.at, found)}
            self.listed = sorted(entries.values(), key=lambda entry: entry.slug)
            return self.listed

    def at(self, folder: Path, is_chosen: bool = False) -> Entry:
        """A folder that the user chose by its path is trusted for this run."""
        with self._lock:
            origin = self._layers.get(folder.parent, "found")
            entry = self._entries.setdefault(folder, Entry(folder, origin))
            if is_chosen and entry.origin in ("found", "project"):
                entry.origin, entry.version = "named", None
            self._refresh(entry)
            return entry

    def find(self, name: str | Path) -> Entry:
        """By the path of its folder or of its protocol.yaml, or else by its slug."""
        path = (self._config.paths.workspace / Path(name).expanduser()).resolve()
        folder = path.parent if path.is_file() else path
        is_path = isinstance(name, Path) or "/" in name or name.startswith(".")
        known = {} if is_path else {key: e for e in self.all() for key in (e.folder.name, e.slug)}
        entry = known.get(str(name).lower())
        if not main_file(folder).exists():
            if not entry:
                near = "Check the path." if is_path else suggest(str(name), known)
                raise SetupError(
                    f'There is no protocol "{name}", nor a protocol.yaml there. {near}'
                )
            return entry
        if entry and entry.folder != folder:  # a folder must not gain trust by taking a known name
            raise SetupError(f'"{name}" could mean ./{name} or {entry.folder}. Write one of those.')
        return self.at(folder, is_chosen=True)

    def beside(self, entry: Entry, slug: str) -> Entry | None:
        siblings = protocols_in(entry.folder.parent)
        return next((self.at(folder) for folder in siblings if is_named(folder, slug)), None)

    def _refresh(self, entry: Entry) -> None:
        from octitui.protocols.loader import load_protocol

        entry.files = list(own_files(entry.folder).values())
        if (version := list(map(_stamp, entry.files))) == entry.version:
            return
        entry.version = version
        if entry.origin == "project" and (untrusted := self._untrusted(entry.files)):
            problem = "This file is not trusted, so it is off. Review it with: octitui trust"
            entry.issues, entry.version = [Issue(untrusted, 1, "error", problem)], None
            return
        protocol, entry.issues = load_protocol(entry.folder, self.has_skill)
        entry.protocol = protocol or entry.protocol

    def _untrusted(self, files: list[Path]) -> Path | None:
        for path in files:
            try:
                if not self._config.trust.covers(path, read_bytes(path)):
                    return path
            except FileError:  # too large to be a prompt or code: a skill's asset
                if not self._config.trust.knows(path):
                    return path
        return None


def _stamp(path: Path) -> object:
    try:
        facts = path.stat()
    except OSError:
        return path
    return path, facts.st_mtime_ns, facts.st_size, facts.st_ino
