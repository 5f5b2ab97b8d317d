import asyncio
import json
import os
import shutil

import pytest

from octitui.agent.forks import Rewind, undo_fork
from octitui.agent.replay_plan import Redo
from octitui.errors import OctituiError, SetupError
from tests import swarm_of_21
from tests.helpers import KEY, MODEL, call, octitui, on, spawn, traced, until


def shape(root):
    return [(n.id, n.role, n.status, n.output, [s.status for s in n.steps]) for n in root.subtree()]


def edit(old, new, path="app.py"):
    return call("edit_file", path=path, old=old, new=new)


def first_lines(model):
    return [request["user"].partition("\n")[0] for request in model.requests]


async def test_a_replay_calls_no_model_repeats_no_effect_and_adds_no_spend(chat, workspace):
    await chat.say("an earlier turn")
    chat.model.rules += [
        on("child", call("shell", command="echo ran >> log")),
        on("fails", status=400),
    ]
    await chat.use(
        spawn("qa", "child"), spawn("qa", "child"), spawn("ai", "fails"), spawn("nobody", "x")
    )
    again = await chat.replay()
    assert list(map(shape, again.state.turns)) == list(map(shape, chat.state.turns))
    assert (chat.model.requests, (workspace / "log").read_text()) == ([], "ran\n")
    assert (again.state.spend.calls, again.plan.difference) == (0, "")
    await again.say("go on from here")
    assert "an earlier turn" in json.dumps(chat.model.requests[0]["body"])


async def test_steering_edits_and_stops_are_replayed_at_their_place(open_chat, model):
    from octitui.agent.breakpoints import read_breakpoint

    chat = await open_chat(attended=True)
    model.rules += [
        on("slow", text="word " * 999, rate=50),
        on("work", call("list_dir"), spawn("qa", "slow")),
    ]
    debugger, turn = chat.engine.debugger, chat.start()
    debugger.breakpoints.append(read_breakpoint("after tool list_dir"))
    await until(lambda: chat.state.held)
    debugger.edit(chat.session, "n1", "edited result")
    chat.start("and this too")
    debugger.go_on(chat.session)
    await until(lambda: "n2" in chat.state.agents and chat.node("slow").output)
    chat.session.stop("n2")
    await turn
    again = await chat.replay(check=True)
    assert (again.plan.difference, shape(again.state.turns[0])) == ("", shape(chat.state.turns[0]))
    assert again.state.turns[0].tool_steps[0].output == "edited result"
    assert again.state.turns[0].said_by_user[1].text == "and this too"


async def test_redoing_one_leaf_of_21_calls_the_model_only_for_it_and_its_ancestors(
    chat, workspace
):
    (workspace / "note").write_text("text")

    def leaf_calls(name):
        writes = [call("shell", command=f"echo {name} >> log")] * (name != "2.1")
        return [call("read_file", path="note"), *writes]

    chat.model.rules += [
        on("look closer", call("read_file", path="note")),
        *swarm_of_21.rules(leaf_calls),
    ]
    assert len(list((await chat.say(swarm_of_21.TASK)).subtree())) == 21
    log = (workspace / "log").read_text()
    again = await chat.replay(Redo(chat.node("leaf 2.1").id, task="look closer"))
    assert first_lines(chat.model) == ["look closer", "look closer", "part 2:", swarm_of_21.TASK]
    assert (workspace / "log").read_text() == log
    assert [node.status for node in again.state.turns[0].subtree()] == ["ok"] * 21
    assert "18 agents" in str(again.plan)

    twice = await again.replay()
    assert (chat.model.requests, shape(twice.state.turns[0])) == ([], shape(again.state.turns[0]))


@pytest.fixture
async def coded(chat, workspace):
    """A turn in which one child edits code and a later one tests it."""
    (workspace / "app.py").write_text("value = 1\n")
    chat.model.rules += [
        on("set two", edit("1", "2")),
        on("set three", edit("1", "3")),
        on("test it", call("shell", command="grep 2 app.py")),
        on("read it", call("read_file", path="app.py")),
        on("work", spawn("coding", "set two"), spawn("qa", "test it"), spawn("review", "read it")),
    ]
    await chat.say()
    return chat


async def test_after_redoing_an_edit_a_later_pass_is_stale_and_a_later_read_goes_live(
    coded, workspace
):
    again = await coded.replay(Redo("n2", task="set three"))
    assert (workspace / "app.py").read_text() == "value = 3\n"
    qa, review = again.node("test it"), again.node("read it")
    assert (qa.status, qa.spend.calls, qa.tool_steps[0].stale) == ("stale", 0, True)
    assert (review.tool_steps[0].output, review.spend.calls) == ("value = 3\n", 1)
    assert '"status":"stale"' in coded.model.requests[-1]["body"]["messages"][-2]["content"]
    assert traced()["turns"][0]["children"][1]["steps"][1]["status"] == "stale"

    rerun = await again.replay(Redo(qa.id))
    assert rerun.node("test it").tool_steps[0].result.exit_code == 1

    assert await undo_fork(coded.engine.gate.snapshots, again.session) == coded.session.id
    assert (workspace / "app.py").read_text() == "value = 2\n"


