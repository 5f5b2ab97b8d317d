"""Hooks that fire on what agents do."""

import asyncio
import json
import time

import msgspec

from octitui.agent.replay_plan import Redo
from octitui.hooks import managing, matching
from octitui.hooks.occurrences import Occurrence, about_message
from octitui.hooks.scheduler import Scheduler
from tests import hook_helpers
from tests.helpers import MODEL, call, octitui, on, spawn, until
from tests.hook_helpers import (
    SAY,
    listen_to,
    log_of,
    shell,
    when,
    write_hook,
)
from tests.web_service import Answer

services = hook_helpers.services
WRITE = call("write_file", path="a.txt", content="x")
BEFORE_WRITES = {"type": "before_tool", "tools": ["write_*"]}


def message(text="hi"):
    return Occurrence("message_received", about_message(text, "chat", "1", "user"))


async def test_a_failed_agent_notifies_slack(services, chat, home, model):
    text = "{{agent.role}} <!channel> {{agent.status}}"
    action = {**SAY, "notifyChannels": ["slack:C07OPS"], "message": text}
    write_hook(home, "alert", {"type": "agent_failed", "roles": ["qa"]}, action)
    model.rules.append({"user": r"\A[^\n]*child", "status": 400, "error": "broken"})
    await chat.delegate("qa")
    assert [entry.status for entry in await log_of(chat.engine)] == ["success"]
    [sent] = services.slacks
    assert (sent["channel"], sent["text"]) == ("C07OPS", "qa &lt;!channel&gt; provider_error")


async def test_each_trigger_fires_once_and_a_replay_fires_none(open_chat, home):
    kinds = "message_received agent_started permission_requested tool_executed agent_completed"
    for kind in [*kinds.split(), "agent_failed"]:
        write_hook(home, kind, kind)
    chat = await open_chat(attended=True)
    told, using = listen_to(chat.engine), asyncio.create_task(chat.use(WRITE))
    await until(lambda: len(told) == 3)
    chat.answer(chat.state.asking[0], "once")
    await using
    await chat.replay()
    await chat.engine.hooks.settle()
    assert sorted(told) == sorted(f"{kind}: fired" for kind in kinds.split())


async def test_a_failed_notification_names_the_cause_for_each_channel(services, chat, home):
    services.on("POST /slack/chat.postMessage", {"ok": False, "error": "not_in_channel"})
    services.on("POST /bot.*/sendMessage", Answer({"description": "bot was blocked"}, 403))
    channels = ["slack:C1", "telegram:5", "chat:current", "webchat:abcdef"]
    write_hook(home, "a", "agent_completed", {**SAY, "notifyChannels": channels})
    await chat.say()
    [entry] = await log_of(chat.engine)
    causes = "not_in_channel", "bot was blocked", "Not connected", "There is no session"
    assert entry.status == "error"
    assert all(cause in line for cause, line in zip(causes, entry.error.split("\n"), strict=True))


async def test_a_hook_denies_a_call_and_another_adds_to_a_result(chat, home, workspace):
    deny = {"type": "deny", "message": "{{tool.args.path}} is generated."}
    write_hook(
        home, "lock", BEFORE_WRITES, deny, conditions=[when("tool.args.path", "matches", "k$")]
    )
    after = {"type": "tool_executed", "tools": ["write_file"]}
    lint = shell("wc -c '{{tool.args.path}}'")
    write_hook(home, "lint", after, lint, feedback=True, allow=["shell(wc *)"])
    odd = "a'; touch pwned; '.txt"
    denied, written = await chat.use(
        call("write_file", path="uv.lock", content="x"), call("write_file", path=odd, content="abc")
    )
    assert denied.status == "denied" and "lock forbids this. uv.lock is generated" in denied.output
    assert "From the hook lint:\n3 " in written.output
    assert [path.name for path in workspace.iterdir()] == [odd]


async def test_a_later_run_reads_hooks_as_the_first_did_and_sees_every_edit(open_chat, home):
    async def loaded():
        await (hooks := (await open_chat()).engine.hooks).load()
        return msgspec.to_builtins(hooks.find("a").file, enc_hook=str)

    action = {"type": "webhook", "url": "https://example.com", "body": {"n": [1.5, None, "no"]}}
    path = write_hook(home, "a", BEFORE_WRITES, action, allow=["shell(make (all) *)"])
    first, cache = await loaded(), home / "cache/hooks-1.msgpack"
    stamp = cache.stat().st_ino
    assert first["allow"] == ("shell(make (all) *)",)
    assert await loaded() == first and cache.stat().st_ino == stamp
    cache.write_bytes(cache.read_bytes()[:-9])
    assert await loaded() == first
    path.write_text(path.read_text().replace("write_*", "shell"))
    assert (await loaded())["trigger"]["tools"] == ("shell",)


