import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from octitui.config.sections.tools import McpServer
from octitui.tools.web.browser_actions import ACTIONS
from tests.helpers import call, on, spawn, until
from tests.roles import as_role
from tests.web_service import Answer, WebService

FORM = """<title>Order</title><form action="/done"><input name="who" aria-label="Who">
<select name="size"><option>S<option>L</select><button>Send</button></form>
<input type="file" id="file"><script>console.error("no stock")</script>"""


@pytest.fixture
def site():
    with WebService() as site:
        site.on("GET /form", FORM)
        site.on("GET /done", lambda request: f"<h1>Thanks, {request.query['who']}</h1>")
        site.on("GET /login", Answer("Hello", headers={"Set-Cookie": "user=ann"}))
        site.on("GET /me", lambda request: f"<p>Cookie: {request.headers['Cookie']}</p>")
        yield site


def browsers():
    own = psutil.Process().children(recursive=True)
    return [e for e in psutil.process_iter(["name"]) if e in own and "chrom" in e.info["name"]]


async def test_the_isolated_browser(open_chat, site):
    chat = await open_chat()
    results = await as_role(
        chat,
        "qa",
        call("browser__navigate", url=f"{site.url}/form"),
        call("browser__console_messages"),
        call("browser__type", target="[name=who]", text="Ann"),
        call("browser__select_option", target="select", values=["L"]),
        call("browser__click", target="button"),
        call("browser__snapshot", filename="written.md"),
        call("browser__take_screenshot"),
        call("browser__evaluate", function="() => 1"),
        call("browser__navigate", url="javascript:alert(1)"),
        call("browser__run_code_unsafe", code=""),
    )
    assert [each.outcome for each in results] == ["ok"] * 7 + ["denied", "error", "error"]
    opened, console, *_, snapshot, picture = results[:7]
    assert re.search(r'button "Send" \[ref=\w+]', opened.output) and "no stock" in console.output
    assert site.sent("GET /done")[0].query == {"who": "Ann", "size": "L"}
    assert "Thanks, Ann" in snapshot.output and not list(Path().iterdir())
    assert Path(re.search(r"Saved to (.+)", picture.output)[1]).read_bytes()[1:4] == b"PNG"
    assert picture.files[0].media == "image/png"
    await until(lambda: not browsers())


async def test_each_agent_has_a_browser_of_its_own_and_uploads_stay_in_the_workspace(chat, site):
    visit = [call("browser__navigate", url=f"{site.url}/{page}") for page in ("login", "me")]
    Path("order.txt").write_text("2 crates")
    upload = [
        call("browser__navigate", url=f"{site.url}/form"),
        call("browser__click", target="#file"),
        call("browser__file_upload", paths=["../home/journal.db"]),
        call("browser__file_upload", paths=["order.txt"]),
        call("browser__evaluate", function="() => file.files[0].text()"),
    ]
    chat.model.rules += [on("first", *visit), on("second", visit[1], *upload)]
    await chat.use(spawn("qa", "first"), spawn("qa", "second"))
    assert [each.headers["Cookie"] for each in site.sent("GET /me")] == ["user=ann", None]
    *_, outside, _, read = chat.node("second").tool_steps
    assert outside.status == "denied" and "2 crates" in read.result.output


@pytest.fixture
def own_browser(site, tmp_path):
    """One that the user has signed in with."""
    options = "--headless", "--no-sandbox", "--remote-debugging-port=0", "--no-first-run"
    offline = (
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    )
    command = [shutil.which("chromium"), *options, *offline, f"--user-data-dir={tmp_path}/profile"]
    with subprocess.Popen([*command, f"{site.url}/login"], stderr=subprocess.DEVNULL) as browser:
        yield tmp_path / "profile/DevToolsActivePort"
        browser.terminate()


async def test_the_users_own_browser(open_chat, site, own_browser):
    chat = await open_chat()
    assert "Playwright Extension" in chat.engine.toolbox.missing["browser-ext"]
    await until(lambda: site.requests and own_browser.exists())
    endpoint = f"browser: {{cdpEndpoint: 'http://127.0.0.1:{own_browser.read_text().split()[0]}'}}"
    chat.configure(endpoint)
    go = call("browser-ext__navigate", url=f"{site.url}/me")
    looked, refused = await chat.use(call("browser-ext__snapshot"), go)
    assert "Hello" in looked.result.output and refused.status == "denied"
    chat.configure(f"{endpoint}\npermissions: {{allow: [browser-ext__*]}}")
    went, leak = await chat.use(go, call("websearch__fetch", url=f"{site.url}/form"))
    assert "Cookie: user=ann" in went.result.output
    assert "private data (browser-ext)" in leak.result.output

    def turn(name):
        steps = (
            call("browser-ext__navigate", url=f"{site.url}/done?who={name}{n}") for n in (1, 2)
        )
        return on(name, *steps)

    chat.model.rules += [turn("left"), turn("right")]
    await chat.use(*(spawn("qa", name, parallelGroup="g") for name in ("left", "right")))
    order = [each.query["who"][0] for each in site.sent("GET /done")]
    assert order in (list("llrr"), list("rrll"))


async def test_the_actions_fit_the_servers_own_tools(chat):
    server = McpServer(sys.executable, ("-m", "playwright", "mcp", "--isolated", "--headless"))
    async with chat.engine.mcp.connect("browser", server) as connection:
        own = {tool.name: tool for tool in await connection.list_tools()}
    for name, action in ACTIONS.items():
        tool, offered = own[f"browser_{name}"], action.parameters
        theirs = tool.parameters["properties"]
        assert tool.is_read_only == (action.effect == "read")
        assert all(
            theirs[key]["type"] == each["type"] for key, each in offered["properties"].items()
        )
        needed = {
            key for key in tool.parameters.get("required", ()) if "default" not in theirs[key]
        }
        assert needed <= set(offered["required"])
