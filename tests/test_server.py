"""The Octavus API: sessions, streams, sockets and files."""

import asyncio
import base64
import json
import re
import socket
from urllib.parse import urlsplit

import aiohttp
import pytest

from octitui.server import outbox
from tests.helpers import call, until
from tests.protocol_kit import ANSWER, ASK, ORDERS, TEXT, write_files, write_protocol, write_worker
from tests.remote_client import Client, kinds, say, served, text_of, until_end, well_ordered

BLOCK = ["block-start", "block-end"]
TEXT_PART = ["text-start", "text-delta", "text-end"]
CALL = ["tool-input-start", "tool-input-end", "tool-input-available"]
SLOW = {"user": "slow", "text": "word " * 2000, "rate": 100}


@pytest.fixture
def shop(home):
    return lambda **parts: write_protocol(home / "protocols/shop", **parts)


@pytest.fixture
async def client(chat):
    async with served(chat.engine) as client:
        yield client


def two_calls(shop, model):
    shop(tools=ORDERS, agent={"tools": ["find-order"], "agentic": True})
    model.rules.append({"role": "user", "calls": [call("find-order", orderNo=n) for n in (1, 2)]})


async def test_a_trigger_streams_in_order_and_leaves_its_history(client, shop, model):
    keep = {
        "block": "set-resource",
        "resource": "LAST",
        "value": "SAID",
        "display": "title",
        "title": "Keeping",
    }
    shop(
        input={"SHOP": TEXT},
        variables={"SAID": TEXT},
        resources={"LAST": {}},
        blocks={"Ask": ASK, "Answer": ANSWER | {"output": "SAID"}, "Keep": keep},
    )
    model.rules.append({"thinking": "Hm.", "text": "Green tea."})
    assert (
        "SHOP is missing"
        in (await client.call("/api/agent-sessions", {"agentId": "shop"}, 400))["error"]
    )
    events = await client.stream(
        session := await client.session("shop", SHOP="Leaf"), say("Which?")
    )
    reasoning = [name.replace("text", "reasoning") for name in TEXT_PART]
    assert kinds(events) == [
        "start",
        *BLOCK,
        BLOCK[0],
        *reasoning,
        *TEXT_PART,
        BLOCK[1],
        BLOCK[0],
        "resource-update",
        BLOCK[1],
        "finish",
    ]
    assert (events[-4]["display"], events[-4]["description"], events[-3]["value"]) == (
        "description",
        "Keeping",
        "Green tea.",
    )
    state = await client.call(f"/api/agent-sessions/{session}")
    assert [state[name] for name in ("input", "variables", "resources")] == [
        {"SHOP": "Leaf"},
        {"SAID": "Green tea."},
        {"LAST": "Green tea."},
    ]
    assert [(m["role"], m["content"]) for m in state["messages"]] == [
        ("user", "Which?"),
        ("assistant", "Green tea."),
    ]
    _, answer = (await client.call(f"/api/agent-sessions/{session}?format=ui"))["messages"]
    assert (answer["id"], [part["type"] for part in answer["parts"]]) == (
        events[0]["messageId"],
        ["reasoning", "text", "operation"],
    )


async def test_the_client_tool_handshake_over_http(client, shop, model):
    two_calls(shop, model)
    events = await client.stream(session := await client.session("shop"), say("Orders?"))
    assert kinds(events)[3:] == [BLOCK[0], *CALL, *CALL, "tool-request", "finish"]
    assert events[-1]["finishReason"] == "tool-calls"
    first, second = events[-2]["toolCalls"]
    assert (first["toolName"], first["args"], first["source"]) == (
        "find-order",
        {"orderNo": 1},
        "llm",
    )

    def results(*each, execution=events[0]["executionId"]):
        return say("Orders?") | {"executionId": execution, "toolResults": each}

    path = f"/api/agent-sessions/{session}/trigger"
    await client.call(path, results(execution="gone"), 409)
    await client.call(path, results({"toolCallId": "gone"}), 400)
    again = await client.stream(
        session, results({"toolCallId": second["toolCallId"], "error": "Lost"})
    )
    assert (again[0], again[1]["toolCalls"]) == (events[0], [first])
    rest = await client.stream(
        session, results({"toolCallId": first["toolCallId"], "result": {"sent": True}})
    )
    assert kinds(rest) == ["start", *TEXT_PART, BLOCK[1], "finish"]
    assert rest[-2]["blockId"] == events[3]["blockId"]
    assert [each["content"] for each in model.requests[-1]["body"]["messages"][-2:]] == [
        '{"sent":true}',
        "Lost",
    ]


