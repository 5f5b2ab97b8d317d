"""Prints the JSON Schema of protocol.yaml, which editors use for completion and marks."""

from typing import Any

import msgspec

from octitui.display import as_json
from octitui.protocols.shapes import KINDS, Document


def editor_schema() -> dict[str, Any]:
    schema = msgspec.json.schema(Document)
    shapes = schema["$defs"]
    for shape in shapes.values():
        shape["additionalProperties"] = False
        shape.pop("description", None)
        for each in shape["properties"].values():
            each.pop("default", None)
            if each.pop("examples", None):  # marks a Number
                each["type"] = ["number", "string"]
            if isinstance(inner := each.get("additionalProperties"), dict) and "$ref" in inner:
                each["additionalProperties"] = {"anyOf": [inner, {"type": "null"}]}
    block = shapes["Block"]
    block["properties"] |= {key: {"enum": list(KINDS)} for key in ("block", "type")}
    block["anyOf"] = [{"required": ["block"]}, {"required": ["type"]}]
    block["allOf"] = [
        {
            "if": {"properties": {key: {"const": name} for key in ("block", "type")}},
            "then": {"required": kind.required.split()},
        }
        for name, kind in KINDS.items()
    ]
    shapes["Thread"]["required"] = ["model", "system"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    print(as_json(editor_schema()))
