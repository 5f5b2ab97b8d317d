"""What all commands share: options, errors, and running on the engine."""

import gc
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from octitui.display import printable
from octitui.errors import OctituiError, SetupError

if TYPE_CHECKING:
    from octitui.agent.session import Session
    from octitui.config.store import Config
    from octitui.engine import Engine

T = TypeVar("T")
INTERRUPTED = 130


class Commands(click.Group):
    """Turns every failure into one message and an exit code."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except (KeyboardInterrupt, click.Abort):
            say("Interrupted.")
            ctx.exit(INTERRUPTED)
        except OctituiError as error:
            say(f"Error: {error}", "red")
            ctx.exit(error.exit_code)
        except OSError as error:
            say(f"Error: {error.strerror or error}. {error.filename or ''}".strip(), "red")
            ctx.exit(1)
        except Exception as error:
            message = f"octitui hit a bug ({type(error).__name__}). Please report it."
            with suppress(OctituiError):
                message = open_config().report_bug(error)
            say(f"Error: {message}", "red")
            ctx.exit(1)


class ChatOptions(NamedTuple):
    model: str | None = None
    continue_: bool = False
    session: str | None = None
    yes: bool = False
    protocol: str | None = None
    input: tuple[str, ...] = ()

    async def open_session(self, engine: "Engine") -> "Session":
        from octitui.cli.protocols import bind

        is_old = self.continue_ or self.session
        session = await engine.open_session(self.session) if is_old else engine.new_session()
        if self.protocol or session.state.protocol:
            await bind(engine, session, self.protocol, self.input)
        elif self.input:
            raise SetupError("--input is for a protocol. Name one with --protocol.")
        return session


model_option = click.option(
    "-m", "--model", metavar="NAME", help="Use this model for every lane, as provider/model."
)
yes_option = click.option("-y", "--yes", is_flag=True, help="Approve calls that would ask.")


def chat_options(command: Callable[..., T]) -> Callable[..., T]:
    for option in (
        yes_option,
        click.option(
            "--input", metavar="NAME=VALUE", multiple=True, help="Set a protocol's input."
        ),
        click.option(
            "--protocol", metavar="DIR", help="Chat with this protocol: a folder or a slug."
        ),
        click.option("--session", metavar="ID", help="Go on with this session."),
        click.option("-c", "--continue", "continue_", is_flag=True, help="Go on with the newest."),
        model_option,
    ):
        command = option(command)
    return command


def has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def say(text: str, colour: str | None = None) -> None:
    """Progress and errors go to stderr."""
    click.secho(printable(text), err=True, fg=colour)


def print_json(value: object) -> None:
    import msgspec

    click.echo(msgspec.json.encode(value))


def open_config() -> "Config":
    from octitui.config.paths import Paths
    from octitui.config.store import Config

    return Config(Paths.find())


def with_engine(work: Callable[["Engine"], Awaitable[T]], **options: Any) -> T:
    """Run `work` on an open engine. A signal cancels it, so that everything is closed."""
    import asyncio
    import signal

    from octitui.engine import Engine

    async def main() -> T:
        task = asyncio.current_task()
        if task and sys.platform != "win32":
            for number in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        async with Engine.open(**options) as engine:
            gc.freeze()
            gc.set_threshold(20_000, 20, 50)
            gc.enable()
            return await work(engine)

    try:
        return asyncio.run(main())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
