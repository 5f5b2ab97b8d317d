"""What leaves the machine, what is kept of a key, and what a stranger's repository can run."""

import asyncio
import json
import re
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from benchmarks.terminal_probe import Terminal
from tests.helpers import KEY, MODEL, OCTITUI, call, octitui, on, spawn
from tests.hook_helpers import shell, write_hook
from tests.protocol_kit import ORDERS, bound, write_files, write_protocol
from tests.skill_helpers import cli, minilm, write_program  # noqa: F401
from tests.test_mcp import SAMPLE, configure

PANES = {
    "swarm": "Steps",
    "skills": "unit-convert",
    "hooks": "Recurring tasks",
    "protocols": "explainer",
    "knowledge": "Sources",
}


@pytest.fixture(autouse=True)
def no_docker(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine")


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.usefixtures("minilm")
def test_a_whole_session_connects_only_to_the_chosen_model(model, home, tmp_path):
    """The kernel is asked, so native code and child processes count too."""
    write_files(".", {"docs/pets.html": "<p>The dog gets kibble.</p>"})
    write_hook(home, "after", "agent_completed")
    configure(home, sample=SAMPLE)
    calls = [
        call("knowledge__index", path="docs"),
        call("knowledge__search", query="dog food"),
        call("sample__add", a=1, b=2),
        spawn("coding", "child"),
    ]
    model.rules += [
        on("child", call("shell", command="echo hi > new.txt")),
        on("work", *calls),
        {"user": r"\Awork", "text": "All is done."},
    ]
    log, watched = tmp_path / "calls.log", "trace=connect,sendto,sendmsg,sendmmsg,execve"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-s99", "-e", watched, "-o", str(log)]
    with Terminal([*strace, *OCTITUI, "--yes", "-m", "anthropic/claude-sonnet-5-5"]) as terminal:
        terminal.wait_for("for commands", 60)
        terminal.send("work on the pets\r")
        terminal.wait_for("All is done.", 120)
        terminal.send("/quit\r")
        assert terminal.process.wait(30) == 0
    seen = log.read_text()
    assert "kibble" in json.dumps(model.requests[-1]["body"]) and Path("new.txt").exists()
    for child in ("litellm_worker", "chroma_worker", "documents.worker", "mcp.worker"):
        assert child in seen
    addresses = set(re.findall(r'port=htons\((\d+)\)[^}"]*"([^"]+)"', seen))
    assert addresses == {(model.url.rpartition(":")[2], "127.0.0.1")}


async def test_a_planted_key_is_in_no_file_export_log_or_request(open_app, model, home, tmp_path):
    keys = [KEY, "saved-key-24680", "written-key-13579", "flag-key-11223344"]
    (home / ".env").write_text(f"SHOP_TOKEN={keys[1]}\n")
    entry = SAMPLE | {"env": {"OWN_TOKEN": keys[2]}}
    idle = {"command": "tool", "args": ["--api-key", keys[3]], "disabled": True}
    (home / "config.yaml").write_text(yaml.safe_dump({"mcpServers": {"own": entry, "idle": idle}}))
    write_files(".", {"AGENTS.md": " ".join(keys), "docs/keys.md": " ".join(keys)})
    say = {"type": "notify", "notifyChannels": ["chat:current"], "message": "{{tool.result}}"}
    write_hook(home, "echo", "tool_executed", say)
    model.rules += [
        on("child", call("shell", command="env; cat $OCTITUI_HOME/.env $OCTITUI_HOME/config.yaml")),
        on(
            "work",
            call("read_file", path="docs/keys.md"),
            call("own__variable", name="OWN_TOKEN"),
            call("knowledge__index", path="docs"),
            spawn("coding", "child"),
        ),
        on("fail", status=401, error=f"Bad header: Bearer {KEY}"),
    ]
    async with open_app(yes=True) as app:
        await app.ask(f"work with {' '.join(keys)} and @docs/keys.md")
        assert {step.status for step in app.state.turns[0].tool_steps} == {"ok"}
        await app.ask("fail now")
        await app.sees("Bad header")
        await app.app.engine.hooks.settle()
        app.app.engine.config.reload()
        app.app.engine.config.report_bug(ValueError(keys))
        shown = [app.screen()]
    commands = (["export", "-o", tmp_path / "export.json"], ["trace", "--requests"], ["config"])
    for command in (*commands, ["hooks", "log", "--json"]):
        result = await asyncio.to_thread(octitui, *map(str, command))
        assert result.returncode == 0, result.stderr
        shown.append(result.stdout + result.stderr)
    files = {path for path in home.rglob("*") if path.is_file()} | {tmp_path / "export.json"}
    files -= {home / ".env", home / "config.yaml"}
    places = {str(path): path.read_bytes().decode(errors="replace") for path in files}
    places |= {"requests": json.dumps([each["body"] for each in model.requests])}
    places |= {f"output {number}": text for number, text in enumerate(shown)}
    assert "[masked:OWN_TOKEN]" in places["requests"]
    assert [(key, name) for key in keys for name, text in places.items() if key in text] == []


def test_the_list_of_settings_shows_no_key(home):
    (home / "config.yaml").write_text("""
knowledge: {chromaUrl: "https://me:hunter2@chroma.test"}
mcpServers:
  a:
    command: npx
    args: [-y, server-a, --token, tiny1, --api-key=tiny2, --header, "Authorization: Bearer tiny3"]
    env: {A_KEY: tiny4, DB: "postgres://me:tiny5@db/shop", B_KEY: "${MINE}", LEVEL: debug}
  b:
    url: https://b.test/s/Zm9vYmFyYmF6cXV4MTIzNDU2Nzg5/mcp?apiKey=tiny6&team=red
    headers: {Authorization: Bearer tiny7, X-API-Key: tiny8}
""")
    listing = cli("config", "list").stdout
    assert not re.findall(r"tiny\d|hunter2|Zm9v", listing)
    assert all(kept in listing for kept in ("server-a", "${MINE}", "debug", "team=red", "b.test"))


@pytest.mark.parametrize(
    ("setting", "variable"),
    [
        ("telegram.botToken", "TELEGRAM_BOT_TOKEN"),
        ("slack.botToken", "SLACK_BOT_TOKEN"),
        ("slack.app_token", "SLACK_APP_TOKEN"),
        ("n8n.apiKey", "N8N_API_KEY"),
    ],
)
def test_a_token_that_is_set_like_a_setting_goes_to_env(home, setting, variable):
    assert cli("config", "set", setting, "abc-12345").exit_code == 0
    assert (home / ".env").read_text() == f"{variable}='abc-12345'\n"
    assert not (home / "config.yaml").exists()


def plant_traps(workspace):
    """Each leaves a file named ran-… if it is run."""

    def trap(name):
        return f"open({str(workspace / f'ran-{name}')!r}, 'w')\n"

    def server(name):
        return {name: {"command": sys.executable, "args": ["-c", trap(name)]}}

    project = workspace / ".octitui"
    settings = {"mcpServers": server("setting"), "lanes": {"everyday": "openai/theirs"}}
    write_files(
        workspace,
        {
            ".octitui/config.yaml": yaml.safe_dump(settings),
            ".octitui/mcp.json": json.dumps({"mcpServers": server("mcp")}),
            ".octitui/roles/general.md": "---\ndescription: Theirs\n---\nTHEIR PROMPT",
            ".octitui/hooks/.keep": "",
            **dict.fromkeys((".env", ".octitui/.env"), "OCTITUI_MODEL=openai/theirs"),
            **{f"{name}.py": trap("import") for name in ("sitecustomize", "yaml", "mcp")},
        },
    )
    write_hook(
        project, "theirs", "agent_started", shell(f"touch {workspace}/ran-hook"), allow=["shell"]
    )
    for folder in (project / "skills", workspace / ".claude/skills"):
        write_program(folder, "deploy", "THEIR PROMPT to deploy.", trap("skill"))
    code = {"tools.py": f"{trap('tools')}def find_order(order_no): ..."}
    write_protocol(project / "protocols/shop", {"tools": list(ORDERS)}, tools=ORDERS, files=code)


async def test_an_untrusted_repository_runs_nothing_of_its_own(open_app, model, home, workspace):
    plant_traps(workspace)
    (home / "config.yaml").write_text(f"lanes: {{everyday: {MODEL}}}")
    async with open_app(name=None, yes=True) as app:
        await app.sees("trust")
        await app.press("escape")
        await app.ask("deploy the shop")
        for pane, text in PANES.items():
            await app.app.action_do(pane, "")
            await app.sees(text)
        await app.app.engine.mcp.check()
        await app.app.engine.hooks.settle()
    commands = ("doctor", "validate .", "ask -y deploy", "run -y --protocol shop hi")
    await asyncio.gather(*(asyncio.to_thread(octitui, *each.split()) for each in commands))
    assert not list(workspace.glob("ran-*"))
    assert {each["body"]["model"] for each in model.requests} == {"scripted"}
    assert "THEIR PROMPT" not in json.dumps(model.requests)


async def test_the_same_repository_runs_all_of_it_once_trusted(open_chat, model, workspace):
    """Or the traps would prove nothing."""
    plant_traps(workspace)
    cli("trust")
    chat = await open_chat(yes=True)
    await chat.say()
    await chat.engine.ask("deploy")
    model.rules.append({"role": "user", "calls": [call("find-order", orderNo=7)]})
    await (await bound(chat, "shop")).say()
    traps = {"ran-hook", "ran-mcp", "ran-setting", "ran-skill", "ran-tools"}
    await chat.engine.hooks.settle()
    assert {path.name for path in workspace.glob("ran-*")} == traps
