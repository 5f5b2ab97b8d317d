"""The open knowledge base: indexing, searching and forgetting."""

import asyncio
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from octitui.config.store import Config
from octitui.display import count, well_formed
from octitui.errors import OctituiError, SetupError
from octitui.journal.database import Database
from octitui.knowledge import keywords
from octitui.knowledge.chroma import Chroma
from octitui.knowledge.indexing import FORMATS, Indexer, MayRead, Report
from octitui.knowledge.ranking import CANDIDATES, Hit, Mode, best, merged
from octitui.knowledge.store import UNDER, Store, as_array, is_under
from octitui.knowledge.vectors import Progress, VectorIndex
from octitui.models.embedded.server import ignore_progress
from octitui.models.embeddings import BATCH, Embedder
from octitui.tools.documents.reader import DocumentReader, kind_of

T = TypeVar("T")
MAX_QUERY_CHARACTERS, MAX_HITS = 2000, 100
INDEX = "Run: octitui knowledge index"


class Found(NamedTuple):
    hits: list[Hit]
    note: str = ""  # why the search was less than it could be


class Source(NamedTuple):
    path: str
    files: int
    passages: int
    skipped: int


class Library:
    def __init__(
        self,
        config: Config,
        embedder: Embedder,
        database: Database,
        for_words: Database,
        path: Path,
    ) -> None:
        """Words are ranked on a connection of their own, beside the search by meaning."""
        self._for_words = for_words
        paths, self.embedder, self.store = config.paths, embedder, Store(database)
        self._workspace, self._chroma = paths.workspace, Chroma(config, str(path))
        self._reader = DocumentReader(config)
        self.indexer = Indexer(self.store, self._reader, paths.workspace)
        self.vectors = VectorIndex(self.store, embedder, self._chroma, paths.lock("embedding"))
        self.running: set[asyncio.Task[Any]] = set()  # indexing that goes on in the background
        self.watch: Progress = ignore_progress  # told of all work. An empty text ends it.

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self.running.add(task := asyncio.create_task(work))
        task.add_done_callback(self.running.discard)
        return task

    async def stop(self) -> bool:
        """Whether anything was running. What it has done is kept."""
        tasks = [task for task in self.running if task.cancel()]
        await asyncio.gather(*tasks, return_exceptions=True)
        return bool(tasks)

    @contextmanager
    def _reporting(self, progress: Progress) -> Iterator[Progress]:
        def both(doing: str, done: int, total: int) -> None:
            progress(doing, done, total)
            self.watch(doing, done, total)

        try:
            yield both
        finally:
            both("", 0, 0)

    async def close(self) -> None:
        await self.stop()
        await asyncio.gather(self._chroma.close(), self._reader.close())
        await self._for_words.close()
        await self.store.database.close()

    def locate(self, path: str | Path) -> Path:
        return (self._workspace / Path(path).expanduser()).resolve()

    async def index(
        self,
        paths: Sequence[str | Path] = (),
        progress: Progress = ignore_progress,
        may_read: MayRead = lambda path: True,
        wait: bool = True,
    ) -> Report:
        """Add these files and folders, or with none update every source.

        Without `wait` it returns once words can be searched, and embeds in the background.
        """
        report = Report()
        tops = [await asyncio.to_thread(self._checked, path) for path in paths]
        for top in tops:
            await self.store.add_source(str(top))
        sources = [e for e in await self.store.sources() if not tops or is_under(e, map(str, tops))]
        with self._reporting(progress) as reported:
            for top in map(Path, sources):
                if await asyncio.to_thread(top.exists):
                    await self.indexer.update(top, report, reported, may_read)
                else:
                    report.skipped[str(top)] = "It is not there. If it is gone for good, forget it."
        if wait:
            if problem := await self.catch_up(progress, verify=not paths):
                report.note = f"Search by meaning is not up to date. {problem}"
        else:
            report.note = await self._catch_up_soon()
        return report

    def _checked(self, given: str | Path) -> Path:
        path = self.locate(given)
        if not path.exists():
            raise SetupError(f"{given} does not exist. Name a file or a folder.")
        if str(path) != well_formed(str(path)):
            raise SetupError(f"The name {well_formed(str(path))} is not UTF-8. Rename it.")
        if not (path.is_dir() or kind_of(path.name)):
            raise SetupError(f"{given} is not a document. {FORMATS} files are indexed.")
        return path

    async def catch_up(self, progress: Progress = ignore_progress, verify: bool = False) -> str:
        """Embed what waits, after fetching the model if need be. Returns what went wrong."""
        try:
            with self._reporting(progress) as reported:
                if await self.vectors.waiting():
                    await self.embedder.fetch(reported)
                    await self._chroma.start()
                await self.vectors.embed_waiting(reported)
                await self.vectors.update_chroma(reported, verify)
        except OctituiError as error:
            return str(error)
        return ""

    async def _catch_up_soon(self) -> str:
        """At once if that is quick. Returns what a search lacks until then."""
        waiting = await self.vectors.waiting()
        if 0 < waiting <= BATCH and self.embedder.is_available:
            try:
                await self.vectors.embed_waiting(ignore_progress)
            except OctituiError as error:
                return str(error)
            return ""
        if not waiting:
            return ""
        # To send the whole library to a new provider is for the user to decide.
        if self.embedder.repository or not await self.vectors.former_model():
            self._catch_up_in_background()
        return await self.state()

    def _catch_up_in_background(self) -> None:
        if not self.running:
            self.start(self.catch_up(verify=True))

    async def warm_up(self) -> None:
        """Load what a search needs while the user types. A failure waits for that search."""
        if self.embedder.is_available and await self.store.value("SELECT max(id) FROM vectors"):
            await self._chroma.start()
            with suppress(OctituiError):
                await self.embedder.load()

    async def search(
        self,
        query: str,
        limit: int = 5,
        mode: Mode = "hybrid",
        within: Path | None = None,
        may_read: MayRead = lambda path: True,
    ) -> Found:
        """It never waits for a download. A hit in a file that has changed is read again first."""
        query = well_formed(query).strip()[:MAX_QUERY_CHARACTERS]
        if not query:
            raise SetupError("The query is empty. Say what to look for.")
        for _ in range(3):
            scores, note = await self._scores(query, mode, within, max(limit, CANDIDATES))
            hits = await best(self.store, scores, min(MAX_HITS, limit * 2 + 5))
            hits = [hit for hit in hits if may_read(Path(hit.path))][:limit]
            if not await self.indexer.refresh({(hit.path, hit.stamp) for hit in hits}):
                break
        if self.vectors.is_chroma_behind and not note:  # a note means that embedding is held up
            self._catch_up_in_background()
        return Found(hits, note)

    async def _scores(
        self, query: str, mode: Mode, within: Path | None, limit: int
    ) -> tuple[dict[int, float], str]:
        database, vectors = self.store.database, self.vectors
        inside = f"SELECT passages.id FROM files JOIN passages ON file = files.id WHERE {UNDER}"
        scope = [row[0] for row in await database.read(inside, str(within))] if within else []
        if not (scope if within else await self.store.value("SELECT max(id) FROM passages")):
            return {}, ""
        matching = keywords.match(self._for_words, query, limit, as_array(scope) if scope else "")
        if mode == "keyword":
            return await matching, ""
        if not self.embedder.is_available:
            return await matching, f"Searched by keyword only: no embedding model is here. {INDEX}"
        by_words = asyncio.create_task(matching)
        try:
            if not scope:
                await self._chroma.start()  # it loads while the model does
            vector = await vectors.embed_query(query)
            note = await self._catch_up_soon()
            near = await (
                vectors.compare(vector, scope) if scope else vectors.nearest(vector, limit)
            )
        except OctituiError as error:
            return await by_words, f"Searched by keyword only. {error}"
        except asyncio.CancelledError:
            by_words.cancel()
            raise
        words = await by_words
        if mode == "semantic" and near:
            return near, note
        return merged(words, near | await vectors.compare(vector, words.keys() - near.keys())), note

    async def forget(self, path: str | Path) -> int:
        """Returns how many files that was. The files themselves are not touched."""
        located = well_formed(str(self.locate(path)))
        await self.stop()  # or it could put the files back
        is_source = located in await self.store.sources()
        if not (files := await self.store.forget(located)) and not is_source:
            raise SetupError(f"Nothing in {path} is indexed.")
        with suppress(OctituiError), self._reporting(ignore_progress) as reported:
            await self.vectors.update_chroma(reported)  # no search shows them, even if this fails
        return files

    async def sources(self) -> list[Source]:
        query = f"""SELECT ?1, total(problem = ''), total(passages), total(problem != '')
            FROM files WHERE {UNDER}"""
        return [
            Source(path, *map(int, figures))
            for source in await self.store.sources()
            for path, *figures in await self.store.database.read(query, source)
        ]

    async def state(self) -> str:
        """One line on search by meaning."""
        name, former = self.embedder.name, await self.vectors.former_model()
        if not (waiting := await self.vectors.waiting()):
            return f"Embedded with {name}."
        change = f"The embedding model has changed from {former} to {name}. " if former else ""
        lack = f"{count(waiting, 'passage')} can be found only by keyword until embedded."
        return f"{change}{lack} {'That is under way.' if self.running else INDEX}"
