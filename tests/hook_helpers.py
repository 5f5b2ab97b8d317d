"""Hook files, and Telegram and Slack on loopback, as their documentation describes them."""

import asyncio
import hmac
import json
import time
from contextlib import asynccontextmanager

import aiohttp
import pytest
import yaml
from aiohttp import web

from octitui.channels.automation import automation
from octitui.tools import service_calls
from octitui.tools.messaging import bot
from tests.helpers import until
from tests.web_service import WebService

SECRET, TELEGRAM_TOKEN, SLACK_TOKEN = "tide-pool", "4242:AAtelegram-token", "xoxb-1234-slack"
SAY = {"type": "notify", "notifyChannels": ["chat:current"], "message": "fired"}
WEBHOOK = {"type": "webhook", "path": "in", "secret": "HOOK_SECRET"}


def write_hook(home, name, trigger, action=SAY, **more):
    trigger = {"type": trigger} if isinstance(trigger, str) else trigger
    path = home / "hooks" / f"{name}.yaml"
    path.write_text(yaml.safe_dump({"trigger": trigger, "action": action, **more}, sort_keys=False))
    return path


def shell(command):
    return {"type": "execute_tool", "tool": "shell", "args": {"command": command}}


def when(field, operator, value):
    return {"field": field, "operator": operator, "value": value}


async def log_of(engine, name=""):
    """Oldest first, once nothing runs."""
    await engine.hooks.settle()
    return (await (await engine.hooks.runner()).store.entries(name))[::-1]


def listen_to(engine):
    told = []
    engine.hooks.messenger.terminal = lambda text, level: told.append(text)
    return told


def signed(body, secret=SECRET):
    return {"X-Hub-Signature-256": "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()}


class Running:
    def __init__(self, engine, http):
        self.engine, self.http, self.told = engine, http, []

    async def post(self, body=b"{}", headers=None, path="in", sign=True):
        address = await until(lambda: self.engine.hooks.webhook_address)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {**(signed(body) if sign else {}), **(headers or {})}
        async with self.http.post(address + path, data=body, headers=headers) as self.reply:
            return self.reply.status


@asynccontextmanager
async def running(engine):
    async with aiohttp.ClientSession() as http:
        found = Running(engine, http)
        async with automation(engine, lambda text, level: found.told.append(text), 0):
            yield found


class Services(WebService):
    """Telegram's Bot API and Slack's Web API."""

    def __init__(self):
        super().__init__()
        self.updates = []
        ok, telegram = {"ok": True}, f"POST /bot{TELEGRAM_TOKEN}"
        self.on(f"{telegram}/getMe", {**ok, "result": {"id": 4242, "username": "octo_bot"}})
        self.on(f"{telegram}/getUpdates", self._updates)
        self.on("POST /bot.*/sendMessage", {**ok, "result": {"message_id": 1}})
        self.on("POST /slack/auth.test", {**ok, "user_id": "UBOT"})
        self.on("POST /slack/chat.postMessage", ok)

    def _updates(self, request):
        time.sleep(0.02)
        fresh = [each for each in self.updates if each["update_id"] >= request.json["offset"]]
        return {"ok": True, "result": fresh}

    def write_to_bot(self, text, user=555, chat=None):
        message = {"text": text, "from": {"id": user}, "chat": {"id": chat or user}}
        self.updates.append({"update_id": 100 + len(self.updates), "message": message})

    @property
    def telegrams(self):
        return [each.json for each in self.sent("POST /bot.*/sendMessage")]

    @property
    def slacks(self):
        return [each.json for each in self.sent("POST /slack/chat.postMessage")]

    async def telegram_says(self, text):
        return (await until(lambda: [m for m in self.telegrams if text in m["text"]]))[-1]


@pytest.fixture
def services(home, monkeypatch):
    monkeypatch.setattr(bot, "SEND_SECONDS", 0)
    monkeypatch.setattr(service_calls, "RETRY_WAITS", (0.01, 0.01))
    with Services() as server:
        for name, value in {
            "HOOK_SECRET": SECRET,
            "TELEGRAM_BOT_TOKEN": TELEGRAM_TOKEN,
            "SLACK_BOT_TOKEN": SLACK_TOKEN,
            "N8N_API_KEY": "n8n-key-123456",
        }.items():
            monkeypatch.setenv(name, value)
        server.settings = {
            "hooks": {"port": 0},
            "telegram": {"url": server.url},
            "slack": {"url": f"{server.url}/slack"},
            "n8n": {"url": server.url},
        }

        def let_in(kind, *users):
            server.settings[kind]["users"] = list(users)
            (home / "config.yaml").write_text(yaml.safe_dump(server.settings))

        server.let_in = let_in
        let_in("telegram")
        yield server


@asynccontextmanager
async def slack_socket(services):
    """Yields a queue of the connections that the bot makes, each greeted."""
    connections, closing = asyncio.Queue(), asyncio.Event()

    async def connect(request):
        await (socket := web.WebSocketResponse(timeout=0.1)).prepare(request)
        await socket.send_json({"type": "hello"})
        connections.put_nowait(socket)
        await closing.wait()
        return socket

    (app := web.Application()).router.add_get("/link", connect)
    await (runner := web.AppRunner(app, shutdown_timeout=0.1)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"ws://127.0.0.1:{runner.addresses[0][1]}/link"
    services.on("POST /slack/apps.connections.open", {"ok": True, "url": url})
    try:
        yield connections
    finally:
        closing.set()
        await runner.cleanup()
