"""Checks a value against a JSON Schema."""

from typing import Any

from octitui.display import one_line


def misfit(value: Any, schema: dict[str, Any]) -> str:
    """How the value differs from the schema, or "" if it fits."""
    from jsonschema import Draft202012Validator
    from jsonschema.exceptions import best_match
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    # An empty registry: a $ref to a URL must never be fetched.
    validator = Draft202012Validator(schema, registry=Registry())
    try:
        error = best_match(validator.iter_errors(value))
    except Unresolvable:
        return ""
    if not error:
        return ""
    place = error.json_path.removeprefix("$").removeprefix(".")
    return one_line(f"{place}: {error.message}" if place else error.message, 300)
