"""The command line. Commands import the engine when they run, so that `--help` is instant."""

import click

from octitui.cli import (
    debug,
    doctor,
    hooks,
    keys,
    knowledge,
    protocols,
    run,
    sessions,
    setup,
    skills,
)
from octitui.cli.common import ChatOptions, Commands, chat_options


@click.group(
    cls=Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@chat_options
@click.version_option(package_name="octitui", prog_name="octitui")
@click.pass_context
def octitui(context: click.Context, /, **given: object) -> None:
    """A terminal workbench for AI agents. With no command, it opens the app."""
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {k: v for k, v in given.items() if v}}
    else:
        run.open_app(ChatOptions(**given))  # type: ignore[arg-type]


for command in (
    *(run.run, sessions.sessions, sessions.trace),
    *(debug.resume, debug.replay, debug.stop, debug.export, debug.import_session, debug.demo),
    *(setup.onboard, setup.config, setup.trust, doctor.doctor, keys.keys),
    *(*skills.COMMANDS, *hooks.COMMANDS, *knowledge.COMMANDS, *protocols.COMMANDS),
):
    octitui.add_command(command)
