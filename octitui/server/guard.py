"""What every request passes: who it is from, how large it is, and how a refusal is worded."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from octitui.config.store import Config
from octitui.errors import OctituiError
from octitui.server.chats import Chats
from octitui.server.errors import RefusedError
from octitui.server.keys import Key

T = TypeVar("T")
MAX_BODY_BYTES, BODY_SECONDS = 4 * 2**20, 60
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def reply(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def refuse(error: RefusedError) -> Response:
    """In the gateway's words and the Octavus SDK's at once."""
    wait = {"retryAfter": error.retry_after} if error.retry_after else {}
    response = reply(
        {"success": False, "error": str(error), "code": error.code} | wait, error.status
    )
    if error.retry_after:
        response.headers["Retry-After"] = str(error.retry_after)
    return response


def chats_of(connection: HTTPConnection) -> Chats:
    chats: Chats = connection.app.state.chats
    return chats


def token_of(connection: HTTPConnection) -> str:
    scheme, _, token = connection.headers.get("authorization", "").partition(" ")
    return (
        token if scheme.lower() == "bearer" else connection.headers.get("x-api-key", "")
    ).strip()


def keyed(
    handler: Callable[[Request, Key], Awaitable[Any]],
) -> Callable[[Request], Awaitable[Response]]:
    """A route that needs a key. What is no Response is sent as JSON."""

    async def route(request: Request) -> Response:
        keys = chats_of(request).keys
        await keys.count(key := await keys.active(token_of(request)))
        result = await handler(request, key)
        return result if isinstance(result, Response) else reply(result)

    return route


def parse(data: bytes | str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=shape)
    except (ValueError, RecursionError) as error:
        raise RefusedError(400, f"The JSON is wrong: {error}.") from error


async def raw_body(request: Request, limit: int) -> bytes:
    body, too_large = bytearray(), RefusedError(413, f"The body is over {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    chunks = request.stream()
    try:
        while chunk := await asyncio.wait_for(anext(chunks, b""), BODY_SECONDS):
            body += chunk
            if len(body) > limit:
                raise too_large
    except (TimeoutError, ClientDisconnect) as error:
        raise RefusedError(400, "The body did not arrive whole.") from error
    return bytes(body)


async def body(request: Request, shape: type[T]) -> T:
    return parse(await raw_body(request, MAX_BODY_BYTES) or b"{}", shape)


async def first_of(*works: Coroutine[Any, Any, Any]) -> Any:
    """The result of the one that ends first. The others are cancelled."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task in done).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refuse(
            RefusedError(error.status_code, f"{error.detail}: {request.method} {request.url.path}")
        )
    if isinstance(error, OctituiError):
        return refuse(RefusedError.of(error))
    chats_of(request).engine.config.report_bug(error)
    return refuse(RefusedError(500, "The server hit a bug."))


class OwnPagesOnly:
    """A web page can reach a loopback port, by its address or by a name that it points there."""

    def __init__(self, app: ASGIApp, config: Config) -> None:
        self._app, self._config = app, config

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        headers, settings = HTTPConnection(scope).headers, self._config.settings.gateway
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        names = (*_LOOPBACK, *map(str.lower, settings.hosts), (scope.get("server") or ("",))[0])
        origins = [each.lower().rstrip("/") for each in settings.origins]
        app, problem = self._app, ""
        if re.sub(r":\d+$", "", host).strip("[]") not in names:
            problem = "This Host is not served. The server's owner can add it to gateway.hosts."
        elif origin in origins:
            app = CORSMiddleware(app, origins, ["*"], ["*"], allow_credentials=True)
        elif origin and origin.partition("://")[2] != host:
            problem = "This Origin is not served. The server's owner can add it to gateway.origins."
        if not problem:
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await refuse(RefusedError(403, problem))(scope, receive, send)
