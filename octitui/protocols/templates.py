"""Prompt templates: includes, conditionals and placeholders."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from octitui.display import as_json
from octitui.errors import FileError, suggest

MAX_CHARACTERS, MAX_NESTING = 2_000_000, 30
_TAG = re.compile(r"\{\{([^{}\n]{1,500})\}\}")
_NAME = re.compile(r"[A-Za-z_]\w*(\.[\w.]+)?")
_OF_OTHER_TEMPLATES = re.compile(r"#\w|else\w|elif\b")
_CONDITION = re.compile(r"""(!)?\s*(\w+)|(\w+)\s*([=!])=\s*(?:"([^"]*)"|'([^']*)')""")


class Tag(Struct, frozen=True):
    content: str
    written: str
    file: Path
    line: int

    def fault(self, problem: str) -> FileError:
        return FileError(self.file, self.line, problem)


class Condition(NamedTuple):
    tag: Tag
    name: str
    is_negated: bool
    text: str | None  # what the value is compared with

    def holds(self, values: Mapping[str, Any]) -> bool:
        value = values.get(self.name)
        if self.text is None:
            return (value not in (None, False, "", "false", "0")) != self.is_negated
        return (self.name in values and as_text(value) == self.text) != self.is_negated


@dataclass
class Choice:
    """An if with its else branches. The last may have no condition."""

    branches: list[tuple[Condition | None, list["Piece"]]] = field(default_factory=list)


Piece = str | Tag | Choice


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)


class Template:
    def __init__(self, name: str, texts: Mapping[str, str], files: Mapping[str, Path]) -> None:
        """`texts` and `files` hold every prompt by name. Raises FileError."""
        self.includes: set[str] = set()
        self.placeholders: list[Tag] = []
        self.strays: list[Tag] = []  # they look like logic, and are only text
        self.conditions: list[Condition] = []
        self._texts, self._files, self._size = texts, files, 0
        self._pieces = self._parse(self._expand([name]))

    def _expand(self, trail: list[str]) -> Iterator[str | Tag]:
        text, file, line = self._texts[trail[-1]], self._files[trail[-1]], 1
        if (size := self._size + len(text) + 100) > MAX_CHARACTERS:
            raise FileError(file, 1, "With its includes, the prompt is over 2 MB. Include less.")
        self._size = size
        for index, piece in enumerate(_TAG.split(text)):
            if index % 2 == 0:
                line += piece.count("\n")
                yield piece
            elif (tag := Tag(piece.strip(), f"{{{{{piece}}}}}", file, line)).content[:1] == "@":
                yield from self._expand([*trail, self._included(tag, trail)])
            else:
                yield tag

    def _included(self, tag: Tag, trail: list[str]) -> str:
        name = tag.content[1:].strip().lower().removeprefix("./").removesuffix(".md")
        if name.startswith("/") or ".." in name.split("/"):
            raise tag.fault(f"{tag.written} leaves the prompts folder. Move the file into it.")
        if name not in self._texts:
            raise tag.fault(f"There is no prompts/{name}.md. {suggest(name, self._texts)}")
        if name in trail or len(trail) > MAX_NESTING:
            raise tag.fault(f"The includes form a cycle: {' → '.join([*trail, name])}. Remove one.")
        self.includes.add(name)
        return name

    def _parse(self, tokens: Iterator[str | Tag]) -> list[Piece]:
        top: list[Piece] = []
        opened: list[tuple[Tag, Choice]] = []
        for token in tokens:
            pieces = opened[-1][1].branches[-1][1] if opened else top
            if isinstance(token, str):
                pieces.append(token)
            elif token.content != "else" and _NAME.fullmatch(token.content):
                self.placeholders.append(token)
                pieces.append(token)
            elif match := re.fullmatch(r"#if\b(.*)", token.content):
                if len(opened) >= MAX_NESTING:
                    raise token.fault(f"Nest conditionals at most {MAX_NESTING} deep.")
                pieces.append(choice := Choice([(self._condition(token, match[1]), [])]))
                opened.append((token, choice))
            elif match := re.fullmatch(r"else(?:\s+if\b(.*))?", token.content):
                if not (opened and opened[-1][1].branches[-1][0]):
                    raise token.fault(
                        f"{token.written} has no open {{{{#if}}}}. Add one, or remove it."
                    )
                condition = None if match[1] is None else self._condition(token, match[1])
                opened[-1][1].branches.append((condition, []))
            elif token.content == "/if":
                if not opened:
                    raise token.fault("{{/if}} closes nothing. Remove it.")
                opened.pop()
            else:
                self.strays += [token] * bool(_OF_OTHER_TEMPLATES.match(token.content))
                pieces.append(token.written)
        if opened:
            raise opened[-1][0].fault(f"{opened[-1][0].written} is never closed. Add {{{{/if}}}}.")
        return top

    def _condition(self, tag: Tag, written: str) -> Condition:
        if not (match := _CONDITION.fullmatch(written.strip())):
            forms = 'X, !X, X == "text" or X != "text"'
            raise tag.fault(f"{tag.written} is malformed. A condition is {forms}, with no and/or.")
        text = None if match[2] else match[5] or match[6] or ""
        is_negated = "!" in (match[1], match[4])
        self.conditions.append(Condition(tag, match[2] or match[3], is_negated, text))
        return self.conditions[-1]

    def render(self, values: Mapping[str, Any], omitted: Collection[str] = ()) -> str:
        """`omitted` names the optional inputs that have no value."""

        def texts(pieces: list[Piece]) -> Iterator[str]:
            for piece in pieces:
                if isinstance(piece, Choice):
                    taken = (
                        body for test, body in piece.branches if not test or test.holds(values)
                    )
                    yield from texts(next(taken, []))
                elif isinstance(piece, str):
                    yield piece
                elif piece.content in values:
                    yield as_text(values[piece.content])
                else:
                    yield "NONE" if piece.content in omitted else piece.written

        return "".join(texts(self._pieces)).strip()