async def test_the_socket_continues_stops_and_finds_its_history_again(
    client, shop, model, open_chat
):
    model.rules.append(SLOW)
    two_calls(shop, model)
    async with client.socket(session := await client.session("shop")) as peer:
        await peer.send_json({"type": "trigger", **say("Orders?")})
        *_, request, finish = well_ordered(await until_end(peer))
        assert (request["type"], finish["finishReason"]) == (
            "client-tool-request",
            "client-tool-calls",
        )
        results = [{"toolCallId": each["toolCallId"], "result": 1} for each in request["toolCalls"]]
        await peer.send_json(
            {"type": "continue", "executionId": request["executionId"], "toolResults": results}
        )
        assert text_of(well_ordered(await until_end(peer))) == "ok"

        await peer.send_json({"type": "trigger", **say("slow")})
        while (await peer.receive_json())["type"] != "text-delta":
            pass
        await peer.send_json({"type": "stop"})
        await peer.send_json({"type": "finish"})  # its refusal marks the end of what was sent
        assert set(kinds(await until_end(peer))) <= {"text-delta", "error"}
        await until(lambda: model.requests[-1].get("client_left"))
    async with served((await open_chat()).engine, client.key) as later:
        messages = (await later.call(f"/api/agent-sessions/{session}?format=ui"))["messages"]
        assert [each["role"] for each in messages] == ["user", "assistant"] * 2
        assert messages[-1]["parts"][0]["text"].startswith("word")
        model.rules.clear()
        await later.stream(session, say("And now?"))
        assert len(model.requests[-1]["body"]["messages"]) == 9


async def test_sockjs_takes_its_key_in_init_and_relays_custom_events(client, shop):
    shop()
    session, url = await client.session("shop"), f"{client.url}/octavus-stream"
    assert (await client.call("/octavus-stream/info", headers={}))["websocket"]
    async with (
        client.http.ws_connect(f"{url}/000/abc/websocket") as framed,
        client.socket(session) as plain,
    ):

        async def send(**message):
            await framed.send_json([json.dumps(message)])

        assert await framed.receive_str() == "o"
        await send(type="init", sessionId=session, key=client.key)
        await send(type="trigger", **say("Hi"))
        events = []
        while not events or events[-1]["type"] != "finish":
            events += map(json.loads, json.loads((await framed.receive_str()).removeprefix("a")))
        assert text_of(well_ordered(events)) == "ok"
        await send(type="typing", isTyping=True)
        assert await plain.receive_json() == {"type": "typing", "isTyping": True}


async def test_a_socket_needs_a_key_and_a_session(client):
    session = await client.session("octitui")
    with pytest.raises(aiohttp.WSServerHandshakeError):
        await client.http.ws_connect(f"{client.url}/octavus", headers={"X-API-Key": "wrong"})
    async with client.http.ws_connect(f"{client.url}/octavus?sessionId={session}") as peer:
        await peer.send_json({"type": "trigger", **say("Hi")})
        assert (await peer.receive_json())["errorType"] == "authentication_error"
        assert (await peer.receive()).type == aiohttp.WSMsgType.CLOSE
    async with client.socket("") as peer:
        for wrong in ("{", json.dumps({"type": "trigger", **say("Hi")})):
            await peer.send_str(wrong)
            assert (await peer.receive_json())["errorType"] == "validation_error"


