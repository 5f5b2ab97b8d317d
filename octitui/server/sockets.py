"""The Octavus API over a WebSocket, bare or in SockJS's frames."""

import asyncio
import secrets
from contextlib import suppress

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from octitui.errors import OctituiError
from octitui.server.chat import Chat
from octitui.server.errors import RefusedError
from octitui.server.files import link_for
from octitui.server.guard import MAX_BODY_BYTES, chats_of, first_of, parse, reply, token_of
from octitui.server.keys import Key
from octitui.server.outbox import Outbox
from octitui.server.sessions import STALLED_SECONDS, Execute, execute
from octitui.server.wire import OWN_TYPES, Json, refusal

KEY_SECONDS, HEARTBEAT_SECONDS, POLICY_VIOLATION = 10, 25, 1008


class _Message(Execute):
    type: str = ""
    session_id: str = ""
    key: str = ""


class Peer:
    def __init__(self, socket: WebSocket) -> None:
        self._socket, self._chats = socket, chats_of(socket)
        self._is_framed = "session" in socket.path_params
        self._outbox, self._token = Outbox(is_socket=True), token_of(socket)
        self._session_id = socket.query_params.get("sessionId", "")
        self._chat: Chat | None = None

    async def serve(self) -> None:
        if self._token:
            try:
                await self._chats.keys.active(self._token)
            except RefusedError:
                return await self._socket.close(POLICY_VIOLATION)
        await self._socket.accept()
        try:
            with suppress(WebSocketDisconnect, OSError):
                if self._is_framed:
                    await self._socket.send_text("o")
                await first_of(self._write(), self._read(), self._outbox.dropped.wait())
        finally:
            self._unbind()

    async def _write(self) -> None:
        while True:
            try:
                async with asyncio.timeout(HEARTBEAT_SECONDS if self._is_framed else None):
                    texts = [line.decode() for line in await self._outbox.take()]
                frames = [f"a{msgspec.json.encode(texts).decode()}"] if self._is_framed else texts
            except TimeoutError:
                texts = frames = ["h"]
            if not texts:
                return await self._socket.close(POLICY_VIOLATION)
            async with asyncio.timeout(STALLED_SECONDS):
                for frame in frames:
                    await self._socket.send_text(frame)

    async def _read(self) -> None:
        """After a refused key it only waits, while the reason is sent and the socket closed."""
        if self._token and self._session_id:
            await self._obey('{"type": "init"}', is_framed=False)
        while True:
            async with asyncio.timeout(None if self._token else KEY_SECONDS):
                frame = await self._socket.receive()
            if frame["type"] == "websocket.disconnect":
                return
            if not self._outbox.is_closed:
                await self._obey(frame.get("text") or frame.get("bytes") or "", self._is_framed)

    async def _obey(self, data: str | bytes, is_framed: bool) -> None:
        try:
            if len(data) > MAX_BODY_BYTES:
                raise RefusedError(413, f"The message is over {MAX_BODY_BYTES:,} bytes.")
            for text in parse(data or "[]", list[str]) if is_framed else [data]:
                await self._take(parse(text, Json))
        except OctituiError as error:
            self._outbox.put(refusal(refused := RefusedError.of(error)))
            if refused.status == 401 or not self._token:
                self._outbox.close()

    async def _take(self, whole: Json) -> None:
        kind = whole.get("type")
        is_ours = kind in ("init", "trigger", "continue", "stop")
        message = parse(msgspec.json.encode(whole), _Message) if is_ours else _Message()
        self._token = self._token or message.key
        key = await self._chats.keys.active(self._token)  # it may have been revoked
        if kind == "init":
            return await self._bind(key, message.session_id or self._session_id)
        if not (chat := self._chat):
            raise RefusedError(400, 'First send {"type": "init", "sessionId": …}.')
        if kind == "stop":
            chat.leave(self._outbox)
            chat.session.cancel_turn()
        elif is_ours:
            await self._chats.keys.count(key)
            message.tool_results = (message.tool_results or []) if kind == "continue" else None
            await execute(self._chats, key, chat, message, self._outbox)
        elif isinstance(kind, str) and not OWN_TYPES.fullmatch(kind):
            chat.publish(whole, self._outbox)
        else:
            raise RefusedError(400, "Give the message a type that is not one of the stream's own.")

    async def _bind(self, key: Key, session_id: str) -> None:
        chat = await self._chats.find(key, session_id, link_for(self._socket, key))
        if chat is not self._chat:
            self._unbind()
            self._chat = chat
            chat.sockets.add(self._outbox)

    def _unbind(self) -> None:
        if self._chat:
            self._chat.sockets.discard(self._outbox)
            self._chat.leave(self._outbox)


async def serve_socket(socket: WebSocket) -> None:
    await Peer(socket).serve()


async def sockjs_info(request: Request) -> Response:
    facts = {"websocket": True, "origins": ["*:*"], "cookie_needed": False}
    return reply(facts | {"entropy": secrets.randbits(32)})


ROUTES = [
    WebSocketRoute("/octavus", serve_socket),
    WebSocketRoute("/octavus-stream/websocket", serve_socket),
    WebSocketRoute("/octavus-stream/{server}/{session}/websocket", serve_socket),
    Route("/octavus-stream/info", sockjs_info),
]
