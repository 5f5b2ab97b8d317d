import subprocess
from pathlib import Path

import pytest

from octitui import Engine
from octitui.tools import background
from tests.helpers import MODEL, OCTITUI, Chat, call, is_alive, until

SERVER = call("shell", command="echo up; sleep 300 & echo $! > pid; wait", background=True)


@pytest.fixture(autouse=True)
def quick_start(monkeypatch):
    monkeypatch.setattr(background, "FIRST_WAIT_SECONDS", 0.01)


def pid():
    return Path("pid").exists() and int(Path("pid").read_text() or 0)


async def test_a_job_outlasts_its_turn_and_each_line_is_read_once(chat):
    script = "echo one; until [ -e go ]; do sleep 0.02; done; cat; echo two; exit 3"
    steps = await chat.use(
        call("shell", command=script, background=True), call("shell_output", id=1, wait=0.2)
    )
    assert sum(step.result.output.count("one") for step in steps) == 1
    assert steps[1].result.output.endswith("[job 1: running]")
    Path("go").touch()
    assert (
        await chat.result_of("shell_output", id=1, wait=9)
    ).output == "two\n[job 1: exit code 3]"
    assert "Jobs: 1: echo one" in (await chat.result_of("shell_output", id=2)).output


async def test_killing_a_job_and_rules_for_the_shell(open_chat):
    chat, other = await open_chat(yes=True), await open_chat()
    await chat.use(SERVER)
    await until(pid)
    assert "There is no job 1" in (await other.result_of("shell_kill", id=1)).output
    assert (await other.use(SERVER))[0].status == "denied"
    assert "[job 1: killed]" in (await chat.result_of("shell_kill", id=1)).output
    await until(lambda: not is_alive(pid()), 2)


async def test_jobs_end_with_the_engine(model):
    async with Engine.open(MODEL, yes=True) as engine:
        await Chat(engine, engine.new_session(), model).use(SERVER)
        assert is_alive(await until(pid))
    await until(lambda: not is_alive(pid()), 2)


async def test_jobs_end_when_octitui_is_killed(model):
    model.rules += [{"role": "user", "calls": [SERVER]}, {"wait": 30}]
    with subprocess.Popen([*OCTITUI, "run", "--yes", "-m", MODEL, "do the work"]) as run:
        assert is_alive(await until(pid))
        run.kill()
    await until(lambda: not is_alive(pid()), 2)


async def test_tasks_last_across_chats(open_chat):
    steps = await (await open_chat()).use(
        call("tasks__create", title="Water plants"),
        call("tasks__create", title="Pay rent'; --", due="2020-01-31", notes="By transfer"),
        call("tasks__create", title="Call", priority="high"),
        call("tasks__create", title="Never", due="tomorrow"),
        call("tasks__update", id=1, status="doing", due="2999-01-01T09:30"),
        call("tasks__complete", id=3),
        call("tasks__complete", id=9),
        call("tasks__delete", id=1),
    )
    assert [step.status for step in steps] == "ok ok ok error ok ok error denied".split()  # noqa: SIM905
    chat = await open_chat(yes=True)
    assert (await chat.result_of("tasks__list")).output == (
        "2. Pay rent'; -- (todo, due 2020-01-31, overdue): By transfer\n"
        "1. Water plants (doing, due 2999-01-01 09:30)"
    )
    await chat.result_of("tasks__delete", id=2)
    listed = (await chat.result_of("tasks__list", status="all", limit=1)).output
    assert listed.startswith("1. Water") and "There are more" in listed


async def test_every_family_that_a_bundled_role_names_exists(chat):
    named = {
        e.partition(":")[0] for role in chat.engine.casting.roles.items.values() for e in role.tools
    }
    assert named - set(chat.engine.toolbox.families) == {"mcp"} and not chat.engine.problems
