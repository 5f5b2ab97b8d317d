"""Starting a pipeline, reading its state, and answering its approvals."""

import asyncio
from typing import Annotated, Any, Literal

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from octitui.agent.loop import Agent
from octitui.agent.tool import ToolError
from octitui.journal.nodes import Pipeline
from octitui.server.chat import SWARM, Chat
from octitui.server.errors import RefusedError
from octitui.server.files import link_for
from octitui.server.guard import body, chats_of, keyed, reply
from octitui.server.keys import Key
from octitui.server.wire import Json
from octitui.swarm.pipelines.cards import answers, describe, read_decision
from octitui.swarm.pipelines.plans import Stage

Text = Annotated[str, msgspec.Meta(min_length=1)]


class _New(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    title: Text
    description: Text
    template_name: str = ""
    stages: tuple[Stage, ...] = ()
    params: dict[str, Any] | None = None
    max_retries: Annotated[int, msgspec.Meta(ge=0, le=10)] = 3


class _Answer(msgspec.Struct):
    answer: Literal["approve", "modify", "retry", "accept", "stop", "resume"]
    text: str = ""


def _state(chat: Chat, pipeline: Pipeline) -> Json:
    place, is_busy = pipeline.place, chat.session.busy
    stages = [
        {"name": n.start.label, "status": n.status, "output": n.output} for n in pipeline.attempts
    ]
    return {
        "id": chat.session.id,
        "title": pipeline.start.title,
        "status": "running" if is_busy else place.status,
        "stage": pipeline.stage_name,
        "state": describe(pipeline),
        "answers": answers(pipeline) if place.card and not is_busy else None,
        "stages": stages,
        "output": stages[-1]["output"] if stages else "",
    }


async def create(request: Request, key: Key) -> Response:
    chats, wanted = chats_of(request), await body(request, _New)
    pipelines, begun = chats.engine.pipelines, asyncio.Future[Pipeline]()
    description = chats.engine.config.secrets.mask(wanted.description)
    try:
        plan = pipelines.plan(
            None,
            description,
            wanted.template_name,
            wanted.stages,
            wanted.params,
            wanted.max_retries,
        )
    except ToolError as error:
        raise RefusedError(400, str(error)) from error

    async def work(driver: Agent) -> str:
        begun.set_result(pipelines.begin(driver, wanted.title, plan))
        return await pipelines.drive(driver, begun.result())

    chats.admit()
    chat = await chats.create(key, SWARM, {}, link_for(request, key))
    turn = chats.engine.command(chat.session, "pipeline", wanted.title, work)
    either: list[asyncio.Future[Any]] = [begun, turn]
    await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    if not begun.done():
        turn.result()
    return reply(_state(chat, begun.result()), 202)


async def _find(request: Request, key: Key) -> tuple[Chat, Pipeline]:
    chat = await chats_of(request).find(key, request.path_params["id"], link_for(request, key))
    if not chat.session.state.pipelines:
        raise RefusedError(404, "That session has no pipeline.")
    return chat, list(chat.session.state.pipelines.values())[-1]


async def read(request: Request, key: Key) -> Json:
    return _state(*await _find(request, key))


async def answer(request: Request, key: Key) -> Json:
    (chat, pipeline), given = await _find(request, key), await body(request, _Answer)
    engine, session = chats_of(request).engine, chat.session
    said = engine.config.secrets.mask(f"{given.answer} {given.text}".strip())
    if session.busy and given.answer == "stop":
        await chat.stop()
    elif session.busy:
        raise RefusedError(409, "The pipeline is running. Answer once it waits.")
    elif pipeline.place.card and (decision := read_decision(said, pipeline)):
        engine.drive_pipeline(session, said, pipeline, decision)
    elif given.answer == "resume" and pipeline.place.status in ("paused", "failed"):
        engine.drive_pipeline(session, said, pipeline)
    else:
        raise RefusedError(409, f"That is no answer now. {describe(pipeline)}")
    return _state(chat, pipeline)


ROUTES = [
    Route("/api/pipelines", keyed(create), methods=["POST"]),
    Route("/api/pipelines/{id}", keyed(read)),
    Route("/api/pipelines/{id}/answer", keyed(answer), methods=["POST"]),
]
