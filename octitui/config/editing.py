"""Reads and saves the files that the user edits in the app."""

import codecs
from hashlib import sha256
from pathlib import Path

from octitui.config.files import decode, read_bytes, write_atomically
from octitui.config.store import Config
from octitui.display import printable
from octitui.errors import FileError, SetupError


def read_for_editing(path: Path) -> str:
    text = decode(path, read_bytes(path)) if path.exists() else ""
    if printable(text) != text:
        raise FileError(path, 1, "The file has control characters. Edit it in another editor.")
    return text


def save_edit(config: Config, path: Path, text: str) -> None:
    """The file keeps its BOM and its line ends. A project's file that was trusted stays so."""
    old = read_bytes(path) if path.exists() else None
    data = (text.replace("\n", "\r\n") if old and b"\r\n" in old else text).encode()
    data = codecs.BOM_UTF8 + data if old and old.startswith(codecs.BOM_UTF8) else data
    workspace, project = config.paths.workspace, config.paths.project
    is_new = old is None and project and path.is_relative_to(project)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if is_new or (
            old is not None and path.is_relative_to(workspace) and config.trust.covers(path, old)
        ):
            config.trust.grant({path.relative_to(workspace).as_posix(): sha256(data).hexdigest()})
        write_atomically(path, data)
    except OSError as error:
        raise SetupError(f"Cannot save {path}: {error.strerror}. It is unchanged.") from error
