"""The route to servers that speak OpenAI chat completions themselves."""

import asyncio
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import msgspec

from octitui.models.assembly import Chunk
from octitui.models.failures import CUT, UNREACHABLE, CallFailedError
from octitui.models.http import Http, proxy_for
from octitui.models.model import Model

if TYPE_CHECKING:
    from aiohttp import ClientResponse

READ_EVERY_SECONDS = 0.05
MAX_LINE_BYTES = 32 * 2**20
_decode = msgspec.json.Decoder(Chunk, strict=False).decode


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class _Embeddings(msgspec.Struct):
    data: list[_Embedding]


async def stream(http: Http, model: Model, body: bytes) -> AsyncGenerator[list[Chunk], None]:
    # Leaving this block early closes the connection, which stops the model.
    async with _post(http, model, "chat/completions", body) as response:
        if response.content_type == "application/json":
            yield [_decode(await response.read())]
        else:
            async for lines in _lines(response):
                yield [_chunk(data) for line in lines if (data := _payload(line))]


async def embed(http: Http, model: Model, body: object) -> list[list[float]]:
    async with _post(http, model, "embeddings", msgspec.json.encode(body)) as response:
        rows = msgspec.json.decode(await response.read(), type=_Embeddings).data
    return [row.embedding for row in sorted(rows, key=lambda row: row.index)]


@asynccontextmanager
async def _post(
    http: Http, model: Model, path: str, body: bytes
) -> AsyncIterator["ClientResponse"]:
    session = await http.session()
    import aiohttp

    headers = {"Content-Type": "application/json"}
    if model.key:
        headers["Authorization"] = f"Bearer {model.key}"
    url = f"{model.url.rstrip('/')}/{path}"
    try:
        async with session.post(
            url, data=body, headers=headers, proxy=proxy_for(url), allow_redirects=False
        ) as response:
            if response.status != 200:
                message = _error_message(await response.content.read(65536))
                raise CallFailedError(response.status, message, response.headers.get("Retry-After"))
            if response.content_type == "text/html":
                raise CallFailedError(UNREACHABLE, "the address serves a web page")
            yield response
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise CallFailedError(CUT, f"the server sent something unreadable ({error})") from error
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise CallFailedError(UNREACHABLE, str(error)) from error
    except aiohttp.ClientError as error:
        raise CallFailedError(CUT, "the connection broke or went silent") from error


async def _lines(response: "ClientResponse") -> AsyncGenerator[list[bytes], None]:
    began, held = time.monotonic(), b""
    while data := await response.content.readany():
        *lines, held = (held + data).split(b"\n")
        if len(held) > MAX_LINE_BYTES:
            raise CallFailedError(CUT, "the server sent a line of over 32 MB")
        yield lines
        # Waking for each token costs more than all other work on it. Once a reply has proved
        # long, tokens wait in the socket, unless they come so fast that they would fill it.
        is_trickle = len(data) < 16384 and time.monotonic() - began > READ_EVERY_SECONDS
        if is_trickle and response.connection and (transport := response.connection.transport):
            transport.pause_reading()
            try:
                await asyncio.sleep(READ_EVERY_SECONDS)
            finally:
                transport.resume_reading()
    yield [held]


def _chunk(data: bytes) -> Chunk:
    try:
        return _decode(data)
    except msgspec.DecodeError:  # a server may cut an emoji in two, which strict JSON forbids
        return _decode(re.sub(rb"\\u[dD][89a-fA-F]\w\w", rb"\\ufffd", data))


def _payload(line: bytes) -> bytes:
    data = line[5:].strip() if line.startswith(b"data:") else b""
    return b"" if data == b"[DONE]" else data


def _error_message(body: bytes) -> str:
    try:
        error = msgspec.json.decode(body, type=dict)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return body.decode(errors="replace") or "no reason given"
    error = error.get("error") or error
    return str(error.get("message") or error) if isinstance(error, dict) else str(error)
