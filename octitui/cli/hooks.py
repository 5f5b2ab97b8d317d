"""Hooks."""

import click

from octitui.cli.start import start

COMMANDS: tuple[click.Command, ...] = (start,)
