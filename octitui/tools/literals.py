"""Rules files out of a search, by the plain text that every match must contain."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from re import _parser  # type: ignore[attr-defined]
from typing import Any

SHORTEST, LONGEST_PATTERN = 3, 2000
_FOLDED_TO_ASCII = {"\u0130": b"i", "\u0131": b"i", "\u017f": b"s", "\u212a": b"k"}
# The search uses `regex`, which has no parser to ask. `re` reads these otherwise, or warns of them.
_NOT_FOR_RE = re.compile(r"(?s)\[[:\[]|\[.*(--|&&|~~|\|\|)|\(\?\(|(?<!\\)(\\\\)*\{(?!\d*,?\d*\})")


class Literals:
    def __init__(self, pattern: str, ignore_case: bool, masks: str) -> None:
        """The pattern is matched against masked text. `masks` is all that masking could add."""
        self._ignore_case, self._masks = ignore_case, masks.lower()
        self._needed: list[list[bytes]] = []  # one from each list
        if len(pattern) > LONGEST_PATTERN or _NOT_FOR_RE.search(pattern):
            return
        with suppress(re.error, ValueError, RecursionError, OverflowError):
            parsed = _parser.parse(pattern)
            self._ignore_case |= bool(parsed.state.flags & re.IGNORECASE)
            if not parsed.state.flags & re.VERBOSE:
                self._needed = list(self._choices(parsed))

    def __bool__(self) -> bool:
        return bool(self._needed)

    def rule_out(self, data: bytes) -> bool:
        if self._ignore_case:
            for letter, folded in () if data.isascii() else _FOLDED_TO_ASCII.items():
                data = data.replace(letter.encode(), folded)
            data = data.lower()
        return not all(any(each in data for each in choice) for choice in self._needed)

    def _choices(self, items: Sequence[Any]) -> Iterator[list[bytes]]:
        for is_plain, run in groupby(items, self._is_plain):
            if not is_plain:
                yield from (choice for item in run for choice in self._inside(*item))
                continue
            text = "".join(chr(code) for _, code in run)
            if len(data := text.encode()) >= SHORTEST and text.lower() not in self._masks:
                yield [data.lower() if self._ignore_case else data]

    def _inside(self, kind: Any, value: Any) -> Iterator[list[bytes]]:
        if kind is _parser.SUBPATTERN and not any(value[1:3]):  # a group that sets no flags
            yield from self._choices(value[3])
        elif kind is _parser.BRANCH:
            firsts = [next(self._choices(branch), []) for branch in value[1]]
            if all(firsts):
                yield [each for choice in firsts for each in choice]

    def _is_plain(self, item: Any) -> bool:
        """Not a line's end, which is converted, nor a sign that a mask is made of."""
        if item[0] is not _parser.LITERAL or (char := chr(item[1])) in "[:]":
            return False
        has_case = not char.isascii() and char.lower() != char.upper()
        return char.isprintable() and not (has_case and self._ignore_case)
