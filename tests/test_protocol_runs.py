"""Running protocols on the engine, and from the command line."""

import asyncio
import base64
import json
import subprocess

import pytest

from octitui.agent.breakpoints import read_breakpoint
from octitui.agent.replay_plan import Redo
from octitui.errors import OctituiError, SetupError
from octitui.journal.files import path_of
from octitui.journal.nodes import Message, ModelStep, ToolStep
from tests.helpers import OCTITUI, call, octitui, traced, until
from tests.protocol_kit import (
    ANSWER,
    ASK,
    ORDERS,
    TEXT,
    bound,
    fire,
    sent,
    write_protocol,
    write_worker,
)

FIND = {"role": "user", "times": 1, "calls": [call("find-order", orderNo=7)]}
WITH_ORDERS = {"tools": ORDERS, "agent": {"tools": ["find-order"], "agentic": True}}
SUMMARY = {
    "Read": {"block": "serialize-thread", "output": "CHAT"},
    "side": {"block": "start-thread", "system": "side", "input": [{"TEXT": "CHAT"}]},
    "Request": {"block": "add-message", "thread": "side", "role": "user", "prompt": "request"},
    "Summarize": {
        "block": "next-message",
        "thread": "side",
        "independent": True,
        "output": "SHORT",
    },
    "Keep": {"block": "set-resource", "resource": "SUMMARY", "value": "SHORT"},
}


def with_summary(**blocks):
    return write_protocol(
        triggers={"summarize": None},
        handlers={"summarize": SUMMARY | blocks},
        variables={"CHAT": TEXT, "SHORT": TEXT},
        resources={"SUMMARY": {}},
        files={"prompts/side.md": "Chat:\n{{TEXT}}", "prompts/request.md": "Summarize."},
    )


def shown(chat):
    items = (
        each for each in chat.state.timeline if isinstance(each, Message | ModelStep | ToolStep)
    )
    return [
        each.call.name if isinstance(each, ToolStep) else getattr(each, "shown", None) or each.text
        for each in items
    ]


async def test_a_chat_keeps_its_history_and_renders_its_inputs(chat):
    folder = write_protocol(
        input={"SHOP": TEXT, "CITY": TEXT | {"optional": True}},
        agent={"input": ["SHOP", "CITY"], "temperature": "0.5"},
        blocks={"Ask": ASK | {"uiContent": "USER_MESSAGE"}, "Answer": {"type": "next-message"}},
        files={
            "prompts/system.md": "{{SHOP}} in {{CITY}}",
            "prompts/ask.md": "Q: {{USER_MESSAGE}}",
        },
    )
    with pytest.raises(SetupError, match="SHOP is missing"):
        await (await bound(chat, folder)).say()
    chat = await bound(chat, folder, {"SHOP": "Leaf", "OTHER": 1})
    await chat.say("one")
    root = await chat.say("two {{SHOP}}")
    request = chat.model.requests[-1]
    assert sent(request) == [
        ("system", "Leaf in NONE"),
        ("user", "Q: one"),
        ("assistant", "ok"),
        ("user", "Q: two {{SHOP}}"),
    ]
    assert (request["body"]["temperature"], request["tools"]) == (0.5, [])
    assert [(n.role, n.start.task, n.status) for n in root.children] == [
        ("add-message", "Ask", "ok"),
        ("next-message", "Answer", "ok"),
    ]
    assert (root.output, shown(chat)) == ("ok", ["one", "ok", "two {{SHOP}}", "ok"])


async def test_a_named_thread_writes_values_and_stays_out_of_the_chat(chat):
    chat.model.rules.append({"system": "Chat:", "text": "About tea."})
    chat = await bound(chat, with_summary())
    await chat.say("green?")
    await fire(chat, "summarize")
    assert sent(chat.model.requests[-1]) == [
        ("system", "Chat:\n**User:** green?\n\n**Assistant:** ok"),
        ("user", "Summarize."),
    ]
    assert chat.state.values["SUMMARY"] == "About tea."
    assert len(chat.state.conversation.history) == 2
    with_summary(Summarize={"block": "next-message", "thread": "side", "output": "SHORT"})
    await fire(chat, "summarize")
    await chat.say("and black?")
    assert sent(chat.model.requests[-1])[-2:] == [
        ("assistant", "About tea."),
        ("user", "and black?"),
    ]
    reopened = await chat.engine.open_session(chat.session.id)
    assert reopened.state.values == chat.state.values