async def test_a_client_that_leaves_or_stalls_stops_only_its_own_run(client, model, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_BYTES", 100_000)
    model.rules += [SLOW, {"user": "flood", "text": "x" * 7_900_000, "chunk": 10_000, "rate": 300}]
    async with client.post(await client.session("octitui"), say("go slow")) as response:
        while b"text-delta" not in await response.content.readline():
            pass
    await until(lambda: model.requests[-1].get("client_left"))

    body, port = json.dumps(say("a flood")), urlsplit(client.url).port
    head = f"POST /api/agent-sessions/{await client.session('octitui')}/trigger HTTP/1.1"
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", port))
        lines = [
            head,
            "Host: localhost",
            f"X-API-Key: {client.key}",
            f"Content-Length: {len(body)}",
            "",
            body,
        ]
        stalled.sendall("\r\n".join(lines).encode())
        flood = await until(lambda: next((r for r in model.requests if "flood" in r["user"]), None))
        assert text_of(await client.stream(await client.session("octitui"), say("do it"))) == "ok"
        await until(lambda: flood.get("client_left"))


async def test_a_new_trigger_ends_the_old_stream(client, model):
    model.rules.append(SLOW)
    first = asyncio.create_task(
        client.stream(session := await client.session("octitui"), say("go slow"))
    )
    await until(lambda: model.requests)
    await client.call(f"/api/agent-sessions/{session}/trigger", {"triggerName": "gone"}, 400)
    assert not first.done()
    assert text_of(await client.stream(session, say("do it"))) == "ok"
    assert (await first)[-1]["finishReason"] == "stop"


async def test_display_modes_and_workers_on_the_wire(client, shop, model, home):
    write_worker(home / "protocols/short")
    modes = "hidden", "name", "description", "title", "stream"
    tools = {
        mode: {
            "display": mode,
            "description": "About",
            "title": "Titled",
            "parameters": {"q": TEXT},
        }
        for mode in modes
    }
    code = "".join(f"def {mode}(q): return q\n" for mode in modes)
    shop(
        tools=tools,
        workers={"short": None},
        agent={"tools": modes, "workers": ["short"]},
        files={"tools.py": code},
    )
    calls = [*(call(mode, q="x") for mode in modes), *(call("short", TEXT=text) for text in "ab")]
    model.rules += [
        {"system": "shorten", "text": "brief " * 20, "rate": 200},
        {"role": "user", "calls": calls},
    ]
    refused = await client.stream(await client.session("shop"), say("Go"))
    assert kinds(refused).count("tool-output-error") == 4  # the server's --yes is not the caller's
    allowed = await client.with_key(allow=modes)
    events = await allowed.stream(await allowed.session("shop"), say("Go"))
    seen = {}
    for each in (each for each in events if "toolCallId" in each):
        seen.setdefault(each["toolCallId"], {}).update(each)
    rows = [
        (c["toolName"], c["title"], c["input"], c["output"], "inputTextDelta" in c)
        for c in seen.values()
    ]
    assert rows[:4] == [
        ("name", "name", {}, None, False),
        ("description", "About", {"q": "x"}, "x", False),
        ("title", "Titled", {}, None, False),
        ("stream", "About", {"q": "x"}, "x", True),
    ]
    assert len(text_of(events)) == 2 * len("brief " * 20) + len("ok")
    blocks = [each["type"] for each in events if "blockId" in each]
    assert blocks == BLOCK * (len(blocks) // 2)


async def test_a_socket_that_another_caller_displaces_gets_its_end(client, model):
    model.rules.append(SLOW)
    async with client.socket(session := await client.session("octitui")) as peer:
        await peer.send_json({"type": "trigger", **say("go slow")})
        await until(lambda: model.requests)
        await client.stream(session, say("do it"))
        assert well_ordered(await until_end(peer))[-1]["finishReason"] == "stop"


async def test_the_history_holds_what_the_stream_showed_in_the_chat(client, shop):
    goodbye = {"block": "add-message", "role": "assistant", "prompt": "bye"}
    blocks = {"Ask": ASK, "Aside": ANSWER | {"independent": True}, "Answer": ANSWER, "Bye": goodbye}
    shop(blocks=blocks, files={"prompts/bye.md": "Goodbye."})
    events = await client.stream(session := await client.session("shop"), say("Hi"))
    assert text_of(events) == "okokGoodbye."
    _, answer = (await client.call(f"/api/agent-sessions/{session}?format=ui"))["messages"]
    assert [part["text"] for part in answer["parts"]] == ["ok", "Goodbye."]


async def test_a_providers_failure_is_a_typed_error(client, model):
    model.rules.append({"status": 429})
    error = (await client.stream(await client.session("octitui"), say("do it")))[-1]
    assert (error["errorType"], error["retryable"], error["provider"]["statusCode"]) == (
        "rate_limit_error",
        True,
        429,
    )


async def test_files_go_up_and_come_down_for_their_owner_only(client, shop, model):
    inputs = {"USER_MESSAGE": TEXT, "FILES": {"type": "file[]"}}
    draw = {
        "block": "generate-image",
        "prompt": "USER_MESSAGE",
        "imageModel": "openai/gpt-image-1",
        "output": "URL",
    }
    shop(
        triggers={"user-message": {"input": inputs}},
        variables={"URL": TEXT},
        blocks={"Ask": ASK | {"files": ["FILES"]}, "Answer": ANSWER, "Draw": draw},
    )
    model.image = base64.b64encode(b"picture").decode()
    session, other = await client.session("shop"), await client.with_key()
    wanted = {
        "sessionId": session,
        "files": [{"filename": "../n ö", "mediaType": "text/plain", "size": 7}],
    }
    await other.call("/api/files/upload-urls", wanted, 404)
    [file] = (await client.call("/api/files/upload-urls", wanted))["files"]
    for data, status in ((b"far too long", 413), (b"no milk", 200), (b"changed", 409)):
        assert (await client.http.put(file["uploadUrl"], data=data)).status == status
    body = say("Read it")
    body["input"]["FILES"] = [
        {"id": file["id"], "mediaType": "text/plain", "url": file["downloadUrl"]}
    ]
    events = await client.stream(session, body)
    assert "no milk" in model.requests[0]["user"]
    [made] = [each for each in events if each["type"] == "file-available"]
    assert await (await client.http.get(made["url"])).read() == b"picture"
    assert (await client.call(f"/api/agent-sessions/{session}"))["variables"] == {
        "URL": made["url"]
    }
    assert (await client.http.get(made["url"], headers=other.headers)).status == 404
    assert (await client.http.get(made["url"].partition("&")[0])).status == 404
    await other.call(f"/api/agent-sessions/{await other.session('shop')}/trigger", body, 400)
    await other.call(f"/api/agent-sessions/{session}", status=404)


async def test_restoring_fills_only_an_empty_session(client, shop, model):
    shop()
    path = f"/api/agent-sessions/{(session := await client.session('shop'))}"
    messages = [
        {"role": role, "parts": [{"type": "text", "text": role}]} for role in ("user", "assistant")
    ]
    assert [
        (await client.call(f"{path}/restore", {"messages": messages}))["restored"] for _ in "12"
    ] == [True, False]
    await client.stream(session, say("more"))
    assert [each["content"] for each in model.requests[0]["body"]["messages"][1:]] == [
        "user",
        "assistant",
        "more",
    ]
    assert len((await client.call(f"{path}?format=ui"))["messages"]) == 4


async def test_agents_are_listed_and_a_caller_gets_its_own_folder_and_few_tools(
    client, model, workspace
):
    listed = [each["id"] for each in (await client.call("/api/agents"))["agents"]]
    assert listed == ["octitui", "data-analyst", "explainer", "release-notes"]
    assert "{{USER_MESSAGE}}" in str((await client.call("/api/agents/explainer"))["prompts"])
    (workspace / "mine.txt").write_text("private")
    model.rules.append(
        {
            "role": "user",
            "calls": [
                call("read_file", path=str(workspace / "mine.txt")),
                call("shell", command="ls"),
                call("write_file", path="a", content=""),
            ],
        }
    )
    events = await client.stream(await client.session("octitui"), say("do the work"))
    assert kinds(events).count("tool-output-error") == 3
    assert not [
        name for name in model.requests[0]["tools"] if "__" in name and not name.startswith("skill")
    ]


async def test_a_callers_agent_cannot_look_through_the_outputs_folder(client, model, home):
    write_files(home / "outputs/files/abc", {"theirs.txt": "private"})
    files = str(home / "outputs/files")
    calls = [call("list_dir", path=files), call("grep", pattern="priv", path=files)]
    model.rules.append({"role": "user", "calls": calls})
    events = await client.stream(await client.session("octitui"), say("do the work"))
    assert kinds(events).count("tool-output-error") == 2


async def test_requests_show_in_the_app_and_stop_at_breakpoints(open_app, model):
    model.rules.append({"role": "user", "calls": [call("list_dir")]})
    async with open_app() as app, aiohttp.ClientSession() as http:
        await app.send("/serve 0")
        await app.sees("Callers need a key")
        await app.send("/keys create shop")
        await app.sees("ak_")
        client = Client(http, app.app.served_at, None, re.search(r"ak_\w+", app.screen())[0])
        await app.send("/break tool list_dir")
        stream = asyncio.create_task(
            client.stream(await client.session("octitui"), say("do the work"))
        )
        await app.send("/swarm")
        await app.sees("paused before")
        assert not stream.done()
        await app.send("/continue")
        assert text_of(await stream) == "ok"
        await app.send("/serve off")
        await app.sees("The server has stopped")
