import json
import re
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octitui.config.sections.tools import McpServer
from octitui.tools.mcp import servers
from octitui.tools.mcp.connection import McpError, RemoteTool
from tests.helpers import KEY, MODEL, OCTITUI, call, is_alive, until

SCRIPT = str(Path(__file__).with_name("mcp_server.py"))
SAMPLE = {"command": sys.executable, "args": [SCRIPT]}
SILENT = {"command": "sh", "args": ["-c", "echo $$ > silent.pid; exec sleep 300"]}


def configure(home, **entries):
    (home / "mcp.json").write_text(json.dumps({"mcpServers": entries}, indent="\t"))


def offered(model):
    return [each["function"]["name"] for each in model.requests[-1]["body"]["tools"]]


def silent_pid():
    return Path("silent.pid").exists() and int(Path("silent.pid").read_text() or 0)


async def test_tools_reach_the_root_and_pass_the_gate(open_chat, home, monkeypatch):
    monkeypatch.setenv("COLOUR", "teal")
    env = {"SHADE": "${COLOUR}", "SIZE": "${NO_SUCH:-9}", "OWN_TOKEN": "abcdefgh12"}
    configure(home, Sample=SAMPLE | {"env": env, "alwaysAllow": ["refuse"], "unheardOf": 1})
    chat = await open_chat()
    names = "SHADE", "SIZE", "OWN_TOKEN", "OPENAI_API_KEY"
    steps = await chat.use(
        call("sample__add", a=2, b=3),
        *(call("sample__variable", name=name) for name in names),
        call("sample__add", a="two", b=3),
        call("sample__refuse"),
    )
    outputs = [step.result.output for step in steps]
    assert outputs[:5] == ["5", "teal", "9", "[masked:OWN_TOKEN]", "unset"]
    assert "Wrong arguments: a" in outputs[5]
    assert steps[6].result.outcome == "denied"
    assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in offered(chat.model))


async def test_a_server_that_fails_hangs_or_dies_is_started_again(chat, home):
    configure(home, sample=SAMPLE | {"timeout": 1})
    pid = call("sample__variable", name="PID")
    steps = await chat.use(
        call("sample__refuse"), call("sample__picture"), pid, call("sample__hang"), pid
    )
    refused, picture, first, hung, second = (step.result for step in steps)
    assert refused.outcome == "error" and "the shelf is empty" in refused.output
    assert Path(re.search(r"saved to (\S+\.png)", picture.output)[1]).read_bytes()[1:4] == b"PNG"
    assert "did not answer in 1 s" in hung.output
    assert first.output != second.output and not is_alive(int(first.output))
    psutil.Process(int(second.output)).kill()
    await until(lambda: not is_alive(int(second.output)))
    added, died = await chat.use(call("sample__add", a=1, b=1), call("sample__die"))
    assert added.result.output == "2"
    assert "its process ended" in died.result.output and "out of cheese" in died.result.output


async def test_broken_servers_are_named_and_the_turn_goes_on(chat, home, monkeypatch):
    monkeypatch.setattr(servers, "TURN_WAITS_SECONDS", 0.2)
    configure(
        home,
        absent={"command": "no-such-program"},
        keyless={"url": "http://127.0.0.1:9/mcp", "headers": {"Authorization": "${NO_KEY}"}},
        silent=SILENT,
    )
    assert (await chat.say()).status == "ok"
    missing = chat.engine.toolbox.missing
    await until(lambda: silent_pid() and "no-such-program cannot be used" in missing["mcp:absent"])
    assert "octitui config set NO_KEY" in missing["mcp:keyless"]
    assert missing["mcp:silent"] == "It is still starting."
    await chat.say()
    assert sum("no-such-program" in notice for notice in chat.notices) == 1
    configure(home)
    await chat.say()
    assert not is_alive(silent_pid()) and "mcp:silent" not in missing


async def test_no_server_outlives_a_killed_octitui(model, home):
    configure(home, silent=SILENT)
    with subprocess.Popen([*OCTITUI, "run", "-m", MODEL, "do the work"]) as run:
        await until(silent_pid)
        run.kill()
    await until(lambda: not is_alive(silent_pid()))


async def test_streamable_http_and_a_role_that_names_one_tool(chat, home):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, SCRIPT, str(port)]) as server:
        try:
            await until(lambda: any(c.laddr.port == port for c in listening(server.pid)))
            role = "---\ndescription: Sums\ntools: [web__add]\n---\nAdd."
            (home / "roles/summer.md").write_text(role)
            chat.configure(f"mcpServers: {{web: {{url: 'http://127.0.0.1:{port}/mcp?k={KEY}'}}}}")
            assert (await chat.result_of("web__add", a=4, b=4)).output == "8"
            await chat.delegate("summer")
            tools = [request["body"].get("tools", []) for request in chat.model.requests]
            names = [each["function"]["name"] for each in tools[-2]]
            assert [name for name in names if "__" in name] == ["web__add"]
        finally:
            server.kill()
    failed = await chat.result_of("web__add", a=4, b=4)
    assert failed.outcome == "error" and 'server "web" failed' in failed.output


def listening(pid):
    return [each for each in psutil.Process(pid).net_connections() if each.status == "LISTEN"]


async def test_a_connection_of_the_callers_own(chat):
    async with chat.engine.mcp.connect("own", McpServer(sys.executable, (SCRIPT,))) as own:
        assert (await own.list_tools())[0][:2] == ("add", "Add two numbers.")
        pid = int((await own.call("variable", {"name": "PID"})).output)
    assert not is_alive(pid)
    with pytest.raises(McpError, match='No MCP server is named "own"'):
        await chat.engine.mcp.tools("own")


async def test_a_projects_servers_wait_for_trust_and_a_broken_file_names_its_line(chat, home):
    Path(".octitui").mkdir()
    configure(Path(".octitui"), project=SAMPLE)
    (home / "mcp.json").write_bytes(b'\xef\xbb\xbf{"mcpServers": {\r\n// mine\r\n"a": {},\r\n}}')
    assert await chat.engine.mcp.names() == []
    assert re.search(r'mcp.json:3: In "a".*either "command"', str(chat.engine.mcp.problems[0]))
    chat.engine.config.trust.grant(chat.engine.config.trust.untrusted())
    assert await chat.engine.mcp.names() == ["project"]


def test_a_schema_that_cannot_be_checked_is_left_to_the_server():
    schema = {"type": "object", "properties": {"a": {"type": "any"}}}
    tool = servers._as_tool(
        "mcp:s", SimpleNamespace(name="s"), RemoteTool("t", "", schema, True, True)
    )
    assert tool.parse({"a": 1}) == {"arguments": {"a": 1}}


@given(st.text(min_size=1, max_size=90), st.text(min_size=1, max_size=90))
def test_tool_names_are_valid_and_distinct(one, other):
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", servers.tool_name("s", one))
    assert (servers.tool_name("s", one) == servers.tool_name("s", other)) == (one == other)


async def test_servers_start_while_a_message_is_typed_and_the_turn_waits_for_them(
    open_app, home, model
):
    late = f"echo $$ > silent.pid; sleep 1; exec {sys.executable} {SCRIPT}"
    configure(home, sample={"command": "sh", "args": ["-c", late]})
    async with open_app() as app:
        await app.send("/status")
        await app.sees("Session")
        assert "mcp:sample" not in app.app.engine.toolbox.missing
        await app.press("a")
        await until(silent_pid)
        await app.ask("dd two numbers")
    assert "sample__add" in offered(model)
