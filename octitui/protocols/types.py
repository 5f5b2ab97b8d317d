"""Compiles a protocol's types to JSON Schema."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from octitui.config.yaml_reader import Keys
from octitui.errors import suggest
from octitui.protocols.shapes import Resource, Value

Schema = dict[str, Any]
Report = Callable[[Keys, str], None]
MAX_SCHEMA_BYTES, MAX_NESTING = 200_000, 30
_TEXT: Schema = {"type": "string"}
FILE: Schema = {
    "type": "object",
    "properties": {
        **dict.fromkeys(("id", "mediaType", "url", "filename"), _TEXT),
        "size": {"type": "number"},
    },
    "required": ["id", "mediaType", "url"],
}
_BUILT_IN: dict[str, Schema] = {
    **{name: {"type": name} for name in ("string", "number", "integer", "boolean")},
    "unknown": {},
    "file": FILE,
}
_PROPERTY_KEYS = ("type", "description", "optional", "enum", "const", "items", "default")


def object_of(properties: Mapping[str, Schema], required: list[str]) -> Schema:
    return {
        "type": "object",
        "properties": dict(properties),
        "required": required,
        "additionalProperties": False,
    }


class Types:
    """A type with a fault is reported once, and then stands for any value."""

    def __init__(self, written: Mapping[str, Any], error: Report, warn: Report) -> None:
        self._written, self._error, self._warn = written, error, warn
        self._compiled: dict[str, Schema] = {}
        self._open: list[str] = []
        for name in written:
            self.named(name, ("types", name))

    def of(self, value: Value | Resource, keys: Keys = ()) -> Schema:
        written = {"type": value.type, "description": value.description, "enum": value.enum}
        return self._typed(written, keys) if value.type else {}

    def of_all(self, values: Mapping[str, Value]) -> Schema:
        required = [
            name for name, each in values.items() if not each.optional and each.default is None
        ]
        return object_of({name: self.of(each) for name, each in values.items()}, required)

    def named(self, name: str, keys: Keys = ()) -> Schema:
        element = name.rstrip("[]")
        if (depth := name.count("[]", len(element))) and name == element + "[]" * min(
            depth, MAX_NESTING
        ):
            return {"type": "array", "items": self.named(name[:-2], keys)}
        if name in _BUILT_IN or name in self._compiled:
            return (_BUILT_IN if name in _BUILT_IN else self._compiled)[name]
        if name in self._open:
            return self._fault(
                keys, f'The type "{name}" contains itself. Types cannot be recursive.'
            )
        if name not in self._written:
            fixes = {
                "array": "Write a list as string[], or declare it under types with items.",
                "object": "Declare its properties under types, or use unknown.",
            }
            fix = fixes.get(name) or suggest(name, [*_BUILT_IN, *self._written])
            return self._fault(keys, f'There is no type "{name}". {fix}')
        if len(self._open) > MAX_NESTING:
            return self._fault(keys, f"Nest types at most {MAX_NESTING} deep.")
        self._open.append(name)
        schema = self._entry(self._written[name], own := ("types", name))
        self._open.pop()
        if len(msgspec.json.encode(schema)) > MAX_SCHEMA_BYTES:
            schema = self._fault(own, "This type expands to over 200 KB. Make it simpler.")
        self._compiled[name] = schema
        return schema

    def _fault(self, keys: Keys, problem: str) -> Schema:
        if keys:  # without, it is used at run time, and was checked before
            self._error(keys, problem)
        return {}

    def _entry(self, written: Any, keys: Keys) -> Schema:
        if not isinstance(written, dict):
            return self._fault(keys, "List its properties, as in: name: {type: string}")
        if isinstance(written.get("type"), str):
            return self._typed(written, keys, may_be_array=True)
        if isinstance(written.get("anyOf"), list):
            return self._union(written, keys)
        properties = {k: self._typed(v, (*keys, k), may_be_array=True) for k, v in written.items()}
        required = [
            k for k, v in written.items() if not (isinstance(v, dict) and v.get("optional"))
        ]
        return object_of(properties, required)

    def _typed(self, written: Any, keys: Keys, may_be_array: bool = False) -> Schema:
        if not (isinstance(written, dict) and isinstance(name := written.get("type"), str)):
            return self._fault(keys, "Give it a type, as in: {type: string}")
        for key in written.keys() - _PROPERTY_KEYS:
            self._warn(
                (*keys, key), f'"{key}" is not a setting here. {suggest(key, _PROPERTY_KEYS)}'
            )
        if name != "array" or not may_be_array:
            schema = dict(self.named(name, keys and (*keys, "type")))
        elif "items" in written:
            schema = {
                "type": "array",
                "items": self._typed(written["items"], (*keys, "items"), True),
            }
        else:
            return self._fault(keys, "An array needs items, as in: items: {type: string}")
        if (options := written.get("enum")) is not None:
            if isinstance(options, list) and options and all(isinstance(o, str) for o in options):
                schema["enum"] = options
            else:
                self._fault(
                    keys and (*keys, "enum"), "An enum is a list of strings. Put each in quotes."
                )
        if "const" in written:
            schema["const"] = written["const"]
        if written.get("description"):
            schema["description"] = str(written["description"])
        return schema

    def _union(self, written: dict[str, Any], keys: Keys) -> Schema:
        variants = [self.named(str(name), (*keys, "anyOf")) for name in written["anyOf"]]
        field = str(written.get("discriminator"))
        tags = [each.get("properties", {}).get(field, {}).get("const") for each in variants]
        if len(variants) < 2:
            return self._fault(keys, "A union needs at least two types in anyOf.")
        if all(variants) and (None in tags or len(set(map(str, tags))) < len(tags)):
            problem = "Name a discriminator: a property that has a different const in each variant."
            return self._fault((*keys, "discriminator"), problem)
        return {"anyOf": variants}
