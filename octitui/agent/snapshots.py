"""Versions of the workspace's files, in a git repository of our own and never the user's."""

import asyncio
import hashlib
import os
import shutil
import stat
import time
from collections.abc import AsyncIterator, Collection, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from octitui.agent.access import stored_access
from octitui.agent.flow_guard import is_credential_file
from octitui.agent.shell_syntax import only_reads
from octitui.agent.tool import Arguments, Tool, ToolContext
from octitui.config.files import write_atomically
from octitui.config.paths import Paths
from octitui.display import well_formed
from octitui.errors import OctituiError
from octitui.journal.events import UNKNOWN_VERSION, Versions
from octitui.journal.state import SessionState
from octitui.processes.git import git

MAX_FILES, MAX_FILE_BYTES, MAX_TOTAL_BYTES, LISTING_SECONDS = 50_000, 10 * 2**20, 2**30, 5
_SKIPPED = ("node_modules/", ".venv/", "__pycache__/", ".octitui-*.tmp")
_AS_THEY_ARE = "* -text -filter -ident -working-tree-encoding\n"


class TooLargeError(OctituiError):
    def __init__(self) -> None:
        super().__init__("The folder is too large.")


class Snapshots:
    def __init__(self, paths: Paths) -> None:
        self.workspace, home = paths.workspace, paths.home
        name = hashlib.sha256(os.fsencode(self.workspace)).hexdigest()[:16]
        self._repository = home / "snapshots" / name
        # Each process has an index of its own, so none waits for another.
        self._index = self._repository / f"index-{os.urandom(4).hex()}"
        holds_home = home.is_relative_to(self.workspace)
        self._home = f"{home.relative_to(self.workspace).as_posix()}/" if holds_home else "/"
        self._paths, self._others = paths, dict[Path, Snapshots]()
        self._turn = asyncio.Lock()
        self._is_too_large = self._has_warned = self._has_seen_all = False
        self._tree = ""  # that the index holds
        self._unsettled: set[str] = set()  # git counts seconds, and could miss their next change
        self.private: set[str] = set()  # files that only their owner may read: git forgets that

    def of(self, state: SessionState) -> "Snapshots":
        """Those of the folder that the session works in."""
        return self._in((stored_access(state) or self).workspace)

    def _in(self, workspace: Path) -> "Snapshots":
        if workspace != self.workspace and workspace not in self._others:
            self._others[workspace] = Snapshots(Paths(self._paths.home, workspace))
        return self._others.get(workspace, self)

    async def _git(self, *arguments: str, stdin: Iterable[str] = ()) -> str:
        environment = {name: value for name, value in os.environ.items() if name[:4] != "GIT_"}
        environment |= {
            "GIT_DIR": str(self._repository),
            "GIT_WORK_TREE": str(self.workspace),
            "GIT_INDEX_FILE": str(self._index),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        names = b"".join(os.fsencode(name) + b"\0" for name in stdin)
        return await git(self.workspace, *arguments, stdin=names, environment=environment)

    def _create(self) -> None:
        """An empty repository is a few folders and a HEAD. It takes over the last run's index."""
        if not (self._repository / "HEAD").exists():
            for folder in ("objects", "refs", "info"):
                (self._repository / folder).mkdir(parents=True, exist_ok=True)
            (self._repository / "info/attributes").write_text(_AS_THEY_ARE)
            (self._repository / "info/exclude").write_text("\n".join(_SKIPPED))
            write_atomically(self._repository / "HEAD", b"ref: refs/heads/main\n")
        if not self._index.exists():  # also when the user has deleted the folder
            self._tree, self._has_seen_all = "", False
            with suppress(FileNotFoundError):
                shutil.copy2(self._repository / "index", self._index)
            with suppress(FileNotFoundError):
                self.private |= set(
                    (self._repository / "private").read_bytes().decode().split("\0")
                )

    def close(self) -> None:
        for other in self._others.values():
            other.close()
        with suppress(OSError):
            self._index.replace(self._repository / "index")

    async def _take(self, names: Collection[str] | None) -> str:
        """Store these files and folders, or with None all that git would not ignore."""
        async with self._turn:
            await asyncio.to_thread(self._create)
            try:
                found = await asyncio.wait_for(self._candidates(names), LISTING_SECONDS)
            except TimeoutError:
                raise TooLargeError from None
            if (kept := await asyncio.to_thread(self._storable, found)) or not self._tree:
                self._tree = ""
                await self._git(
                    "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=kept
                )
                self._tree = (await self._git("write-tree")).strip()
            self._has_seen_all |= names is None
            return self._tree

    async def _candidates(self, names: Collection[str] | None) -> list[str]:
        """Once all files are stored, only those that may have changed are looked at."""
        found, listing = list(names or ()), ("ls-files", "-z", "--exclude-standard", "--others")
        if names is None and self._has_seen_all:
            changed = self._git("diff-files", "-z", "--name-only")
            lists = await asyncio.gather(changed, self._git(*listing))
            return [*self._unsettled, *"".join(lists).split("\0")]
        if names is None or any(not (self.workspace / name).is_file() for name in names):
            found += (await self._git(*listing, "--cached", "--", *found)).split("\0")
        return found

    def _storable(self, names: list[str]) -> list[str]:
        kept, total, known_private = [], 0, len(self.private)
        for name in filter(None, dict.fromkeys(names)):
            if name != well_formed(name) or name.startswith(self._home) or is_credential_file(name):
                continue
            self._unsettled.discard(name)
            with suppress(FileNotFoundError, NotADirectoryError):  # a file that has gone is removed
                facts = os.lstat(f"{self.workspace}/{name}")
                is_file = stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode)
                if not is_file or facts.st_size > MAX_FILE_BYTES:
                    continue
                total += facts.st_size
                if facts.st_ctime > time.time() - 2:
                    self._unsettled.add(name)
                if not facts.st_mode & 0o044:
                    self.private.add(name)
            kept.append(name)
            if total > MAX_TOTAL_BYTES or len(kept) > MAX_FILES:
                raise TooLargeError
        if len(self.private) > known_private:
            write_atomically(self._repository / "private", "\0".join(self.private).encode())
        return kept

    async def current(self, names: Collection[str]) -> dict[str, str]:
        """Store the files as they are now. Those that cannot be stored are left out."""
        if not names:
            return {}
        listing = await self._git("ls-tree", "-rz", await self._take(names))
        stored = {}
        for row in filter(None, listing.split("\0")):
            facts, _, name = row.partition("\t")
            mode, _, digest = facts.split()
            stored[name] = _version(mode, digest)
        return {
            name: stored.get(name, "")
            for name in await asyncio.to_thread(self._storable, list(names))
        }

    async def content(self, version: str) -> bytes:
        return os.fsencode(await self._git("cat-file", "blob", version.split()[1]))

    def watching(
        self, context: ToolContext, tool: Tool, arguments: Arguments
    ) -> AbstractAsyncContextManager[None]:
        """Note in the context which files the call changes. A failure here never stops the call."""
        return self._in(context.workspace)._watching(context, tool, arguments)

    @asynccontextmanager
    async def _watching(
        self, context: ToolContext, tool: Tool, arguments: Arguments
    ) -> AsyncIterator[None]:
        names, before = None, ""
        if tool.effect == "edit":
            located = [context.locate(arguments[name]) for name in tool.paths]
            paths = {*located, *(path.resolve() for path in located)}
            names = [context.name_of(path) for path in paths if path.is_relative_to(self.workspace)]
        may_write = tool.command and not only_reads(arguments[tool.command])
        if names or (may_write and context.step.by != "user" and not self._is_too_large):
            before = await self._try_to_take(context, names)
        began = time.time()
        try:
            yield
        finally:
            if before and (after := await self._try_to_take(context, names)) not in ("", before):
                with suppress(OctituiError):
                    versions = await self._differences(before, after, names or ())
                    context.versions |= await asyncio.to_thread(self._with_doubts, versions, began)

    async def _try_to_take(self, context: ToolContext, names: Collection[str] | None) -> str:
        session, agent = context.agent.session, context.agent.node.id
        tell = partial(session.show_progress, "saving a snapshot of the files", agent=agent)
        slow = asyncio.get_running_loop().call_later(0.5, tell)
        try:
            return await self._take(names)
        except (OctituiError, OSError) as error:
            self._is_too_large |= isinstance(error, TooLargeError)
            if not self._has_warned:
                self._has_warned = True
                problem = f"No snapshot was taken, so /rewind cannot undo this. {error}"
                session.notice(well_formed(problem), "warning")
            return ""
        finally:
            slow.cancel()
            session.show_progress("", agent=agent)

    async def _differences(self, before: str, after: str, names: Collection[str]) -> Versions:
        options = "-r", "-z", "--no-renames"
        fields = (await self._git("diff-tree", *options, before, after, "--", *names)).split("\0")
        versions = {}
        for facts, name in zip(fields[::2], fields[1::2], strict=False):
            old_mode, new_mode, old, new, _ = facts.lstrip(":").split()
            versions[name] = _version(old_mode, old), _version(new_mode, new)
        return versions

    def _with_doubts(self, versions: Versions, began: float) -> Versions:
        """A file that is new to the snapshots may be old: renamed from, or no longer, ignored.

        It could be the only copy of the user's data, so it must never count as created.
        """
        renamed = {old for old, new in versions.values() if old and not new}
        rules_changed = any(
            old and name.endswith(".gitignore") for name, (old, _) in versions.items()
        )

        def may_be_old(name: str) -> bool:
            with suppress(OSError):  # a file's clock runs a few milliseconds behind
                return rules_changed or os.lstat(self.workspace / name).st_mtime < began - 0.02
            return True

        doubtful = [name for name, (old, new) in versions.items() if not old and new not in renamed]
        return versions | {
            name: (UNKNOWN_VERSION, versions[name][1]) for name in doubtful if may_be_old(name)
        }


def _version(mode: str, digest: str) -> str:
    return f"{mode} {digest}" if int(mode) else ""
