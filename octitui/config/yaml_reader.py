"""The one YAML reader. The expected type decides what a value means, and errors cite a line.

Plain YAML guesses: `no` is false and `1.10` is 1.1. Here both stay text where text is expected.
"""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import inspect

from octitui.errors import FileError, suggest

T = TypeVar("T")
MAX_DEPTH, MAX_VALUES = 50, 100_000
_FRONT_MATTER = re.compile(r"(\s*)---[ \t]*\n(.*?)^---[ \t]*$", re.S | re.M)
_SCALARS = {
    inspect.BoolType: (bool, "true or false"),
    inspect.IntType: (int, "a whole number"),
    inspect.FloatType: (float, "a number"),
}
_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def read_yaml(path: Path, text: str, shape: type[T]) -> T:
    root = compose(path, text) or yaml.MappingNode("", [], None, None)
    value: T = _Reader(path).read(root, _type_info(shape), 0)
    return value


def read_front_matter(path: Path, text: str, shape: type[T]) -> tuple[T, str]:
    """A Markdown file's front matter and its body."""
    match = _FRONT_MATTER.match(text)
    if not match:
        raise FileError(path, 1, "Start the file with its settings between two lines of ---.")
    padding = "\n" * (match[1].count("\n") + 1)  # keeps the line numbers those of the file
    return read_yaml(path, padding + match[2], shape), text[match.end() :].strip()


def compose(path: Path, text: str) -> yaml.Node | None:
    try:
        depth = 0
        for event in yaml.parse(text, yaml.CSafeLoader):  # composing recurses in C, so look first
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise FileError(path, line_of(event), f"Nest at most {MAX_DEPTH} levels deep.")
        node: yaml.Node | None = yaml.compose(text, yaml.CSafeLoader)
        return node
    except yaml.MarkedYAMLError as error:
        unclosed = re.search("flow|quoted|simple key", error.context or "")
        mark = error.context_mark if unclosed else error.problem_mark
        line = mark.line if mark else 0
        fix = _likely_fix("\n".join(text.split("\n")[max(0, line - 1) : line + 1]))
        raise FileError(path, line + 1, f"This is not YAML: {error.problem}. {fix}") from error
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        problem = "The line has a control character. Remove it, and save the file as UTF-8."
        raise FileError(path, line, problem) from error


def _likely_fix(lines: str) -> str:
    for cause, fix in (
        ("```", "Remove the lines of ```."),
        ("\t", "Indent with spaces, not tabs."),
        ("\xa0", "A no-break space is on this line or the one above. Type a plain one instead."),
    ):
        if cause in lines:
            return fix
    return "Check the indent, and put quotes around a value with : # * [ or { in it."


def line_of(item: Any) -> int:
    return item.start_mark.line + 1 if item.start_mark else 1


def is_null(node: yaml.Node) -> bool:
    return node.tag.endswith(":null")


def _loose(key: str) -> str:
    return re.sub("[-_ ]", "", key).lower()


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._values = 0

    def _error(self, node: yaml.Node, problem: str) -> FileError:
        return FileError(self._path, line_of(node), problem)

    def read(self, node: yaml.Node, shape: inspect.Type, depth: int) -> Any:
        self._values += 1
        if self._values > MAX_VALUES or depth > MAX_DEPTH:
            raise self._error(node, "The aliases expand too far. Write the values out.")
        try:
            return self._convert(node, shape, depth + 1)
        except ValueError as error:  # raised by the type's own checks
            raise self._error(node, str(error)) from error

    def _convert(self, node: yaml.Node, shape: inspect.Type, depth: int) -> Any:
        match shape:
            case inspect.UnionType(types=options):
                return self._convert(node, _fitting(node, options), depth)
            case inspect.StructType():
                return self._struct(node, shape, depth)
            case inspect.DictType(key_type=keys, value_type=values):
                pairs = self._pairs(node)
                return {self.read(k, keys, depth): self.read(v, values, depth) for k, v in pairs}
            case inspect.VarTupleType(item_type=item):
                items = node.value if isinstance(node, yaml.SequenceNode) else [node]
                return tuple(self.read(each, item, depth) for each in items if not is_null(each))
        if not isinstance(node, yaml.ScalarNode):
            raise ValueError("Expected one value here. If it has : [ or { in it, put it in quotes.")
        return _scalar(node.value, shape)

    def _pairs(self, node: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
        if is_null(node):
            return []
        if not isinstance(node, yaml.MappingNode):
            raise ValueError('Expected lines of the form "name: value" here.')
        seen: dict[str, int] = {}
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "Expected a name here. Put text with { or [ in quotes.")
            if first := seen.get(key.value.lower()):
                raise self._error(key, f'"{key.value}" is also set on line {first}. Keep one.')
            seen[key.value.lower()] = line_of(key)
        return [(key, value) for key, value in node.value if not is_null(value)]

    def _struct(self, node: yaml.Node, shape: inspect.StructType, depth: int) -> Any:
        fields = {_loose(field.name): field for field in shape.fields}
        values = {}
        for key, value in self._pairs(node):
            field = fields.get(_loose(key.value))
            if not field:
                hint = suggest(key.value, (each.encode_name for each in shape.fields))
                raise self._error(key, f'"{key.value}" is not a setting here. {hint}')
            values[field.name] = self.read(value, field.type, depth)
        for field in shape.fields:
            if field.required and field.name not in values:
                raise ValueError(
                    f'"{field.encode_name}" needs a value. Put it in quotes if it has a #.'
                )
        return shape.cls(**values)


def _fitting(node: yaml.Node, options: tuple[inspect.Type, ...]) -> inspect.Type:
    def fits(option: inspect.Type) -> bool:
        is_mapping = isinstance(option, inspect.StructType | inspect.DictType)
        return is_mapping == isinstance(node, yaml.MappingNode)

    real = [option for option in options if not isinstance(option, inspect.NoneType)]
    return next(filter(fits, real), real[0])


def _scalar(text: str, shape: inspect.Type) -> Any:
    match shape:
        case inspect.StrType():
            return text
        case inspect.CustomType(cls=parse):
            return parse(text)
        case inspect.LiteralType(values=values):
            choices = {_loose(str(value)): value for value in values}
            if _loose(text) not in choices:
                raise ValueError(f'"{text}" is not known. {suggest(text, map(str, values))}')
            return choices[_loose(text)]
    kind, expected = _SCALARS[type(shape)]
    try:
        value: Any = msgspec.convert(text.replace("_", "").removeprefix("$"), kind, strict=False)
    except msgspec.ValidationError:
        raise ValueError(f'Expected {expected}, not "{text}".') from None
    if (least := getattr(shape, "ge", None)) is not None and not value >= least:
        raise ValueError(f"Expected {least} or more, not {text}.")
    return value
