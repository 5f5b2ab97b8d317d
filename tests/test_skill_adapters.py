"""Skills that are programs, and the bundled ones."""
# ruff: noqa: F811  the fixtures are imported

import json
import subprocess
import sys
from pathlib import Path

import pytest
import skills_ref

from octitui.config.paths import bundled
from octitui.journal.files import path_of
from tests.helpers import call, is_alive, until
from tests.skill_helpers import sent_text, skills, web, write_program, write_skill  # noqa: F401
from tests.web_service import Answer

SECRET = "plain-looking-value"


async def run(chat, name, query="hello"):
    return await chat.result_of("run_skill", skill=name, query=query)


async def test_a_script_gets_its_input_and_only_its_own_keys(chat, skills, monkeypatch):
    script = 'cat; echo " $OCTOPUS_INPUT $PWD ${OTHER:-unset} ${OPENAI_API_KEY:-unset} $LOGIN"'
    script += "; echo noise >&2"
    folder = write_skill(
        skills, "show", extra="requires: {env: [LOGIN]}\n", files={"scripts/invoke.sh": script}
    )
    monkeypatch.setenv("OTHER", "x")
    monkeypatch.setenv("LOGIN", SECRET)
    chat.engine.config.reload()
    given = '{"query":"$(touch x) é"}'
    result = await run(chat, "show", "$(touch x) é")
    assert result.output == f"{given} {given} {folder} unset unset [masked:LOGIN]"


async def test_a_slow_script_is_ended_with_all_that_it_started(chat, skills, tmp_path):
    write_skill(
        skills, "slow", files={"scripts/invoke.sh": f"sleep 300 & echo $! > {tmp_path}/pid; wait"}
    )
    chat.configure("execution: {timeoutMs: 500}")
    assert "timed out" in (await run(chat, "slow")).output
    await until(lambda: not is_alive(int((tmp_path / "pid").read_text())))
    assert (await chat.engine.skills.records.usage()).of("slow").successes == 0


async def test_a_helper_that_cannot_be_executed_gets_its_fix(chat, skills):
    folder = write_skill(
        skills, "locked", files={"scripts/invoke.sh": "scripts/b.sh", "scripts/b.sh": ""}
    )
    assert f"chmod +x {folder}/scripts/*" in (await run(chat, "locked")).output


async def test_code_needs_approval_at_first_and_after_each_change(open_chat, skills):
    folder, chat = write_program(skills, "echo"), await open_chat(attended=True)

    async def asks(answer):
        chat.model.rules.insert(
            0, {"role": "user", "times": 1, "calls": [call("run_skill", skill="echo", query="a")]}
        )
        turn = chat.start()
        await until(lambda: chat.state.asking or turn.done())
        waiting = chat.state.asking[:]
        for step in waiting:
            assert "scripts/invoke.py" in step.approval.reason
            chat.answer(step, answer)
        await turn
        return bool(waiting), chat.state.turns[-1].tool_steps[0].status

    assert [await asks("no"), await asks("always"), await asks("no")] == [
        (True, "denied"), (True, "ok"), (False, "ok"),
    ]  # fmt: skip
    assert (await run(await open_chat(), "echo")).output == "got hello"
    (folder / "node_modules").mkdir()
    (folder / "node_modules/new.js").write_text("")
    assert await asks("no") == (True, "denied")


async def test_http_posts_the_query_with_its_key(chat, skills, web, monkeypatch):
    write_skill(skills, "to-french", extra=f"endpoint: {web.url}/go\nauth: api_key\n")
    assert "config set SKILL_TO_FRENCH_API_KEY" in (await run(chat, "to-french")).output
    monkeypatch.setenv("SKILL_TO_FRENCH_API_KEY", SECRET)
    chat.engine.config.reload()
    web.on("POST /go", {"translation": "salut"}, Answer({"error": f"bad key {SECRET}"}, 500))
    assert (await run(chat, "to-french")).output == "salut"
    failed = await run(chat, "to-french")
    assert failed.outcome == "error" and "500" in failed.output and SECRET not in failed.output
    assert [(r.json, r.headers["Authorization"]) for r in web.requests] == [
        ({"query": "hello"}, f"Bearer {SECRET}")
    ] * 2