async def test_a_child_that_a_live_parent_spawns_again_is_replayed_and_stale(chat, workspace):
    (workspace / "app.py").write_text("1")
    scorers = [{"kind": "command_exit_zero", "command": "echo x >> log"}]
    chat.model.rules += [
        on("set two", edit("1", "2")),
        on("set three", edit("1", "3")),
        on("work", spawn("coding", "set two")),
        {
            "role": "tool",
            "last": '"role":"coding"',
            "calls": [spawn("qa", "check", scorers=scorers)],
        },
    ]
    await chat.say()
    again = await chat.replay(Redo("n2", task="set three"))
    assert (again.node("check").status, (workspace / "log").read_text()) == ("stale", "x\n")


async def test_a_redo_stops_on_a_conflict_before_touching_anything(coded, workspace):
    (workspace / "app.py").write_text("the user's own work\n")
    with pytest.raises(OctituiError, match=r"Changed since by you or another agent: app\.py"):
        await coded.replay(Redo("n2", task="set three"))
    assert ((workspace / "app.py").read_text(), coded.model.requests) == (
        "the user's own work\n",
        [],
    )


async def test_a_live_command_that_already_ran_asks_and_shows_the_earlier_call(coded, open_chat):
    coded.configure("permissions: {allow: [shell]}")
    chat = await open_chat(session=coded.session.id, attended=True)
    session = chat.engine.start_replay(await chat.engine.plan_replay(chat.session, Redo("n3")))
    [step] = await until(lambda: session.state.asking)
    assert "already did: grep 2 app.py" in step.approval.reason


async def test_redo_with_another_model_or_from_a_step(coded, workspace):
    again = await coded.replay(Redo("n4", model="openai/other"))
    assert [r["body"]["model"] for r in coded.model.requests] == ["other", "other", "scripted"]
    assert again.node("test it").status == "ok"

    session = coded.engine.start_replay(
        await coded.engine.plan_replay(coded.session, Redo("n2", step=1))
    )
    await until(lambda: session.state.held)
    assert (workspace / "app.py").read_text() == "value = 1\n"
    coded.engine.debugger.edit(session, "n2", json.dumps(edit("1", "9")["arguments"]))
    coded.engine.debugger.go_on(session)
    await session.turn
    assert [step.replayed for step in session.state.agents["n2"].steps] == [True, False, False]
    assert (workspace / "app.py").read_text() == "value = 9\n"


async def test_pipelines_replay_through_their_cards(open_chat, model):
    chat = await open_chat()
    stages = [
        {"name": n, "role": "coding", "prompt": n, "requiresApproval": n == "a"} for n in "abc"
    ]
    await chat.use(call("create_pipeline", title="t", description="d", stages=stages))
    for typed in (None, "approve"):
        root = await chat.say(typed) if typed else chat.state.turns[-1]
        again = await (await open_chat(yes=True)).replay(source=chat.session, check=True)
        assert (again.plan.difference, shape(again.state.turns[-1])) == ("", shape(root))
    model.rules.append(on("another", text="new output"))
    await chat.replay(Redo(chat.node("b").id, task="another"))
    assert first_lines(model) == ["another", "c"]


async def test_rewind_restores_what_tools_and_commands_did_and_can_be_undone(chat, workspace):
    for name in ("kept", "gone", "mine"):
        (workspace / name).write_bytes(b"\xff one\r\n")
    (workspace / "gone").chmod(0o755)
    await chat.use(edit("one", "two", "kept"))
    await chat.use(edit("two", "three", "kept"), edit("one", "two", "mine"))
    await chat.use(call("shell", command="rm gone; mkdir new; echo x > new/file"))
    (workspace / "mine").write_text("the user's")
    (workspace / "untouched").write_text("the user's")

    def files():
        return {
            str(p.relative_to(workspace)): p.read_bytes()
            for p in workspace.rglob("*")
            if p.is_file()
        }

    before, snapshots = files(), chat.engine.gate.snapshots
    plan = await Rewind.plan(snapshots, await chat.engine.recording(chat.session), "n2")
    assert (plan.undoing.conflicts, files()) == (["mine"], before)
    await plan.apply(snapshots, session := chat.engine.new_session(), overwrite=False)
    theirs = dict.fromkeys(["mine", "untouched"], b"the user's")
    assert files() == {"kept": b"\xff two\r\n", "gone": b"\xff one\r\n"} | theirs
    assert (workspace / "gone").stat().st_mode & 0o100
    assert (len(session.state.turns), (workspace / ".git").exists()) == (1, False)
    await undo_fork(snapshots, session)
    assert files() == before


