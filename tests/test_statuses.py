"""Every way in which a child can end, and what is retried."""

import pytest

from octitui.agent.tool import tool
from octitui.agent.toolbox import Family
from tests.helpers import call, on, reports, spawn


async def test_ok_with_a_receipt_counted_from_calls_and_not_from_words(chat):
    chat.model.rules += [
        on(
            "child",
            call("write_file", path="a", content="x"),
            call("shell", command="false"),
            call("read_file", path="missing"),
        ),
        {"user": r"\Achild", "text": "I changed nine files."},
    ]
    report = await chat.delegate()
    assert (report["status"], report["usedTokens"], report["costUsd"]) == ("ok", 240, None)
    assert report["receipt"] == {
        "toolCalls": 3,
        "filesChanged": ["a"],
        "commandsRun": 1,
        "toolErrors": 1,
        "denials": 0,
    }


async def test_cache_hit_until_something_is_written(chat):
    chat.model.rules.append(on("(?i:count)", text="seven"))
    await chat.use(
        spawn("qa", "Count  them"),
        spawn("qa", "count them"),
        spawn("qa", "count them", scorers=[{"kind": "non_empty"}]),
        call("write_file", path="a", content=""),
        spawn("qa", "count them"),
    )
    found = reports(chat.state.turns[0])
    assert [each["status"] for each in found] == ["ok", "cache_hit", "ok", "ok"]
    assert (found[1]["output"], found[1]["usedTokens"]) == ("seven", 0)


async def test_cancelled_as_a_duplicate_of_a_sibling_or_an_ancestor(chat):
    chat.model.rules.append(on("same", spawn("qa", "same"), wait=0.1))
    await chat.use(spawn("qa", "same", parallelGroup="g"), spawn("qa", "SAME", parallelGroup="g"))
    first, twin = chat.state.turns[0].children
    assert [node.status for node in (first, twin, *first.children)] == [
        "ok",
        "cancelled",
        "cancelled",
    ]
    assert first.id in twin.error and first.id in first.children[0].error


async def test_a_failure_frees_the_fingerprint(chat):
    chat.model.rules.append(on("flaky", status=400, times=1))
    await chat.use(spawn("qa", "flaky"), spawn("qa", "flaky"))
    assert [r["status"] for r in reports(chat.state.turns[0])] == ["provider_error", "ok"]


async def test_contract_failed_after_one_retry_with_the_reasons(chat):
    report = await chat.delegate(scorers=[{"kind": "file_exists", "path": "report.md"}])
    assert (report["status"], report["error"]) == (
        "contract_failed",
        "file_exists: report.md is missing",
    )
    assert (report["output"], report["usedTokens"]) == ("ok", 240)
    assert "report.md is missing" in chat.model.requests[2]["last"]


async def test_provider_error_goes_once_to_the_backup_and_keeps_the_work(open_chat, model):
    chat = await open_chat(None)
    chat.configure("lanes: {everyday: openai/root, build: {primary: openai/a, backup: openai/b}}")
    model.rules += [on("child", call("list_dir")), {"user": r"\Achild", "status": 400, "times": 1}]
    report = await chat.delegate()
    assert (report["status"], report["model"], report["receipt"]["toolCalls"]) == (
        "ok",
        "openai/b",
        1,
    )
    model.rules.insert(0, {"user": r"\Achild", "status": 400})
    model.requests.clear()
    assert (await chat.delegate())["status"] == "provider_error"
    assert [each["body"]["model"] for each in model.requests] == ["root", "a", "b", "root"]


async def test_tool_error_is_retried_once_and_only_if_nothing_changed(chat):
    @tool("filesystem", "read")
    async def crash(ctx):
        raise ZeroDivisionError

    chat.engine.toolbox.add(Family("extra", [crash]))
    write = call("write_file", path="a", content="")
    for calls, attempts in (([call("read_file", path="no")], 2), ([write, call("crash")], 1)):
        chat.model.rules[:] = [on("child", *calls)]
        assert (await chat.delegate())["status"] == "tool_error"
        assert len(chat.state.turns[-1].children) == attempts


async def test_denied(open_chat, model):
    model.rules.append(on("child", call("shell", command="ls")))
    report = await (await open_chat()).delegate()
    assert (report["status"], report["receipt"]["denials"]) == ("denied", 1)


async def test_budget_returns_the_partial_output(chat):
    chat.configure("limits: {agent: {calls: 2}}")
    chat.model.rules.append({"user": r"\Achild", "text": "so far", "calls": [call("list_dir")]})
    report = await chat.delegate()
    assert (report["status"], report["output"], report["usedTokens"]) == ("budget", "so far", 240)
    assert "limits.agent.calls" in report["error"]


@pytest.mark.parametrize("rule", [{"wait": 30}, {"calls": [call("shell", command="sleep 30")]}])
async def test_timeout_ends_a_call_in_flight(chat, rule):
    chat.configure("limits: {agent: {minutes: 0.005}}")
    chat.model.rules.append({"user": r"\Achild", **rule})
    report = await chat.delegate()
    assert (report["status"], chat.state.turns[0].status) == ("timeout", "ok")


async def test_concurrency_limit_for_one_reply_and_for_the_turn(chat):
    def wave(start):
        return [spawn("qa", f"part {n}", parallelGroup="g") for n in range(start, start + 5)]

    chat.model.rules += [on("work", *wave(0)), {"role": "tool", "times": 1, "calls": wave(5)}]
    found = reports(await chat.say())
    limit = "concurrency_limit"
    assert [each["status"] for each in found] == ["ok"] * 4 + [limit] + ["ok"] * 2 + [limit] * 3
    assert "One reply may start 4" in found[4]["error"] and "6 agents in all" in found[9]["error"]
