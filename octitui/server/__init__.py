"""Serves agents over HTTP, SSE and WebSocket."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from starlette.applications import Starlette

    from octitui.engine import Engine


def create_app(engine: "Engine") -> "Starlette":
    """An ASGI app, which FastAPI or Starlette can mount. It closes with the engine."""
    from octitui.server.app import build_app

    return build_app(engine)
