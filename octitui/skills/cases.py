"""A skill's tests: cases for what it does, and requests that should or should not reach it."""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from octitui.agent.scorers import Scorer
from octitui.config.files import read_text
from octitui.display import as_json
from octitui.errors import FileError

T = TypeVar("T")
CASES_FILE, REQUESTS_FILE = "evals/evals.json", "evals/triggers.json"
MAX_ENTRIES = 1000
_BETWEEN = re.compile(r"[\s,]*")


class Request(Struct, frozen=True):
    query: str
    should_trigger: bool = True


class Case(Struct, frozen=True):
    prompt: str
    id: int | str = ""
    expected_output: str = ""
    files: tuple[str, ...] = ()
    # Each is a sentence for a model to judge, {"text": sentence}, or one of the swarm's scorers.
    expectations: tuple[str | dict[str, Any], ...] = ()
    assertions: tuple[str | dict[str, Any], ...] = ()
    scorers: tuple[Scorer, ...] = ()

    @property
    def checks(self) -> tuple[Scorer, ...]:
        listed = (*self.expectations, *self.assertions)
        own = [each for each in listed if isinstance(each, dict) and "text" not in each]
        return *self.scorers, *msgspec.convert(own, tuple[Scorer, ...])

    @property
    def sentences(self) -> list[str]:
        listed = (*self.expectations, *self.assertions)
        texts = [each if isinstance(each, str) else str(each.get("text", "")) for each in listed]
        return list(filter(None, texts if listed or self.scorers else [self.expected_output]))


def read_cases(folder: Path) -> list[Case]:
    return parse_cases(folder / CASES_FILE, read_text(folder / CASES_FILE))


def read_requests(folder: Path) -> list[Request]:
    return parse_requests(folder / REQUESTS_FILE, read_text(folder / REQUESTS_FILE))


def requests_text(requests: Sequence[Request]) -> str:
    return as_json(requests) + "\n"


def parse_requests(file: Path, text: str) -> list[Request]:
    example = '[{"query": "…", "should_trigger": true}]'
    return [request for request, _, _ in _entries(file, text, Request, example)]


def parse_cases(file: Path, text: str) -> list[Case]:
    cases: dict[str, Case] = {}
    example, folder = (
        '{"evals": [{"id": 1, "prompt": "…", "expectations": ["…"]}]}',
        file.parents[1],
    )
    for case, name, line in _entries(file, text, Case, example):
        try:
            if not (case.checks or case.sentences):
                raise ValueError("It checks nothing. Give it expectations")
            if not case.prompt.strip() or name in cases:
                raise ValueError("It needs a prompt, and an id of its own")
            for path in ((folder / each).resolve() for each in case.files):
                if not (path.is_file() and path.is_relative_to(folder.resolve())):
                    raise ValueError(f"The skill's folder has no file {path.name} at that path")
        except ValueError as error:
            raise FileError(file, line, f"Case {name}: {error}.") from error
        cases[name] = msgspec.structs.replace(case, id=name)
    return list(cases.values())


def _entries(file: Path, text: str, shape: type[T], example: str) -> Iterator[tuple[T, str, int]]:
    """Each with its name and its line."""
    if not text.strip():
        return
    starts = list(_starts(text))
    try:
        found = json.loads(text)
    except (ValueError, RecursionError) as error:
        at, line = getattr(error, "pos", 0), getattr(error, "lineno", 1)
        place = f"Case {before}: " if (before := sum(start <= at for start in starts)) else ""
        problem = f"{place}This is not JSON ({getattr(error, 'msg', 'it nests too deeply')})."
        raise FileError(file, line, f"{problem} Check its commas and quotes.") from error
    entries = found.get("evals") if isinstance(found, dict) else found
    if not isinstance(entries, list) or len(entries) > MAX_ENTRIES:
        raise FileError(file, 1, f"Write a list of at most {MAX_ENTRIES:,} cases, as {example}.")
    for number, entry in enumerate(entries):
        line = text.count("\n", 0, starts[number] if number < len(starts) else 0) + 1
        name = str(entry.get("id", number + 1) if isinstance(entry, dict) else number + 1)
        known = [field.name for field in msgspec.structs.fields(shape)]  # type: ignore[arg-type]
        for key in entry.keys() - known if isinstance(entry, dict) else ():
            if near := get_close_matches(
                key.lower(), known, 1, 0.85
            ):  # other keys are other tools'
                raise FileError(file, line, f'Case {name}: write "{key}" as "{near[0]}".')
        try:
            yield msgspec.convert(entry, shape, strict=False), name, line
        except ValueError as error:
            raise FileError(file, line, f"Case {name}: {error}. Write it as {example}.") from error


def _starts(text: str) -> Iterator[int]:
    """Where each entry of the list begins, up to the first that is not JSON."""
    opening = re.search(r'\A\s*\[|"evals"\s*:\s*\[', text)
    at = opening.end() if opening else len(text)
    while (gap := _BETWEEN.match(text, at)) and text[gap.end() : gap.end() + 1] not in ("", "]"):
        yield gap.end()
        try:
            _, at = json.JSONDecoder().raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            return
