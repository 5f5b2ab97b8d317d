"""Errors whose text is written for the user: what went wrong, then the fix."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple


class OctituiError(Exception):
    exit_code = 1


class SetupError(OctituiError):
    """Wrong usage or set-up: trying again unchanged will not help."""

    exit_code = 2


class FileError(SetupError):
    def __init__(self, path: Path, line: int, problem: str) -> None:
        super().__init__(f"{path}:{line}: {problem}")
        self.path, self.line, self.problem = path, line, problem


class Issue(NamedTuple):
    """One finding of a validator. An error stops a file from loading, and a warning does not."""

    file: Path
    line: int
    severity: Literal["error", "warning"]
    message: str
    path: str = ""  # of keys, as in "agent.model"

    @classmethod
    def of(cls, error: FileError) -> "Issue":
        return cls(error.path, error.line, "error", error.problem)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.severity}: {self.message}"


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest choice, or all of them if none is near."""
    from difflib import get_close_matches

    names = list(choices)
    if near := get_close_matches(word.lower(), names, n=1):
        return f'Did you mean "{near[0]}"?'
    return f"Use one of: {', '.join(names)}."
