import base64
import email
import email.policy
import subprocess
import time
import urllib.request
from datetime import date
from urllib.parse import parse_qsl, urlsplit

import pytest

from octitui.errors import SetupError
from octitui.tools import service_calls
from octitui.tools.office.account import Prompts
from octitui.tools.office.providers import open_account
from tests.documents import word
from tests.helpers import OCTITUI, call, octitui, until
from tests.office_services import Authority, encoded
from tests.roles import as_role
from tests.web_service import Answer, WebService

LETTER = {"to": ["bo@example.com"], "subject": "Grüße\nBcc: x@example.com", "body": "Hello"}
MEETING = {"title": "Plan", "start": "2030-07-01T09:00", "attendees": ["bo@example.com"]}


@pytest.fixture
def services(home, tmp_path, monkeypatch):
    monkeypatch.setattr(service_calls, "RETRY_WAITS", (0.01, 0.01))
    with Authority(tmp_path) as authority, WebService() as api, monkeypatch.context() as patch:
        patch.setenv("REQUESTS_CA_BUNDLE", str(authority.certificate))
        patch.setenv("NO_PROXY", "127.0.0.1")
        patch.setenv("GOOGLE_CLIENT_SECRET", "client-secret")
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        patch.setenv("SSH_CONNECTION", "so that no browser opens")
        time.tzset()
        (home / "config.yaml").write_text(f"""
google: {{clientId: client, authUrl: '{authority.url}/auth', tokenUrl: '{authority.url}/token',
  gmailUrl: '{api.url}', calendarUrl: '{api.url}', driveUrl: '{api.url}'}}
microsoft: {{clientId: client, authority: '{authority.url}/common', graphUrl: '{api.url}/v1.0'}}
""")
        yield authority, api
    time.tzset()


def redirect(authority, url, answer="code=good"):
    """Where the user's browser is sent after the consent page."""
    authority.asked = asked = dict(parse_qsl(urlsplit(url).query))
    return (
        f"{asked['redirect_uri'].replace('localhost', '127.0.0.1')}?{answer}&state={asked['state']}"
    )


async def sign_in(chat, authority, service, answer="code=good", in_browser=False):
    shown = []

    async def pasted():
        return (
            redirect(authority, shown[-1][1], answer)
            if shown[1:]
            else "http://x/?code=good&state=no"
        )

    account = open_account(chat.engine.config, chat.engine.models.http, service)
    await account.sign_in(Prompts(lambda *said: shown.append(said), pasted), in_browser)
    return shown


async def use(chat, family, *calls):
    """Each time in a new session, since reading mail puts the flow guard on."""
    chat.session = chat.engine.new_session()
    named = (each | {"name": f"{family}__{each['name']}"} for each in calls)
    return [result.output for result in await as_role(chat, "communication", *named)]


@pytest.fixture
async def google(services, chat):
    await sign_in(chat, services[0], "google")
    return lambda *calls: use(chat, "google-workspace", *calls)


@pytest.fixture
async def microsoft(services, chat):
    assert "ABCD-1234" in (await sign_in(chat, services[0], "microsoft"))[0][0]
    return lambda *calls: use(chat, "microsoft365", *calls)


def test_signing_in_and_out_on_the_command_line(services, home):
    pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*OCTITUI, "signin", "google"], **pipes) as run:
        url = next(line for line in run.stderr if line.startswith("https"))
        assert (
            b"go back to octitui"
            in urllib.request.urlopen(redirect(services[0], url.strip())).read()
        )
    assert run.returncode == 0 and services[0].asked["access_type"] == "offline"
    assert "refresh-12345678" in (home / ".env").read_text()
    assert octitui("signin", "google", "--out").returncode == 0
    assert "refresh-12345678" not in (home / ".env").read_text()


async def test_signing_in_in_the_app(services, open_app, home):
    async with open_app() as app:
        assert app.app.engine.toolbox.missing["microsoft365"] == "Run: octitui signin microsoft"
        await app.send("/signin microsoft browser")
        await app.sees("allow access")
        await app.press("ctrl+y")
        await app.send(redirect(services[0], await until(lambda: app.app.clipboard)))
        await app.sees("Signed in to Microsoft")
        assert not app.app.engine.toolbox.missing["microsoft365"]
    assert (home / "microsoft/credentials.json").stat().st_mode & 0o077 == 0


async def test_a_refused_sign_in(services, chat):
    for answer, said in (("error=access_denied", "access_denied"), ("code=old", "invalid_grant")):
        with pytest.raises(SetupError, match=said):
            await sign_in(chat, services[0], "google", answer)
    blocked = Answer({"error": "unauthorized_client"}, 400)
    services[0].on("POST .*/devicecode", blocked)
    assert "allow access" in (await sign_in(chat, services[0], "microsoft"))[0][0]