def test_replay_and_redo_on_the_command_line(model):
    model.rules += [on("work", spawn("qa", "child")), on("other", text="new answer")]
    octitui("run", "-m", MODEL, "work")
    assert octitui("replay").stdout == "ok\n"
    assert [step["replayed"] for step in traced()["turns"][0]["steps"]] == [True] * 3
    assert "Runs live: qa n2" in octitui("replay", "--agent", "n2", "--dry-run").stderr
    assert len(model.requests) == 3
    redone = octitui("replay", "--agent", "n2", "--task", "other")
    assert "before  ok" in redone.stderr and "new answer" in redone.stderr
    assert [step["replayed"] for step in traced()["turns"][0]["steps"]] == [True, False, False]
    assert octitui("replay", "--agent", "n9").returncode == 2


@pytest.fixture
def exported(model, workspace, tmp_path, monkeypatch):
    """A file, and another machine to open it on: a new home and folder, with no key."""
    (workspace / "leak").write_text(KEY)
    model.rules += [
        on("child", call("shell", command="cat leak; touch made")),
        on("work", spawn("qa", "child")),
    ]
    octitui("run", "--yes", "-m", MODEL, "work")
    path = tmp_path / "run.json"
    assert octitui("export", "-o", path).returncode == 0
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    monkeypatch.setenv("OCTITUI_HOME", str(tmp_path / "other home"))
    monkeypatch.delenv("OPENAI_API_KEY")
    model.requests.clear()
    return path


def test_an_export_is_a_free_regression_test_on_another_machine(exported, model, tmp_path):
    assert KEY not in exported.read_text()
    assert octitui("replay", "--check", exported).stdout == "No difference in 6 steps.\n"
    role = "---\ndescription: Test software and find bugs.\ntools: [shell]\n---\nA new prompt."
    (tmp_path / "other home/roles/qa.md").write_text(role)
    result = octitui("replay", "--check", exported)
    assert result.returncode == 1
    assert (
        'qa n2, step 1: "role qa" has changed' in result.stderr
        and "+ A new prompt." in result.stderr
    )
    assert (model.requests, list((tmp_path / "other").iterdir())) == ([], [])


def test_an_imported_turn_runs_no_tool_unasked_even_if_a_rule_allows_it(exported, model, tmp_path):
    session = octitui("import", exported).stdout.strip()
    assert traced(session)["turns"][0]["children"][0]["role"] == "qa"
    (tmp_path / "other home/config.yaml").write_text(
        f"permissions: {{allow: ['*']}}\nlanes: {{everyday: {MODEL}, verify: {MODEL}}}"
    )
    for source in (session, exported):
        octitui("replay", source)
        assert traced()["turns"][0]["children"][0]["steps"][1]["status"] == "denied"
        assert not (tmp_path / "other/made").exists()


async def test_a_damaged_or_newer_export_is_refused_with_the_reason(exported, open_chat):
    engine, text = (await open_chat()).engine, exported.read_text()
    for changed, reason in (
        (text[:-200], "is damaged"),
        (text.replace('"version": 1', '"version": 2'), "newer octitui"),
        (text.replace('"ToolStarted"', '"Unheard"'), "is damaged"),
        (text.replace('"parent":"n1"', '"parent":"n7"'), "do not fit together"),
        (text.replace('"n2"', '"\\u001b[2J"'), "malformed"),
        ('{"other": 1}', "not an exported session"),
        ("", "is damaged"),
    ):
        exported.write_text(changed)
        with pytest.raises(SetupError, match=reason):
            await engine.import_session(exported)
    assert await engine.journal.sessions() == []
    exported.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert (await engine.import_session(exported)).state.turns[0].status == "ok"


def change(workspace, **files):
    for name, text in files.items():
        (workspace / name).write_text(text)


async def rewind(chat):
    snapshots = chat.engine.gate.snapshots
    plan = await Rewind.plan(snapshots, await chat.engine.recording(chat.session), "n1")
    await plan.apply(snapshots, chat.engine.new_session(), overwrite=True)
    return plan.undoing


