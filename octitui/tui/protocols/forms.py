"""Asks for a protocol's inputs."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from octitui.protocols.protocol import Protocol
from octitui.protocols.shapes import Value
from octitui.protocols.templates import as_text
from octitui.protocols.values import InputError, Values, checked, from_text, is_file
from octitui.tui.dialogs.form import FormDialog
from octitui.tui.form import Field

if TYPE_CHECKING:
    from octitui.tui.app import OctituiApp


def _field(protocol: Protocol, name: str, value: Value, typed: str) -> Field:
    schema = protocol.types.of(value)
    choices = ["true", "false"] if schema.get("type") == "boolean" else schema.get("enum", [])
    kind = " · ".join(choices) or ("a file's path" if is_file(schema) else value.type)
    need = (
        f"default {as_text(value.default)}"
        if value.default not in (None, "")
        else "optional" * value.optional
    )
    hint = f"{value.description} ({', '.join(filter(None, [kind, need]))})".strip()
    return Field(name, value=typed, hint=hint, choices=choices)


async def ask_for_inputs(
    app: "OctituiApp",
    title: str,
    about: str,
    protocol: Protocol,
    declared: Mapping[str, Value],
    typed: Mapping[str, Any],
) -> Values | None:
    """None if the user backs out. Where `typed` is all that is needed, nothing is asked."""
    problem, is_complete = "", bool(typed) or not declared
    while True:
        if is_complete:
            try:
                given = await asyncio.to_thread(
                    from_text, protocol, declared, typed, app.engine.config.paths
                )
                return checked(protocol, declared, given)
            except InputError as error:
                problem = str(error)
        fields = [_field(protocol, k, v, typed.get(k, "")) for k, v in declared.items()]
        if (filled := await FormDialog(title, fields, dict, about, problem).ask(app)) is None:
            return None
        typed, is_complete = {name: text for name, text in filled.items() if text.strip()}, True