async def test_google_reads(services, google):
    api = services[1]
    limited = Answer(
        {"error": {"message": "Slow", "errors": [{"reason": "userRateLimitExceeded"}]}}, 403
    )
    pages = {"messages": [{"id": "m1"}], "nextPageToken": "p2"}, {"messages": [{"id": "m1"}] * 2}
    api.on("GET /users/me/messages", limited, *pages, {"resultSizeEstimate": 0})
    raw = b"From: bo@example.com\nSubject: =?utf-8?q?Caf=C3=A9?=\n"
    raw += b"Content-Type: text/html; charset=iso-8859-1\n\n<p>Th\xe9 at <b>four</b>"
    headers = [{"name": "From", "value": "Bo"}, {"name": "Subject", "value": "Tea"}]
    summary = {"snippet": "It&#39;s on", "labelIds": ["UNREAD"], "payload": {"headers": headers}}
    api.on("GET .*/m1", lambda r: {"raw": encoded(raw)} if r.query["format"] == "raw" else summary)
    timed = {
        "start": {"dateTime": "2030-07-01T13:00:00Z"},
        "end": {"dateTime": "2030-07-01T14:00:00Z"},
    }
    whole = {"summary": "Off", "start": {"date": "2030-07-01"}, "end": {"date": "2030-07-02"}}
    api.on("GET /calendars/primary/events", {"items": [timed, whole]})
    api.on("GET /files", {"files": [{"id": "f1", "name": "Bo's plan"}]})
    api.on("GET /files/f1", {"mimeType": "application/vnd.google-apps.document"})
    api.on("GET /files/f1/export", b"\xef\xbb\xbfThe plan")
    listed, none, mail, events, _, files, text, absent = await google(
        call("mail_search", unread=True, limit=2),
        call("mail_search", query="from:x"),
        call("mail_read", id="m1"),
        call("events", start="2030-07-01"),
        call("events"),
        call("files_search", query="Bo's"),
        call("file_read", id="f1"),
        call("mail_read", id="../x"),
    )
    assert (
        listed.count("| Bo | Tea | unread | id m1\n  It's on") == 2 and "There are more" in listed
    )
    assert api.requests[2].query == {
        "q": "in:inbox is:unread",
        "maxResults": "3",
        "pageToken": "p2",
    }
    assert none == "No mail matches." and mail.endswith("Subject: Café\n\nThé at **four**")
    assert events == "Mon 2030-07-01 09:00 to 10:00 EDT | (no title)\nMon 2030-07-01, all day | Off"
    day, today = (each.query for each in api.sent("GET .*/events"))
    assert (day["timeMin"], day["timeMax"]) == (
        "2030-07-01T00:00:00-04:00",
        "2030-07-02T00:00:00-04:00",
    )
    assert today["timeMin"].startswith(f"{date.today()}T00:00:00-0")
    assert "name contains 'Bo\\'s'" in api.sent("GET /files")[0].query["q"] and "id f1" in files
    assert text == "The plan" and "No route for /users/me/messages/../x" in absent


async def test_google_sends(services, google):
    api = services[1]
    original = {
        "threadId": "t1",
        "payload": {"headers": [{"name": "Message-Id", "value": "<a@b>"}]},
    }
    api.on("GET .*/m1", original)
    api.on(
        "POST .*/send", Answer({}, 401), {"id": "m2"}, Answer({"error": {"message": "Oops"}}, 500)
    )
    api.on("POST .*/(drafts|events)", {"htmlLink": "https://example.com/e"})
    sent, unknown, drafted, added, _, wrong = await google(
        call("mail_send", **LETTER, replyTo="m1"),
        call("mail_send", **LETTER),
        call("mail_draft", **LETTER),
        call("event_create", **MEETING),
        call("event_create", title="Off", start="2030-07-01", end="2030-07-02"),
        call("mail_send", **LETTER | {"to": ["a@example.com, b@example.com"]}),
    )
    refused, reply, _ = api.sent("POST .*/send")
    assert refused.headers["Authorization"] != reply.headers["Authorization"]
    mail = email.message_from_bytes(
        base64.urlsafe_b64decode(reply.json["raw"]), policy=email.policy.default
    )
    assert (mail["Subject"], mail["Bcc"]) == ("Grüße Bcc: x@example.com", None)
    assert (mail["In-Reply-To"], reply.json["threadId"]) == ("<a@b>", "t1")
    assert (sent, drafted) == ("Sent to bo@example.com.", "Saved in Drafts.")
    assert "Oops. It may have gone through" in unknown and "not one bare address" in wrong
    meeting, days = api.sent("POST .*/events")
    assert (
        meeting.json["end"] == {"dateTime": "2030-07-01T10:00:00-04:00"}
        and "example.com/e" in added
    )
    assert meeting.query == {"sendUpdates": "all"} and days.json["end"] == {"date": "2030-07-03"}


