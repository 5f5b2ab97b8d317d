"""The one HTTP client."""

import asyncio
import importlib
import sys
from functools import cache
from threading import Thread
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

if TYPE_CHECKING:
    from aiohttp import ClientSession

CONNECT_SECONDS = 15
SILENCE_SECONDS = 600  # a local model can read a long prompt for minutes


def begin_import() -> None:
    """Import aiohttp in a thread, and return once OpenSSL is reading its certificates.

    That is half of the time, and leaves Python free for other imports. Before it, two imports
    would only take turns, and be slower than one after the other.
    """
    (importing := Thread(target=importlib.import_module, args=["aiohttp"])).start()
    while importing.is_alive() and "aiohttp.connector" not in sys.modules:
        importing.join(0.002)


class Http:
    def __init__(self) -> None:
        self._session: ClientSession | None = None

    async def session(self) -> "ClientSession":
        if not self._session:
            aiohttp = await asyncio.to_thread(importlib.import_module, "aiohttp")
            self._session = self._session or aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=SILENCE_SECONDS),
            )
        return self._session

    async def close(self) -> None:
        if self._session:
            await self._session.close()


@cache
def proxy_for(url: str) -> str | None:
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    if parts.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(parts.netloc):
        return None
    return getproxies().get(parts.scheme)
