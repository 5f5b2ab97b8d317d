"""Processes that die, a home that cannot be written, and databases of a later release."""

import asyncio
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import psutil
import pytest
from filelock import FileLock

from tests.helpers import MODEL, OCTITUI, call, is_alive, octitui, until
from tests.hook_helpers import log_of, shell, write_hook
from tests.skill_helpers import cli
from tests.test_knowledge import first, provider, sections, write  # noqa: F401
from tests.test_mcp import SAMPLE, configure
from tests.test_privacy import no_docker  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_docker")


def child_named(word):
    children = psutil.Process().children(recursive=True)
    return next((c for c in children if is_alive(c.pid) and word in " ".join(c.cmdline())), None)


@pytest.mark.usefixtures("provider")
async def test_the_chroma_worker_is_killed_in_a_search(chat):
    write(sections("a", 5))
    library = await chat.engine.knowledge.open()
    await library.index(["docs"])
    with FileLock(chat.engine.config.paths.lock("chroma")):  # holds the worker in its call
        search = asyncio.create_task(library.search("item3"))
        await until(lambda: library._chroma._worker._calls)
        child_named("chroma_worker").kill()
        hits, note = await search
    assert hits[0].text == "a item3" and "keyword only" in note and "ended unexpectedly" in note
    assert await first(library, "a item2") == "a item2"


async def test_an_mcp_server_and_then_its_client_are_killed_in_a_call(chat, home, workspace):
    configure(home, sample=SAMPLE)
    for victim in ("mcp_server.py", "mcp.worker"):
        using = asyncio.create_task(chat.use(call("sample__hang"), call("sample__add", a=1, b=2)))
        await until((workspace / "hanging").exists)
        (workspace / "hanging").unlink()
        server = child_named("mcp_server.py")
        child_named(victim).kill()
        cut, added = await using
        assert cut.status == "error" and "may have had its effect" in cut.output
        assert (added.output, chat.state.turns[-1].status) == ("3", "ok")
        assert not is_alive(server.pid)


def can_mount():
    return shutil.which("unshare") and not subprocess.call(["unshare", "-rm", "true"])


@pytest.mark.skipif(not can_mount(), reason="needs a mount namespace")
@pytest.mark.parametrize("was_used", [False, True])
def test_a_read_only_home_is_named_and_unchanged(model, tmp_path, was_used):
    (home := tmp_path / "home").mkdir(0o700, exist_ok=True)
    assert not was_used or cli("run", "-m", MODEL, "hi").exit_code == 0
    read_only = ["unshare", "-rm", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', home]
    model.requests.clear()
    for command in (["run", "-m", MODEL, "hi"], ["config", "set", "theme", "ink"], ["doctor"]):
        done = subprocess.run([*read_only, *OCTITUI, *command], capture_output=True, text=True)
        [said] = (done.stderr + done.stdout).splitlines()
        assert done.returncode in (1, 2) and str(home) in said and "bug" not in said
    assert not model.requests


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("journal", "sessions"),
        ("skills", "list"),
        ("hooks", "hooks log"),
        ("knowledge", "knowledge stats"),
        ("server", "keys list"),
        ("tasks", ""),
    ],
)
def test_a_database_of_a_newer_release_is_refused_untouched(model, home, name, command):
    with closing(sqlite3.connect(path := home / f"{name}.db")) as database:
        database.executescript("CREATE TABLE future (x); PRAGMA user_version = 99")
    before = path.read_bytes()
    model.rules.append({"role": "user", "calls": [call("tasks__list")]})
    if command:
        result = cli(*command.split())
        assert result.exit_code == 2 and "newer octitui" in result.output
    turn = cli("run", "-m", MODEL, "do the work")
    if not command:
        assert "newer octitui" in model.requests[-1]["last"]
    assert turn.exit_code == 0 or "newer octitui" in turn.output
    assert f"{name}.db was written by a newer octitui" in cli("doctor", "-m", MODEL).output
    assert path.read_bytes() == before


def test_doctor_names_broken_and_failing_hooks(model, home):
    (home / "hooks/typo.yaml").write_text("trigger:\n  type: agent_finished\n")
    write_hook(home, "failing", "agent_completed", shell("false"), allow=["shell"])
    cli("run", "-m", MODEL, "do the work")
    result = cli("doctor", "-m", MODEL)
    assert result.exit_code == 1
    assert "typo.yaml:2:" in result.output and "The hook failing last failed" in result.output


async def test_the_app_the_scheduler_and_two_runs_start_together(open_app, home):
    write_hook(home, "after", "agent_completed")
    write_hook(home, "often", {"type": "schedule", "cron": "* * * * *"})
    runs = [asyncio.to_thread(octitui, "run", "-m", MODEL, f"job {n}") for n in (1, 2)]
    others = asyncio.gather(*runs)
    with subprocess.Popen(
        [*OCTITUI, "start", "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as start:
        try:
            async with open_app() as app:
                await app.ask("job 0")
                assert [run.returncode for run in await others] == [0, 0]
                assert "http://" in await asyncio.to_thread(start.stderr.readline)
                sessions = await app.app.engine.journal.sessions()
                log = await log_of(app.app.engine, "after")
        finally:
            start.terminate()
        assert "locked" not in start.stderr.read()
    assert sorted((each.title, each.status) for each in sessions) == [
        (f"job {n}", "ok") for n in range(3)
    ]
    assert len(log) == 3


def test_a_saved_variable_reaches_a_command_in_an_ascii_locale(model, home):
    (home / ".env").write_text("GREETING=café", encoding="utf-8")
    (home / "config.yaml").write_text("pass_env: [GREETING]")
    model.rules.append({"role": "user", "calls": [call("shell", command="echo $GREETING")]})
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    octitui("run", "-y", "-m", MODEL, "do the work", env=os.environ | ascii_only)
    assert model.requests[-1]["last"].startswith("café")
