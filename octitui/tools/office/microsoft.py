"""Outlook mail, its calendar and OneDrive, through Microsoft Graph."""

import asyncio
import mimetypes
import warnings
from collections.abc import Callable
from datetime import UTC, date, datetime
from typing import Any, TypeVar
from urllib.parse import quote

from octitui.agent.tool import ToolError
from octitui.config.files import read_text, save_private
from octitui.display import one_line
from octitui.errors import SetupError
from octitui.tools.office.account import (
    MAX_PAGES,
    Account,
    DriveFile,
    Event,
    Letter,
    Mail,
    Prompts,
    segment,
)
from octitui.tools.office.providers import microsoft_tokens
from octitui.tools.office.redirect import redirect_port
from octitui.tools.service_calls import ServiceError

T = TypeVar("T")
SCOPES = ["Mail.ReadWrite", "Mail.Send", "Calendars.ReadWrite", "Files.Read"]
_SIGN_IN = "The Microsoft sign-in has ended. The user must run: octitui signin microsoft"
_SUMMARY = "id,from,subject,receivedDateTime,bodyPreview,isRead"


class Microsoft(Account):
    name = "Microsoft"

    @property
    def _me(self) -> str:
        return f"{self.config.settings.microsoft.graph_url.rstrip('/')}/me"

    def _with_client(self, use: Callable[[Any], T], is_new: bool = False) -> T:
        """Blocks. Tokens that `use` gets are saved. A new sign-in replaces the account."""
        import msal

        settings, path = self.config.settings.microsoft, microsoft_tokens(self.config)
        cache = msal.SerializableTokenCache()
        try:
            cache.deserialize(None if is_new else read_text(path))
            client = msal.PublicClientApplication(
                settings.client_id,
                authority=settings.authority,
                token_cache=cache,
                instance_discovery=False,
                timeout=30,
            )
            result = use(client)
        except (OSError, ValueError) as error:
            raise ServiceError(
                f"Microsoft's sign-in failed: {one_line(str(error), 400)}"
            ) from error
        if cache.has_state_changed:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            save_private(path, cache.serialize())
        return result

    async def _signing_in(self, use: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        return await asyncio.to_thread(self._with_client, use, is_new=True)

    async def sign_in(self, prompts: Prompts, in_browser: bool = False) -> None:
        flow = (
            {} if in_browser else await self._signing_in(lambda c: c.initiate_device_flow(SCOPES))
        )
        answer = await (
            self._by_code(flow, prompts) if "user_code" in flow else self._by_browser(prompts)
        )
        if "access_token" not in answer:
            cause = one_line(answer.get("error_description") or answer.get("error", ""), 400)
            other = " If your organization blocks codes, run: octitui signin microsoft --browser"
            raise SetupError(
                f"Microsoft refused the sign-in: {cause}{other * ('user_code' in flow)}"
            )

    async def _by_code(self, flow: dict[str, Any], prompts: Prompts) -> dict[str, Any]:
        prompts.show(
            f"Open this address, and enter the code {flow['user_code']}.", flow["verification_uri"]
        )
        try:
            return await self._signing_in(lambda client: client.acquire_token_by_device_flow(flow))
        finally:
            flow["expires_at"] = 0  # ends the library's polling, if this was cancelled

    async def _by_browser(self, prompts: Prompts) -> dict[str, Any]:
        # msal would rather have the answer posted, but then there is no address to paste.
        warnings.filterwarnings("ignore", "response_mode=")
        async with redirect_port(prompts) as (port, visit):
            back = f"http://localhost:{port}"
            flow = await self._signing_in(
                lambda client: client.initiate_auth_code_flow(SCOPES, back)
            )
            answer = await visit(flow["auth_uri"], flow["state"])
        return await self._signing_in(lambda c: c.acquire_token_by_auth_code_flow(flow, answer))

    def sign_out(self) -> None:
        microsoft_tokens(self.config).unlink(missing_ok=True)

    def credential(self) -> object:
        path = microsoft_tokens(self.config)
        return path.exists() and path.stat().st_mtime_ns

    def renew(self, was_refused: bool) -> tuple[str, float]:
        def silently(client: Any) -> Any:
            accounts = client.get_accounts()
            return accounts and client.acquire_token_silent(
                SCOPES, accounts[0], force_refresh=was_refused
            )

        if not (answer := self._with_client(silently)):
            raise ServiceError(_SIGN_IN)
        return answer["access_token"], answer.get("expires_in", 0)

    async def _list(self, path: str, limit: int, asked: dict[str, str]) -> list[Any]:
        page = await self.get(f"{self._me}/{path}", params=asked | {"$top": str(limit + 1)})
        items = list(page.get("value") or ())
        for _ in range(MAX_PAGES):
            if len(items) > limit or not (link := page.get("@odata.nextLink")):
                break
            if not link.startswith(self._me.removesuffix("me")):  # the token goes with it
                raise ToolError("Microsoft's next page is on another host, so it was not read.")
            items += (page := await self.get(link)).get("value") or ()
        return items[: limit + 1]

    async def mail_search(self, query: str, unread: bool, limit: int) -> list[Mail]:
        asked = {"$select": _SUMMARY}
        if not query:
            asked |= {"$filter": "isRead eq false"} if unread else {}
            return list(map(_mail, await self._list("mailFolders/inbox/messages", limit, asked)))
        # Graph takes no filter beside a search, so read mail is left out here.
        quoted = query.replace("\\", "\\\\").replace('"', '\\"')
        items = await self._list(
            "messages", 249 if unread else limit, asked | {"$search": f'"{quoted}"'}
        )
        return [mail for mail in map(_mail, items) if mail.is_unread or not unread][: limit + 1]

    async def mail_read(self, identifier: str) -> Mail:
        item = await self.get(
            f"{self._me}/messages/{segment(identifier)}",
            params={"$expand": "attachments($select=name)"},
            headers={"Prefer": 'outlook.body-content-type="text"'},
        )
        recipients = (*(item.get("toRecipients") or ()), *(item.get("ccRecipients") or ()))
        return _mail(item)._replace(
            text=(item.get("body") or {}).get("content", ""),
            to=", ".join(map(_person, recipients)),
            attachments=tuple(each.get("name", "") for each in item.get("attachments") or ()),
        )

    async def mail_post(self, letter: Letter, as_draft: bool) -> None:
        message = {
            "subject": letter.subject,
            "body": {"contentType": "Text", "content": letter.body},
            "toRecipients": list(map(_recipient, letter.to)),
            "ccRecipients": list(map(_recipient, letter.cc)),
        }
        if letter.reply_to:
            action = f"messages/{segment(letter.reply_to)}/{'createReply' if as_draft else 'reply'}"
            await self.post(f"{self._me}/{action}", {"message": message})
        elif as_draft:
            await self.post(f"{self._me}/messages", message)
        else:
            await self.post(f"{self._me}/sendMail", {"message": message})

    async def events(self, start: datetime, end: datetime, limit: int) -> list[Event]:
        asked = {
            "startDateTime": start.isoformat(),
            "endDateTime": end.isoformat(),
            "$orderby": "start/dateTime",
        }
        return [
            Event(
                item.get("subject") or "(no title)",
                _moment(item, "start"),
                _moment(item, "end"),
                (item.get("location") or {}).get("displayName", ""),
                tuple(map(_person, item.get("attendees") or ())),
            )
            for item in await self._list("calendarView", limit, asked)
            if item.get("start") and item.get("end") and not item.get("isCancelled")
        ]

    async def event_create(self, event: Event) -> str:
        def field(moment: datetime | date) -> dict[str, str]:
            in_utc = moment.astimezone(UTC) if isinstance(moment, datetime) else moment
            return {"dateTime": f"{in_utc:%Y-%m-%dT%H:%M:%S}", "timeZone": "UTC"}

        body = {
            "subject": event.title,
            "start": field(event.start),
            "end": field(event.end),
            "isAllDay": not isinstance(event.start, datetime),
            "location": {"displayName": event.location},
            "body": {"contentType": "Text", "content": event.notes},
            "attendees": [_recipient(each) | {"type": "required"} for each in event.attendees],
        }
        return str((await self.post(f"{self._me}/events", body)).get("webLink", ""))

    async def files_search(self, query: str, limit: int) -> list[DriveFile]:
        text = quote(query.replace("'", "''"), safe="")
        items = await self._list(f"drive/root/search(q='{text}')", limit, {})
        keys = "id", "name", "lastModifiedDateTime", "webUrl"
        return [DriveFile._make(item.get(key, "") for key in keys) for item in items]

    async def file_read(self, identifier: str) -> str:
        item = await self.get(url := f"{self._me}/drive/items/{segment(identifier)}")
        if "file" not in item:
            raise ToolError("That is a folder or a notebook, not a file.")
        media = mimetypes.guess_type(item.get("name", ""))[0] or item["file"].get("mimeType", "")
        # It redirects to a signed address. The HTTP client does not take the token along.
        reply = await self.request("GET", f"{url}/content", timeout=120)
        return await self.reader.text(reply.body, media)


def _recipient(address: str) -> dict[str, Any]:
    return {"emailAddress": {"address": address}}


def _person(field: dict[str, Any] | None) -> str:
    who = (field or {}).get("emailAddress") or {}
    return f"{who.get('name') or ''} <{who.get('address') or ''}>".strip()


def _mail(item: dict[str, Any]) -> Mail:
    subject, sent, start = (
        item.get(key) or "" for key in ("subject", "receivedDateTime", "bodyPreview")
    )
    return Mail(
        item.get("id", ""),
        _person(item.get("from")),
        subject,
        sent,
        start,
        item.get("isRead") is False,
    )


def _moment(item: dict[str, Any], key: str) -> datetime | date:
    moment = datetime.fromisoformat(item[key]["dateTime"]).replace(tzinfo=UTC)
    return moment.date() if item.get("isAllDay") else moment
