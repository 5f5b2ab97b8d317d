"""Changes values in a hook's YAML, and keeps its comments and its layout."""

import io
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.scalarstring import LiteralScalarString


def edit_yaml(text: str, changes: Mapping[tuple[str, ...], Any]) -> str:
    """Values are set by their path of keys, and None removes one. The text must be a mapping."""
    yaml, output = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    document = yaml.load(text) or CommentedMap()
    for (*parents, key), value in changes.items():
        mapping = document
        for parent in parents:
            if not isinstance(mapping.get(parent), dict):
                mapping[parent] = CommentedMap()
            mapping = mapping[parent]
        if value is None:
            mapping.pop(key, None)
        else:
            mapping[key] = _styled(value)
    yaml.dump(document, output)
    return output.getvalue()


def _styled(value: Any) -> Any:
    """As people write it: lines as a block, and a list of words or a condition on one line."""
    if isinstance(value, str) and "\n" in value:
        return LiteralScalarString(value)
    if not isinstance(value, list):
        return value
    items = CommentedSeq(CommentedMap(each) if isinstance(each, dict) else each for each in value)
    mappings: list[Any] = [each for each in items if isinstance(each, CommentedMap)]
    for each in mappings or [items]:
        each.fa.set_flow_style()
    return items
