"""Calls to web services, by the rules that every tool family follows."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
from msgspec import Struct

from octitui.agent.tool import ToolError
from octitui.display import one_line
from octitui.errors import OctituiError
from octitui.models.http import Http, proxy_for

if TYPE_CHECKING:
    from aiohttp import ClientResponse

RETRY_WAITS = (0.5, 2.0)  # between the three tries, where the service names no wait
MAX_WAIT_SECONDS = 60
MAX_REPLY_BYTES = 25 * 10**6
UNKNOWN_OUTCOME = "It may have gone through, so it was not repeated. Check before you try again."


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def data(self) -> Any:
        """The body as JSON, or None if it is not."""
        try:
            return msgspec.json.decode(self.body)
        except (ValueError, RecursionError):
            return None


class ServiceError(ToolError, OctituiError):
    """Fit for a model and for the user. `reply` is None if no answer came."""

    def __init__(self, problem: str, reply: Reply | None = None) -> None:
        super().__init__(problem)
        self.reply, self.status = reply, reply.status if reply else 0


def own_message(reply: Reply) -> str:
    """What the service says went wrong, from the places where services put it."""
    found = reply.data
    while isinstance(found, dict):
        keys = "message", "description", "error_description", "error", "detail"
        found = next(filter(None, map(found.get, keys)), None)
    return str(found) if found else "" if "<html" in reply.text.lower() else reply.text


def asked_wait(reply: Reply) -> float | None:
    """The seconds that a rate limit asks for (0 if it does not say), or None if this is none."""
    from email.utils import mktime_tz, parsedate_tz

    if reply.status != 429:
        return None
    header = reply.headers.get("Retry-After", "").strip()
    if header.replace(".", "", 1).isdecimal():
        return float(header)
    date = parsedate_tz(header)
    return max(0, mktime_tz(date) - time.time()) if date else 0


async def read_body(response: "ClientResponse", limit: int) -> bytes | None:
    """None if there is more than the limit, once unpacked."""
    body = bytearray()
    async for data in response.content.iter_chunked(2**16):
        body += data
        if len(body) > limit:
            return None
    return bytes(body)


class Service(Struct, frozen=True):
    http: Http
    name: str  # as errors call it
    hidden: Collection[str] = ()  # secrets that the service might echo
    rate_limit: Callable[[Reply], float | None] = asked_wait

    async def json(self, method: str, url: str, **options: Any) -> Any:
        """As `request`, for an answer in JSON. An empty one gives {}."""
        reply = await self.request(method, url, **options)
        data = reply.data if reply.body.strip() else {}
        if data is None:
            raise self._error("answered with something that is not JSON. Check its address.", reply)
        return data

    async def request(
        self,
        method: str,
        url: str,
        *,
        is_read: bool | None = None,
        timeout: float = 30,
        max_bytes: int = MAX_REPLY_BYTES,
        **options: Any,
    ) -> Reply:
        """A reply of status 2xx, or ServiceError. `options` are aiohttp's: params, json, headers…

        A read, which by default means a GET, follows redirects and is tried again after a failure.
        Anything else is repeated only if the service certainly did not act on it.
        """
        is_read = method == "GET" if is_read is None else is_read
        options.setdefault("allow_redirects", is_read)
        for backoff in (*RETRY_WAITS, None):
            try:
                reply = await self._send(method, url, is_read, timeout, max_bytes, options)
            except _PassingError as error:
                if backoff is None:
                    raise self._error(str(error)) from None
                await asyncio.sleep(backoff)
                continue
            wait = self.rate_limit(reply)
            is_passing = wait is not None or (is_read and reply.status >= 500)
            if not is_passing or backoff is None or (wait or 0) > MAX_WAIT_SECONDS:
                break
            await asyncio.sleep(wait or backoff)
        if 200 <= reply.status < 300 and wait is None:
            return reply
        said = self._hide(own_message(reply))
        problem = (
            f"answered {reply.status}: {one_line(said, 500).rstrip('.') or 'no reason given'}."
        )
        if wait is not None:
            problem += (
                f" That is its rate limit. Try again {f'in {wait:.0f} s' if wait else 'later'}."
            )
        elif reply.status >= 500 and not is_read:
            problem += f" {UNKNOWN_OUTCOME}"
        raise self._error(problem, reply)

    async def _send(
        self,
        method: str,
        url: str,
        is_read: bool,
        timeout: float,
        max_bytes: int,
        options: dict[str, Any],
    ) -> Reply:
        """aiohttp's errors quote the URL, which may hold a token, so none is passed on."""
        session = await self.http.session()
        import aiohttp

        try:
            async with (
                asyncio.timeout(timeout),
                session.request(method, url, proxy=proxy_for(url), **options) as response,
            ):
                body = await read_body(response, max_bytes)
        except ValueError:
            raise self._error("has a malformed address or key. Check its settings.") from None
        except aiohttp.NonHttpUrlClientError:
            raise self._error("needs an address that starts with http:// or https://.") from None
        except aiohttp.ClientConnectorError as error:
            cause = error.os_error.strerror or error.os_error
            raise _PassingError(f"cannot be reached at {error.host}: {cause}.") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            is_late = isinstance(error, TimeoutError)
            problem = f"did not answer in {timeout:g} s." if is_late else "broke the connection."
            if is_read and not is_late:
                raise _PassingError(problem) from None
            raise self._error(problem if is_read else f"{problem} {UNKNOWN_OUTCOME}") from None
        if body is None:
            raise self._error(f"sent more than {max_bytes / 1e6:g} MB, which is the limit.")
        return Reply(response.status, response.headers, body)

    def _hide(self, text: str) -> str:
        for secret in filter(None, self.hidden):
            text = text.replace(secret, "[masked:KEY]")
        return text

    def _error(self, problem: str, reply: Reply | None = None) -> ServiceError:
        return ServiceError(f"{self.name} {problem}", reply)


class _PassingError(Exception):
    """A failure after which the same request is safe to send again."""
