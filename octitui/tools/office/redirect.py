"""The end of a sign-in in a browser, which is sent back to a port of this machine."""

import asyncio
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from subprocess import DEVNULL
from urllib.parse import parse_qsl

from octitui.errors import SetupError
from octitui.tools.office.account import Prompts

WAIT_SECONDS = 600
_STEPS = (
    "Open this address and allow access. If your browser is on another machine, it ends at a "
    "page that does not load: paste that page's address here."
)
_PAGE = b"HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nYou can go back to octitui."
Visit = Callable[[str, str], Awaitable[dict[str, str]]]


def open_in_browser(url: str) -> None:
    """Only on a desktop. Elsewhere Python would start a text browser in this very terminal."""
    opener = "open" if sys.platform == "darwin" else "xdg-open"
    has_desktop = opener == "open" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if has_desktop and not os.environ.get("SSH_CONNECTION") and url.startswith("https://"):
        with suppress(OSError):
            subprocess.Popen(
                [opener, url], stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
            )


def _query(address: str) -> dict[str, str]:
    return dict(parse_qsl(address.strip().partition("?")[2].partition("#")[0]))


@asynccontextmanager
async def redirect_port(prompts: Prompts) -> AsyncIterator[tuple[int, Visit]]:
    """The port, and a function that takes the sign-in's address and state, and gives the answer."""
    arrivals: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError, IndexError, asyncio.LimitOverrunError):
            request = await reader.readuntil(b"\r\n\r\n")
            arrivals.put_nowait(_query(request.decode(errors="replace").split()[1]))
            writer.write(_PAGE)
        writer.close()

    async def take_pasted(url: str, state: str) -> None:
        while (query := _query(await prompts.pasted())).get("state") != state:
            prompts.show(f"That is not the address that this sign-in ended at. {_STEPS}", url)
        arrivals.put_nowait(query)

    async def visit(url: str, state: str) -> dict[str, str]:
        prompts.show(_STEPS, url)
        pasting = asyncio.create_task(take_pasted(url, state))
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                while (query := await arrivals.get()).get("state") != state:
                    pass  # a request for an icon, or one from another program
        except TimeoutError:
            raise SetupError(
                "The sign-in was not finished in 10 minutes. Start it again."
            ) from None
        finally:
            pasting.cancel()
        if "code" not in query:
            cause = query.get("error_description") or query.get("error", "no code came")
            raise SetupError(f"The sign-in failed: {cause}.")
        return query

    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    try:
        yield server.sockets[0].getsockname()[1], visit
    finally:
        server.close()
