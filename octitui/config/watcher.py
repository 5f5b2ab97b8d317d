"""Tells which files have been saved."""

import asyncio
import threading
from collections.abc import Collection
from pathlib import Path

# Editors save in several steps, so a change counts once a wait has passed with no other. Each
# wait also wakes an idle app, so only skills and protocols, which people try as they type, hurry.
TREE_QUIET_MS, FOLDER_QUIET_MS = 90, 250


class Watcher:
    """Folders are watched, since a watch on a file dies when an editor saves by renaming.

    Setting up a watch walks the whole folder, so all of it happens in a thread.
    """

    def __init__(
        self, folders: Collection[Path], recursive: bool, saved: asyncio.Queue[set[Path]]
    ) -> None:
        self.folders, self._recursive, self._saved = folders, recursive, saved
        self._loop, self._stop = asyncio.get_running_loop(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def _watch(self) -> None:
        from watchfiles import watch

        for polls in (None, True):  # the system may be out of watches
            try:
                for changes in watch(
                    *self.folders,
                    watch_filter=None,
                    step=TREE_QUIET_MS if self._recursive else FOLDER_QUIET_MS,
                    debounce=500,
                    stop_event=self._stop,
                    recursive=self._recursive,
                    force_polling=polls,
                    poll_delay_ms=2000,
                    ignore_permission_denied=True,
                ):
                    paths = {Path(name) for _, name in changes}
                    self._loop.call_soon_threadsafe(self._saved.put_nowait, paths)
                return
            except (OSError, RuntimeError):
                continue

    async def close(self) -> None:
        self._stop.set()
        await asyncio.to_thread(self._thread.join)