async def test_the_last_step_is_told_to_use_no_tools(chat):
    chat.model.rules.append({"calls": [call("find-order", orderNo=7)]})
    folder = write_protocol(
        tools=ORDERS, agent={"tools": ["find-order"], "agentic": True, "maxSteps": 2}
    )
    calls = []
    root = await (
        await bound(chat, folder, tools={"find-order": lambda order_no: calls.append(order_no)})
    ).say()
    assert [each["body"].get("tool_choice") for each in chat.model.requests] == [None, None, "none"]
    assert (root.status, calls) == ("ok", [7, 7])


async def test_one_steps_calls_run_together_and_faults_go_to_the_model(chat):
    both = asyncio.Barrier(2)

    async def find(order_no: int):
        await both.wait()
        return {"n": 1 // order_no}

    calls = [call("find-order", orderNo=n) for n in (1, 0, "x")]
    chat.model.rules.append({"role": "user", "calls": [*calls, call("gone")]})
    await (await bound(chat, write_protocol(**WITH_ORDERS), tools={"find-order": find})).say()
    good, raised, wrong, unknown = (text for _, text in sent(chat.model.requests[-1])[-4:])
    assert (good, raised) == ('{"n":1}', "ZeroDivisionError: integer division or modulo by zero")
    assert "'x' is not of type 'integer'" in wrong
    assert "not available" in unknown


async def test_tools_py_is_typed_reloads_and_needs_permission(open_chat):
    code = (
        "from dataclasses import dataclass\n@dataclass\nclass Order:\n    no: int\ndef "
        "find_order(order_no: float):\n    print('noise')\n    return Order(order_no)\n"
    )
    folder = write_protocol(**WITH_ORDERS, files={"tools.py": code})
    chat = await bound(await open_chat(), folder)

    async def result():
        chat.model.rules.append(dict(FIND))
        return (await chat.say()).children[-1].tool_steps[0].output

    assert "needs approval" in await result()
    chat.configure("permissions: {allow: [find-order]}")
    assert await result() == '{"no":7.0}'
    (folder / "tools.py").write_text("def find_order(order_no):\n    raise KeyError(order_no)")
    assert await result() == "KeyError: 7 (tools.py:2)"
    (folder / "tools.py").write_text("import os\ndef find_order(order_no):\n    os._exit(1)")
    assert "ended unexpectedly" in await result()


async def test_a_projects_protocol_and_an_unnamed_folder_run_no_code(open_chat, workspace):
    code = {"tools.py": "open('ran', 'w')\ndef find_order(order_no): ..."}
    write_protocol(".octitui/protocols/shop", **WITH_ORDERS, files=code)
    chat = await open_chat(yes=True)
    with pytest.raises(SetupError, match="not trusted"):
        await bound(chat, "shop")
    write_protocol("explainer", **WITH_ORDERS, files=code)
    with pytest.raises(SetupError, match="could mean"):
        await bound(chat, "explainer")
    named = await bound(chat, write_protocol("other", **WITH_ORDERS, files=code))
    await named.say()
    later = await open_chat(session=named.session.id, yes=True)
    later.model.rules.append(dict(FIND))
    assert "have not named" in (await later.say()).children[-1].tool_steps[0].output
    assert not (workspace / "ran").exists()


async def test_the_user_gives_the_result_of_a_tool_with_nothing_to_run(open_chat):
    chat = await bound(await open_chat(attended=True), write_protocol(**WITH_ORDERS))
    chat.model.rules.append(dict(FIND))
    turn = chat.start()
    [step] = await until(lambda: chat.state.awaited)
    chat.start('{"state": "sent"}')
    await turn
    assert (step.value, len(chat.state.turns), chat.state.awaited) == ({"state": "sent"}, 1, [])


async def test_a_tool_call_block_feeds_the_reply_or_ends_the_execution(chat):
    look_up = {
        "block": "tool-call",
        "tool": "find-order",
        "input": {"orderNo": 7},
        "output": "ORDER",
    }
    folder = write_protocol(
        tools=ORDERS,
        variables={"ORDER": {"type": "unknown"}},
        blocks={"Look": look_up, "Ask": ASK, "Answer": ANSWER},
    )
    good = await bound(chat, folder, tools={"find-order": lambda order_no: "42"})
    await good.say("where?")
    assert good.state.values == {"ORDER": "42"}
    assert sent(chat.model.requests[0])[1:] == [
        ("user", "where?"),
        ("user", "The result of find-order:\n42"),
    ]
    assert shown(good) == ["find-order", "where?", "ok"]
    root = await (await bound(chat, folder)).say()
    assert (root.status, len(root.children), len(chat.model.requests)) == ("tool_error", 1, 1)
    assert "Look: find-order has nothing to run" in root.error


async def test_a_long_result_is_cut_only_if_the_protocol_says_so(chat):
    chat.model.rules.append({"role": "user", "calls": [call("find-order", orderNo=7)]})
    for cap in ({}, {"maxToolOutputTokens": 100}):
        folder = write_protocol(tools=ORDERS, agent={"tools": ["find-order"]} | cap)
        await (await bound(chat, folder, tools={"find-order": lambda **_: "x" * 90_000})).say()
    whole, cut = (each["last"] for each in chat.model.requests[1::2])
    assert (len(whole), len(cut) < 500, "read_file" in cut) == (90_000, True, False)


async def test_a_structured_reply_is_checked(chat):
    pets = {name: {"kind": TEXT | {"const": name}} for name in ("Cat", "Dog")}
    types = pets | {
        "Pet": {"anyOf": list(pets), "discriminator": "kind"},
        "Reply": {"pet": {"type": "Pet"}},
    }
    folder = write_protocol(
        types=types,
        variables={"OUT": {"type": "Reply"}},
        blocks={"Ask": ASK, "Answer": ANSWER | {"responseType": "Reply", "output": "OUT"}},
    )
    chat.model.rules += [
        {"user": kind, "text": json.dumps({"pet": {"kind": kind}})} for kind in ("Dog", "Eel")
    ]
    chat = await bound(chat, folder)
    await chat.say("Dog")
    assert chat.model.requests[0]["body"]["response_format"]["json_schema"]["name"] == "Reply"
    assert (await chat.say("Eel")).status == "contract_failed"
    assert chat.state.values == {"OUT": {"pet": {"kind": "Dog"}}}


async def test_a_new_trigger_stops_the_one_that_runs_and_wrong_input_does_not(chat):
    chat.model.rules.append({"user": "slow", "text": "partial " * 500, "rate": 50})
    chat = await bound(chat, write_protocol())
    turn = chat.start("slow")
    await until(lambda: chat.state.model_steps and chat.state.model_steps[0].text)
    with pytest.raises(SetupError, match="USER_MESSAGE is wrong"):
        chat.engine.trigger(chat.session, "user-message", {"USER_MESSAGE": 5})
    assert chat.state.turns[0].status == "running"
    chat.start("next")
    await turn
    assert [each.status for each in chat.state.turns] == ["cancelled", "ok"]
    assert sent(chat.model.requests[-1])[2][1].startswith("part")


async def test_a_broken_edit_keeps_the_last_good_version(chat):
    chat = await bound(chat, folder := write_protocol())
    (folder / "prompts/system.md").write_text("You sell coffee.")
    await chat.say("one")
    (folder / "prompts/system.md").write_text("\n{{#if}}")
    await chat.say("two")
    assert [each["system"].strip() for each in chat.model.requests] == ["You sell coffee."] * 2
    assert "system.md:2" in chat.engine.problems[0]


async def test_workers_run_from_a_block_and_from_the_model_with_the_callers_tools(chat):
    write_worker("short", tools={"look": ORDERS["find-order"]})
    run = {
        "block": "run-worker",
        "worker": "short",
        "input": {"TEXT": "USER_MESSAGE"},
        "output": "OUT",
    }
    folder = write_protocol(
        tools=ORDERS,
        workers={"short": {"tools": {"look": "find-order"}}},
        variables={"OUT": TEXT},
        agent={"workers": ["short"]},
        blocks={"Ask": ASK, "Work": run, "Answer": ANSWER},
    )
    chat.model.rules += [
        {"system": "shorten", "role": "user", "calls": [call("look", orderNo=3)]},
        {"system": "shorten", "text": "brief"},
        {"role": "user", "calls": [call("short", TEXT="again")]},
    ]
    chat = await bound(chat, folder, tools={"find-order": lambda order_no: order_no * 2})
    root = await chat.say("long")
    assert (root.status, chat.state.values) == ("ok", {"OUT": "brief"})
    assert [each["last"] for each in chat.model.requests] == [
        "Shorten: long",
        "6",
        "long",
        "Shorten: again",
        "6",
        "brief",
    ]
    assert max(node.depth for node in root.subtree()) == 3
    assert await chat.engine.check(chat.session) == 9


async def test_references_are_listed_and_read_on_demand(chat):
    files = {"references/hours.md": "---\ndescription: When we open\n---\nAt nine."}
    chat.model.rules.append(
        {"role": "user", "calls": [call("octavus_reference_read", name="hours")]}
    )
    await (await bound(chat, write_protocol(agent={"references": ["hours"]}, files=files))).say()
    first, second = chat.model.requests
    assert "hours: When we open" in first["system"]
    assert ("nine" in first["system"], second["last"]) == (False, "At nine.")


@pytest.mark.parametrize(
    ("status", "models"), [(529, ["first"] * 4 + ["second"]), (400, ["first"])]
)
async def test_the_backup_serves_only_outages_and_the_first_error_is_reported(
    open_chat, status, models
):
    chat = await open_chat(None)
    chat.model.rules += [
        {"status": status, "error": "first fault", "times": 4},
        {"status": 400, "error": "second fault"},
    ]
    root = await (
        await bound(
            chat, write_protocol(agent={"model": "openai/first", "backupModel": "openai/second"})
        )
    ).say()
    assert [each["body"]["model"] for each in chat.model.requests] == models
    assert "first fault" in root.error


async def test_blocks_obey_breakpoints_replay_and_redo(chat):
    made = []
    chat.model.rules.append({"role": "user", "calls": [call("find-order", orderNo=7)]})
    chat = await bound(
        chat,
        folder := write_protocol(**WITH_ORDERS),
        tools={"find-order": lambda order_no: made.append(order_no)},
    )
    chat.engine.debugger.breakpoints.append(read_breakpoint("tool find-*"))
    turn = chat.start()
    [held] = await until(lambda: chat.state.held)
    assert (held.start.task, made) == ("Answer", [])
    chat.engine.debugger.breakpoints.clear()
    chat.engine.debugger.go_on(chat.session)
    await turn
    replayed = await chat.replay()
    assert (replayed.state.turns[-1].output, chat.model.requests, made) == ("ok", [], [7])
    await chat.replay(Redo(held.id))
    assert len(chat.model.requests) == 2
    (folder / "prompts/ask.md").write_text("Please: {{USER_MESSAGE}}")
    with pytest.raises(OctituiError, match=r"its thread has changed.\n- do the work\n\+ Please"):
        await chat.engine.check(chat.session)


async def test_anthropics_own_tools_and_skills_reach_its_server(open_chat):
    skills = {"pdf": {"type": "anthropic"}, "skill_01": {"type": "custom", "version": "3"}}
    agent = {
        "model": "anthropic/claude-sonnet-4-5",
        "thinking": "medium",
        "temperature": 0.2,
        "cache": "extended",
        "agentic": True,
    }
    folder = write_protocol(
        agent=agent | {"anthropic": {"tools": {"web-search": {}}, "skills": skills}}
    )
    hit = {
        "type": "web_search_result",
        "url": "https://example.com",
        "title": "Tea",
        "encrypted_content": "xx",
    }
    blocks = [
        {
            "type": "server_tool_use",
            "id": "srvtoolu_1",
            "name": "web_search",
            "input": {"query": "tea"},
        },
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [hit]},
    ]
    chat = await bound(await open_chat(None), folder)
    box = {"id": "container_1", "expires_at": "2030-01-01T00:00:00Z"}
    chat.model.rules.append({"times": 1, "blocks": blocks, "stop": "pause_turn", "container": box})
    root = await chat.say()
    first, second = (each["body"] for each in chat.model.requests)
    assert [(each["type"], each["name"]) for each in first["tools"]] == [
        ("web_search_20250305", "web_search"),
        ("code_execution_20250825", "code_execution"),
    ]
    assert first["container"] == {
        "skills": [
            {"type": "anthropic", "skill_id": "pdf", "version": "latest"},
            {"type": "custom", "skill_id": "skill_01", "version": "3"},
        ]
    }
    assert "skills-" in chat.model.requests[0]["headers"]["anthropic-beta"]
    assert (first["thinking"]["budget_tokens"], first.get("temperature")) == (10_000, None)
    assert first["system"][0]["cache_control"] == {"type": "ephemeral", "ttl": "1h"}
    assert second["container"]["id"] == "container_1"
    assert [each["type"] for each in second["messages"][-1]["content"]] == [
        each["type"] for each in blocks
    ]
    [search] = root.children[-1].tool_steps
    assert (root.output, search.by, search.value[0]["title"]) == ("ok", "provider", "Tea")

    other = await bound(await open_chat(), folder)
    await other.say()
    assert (
        other.model.requests[-1]["body"]
        .keys()
        .isdisjoint({"tools", "container", "reasoning_effort"})
    )
    assert "options are dropped" in other.notices[0]


