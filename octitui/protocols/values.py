"""A protocol's values: checking those that come in, and looking them up while it runs."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from octitui.config.json_schema import misfit
from octitui.config.paths import Paths
from octitui.display import well_formed
from octitui.errors import SetupError
from octitui.journal.events import File
from octitui.journal.files import find_file, path_of, save_file
from octitui.protocols.protocol import Protocol
from octitui.protocols.shapes import Value, mapping_of
from octitui.protocols.types import FILE, Schema

Values = dict[str, Any]
MAX_FILE_BYTES = 100 * 10**6


class InputError(SetupError):
    pass


def checked(protocol: Protocol, declared: Mapping[str, Value], given: Mapping[str, Any]) -> Values:
    """The declared inputs that have a value. Raises InputError with all that is wrong."""
    values, problems = {}, []
    for name, each in declared.items():
        value = each.default if given.get(name) is None else given[name]
        schema = protocol.types.of(each)
        if value is None:
            about = f" ({each.description})" if each.description else ""
            problems += [] if each.optional else [f"{name} is missing{about}."]
        elif (each.type == "string" and isinstance(value, str) and not each.enum) or not (
            problem := misfit(value, schema)
        ):
            values[name] = value
        else:
            problems.append(f"{name} is wrong: {problem}.")
    if problems:
        raise InputError(" ".join(problems))
    return values


def file_value(outputs: Path, file: File, link: Callable[[File], str] | None = None) -> Values:
    url = link(file) if link else path_of(outputs, file).as_uri()
    return {
        "id": file.id,
        "mediaType": file.media,
        "url": url,
        "filename": file.name,
        "size": file.size,
    }


def files_in(outputs: Path, value: Any) -> list[File]:
    """Those that a value or an address names. Only ours: nothing is ever fetched."""
    files = []
    for each in value if isinstance(value, list) else [value]:
        name = str(each.get("id") if isinstance(each, dict) else f"/{each}".split("/")[-2])
        if not (file := find_file(outputs, name)):
            shown = each.get("filename") or name if isinstance(each, dict) else each
            raise InputError(f"The file {shown} is not one that was uploaded or made here.")
        files.append(file)
    return files


def take_in(outputs: Path, path: Path) -> Values:
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is not a file of up to 100 MB. Check the path.")
        return file_value(outputs, save_file(outputs, path.name, path.read_bytes()))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def is_file(schema: Schema) -> bool:
    return bool(schema.get("items", schema).get("properties") is FILE["properties"])


def typed_inputs(pairs: Sequence[str]) -> dict[str, str]:
    """A name that is given again adds a line, which is how several files are listed."""
    typed: dict[str, str] = {}
    for pair in map(well_formed, pairs):
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f'Write an input as NAME=VALUE, not "{pair}".')
        name = name.strip().upper()
        typed[name] = f"{typed[name]}\n{value}" if name in typed else value
    return typed


def from_text(
    protocol: Protocol, declared: Mapping[str, Value], typed: Mapping[str, str], paths: Paths
) -> Values:
    """Inputs as people type them: text as it is, a file by its path, and all else as JSON."""
    values: Values = {}
    for name, each in declared.items():
        schema = protocol.types.of(each)
        if (text := typed.get(name)) is None or schema.get("type") == "string":
            values[name] = text
        elif is_file(schema):
            names = [line.strip().strip("'\"") for line in text.splitlines() if line.strip()]
            files = [take_in(paths.outputs, paths.workspace / Path(n).expanduser()) for n in names]
            values[name] = files if "items" in schema else next(iter(files), None)
        else:
            values[name] = json_or_text(text.lower() if schema.get("type") == "boolean" else text)
    return values


def json_or_text(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text


class Scope:
    """What one execution sees. `written` is the journal's record, and grows as blocks write."""

    def __init__(
        self, protocol: Protocol, declared: Mapping[str, Value], given: Values, written: Values
    ) -> None:
        self._protocol, self._inputs = protocol, {**protocol.document.input, **declared}
        self._given, self._written = given, written

    def has(self, name: Any) -> bool:
        """Whether it is a value's name, even if that has no value now."""
        known = (self._inputs, self._protocol.declared, self._written, self._protocol.outputs)
        return isinstance(name, str) and any(name in names for names in known)

    def get(self, name: str) -> Any:
        declared = self._inputs.get(name) or self._protocol.declared.get(name)
        source = self._given if name in self._inputs else self._written
        return source.get(name, declared.default if declared else None)

    def _is_set(self, name: str) -> bool:
        return self.get(name) is not None or name in self._written

    def render(self, prompt: str, written: Any) -> str:
        mapping = mapping_of(written) or {}
        values = {label: self.get(name) for label, name in mapping.items() if self._is_set(name)}
        omitted = [label for label, name in mapping.items() if name in self._inputs]
        return self._protocol.prompts[prompt.lower()].render(values, omitted)

    def arguments(self, written: Any) -> Values:
        """A text that names a value is that value, and all else is literal."""
        return {
            name: self.get(source) if self.has(source) else source
            for name, source in (mapping_of(written) or {}).items()
            if not self.has(source) or self._is_set(source)
        }