async def test_a_guard_that_fails_breaks_or_goes_never_lets_a_call_by_quietly(chat, home):
    hooks = chat.engine.hooks
    path = write_hook(home, "guard", BEFORE_WRITES, shell("echo nope; exit 1"), allow=["shell"])
    [step] = await chat.use(WRITE)
    assert step.status == "denied" and "nope" in step.output and "guard" in chat.notices[0]
    path.write_text(path.read_text() + "oops: [")
    await hooks.reload()
    assert "nope" in (await chat.result_of("write_file", path="a", content="x")).output
    assert "guard.yaml:" in chat.engine.problems[0]
    path.rename(path.with_name("fresh.yaml"))  # which has never been good
    await hooks.reload()
    assert "guard was deleted" in hooks.warnings[0]
    listed, step = await chat.use(call("list_dir"), WRITE)
    assert listed.status == "ok" and step.status == "denied" and "fresh.yaml:" in step.output


async def test_a_slow_pattern_refuses_the_call(chat, home, monkeypatch):
    monkeypatch.setattr(matching, "PATTERN_SECONDS", 0.02)
    slow = [when("tool.args.content", "matches", "^(a|aa)+$")]
    write_hook(home, "guard", BEFORE_WRITES, {"type": "deny"}, conditions=slow)
    result = await chat.result_of("write_file", path="a", content="a" * 80 + "!")
    assert result.outcome == "denied" and "pattern took over" in result.output


async def test_a_hook_that_always_asks_for_more_is_stopped_by_name(chat, home, model):
    write_hook(home, "again", "agent_completed", {"type": "spawn_agent", "prompt": "continue"})
    await chat.say()
    entries = await log_of(chat.engine)
    assert len(model.requests) == 2
    assert any("Stopped a loop: again" in entry.error for entry in entries)


async def test_a_chain_holds_three_hooks(chat, home):
    roles = ["general", "qa", "review", "data", "pm"]
    for number in range(4):
        action = {"type": "spawn_agent", "prompt": "work", "role": roles[number + 1]}
        write_hook(home, f"h{number}", {"type": "agent_completed", "roles": roles[number]}, action)
    await chat.say()
    outcomes = {entry.hook: entry.status for entry in await log_of(chat.engine)}
    assert outcomes == {"h0": "success", "h1": "success", "h2": "success", "h3": "skipped"}


async def test_a_hooks_agent_can_be_redone_within_the_hooks_limits(chat, home, model, workspace):
    action = {"type": "spawn_agent", "role": "coding", "prompt": "first"}
    write_hook(home, "a", "message_received", action, allow=["write_file"])
    model.rules += [on("first", WRITE), on("second", call("write_file", path="b.txt", content="y"))]
    await chat.engine.hooks.load()
    chat.engine.hooks.fire(message())
    [entry] = await log_of(chat.engine)
    source = await chat.engine.open_session(entry.session)
    same = await chat.replay(source=source)
    assert same.state.turns[-1].output == "ok" and not model.requests
    await chat.replay(Redo("n2", task="second"), source)
    assert [path.name for path in (home / "workspaces/hooks/a").iterdir()] == ["b.txt"]
    assert not list(workspace.iterdir())


async def test_priority_cooldown_and_max_executions(chat, home):
    write_hook(home, "cool", "message_received", cooldownSeconds=60)
    write_hook(home, "twice", "message_received", maxExecutions=2, priority=1)
    write_hook(home, "off", "message_received", enabled=False)
    listen_to(chat.engine)
    await chat.engine.hooks.load()
    assert chat.engine.hooks.index.by_type["message_received"][0].id == "twice"
    for _ in range(3):
        chat.engine.hooks.fire(message())
    entries = await log_of(chat.engine)
    assert sorted(e.hook for e in entries if e.status == "success") == ["cool", "twice", "twice"]
    assert len(entries) == 6


async def test_five_errors_pause_a_hook_and_its_runs_wait(services, chat, home):
    services.on("POST /in", *[Answer("down", 500)] * 5, "fine")
    write_hook(home, "out", "message_received", {"type": "webhook", "url": f"{services.url}/in"})
    hooks, told = chat.engine.hooks, listen_to(chat.engine)
    await hooks.load()
    for number in range(7):
        hooks.fire(message(str(number)))
    await hooks.settle()
    assert len(services.sent("POST /in")) == 5 and "out has paused" in told[-1]
    assert (await managing.summaries(hooks))[0].standing == (
        "paused",
        "It failed 5 times in a row.",
    )
    await chat.command("/hook resume out")
    await hooks.settle()
    assert [each.json["message"]["content"] for each in services.sent("POST /in")] == list(
        "0123456"
    )


async def test_a_secret_goes_into_the_header_and_not_into_the_log(services, chat, home):
    services.on("PUT /in", lambda request: request.headers["X-Key"])
    headers = {"X-Key": "{{secret.HOOK_SECRET}}"}
    action = {"type": "webhook", "method": "put", "url": f"{services.url}/in", "headers": headers}
    write_hook(home, "out", "agent_completed", action)
    await chat.say()
    assert (await log_of(chat.engine))[0].result == "200 [masked:KEY]"
    assert services.requests[0].headers["X-Key"] == "tide-pool"


