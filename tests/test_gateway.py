"""The /agent routes, keys, pipelines, and the guards on every request."""

import asyncio
import io
import json
import re
import signal
import subprocess

import aiohttp
import pytest
from fastapi import FastAPI

from octitui.processes.listening import listening
from octitui.server import create_app, gateway
from octitui.server.keys import Terms
from tests.helpers import MODEL, OCTITUI, octitui
from tests.protocol_kit import write_files, write_protocol
from tests.remote_client import Client, say, served, text_of

SKILL = "---\nname: {0}\ndescription: Tells the {0} for a city.\n{1}---\nSay that it is sunny.\n"


@pytest.fixture
async def client(home, open_chat):
    needs = {"weather": "", "tides": "requires: {env: [TIDE_API_KEY]}\n", "diary": ""}
    write_files(
        home / "skills",
        {f"{name}/SKILL.md": SKILL.format(name, more) for name, more in needs.items()},
    )
    (home / "config.yaml").write_text(
        "gateway: {skills: [weather, tides], origins: ['https://shop.example']}"
    )
    async with served((await open_chat()).engine) as client:
        yield client


async def test_ask_runs_only_published_skills_and_reports_a_missing_key(client, model):
    model.rules += [
        {"system": "Choose the skills", "user": f"Request:.*{name}", "text": name}
        for name in ("weather", "tides", "diary")
    ]
    found = await client.call("/agent/ask", {"query": "the weather in a city"})
    assert (found["success"], found["skill"], 0 < found["confidence"] <= 1) == (
        True,
        "weather",
        True,
    )
    blocked = await client.call("/agent/ask", {"query": "the tides for a city"})
    assert (blocked["success"], blocked["type"], blocked["missing"][0]["key"]) == (
        False,
        "credential_missing",
        "TIDE_API_KEY",
    )
    direct = await client.call("/agent/ask", {"query": "the diary for a city"})
    assert (direct["response"], direct["skill"], direct["confidence"]) == ("ok", None, None)
    await client.call("/agent/feedback", {"skillName": "weather", "positive": True})
    await client.call("/agent/feedback", {"skillName": "diary", "positive": True}, 400)
    listed = (await client.call("/agent/skills"))["skills"]
    assert [(each["name"], each["rating"], each["invocations"]) for each in listed] == [
        ("tides", 3, 0),
        ("weather", 3.1, 1),
    ]
    assert [each["name"] for each in (await client.call("/agent/skills/export"))["skills"]] == [
        "weather",
        "tides",
    ]
    assert (await client.call("/agent/health", headers={}))["skills"] == 2


async def test_a_session_keeps_fifty_messages_for_thirty_minutes(client, model, monkeypatch):
    model.rules.append({"system": "Choose the skills", "text": "none"})
    first = await client.call("/agent/ask", {"query": "number 0", "metadata": {"a": 1}})
    same = {"sessionId": first["sessionId"]}
    for number in range(1, 30):
        last = await client.call(
            "/agent/ask", {"query": f"number {number}", "metadata": {"b": number}, **same}
        )
    _, *said = model.requests[-1]["body"]["messages"]
    assert (len(said), said[0]["content"], last["metadata"]) == (49, "number 5", {"a": 1, "b": 29})
    other = await (await client.with_key()).call("/agent/ask", {"query": "number", **same})
    monkeypatch.setattr(gateway, "IDLE_SECONDS", 0)
    expired = await client.call("/agent/ask", {"query": "number", **same})
    assert (
        len({first["sessionId"], last["sessionId"], other["sessionId"], expired["sessionId"]}) == 3
    )


async def test_sync_takes_only_the_configured_source(client, open_chat, tmp_path, monkeypatch):
    monkeypatch.setenv("OCTITUI_CLOUD_KEY", client.key)
    chat = await open_chat(home=tmp_path / "second")
    chat.configure(f"gateway: {{cloudUrl: '{client.url}'}}")
    async with served(chat.engine) as second:
        await second.call("/agent/sync", {"cloudUrl": second.url}, 400)
        assert sorted((await second.call("/agent/sync", {}))["added"]) == ["tides", "weather"]


async def test_a_registered_key_works_between_approval_and_revocation(client, home):
    await client.call("/agent/register", {"email": "no address"}, 400, headers={})
    made = await client.call("/agent/register", {"email": "a@example.com"}, 201, headers={})
    guest = {"headers": {"X-API-Key": made["apiKey"]}}
    assert "approval" in (await client.call("/agent/skills", status=401, **guest))["error"]
    await asyncio.to_thread(octitui, "keys", "approve", "a@example.com")
    for _ in range(10):
        await client.call("/agent/skills", **guest)
    assert 0 < (await client.call("/agent/skills", status=429, **guest))["retryAfter"] <= 60
    await asyncio.to_thread(octitui, "keys", "revoke", made["apiKey"])
    await client.call("/agent/skills", status=401, **guest)
    assert not [
        path for path in home.glob("server.db*") if made["apiKey"].encode() in path.read_bytes()
    ]
    small = await client.with_key(per_day=1)
    await small.call("/api/agents")
    await client.chats.keys._database.commit()
    await small.call("/api/agents", status=402)


