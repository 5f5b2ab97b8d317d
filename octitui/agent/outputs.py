"""Keeps what goes to a model short. The rest goes to a file that it can read."""

import os
from pathlib import Path

from octitui.config.files import write_atomically

MAX_RESULT_CHARACTERS = 20_000


def bounded(text: str, outputs: Path | None, limit: int = MAX_RESULT_CHARACTERS) -> str:
    """The start and the end of a long text, with a note of what was cut and where it is.

    With no `outputs`, it is for an agent that could not read the file.
    """
    if len(text) <= limit:
        return text
    rest = "Ask for less at a time"
    try:
        if outputs:
            write_atomically(path := outputs / f"{os.urandom(6).hex()}.txt", text.encode(), 0o600)
            rest = f"All of it is in {path}. Use read_file or grep on that"
    except OSError as error:
        rest = f"They could not be saved: {error.strerror}"
    head, tail = text[: limit * 2 // 5], text[-(limit // 2) :]
    cut = len(text) - len(head) - len(tail)
    return f"{head}\n[{cut:,} of {len(text):,} characters were cut here. {rest}.]\n{tail}"
