"""The text of each pane at 80x24. RENEW_SCREENS=1 writes the files in screens/ anew."""

import os
import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from octitui.config.paths import Paths
from tests.helpers import call, on, spawn, until
from tests.hook_helpers import SAY, shell, write_hook
from tests.protocol_kit import write_files
from tests.skill_helpers import no_embedder, write_skill  # noqa: F401
from tests.test_privacy import no_docker  # noqa: F401

SCREENS = Path(__file__).parent / "screens"
pytestmark = pytest.mark.usefixtures("no_embedder", "no_docker")


CHANGING = {r"\d+\.\ds": "0.0s", "[━·]{8}": "━" * 8, r"/tmp/tmp\w{8}": "/path/to/my/home"}


@pytest.fixture(autouse=True)
def home(workspace, monkeypatch):
    """Panes show its path, so that must have the same length everywhere."""
    with TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("OCTITUI_HOME", folder)
        yield Paths.find().home


def steady(app):
    """Without what differs from run to run: times, their bars, and the name of home."""
    text = "".join(f"{row.rstrip()}\n" for row in app.rows())
    for pattern, fixed in CHANGING.items():
        text = re.sub(pattern, fixed, text)
    return text


async def looks_like(app, name):
    path = SCREENS / f"{name}.txt"
    if os.environ.get("RENEW_SCREENS"):
        await app.pilot.pause(1)
        path.write_text(steady(app), encoding="utf-8")
    expected = path.read_text(encoding="utf-8")
    with suppress(AssertionError):  # the comparison below shows the difference
        await until(lambda: steady(app) == expected, 10)
    assert steady(app) == expected


async def test_chat_and_swarm(open_app, model):
    write_files(".", {"tea.py": "PRICE = 4\n"})
    model.rules += [
        on("Raise", call("edit_file", path="tea.py", old="4", new="5")),
        on("costs", spawn("coding", "Raise the price")),
        {"user": r"\ARaise", "text": "It is 5 now."},
        {"text": "Tea costs **5** now:\n\n- `tea.py` has the new price"},
    ]
    async with open_app((80, 24), yes=True) as app:
        await looks_like(app, "chat-empty")
        await app.ask("Make sure that tea costs more")
        await looks_like(app, "chat")
        await app.app.action_do("swarm", "")
        await looks_like(app, "swarm")


@pytest.mark.parametrize("pane", ["hooks", "protocols", "knowledge"])
async def test_a_pane_in_a_new_home(open_app, pane):
    async with open_app((80, 24)) as app:
        await app.app.action_do(pane, "")
        await looks_like(app, f"{pane}-new")


async def test_skills(open_app, home):
    write_skill(home / "skills", "tea", "Brews tea. Use when asked for a cup.")
    async with open_app((80, 24)) as app:
        await app.app.action_do("skills", "tea")
        await looks_like(app, "skills")


async def test_hooks(open_app, home):
    write_hook(
        home, "lint", "tool_executed", shell("make lint"), allow=["shell(make *)"], enabled=False
    )
    write_hook(home, "alert", "agent_failed")
    async with open_app((80, 24)) as app:
        await app.app.action_do("hooks", "alert")
        await looks_like(app, "hooks")
        await app.app.action_do("hook-edit", "lint")
        await looks_like(app, "hook-editor")
        await app.press("escape")
        (home / "hooks/broken.yaml").write_text("trigger:\n  type: agent_finished\n")
        write_hook(home, "mute", "agent_failed", SAY | {"notifyChannels": ["telegram:1"]})
        await app.sees('  Line 2: "agent_finished"')
        await app.sees("! mute")


async def test_knowledge(open_app):
    write_files("docs", {"pets.md": "# Pets\n\n## Feeding\n\nThe dog gets kibble at dawn.\n"})
    async with open_app((80, 24)) as app:
        await (await app.app.engine.knowledge.open()).index(["docs"])
        await app.app.action_do("knowledge", "kibble")
        await looks_like(app, "knowledge")
