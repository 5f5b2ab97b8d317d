"""Slash commands that work in the app and through `run`. They call no model unless they say so."""

from octitui.commands import (  # noqa: F401  importing a module puts its commands in the table
    agents,
    chat,
    hooks,
    knowledge,
    models,
    persona,
    pipelines,
    skills,
    workspace,
)
from octitui.commands.table import COMMANDS, read_command

__all__ = ["COMMANDS", "read_command"]
