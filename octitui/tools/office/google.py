"""Gmail, Google Calendar and Google Drive."""

import asyncio
import base64
import html
from datetime import UTC, date, datetime
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import Any

from octitui.agent.tool import ToolError
from octitui.config.secrets import save_variable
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
from octitui.tools.office.providers import GOOGLE_SECRET, GOOGLE_TOKEN
from octitui.tools.office.redirect import redirect_port
from octitui.tools.service_calls import Reply, ServiceError, asked_wait

SCOPES = [
    f"https://www.googleapis.com/auth/{each}"
    for each in ("gmail.modify", "calendar.events", "drive.readonly")
]
AT_ONCE = 5  # requests for the headers of listed mail
_NATIVE = "application/vnd.google-apps."
_EXPORTS = {"document": "text/markdown", "spreadsheet": "text/csv", "presentation": "text/plain"}


class Google(Account):
    name = "Google"

    @property
    def _mails(self) -> str:
        return f"{self.config.settings.google.gmail_url.rstrip('/')}/users/me"

    @property
    def _events(self) -> str:
        return f"{self.config.settings.google.calendar_url.rstrip('/')}/calendars/primary/events"

    @property
    def _files(self) -> str:
        return f"{self.config.settings.google.drive_url.rstrip('/')}/files"

    def _client(self) -> dict[str, str]:
        settings, secret = self.config.settings.google, self.config.secrets.get(GOOGLE_SECRET)
        return {
            "client_id": settings.client_id,
            "client_secret": secret,
            "token_uri": settings.token_url,
        }

    async def sign_in(self, prompts: Prompts, in_browser: bool = True) -> None:
        async with redirect_port(prompts) as (port, visit):
            flow = await asyncio.to_thread(self._flow, f"http://127.0.0.1:{port}/")
            # Without "consent", only the first sign-in gets a refresh token.
            answer = await visit(*flow.authorization_url(prompt="consent"))
        await asyncio.to_thread(self._finish, flow, answer["code"])

    def _flow(self, redirect: str) -> Any:
        from google_auth_oauthlib.flow import Flow

        client = self._client() | {"auth_uri": self.config.settings.google.auth_url}
        return Flow.from_client_config(
            {"installed": client}, SCOPES, redirect_uri=redirect, autogenerate_code_verifier=True
        )

    def _finish(self, flow: Any, code: str) -> None:
        flow.oauth2session.scope = None  # the user may allow only some of the scopes
        try:
            token = flow.fetch_token(code=code, timeout=30)["refresh_token"]
        except Exception as error:  # from three libraries
            raise SetupError(f"Google refused the sign-in: {one_line(str(error))}") from error
        self._keep(token)

    def sign_out(self) -> None:
        self._keep("")

    def _keep(self, token: str) -> None:
        save_variable(self.config.paths.env, GOOGLE_TOKEN, token)
        self.config.reload()

    def credential(self) -> object:
        return self.config.secrets.get(GOOGLE_TOKEN)

    def renew(self, was_refused: bool) -> tuple[str, float]:
        from google.auth.exceptions import GoogleAuthError
        from google.auth.transport.requests import Request
        from google.oauth2.credentials import Credentials

        token = self.config.secrets.get(GOOGLE_TOKEN)
        credentials: Any = Credentials(None, token, **self._client())  # type: ignore[no-untyped-call]
        try:
            credentials.refresh(Request())
        except GoogleAuthError as error:
            if "invalid_grant" in str(error):
                problem = "The Google sign-in has ended. The user must run: octitui signin google"
                raise ServiceError(problem) from error
            raise ServiceError(f"Google gave no token: {one_line(str(error.args[0]))}") from error
        now = datetime.now(UTC)
        return credentials.token, (
            (credentials.expiry or now).replace(tzinfo=UTC) - now
        ).total_seconds()

    def rate_limit(self, reply: Reply) -> float | None:
        is_limit = reply.status == 403 and b"ratelimitexceeded" in reply.body.lower()
        return asked_wait(reply._replace(status=429) if is_limit else reply)

    async def _list(self, url: str, key: str, limit: int, **asked: str | int) -> list[Any]:
        items: list[Any] = []
        for _ in range(MAX_PAGES):
            page = await self.get(url, params=asked)
            items += page.get(key) or ()
            if len(items) > limit or not page.get("nextPageToken"):
                break
            asked["pageToken"] = page["nextPageToken"]
        return items[: limit + 1]

    async def _headers(self, identifier: str) -> tuple[dict[str, Any], dict[str, str]]:
        url = f"{self._mails}/messages/{segment(identifier)}"
        item = await self.get(url, params={"format": "metadata"})
        listed = item.get("payload", {}).get("headers", ())
        return item, {each["name"].lower(): each.get("value", "") for each in listed}

    async def mail_search(self, query: str, unread: bool, limit: int) -> list[Mail]:
        asked = f"{query or 'in:inbox'}{' is:unread' * unread}"
        listed = await self._list(
            f"{self._mails}/messages", "messages", limit, q=asked, maxResults=limit + 1
        )
        turns = asyncio.Semaphore(AT_ONCE)

        async def summary(identifier: str) -> Mail | None:
            try:
                async with turns:
                    item, headers = await self._headers(identifier)
            except ServiceError as error:
                if error.status == 404:  # deleted since it was listed
                    return None
                raise
            sender, subject, sent = (headers.get(key, "") for key in ("from", "subject", "date"))
            start, is_unread = (
                html.unescape(item.get("snippet", "")),
                "UNREAD" in item.get("labelIds", ()),
            )
            return Mail(identifier, sender, subject, sent, start, is_unread)

        return list(filter(None, await asyncio.gather(*(summary(each["id"]) for each in listed))))

    async def mail_read(self, identifier: str) -> Mail:
        url = f"{self._mails}/messages/{segment(identifier)}"
        item = await self.get(url, params={"format": "raw"}, max_bytes=70 * 10**6)
        raw = base64.urlsafe_b64decode(item.get("raw", "") + "==")
        message = await asyncio.to_thread(message_from_bytes, raw, policy=policy.default)
        text = ""
        if part := message.get_body(("plain", "html")):
            data = part.get_payload(decode=True)
            assert isinstance(data, bytes)
            text = await self.reader.text(
                data, part.get_content_type(), "about:", part.get_content_charset()
            )
        sender, subject, sent = (str(message.get(key, "")) for key in ("from", "subject", "date"))
        to = ", ".join(str(message[key]) for key in ("to", "cc") if key in message)
        names = tuple(filter(None, (each.get_filename() for each in message.walk())))
        return Mail(identifier, sender, subject, sent, text, to=to, attachments=names)

    async def mail_post(self, letter: Letter, as_draft: bool) -> None:
        message, thread = EmailMessage(policy.SMTP.clone(max_line_length=998)), {}
        message["To"], message["Subject"] = ", ".join(letter.to), letter.subject
        if letter.cc:
            message["Cc"] = ", ".join(letter.cc)
        if letter.reply_to:
            item, headers = await self._headers(letter.reply_to)
            thread = {"threadId": item.get("threadId")}
            if original := headers.get("message-id"):
                message["In-Reply-To"] = original.strip()
                message["References"] = " ".join(
                    [*headers.get("references", "").split(), original.strip()]
                )
        message.set_content(letter.body)
        mail = {"raw": base64.urlsafe_b64encode(bytes(message)).decode(), **thread}
        if as_draft:
            await self.post(f"{self._mails}/drafts", {"message": mail})
        else:
            await self.post(f"{self._mails}/messages/send", mail)

    async def events(self, start: datetime, end: datetime, limit: int) -> list[Event]:
        span = {"timeMin": start.isoformat(), "timeMax": end.isoformat()}
        items = await self._list(
            self._events,
            "items",
            limit,
            **span,
            singleEvents="true",
            orderBy="startTime",
            maxResults=limit + 1,
        )
        return [
            Event(
                item.get("summary", "(no title)"),
                _moment(item["start"]),
                _moment(item["end"]),
                item.get("location", ""),
                tuple(each.get("email", "") for each in item.get("attendees", ())),
            )
            for item in items
            if "start" in item and "end" in item
        ]

    async def event_create(self, event: Event) -> str:
        key = "dateTime" if isinstance(event.start, datetime) else "date"
        body = {
            "summary": event.title,
            "start": {key: event.start.isoformat()},
            "end": {key: event.end.isoformat()},
            "location": event.location,
            "description": event.notes,
            "attendees": [{"email": each} for each in event.attendees],
        }
        return str(
            (await self.post(self._events, body, params={"sendUpdates": "all"})).get("htmlLink", "")
        )

    async def files_search(self, query: str, limit: int) -> list[DriveFile]:
        text = query.replace("\\", "\\\\").replace("'", "\\'")
        items = await self._list(
            self._files,
            "files",
            limit,
            q=f"(name contains '{text}' or fullText contains '{text}') and trashed = false",
            fields="nextPageToken,files(id,name,modifiedTime,webViewLink)",
            pageSize=limit + 1,
        )
        keys = "id", "name", "modifiedTime", "webViewLink"
        return [DriveFile._make(item.get(key, "") for key in keys) for item in items]

    async def file_read(self, identifier: str) -> str:
        url, shared = f"{self._files}/{segment(identifier)}", {"supportsAllDrives": "true"}
        note = ""
        media = (await self.get(url, params=shared | {"fields": "mimeType"})).get("mimeType", "")
        if not media.startswith(_NATIVE):
            reply = await self.request("GET", url, params=shared | {"alt": "media"}, timeout=120)
        elif (kind := media.removeprefix(_NATIVE)) in _EXPORTS:
            media, note = _EXPORTS[kind], "\n[This is its first sheet.]" * (kind == "spreadsheet")
            reply = await self.request(
                "GET", f"{url}/export", params={"mimeType": media}, timeout=120
            )
        else:
            raise ToolError(f"That is a Google {kind}, which has no text to read.")
        return await self.reader.text(reply.body, media) + note


def _moment(field: dict[str, str]) -> datetime | date:
    if "dateTime" in field:
        return datetime.fromisoformat(field["dateTime"])
    return date.fromisoformat(field["date"])
