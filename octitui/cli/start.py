"""Running without the app, until stopped."""

import click

from octitui.cli.common import model_option, say, with_engine

_COLOURS = {"warning": "yellow", "error": "red"}
_ELSEWHERE = "Another octitui runs the schedules, webhooks and chats. This one takes over after it."


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help="The server's port.")
@click.option("--webhook-port", type=click.IntRange(0, 65535), help="The port for webhooks.")
@model_option
def start(port: int | None, webhook_port: int | None, model: str | None) -> None:
    """Run the server, hooks, schedules and chat channels without the app."""
    import asyncio
    from contextlib import AsyncExitStack, suppress

    from octitui.channels.automation import automation
    from octitui.engine import Engine

    def tell(text: str, level: str = "info") -> None:
        say(text, _COLOURS.get(level))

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
                await stack.enter_async_context(automation(engine, tell, webhook_port))
                report_problems()
                tell("Running. Stop with Ctrl+C.")
                async for _ in engine.config.watch():
                    await engine.hooks.refresh()
                    report_problems()
        tell("Stopped.")

    with_engine(work, model=model)
