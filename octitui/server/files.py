"""Uploads and downloads. Clients send no key with these, so each link is signed for one file."""

import asyncio
import hmac
import mimetypes
import time
from collections.abc import Iterator
from typing import Annotated, Any
from urllib.parse import parse_qs, quote

import msgspec
from starlette.requests import HTTPConnection, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from octitui.journal.events import File
from octitui.journal.files import find_file, new_file, path_of
from octitui.server.errors import RefusedError
from octitui.server.guard import body, chats_of, keyed, raw_body, reply, token_of
from octitui.server.keys import Key
from octitui.server.wire import Json, Link

MAX_BYTES, MAX_FILES, UPLOAD_SECONDS = 50 * 10**6, 20, 900
_INLINE = ("image/png", "image/jpeg", "image/gif", "image/webp")


class _Wanted(msgspec.Struct, rename="camel"):
    filename: str
    media_type: str
    size: Annotated[int, msgspec.Meta(ge=0, le=MAX_BYTES)]


class _Uploads(msgspec.Struct, rename="camel"):
    session_id: str
    files: Annotated[list[_Wanted], msgspec.Meta(max_length=MAX_FILES)]


def link_for(connection: HTTPConnection, key: Key) -> Link:
    url = connection.url
    base = (
        f"{url.scheme.replace('ws', 'http')}://{url.netloc}{connection.scope.get('root_path', '')}"
    )
    return lambda file: (
        f"{base}/api/files/{file.id}/{quote(file.name)}?key={key.id}&token={key.sign(file.id)}"
    )


def check_files(key: Key, value: Any) -> None:
    """Each file in an input must come with a link that this key was given."""
    for file in _files_in(value, 0):
        token = parse_qs(str(file["url"]).partition("?")[2]).get("token", [""])[0]
        if not hmac.compare_digest(token.encode(), key.sign(file["id"]).encode()):
            raise RefusedError(
                400, "A file was not uploaded with this key. See /api/files/upload-urls."
            )


def _files_in(value: Any, depth: int) -> Iterator[Json]:
    if depth > 50:
        raise RefusedError(400, "The input is nested over 50 deep.")
    if isinstance(value, dict) and value.keys() >= {"id", "mediaType", "url"}:
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _files_in(each, depth + 1)


async def upload_urls(request: Request, key: Key) -> Json:
    wanted, link = await body(request, _Uploads), link_for(request, key)
    await chats_of(request).find(key, wanted.session_id, link)

    def describe(each: _Wanted) -> Json:
        name = each.filename  # a file's type is known by its name
        if not mimetypes.guess_type(name)[0]:
            name += mimetypes.guess_extension(each.media_type) or ""
        file, until = new_file(name, each.size), int(time.time()) + UPLOAD_SECONDS
        token = key.sign(file.id, file.name, str(each.size), str(until))
        upload = f"{link(file).partition('&')[0]}&size={each.size}&until={until}&token={token}"
        return {"id": file.id, "uploadUrl": upload, "downloadUrl": link(file)}

    return {"files": await asyncio.to_thread(list, map(describe, wanted.files))}


async def _check_link(request: Request, *facts: str) -> None:
    keys, query = chats_of(request).keys, request.query_params
    owner = await keys.active(key_id=query.get("key", ""))
    is_another = token_of(request) and (await keys.active(token_of(request))).id != owner.id
    if is_another or not hmac.compare_digest(
        query.get("token", "").encode(), owner.sign(*facts).encode()
    ):
        raise RefusedError(404, "There is no such file.")


async def upload(request: Request) -> Response:
    size, until = (request.query_params.get(name, "") for name in ("size", "until"))
    file = File(request.path_params["id"], request.path_params["name"], "", 0)
    await _check_link(request, file.id, file.name, size, until)
    if int(until) < time.time():
        raise RefusedError(403, "This link has expired. Ask for another.")
    data = await raw_body(request, int(size))
    if len(data) < int(size):
        raise RefusedError(400, f"The file was announced with {size} bytes, and {len(data)} came.")
    path = path_of(chats_of(request).engine.config.paths.outputs, file)
    try:
        await asyncio.to_thread(path.parent.mkdir, parents=True)
    except FileExistsError:
        raise RefusedError(409, "This file has been uploaded already.") from None
    await asyncio.to_thread(path.write_bytes, data)
    return reply({"id": file.id})


async def download(request: Request) -> Response:
    await _check_link(request, request.path_params["id"])
    outputs = chats_of(request).engine.config.paths.outputs
    if not (file := await asyncio.to_thread(find_file, outputs, request.path_params["id"])):
        raise RefusedError(404, "There is no such file.")
    return FileResponse(
        path_of(outputs, file),
        headers={"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"},
        media_type=file.media,
        filename=file.name,
        content_disposition_type="inline" if file.media in _INLINE else "attachment",
    )


ROUTES = [
    Route("/api/files/upload-urls", keyed(upload_urls), methods=["POST"]),
    Route("/api/files/{id}/{name}", upload, methods=["PUT"]),
    Route("/api/files/{id}/{name}", download),
]
