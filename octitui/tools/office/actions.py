"""The tools for mail, calendar and files. Both providers' families are made of these."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import TYPE_CHECKING, Any

from octitui.agent.tool import Effect, Tool, ToolContext, ToolError
from octitui.display import one_line
from octitui.tools.results import Limit, Offset, Text, as_tool_errors, listing, page_of

if TYPE_CHECKING:
    from octitui.tools.office.account import Account, Event, Letter

Addresses = list[str] | None
_DAY = timedelta(days=1)


def _addresses(given: Addresses) -> list[str]:
    for address in given or ():
        if not re.fullmatch(r'[^\s@<>,;:"()]+@[^\s@<>,;:"()]+', address):
            raise ToolError(f'"{address}" is not one bare address, like ann@example.com.')
    return given or []


def _letter(to: list[str], subject: str, body: str, cc: Addresses, reply_to: str) -> "Letter":
    from octitui.tools.office.account import Letter

    if not to:
        raise ToolError("`to` is empty. Name a recipient.")
    return Letter(_addresses(to), _addresses(cc), " ".join(subject.split()), body, reply_to)


def _shown_letter(ctx: ToolContext, **arguments: Any) -> str:
    letter = _letter(**arguments)
    copies = f"Cc: {', '.join(letter.cc)}\n" * bool(letter.cc)
    return f"To: {', '.join(letter.to)}\n{copies}Subject: {letter.subject}\n\n{letter.body}"


def _when(text: str) -> datetime | date:
    """A time with no offset is the user's."""
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.date() if len(text.strip()) <= 10 else moment.astimezone()
    except (ValueError, OverflowError):
        raise ToolError(f'Write "{text}" as 2030-01-31 or 2030-01-31T17:00.') from None


def _instant(moment: datetime | date) -> datetime:
    return moment if isinstance(moment, datetime) else datetime.combine(moment, time()).astimezone()


def _span(start: str, end: str, length: timedelta) -> tuple[datetime | date, datetime | date]:
    """A date as the end includes that day."""
    first = _when(start) if start else date.today()
    last = _when(end) if end else first + length if isinstance(first, datetime) else first
    last = last if isinstance(last, datetime) else last + _DAY
    if _instant(last) <= _instant(first):
        raise ToolError("`end` is not after `start`.")
    is_whole_days = not isinstance(first, datetime) and not isinstance(last, datetime)
    return (first, last) if is_whole_days else (_instant(first), _instant(last))


def _event(
    title: str, start: str, end: str, attendees: Addresses, location: str, notes: str
) -> "Event":
    from octitui.tools.office.account import Event

    first, last = _span(start, end, timedelta(hours=1))
    return Event(title, first, last, location, tuple(_addresses(attendees)), notes)


def _event_line(event: "Event") -> str:
    if isinstance(event.start, datetime) and isinstance(event.end, datetime):
        start, end = event.start.astimezone(), event.end.astimezone()
        day = "" if end.date() == start.date() else f"{end:%Y-%m-%d} "
        when = f"{start:%a %Y-%m-%d %H:%M} to {day}{end:%H:%M %Z}"
    else:
        more = f" to {event.end - _DAY}" * (event.end - _DAY > event.start)
        when = f"{event.start:%a %Y-%m-%d}{more}, all day"
    people = event.attendees and f"with {', '.join(event.attendees)}"
    return " | ".join(str(part) for part in (when, event.title, event.location, people) if part)


def _shown_event(ctx: ToolContext, **arguments: Any) -> str:
    return f"{_event_line(event := _event(**arguments))}\n\n{event.notes}".strip()


def office_tools(family: str, account: Callable[[], "Account"]) -> list[Tool]:
    tools = []

    def action(effect: Effect, **options: Any) -> Callable[[Callable[..., Any]], None]:
        def add(function: Callable[..., Any]) -> None:
            function.__name__ = f"{family}__{function.__name__}"
            options["exposes"] = "private" if effect == "read" else None
            tools.append(Tool(as_tool_errors(function), family, effect, **options))

        return add

    def from_strangers(ctx: ToolContext) -> "Account":
        """Anyone can put text in a mailbox or a calendar."""
        ctx.exposures["outside"] = ctx.step.call.name
        return account()

    @action("read")
    async def mail_search(
        ctx: ToolContext, query: str = "", unread: bool = False, limit: Limit = 15
    ) -> str:
        """Search mail, as in `from:ann invoice`. With no query, list the inbox."""
        lines = [
            f"{mail.date} | {mail.sender} | {mail.subject}{' | unread' * mail.is_unread}"
            f" | id {mail.id}\n  {one_line(mail.text)}"
            for mail in await from_strangers(ctx).mail_search(query.strip(), unread, limit)
        ]
        return listing(lines, limit, "No mail matches.")

    @action("read")
    async def mail_read(ctx: ToolContext, id: Text, offset: Offset = 0) -> str:
        """Read a mail."""
        mail = await from_strangers(ctx).mail_read(id)
        head = {"From": mail.sender, "To": mail.to, "Date": mail.date, "Subject": mail.subject}
        head["Attachments"] = ", ".join(mail.attachments)
        lines = [f"{name}: {value}" for name, value in head.items() if value]
        return page_of("\n".join([*lines, "", mail.text.replace("\r\n", "\n")]), offset, ctx)

    def posting(name: str, description: str, as_draft: bool) -> None:
        async def post(
            ctx: ToolContext,
            to: list[str],
            subject: str,
            body: str,
            cc: Addresses = None,
            reply_to: str = "",
        ) -> str:
            await account().mail_post(_letter(to, subject, body, cc, reply_to), as_draft)
            return "Saved in Drafts." if as_draft else f"Sent to {', '.join(to)}."

        post.__name__, post.__doc__ = name, description
        action("send", describe=_shown_letter)(post)

    posting("mail_send", "Send a mail in plain text. `replyTo` is the id of one to answer.", False)
    posting("mail_draft", "Save a draft for the user to send.", True)

    @action("read")
    async def events(ctx: ToolContext, start: str = "", end: str = "", limit: Limit = 30) -> str:
        """List calendar events, by default today's. Give ISO dates or times, in the user's zone."""
        first, last = map(_instant, _span(start, end, _DAY))
        found = await from_strangers(ctx).events(first, last, limit)
        return listing(list(map(_event_line, found)), limit, "There are no events then.")

    @action("send", describe=_shown_event)
    async def event_create(
        ctx: ToolContext,
        title: Text,
        start: Text,
        end: str = "",
        attendees: Addresses = None,
        location: str = "",
        notes: str = "",
    ) -> str:
        """Add an event, and invite its attendees. With dates alone, it lasts all day."""
        event = _event(title, start, end, attendees, location, notes)
        return f"Added: {_event_line(event)} {await account().event_create(event)}".strip()

    @action("read")
    async def files_search(ctx: ToolContext, query: Text, limit: Limit = 15) -> str:
        """Search the user's drive, by name and content."""
        found = await account().files_search(query, limit)
        lines = [f"{each.name} | {each.modified} | {each.url} | id {each.id}" for each in found]
        return listing(lines, limit, "No file matches.")

    @action("read")
    async def file_read(ctx: ToolContext, id: Text, offset: Offset = 0) -> str:
        """Read a file of the drive as text."""
        return page_of(await account().file_read(id), offset, ctx) or "The file is empty."

    return tools
