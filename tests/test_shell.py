import asyncio
import json
import os
import re
import subprocess
import time
from pathlib import Path

import psutil
import pytest

from octitui.processes.commands import Command, shell_arguments
from tests.helpers import KEY, MODEL, OCTITUI, call, is_alive, octitui, traced, until

PIPELINE = "echo started; echo $$ > pids; "
PIPELINE += "sh -c 'echo $$ >> pids; exec sleep 300' | sh -c 'echo $$ >> pids; exec cat'"


def pids():
    found = list(map(int, Path("pids").read_text().split())) if Path("pids").exists() else []
    return found if len(found) == 3 else []


async def test_output_and_exit_code(chat):
    result = await chat.result_of(
        "shell", command=r"printf '\033[31mred\033[0m \377\n' >&2; cat; exit 3"
    )
    assert (result.outcome, result.output) == ("error", "red \ufffd\n[exit code 3]")


@pytest.mark.parametrize(
    "command", ["head -c 2000000 /dev/zero | tr '\\0' x; echo END", "seq 500000; echo END"]
)
async def test_huge_output_is_bounded_and_the_rest_can_be_read(open_chat, home, command):
    (home / "config.yaml").write_text("permissions: {allow: [shell]}")
    chat = await open_chat()
    output = (await chat.result_of("shell", command=command)).output
    assert len(output) < 20_000
    assert output.endswith("END\n[exit code 0]")
    path = re.search(r"characters were cut here. All of it is in (\S+\.txt)", output)[1]
    assert Path(path).stat().st_size > 2_000_000
    assert (await chat.result_of("read_file", path=path)).outcome == "ok"


async def test_endless_output_ends_at_the_time_limit(chat):
    assert "Timed out" in (await chat.result_of("shell", command="yes", timeout=0.5)).output


async def test_a_time_out_ends_the_whole_pipeline_and_keeps_the_output(chat):
    result = await chat.result_of("shell", command=PIPELINE, timeout=1)
    assert result.output == "started\n[Timed out after 1 s and was ended.]"
    await until(lambda: pids() and not any(map(is_alive, pids())), 2)


async def test_what_is_left_in_the_background_is_ended(chat):
    output = (await chat.result_of("shell", command="sleep 300 & echo $!")).output
    assert "left running in the background was ended" in output
    await until(lambda: not is_alive(int(output.split()[0])), 2)


THREE_CALLS = [call("list_dir"), call("shell", command=PIPELINE), call("shell", command="touch x")]


def check_results_of_the_three_calls(request):
    _, _, asked, *results, last = request["body"]["messages"]
    assert [each["id"] for each in asked["tool_calls"]] == [r["tool_call_id"] for r in results]
    assert "interrupted and may have had effects" in results[1]["content"]
    assert "never ran" in results[2]["content"]
    assert last["content"] == "go on"
    assert not Path("x").exists()


async def test_stopping_during_the_second_of_three_calls(chat):
    chat.model.rules.append({"times": 1, "calls": THREE_CALLS})
    chat.start()
    await until(pids)
    chat.session.stop()
    await until(lambda: not chat.session.busy and not any(map(is_alive, pids())), 5)
    assert chat.state.turns[0].tool_steps[1].result.output.startswith("started\n")
    await chat.say("go on")
    check_results_of_the_three_calls(chat.model.requests[-1])


async def test_a_cancel_while_a_command_starts_ends_all_of_it():
    run = asyncio.create_task(Command().run(shell_arguments(PIPELINE), Path(), os.environ, None))
    before = set(psutil.Process().children())
    while set(psutil.Process().children()) <= before:
        await asyncio.sleep(0)
    while not pids():  # holds up the loop, so that the start cannot finish
        time.sleep(0.01)
    run.cancel()
    await asyncio.wait([run])
    await until(lambda: not any(map(is_alive, pids())), 5)


async def test_being_killed_during_the_second_of_three_calls(model):
    model.rules.append({"times": 1, "calls": THREE_CALLS})
    with subprocess.Popen([*OCTITUI, "run", "--yes", "-m", MODEL, "do the work"]) as run:
        await until(pids)
        assert json.loads(octitui("sessions", "--json").stdout)[0]["status"] == "running"
        run.kill()
    assert json.loads(octitui("sessions", "--json").stdout)[0]["status"] == "interrupted"
    assert octitui("run", "--continue", "-m", MODEL, "go on").returncode == 0
    check_results_of_the_three_calls(model.requests[-1])
    assert not any(map(is_alive, pids()))
    assert [turn["status"] for turn in traced()["turns"]] == ["interrupted", "ok"]


async def test_a_key_reaches_no_command_file_or_later_prompt(chat, home, workspace):
    (workspace / "leak.txt").write_text(f"{KEY} and ${{API_KEY}}\n")
    steps = await chat.use(
        call("shell", command="env"),
        call("shell", command="cat leak.txt"),
        call("shell", command="for n in $(seq 3000); do cat leak.txt; done"),
        call("edit_file", path="leak.txt", old=" and ", new=" or "),
    )
    assert "OPENAI_API_KEY" not in steps[0].result.output
    assert re.match(r"\[masked:\w+_API_KEY] and \$\{API_KEY}", steps[1].result.output)
    await chat.say(f"my key is {KEY}, see @leak.txt")
    assert not any(KEY in json.dumps(request["body"]) for request in chat.model.requests)
    assert not any(KEY.encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())
