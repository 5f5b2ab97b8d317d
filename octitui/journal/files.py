"""Files that agents make or are given. They live in the outputs folder, and events name them."""

import mimetypes
import os
import re
from pathlib import Path

from msgspec.structs import replace

from octitui.journal.events import File


def _plain(name: str) -> str:
    """A name that cannot lead anywhere, and that a shell or a terminal takes as it is."""
    last = re.sub(r"[^\w.+-]+", "_", name.replace("\\", "/").rpartition("/")[2]).lstrip(".-")
    return last.encode()[-120:].decode(errors="ignore") or "file"


def path_of(outputs: Path, file: File) -> Path:
    return outputs / "files" / _plain(file.id) / _plain(file.name)


def new_file(name: str, size: int, media: str = "") -> File:
    media = media or mimetypes.guess_type(_plain(name))[0] or "application/octet-stream"
    return File(os.urandom(12).hex(), _plain(name), media, size)


def save_file(outputs: Path, name: str, data: bytes, media: str = "") -> File:
    path = path_of(outputs, file := new_file(name, len(data), media))
    path.parent.mkdir(parents=True)
    path.write_bytes(data)
    return file


def find_file(outputs: Path, file_id: str) -> File | None:
    for path in (outputs / "files" / _plain(file_id)).glob("[!.]*"):
        return replace(new_file(path.name, path.stat().st_size), id=path.parent.name)
    return None
