"""What the two providers share: the records that tools show, and calls with a token."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from datetime import date, datetime
from typing import Any, NamedTuple
from urllib.parse import quote

from octitui.agent.tool import ToolError
from octitui.config.store import Config
from octitui.models.http import Http
from octitui.tools.documents.reader import DocumentReader
from octitui.tools.service_calls import Reply, Service, ServiceError, asked_wait

MAX_PAGES = 20


class Mail(NamedTuple):
    id: str
    sender: str
    subject: str
    date: str
    text: str  # in a list, only its start
    is_unread: bool = False
    to: str = ""
    attachments: tuple[str, ...] = ()


class Letter(NamedTuple):
    to: list[str]
    cc: list[str]
    subject: str
    body: str
    reply_to: str  # a mail's id


class Event(NamedTuple):
    title: str
    start: datetime | date  # a date for a whole day
    end: datetime | date  # as a date, the day after the last
    location: str = ""
    attendees: tuple[str, ...] = ()
    notes: str = ""


class DriveFile(NamedTuple):
    id: str
    name: str
    modified: str
    url: str


class Prompts(NamedTuple):
    """How a sign-in talks to the user."""

    show: Callable[[str, str], None]  # what to do, and the address to open
    pasted: Callable[[], Awaitable[str]]  # the address that the browser ended at


def segment(identifier: str) -> str:
    """An id, as one part of a URL's path."""
    if not identifier.strip(". "):
        raise ToolError("The id is empty. Take one from a search.")
    return quote(identifier.strip(), safe="")


class Account(ABC):
    """A list method returns one record more than `limit`, if there is one."""

    name: str

    def __init__(self, config: Config, http: Http, reader: DocumentReader) -> None:
        self.config, self._http, self.reader = config, http, reader
        self._token, self._valid_until, self._renewing = "", 0.0, asyncio.Lock()
        self._made_from: object = None

    @abstractmethod
    async def sign_in(self, prompts: Prompts, in_browser: bool = False) -> None: ...
    @abstractmethod
    def sign_out(self) -> None: ...
    @abstractmethod
    def credential(self) -> object:
        """Changes when the user signs in again, perhaps to another account."""

    @abstractmethod
    def renew(self, was_refused: bool) -> tuple[str, float]:
        """Blocks. Returns an access token, and for how many seconds it holds."""

    @abstractmethod
    async def mail_search(self, query: str, unread: bool, limit: int) -> list[Mail]: ...
    @abstractmethod
    async def mail_read(self, identifier: str) -> Mail: ...
    @abstractmethod
    async def mail_post(self, letter: Letter, as_draft: bool) -> None: ...
    @abstractmethod
    async def events(self, start: datetime, end: datetime, limit: int) -> list[Event]: ...
    @abstractmethod
    async def event_create(self, event: Event) -> str:
        """Returns its address."""

    @abstractmethod
    async def files_search(self, query: str, limit: int) -> list[DriveFile]: ...
    @abstractmethod
    async def file_read(self, identifier: str) -> str: ...

    def rate_limit(self, reply: Reply) -> float | None:
        return asked_wait(reply)

    async def _access_token(self, refused: str = "") -> str:
        async with self._renewing:
            is_old = time.time() > self._valid_until or self._made_from != self.credential()
            if is_old or self._token == refused:
                self._token, seconds = await asyncio.to_thread(self.renew, bool(refused))
                self._valid_until = time.time() + seconds - 60
                self._made_from = self.credential()
            return self._token

    async def request(self, method: str, url: str, **options: Any) -> Reply:
        """A 401 means that nothing was done, so even a send is safe to repeat with a new token."""
        headers = options.pop("headers", {})

        async def send(token: str) -> Reply:
            service = Service(self._http, self.name, [token], self.rate_limit)
            signed = headers | {"Authorization": f"Bearer {token}"}
            return await service.request(method, url, headers=signed, **options)

        token = await self._access_token()
        try:
            return await send(token)
        except ServiceError as error:
            if error.status != 401:
                raise
        return await send(await self._access_token(refused=token))

    async def get(self, url: str, **options: Any) -> dict[str, Any]:
        reply = await self.request("GET", url, **options)
        found = reply.data if reply.body.strip() else {}
        if not isinstance(found, dict):
            raise ToolError(f"{self.name} answered with something that is not JSON.")
        return found

    async def post(self, url: str, body: object, **options: Any) -> dict[str, Any]:
        """It has worked, whatever the answer holds."""
        found = (await self.request("POST", url, json=body, **options)).data
        return found if isinstance(found, dict) else {}
