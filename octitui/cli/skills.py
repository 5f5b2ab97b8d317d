"""Skills."""

import click

COMMANDS: tuple[click.Command, ...] = ()
