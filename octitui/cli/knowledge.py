"""Knowledge and tool families."""

import click

COMMANDS: tuple[click.Command, ...] = ()
