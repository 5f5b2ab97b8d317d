"""Joins the routes into one app, and serves it on a port."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware

from octitui.engine import Engine
from octitui.errors import OctituiError
from octitui.processes.listening import listening
from octitui.server import files, pipelines, sessions, sockets
from octitui.server.chats import Chats
from octitui.server.gateway import Gateway
from octitui.server.guard import MAX_BODY_BYTES, OwnPagesOnly, on_error


def build_app(engine: Engine) -> Starlette:
    chats = Chats(engine)
    app = Starlette(
        routes=[
            *sessions.ROUTES,
            *Gateway(chats).routes,
            *sockets.ROUTES,
            *files.ROUTES,
            *pipelines.ROUTES,
        ],
        middleware=[Middleware(OwnPagesOnly, engine.config)],
        exception_handlers=dict.fromkeys((OctituiError, HTTPException, Exception), on_error),
    )
    app.state.chats = chats
    return app


@asynccontextmanager
async def serving(
    engine: Engine, port: int | None, fix: str, registered: Callable[[str, str], object]
) -> AsyncIterator[tuple[str, Chats]]:
    """Yields its address. `registered` gets the id and email of a key that needs approval."""
    settings, app = engine.config.settings.gateway, await asyncio.to_thread(build_app, engine)
    chats: Chats = app.state.chats
    chats.registered = registered
    wanted = settings.port if port is None else port
    async with listening(app, settings.host, wanted, fix, 2 * MAX_BODY_BYTES) as taken:
        await asyncio.gather(chats.agents(), chats.published(), chats.keys.database())
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        try:
            yield f"http://{host}:{taken}", chats
        finally:
            await chats.stop()