async def test_every_route_but_two_needs_a_key(client):
    routes = [each for each in create_app(client.chats.engine).routes if hasattr(each, "methods")]
    is_open = set()
    for route in routes:
        method, path = max(route.methods), re.sub("{.*?}", "x", route.path)
        if (await client.http.request(method, client.url + path)).status != 401:
            is_open.add(path)
    assert len(routes) > 15
    assert is_open == {"/agent/health", "/agent/register", "/octavus-stream/info"}


async def test_foreign_pages_and_bad_bodies_are_refused_with_the_reason(client):
    for name, value in (
        ("Host", "shop.example"),
        ("Origin", "https://other.example"),
        ("Origin", "null"),
    ):
        assert (
            name in (await client.call("/agent/health", status=403, headers={name: value}))["error"]
        )
    with pytest.raises(aiohttp.WSServerHandshakeError):
        await client.http.ws_connect(f"{client.url}/octavus", origin="https://other.example")
    listed = await client.http.get(
        f"{client.url}/agent/health", headers={"Origin": "https://shop.example"}
    )
    assert listed.headers["Access-Control-Allow-Origin"] == "https://shop.example"
    for data, status, reason in (
        (b"{", 400, "truncated"),
        (b'{"query": 5}', 400, "$.query"),
        (b'{"query": "\xff"}', 400, "JSON"),
        (b'{"query": "a", "metadata": {"a": ' + b"[" * 100_000, 400, "JSON"),
        (b" " * 5_000_000, 413, "4,194,304"),
    ):
        assert (
            reason
            in (await client.call("/agent/ask", status=status, data=io.BytesIO(data)))["error"]
        )
    assert "/gone" in (await client.call("/gone", status=404))["error"]


async def test_a_pipeline_waits_for_its_callers_answer(client, model):
    stages = [
        {"name": name, "role": "writing", "prompt": name, "requiresApproval": name == "Plan"}
        for name in ("Plan", "Write")
    ]
    job = {"title": "Notes", "description": "Write notes"}
    assert (
        "no template"
        in (await client.call("/api/pipelines", job | {"templateName": "gone"}, 400))["error"]
    )
    started = await client.call("/api/pipelines", job | {"stages": stages}, 202)
    path = f"/api/pipelines/{started['id']}"

    async def settled():
        while (state := await client.call(path))["status"] == "running":
            await asyncio.sleep(0.02)
        return state["status"], [each["name"] for each in state["stages"]]

    assert await settled() == ("awaiting_approval", ["Plan"])
    await (await client.with_key()).call(f"{path}/answer", {"answer": "approve"}, 404)
    await client.call(f"{path}/answer", {"answer": "retry"}, 409)
    await client.call(f"{path}/answer", {"answer": "approve"})
    assert await settled() == ("completed", ["Plan", "Write"])


async def test_it_mounts_in_fastapi(chat):
    outer, inner = FastAPI(), create_app(chat.engine)
    outer.mount("/ai", inner)
    _, key = await inner.state.chats.keys.create(Terms("tests"))
    async with listening(outer, "127.0.0.1", 0, "") as port, aiohttp.ClientSession() as http:
        client = Client(http, f"http://127.0.0.1:{port}/ai", None, key)
        session = await client.session("octitui")
        assert text_of(await client.stream(session, say("do it"))) == "ok"
        wanted = {
            "sessionId": session,
            "files": [{"filename": "a.txt", "mediaType": "text/plain", "size": 1}],
        }
        [file] = (await client.call("/api/files/upload-urls", wanted))["files"]
        assert (await http.put(file["uploadUrl"], data=b"a")).status == 200


async def test_start_serves_a_folder_and_stops_cleanly(model):
    write_protocol()
    key = octitui("keys", "create").stdout.strip()
    command = [*OCTITUI, "start", "--port", "0", "--protocol", "shop", "-m", MODEL]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[-1]
            async with aiohttp.ClientSession() as http:
                client = Client(http, url, None, key)
                assert text_of(await client.stream(await client.session("shop"), say("Hi"))) == "ok"
            second = octitui("start", "--port", url.rpartition(":")[2])
            assert (second.returncode, "is in use" in second.stderr) == (2, True)
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.stderr.read().split()[-1], process.wait()) == ("Stopped.", 0)
    assert json.loads(octitui("keys", "list", "--json").stdout)[0]["usedToday"] == 2
