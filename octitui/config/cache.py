"""What was worked out from the user's files, kept between runs. Losing it only costs time."""

from contextlib import suppress
from typing import Generic, TypeVar

import msgspec

from octitui.config.files import write_atomically
from octitui.config.paths import Paths

T = TypeVar("T")


class Cache(Generic[T]):
    def __init__(self, paths: Paths, name: str, shape: type[T]) -> None:
        """`name` ends in a number, which rises when the same files come to give other results.

        A class of our own in `shape` is stored as its text, and made again from that.
        """
        self._path, self._shape = paths.home / "cache" / f"{name}.msgpack", shape

    def read(self) -> T:
        try:
            data = self._path.read_bytes()
            return msgspec.msgpack.decode(data, type=self._shape, dec_hook=lambda c, text: c(text))
        except (OSError, ValueError):
            return self._shape()

    def save(self, value: T) -> None:
        with suppress(OSError, UnicodeError):
            self._path.parent.mkdir(exist_ok=True)
            write_atomically(self._path, msgspec.msgpack.encode(value, enc_hook=str), 0o600)