async def test_an_image_block_saves_its_file_or_warns_where_it_cannot_work(chat, home):
    draw = {
        "block": "generate-image",
        "prompt": "USER_MESSAGE",
        "imageModel": "openai/gpt-image-1",
        "aspectRatio": "16:9",
        "output": "URL",
    }
    chat = await bound(
        chat, write_protocol(variables={"URL": TEXT}, blocks={"Ask": ASK, "Draw": draw})
    )
    assert (await chat.say("a cup")).status == "ok"
    assert "No image was made" in chat.notices[0]
    chat.model.image = base64.b64encode(b"\x89PNG").decode()
    root = await chat.say("a pot")
    assert root.status == "ok", root.error
    [file] = root.children[-1].tool_steps[0].result.files
    assert chat.model.requests[-1]["body"] == {
        "model": "gpt-image-1",
        "prompt": "a pot",
        "size": "1536x1024",
    }
    assert (path := path_of(home / "outputs", file)).read_bytes() == b"\x89PNG"
    assert chat.state.values["URL"] == path.as_uri()


def test_run_takes_inputs_triggers_and_files(model, workspace):
    inputs = {"COUNT": {"type": "integer"}, "FILES": {"type": "file[]"}}
    add = {
        "block": "add-message",
        "role": "user",
        "prompt": "order",
        "input": ["COUNT", "SHOP"],
        "files": ["FILES"],
    }
    write_protocol(
        input={"SHOP": TEXT},
        triggers={"order": {"input": inputs}},
        handlers={"order": {"Add": add, "Answer": ANSWER}},
        files={"prompts/order.md": "{{COUNT}} from {{SHOP}}"},
    )
    (workspace / "note.txt").write_text("no milk")
    order = (
        "run",
        "--protocol",
        "shop",
        "--trigger",
        "order",
        "--input",
        "SHOP=Leaf",
        "--input",
        "FILES=note.txt",
    )
    wrong = octitui(*order, "--input", "COUNT=many")
    assert (wrong.returncode, model.requests) == (2, [])
    assert "COUNT is wrong" in wrong.stderr
    assert octitui(*order, "--input", "COUNT=2").stdout == "ok\n"
    assert model.requests[0]["user"] == '2 from Leaf\n\n<file path="note.txt">\nno milk\n</file>'
    assert octitui("run", "--continue", "and sugar").stdout == "ok\n"
    assert len(model.requests[1]["body"]["messages"]) == 4
    assert [each["task"] for each in traced()["turns"][0]["children"]] == ["Add", "Answer"]


