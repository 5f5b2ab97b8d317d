"""A caller of the server, which holds every stream to the rules that the Octavus SDK has."""

import json
from contextlib import asynccontextmanager

import aiohttp

from octitui.server.app import serving
from octitui.server.keys import Terms

# Each event's required fields, then its optional ones.
_FIELDS = {
    "start": ("messageId executionId", ""),
    "finish": ("finishReason", "executionId"),
    "error": ("errorType message source retryable", "retryAfter provider tool"),
    "block-start": ("blockId blockName blockType display", "description outputToChat thread"),
    "block-end": ("blockId", ""),
    "text-start": ("id", "responseType"),
    "text-delta": ("id delta", ""),
    "reasoning-delta": ("id delta", ""),
    **dict.fromkeys(("text-end", "reasoning-start", "reasoning-end"), ("id", "")),
    "tool-input-start": ("toolCallId toolName", "title"),
    "tool-input-delta": ("toolCallId inputTextDelta", ""),
    "tool-input-end": ("toolCallId", ""),
    "tool-input-available": ("toolCallId toolName input", ""),
    "tool-output-available": ("toolCallId output", ""),
    "tool-output-error": ("toolCallId error", ""),
    "source": ("sourceType id url", "title"),
    "file-available": ("id mediaType url", "filename size toolCallId"),
    "resource-update": ("name value", ""),
    "tool-request": ("toolCalls", ""),
    "client-tool-request": ("executionId toolCalls", ""),
}


def well_ordered(events):
    assert events[0]["type"] == "start"
    assert [each for each in events if each["type"] in ("finish", "error")] == events[-1:]
    part = None
    for each in events:
        required, optional = map(str.split, _FIELDS[kind := each["type"]])
        assert {*required} <= each.keys() <= {"type", *required, *optional}, each
        assert all(value is not None or name in ("output", "value") for name, value in each.items())
        if kind.startswith(("text-", "reasoning-")):
            assert part == (None if kind.endswith("start") else each["id"]), each
            part = None if kind.endswith("end") else each["id"]
        else:
            assert part is None, each
    return events


def kinds(events):
    """Runs of deltas count once."""
    names = [each["type"] for each in events]
    return [
        name
        for name, last in zip(names, ["", *names], strict=False)
        if not (name == last and "delta" in name)
    ]


def text_of(events):
    return "".join(each["delta"] for each in events if each["type"] == "text-delta")


def say(text):
    return {"triggerName": "user-message", "input": {"USER_MESSAGE": text}}


class Client:
    def __init__(self, http, url, chats, key):
        self.http, self.url, self.chats, self.key = http, url, chats, key
        self.headers = {"Authorization": f"Bearer {key}"}

    async def with_key(self, **terms):
        _, key = await self.chats.keys.create(Terms("other", **terms))
        return Client(self.http, self.url, self.chats, key)

    async def call(self, path, body=None, status=200, **options):
        options = {"headers": self.headers, "json": body} | options
        method = "GET" if body is None and "data" not in options else "POST"
        async with self.http.request(method, self.url + path, **options) as response:
            assert response.status == status, await response.text()
            return await response.json()

    async def session(self, agent, **input):
        return (await self.call("/api/agent-sessions", {"agentId": agent, "input": input}))[
            "sessionId"
        ]

    def post(self, session, body):
        url = f"{self.url}/api/agent-sessions/{session}/trigger"
        return self.http.post(url, json=body, headers=self.headers)

    async def stream(self, session, body):
        async with self.post(session, body) as response:
            assert response.content_type == "text/event-stream", await response.text()
            *frames, done, rest = (await response.text()).split("\n\n")
        assert (done, rest) == ("data: [DONE]", "")
        return well_ordered(
            [json.loads(frame.removeprefix("data: ")) for frame in frames if frame[0] != ":"]
        )

    def socket(self, session):
        return self.http.ws_connect(f"{self.url}/octavus?sessionId={session}", headers=self.headers)


async def until_end(socket):
    events = [await socket.receive_json()]
    while events[-1]["type"] not in ("finish", "error"):
        events.append(await socket.receive_json())
    return events


@asynccontextmanager
async def served(engine, key=None):
    async with (
        serving(engine, 0, "", lambda *_: None) as (url, chats),
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
    ):
        yield Client(http, url, chats, key or (await chats.keys.create(Terms("tests")))[1])
