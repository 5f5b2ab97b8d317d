"""The command line. Commands import the engine when they run, so that `--help` is instant."""

import click

from octitui.cli import run
from octitui.cli.common import ChatOptions, Commands, chat_options


class _AllCommands(Commands):
    """The app and `run` start without loading the others."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands:
            self.list_commands(ctx)
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        from octitui.cli.others import COMMANDS

        for command in COMMANDS:
            self.add_command(command)
        return super().list_commands(ctx)


@click.group(
    cls=_AllCommands,
    commands=[run.run],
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
