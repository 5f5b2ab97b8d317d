"""What each released format stored still opens, whole. Add files to stored/; never change one."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from octitui.knowledge import keywords
from octitui.server.keys import Keys
from tests.hook_helpers import listen_to, log_of, write_hook

STORED = Path(__file__).parent / "stored"


def samples(name):
    return pytest.mark.parametrize("path", sorted(STORED.glob(f"{name}-*")), ids=lambda p: p.name)


def restore(path, home):
    with closing(sqlite3.connect(home / f"{path.name.partition('-')[0]}.db")) as database:
        database.executescript(path.read_text())


@pytest.mark.parametrize(
    "path",
    sorted([*STORED.glob("journal-*"), *STORED.glob("export-*")]),
    ids=lambda path: path.name,
)
async def test_a_stored_session_opens_and_goes_on(open_chat, home, path):
    if path.suffix == ".sql":
        restore(path, home)
    engine = (await open_chat()).engine
    if path.suffix == ".json":
        await engine.import_session(path)
    [summary] = await engine.journal.sessions(everywhere=True)
    chat = await open_chat(session=summary.id)
    assert [turn.start.task for turn in chat.state.turns] == ["first job", "second job"]
    assert chat.node("write it").tool_steps[0].result.diff.endswith("+one")
    await chat.say("approve")
    assert chat.node("do it").status == "ok"


@samples("skills")
async def test_stored_ratings_open(chat, home, path):
    restore(path, home)
    await chat.engine.skills.records.add_run("charts", False, 100, 10)
    usage = await chat.engine.skills.records.usage()
    tally = usage.of("charts")
    assert (tally.runs, tally.successes, tally.tokens, tally.stars) == (2, 1, 40, 3.1)
    assert usage.confirmed == {"charts": ("plot the sales",)}


@samples("hooks")
async def test_a_stored_log_of_hooks_opens_and_goes_on(open_chat, home, path):
    restore(path, home)
    write_hook(home, "after", "agent_completed")
    chat = await open_chat()
    listen_to(chat.engine)
    await chat.say()
    old, new = await log_of(chat.engine, "after")
    store = (await chat.engine.hooks.runner()).store
    assert (old.result, new.result, (await store.state("after")).runs) == ("fired", "fired", 2)
    assert (await store.event_of(old.id)).values["agent"]["output"] == "ok"
    assert await store.mark("telegram") == "101"


@samples("knowledge")
async def test_a_stored_library_opens(chat, home, path):
    restore(path, home)
    library = await chat.engine.knowledge.open()
    [source] = await library.sources()
    [passage] = await library.store.passages("/docs/pets.md")
    assert (source.path, source.files, passage.text) == ("/docs", 1, "The dog gets kibble.")
    [found] = await keywords.match(library.store.database, "kibble", 5, "")
    chat.configure("lanes: {embedding: hosted_vllm/small}")
    assert await library.vectors.compare([0, 1], [found]) == {found: 1}


@samples("tasks")
async def test_stored_tasks_open(chat, home, path):
    restore(path, home)
    assert (await chat.result_of("tasks__create", title="Next")).output == "2. Next (todo)"
    listed = (await chat.result_of("tasks__list")).output
    assert "1. Pay rent (todo, high priority, due 2999-01-31): by transfer" in listed


@samples("server")
async def test_a_stored_key_still_works(chat, home, path):
    restore(path, home)
    keys = Keys(chat.engine.config.paths)
    chat.engine.closing.push_async_callback(keys.close)
    key = await keys.active(f"ak_{'0' * 48}")
    assert (key.terms.name, key.terms.per_day, key.terms.allow) == ("shop", 9, ("shell(ls *)",))
