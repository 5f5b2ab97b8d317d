"""Serves an ASGI app on a port, inside the running event loop."""

import asyncio
import errno
import importlib
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from octitui.errors import SetupError

STOP_SECONDS = 2  # for requests that are under way


@asynccontextmanager
async def listening(
    app: Any, host: str, port: int, fix: str, socket_bytes: int = 0
) -> AsyncIterator[int]:
    """Yields the port, which the system picks if it is 0. `fix` says how to choose another.

    WebSockets are served if `socket_bytes` gives the size of their largest message.
    """
    uvicorn = await asyncio.to_thread(importlib.import_module, "uvicorn")
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="websockets-sansio" if socket_bytes else "none",
        ws_max_size=socket_bytes,
        ws_per_message_deflate=False,
        log_config=None,
        log_level="critical",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=STOP_SECONDS,
    )
    await asyncio.to_thread(config.load)
    with _bind(host, port, fix) as listener:
        # `serve` would take over the signals, and wake ten times a second while idle.
        server = uvicorn.Server(config)
        server.lifespan = config.lifespan_class(config)
        await server.startup([listener])
        try:
            yield listener.getsockname()[1]
        finally:
            await server.shutdown([listener])


def _bind(host: str, port: int, fix: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OverflowError as error:
        raise SetupError(f"There is no port {port}. {fix}") from error
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(f"Port {port} is in use by another program. {fix}") from error
        cause = str(error.strerror).partition(" (while")[0]
        raise SetupError(f"Cannot listen on {host}:{port}: {cause}. {fix}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # connections inherit it
    return listener
