"""Telegram, Slack and n8n."""

import asyncio
import json

from octitui.channels import chats
from tests import hook_helpers
from tests.helpers import call, on, until
from tests.hook_helpers import (
    TELEGRAM_TOKEN,
    log_of,
    running,
    slack_socket,
    write_hook,
)
from tests.web_service import Answer

services = hook_helpers.services
WRITE = call("write_file", path="a.txt", content="x")


async def test_only_listed_users_reach_the_agent(services, open_chat, home, model):
    services.let_in("telegram", 555)
    write_hook(home, "heard", {"type": "message_received", "channelTypes": "telegram"})
    model.rules.append({"text": "Aye."})
    services.write_to_bot("do the work", user=9)
    services.write_to_bot("/id", user=9)
    services.write_to_bot("talk among ourselves", chat=-7)
    services.write_to_bot("@Octo_Bot do the work", chat=-7)
    async with running((await open_chat()).engine) as hooks:
        assert (await services.telegram_says("Aye."))["chat_id"] == "-7"
        await services.telegram_says("telegram:9")
    assert len(model.requests) == 1 and hooks.told.count("heard: fired") == 1
    services.write_to_bot("@octo_bot and more", chat=-7)
    async with running((await open_chat()).engine):  # after a restart, the same chat goes on
        await until(lambda: len(services.telegrams) == 3)
    said = [m["content"] for m in model.requests[1]["body"]["messages"] if m["role"] == "user"]
    assert said == ["do the work", "and more"]


async def test_a_token_in_the_environment_alone_starts_no_polling(services, chat):
    async with running(chat.engine):
        await asyncio.sleep(0.2)
    assert not services.requests


async def test_approvals_are_answered_in_the_chat_or_the_app(services, open_app, home, model):
    services.let_in("telegram", 555)
    model.rules += [
        on("job", WRITE, call("shell", command="touch b"), call("shell", command="pwd"))
    ]
    async with open_app(yes=True) as app:
        services.write_to_bot("a job")
        await services.telegram_says('"yes 1"')
        await app.sees("telegram:555: general n1 asks to use write_file")
        await app.press("ctrl+y")
        await services.telegram_says('"yes 2"')
        services.write_to_bot("yes")  # which may have been meant for the first
        await services.telegram_says("Say which one")
        services.write_to_bot("No 2")
        await services.telegram_says('"yes 3"')
        services.write_to_bot("yes")
        await until(lambda: services.telegrams[-1]["text"] == "ok")
        steps = app.app.sessions[1].state.turns[0].tool_steps
    assert [step.status for step in steps] == ["ok", "denied", "ok"]
    assert [path.name for path in (home / "workspaces/telegram/555").iterdir()] == ["a.txt"]


async def test_a_second_poller_is_reported_without_the_token(services, open_chat, monkeypatch):
    monkeypatch.setattr(chats, "FIRST_WAIT", 0.01)
    services.let_in("telegram", 555)
    conflict = Answer({"description": f"Conflict for {TELEGRAM_TOKEN}"}, 409)
    services.on(f"POST /bot{TELEGRAM_TOKEN}/getUpdates", conflict)
    async with running((await open_chat()).engine) as hooks:
        [told] = await until(lambda: hooks.told)
    assert "Another program" in told and TELEGRAM_TOKEN not in told


async def test_slack_is_acknowledged_and_answered_once_in_the_thread(
    services, open_chat, model, monkeypatch
):
    monkeypatch.setenv("SLACK_APP_TOKEN", "xapp-1-app-token")
    monkeypatch.setattr(chats, "FIRST_WAIT", 0.01)
    services.let_in("slack", "U1")
    model.rules.append({"text": "Aye <!here>"})
    said = {"type": "app_mention", "user": "U1", "channel": "C1", "text": "<@UBOT> is a &lt; b?"}
    events = [{**said, "ts": "1.0"}, {**said, "ts": "1.0"}, {**said, "ts": "2.0", "bot_id": "B"}]
    async with slack_socket(services) as sockets, running((await open_chat()).engine):
        await (await sockets.get()).send_json({"type": "disconnect"})
        socket = await sockets.get()
        for number, event in enumerate(events):
            payload = {"event": event, "event_id": event["ts"]}
            await socket.send_json(
                {"type": "events_api", "envelope_id": number, "payload": payload}
            )
            assert await socket.receive_json() == {"envelope_id": number}
        [sent] = await until(lambda: services.slacks)
    assert (sent["thread_ts"], sent["markdown_text"]) == ("1.0", "Aye &lt;!here>")
    assert [r["body"]["messages"][-1]["content"] for r in model.requests] == ["is a < b?"]
    opened = services.sent("POST /slack/apps.connections.open")[0]
    assert opened.headers["Authorization"] == "Bearer xapp-1-app-token"


