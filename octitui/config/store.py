"""Everything that is read from the user's files, kept current by one watcher."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

from msgspec.structs import replace

from octitui.config.catalog import MARKDOWN, YAML, Catalog
from octitui.config.files import decode, read_bytes, read_text
from octitui.config.paths import Paths
from octitui.config.secrets import Secrets
from octitui.config.settings import PermissionSettings, Settings, save_settings, with_project
from octitui.config.trust import Trust
from octitui.config.watcher import Watcher
from octitui.config.yaml_reader import read_yaml
from octitui.errors import FileError

T = TypeVar("T")


class Tree(Protocol):
    """Content of which each item is a folder, such as a skill."""

    @property
    def folders(self) -> Sequence[Path]: ...

    def load(self, trust: Trust, changed: Collection[Path] | None = None) -> None:
        """With no `changed`, settings or trust have changed, and any file may have."""


class Config:
    """Its methods read the disk, so code on the event loop calls them in a thread."""

    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        self._catalogs: list[Catalog[Any]] = []
        self._saved: asyncio.Queue[set[Path]] = asyncio.Queue()
        self.trees: list[Tree] = []
        self.listeners: list[Callable[[], None]] = []  # called on the event loop, after a save
        self._project = Settings()
        self._problems: list[FileError] = []
        self._lock = threading.RLock()
        self._written_keys: dict[str, str] = {}  # in mcpServers; they stay masked after a reload
        self._readers = self._read_trust, self._read_secrets, self._read_user, self._read_project
        for read in self._readers:
            read()
        self.settings = with_project(self.user, self._project)

    def _read_trust(self) -> None:
        self.trust = Trust(self.paths)

    def _read_secrets(self) -> None:
        self.secrets = Secrets(self.paths.env, self._written_keys)

    def _read_user(self) -> None:
        self.user = read_yaml(self.paths.config, read_text(self.paths.config), Settings)

    def _read_project(self) -> None:
        path = self.paths.project and self.paths.project / "config.yaml"
        if not (path and path.exists() and self.trust.knows(path)):
            self._project = Settings()
        elif self.trust.covers(path, data := read_bytes(path)):
            self._project = read_yaml(path, decode(path, data), Settings)
        else:
            # It has changed since it was trusted. What it forbids can do no harm, and must hold.
            with suppress(FileError):
                deny = read_yaml(path, decode(path, data), Settings).permissions.deny
                known = {str(rule): rule for rule in (*self._project.permissions.deny, *deny)}
                self._project = replace(
                    self._project, permissions=PermissionSettings(deny=tuple(known.values()))
                )

    def catalog(
        self, kind: str, suffixes: tuple[str, ...], parse: Callable[[Path, str], T]
    ) -> Catalog[T]:
        catalog = Catalog(self.paths, kind, suffixes, parse)
        catalog.load(self.trust)
        self._catalogs.append(catalog)
        return catalog

    def reload(self) -> None:
        """Read everything again. What is broken keeps its last good version."""
        with self._lock:
            problems = []
            for read in self._readers:
                try:
                    read()
                except FileError as error:
                    problems.append(error)
            self.settings, self._problems = with_project(self.user, self._project), problems
            for catalog in self._catalogs:
                catalog.load(self.trust)
            for tree in self.trees:
                tree.load(self.trust)

    def save(self, changes: Mapping[tuple[str, ...], Any]) -> None:
        with self._lock:
            save_settings(self.paths.config, changes)
            self.reload()

    def allow(self, rules: list[str]) -> None:
        with self._lock:
            self.reload()
            known = [str(rule) for rule in self.user.permissions.allow]
            self.save({("permissions", "allow"): list(dict.fromkeys(known + rules))})

    @property
    def problems(self) -> list[FileError]:
        return self._problems + [
            problem for catalog in self._catalogs for problem in catalog.problems
        ]

    def report_bug(self, error: BaseException) -> str:
        """Save the traceback, which users never see, and return what to tell them."""
        import traceback

        path, mask = self.paths.home / "errors.log", self.secrets.mask
        message = mask(f"octitui hit a bug ({type(error).__name__}: {error}).")
        try:
            with path.open("a", encoding="utf-8", errors="replace") as log:
                log.write(mask("".join(traceback.format_exception(error))) + "\n")
        except OSError:
            return message
        return f"{message} Please report it, with the details in {path}."

    async def watch(self) -> AsyncIterator[None]:
        """Reload whenever a file is saved, and yield each time."""
        watchers: dict[bool, Watcher] = {}
        try:
            while True:
                for recursive, folders in (await asyncio.to_thread(self._folders)).items():
                    if (old := watchers.get(recursive)) and old.folders == folders:
                        continue
                    watchers[recursive] = Watcher(folders, recursive, self._saved)
                    if old:
                        await old.close()
                while not await asyncio.to_thread(self._take_in, await self._next()):
                    pass
                for listener in self.listeners:
                    listener()
                yield
        finally:
            await asyncio.gather(*(watcher.close() for watcher in watchers.values()))

    def look_again(self, folder: Path) -> None:
        """Treat the folder as saved. A tree calls this when it has gained one."""
        self._saved.put_nowait({folder})

    async def _next(self) -> set[Path]:
        """The journal lives in home, and its every write would otherwise cost a thread's turn."""
        while True:
            paths = await self._saved.get()
            if wanted := {path for path in paths if not _is_noise(path)}:
                return wanted

    def _take_in(self, changed: set[Path]) -> bool:
        """Whether any of the files is ours."""
        with self._lock:
            is_in_a_tree = False
            for tree in self.trees:
                folders = tree.folders
                if own := {p for p in changed if any(map(p.is_relative_to, folders))}:
                    tree.load(self.trust, own)
                    is_in_a_tree = True
            flat = self._flat_folders()
            if is_ours := any(p.parent in flat and _is_setting(p, self.paths) for p in changed):
                self.reload()
            return is_ours or is_in_a_tree

    def _flat_folders(self) -> list[Path]:
        own = filter(None, [self.paths.home, self.paths.project, self.paths.workspace])
        return [*own, *(folder for catalog in self._catalogs for folder in catalog.folders)]

    def _folders(self) -> dict[bool, list[Path]]:
        """By whether their subfolders count."""
        flat = self._flat_folders()
        deep = [folder for tree in self.trees for folder in tree.folders]
        found = {False: list(filter(Path.is_dir, flat)), True: list(filter(Path.is_dir, deep))}
        return {recursive: folders for recursive, folders in found.items() if folders}


def _is_noise(path: Path) -> bool:
    endings = (".db", ".db-wal", ".db-shm", ".log", ".pyc", ".tmp", ".swp", ".swx", "~")
    return path.name.endswith(endings) or path.name == "__pycache__"


def _is_setting(path: Path, paths: Paths) -> bool:
    if paths.project in (path, path.parent):
        return True
    is_text = path.name.lower().endswith((*YAML, *MARKDOWN, ".env", "trust.json"))
    return is_text and (path.parent != paths.workspace or paths.workspace == paths.home)
