"""A piece of a document."""

from typing import NamedTuple


class Passage(NamedTuple):
    line: int  # where it starts in a text file, or 0
    page: int  # of a PDF, or 0
    trail: str  # the headings above it
    text: str