async def test_mcp_uses_the_tool_of_its_name_or_else_the_models_choice(chat, skills):
    server = (
        f"adapter: mcp\nendpoint: {sys.executable} {Path(__file__).with_name('mcp_server.py')}\n"
    )
    write_skill(skills, "refuse", extra=server)
    refused = await run(chat, "refuse")
    assert refused.outcome == "error" and "the shelf is empty" in refused.output
    arguments = {"clock": "15:00", "source": "London", "zones": ["new york"], "day": "2027-03-20"}
    chat.model.rules.append(
        {
            "system": "Choose the one tool",
            "text": json.dumps({"tool": "convert", "arguments": arguments}),
        }
    )
    assert (
        "11:00 on Saturday 2027-03-20 in America/New_York"
        in (await run(chat, "world-clock")).output
    )


async def test_commands_get_an_approved_skills_keys_for_one_turn(open_chat, skills, monkeypatch):
    write_skill(skills, "api", extra="requires: {env: [SKY_TOKEN]}\n")
    monkeypatch.setenv("SKY_TOKEN", "abcdef123456")
    assert (await (await open_chat()).result_of("get_skill", skill="api")).outcome == "denied"
    chat, show = await open_chat(yes=True), call("shell", command="echo ${SKY_TOKEN:-unset}")
    before, _, after = await chat.use(show, call("get_skill", skill="api"), show)
    [later] = await chat.use(show)
    assert [step.output.split()[0] for step in (before, after, later)] == [
        "unset",
        "[masked:SKY_TOKEN]",
        "unset",
    ]
    assert "abcdef123456" not in sent_text(chat.model.requests[-1])


async def test_the_csv_report_runs_in_the_sandbox_on_a_workspace_file(
    open_chat, workspace, home, sandbox_image
):
    (workspace / "sales.csv").write_text(
        "\ufeffSales;\r\nRegion;Amount\r\n<b>;1.199,5\r\nsouth;\r\n\r\n<b>;300,5\r\nTotal;1500"
    )
    (workspace / ".env").write_text("A=1")
    chat, script = await open_chat(), {"skill": "csv-report", "script": "report.py"}
    report, refused = await chat.use(
        call(
            "run_skill_script",
            **script,
            args=[str(workspace / "sales.csv"), "--by", "region", "--decimal=,"],
        ),
        call("run_skill_script", **script, args=[".env"]),
    )
    assert "3 rows" in report.output and "1 empty" in report.output and "<b> 1,500" in report.output
    assert "&lt;b&gt;" in path_of(home / "outputs", report.result.files[0]).read_text()
    assert "may not be read" in refused.output


@pytest.mark.parametrize("folder", sorted(bundled("skills").iterdir()), ids=lambda each: each.name)
async def test_a_bundled_skill_meets_the_standard(folder, chat):
    assert skills_ref.validate(folder) == [] and chat.engine.skills.check(folder) == []


@pytest.mark.parametrize(
    ("query", "answer"),
    [
        ("How many miles is 10 km?", "10 km = 6.21371 mi"),
        ("convert -40 degrees Celsius to °F", "-40 °C = -40 °F"),
        ("12 in in cm", "12 in = 30.48 cm"),
        ("how many cups in a gallon", "1 US gal = 16 US cup"),
        ("5 ft 3 in to cm", None),
        ("1,5 kg in lb", None),
        ("5 kg to km", None),
    ],
)
def test_unit_convert_refuses_what_it_cannot_be_sure_of(query, answer):
    script = bundled("skills") / "unit-convert/scripts/invoke.py"
    done = subprocess.run(
        [sys.executable, "-IS", script],
        input=json.dumps({"query": query}).encode(),
        capture_output=True,
    )
    assert (None if done.returncode else json.loads(done.stdout)["result"]) == answer
