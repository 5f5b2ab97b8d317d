"""Finds a model's files: on disk, in the Hugging Face cache, or else by downloading them."""

import asyncio
import errno
import io
import re
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub.errors import LocalEntryNotFoundError, RepositoryNotFoundError
from huggingface_hub.utils.tqdm import tqdm

from octitui.processes.serve import serve

_QUANTIZATIONS = ("q4_k_m", "q4_0", "q5_k_m", "q8_0", "")  # in order of preference
_SAFETENSORS = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


@dataclass
class Status:
    doing: str
    done: int = 0
    total: int = 0

    def begin(self, doing: str, total: int = 0) -> None:
        self.doing, self.done, self.total = doing, 0, total


def find_weights(source: str, status: Status) -> Path:
    """`source` is a path, a repository, or `repository:quantization`."""
    path = Path(source).expanduser()
    if path.is_file():
        return path
    if path.is_dir():
        if files := _pick([file.name for file in path.iterdir()], ""):
            return path / files[0]
        raise ValueError("the folder has no GGUF file")
    if source.lower().endswith(".gguf") or not re.fullmatch(r"\w[\w.-]*/[\w.-]+(:\w+)?", source):
        raise ValueError("there is no such file. Write local/<path> or local/<owner>/<repository>")
    repository, _, quantization = source.partition(":")
    # What was found once is remembered, so that later starts make no request.
    note = hub.cached_assets_path("octitui", repository) / f"weights-{quantization.lower()}.txt"
    if note.exists() and (known := Path(note.read_text())).is_file():
        return known
    try:
        weights = _download(repository, quantization.lower(), note.parent, status)
    except Exception as error:
        raise ValueError(_reason(error)) from error
    note.write_text(str(weights))
    return weights


async def fetch_files(repository: str, names: list[str]) -> AsyncGenerator[Any, None]:
    """Yields progress as [doing, done, total]."""
    status = Status(f"Looking up {repository}")

    def fetch() -> None:
        hub.model_info(repository, timeout=5)  # offline, a download would retry for half a minute
        for name in names:
            _fetch(repository, status, name)

    work = asyncio.create_task(asyncio.to_thread(fetch))
    while not work.done():
        yield [status.doing, status.done, status.total]
        await asyncio.wait([work], timeout=0.2)
    if error := work.exception():
        raise ValueError(_reason(error))


def _reason(error: BaseException) -> str:
    if isinstance(error, RepositoryNotFoundError):
        return "Hugging Face has no such repository, or it needs HF_TOKEN"
    if getattr(error, "errno", None) == errno.ENOSPC:
        return "the disk is full. Free some space, or set HF_HOME to another disk"
    if type(error) is ValueError:
        return str(error)
    status = getattr(getattr(error, "response", None), "status_code", None)
    offline = isinstance(error, LocalEntryNotFoundError) or "Connect" in type(error).__name__
    cause = f"HTTP {status}" if status else "no connection" if offline else type(error).__name__
    return f"the download from Hugging Face failed ({cause}). Check the network and try again"


def _pick(names: list[str], wanted: str) -> list[str]:
    """One model's GGUF files: a single one, or all of its numbered shards."""
    models = sorted(n for n in names if n.lower().endswith(".gguf") and "mmproj" not in n.lower())
    for quantization in [wanted] if wanted else _QUANTIZATIONS:
        if first := next((name for name in models if quantization in name.lower()), None):
            stem, is_shard, _ = first.partition("-00001-of-")
            return (
                [name for name in models if name.startswith(f"{stem}-0")] if is_shard else [first]
            )
    return []


def _fetch(repository: str, status: Status, name: str) -> Path:
    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            status.begin(f"Downloading {repository}", options.get("total") or 0)
            status.done = options.get("initial", 0)
            super().__init__(**options | {"file": io.StringIO(), "disable": False})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            status.done += int(n or 0)

    return Path(hub.hf_hub_download(repository, name, tqdm_class=Bar))


def _download(repository: str, quantization: str, assets: Path, status: Status) -> Path:
    fetch = partial(_fetch, repository, status)
    status.begin(f"Looking up {repository}")
    names = [file.rfilename for file in hub.model_info(repository, timeout=30).siblings or ()]
    if files := _pick(names, quantization):
        return [fetch(name) for name in files][0]  # noqa: RUF015 - every shard is needed
    if "smollm2" not in repository.lower() or not set(_SAFETENSORS) <= set(names):
        raise ValueError(f"it has no {quantization} GGUF file. Name a repository that has one")
    from octitui.models.embedded.smollm2 import convert

    folder = [fetch(name) for name in _SAFETENSORS][-1].parent
    status.begin(f"Converting {repository}")
    convert(folder, assets / "smollm2-q8_0.gguf")
    return assets / "smollm2-q8_0.gguf"


if __name__ == "__main__":
    serve(fetch_files)