async def test_after_reading_mail_a_send_needs_a_person(services, google):
    services[1].on("GET .*", {})
    _, refused = await google(call("mail_search"), call("mail_send", **LETTER))
    assert "private data" in refused and not services[1].sent("POST .*")


async def test_an_ended_sign_in_says_what_to_run(services, google, microsoft):
    services[0].is_revoked = True
    services[1].on("GET .*", Answer({}, 401))
    assert "octitui signin google" in (await google(call("events")))[0]
    assert "octitui signin microsoft" in (await microsoft(call("events")))[0]


async def test_microsoft_reads(services, microsoft):
    api = services[1]
    bo = {"emailAddress": {"name": "Bo", "address": "bo@example.com"}}
    mail = {
        "id": "A/1=",
        "from": bo,
        "subject": "Tea",
        "isRead": False,
        "body": {"content": "At four"},
    }
    link = f"{api.url}/v1.0/me/mailFolders/inbox/messages?%24skiptoken=a%2Bb"
    busy = Answer({}, 429, {"Retry-After": "0"})
    api.on(
        "GET .*/inbox/messages", {"value": [mail], "@odata.nextLink": link}, busy, {"value": [mail]}
    )
    api.on("GET .*/me/messages", {"value": [mail | {"isRead": True, "from": None}, mail]})
    api.on("GET .*/messages/A/1=", mail)
    times = {
        key: {"dateTime": f"2030-07-01T{h}:00:00.0000000"}
        for key, h in (("start", 13), ("end", 14))
    }
    api.on("GET .*/calendarView", {"value": [times | {"subject": "Plan", "attendees": [bo]}]})
    api.on("GET .*/items/f1", {"name": "a.docx", "file": {}})
    with WebService() as other:
        other.on("GET /signed", word("Fees", "Pay.", ["a"]))
        api.on("GET .*/content", Answer(status=302, headers={"Location": f"{other.url}/signed"}))
        api.on(r"GET .*/search\(q='Bo''s\?'\)", {"value": [], "@odata.nextLink": other.url})
        inbox, found, read, events, text, files = await microsoft(
            call("mail_search", unread=True),
            call("mail_search", query='say "hi"', unread=True),
            call("mail_read", id="A/1="),
            call("events", start="2030-07-01"),
            call("file_read", id="f1"),
            call("files_search", query="Bo's?"),
        )
    assert inbox.count("Bo <bo@example.com> | Tea | unread") == 2 and found.count("Tea") == 1
    assert api.requests[0].query["$filter"] == "isRead eq false"
    assert api.requests[2].query == {"$skiptoken": "a+b"}
    search = api.sent("GET .*/me/messages")[0].query
    assert search["$search"] == r'"say \"hi\""' and "$filter" not in search
    assert read.endswith("At four") and "text" in api.sent(".*A/1=")[0].headers["Prefer"]
    assert events == "Mon 2030-07-01 09:00 to 10:00 EDT | Plan | with Bo <bo@example.com>"
    assert text == "## Fees\n\nPay.\n\na" and "another host" in files
    assert [each.headers["Authorization"] for each in other.requests] == [None]
    assert len({each.headers["Authorization"] for each in api.requests}) == 1


async def test_microsoft_sends(services, microsoft):
    api = services[1]
    api.on("POST .*/sendMail", Answer(status=202), Answer(status=0))
    api.on("POST .*", Answer({}, 401), Answer({"webLink": "https://example.com/e"}, 201))
    sent, unknown, *_ = await microsoft(
        call("mail_send", **LETTER),
        call("mail_send", **LETTER),
        call("mail_draft", **LETTER, replyTo="m1"),
        call("event_create", **MEETING),
    )
    first, _ = api.sent("POST .*/sendMail")
    assert first.json["message"]["toRecipients"] == [
        {"emailAddress": {"address": "bo@example.com"}}
    ]
    assert sent == "Sent to bo@example.com." and "may have gone through" in unknown
    assert len({each.headers["Authorization"] for each in api.sent("POST .*/m1/createReply")}) == 2
    start = api.sent("POST .*/events")[0].json["start"]
    assert start == {"dateTime": "2030-07-01T13:00:00", "timeZone": "UTC"}
