"""The examples and links in the docs work."""

import asyncio
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from urllib.request import urlopen

from octitui.config.settings import Limits, Settings
from octitui.config.yaml_reader import read_yaml
from octitui.processes.listening import listening
from octitui.swarm.pipelines.plans import read_template
from octitui.tui.actions import ACTIONS
from tests.helpers import MODEL, call, on
from tests.protocol_kit import bound, write_files
from tests.remote_client import served

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]

NO_COMMANDS = {"agent", "api", "octavus", "octavus-stream", "output", "work", "qr-code"}


def examples(language):
    fence = re.compile(rf"```{language}\n(.*?)```", re.S)
    found = [(page, text) for page in PAGES for text in fence.findall(page.read_text())]
    assert found
    return found


def test_yaml_examples_load_and_the_limits_shown_are_the_defaults():
    for page, text in examples("yaml"):
        if "stages:" in text:
            assert read_template(page, text, dict.fromkeys(["writing", "qa"])).stages
        else:
            assert read_yaml(page, text, Settings).limits == Limits()


def test_the_python_example_runs(model):
    model.rules.append(on("What changed", call("list_dir")))
    [(_, code)] = examples("python")
    code = code.replace("ollama_chat/llama3.2", MODEL)
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "n1 ok\nok ok\n"


async def test_the_protocol_example_runs_with_its_tool(chat):
    prompts = {"prompts/system.md": "You work at {{SHOP}}.", "prompts/ask.md": "{{USER_MESSAGE}}"}
    files = {
        "protocol.yaml": examples("yaml protocol")[0][1],
        "tools.py": examples("python tools")[0][1],
    }
    chat.model.rules.append({"role": "user", "calls": [call("find-order", orderNo=7)]})
    await (await bound(chat, write_files("shop", files | prompts), {"SHOP": "Leaf"})).say()
    assert chat.model.requests[-1]["last"] == '{"number":7,"state":"sent"}'


async def test_the_server_examples_run(chat):
    async with served(chat.engine) as client:
        variables = os.environ | {"URL": client.url, "KEY": client.key}
        run = partial(asyncio.to_thread, subprocess.check_output, env=variables, text=True)
        assert '"delta":"ok"' in await run(["sh", "-c", examples("sh server")[0][1]])
        assert await run([sys.executable, "-c", examples("python server")[0][1]]) == "ok"
    exec(examples("python mount")[0][1], names := {})
    async with names["lifespan"](app := names["app"]), listening(app, "127.0.0.1", 0, "") as port:
        health = await asyncio.to_thread(urlopen, f"http://127.0.0.1:{port}/ai/agent/health")
        assert health.status == 200


def test_links_and_commands_exist():
    for page in PAGES:
        text = page.read_text()
        for target in re.findall(r"]\((?!http)([^)#]+)", text):
            assert (page.parent / target).exists(), (page.name, target)
        named = set(re.findall(r"(?<![\w`])`/([a-z-]+)", text))
        assert named - NO_COMMANDS <= set(ACTIONS), page.name
