"""The Octavus API over HTTP: agents, sessions, and triggers as server-sent events."""

import asyncio
import time
from functools import partial
from typing import Annotated

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from octitui.protocols.protocol import Protocol
from octitui.server.chat import SWARM, Chat, Result
from octitui.server.chats import Chats
from octitui.server.errors import RefusedError
from octitui.server.files import check_files, link_for
from octitui.server.guard import body, chats_of, disconnection, first_of, keyed
from octitui.server.history import RESTORED, Restored, chat_messages, iso, restore, ui_messages
from octitui.server.keys import Key
from octitui.server.outbox import Outbox
from octitui.server.wire import Json

HEARTBEAT_SECONDS, STALLED_SECONDS = 15, 60
_SWARM = {"slug": SWARM, "name": "octitui", "description": "The swarm.", "format": "interactive"}
_SWARM_PROTOCOL = "triggers:\n  user-message:\n    input:\n      USER_MESSAGE: { type: string }\n"
_STARTED_AT = time.time()


class _New(msgspec.Struct, rename="camel"):
    agent_id: str
    input: Json | None = None


class Execute(msgspec.Struct, rename="camel"):
    trigger_name: str | None = None
    input: Json | None = None
    execution_id: str | None = None
    tool_results: list[Result] | None = None


class _Restore(msgspec.Struct):
    messages: Annotated[list[Restored], msgspec.Meta(max_length=10_000)]


class EventStream(Response):
    def __init__(self, chat: Chat, outbox: Outbox) -> None:
        self._chat, self._outbox, self.status_code, self.background = chat, outbox, 200, None
        self.init_headers(
            {
                "Content-Type": "text/event-stream",
                "Cache-Control": "no-cache",
                "X-Accel-Buffering": "no",
            }
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await first_of(self._stream(send), disconnection(receive), self._outbox.dropped.wait())
        except OSError:  # the client has gone, or has stalled
            pass
        finally:
            self._chat.leave(self._outbox)

    async def _stream(self, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        has_more = True
        while has_more:
            try:
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    lines = await self._outbox.take()
                has_more = bool(lines)
                data = b"".join(b"data: %s\n\n" % line for line in lines or [b"[DONE]"])
            except TimeoutError:
                data = b": heartbeat\n\n"
            async with asyncio.timeout(STALLED_SECONDS):
                await send({"type": "http.response.body", "body": data, "more_body": has_more})


async def execute(chats: Chats, key: Key, chat: Chat, wanted: Execute, reader: Outbox) -> None:
    """The SDK may repeat the trigger beside its results. With results, it is a continuation."""
    if wanted.tool_results is not None:
        return chat.resume(wanted.execution_id or "", wanted.tool_results, reader)
    if not wanted.trigger_name:
        raise RefusedError(400, "Send a triggerName, or toolResults with their executionId.")
    check_files(key, wanted.input)
    chats.admit()
    await chat.trigger(wanted.trigger_name, wanted.input or {}, reader)


async def _chat(request: Request, key: Key) -> Chat:
    return await chats_of(request).find(key, request.path_params["id"], link_for(request, key))


async def create(request: Request, key: Key) -> Json:
    wanted = await body(request, _New)
    check_files(key, wanted.input)
    chat = await chats_of(request).create(
        key, wanted.agent_id, wanted.input or {}, link_for(request, key)
    )
    return {"sessionId": chat.session.id}


async def trigger(request: Request, key: Key) -> Response:
    chat, outbox = await _chat(request, key), Outbox()
    await execute(chats_of(request), key, chat, await body(request, Execute), outbox)
    return EventStream(chat, outbox)


async def read(request: Request, key: Key) -> Json:
    chat = await _chat(request, key)
    session, host = chat.session, chat.host
    if request.query_params.get("format") == "ui":
        return {"sessionId": session.id, "agentId": chat.agent, "messages": list(ui_messages(chat))}
    resources = host.entry.usable().document.resources if host else {}
    values = session.state.values
    return {
        "id": session.id,
        "agentId": chat.agent,
        "input": host.chosen.input if host else {},
        "variables": {name: value for name, value in values.items() if name not in resources},
        "resources": {name: values.get(name, each.default) for name, each in resources.items()},
        "messages": list(chat_messages(chat)),
        "createdAt": iso(chat.created_at),
        "updatedAt": iso(session.state.last_at or chat.created_at),
    }


async def restore_messages(request: Request, key: Key) -> Json:
    """Sessions never expire here, so only one that is still empty takes them."""
    chat, wanted = await _chat(request, key), await body(request, _Restore)
    async with chat.turns:
        if is_empty := not (chat.session.state.turns or chat.session.busy):
            work = partial(restore, chat, wanted.messages)
            await chats_of(request).engine.command(
                chat.session, RESTORED, "Restored messages", work
            )
    return {"sessionId": chat.session.id, "restored": is_empty}


def _settings(protocol: Protocol) -> Json:
    settings = {"slug": protocol.slug, "name": protocol.name}
    about = {"description": protocol.description} if protocol.description else {}
    return settings | about | {"format": "worker" if protocol.is_worker else "interactive"}


async def agents(request: Request, key: Key) -> Json:
    entries = (await chats_of(request).agents()).values()
    same = {
        "description": None,
        "projectId": "local",
        "createdAt": iso(_STARTED_AT),
        "updatedAt": iso(_STARTED_AT),
    }
    listed = [_SWARM, *(_settings(each.usable()) for each in entries)]
    return {"agents": [{"id": each["slug"], **same, **each} for each in listed]}


async def agent(request: Request, key: Key) -> Json:
    if request.path_params["id"] == SWARM:
        return {"id": SWARM, "settings": _SWARM, "protocol": _SWARM_PROTOCOL, "prompts": []}
    protocol = (await chats_of(request).agent(request.path_params["id"])).usable()
    prompts = [{"name": name, "content": text} for name, text in protocol.prompt_texts.items()]
    return {
        "id": protocol.slug,
        "settings": _settings(protocol),
        "protocol": protocol.source,
        "prompts": prompts,
    }


ROUTES = [
    Route("/api/agent-sessions", keyed(create), methods=["POST"]),
    Route("/api/agent-sessions/{id}", keyed(read)),
    Route("/api/agent-sessions/{id}/trigger", keyed(trigger), methods=["POST"]),
    Route("/api/agent-sessions/{id}/restore", keyed(restore_messages), methods=["POST"]),
    Route("/api/agents", keyed(agents)),
    Route("/api/agents/{id}", keyed(agent)),
]
