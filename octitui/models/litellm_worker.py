"""Runs in a child process: litellm takes seconds to import, and blocks the loop that runs it."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import litellm

from octitui.models.failures import CUT, UNREACHABLE
from octitui.models.http import SILENCE_SECONDS
from octitui.processes.serve import serve

BATCH_SECONDS = 0.03
Json = dict[str, Any]


async def complete(body: Json) -> AsyncGenerator[list[Json] | Json, None]:
    """Yields lists of chunks, and last a description of the failure if there is one."""
    batch: list[Json] = []
    reader = asyncio.create_task(_read(body, batch, has_news := asyncio.Event()))
    reader.add_done_callback(lambda _: has_news.set())
    try:
        while not reader.done() or batch:
            await has_news.wait()
            has_news.clear()
            if batch:
                ready, batch[:] = batch[:], []
                yield ready
                await asyncio.wait([reader], timeout=BATCH_SECONDS)
        if error := reader.exception():
            yield _describe(error)
    finally:
        reader.cancel()


async def _read(body: Json, batch: list[Json], has_news: asyncio.Event) -> None:
    # Retries are the engine's, where the user can see them.
    stream = await litellm.acompletion(**body, max_retries=0, timeout=SILENCE_SECONDS)
    try:
        async for chunk in stream:
            batch.append(chunk.model_dump(mode="json", exclude_none=True, warnings=False))
            has_news.set()
        # When a stream just ends, litellm makes up the reason "stop".
        if not (stream.received_finish_reason or stream.received_any_finish_reason):
            raise EOFError("the stream ended before the reply did")
    finally:
        await stream.aclose()


async def embed(body: Json) -> AsyncGenerator[list[list[float]] | Json, None]:
    try:
        reply = await litellm.aembedding(**body, max_retries=0, timeout=SILENCE_SECONDS)
    except Exception as error:
        yield _describe(error)
    else:
        yield [row["embedding"] for row in reply.data]


async def draw(body: Json, references: list[str]) -> AsyncGenerator[Json, None]:
    """An image as base64 or as an address, with its cost."""
    try:
        if references:
            images = [Path(name).read_bytes() for name in references]  # noqa: ASYNC240
            reply = await litellm.aimage_edit(**body, image=images, timeout=SILENCE_SECONDS)
        else:
            reply = await litellm.aimage_generation(**body, max_retries=0, timeout=SILENCE_SECONDS)
        image, cost = reply.data[0], reply._hidden_params.get("response_cost")
        yield {"data": image.b64_json, "url": image.url, "cost": cost}
    except Exception as error:
        yield _describe(error)


def _describe(error: BaseException) -> Json:
    message = re.sub(r"(litellm\.)?\w+(Error|Exception)( -|:) ", "", str(error)).split("Traceback")[
        0
    ]
    if quoted := re.search(r'"message":\s*"((?:[^"\\]|\\.)+)"', message):
        message = quoted[1]
    status = getattr(error, "status_code", 400)
    if isinstance(error, litellm.ContextWindowExceededError):
        status = 413
    elif re.search("Cannot connect to host|Connection refused|Connection error", str(error)):
        status = UNREACHABLE
    elif isinstance(error, EOFError | litellm.exceptions.MidStreamFallbackError):
        status = CUT
    headers = getattr(error, "litellm_response_headers", None) or {}
    return {"status": status, "message": message, "retry_after": headers.get("retry-after")}


async def _rehearse() -> None:
    """litellm loads much of itself during its first call. This one is sent nowhere."""
    body = {"model": "anthropic/claude-sonnet-4-5", "stream": True, "mock_response": "ok"}
    async for _ in complete(body | {"messages": [{"role": "user", "content": "go"}]}):
        pass
    with suppress(AttributeError, ImportError):  # what only a real call loads
        _ = litellm.module_level_aclient, import_module("litellm._service_logger")


if __name__ == "__main__":
    litellm.suppress_debug_info = True
    litellm.disable_hf_tokenizer_download = True
    litellm.drop_params = True
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = 100_000  # a rule line in a table is not a fault
    asyncio.run(_rehearse())
    serve(draw, complete, embed)
