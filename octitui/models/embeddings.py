"""Turns text into unit vectors, with the `embedding` lane's model or else a small local one."""

import asyncio
import math
import os
from collections.abc import Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING, TypeAlias

from octitui.config.store import Config
from octitui.errors import SetupError
from octitui.models.client import Models
from octitui.models.embedded.encoder import FILES, Encoder, cached_folder
from octitui.models.embedded.server import Progress, ignore_progress
from octitui.models.providers import EMBEDDED
from octitui.processes.worker import Worker, WorkerError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Vectors: TypeAlias = "NDArray[np.float32]"
DEFAULT_MODEL = f"{EMBEDDED}/Xenova/all-MiniLM-L6-v2"
BATCH, MAX_CORES = 64, 4


class Embedder:
    def __init__(self, config: Config, models: Models, spare_a_core: bool = False) -> None:
        self._config, self._models = config, models
        self._cores = max(1, min(MAX_CORES, (os.cpu_count() or 1) - spare_a_core))
        self._encoders: dict[str, Encoder] = {}
        self._loading = asyncio.Lock()
        self._downloader = Worker(
            "octitui.models.embedded.download", lambda: config.secrets.environment
        )

    @property
    def name(self) -> str:
        """Vectors can be compared only with those made under the same name."""
        lane = self._config.settings.lane("embedding")
        return lane.primary if lane else DEFAULT_MODEL

    @property
    def repository(self) -> str:
        """Where a local model comes from. A provider's has none."""
        prefix, _, repository = self.name.partition("/")
        return repository if prefix == EMBEDDED else ""

    @property
    def is_available(self) -> bool:
        """Whether `embed` can work with no download."""
        repository = self.repository
        if not repository or repository in self._encoders:
            return True
        return bool(cached_folder(repository, self._config.secrets))

    async def fetch(self, progress: Progress = ignore_progress) -> None:
        """Download the model if that is needed."""
        async with self._loading:
            if self.is_available:
                return
            call = self._downloader.call("fetch_files", repository=self.repository, names=FILES)
            try:
                async with aclosing(call) as updates:
                    async for update in updates:
                        progress(*update)
            except WorkerError as error:
                raise SetupError(f"Cannot get {self.repository}: {error}.") from error
            finally:
                await self._downloader.close()

    async def embed(self, texts: Sequence[str], progress: Progress = ignore_progress) -> Vectors:
        """One row for each text, of which there is at least one. This downloads nothing."""
        name, encoder = self.name, await self.load()
        batches = []
        for start in range(0, len(texts), BATCH):
            if len(texts) > BATCH:
                progress("Embedding", start, len(texts))
            batch = texts[start : start + BATCH]
            if encoder:
                size = math.ceil(len(batch) / self._cores)  # a call uses one core
                shares = (batch[at : at + size] for at in range(0, len(batch), size))
                batches += await asyncio.gather(
                    *(asyncio.to_thread(encoder.encode, each) for each in shares)
                )
            else:
                from octitui.models.remote_embeddings import embed_remotely

                batches.append(await embed_remotely(self._models, self._config, name, batch))
        return batches[0] if len(batches) == 1 else await asyncio.to_thread(_stack, batches)

    async def load(self) -> Encoder | None:
        """The local model, if that is the one in use."""
        if (repository := self.repository) and repository not in self._encoders:
            async with self._loading:
                if not (folder := cached_folder(repository, self._config.secrets)):
                    raise SetupError(f"{repository} is not downloaded. Run: octitui onboard")
                if repository not in self._encoders:
                    self._encoders[repository] = await asyncio.to_thread(Encoder, folder)
        return self._encoders.get(repository)

    async def close(self) -> None:
        await self._downloader.close()


def _stack(batches: list[Vectors]) -> Vectors:
    import numpy as np

    return np.concatenate(batches)