async def test_send_asks_except_for_the_users_own_chat(services, open_chat):
    services.let_in("telegram", 555)
    limited = Answer({"ok": False, "parameters": {"retry_after": 0.01}}, 429)
    services.on("POST /bot.*/sendMessage", limited, {"ok": True})
    paragraphs = [f"{n} " + "😀" * 900 for n in range(4)]
    own, other = await (await open_chat()).use(
        call("messaging__send", channel="telegram:555", text="\n\n".join(paragraphs)),
        call("messaging__send", channel="telegram:777", text="hi"),
    )
    assert (own.status, other.status) == ("ok", "denied")
    assert [m["text"].split() for m in services.telegrams[1:]] == [
        " ".join(paragraphs[:2]).split(),
        " ".join(paragraphs[2:]).split(),
    ]


async def test_telegram_keeps_angle_brackets_and_sums(services, chat):
    services.let_in("telegram", 555)
    text = "A List<String> of 2*3*4 in `a<b` is **big**"
    await chat.use(call("messaging__send", channel="telegram:555", text=text))
    assert services.telegrams[-1]["text"] == "A List<String> of 2*3*4 in a<b is big"


async def test_slacks_lists_are_paged(services, chat):
    def page(name, cursor):
        found = [{"id": name, "name": "ops", "ts": "1", "user": "U1", "text": name}]
        more = {"next_cursor": cursor}
        return {"ok": True, "channels": found, "messages": found, "response_metadata": more}

    for method in ("list", "history"):
        services.on(f"POST /slack/conversations.{method}", page("C1", "next"), page("C2", ""))
    listed, history = await chat.use(
        call("messaging__list_channels"), call("messaging__history", channel="slack:C1", limit=1)
    )
    assert "slack:C2 #ops" in listed.output and services.requests[1].form["cursor"] == "next"
    assert history.output.startswith("There are more") and history.output.endswith("U1: C1")


async def test_a_hook_starts_an_n8n_workflow_through_its_webhook_node(services, chat, home):
    node = {"type": "n8n-nodes-base.webhook", "parameters": {"path": "go", "httpMethod": "POST"}}
    services.on("GET /api/v1/workflows/7", {"nodes": [node]})
    services.on("GET /api/v1/workflows/8", {"nodes": []})
    services.on("POST /webhook/go", {"message": "Workflow was started"})
    for number in (7, 8):
        action = {"type": "n8n_workflow", "workflowId": number, "data": {"a": "{{agent.output}}"}}
        write_hook(home, str(number), "agent_completed", action)
    await chat.say()
    started, refused = sorted(await log_of(chat.engine), key=lambda entry: entry.hook)
    assert "does not mean that it succeeded" in started.result and "no Webhook" in refused.error
    [sent] = services.sent("POST /webhook/go")
    assert sent.json == {"a": "ok"} and "X-N8N-API-KEY" not in sent.headers


async def test_the_n8n_tools(services, chat, home):
    (home / "roles/general.md").write_text(
        "---\ndescription: d\nlane: everyday\ntools: [n8n]\n---\nGo."
    )
    chat.engine.config.reload()
    pages = {"data": [{"id": "1"}], "nextCursor": "c"}, {"data": [{"id": "2"}], "nextCursor": None}
    services.on("GET /api/v1/workflows", *pages)
    node = {"type": "n8n-nodes-base.webhook", "parameters": {"path": "go"}}
    services.on("GET /api/v1/workflows/1", {"nodes": [node]})
    services.on("GET /api/v1/executions/5", {"id": 5, "status": "error"})
    listed, ran, shown = await chat.use(
        call("n8n__workflows"),
        call("n8n__run", workflowId="1", data={"n": 1}),
        call("n8n__executions", id="5"),
    )
    assert "id: 2" in listed.output and services.requests[1].query["cursor"] == "c"
    assert "not active" in ran.output and services.sent("GET /webhook/go")[0].query == {"n": "1"}
    assert json.loads(shown.output)["status"] == "error"