@pytest.mark.parametrize(
    ("made", "survivor"),
    [
        (call("shell", command="echo other > .gitignore"), "data.log"),
        (call("shell", command="mv data.log data.txt"), "data.txt"),
        (call("shell", command="gzip data.log; mv data.log.gz packed"), "packed"),
        (call("move_file", source=".env", destination="backup"), "backup"),
    ],
)
async def test_a_rewind_never_deletes_the_only_copy_of_a_file(chat, workspace, made, survivor):
    change(workspace, **{".gitignore": "*.log", "data.log": "mine", ".env": "mine"})
    for name in ("data.log", ".env"):
        os.utime(workspace / name, (1, 1))
    await chat.use(made)
    assert survivor in (await rewind(chat)).unsaved
    assert (workspace / survivor).exists()


async def test_a_rewind_undoes_a_rename_and_keeps_a_file_private(chat, workspace):
    change(workspace, diary="mine")
    (workspace / "diary").chmod(0o600)
    os.utime(workspace / "diary", (1, 1))
    await chat.use(call("shell", command="mkdir -p a/b; mv diary a/b/c"))
    await rewind(chat)
    assert [(p.name, p.stat().st_mode & 0o777) for p in workspace.iterdir()] == [("diary", 0o600)]


async def test_later_snapshots_see_every_kind_of_change(chat, workspace):
    files = {"edited": "old", "gone": "here", "locked": "secret", "quiet": "same"}
    change(workspace, **files)
    await asyncio.sleep(2.1)  # until then, every file is looked at anyway
    await chat.use(call("shell", command="touch first"))
    change(workspace, by_user="mine")
    (workspace / "locked").chmod(0o600)
    command = "echo new > edited; rm gone locked by_user; echo 1 > made; echo 2 > first"
    await chat.use(call("shell", command=command))
    await rewind(chat)
    kept = files | {"by_user": "mine"}
    assert {path.name: path.read_text().strip() for path in workspace.iterdir()} == kept
    assert (workspace / "locked").stat().st_mode & 0o777 == 0o600


async def test_snapshots_can_be_deleted_while_a_chat_goes_on(chat, workspace, home):
    await chat.use(call("shell", command="touch old"))
    shutil.rmtree(home / "snapshots")
    (workspace / "old").unlink()
    [step] = await chat.use(call("shell", command="echo 1 > made"))
    assert list(step.result.versions) == ["made"]


async def test_a_replay_that_goes_live_does_not_apply_an_edit_twice(chat, workspace):
    change(workspace, f="x")
    chat.model.rules.append(on("work", edit("x", "x y", "f")))
    await chat.say()
    change(workspace, **{"AGENTS.md": "New."})
    assert "AGENTS.md" in (await chat.replay()).plan.difference
    assert (workspace / "f").read_text() == "x y"


async def test_parallel_commands_are_told_apart_by_name_or_else_reported(chat, workspace):
    chat.model.rules += [
        on("writer", call("shell", command="sleep 0.3; echo a >> named; touch $(echo hid)den")),
        on("waiter", call("shell", command="sleep 0.8")),
    ]
    await chat.use(
        spawn("qa", "writer", parallelGroup="g"), spawn("qa", "waiter", parallelGroup="g")
    )
    undoing = (await chat.engine.plan_replay(chat.session, Redo("n2"))).undoing
    assert (list(undoing.files), undoing.shared) == (["named"], ["hidden"])


async def test_a_redo_with_a_model_that_does_not_work_touches_nothing(coded, workspace):
    coded.model.rules.insert(0, {"status": 404})
    with pytest.raises(OctituiError, match="has no model"):
        await coded.replay(Redo("n2", model="openai/typo"))
    assert (workspace / "app.py").read_text() == "value = 2\n"


def test_a_refused_redo_exits_1_and_can_be_undone(model, workspace):
    model.rules += [
        on("child", call("write_file", path="a", content="b")),
        on("work", spawn("qa", "child")),
    ]
    octitui("run", "--yes", "-m", MODEL, "work")
    result = octitui("replay", "--agent", "n2")
    assert (result.returncode, "replay --undo" in result.stderr) == (1, True)
    assert octitui("replay", "--undo").returncode == 0
    assert (workspace / "a").read_text() == "b"


async def test_a_check_covers_every_turn_and_template_of_a_file_and_saves_nothing(
    chat, home, workspace
):
    template = home / "pipelines/mine.yaml"
    template.write_text("name: Mine\nstages: [{name: a, role: qa, prompt: old words}]")
    chat.engine.config.reload()
    await chat.command("/pipeline run mine the job")
    await chat.say("thanks")
    await chat.command("/export run.json")
    assert await chat.engine.check(workspace / "run.json") == 2
    template.write_text(template.read_text().replace("old", "new"))
    chat.engine.config.reload()
    with pytest.raises(OctituiError, match=r"\+ .*new words"):
        await chat.engine.check(workspace / "run.json")
    assert len(await chat.engine.journal.sessions()) == 1
