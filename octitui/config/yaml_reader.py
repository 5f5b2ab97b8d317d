"""The one YAML reader. The expected type decides what a value means, and errors cite a line.

Plain YAML guesses: `no` is false and `1.10` is 1.1. Here both stay text where text is expected.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
import yaml
from msgspec import inspect

from octitui.errors import FileError, Issue, suggest

T = TypeVar("T")
Keys = tuple[str, ...]
Lines = dict[Keys, int]
MAX_DEPTH, MAX_VALUES = 50, 100_000  # long text counts as one value for each 100 characters
_WRONG = object()
_CORE_SCHEMA = re.compile(
    r"[Tt]rue|TRUE|[Ff]alse|FALSE|-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d\d?)?"
)
_FRONT_MATTER = re.compile(r"(\s*)---[ \t]*\n(.*?)^---[ \t]*$", re.S | re.M)
_SCALARS = {
    inspect.BoolType: (bool, "true or false"),
    inspect.IntType: (int, "a whole number"),
    inspect.FloatType: (float, "a number"),
}
_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def read_yaml(path: Path, text: str, shape: type[T]) -> T:
    root = compose(path, text) or yaml.MappingNode("", [], None, None)
    value: T = _Reader(path).read(root, _type_info(shape), ())
    return value


def survey_yaml(path: Path, text: str, shape: type[T]) -> tuple[T | None, list[Issue], Lines]:
    """Read on past each fault, to find all. What is wrong is left out, or empty if required."""
    reader = _Reader(path, issues := list[Issue]())
    try:
        root = compose(path, text) or yaml.MappingNode("", [], None, None)
        value = reader.read(root, _type_info(shape), ())
    except FileError as error:
        return None, [Issue.of(error)], {}
    return None if value is _WRONG else value, issues, reader.lines


def read_front_matter(path: Path, text: str, shape: type[T]) -> tuple[T, str]:
    """A Markdown file's front matter and its body."""
    match = _FRONT_MATTER.match(text)
    if not match:
        raise FileError(path, 1, "Start the file with its settings between two lines of ---.")
    padding = "\n" * (match[1].count("\n") + 1)  # keeps the line numbers those of the file
    return read_yaml(path, padding + match[2], shape), text[match.end() :].strip()


def compose(path: Path, text: str) -> yaml.Node | None:
    try:
        if sum(map(text.count, "[{-:?")) > MAX_DEPTH:  # each level takes one of these
            _check_depth(path, text)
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


def _check_depth(path: Path, text: str) -> None:
    """Composing recurses in C, where too deep a file would crash the process."""
    depth = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise FileError(path, line_of(event), f"Nest at most {MAX_DEPTH} levels deep.")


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


def loose(key: str) -> str:
    return key.replace("-", "").replace("_", "").replace(" ", "").lower()


@cache
def _fields_of(struct: type) -> dict[str, inspect.Field]:
    shape = _type_info(struct)
    assert isinstance(shape, inspect.StructType)
    return {loose(field.name): field for field in shape.fields}


@cache
def _choices(values: tuple[Any, ...]) -> dict[str, Any]:
    return {loose(str(value)): value for value in values}


