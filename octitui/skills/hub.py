"""ClawHub, the public registry of skills."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from octitui.errors import OctituiError, SetupError
from octitui.skills.installing import Candidate, Origin, candidates_in
from octitui.skills.service import Skills
from octitui.skills.staging import MAX_BYTES, unpack
from octitui.tools.service_calls import Reply, Service, ServiceError

T = TypeVar("T")
PAGE, DOWNLOAD_SECONDS, MAX_REPOSITORY_BYTES = 200, 300, 200 * 10**6
_REFUSALS = {
    403: "ClawHub has blocked {}.",
    404: "ClawHub has no {}. Check the name and the version.",
    410: "{} has been removed from ClawHub.",
    423: "ClawHub is still scanning {}. Try again in a few minutes.",
}


class Offer(Struct, rename="camel"):
    slug: str
    summary: str | None = None
    owner_handle: str | None = None
    topics: list[str] | None = None
    stats: dict[str, Any] | None = None

    @property
    def reference(self) -> str:
        return f"@{self.owner_handle}/{self.slug}" if self.owner_handle else self.slug


class _Page(Struct, rename="camel"):
    items: list[Offer] = []
    results: list[Offer] = []
    next_cursor: str | None = None


class _Version(Struct):
    version: str


class _Moderation(Struct, rename="camel"):
    is_suspicious: bool = False
    is_malware_blocked: bool = False


class _Details(Struct, rename="camel"):
    latest_version: _Version | None = None
    moderation: _Moderation | None = None


class _Elsewhere(Struct, rename="camel"):
    archive_url: str
    path: str = ""


class Release(NamedTuple):
    slug: str
    owner: str
    version: str
    is_suspicious: bool


class Hub:
    def __init__(self, skills: Skills) -> None:
        self.url = skills.config.settings.clawhub.url.rstrip("/")
        self._service, self._api = Service(skills.http, "ClawHub"), ""

    async def _get(self, path: str, about: str = "", **given: str | int) -> Reply:
        if not self._api:
            self._api = await self._find_api()
        params = {name: value for name, value in given.items() if value}
        try:
            return await self._service.request(
                "GET",
                f"{self._api}/api/v1/{path}",
                params=params,
                max_bytes=MAX_BYTES,
                timeout=DOWNLOAD_SECONDS if path == "download" else 30,
            )
        except ServiceError as error:
            if about and error.status in _REFUSALS:
                raise OctituiError(_REFUSALS[error.status].format(about)) from error
            if about and error.reply and error.status == 409:
                owners = re.findall(r'"ownerHandle":\s*"([\w.-]+)"', error.reply.text) or ["owner"]
                names = ", ".join(f"@{owner}/{about.split()[0]}" for owner in owners)
                raise OctituiError(f"Several owners have {about}. Name one: {names}") from error
            raise

    async def _find_api(self) -> str:
        try:
            found = (
                await self._service.request("GET", f"{self.url}/.well-known/clawhub.json")
            ).data
        except ServiceError as error:
            if not error.status:
                raise
            found = None
        return str((isinstance(found, dict) and found.get("apiBase")) or self.url).rstrip("/")

    async def search(self, text: str, limit: int = 25) -> list[Offer]:
        """With no text, the most downloaded."""
        if not text.strip():
            return _read(await self._get("skills", limit=limit, sort="downloads"), _Page).items
        return _read(await self._get("search", q=text.strip(), limit=limit), _Page).results

    async def everything(self) -> AsyncIterator[Offer]:
        cursors = [""]
        while True:
            page = _read(
                await self._get("skills", limit=PAGE, sort="name", cursor=cursors[-1]), _Page
            )
            for offer in page.items:
                yield offer
            if page.next_cursor is None or page.next_cursor in cursors:
                return
            cursors.append(page.next_cursor)

    async def release(self, reference: str, version: str = "") -> Release:
        if not (named := re.fullmatch(r"(?:@([\w.-]+)/)?(\w[\w.-]{0,99})", reference.lower())):
            raise SetupError(f'"{reference}" is no name on ClawHub. Write slug, or @owner/slug.')
        owner, slug = named[1] or "", named[2]
        details = _read(await self._get(f"skills/{slug}", slug, ownerHandle=owner), _Details)
        moderation = details.moderation or _Moderation()
        if moderation.is_malware_blocked:
            raise OctituiError(f"ClawHub has blocked {slug} as malware.")
        latest = details.latest_version.version if details.latest_version else ""
        return Release(slug, owner, version or latest, moderation.is_suspicious)

    async def download(self, release: Release, scratch: Path) -> Candidate:
        slug, owner, version, is_suspicious = release
        about, within = f"{slug} {version}".strip(), None
        reply = await self._get("download", about, slug=slug, version=version, ownerHandle=owner)
        if reply.body.lstrip().startswith(b"{"):
            within = (elsewhere := _read(reply, _Elsewhere)).path
            reply = await self._service.request(
                "GET",
                elsewhere.archive_url,
                max_bytes=MAX_REPOSITORY_BYTES,
                timeout=DOWNLOAD_SECONDS,
            )
        await asyncio.to_thread(unpack, reply.body, found := scratch / "found" / slug, within)
        origin = Origin(1, self.url, slug, version, owner_handle=owner)
        [candidate] = await asyncio.to_thread(candidates_in, found, scratch, slug, origin)
        return candidate._replace(is_suspicious=is_suspicious)


def _read(reply: Reply, shape: type[T]) -> T:
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(reply.body, type=shape)
    raise OctituiError("ClawHub's answer is not what its API describes. Check clawhub.url.")
