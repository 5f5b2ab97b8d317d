"""Fetching a page. A private address needs approval, and is checked after DNS on every hop."""

import asyncio
import socket
import time
from typing import TYPE_CHECKING, Any, NamedTuple

from octitui.agent.tool import Tool, ToolContext, ToolError, Verdict, tool
from octitui.models.http import Http, proxy_for
from octitui.tools.documents.reader import DocumentError, DocumentReader
from octitui.tools.results import Offset, page_of
from octitui.tools.service_calls import MAX_WAIT_SECONDS, RETRY_WAITS, Reply, asked_wait, read_body
from octitui.tools.web.addresses import ask_for, is_private, resolve, web_url

if TYPE_CHECKING:
    from yarl import URL

SECONDS, MAX_BYTES, MAX_REDIRECTS = 20, 5 * 10**6, 5
KEPT_PAGES, KEPT_SECONDS = 8, 600  # so that reading on does not fetch again
_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; octitui)",
    "Accept": "text/markdown, text/html;q=0.9, */*;q=0.8",
}


class _Download(NamedTuple):
    reply: Reply
    media: str
    charset: str | None


class _Pinned:
    """A resolver that gives the addresses that were checked, whatever DNS says by now."""

    def __init__(self, addresses: list[str]) -> None:
        self._addresses = addresses

    async def resolve(self, host: str, port: int = 0, family: int = 0) -> list[dict[str, Any]]:
        same = {"hostname": host, "port": port, "proto": 0, "flags": socket.AI_NUMERICHOST}
        return [
            same | {"host": each, "family": socket.AF_INET6 if ":" in each else socket.AF_INET}
            for each in self._addresses
        ]


async def _get(url: "URL", addresses: list[str]) -> _Download:
    import aiohttp

    proxy = proxy_for(str(url))
    if not (addresses or proxy):
        raise ToolError(f"The host {url.host} is not known. Check the address and the network.")
    resolver: Any = None if proxy else _Pinned(addresses)
    try:
        async with (
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(resolver=resolver)) as session,
            session.get(url, headers=_HEADERS, proxy=proxy, allow_redirects=False) as response,
        ):
            body = await read_body(response, MAX_BYTES) if response.status < 300 else b""
    except aiohttp.ClientError as error:
        raise ToolError(f"Cannot fetch from {url.host}: {error or type(error).__name__}") from error
    if body is None:
        raise ToolError("The page is over 5 MB, which is the limit.")
    reply = Reply(response.status, response.headers, body)
    return _Download(reply, response.content_type, response.charset)


async def _follow(first: "URL", is_approved: bool) -> tuple["URL", _Download]:
    url = first
    for _ in range(MAX_REDIRECTS + 1):
        addresses = await asyncio.to_thread(resolve, url)
        if is_private(url, addresses) and not (is_approved and url.origin() == first.origin()):
            raise ToolError(f"It leads to {url}, a private address. To fetch that needs approval.")
        download = await _get(url, addresses)
        location = download.reply.headers.get("Location")
        if not (300 <= download.reply.status < 400 and location):
            return url, download
        url = web_url(str(url.join(type(url)(location))))
    raise ToolError(f"It redirects more than {MAX_REDIRECTS} times.")


async def _download(first: "URL", is_approved: bool) -> tuple["URL", _Download]:
    for backoff in (*RETRY_WAITS, None):
        try:
            url, download = await asyncio.wait_for(_follow(first, is_approved), SECONDS)
        except TimeoutError:
            raise ToolError(f"{first.host} did not answer in {SECONDS} s.") from None
        status, wait = download.reply.status, asked_wait(download.reply)
        if status < 300:
            return url, download
        if backoff is None or (wait is None and status < 500) or (wait or 0) > MAX_WAIT_SECONDS:
            break
        await asyncio.sleep(wait or backoff)
    raise ToolError(f"{url} answered with status {status}.")


def _ruling(ctx: ToolContext, url: str, offset: int) -> Verdict | None:
    address = web_url(url)
    if is_private(address, resolve(address)):
        return ask_for(ctx.step.call.name, address)
    ctx.previewed[url] = "public"  # so nobody was asked, and it must stay public
    return None


def fetch_tool(http: Http, reader: DocumentReader) -> Tool:
    pages: dict[tuple[str, str], tuple[float, str]] = {}

    async def read(ctx: ToolContext, url: str) -> str:
        await http.session()  # loads the HTTP library off the loop
        first = web_url(url)
        last, (reply, media, charset) = await _download(first, url not in ctx.previewed)
        media = "application/pdf" if reply.body.startswith(b"%PDF-") else media
        try:
            text = await reader.text(reply.body, media, str(last), charset) if reply.body else ""
        except DocumentError as error:
            raise ToolError(f"{last} cannot be read. {error}") from error
        moved = "" if last == first else f"[Redirected to {last}]\n"
        return moved + (text.strip() or "The page has no text. It may need a browser.")

    @tool("websearch", "read", exposes="outside", ruling=_ruling)
    async def websearch__fetch(ctx: ToolContext, url: str, offset: Offset = 0) -> str:
        """Read a web page or PDF as Markdown."""
        key = ctx.agent.session.id, url
        at, text = pages.pop(key, (0, ""))
        if not (offset and text and time.monotonic() - at < KEPT_SECONDS):
            at, text = time.monotonic(), await read(ctx, url)
        pages[key] = at, text
        if len(pages) > KEPT_PAGES:
            del pages[next(iter(pages))]
        return await asyncio.to_thread(page_of, text, offset, ctx)

    return websearch__fetch