async def test_resume_goes_on_from_the_block_that_a_crash_cut_off(model):
    model.rules += [
        {"system": "Chat:", "times": 1, "wait": 60},
        {"system": "Chat:", "text": "Short."},
    ]
    with_summary(Done=ASK | {"input": [], "prompt": "request"}, Answer=ANSWER)
    with subprocess.Popen(
        [*OCTITUI, "run", "--protocol", "shop", "--trigger", "summarize"], stderr=subprocess.DEVNULL
    ) as process:
        await until(lambda: model.requests)
        process.kill()
    assert octitui("resume").stdout == "ok\n"
    [turn] = traced()["turns"]
    assert [each["status"] for each in turn["children"]] == ["ok"] * 7
    assert sent(model.requests[1]) == sent(model.requests[0])


async def test_the_bundled_protocols_run(chat, workspace):
    quiz = {"questions": [{"question": "Why?", "answer": "SECRET"}]}
    chat.model.rules.append({"system": "write quizzes", "text": json.dumps(quiz)})
    explainer = await bound(chat, "explainer")
    await explainer.say("tides")
    assert (await fire(explainer, "quiz")).status == "ok"
    assert "SECRET" in chat.model.requests[-1]["user"]
    assert "SECRET" not in str(shown(explainer))
    git = (
        "git init -q; for m in Old Brew; do git -c user.name=a -c user.email=a@b commit -qm "
        "$m --allow-empty; done; git tag v1 HEAD~"
    )
    subprocess.run(["sh", "-c", git], check=True)
    notes = await bound(chat, "release-notes")
    await fire(notes, "draft")
    assert (notes.state.values["COMMITS"]["total"], notes.state.values["NOTES"]) == (1, "ok")
    assert "Brew" in chat.model.requests[-1]["user"]
