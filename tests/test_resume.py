import asyncio
import random
import subprocess
import time
from collections import Counter

import pytest

from octitui import Engine
from octitui.journal import events as e
from tests import swarm_of_21
from tests.helpers import MODEL, OCTITUI, call, octitui, on, spawn, traced, until

KILLS = 50


@pytest.mark.timeout(600)
async def test_a_swarm_that_is_killed_at_random_moments_always_finishes(model, tmp_path):
    def leaf_calls(name):
        return [call("list_dir"), call("shell", command=f"echo {name} >> log")]

    model.rules += swarm_of_21.rules(leaf_calls)
    dice, interrupted = random.Random(0), 0
    for number in range(KILLS):
        (folder := tmp_path / f"run{number}").mkdir()
        model.requests.clear()
        # The moment is a count of requests and then a pause, so it is spread on any machine.
        requests, pause = dice.randint(1, 41), dice.uniform(0, 0.03)
        command = [*OCTITUI, "run", "--yes", "-m", MODEL, swarm_of_21.TASK]
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as run:
            while len(model.requests) < requests and run.poll() is None:
                time.sleep(0.001)
            time.sleep(pause)
            run.kill()

        async with Engine.open(workspace=folder, yes=True) as engine:
            session = await engine.open_session()
            interrupted += session.is_interrupted
            stored = await engine.journal.events(session.id)
            await engine.resume(session)
            events = await engine.journal.events(session.id)

        [root] = session.state.turns
        assert (root.status, len(list(root.subtree()))) == ("ok", 21)
        assert events[: len(stored)] == stored
        endings = Counter(
            (x.agent, x.step) for x in events if isinstance(x, e.ModelFinished | e.ToolFinished)
        )
        assert set(endings.values()) == {1}
        assert [node.spend.calls for node in root.subtree() if node.depth == 2] == [2] * 16
        ran = Counter((folder / "log").read_text().split() if (folder / "log").exists() else [])
        assert set(ran.values()) <= {1}
        commands = [s for node in root.subtree() for s in node.tool_steps if s.call.name == "shell"]
        assert all(
            ran[step.subject.split()[1]] or step.status == "interrupted" for step in commands
        )
    assert interrupted > KILLS * 0.8


async def killed_when(condition, *arguments):
    with subprocess.Popen([*OCTITUI, "run", "--yes", "-m", MODEL, *arguments]) as run:
        await until(condition)
        await asyncio.sleep(0.1)
        run.kill()


async def test_a_scorers_command_that_had_begun_is_not_run_again(model, workspace):
    scorers = [
        {
            "kind": "command_exit_zero",
            "command": "echo x >> log; test $(wc -l < log) = 2 || sleep 60",
        }
    ]
    model.rules.append(on("work", spawn("qa", "child", scorers=scorers)))
    await killed_when((workspace / "log").exists, "work")
    crashed = traced()["session"]
    assert octitui("replay", "--yes").stdout == "ok\n"
    assert octitui("resume", "--yes", crashed).stdout == "ok\n"
    [child] = traced()["turns"][0]["children"]
    assert (child["steps"][1]["status"], child["status"]) == ("interrupted", "contract_failed")
    assert (workspace / "log").read_text() == "x\n"
    assert "nothing to resume" in octitui("resume").stderr


@pytest.mark.parametrize("typed", ["/pipeline run research-analysis which?", "work"])
async def test_a_pipelines_stage_goes_on_from_its_last_step(model, typed):
    model.rules += [
        on(
            "work",
            call("create_pipeline", title="t", description="d", templateName="research-analysis"),
        ),
        on("From the research", call("list_dir")),
        {"role": "tool", "times": 1, "wait": 60},
    ]
    await killed_when(lambda: any(request["role"] == "tool" for request in model.requests), typed)
    assert octitui("resume").returncode == 0
    [turn] = traced()["turns"]
    assert [(child["status"], len(child["steps"])) for child in turn["children"]] == [
        ("ok", 1),
        ("ok", 4),
    ]


async def test_the_budget_already_used_is_kept(model, home):
    (home / "config.yaml").write_text("limits: {root: {calls: 3}}")
    loop = {"calls": [call("list_dir")]}
    model.rules += [{**loop, "times": 2}, {"times": 1, "wait": 60}, loop]
    await killed_when(lambda: len(model.requests) == 3, "work")
    assert (octitui("resume").returncode, len(model.requests)) == (1, 4)


async def test_the_turns_deadline_counts_the_work_before_a_crash_but_not_the_time_since(
    model, home
):
    slow = {"times": 1, "wait": 2, "calls": [call("list_dir")]}
    for minutes, ending in ((1.5 / 60, "timeout"), (4 / 60, "ok")):
        (home / "config.yaml").write_text("")
        model.requests.clear()
        model.rules[:] = [dict(slow), {"times": 1, "wait": 60}]
        await killed_when(lambda: len(model.requests) == 2, "work")
        await asyncio.sleep(3 * (ending == "ok"))
        (home / "config.yaml").write_text(f"limits: {{turn_minutes: {minutes}}}")
        octitui("resume")
        assert traced()["turns"][0]["status"] == ending


async def test_an_open_approval_is_asked_again(model, open_app, workspace):
    from benchmarks.terminal_probe import Terminal

    model.rules += [on("child", call("shell", command="touch x")), on("work", spawn("qa", "child"))]
    with Terminal([*OCTITUI, "-m", MODEL]) as terminal:
        terminal.wait_for("for commands", 30)
        terminal.send("work\r")
        terminal.wait_for("qa n2 asks")
        await asyncio.sleep(0.1)
    async with open_app(session=traced()["session"]) as app:
        await app.sees("/resume finishes this turn")
        await app.send("/resume")
        await app.sees("qa n2 asks to use shell")
        await app.press("ctrl+y")
        await app.sees("✓ general")
        assert (workspace / "x").exists() and len(app.state.turns) == 1