class _Reader:
    def __init__(self, path: Path, issues: list[Issue] | None = None) -> None:
        """Without `issues` to add to, it raises at the first fault."""
        self._path, self._issues = path, issues
        self._values = 0
        self.lines: Lines = {}

    def _report(self, line: int, problem: str, keys: Keys, is_harmless: bool = False) -> None:
        if self._issues is None:
            raise FileError(self._path, line, problem)
        severity: Literal["warning", "error"] = "warning" if is_harmless else "error"
        self._issues.append(Issue(self._path, line, severity, problem, ".".join(keys)))

    def read(self, node: yaml.Node, shape: inspect.Type, keys: Keys) -> Any:
        self._values += 1 + (len(node.value) // 100 if isinstance(node, yaml.ScalarNode) else 0)
        if self._values > MAX_VALUES or len(keys) > MAX_DEPTH:
            problem = "The aliases expand too far. Write the values out."
            raise FileError(self._path, line_of(node), problem)
        self.lines.setdefault(keys, line_of(node))
        try:
            return self._convert(node, shape, keys)
        except ValueError as error:  # raised by the type's own checks
            self._report(line_of(node), str(error), keys)
            return _WRONG

    def _convert(self, node: yaml.Node, shape: inspect.Type, keys: Keys) -> Any:
        match shape:
            case inspect.UnionType(types=options):
                return self._convert(node, _fitting(node, options), keys)
            case inspect.Metadata():
                return self._convert(node, shape.type, keys)
            case inspect.StructType():
                return self._struct(node, shape, keys)
            case inspect.DictType():
                return self._dict(node, shape, keys)
            case inspect.VarTupleType(item_type=item):
                items = node.value if isinstance(node, yaml.SequenceNode) else [node]
                return tuple(self._items([each for each in items if not is_null(each)], item, keys))
            case inspect.AnyType() if isinstance(node, yaml.MappingNode):
                return self._dict(node, inspect.DictType(inspect.StrType(), shape), keys)
            case inspect.AnyType() if isinstance(node, yaml.SequenceNode):
                return self._items(node.value, shape, keys)
            case inspect.AnyType() if isinstance(node, yaml.ScalarNode):
                return _untyped(node)
        if not isinstance(node, yaml.ScalarNode):
            raise ValueError("Expected one value here. If it has : [ or { in it, put it in quotes.")
        return _scalar(node.value, shape)

    def _items(self, nodes: list[yaml.Node], shape: inspect.Type, keys: Keys) -> list[Any]:
        items = (self.read(node, shape, (*keys, str(n))) for n, node in enumerate(nodes))
        return [item for item in items if item is not _WRONG]

    def _pairs(self, node: yaml.Node, keys: Keys) -> Iterator[tuple[yaml.Node, yaml.Node]]:
        if not (is_null(node) or isinstance(node, yaml.MappingNode)):
            raise ValueError('Expected lines of the form "name: value" here.')
        seen: dict[str, int] = {}
        for key, value in () if is_null(node) else node.value:
            if not isinstance(key, yaml.ScalarNode):
                problem = "Expected a name here. Put text with { or [ in quotes."
                self._report(line_of(key), problem, keys)
            elif first := seen.get(key.value.lower()):
                problem = f'"{key.value}" is also set on line {first}. Keep one.'
                self._report(line_of(key), problem, (*keys, key.value))
            else:
                seen[key.value.lower()] = line_of(key)
                yield key, value

    def _dict(self, node: yaml.Node, shape: inspect.DictType, keys: Keys) -> dict[Any, Any]:
        """A name with nothing after it is left out, unless nothing is a value that it can have."""
        is_surveyed = self._issues is not None
        keeps_null = is_surveyed or isinstance(shape.value_type, inspect.AnyType)
        pairs = [
            (self.read(key, shape.key_type, own), self.read(value, shape.value_type, own))
            for key, value in self._pairs(node, keys)
            if (own := (*keys, key.value)) and (keeps_null or not is_null(value))
        ]
        return {key: value for key, value in pairs if key is not _WRONG and value is not _WRONG}

    def _struct(self, node: yaml.Node, shape: inspect.StructType, keys: Keys) -> Any:
        fields = _fields_of(shape.cls)
        values = {}
        for key, value in self._pairs(node, keys):
            if is_null(value):
                continue
            if field := fields.get(loose(key.value)):
                self.lines[own := (*keys, field.encode_name)] = line_of(key)
                values[field.name] = self.read(value, field.type, own)
            else:
                hint = suggest(key.value, (each.encode_name for each in shape.fields))
                problem = f'"{key.value}" is not a setting here. {hint}'
                self._report(line_of(key), problem, (*keys, key.value), is_harmless=True)
        for field in (field for field in shape.fields if field.required):
            if field.name not in values:
                problem = f'"{field.encode_name}" needs a value. Put it in quotes if it has a #.'
                self._report(line_of(node), problem, keys)
            if values.get(field.name, _WRONG) is _WRONG:
                values[field.name] = ""
        return shape.cls(**{name: each for name, each in values.items() if each is not _WRONG})


def _untyped(node: yaml.ScalarNode) -> Any:
    """By the rules of YAML 1.2, where `off` and `16:9` are text."""
    if not node.style and _CORE_SCHEMA.fullmatch(node.value):
        return msgspec.json.decode(node.value.lower())
    return None if is_null(node) else node.value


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
            choices = _choices(values)
            if loose(text) not in choices:
                raise ValueError(f'"{text}" is not known. {suggest(text, map(str, values))}')
            return choices[loose(text)]
    kind, expected = _SCALARS[type(shape)]
    try:
        value: Any = msgspec.convert(text.replace("_", "").removeprefix("$"), kind, strict=False)
    except msgspec.ValidationError:
        raise ValueError(f'Expected {expected}, not "{text}".') from None
    if (least := getattr(shape, "ge", None)) is not None and not value >= least:
        raise ValueError(f"Expected {least} or more, not {text}.")
    if (most := getattr(shape, "le", None)) is not None and value > most:
        raise ValueError(f"Expected {most} or less, not {text}.")
    return value