async def test_a_projects_hook_is_off_until_trusted(open_chat, workspace):
    (workspace / ".octitui/hooks").mkdir(parents=True)
    write_hook(workspace / ".octitui", "theirs", "agent_completed")
    chat = await open_chat(yes=True)
    told, trust = listen_to(chat.engine), chat.engine.config.trust
    await chat.say()
    trust.grant(trust.untrusted())
    await chat.engine.hooks.reload()
    await chat.say()
    await chat.engine.hooks.settle()
    assert told == ["theirs: fired"]


async def test_a_daily_schedule_sends_an_agents_summary_to_telegram(services, chat, home, model):
    model.rules += [on("Sum up", spawn("research", "look")), {"text": "All **quiet**."}]
    action = {"type": "spawn_agent", "prompt": "Sum up", "notifyChannels": ["telegram:555"]}
    write_hook(home, "daily", {"type": "schedule", "cron": "30 8 * * *"}, action)
    hooks, now = chat.engine.hooks, time.time()
    await hooks.load()
    scheduler = Scheduler(hooks, await hooks.runner(), now)
    for moment in (now, now + 86400, now + 86400):
        await scheduler.tick(moment)
    [entry] = await log_of(chat.engine)
    assert (entry.source, entry.status) == ("recurring_task", "success")
    [sent] = services.telegrams
    assert (sent["chat_id"], sent["text"]) == ("555", "All quiet.")
    assert sent["entities"] == [{"type": "bold", "offset": 4, "length": 5}]
    assert (await chat.engine.open_session(entry.session)).state.turns[0].children


async def test_after_downtime_one_catch_up_runs_or_is_only_logged(chat, home):
    for missed in ("once", "skip"):
        write_hook(home, missed, {"type": "schedule", "cron": "0 * * * *", "missed": missed})
    hooks, now = chat.engine.hooks, time.time() // 3600 * 3600 + 600
    listen_to(chat.engine)
    await hooks.load()
    for start in (now, now + 5 * 3600, now + 5 * 3600 + 1):
        await Scheduler(hooks, await hooks.runner(), start).tick(start)
    outcomes = sorted((entry.hook, entry.status) for entry in await log_of(chat.engine))
    assert outcomes == [("once", "success"), ("skip", "skipped")]


async def test_an_agent_sets_changes_and_deletes_a_reminder(open_chat, home):
    write_hook(home, "guard", BEFORE_WRITES, {"type": "deny"})
    chat = await open_chat(attended=True)
    made = call("scheduling__create", name="Tea", at="2099-01-01T16:00", message="Tea time")
    using = asyncio.create_task(chat.use(made))
    [asking] = await until(lambda: chat.state.asking)
    assert (
        "message: Tea time" in asking.approval.detail and "Next run: 2099" in asking.approval.detail
    )
    chat.answer(asking, "once")
    await using
    chat.configure("permissions: {allow: [scheduling__*]}")
    steps = await chat.use(
        call("scheduling__update", id="tea", cron="0 16 * * *"),
        call("scheduling__update", id="tea", at="2001-01-01T00:00"),
        call("scheduling__pause", id="tea"),
        call("scheduling__list"),
        call("scheduling__delete", id="guard"),
        call("scheduling__delete", id="tea"),
    )
    assert [step.status for step in steps] == ["ok", "error", "ok", "ok", "error", "ok"]
    assert "paused  At 16:00" in steps[3].output
    assert [path.name for path in (home / "hooks").iterdir()] == ["guard.yaml"]


async def test_a_hooks_run_cannot_create_hooks(chat, home):
    arguments = {"name": "x", "cron": "* * * * *", "message": "m"}
    action = {"type": "execute_tool", "tool": "scheduling__create", "args": arguments}
    write_hook(home, "a", "agent_completed", action, allow=["*"])
    await chat.say()
    assert "cannot change schedules" in (await log_of(chat.engine))[0].error


def test_run_waits_for_hooks_and_the_commands_show_them(home, model):
    write_hook(
        home, "slow", "agent_completed", shell("sleep 0.3; echo {{agent.output}}"), allow=["shell"]
    )
    (home / "hooks/bad.yaml").write_bytes(b"\xef\xbb\xbfname: x\r\ntrigger: {type: never}\r\n")
    assert "bad.yaml:2" in octitui("run", "-m", MODEL, "do the work").stderr
    assert octitui("hooks", "test", "slow", "--entry", "1").stdout.startswith("ok\n")
    entries = json.loads(octitui("hooks", "log", "--json").stdout)
    assert [(e["hook"], e["source"], e["status"]) for e in entries] == [
        ("slow", "manual_test", "success"),
        ("slow", "hook", "success"),
    ]
    assert entries[1]["durationMs"] >= 300
    listed = json.loads(octitui("hooks", "list", "--json").stdout)
    assert [(each["id"], each["status"]) for each in listed] == [
        ("bad", "error"),
        ("slow", "active"),
    ]
