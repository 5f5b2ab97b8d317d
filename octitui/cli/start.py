"""Running without the app, until stopped."""

import click

from octitui.cli.common import model_option, say, with_engine

_COLOURS = {"warning": "yellow", "error": "red"}
_ELSEWHERE = "Another octitui runs the schedules, webhooks and chats. This one takes over after it."


@click.command(short_help="Run the server, hooks and channels without the app.")
@click.option("--port", type=click.IntRange(0, 65535), help="The server's port. [3002]")
@click.option("--protocol", multiple=True, metavar="DIR", help="Serve this folder's protocol too.")
@click.option("--webhook-port", type=click.IntRange(0, 65535), help="The port for webhooks.")
@model_option
def start(
    port: int | None, protocol: tuple[str, ...], webhook_port: int | None, model: str | None
) -> None:
    """Run the server, hooks, schedules and chat channels without the app."""
    import asyncio
    from contextlib import AsyncExitStack, suppress

    from octitui.channels.automation import automation
    from octitui.engine import Engine
    from octitui.server.app import serving

    def tell(text: str, level: str = "info") -> None:
        say(text, _COLOURS.get(level))

    def registered(key_id: str, email: str) -> None:
        tell(f"{email} asks for a key. To let it work: octitui keys approve {key_id}", "warning")

    async def work(engine: Engine) -> None:
        reported: list[str] = []
        states: list[str] = []

        def report_problems() -> None:
            for problem in (problems := [*engine.problems, *engine.hooks.warnings]):
                if problem not in reported:
                    tell(f"Warning: {problem}", "warning")
            reported[:] = problems

        def report_state() -> None:
            hooks = engine.hooks
            state = hooks.webhook_address and f"Webhooks arrive at {hooks.webhook_address}<path>"
            if (state := _ELSEWHERE if hooks.is_elsewhere else state) not in ("", *states[-1:]):
                states.append(state)
                tell(state)

        engine.hooks.changed = report_state
        # A signal cancels this task. That is how it is meant to end, so the exit code is 0.
        with suppress(asyncio.CancelledError):
            async with AsyncExitStack() as stack:
                for folder in protocol:
                    (await engine.protocols.find(folder)).usable()
                server = serving(engine, port, "Pick another with --port.", registered)
                address, chats = await stack.enter_async_context(server)
                has_keys = any(each.status == "active" for each in await chats.keys.all())
                tell(
                    f"Serving at {address}"
                    + ". Make a key with: octitui keys create" * (not has_keys)
                )
                await stack.enter_async_context(automation(engine, tell, webhook_port))
                report_problems()
                tell("Running. Stop with Ctrl+C.")
                async for _ in engine.config.watch():
                    await engine.hooks.refresh()
                    report_problems()
        tell("Stopped.")

    with_engine(work, model=model)
